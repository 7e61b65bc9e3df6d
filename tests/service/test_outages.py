"""Each of a worker's Kafka clients finds the brokers again after an outage, or is replaced."""

import signal
from contextlib import closing

import pytest

from tests.servers.processes import wait_until
from tests.servers.proxy import Proxy
from tests.service.flow import COUNTING, QUICK, flowfile
from worker.config.settings import Settings
from worker.kafka import outages
from worker.kafka.clients import Clients, RetryableKafkaError
from worker.kafka.lag import LagProbe
from worker.kafka.records import Output
from worker.kafka.sink import Sink


def clients_of(address, **more):
    kafka = {"bootstrap.servers": address, "group.id": "flow", **more}
    return Clients(Settings(rules="r", topics={"input": "in"}, kafka=kafka))


def without_brokers(address):
    """Return a function that empties a Metadata reply's list of brokers."""
    host, port = address.split(":")
    # The list's length, and then the only broker's id, host, port and rack.
    listed = b"\2\0\0\0\1%c%b%b\0\0" % (len(host) + 1, host.encode(), int(port).to_bytes(4))

    def rewrite(reply):
        body = reply[4:].replace(listed, b"\1")
        return len(body).to_bytes(4) + body if listed in reply else reply

    return rewrite


@pytest.fixture
def nowhere():
    with Proxy(0) as proxy:
        proxy.refusing = True
        yield proxy.address


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_a_worker_that_has_been_told_of_no_broker_goes_on(kafka_flow, monkeypatch, guarantee):
    flow, kafka = kafka_flow, {**QUICK, "topic.metadata.refresh.interval.ms": 200}
    worker = flow.halting("checked", "SIGSTOP", kafka=kafka, guarantee=guarantee).wait_ready()
    flow.send([flowfile()])
    worker.wait_for_log("halting")
    with monkeypatch.context() as patch:
        patch.setattr(flow.kafka.proxy, "rewrite", without_brokers(flow.bootstrap))
        flow.kafka.proxy.cut()
        worker.signal(signal.SIGCONT)
        worker.wait_until(lambda: worker.logs(level="warning"))
    flow.send([flowfile()])
    counted = {("main", None): {"theCount": "2"}}
    worker.wait_until(lambda: flow.table() == counted, "the state's record", timeout=150)


def test_a_lost_client_restarts_the_task(flow, nowhere):
    worker = flow.start(
        COUNTING, kafka=QUICK, module="tests.service.halting", environment={"LOST_CLIENT": nowhere}
    )
    worker.wait_for_log("has not found the brokers again")
    flow.send([flowfile()])
    flow.assert_counted_once(1)
    assert len(worker.logs(message="starting")) == 2


def test_a_client_is_lost_only_if_a_new_one_is_answered(kafka, nowhere, monkeypatch):
    monkeypatch.setattr(outages, "SETTLED_AFTER", 0)
    monkeypatch.setattr(outages, "_TIMEOUT", 2)

    def after_an_outage(clients):
        clients.outages.note()
        return clients.outages.has_lost_client()

    clients, unreachable = clients_of(kafka.bootstrap), clients_of(nowhere)
    with closing(clients.consumer()), closing(unreachable.consumer()):
        assert not after_an_outage(clients) and not after_an_outage(unreachable)
        lost = clients.consumer(**{"bootstrap.servers": nowhere})
        with closing(lost):
            assert not clients.outages.has_lost_client()
            assert after_an_outage(clients)
        assert not after_an_outage(clients)


def test_the_lag_probe_replaces_a_client_that_keeps_failing(kafka, nowhere, monkeypatch):
    monkeypatch.setattr("worker.kafka.lag._TRIES", 2)
    clients = clients_of(kafka.bootstrap)
    with monkeypatch.context() as patch:
        patch.setitem(clients._own, "bootstrap.servers", nowhere)
        probe = LagProbe(clients, ())
    clients.reachable = False
    with closing(probe):
        assert probe.measure({}) is None
        wait_until(lambda: probe.measure({}) == {}, "a measurement")


def test_without_transactions_a_producer_that_timed_out_is_replaced(kafka, nowhere, monkeypatch):
    clients = clients_of(kafka.bootstrap, **{"message.timeout.ms": "3000"})
    output = Output("", topic := kafka.create_topic(), None, b"x", [])
    with closing(Sink(clients, lambda positions: None)) as sink:
        with monkeypatch.context() as patch, pytest.raises(RetryableKafkaError, match="timed out"):
            patch.setitem(clients._own, "bootstrap.servers", nowhere)
            sink.publish([output])
        sink.publish([output])
    assert len(kafka.read(topic, 1)) == 1
