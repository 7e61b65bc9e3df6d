"""Counting exactly once: the worker is stopped, or a server fails, at each step of a batch."""

import gc
import json
import signal
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.servers import proxy
from tests.servers.processes import wait_until
from tests.service.flow import COUNTING, QUICK, STORE, attributes, flowfile
from tests.service.halting import OF_A_BATCH
from worker.batch.pacing import Stop
from worker.config.settings import Settings
from worker.pipeline import Run
from worker.service import ruleset
from worker.service.worker import Worker

SHORT_SESSION = {"session.timeout.ms": 2000, "transaction.timeout.ms": 3000}
BY_CUSTOMER = {**COUNTING, "state": {"initial": "0", "key": "${customer}"}}


def commit(flow, offset, metadata=""):
    with closing(Consumer(flow.kafka.config({"group.id": flow.group}))) as operator:
        operator.commit(
            offsets=[TopicPartition(flow.input, 0, offset, metadata)], asynchronous=False
        )


def committed_metadata(flow):
    with closing(Consumer(flow.kafka.config({"group.id": flow.group}))) as operator:
        return operator.committed([TopicPartition(flow.input, 0)], 30)[0].metadata


@pytest.mark.parametrize("point", OF_A_BATCH)
def test_a_crash_after_any_step(flow, point):
    flow.send([flowfile()] * 30)
    flow.crash(point, batch={"max_records": 20})
    flow.start(COUNTING, kafka=QUICK, batch={"max_records": 7})
    flow.assert_counted_once(30)
    wait_until(lambda: not flow.holders(), "no lock is left")
    assert not [m for m in flow.redis.client.zrange(flow.layout.batches, 0, -1) if b"known:" in m]


@pytest.mark.parametrize(
    "point", ["state read", "locked", "ticket sent", "checked", "offsets sent", "committed"]
)
def test_a_zombie_that_wakes_after_any_step(kafka_flow, point):
    flow = kafka_flow
    flow.send([flowfile()] * 10)
    zombie = flow.halting(point, "SIGSTOP", kafka=SHORT_SESSION)
    zombie.wait_for_log("halting")
    heir = flow.start(COUNTING, kafka=SHORT_SESSION)
    flow.send([flowfile()] * 2)
    flow.assert_counted_once(12)
    assert heir.stop() == 0
    zombie.signal(signal.SIGCONT)
    flow.send([flowfile()] * 5)
    flow.wait_drained()
    flow.assert_counted_once(17)


def test_a_call_that_never_returns_restarts_the_process(flow):
    flow.send([flowfile()] * 10)
    worker = flow.halting("outputs produced", "HANG", kafka=QUICK)
    flow.assert_counted_once(10)
    assert worker.logs("has not returned") and len(worker.logs(message="starting")) == 2
    assert worker.stop() == 0


def test_a_stop_ends_a_call_that_never_returns(flow):
    flow.send([flowfile()] * 10)
    worker = flow.halting("outputs produced", "HANG", kafka=QUICK)
    worker.wait_for_log("halting")
    assert worker.stop() == 0
    assert worker.logs("stopped at once") and len(worker.logs(message="starting")) == 1
    flow.start(COUNTING, kafka=QUICK)
    flow.assert_counted_once(10)


def test_a_batch_that_was_not_committed_is_run_again_by_the_new_rules(flow):
    flow.send([flowfile()] * 3)
    flow.crash("offsets sent", {**COUNTING, "set": {**COUNTING["set"], "by": "old"}})
    flow.start({**COUNTING, "set": {**COUNTING["set"], "by": "new"}}, kafka=QUICK)
    assert [attributes(m) for m in flow.read(3)] == [{"theCount": n, "by": "new"} for n in "123"]


