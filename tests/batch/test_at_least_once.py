"""Counting without transactions: outputs may repeat, but no record is counted twice."""

import signal
from functools import partial

import pytest

from tests.batch.test_protocol import BY_CUSTOMER, SHORT_SESSION, commit
from tests.batch.test_repair import backup, restore
from tests.servers import proxy
from tests.servers.processes import wait_until
from tests.service.flow import COUNTING, QUICK, attributes, counts, flowfile
from tests.service.test_shapes import set_config

WITHOUT_TRANSACTIONS = {"guarantee": "at_least_once"}
BY_CHANCE = {**COUNTING, "state": {"initial": "0", "key": "${UUID()}"}}
FAILING = {
    "steps": [
        {"name": "first", "set": {"x": "${customer:toNumber():plus(1)}"}},
        {"name": "main", **BY_CUSTOMER},
    ]
}


@pytest.fixture
def about_to_be_refused(new_flow, own_redis):
    """A flow and its worker, which is stopped with the lock for a record that Kafka will refuse."""
    flow = new_flow(config={"retention.ms": "-1"}, redis=own_redis)
    worker = flow.halting("checked", "SIGSTOP", **WITHOUT_TRANSACTIONS).wait_ready()
    set_config(flow, flow.success, "message.timestamp.before.max.ms", "86400000")
    flow.send([{**flowfile(), "timestamp": 5}])
    worker.wait_for_log("halting")
    return flow, worker


@pytest.mark.parametrize("point", ["locked", "outputs produced", "offsets committed", "committed"])
def test_a_crash_counts_nothing_twice(flow, point):
    flow.send(flowfile(n=n) for n in range(1, 31))
    flow.crash(point, batch={"max_records": 20}, **WITHOUT_TRANSACTIONS)
    flow.start(COUNTING, kafka=QUICK, **WITHOUT_TRANSACTIONS)
    flow.wait_drained()
    published = {(each["n"], each["theCount"]) for each in map(attributes, flow.read(30))}
    assert published == {(str(n), str(n)) for n in range(1, 31)}
    wait_until(lambda: flow.table() == {("main", None): {"theCount": "30"}}, "the state's record")


def test_a_zombie_counts_nothing(kafka_flow):
    flow = kafka_flow
    settings = {"kafka": SHORT_SESSION, "redis": {"retries": 0}, **WITHOUT_TRANSACTIONS}
    flow.send([flowfile()] * 10)
    zombie = flow.halting("state read", "SIGSTOP", **settings)
    zombie.wait_for_log("halting")
    flow.start(COUNTING, **settings)
    flow.assert_counted_once(10)
    zombie.signal(signal.SIGCONT)
    zombie.wait_for_log("pushed back")
    flow.send([flowfile()])
    flow.assert_counted_once(11)
    assert flow.read(0, flow.looped) == []


@pytest.mark.parametrize("mishap", ["hangs up", "is full"])
def test_a_checked_batch_needs_redis_no_more(proxied_flow, mishap):
    flow, client = proxied_flow, proxied_flow.redis.client
    flow.send([flowfile()] * 3)
    worker = flow.halting("checked", "SIGSTOP", redis={"retries": 3}, **WITHOUT_TRANSACTIONS)
    worker.wait_for_log("halting")
    if mishap == "hangs up":
        client.client_kill_filter(_type="normal", skipme=True)
    else:
        client.config_set("maxmemory", 1)
    worker.signal(signal.SIGCONT)
    flow.wait_drained()
    client.config_set("maxmemory", 0)
    flow.assert_counted_once(3)
    assert flow.read(0, flow.looped) == []


@pytest.mark.parametrize(
    ("state", "redis"),
    [({"initial": "0"}, {"retries": 0}), ({"initial": "0", "key": "${UUID()}"}, {})],
    ids=["would loop them back", "counts other keys"],
)
def test_a_dead_batchs_records_wait_for_its_lock(flow, state, redis):
    rules = {**COUNTING, "state": state}
    settings = {"kafka": {**QUICK, "message.timeout.ms": 6000}, "redis": redis}
    flow.send([flowfile()] * 3)
    flow.crash("locked", rules, **settings, **WITHOUT_TRANSACTIONS)
    worker = flow.start(rules, **settings, **WITHOUT_TRANSACTIONS)
    worker.wait_until(lambda: worker.metric("state_repairs_total", cause="lock"))
    flow.wait_drained()
    wait_until(lambda: len(flow.read(0)) == 3 and not flow.holders(), "the batch is stored")
    assert sum(int(each["theCount"]) for each in flow.table().values()) == 3


def test_a_dead_batch_is_not_counted_if_its_heir_fails_the_records(flow):
    settings = {"kafka": {**QUICK, "message.timeout.ms": 6000}, **WITHOUT_TRANSACTIONS}
    flow.send([flowfile(customer="a")] * 3)
    flow.crash("locked", BY_CUSTOMER, **settings)
    flow.start(FAILING, **settings)
    flow.read(3, flow.failure)
    wait_until(lambda: not flow.holders(), "the lock is settled")
    assert flow.table() == {}


