"""Counting exactly once: the worker is stopped, or a server fails, at each step of a batch."""

import signal
from contextlib import closing
from itertools import product

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.servers import proxy
from tests.servers.processes import wait_until
from tests.service.flow import COUNTING, attributes, counts, flowfile
from tests.service.halting import POINTS

# A static member's successor need not wait for its session to run out.
QUICK = {"group.instance.id": "only", "transaction.timeout.ms": 3000}
SHORT_SESSION = {"session.timeout.ms": 2000, "transaction.timeout.ms": 3000}
THE_PROOF = 1  # the transaction that comes before a worker's first batch


def halting(flow, point, how, rules=COUNTING, **settings):
    environment = {"HALT_AT": point, "HALT_WITH": how}
    return flow.start(rules, module="tests.service.halting", environment=environment, **settings)


def crash(flow, point, rules=COUNTING, **settings):
    assert halting(flow, point, "SIGKILL", rules, kafka=QUICK, **settings).wait() == -signal.SIGKILL


def commit(flow, offset, metadata=""):
    with closing(Consumer(flow.kafka.config({"group.id": flow.group}))) as operator:
        operator.commit(
            offsets=[TopicPartition(flow.input, 0, offset, metadata)], asynchronous=False
        )


def committed_metadata(flow):
    with closing(Consumer(flow.kafka.config({"group.id": flow.group}))) as operator:
        return operator.committed([TopicPartition(flow.input, 0)], 30)[0].metadata


@pytest.mark.parametrize("point", POINTS)
def test_a_crash_after_any_step(flow, point):
    flow.send([flowfile()] * 30)
    crash(flow, point, batch={"max_records": 20})
    flow.start(COUNTING, kafka=QUICK, batch={"max_records": 7})
    flow.assert_counted_once(30)
    wait_until(lambda: flow.journal().keys() == {b"epoch", b"floor"}, "the journal is trimmed")


@pytest.mark.parametrize(
    "point",
    [
        "offset read",
        "proof sent",
        "ownership proved",
        "state read",
        "state written",
        "offsets sent",
    ],
)
def test_a_zombie_that_wakes_after_any_step(kafka_flow, point):
    flow = kafka_flow
    flow.send([flowfile()] * 10)
    zombie = halting(flow, point, "SIGSTOP", kafka=SHORT_SESSION)
    zombie.wait_for_log("halting")
    heir = flow.start(COUNTING, kafka=SHORT_SESSION)
    flow.assert_counted_once(10)
    assert heir.stop() == 0
    zombie.signal(signal.SIGCONT)
    zombie.wait_for_log("pushed back")
    flow.send([flowfile()] * 5)
    flow.wait_drained()
    flow.assert_counted_once(15)


def test_a_call_that_never_returns_restarts_the_process(flow):
    flow.send([flowfile()] * 10)
    worker = halting(flow, "outputs produced", "HANG", kafka=QUICK)
    flow.assert_counted_once(10)
    assert worker.logs("has not returned") and len(worker.logs(message="starting")) == 2
    assert worker.stop() == 0


def test_a_stop_ends_a_call_that_never_returns(flow):
    flow.send([flowfile()] * 10)
    worker = halting(flow, "outputs produced", "HANG", kafka=QUICK)
    worker.wait_for_log("halting")
    assert worker.stop() == 0
    assert worker.logs("stopped at once") and len(worker.logs(message="starting")) == 1
    flow.start(COUNTING, kafka=QUICK)
    flow.assert_counted_once(10)


def test_a_zombie_routes_nothing_even_without_transactions(kafka_flow):
    flow = kafka_flow
    settings = {"kafka": SHORT_SESSION, "guarantee": "at_least_once", "redis": {"retries": 0}}
    flow.send([flowfile()] * 10)
    zombie = halting(flow, "state read", "SIGSTOP", **settings)
    zombie.wait_for_log("halting")
    flow.start(COUNTING, **settings)
    flow.assert_counted_once(10)
    zombie.signal(signal.SIGCONT)
    zombie.wait_for_log("pushed back")
    assert flow.read(0, flow.looped) == []


def test_a_replay_publishes_what_was_counted_although_the_rules_have_changed(flow):
    flow.send([flowfile()] * 3)
    crash(flow, "state written", {**COUNTING, "set": {**COUNTING["set"], "by": "old"}})
    flow.send([flowfile()])
    worker = flow.start({"set": {"by": "new"}}, kafka=QUICK)
    assert [attributes(m) for m in flow.read(4)] == [
        *({"theCount": str(n), "by": "old"} for n in (1, 2, 3)),
        {"by": "new"},
    ]
    assert worker.metric("replayed_total") == 3


def test_a_counted_record_is_never_routed_to_set_state_fail(proxied_flow):
    flow = proxied_flow
    flow.send([flowfile(n=n) for n in range(3)])
    crash(flow, "state written")
    flow.send([flowfile(n=3)])
    trap = flow.trap_write()
    flow.start(COUNTING, kafka=QUICK, redis={"retries": 0})
    flow.collide(trap)
    flow.assert_counted_once(4)
    assert counts(flow.read(1, flow.looped), "n") == [3]


@pytest.mark.parametrize("fate", ["lose_reply", "lose_request"])
def test_an_unknown_outcome_of_exec_is_never_routed(proxied_flow, fate):
    flow = proxied_flow
    getattr(flow.trap_write(), fate)()
    flow.send([flowfile()] * 10)
    worker = flow.start(COUNTING, redis={"retries": 0})
    flow.assert_counted_once(10)
    assert flow.read(0, flow.looped) == []
    assert worker.metric("replayed_total") == (10 if fate == "lose_reply" else 0)