def test_redis_gets_the_state_and_nothing_else_of_a_record(proxied_flow):
    flow, seen = proxied_flow, []
    flow.redis.proxy.trap(lambda request: seen.append(request))
    flow.send([flowfile(b'{"card":"4111111111111111"}')])
    flow.start({**COUNTING, "extract": {"card": "$.card"}, "delete": "card"})
    flow.assert_counted_once(1)
    assert b"theCount" in b"".join(seen) and b"4111" not in b"".join(seen)


@pytest.mark.parametrize("fate", ["lose_reply", "lose_request"])
@pytest.mark.parametrize("step", ["lock", "store"])
def test_an_unknown_outcome_of_exec_is_never_routed(proxied_flow, step, fate):
    flow = proxied_flow
    trap = flow.trap_write() if step == "lock" else flow.redis.proxy.trap(STORE)
    getattr(trap, fate)()
    flow.send([flowfile()] * 10)
    flow.start(COUNTING, redis={"retries": 0})
    trap.wait()
    flow.send([flowfile()])
    flow.assert_counted_once(11)
    assert flow.read(0, flow.looped) == []


@pytest.mark.parametrize("step", ["lock", "store"])
def test_an_exec_that_arrives_after_the_batch_was_redone(proxied_flow, step):
    flow = proxied_flow
    trap = flow.trap_write() if step == "lock" else flow.redis.proxy.trap(STORE)
    flow.send([flowfile()] * 10)
    flow.start(COUNTING)
    trap.wait().hang_up()
    flow.assert_counted_once(10)
    flow.send([flowfile()])
    flow.assert_counted_once(11)
    trap.forward().wait()
    flow.send([flowfile()])
    flow.assert_counted_once(12)


@pytest.mark.parametrize(
    ("request_kind", "skip"),
    [("PRODUCE", 0), ("PRODUCE", 1), ("TXN_OFFSET_COMMIT", 0), ("END_TXN", 0)],
)
def test_a_lost_reply_from_kafka(kafka_flow, request_kind, skip):
    flow = kafka_flow
    flow.start(COUNTING).wait_ready()
    trap = flow.kafka.proxy.trap(getattr(proxy, request_kind), skip).lose_reply()
    flow.send([flowfile()] * 10)
    trap.wait()
    flow.wait_drained()
    flow.assert_counted_once(10)


def test_a_commit_that_arrives_late_cannot_commit_the_next_transaction(kafka_flow):
    flow = kafka_flow
    flow.start(COUNTING).wait_ready()
    stray = flow.kafka.proxy.trap(proxy.END_TXN)
    flow.send([flowfile()] * 10)
    stray.wait().hang_up()
    flow.wait_drained()
    written = flow.kafka.end_offsets(flow.success)
    offsets = flow.kafka.proxy.trap(proxy.TXN_OFFSET_COMMIT, aside=True)
    flow.send([flowfile()] * 10)
    offsets.wait()
    wait_until(lambda: flow.kafka.end_offsets(flow.success)[0] > written[0] + 1, "the outputs")
    stray.lose_reply().wait()
    offsets.forward()
    flow.wait_drained()
    flow.assert_counted_once(20)


@pytest.mark.parametrize("arrives", ["before the commit", "after the commit"])
def test_a_late_first_offset_cannot_undo_a_commit_that_the_worker_never_hears_of(
    kafka_flow, arrives
):
    flow = kafka_flow
    commit(flow, 0)  # by hand, so the worker commits it again before it reads
    stray = flow.kafka.proxy.trap(proxy.TXN_OFFSET_COMMIT)
    worker = flow.start(COUNTING, kafka=QUICK)
    stray.wait().hang_up()
    wait_until(lambda: committed_metadata(flow), "the first offset")
    ending = flow.kafka.proxy.trap(proxy.END_TXN)
    flow.send([flowfile()] * 10)
    ending.wait()
    worker.kill()
    if arrives == "before the commit":
        stray.lose_reply().wait()
    ending.lose_reply().wait()
    flow.read(10)
    stray.lose_reply().wait()
    flow.send([flowfile()])
    worker.start()
    flow.wait_drained()
    flow.assert_counted_once(11)