def test_a_refused_record_is_not_counted_for_a_lock_that_stayed(about_to_be_refused):
    flow, worker = about_to_be_refused
    flow.redis.client.client_kill_filter(_type="normal", skipme=True)
    worker.signal(signal.SIGCONT)
    flow.read(1, flow.failure)
    flow.wait_drained()
    wait_until(lambda: not flow.holders(), "the lock is settled")
    assert flow.table() == {}


def test_a_zombie_with_other_keys_counts_nothing(kafka_flow):
    flow, rules = kafka_flow, BY_CHANCE
    settings = {"kafka": SHORT_SESSION, **WITHOUT_TRANSACTIONS}
    flow.send([flowfile()] * 3)
    zombie = flow.halting("about to lock", "SIGSTOP", rules, **settings)
    zombie.wait_for_log("halting")
    flow.start(rules, **settings)
    flow.wait_drained()
    zombie.signal(signal.SIGCONT)
    zombie.wait_for_log("pushed back")
    wait_until(lambda: not flow.holders(), "no lock is left")
    assert (len(flow.read(3)), len(flow.table())) == (3, 3)


@pytest.mark.parametrize(
    "rules", [COUNTING, {"set": {"theCount": "${n}"}}], ids=["with state", "without"]
)
def test_a_late_commit_does_not_move_the_group_back(kafka_flow, rules):
    flow = kafka_flow
    stray = flow.kafka.proxy.trap(proxy.OFFSET_COMMIT)
    worker = flow.start(rules, kafka={"auto.offset.reset": "latest"}, **WITHOUT_TRANSACTIONS)
    stray.wait().hang_up()
    worker.wait_ready()
    flow.send(flowfile(n=n) for n in (1, 2, 3))
    worker.wait_until(lambda: worker.metric("records_total") == 3)
    stray.forward()
    wait_until(lambda: flow.kafka.committed(flow.group)[flow.input, 0] == 0, "the late commit")
    worker.stop()
    flow.send([flowfile(n=4)])
    worker.start()
    flow.wait_drained()
    assert counts(flow.read(4)) == [1, 2, 3, 4]


def test_a_zombie_that_locks_after_its_heir_has_looked_counts_nothing(kafka_flow):
    flow = kafka_flow
    flow.send([flowfile(customer="a")] * 3)
    settings = {"kafka": SHORT_SESSION, **WITHOUT_TRANSACTIONS}
    zombie = flow.halting("about to lock", "SIGSTOP", BY_CUSTOMER, **settings)
    zombie.wait_for_log("halting")
    heir = flow.halting("outputs produced", "SIGSTOP", FAILING, **WITHOUT_TRANSACTIONS)
    heir.wait_for_log("halting")
    zombie.signal(signal.SIGCONT)
    zombie.wait_for_log("pushed back")
    heir.signal(signal.SIGCONT)
    flow.read(3, flow.failure)
    flow.wait_drained()
    wait_until(lambda: not flow.holders(), "the lock is settled")
    assert flow.table() == {}


def test_a_refused_record_is_not_counted_for_a_lock_in_an_old_backup(about_to_be_refused):
    flow, worker = about_to_be_refused
    with_lock = backup(flow.redis.client)
    worker.signal(signal.SIGCONT)
    flow.read(1, flow.failure)
    flow.wait_drained()
    restore(flow.redis.client, with_lock)
    wait_until(lambda: not flow.holders(), "the lock is settled")
    assert flow.table() == {}


@pytest.mark.parametrize("point", ["locked", "offsets committed"])
def test_a_dead_batch_counts_once_if_its_heir_has_transactions(flow, point):
    flow.send([flowfile()] * 3)
    slow = {**QUICK, "message.timeout.ms": 6000}
    flow.crash(point, BY_CHANCE, kafka=slow, **WITHOUT_TRANSACTIONS)
    flow.send([flowfile()])
    flow.start(BY_CHANCE, kafka=QUICK)
    flow.wait_drained()
    wait_until(lambda: not flow.holders(), "the lock is settled")
    assert (len(flow.read(4)), len(flow.table())) == (4, 4)


def test_an_offset_beyond_the_end_goes_on_with_the_oldest_record(flow):
    flow.send([flowfile()] * 3)
    commit(flow, 1000)
    flow.start(COUNTING, kafka=QUICK, **WITHOUT_TRANSACTIONS)
    flow.assert_counted_once(3)


@pytest.mark.parametrize("by", ["hand", "rules with no state"])
def test_a_dead_batch_counts_though_its_offset_has_been_moved_on(kafka_flow, by):
    flow, settings = kafka_flow, {"kafka": SHORT_SESSION, **WITHOUT_TRANSACTIONS}
    flow.send([flowfile()] * 3)
    flow.crash("offsets committed", **settings)
    flow.send([flowfile()])
    if by == "hand":
        groups = partial(flow.kafka.admin.describe_consumer_groups, [flow.group])
        wait_until(lambda: not groups()[flow.group].result().members, "the group is empty")
        commit(flow, 4)
    else:
        worker = flow.start({"set": {"theCount": "0"}}, **settings)
        flow.wait_drained()
        assert worker.stop() == 0
    flow.send([flowfile()])
    flow.start(COUNTING, **settings)
    expected = [1, 2, 3, 4] if by == "hand" else [0, 1, 2, 3, 4]
    assert counts(flow.read(len(expected))) == expected