def test_an_exec_that_arrives_after_the_batch_was_redone(proxied_flow):
    flow, trap = proxied_flow, proxied_flow.trap_write()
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
    [("PRODUCE", 0), *product(["TXN_OFFSET_COMMIT", "END_TXN"], [0, THE_PROOF])],
)
def test_a_lost_reply_from_kafka(kafka_flow, request_kind, skip):
    flow = kafka_flow
    trap = flow.kafka.proxy.trap(getattr(proxy, request_kind), skip).lose_reply()
    flow.send([flowfile()] * 10)
    flow.start(COUNTING)
    trap.wait()
    flow.wait_drained()
    flow.assert_counted_once(10)


def test_a_commit_that_arrives_late_cannot_commit_the_next_transaction(kafka_flow):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(proxy.END_TXN, skip=THE_PROOF)
    flow.send([flowfile()] * 10)
    flow.start(COUNTING)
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


def any_commit_of_offsets(request):
    return proxy.OFFSET_COMMIT(request) or proxy.TXN_OFFSET_COMMIT(request)


@pytest.mark.parametrize("arrives", ["before the commit", "after the commit"])
def test_a_late_proof_cannot_undo_a_commit_that_the_worker_never_hears_of(kafka_flow, arrives):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(any_commit_of_offsets)
    outputs = flow.kafka.proxy.trap(proxy.PRODUCE)
    flow.send([flowfile()] * 10)
    worker = flow.start(COUNTING, kafka=QUICK)
    stray.wait().hang_up()
    outputs.wait()
    ending = flow.kafka.proxy.trap(proxy.END_TXN)
    outputs.forward()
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


def test_a_late_end_of_the_proof_cannot_commit_the_first_batchs_outputs_alone(kafka_flow):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(proxy.END_TXN)
    offsets = flow.kafka.proxy.trap(proxy.TXN_OFFSET_COMMIT, skip=THE_PROOF, aside=True)
    flow.send([flowfile()] * 10)
    flow.start(COUNTING)
    stray.wait().hang_up()
    offsets.wait()
    wait_until(lambda: flow.kafka.end_offsets(flow.success)[0], "the outputs")
    stray.lose_reply().wait()
    offsets.forward()
    flow.wait_drained()
    flow.assert_counted_once(10)


@pytest.mark.parametrize(
    "rules", [COUNTING, {"set": {"theCount": "${n}"}}], ids=["writes", "reads"]
)
def test_without_transactions_the_floor_undoes_a_late_proof(kafka_flow, rules):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(proxy.OFFSET_COMMIT)
    flow.send(flowfile(n=n) for n in range(1, 11))
    worker = flow.start(rules, guarantee="at_least_once")
    stray.wait().hang_up()
    flow.wait_drained()
    wait_until(lambda: b"floor" in flow.journal(), "the journal is trimmed")
    stray.forward()
    wait_until(lambda: flow.kafka.committed(flow.group)[flow.input, 0] == 0, "the late commit")
    worker.stop()
    flow.send([flowfile(n=11)])
    worker.start()
    flow.wait_drained()
    assert counts(flow.read(11)) == list(range(1, 12))


def test_without_transactions_the_floor_undoes_a_late_start_at_the_end(kafka_flow):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(proxy.OFFSET_COMMIT)
    worker = flow.start(COUNTING, kafka={"auto.offset.reset": "latest"}, guarantee="at_least_once")
    stray.wait().hang_up()
    worker.wait_ready()
    flow.send([flowfile()] * 3)
    flow.wait_drained()
    wait_until(lambda: b"floor" in flow.journal(), "the journal is trimmed")
    stray.forward()
    wait_until(lambda: flow.kafka.committed(flow.group)[flow.input, 0] == 0, "the late commit")
    worker.stop()
    flow.send([flowfile()])
    worker.start()
    flow.wait_drained()
    flow.assert_counted_once(4)


def test_a_full_redis_routes_then_yields_until_it_takes_a_write(proxied_flow):
    flow = proxied_flow
    worker = flow.start(COUNTING)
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


def test_retries_forever_keeps_the_order_through_a_conflict_and_a_refusal(proxied_flow):
    flow, trap = proxied_flow, proxied_flow.trap_write()
    worker = flow.start(COUNTING, redis={"retries": "forever"})
    flow.send([flowfile(n=1)])
    flow.collide(trap)
    flow.read(1)
    flow.redis.client.config_set("maxmemory", 1)
    flow.send([flowfile(n=2), flowfile(n=3)])
    worker.wait_until(lambda: worker.metric("state_refusals_total"))
    flow.redis.client.config_set("maxmemory", 0)
    assert [attributes(m) for m in flow.read(3)] == [{"n": n, "theCount": n} for n in "123"]
    assert flow.read(0, flow.looped) == []


def test_slow_rules_give_up_their_turn_before_the_batch_is_through(proxied_flow):
    flow, trap = proxied_flow, proxied_flow.trap_write()
    slow = "${allDelineatedValues(${text}, ','):toUpper():count()}"
    flow.send([flowfile(text="a," * 1000)] * 1000)
    worker = flow.start({**COUNTING, "set": {**COUNTING["set"], "slow": slow}})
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


def test_a_re_created_topic_never_meets_the_old_journal(flow):
    flow.send([flowfile(n="old")] * 3)
    crash(flow, "committed")
    flow.kafka.delete_topic(flow.input)
    flow.kafka.create_topic(flow.input)
    wait_until(lambda: not flow.kafka.committed(flow.group), "the offsets are gone")
    flow.send([flowfile(n="new")] * 3)
    flow.start(COUNTING, kafka=QUICK)
    flow.assert_counted_once(6)
    wait_until(lambda: flow.journal().keys() == {b"epoch", b"floor"}, "the journal is trimmed")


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