def test_with_a_number_of_retries_a_full_redis_routes_and_then_yields(proxied_flow):
    flow = proxied_flow
    worker = flow.start(COUNTING, redis={"retries": 5})
    flow.send([flowfile()])
    flow.assert_counted_once(1)
    flow.redis.client.config_set("maxmemory", 1)
    flow.send([flowfile()])
    [routed] = flow.read(1, flow.looped)
    assert "maxmemory" in attributes(routed)["update-attribute.reason"]
    flow.send([flowfile()])
    worker.wait_until(lambda: worker.metric("state_yields_total") >= 3)
    flow.redis.client.config_set("maxmemory", 0)
    flow.assert_counted_once(3)
    assert len(flow.read(1, flow.looped)) == 1


@pytest.mark.parametrize(
    ("rules", "redis"),
    [(COUNTING, {"retries": "forever"}), (BY_CUSTOMER, {})],
    ids=["asked", "keyed"],
)
def test_the_order_is_kept_through_conflicts_and_a_refusal(proxied_flow, rules, redis):
    flow = proxied_flow
    traps = [flow.trap_write() for _ in range(8)]
    worker = flow.start(rules, redis=redis)
    flow.send([flowfile(n=1, customer="c")])
    for trap in traps:
        flow.collide(trap, ("main", "c" if rules is BY_CUSTOMER else None))
    worker.wait_until(lambda: flow.read(1) and not flow.holders())
    flow.redis.client.config_set("maxmemory", 1)
    flow.send(flowfile(n=n, customer="c") for n in (2, 3))
    worker.wait_until(lambda: worker.metric("state_refusals_total"))
    flow.redis.client.config_set("maxmemory", 0)
    assert [(a["n"], a["theCount"]) for a in map(attributes, flow.read(3))] == [
        (n, n) for n in "123"
    ]
    assert flow.read(0, flow.looped) == []


def test_by_default_a_lasting_conflict_on_a_state_with_no_key_loops_back(proxied_flow):
    flow = proxied_flow
    traps = [flow.trap_write() for _ in range(6)]
    flow.send([flowfile()])
    flow.start(COUNTING)
    for trap in traps:
        flow.collide(trap)
    flow.assert_counted_once(1)
    assert len(flow.read(1, flow.looped)) == 1


def test_by_default_a_full_redis_routes_nothing(proxied_flow):
    flow = proxied_flow
    worker = flow.start(COUNTING).wait_ready()
    flow.redis.client.config_set("maxmemory", 1)
    flow.send([flowfile()])
    worker.wait_until(lambda: worker.metric("state_refusals_total"))
    flow.redis.client.config_set("maxmemory", 0)
    flow.assert_counted_once(1)
    assert flow.read(0, flow.looped) == []


def test_a_state_too_large_for_its_topic_fails_that_record_alone(flow):
    config = {"cleanup.policy": "compact", "max.message.bytes": "5000"}
    flow.kafka.create_topic(flow.state_topic, config=config)
    flow.send(flowfile(text="x" * size) for size in (1, 6000, 2))
    flow.start(
        {**COUNTING, "set": {**COUNTING["set"], "last": "${text}"}}, batch={"max_records": 2}
    )
    flow.assert_counted_once(2)
    reason = attributes(flow.read(1, flow.failure)[0])["update-attribute.reason"]
    assert f"max.message.bytes of {flow.state_topic} is 5,000" in reason


def test_a_run_on_a_wrong_guess_uses_up_no_number_of_next_int(flow):
    rules = {**BY_CUSTOMER, "set": {**COUNTING["set"], "id": "${nextInt()}"}}
    flow.send(flowfile(customer=n) for n in range(5))
    worker = flow.start(rules)
    flow.read(5)
    worker.stop()
    flow.send(flowfile(customer=n) for n in range(5))
    worker.start()
    assert [(a["id"], a["theCount"]) for a in map(attributes, flow.read(10)[5:])] == [
        (str(n), "2") for n in range(5)
    ]


