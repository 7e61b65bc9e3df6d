import os
from contextlib import closing

import pytest

from worker.config.settings import Settings
from worker.kafka.clients import Clients, RetryableKafkaError
from worker.kafka.records import Limits, Output, Position
from worker.kafka.sink import RecordRejected, Sink


def test_a_refused_commit_of_offsets_ends_the_batch():
    def refuse(positions):
        raise RetryableKafkaError("the group is rebalancing")

    settings = Settings(
        rules="r", topics={"input": "in"}, kafka={"bootstrap.servers": "", "group.id": "flow"}
    )
    limits = {"out": Limits(max_bytes=100_000)}
    sink = Sink(Clients(settings), refuse, limits=lambda: limits)
    sink.send(())
    sink.prepare({("in", 0): Position(1)}, None)
    with pytest.raises(RetryableKafkaError, match="rebalancing"):
        sink.commit()
    limits = {"out": Limits(max_bytes=200_000)}
    sink.send(())  # which would raise, with a batch in hand


def test_a_new_producer_serves_batch_after_batch_within_the_topics_own_limit(kafka, monkeypatch):
    topic = kafka.create_topic(config={"max.message.bytes": 20_000})
    own = {"bootstrap.servers": kafka.bootstrap, "group.id": topic, "compression.type": "lz4"}
    clients = Clients(Settings(rules="r", topics={"input": "in"}, kafka=own))
    made, make = [], clients.producer
    monkeypatch.setattr(clients, "producer", lambda *a, **k: made.append(1) or make(*a, **k))
    limits = {topic: Limits(1_000_000, batch_bytes=20_000)}
    with closing(Sink(clients, limits=lambda: limits)) as sink:
        for _ in range(3):
            sink.publish(Output("", topic, None, os.urandom(1000), []) for _ in range(100))
    assert (len(kafka.read(topic, 300)), len(made)) == (300, 1)


def test_for_a_while_after_a_refusal_one_request_is_sent_at_a_time(kafka, monkeypatch):
    topic = kafka.create_topic(config={"max.message.bytes": 20_000})
    own = {"bootstrap.servers": kafka.bootstrap, "group.id": topic}
    clients = Clients(Settings(rules="r", topics={"input": "in"}, kafka=own))
    in_flight, make = [], clients.producer

    def producer(defaults, **more):
        in_flight.append(defaults.get("max.in.flight.requests.per.connection"))
        return make(defaults, **more)

    monkeypatch.setattr(clients, "producer", producer)
    small, large = (Output("", topic, None, b"x" * size, []) for size in (1, 30_000))
    limits = {topic: Limits(1_000_000, batch_bytes=20_000)}
    with closing(Sink(clients, limits=lambda: limits)) as sink:
        with pytest.raises(RecordRejected):
            sink.publish([small, large, small])
        sink.publish([small])
        sink.publish([small])
        monkeypatch.setattr(Sink, "is_wary", False)
        sink.publish([small])
    assert (len(kafka.read(topic, 3)), in_flight) == (3, [None, 1, None])