def test_keys_that_chance_chooses_are_counted_once(flow):
    rules = {**COUNTING, "state": {"initial": "0", "key": "${random():mod(3000)}"}}
    flow.send([flowfile()] * 3000)
    worker = flow.start(rules)
    flow.read(3000)
    worker.stop()
    flow.send([flowfile()] * 200)
    worker.start()
    flow.read(3200)
    assert sum(int(each["theCount"]) for each in flow.table().values()) == 3200


def test_slow_rules_give_up_their_turn_before_the_batch_is_through(proxied_flow):
    flow, traps = proxied_flow, [proxied_flow.trap_write() for _ in range(2)]
    slow = "${allDelineatedValues(${text}, ','):toUpper():count()}"
    flow.send([flowfile(text="a," * 1000)] * 1000)
    rules = {**COUNTING, "set": {**COUNTING["set"], "slow": slow}}
    worker = flow.start(
        rules, module="tests.service.halting", environment={"RULES_IN_A_TURN": "0.02"}
    )
    for trap in traps:  # one collision alone is no reason to take turns
        flow.collide(trap)
    flow.assert_counted_once(1000)
    assert worker.metric("state_writes_total") > 2
    assert flow.read(0, flow.looped) == []


def test_a_key_of_another_type_stops_the_worker_and_is_named(flow):
    key = flow.layout.state(("main", None))
    flow.redis.client.rpush(key, "not ours")
    flow.send([flowfile()])
    worker = flow.start(COUNTING)
    assert worker.wait() == 1
    assert worker.logs(key.decode(), level="critical")
    assert flow.redis.client.lrange(key, 0, -1) == [b"not ours"]


@pytest.mark.parametrize("keeps_metadata", [False, True])
def test_an_operators_rewind_counts_afresh(flow, keeps_metadata):
    flow.send([flowfile()] * 3)
    worker = flow.start(COUNTING)
    flow.assert_counted_once(3)
    worker.stop()
    commit(flow, 1, committed_metadata(flow) if keeps_metadata else "")
    worker.start()
    flow.assert_counted_once(5)


def test_a_re_created_topic_is_read_from_its_start(flow):
    flow.send([flowfile(n="old")] * 3)
    flow.crash("committed")
    flow.kafka.delete_topic(flow.input)
    flow.kafka.create_topic(flow.input)
    wait_until(lambda: not flow.kafka.committed(flow.group), "the offsets are gone")
    flow.send([flowfile(n="new")] * 3)
    flow.start(COUNTING, kafka=QUICK)
    flow.assert_counted_once(6)


@pytest.mark.parametrize("records", [2, 9])
def test_a_topic_re_created_under_a_running_worker(flow, records):
    worker = flow.start(COUNTING)
    flow.send([flowfile()] * 5)
    flow.assert_counted_once(5)
    worker.signal(signal.SIGSTOP)
    flow.kafka.delete_topic(flow.input)
    flow.kafka.create_topic(flow.input)
    flow.send([flowfile()] * records)
    worker.signal(signal.SIGCONT)
    flow.assert_counted_once(5 + records)


def test_a_batch_is_freed_without_the_collector(flow, tmp_path, monkeypatch):
    (file := tmp_path / "rules.yaml").write_text(json.dumps(COUNTING))
    settings = Settings(rules=file, **flow.settings(batch={"max_records": 5}))
    worker = Worker(settings, ruleset.load(settings), Stop())
    flow.send([flowfile()] * 20)
    deadline = time.monotonic() + 60
    gc.collect()
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
    gc.disable()
    try:
        before = sum(type(each) is Run for each in gc.get_objects())
        worker.run(lambda: flow.state() == {"theCount": "20"} or time.monotonic() > deadline)
        assert sum(type(each) is Run for each in gc.get_objects()) == before
    finally:
        gc.enable()
    flow.assert_counted_once(20)
