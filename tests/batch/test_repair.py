"""Whatever Redis forgets, the workers count on from what Kafka has committed, with no operator."""

import signal

import pytest

from tests.servers.processes import wait_until
from tests.service.flow import COUNTING, QUICK, STORE, attributes, counts, flowfile
from tests.service.halting import OF_A_REPAIR
from tests.service.test_state import BY_CUSTOMER


def backup(client):
    return {key: client.dump(key) for key in client.scan_iter()}


def restore(client, saved):
    with client.pipeline() as at_once:
        at_once.flushall()
        for key, value in saved.items():
            at_once.restore(key, 0, value)
        at_once.execute()


def counted(flow, total):
    flow.send([flowfile()] * (total - len(flow.read(0))))
    flow.assert_counted_once(total)


@pytest.fixture
def flow(proxied_flow):
    return proxied_flow


def test_a_flush(flow):
    worker = flow.start(COUNTING)
    counted(flow, 3)
    assert worker.metric("state_repairs_total") == 0
    flow.redis.client.flushall()
    counted(flow, 6)
    assert worker.metric("state_repairs_total", cause="empty") == 1
    assert worker.logs("Redis has no copy of the state", code="state-repaired")


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_restore_replays_only_what_the_backup_lacks(flow, running):
    worker = flow.start(BY_CUSTOMER)
    flow.send(flowfile(customer=n) for n in range(100))
    flow.read(100)
    worker.stop()
    worker.start()
    flow.send([flowfile(customer=0)])
    wait_until(lambda: flow.state(key="0") == {"theCount": "2"}, "the count")
    saved = backup(flow.redis.client)
    flow.send([flowfile(customer=0)])
    wait_until(lambda: flow.state(key="0") == {"theCount": "3"}, "the count")
    if not running:
        worker.stop()
    restore(flow.redis.client, saved)
    if not running:
        worker.start()
    flow.send([flowfile(customer=0)])
    assert counts(flow.read(103))[-3:] == [2, 3, 4]
    assert worker.logs("from 1 records", code="state-repaired")


def test_a_backup_older_than_the_tombstones_is_replaced_whole(flow):
    config = {"cleanup.policy": "compact", "delete.retention.ms": "1", "segment.ms": "1"}
    flow.kafka.create_topic(flow.state_topic, config=config | {"min.cleanable.dirty.ratio": "0"})
    rules = {**BY_CUSTOMER, "state": {**BY_CUSTOMER["state"], "ttl": "1s"}}
    worker = flow.start(rules)
    flow.send([flowfile(customer="gone")])
    wait_until(lambda: flow.state(key="gone"), "the count")
    saved = backup(flow.redis.client)
    wait_until(lambda: not flow.state(key="gone"), "the sweep")
    worker.stop()
    worker.write_rules(BY_CUSTOMER)
    worker.start()

    def is_compacted_away():
        flow.send([flowfile(customer="other")])
        return not any(b"gone" in each.key() for each in flow.read(0, flow.state_topic))

    wait_until(is_compacted_away, "the tombstone is removed")
    flow.wait_drained()
    worker.stop()
    restore(flow.redis.client, saved)
    flow.redis.client.zadd(flow.layout.index, {flow.layout.state(("main", "gone")): "inf"})
    worker.start().wait_ready()
    assert flow.state(key="gone") is None and flow.state(key="other")


def test_two_primaries_at_once(new_flow, start_redis):
    one, other = start_redis(), start_redis()
    flow = new_flow(2, redis=one)
    workers = [flow.start(COUNTING).wait_ready()]
    counted(flow, 3)
    restore(other.client, backup(one.client))
    workers.append(flow.start(COUNTING, redis=other.settings))
    workers[1].wait_for_log("assigned")
    for turn in range(4):
        flow.send(flowfile(partition=n % 2) for n in range(50))
        flow.read(53 + 50 * turn)
    assert counts(flow.read(203)) == list(range(1, 204))
    assert all(worker.metric("state_repairs_total", cause="behind") for worker in workers)


def test_a_batch_that_only_reads_does_not_read_an_old_backup(flow):
    rules = {
        "state": {"initial": "off"},
        "set": {"mode": "${to:replaceNull(${getStateValue('mode')})}"},
    }
    worker = flow.start(rules).wait_ready()
    saved = backup(flow.redis.client)
    flow.send([flowfile(to="on")])
    wait_until(flow.state, "the state")
    worker.stop()
    restore(flow.redis.client, saved)
    flow.send([flowfile()])
    worker.start()
    assert [attributes(each)["mode"] for each in flow.read(2)] == ["on", "on"]


def test_a_failover_to_a_replica_that_lags(new_flow, redis_sentinel):
    flow = new_flow(redis=redis_sentinel)
    flow.start(COUNTING)
    counted(flow, 3)
    redis_sentinel.detach_replica()
    counted(flow, 6)
    redis_sentinel.failover(in_sync=False)
    counted(flow, 9)


def test_a_store_that_reaches_a_server_without_its_lock_is_not_trusted(flow):
    """As behind a proxy that changes servers and forgets the WATCH. The worker dies at once."""
    worker = flow.start(COUNTING, kafka=QUICK)
    flow.send([flowfile()])
    flow.assert_counted_once(1)
    saved, trap = backup(flow.redis.client), flow.redis.proxy.trap(STORE)
    flow.send([flowfile()])
    trap.wait()
    worker.kill()
    trap.lose_request()
    restore(flow.redis.client, saved)
    connection = flow.redis.client.connection_pool.get_connection()
    connection.send_packed_command([trap.request])
    wait_until(lambda: flow.state() == {"theCount": "2"}, "the unguarded write")
    worker.start().wait_for_log("does not belong there", code="state-repaired")
    counted(flow, 3)


@pytest.mark.parametrize("lost", ["the key", "index", "batches", "status"])
def test_a_key_that_is_evicted_or_deleted(flow, lost):
    flow.start(BY_CUSTOMER)
    flow.send([flowfile(customer="a")] * 3)
    wait_until(lambda: flow.state(key="a") == {"theCount": "3"}, "the count")
    layout = flow.layout
    flow.redis.client.delete(layout.state(("main", "a")) if " " in lost else getattr(layout, lost))
    flow.send([flowfile(customer="a")])
    assert counts(flow.read(4)) == [1, 2, 3, 4]


def test_no_key_has_an_expiry_for_a_volatile_policy_to_evict(flow):
    flow.start({**BY_CUSTOMER, "state": {**BY_CUSTOMER["state"], "ttl": "1h"}})
    flow.send([flowfile(customer="a")])
    wait_until(lambda: flow.state(key="a"), "the count")
    assert flow.redis.client.info("keyspace")["db0"]["expires"] == 0


def test_a_policy_that_evicts_any_key_is_named_and_nothing_is_counted(flow):
    worker = flow.start(COUNTING)
    counted(flow, 1)
    flow.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    worker.wait_for_log("maxmemory-policy allkeys-lru")
    flow.send([flowfile()])
    worker.wait_until(lambda: worker.metric("batches_dropped_total"))
    assert worker.get("/readyz")[0] == 503 and len(flow.read(1)) == 1
    flow.redis.client.config_set("maxmemory-policy", "volatile-lru")
    flow.assert_counted_once(2)


def test_where_the_policy_is_hidden_an_evicted_lock_still_holds(new_flow, own_redis):
    flow = new_flow(2, redis=own_redis)
    flow.redis_settings = own_redis.add_user("ada", "s3cret", "~* +@all -info")
    other_input = flow.kafka.create_topic()
    sharing = {"kafka": {"group.id": other_input}, "redis": {"namespace": flow.group}}
    other = flow.start(COUNTING, topics={"input": other_input, "success": flow.success}, **sharing)
    flow.kafka.produce(other_input, [flowfile()])
    other.wait_until(lambda: flow.state() and not flow.holders())
    flow.send([flowfile(partition=0)])
    slow = flow.halting("checked", "SIGSTOP", kafka={"transaction.timeout.ms": 60_000})
    slow.wait_for_log("halting")
    assert flow.redis.client.delete(*flow.layout.locks_of([flow.layout.state(("main", None))]))
    flow.kafka.produce(other_input, [flowfile()])
    other.wait_until(lambda: other.metric("state_lock_waits_total"))
    slow.signal(signal.SIGCONT)
    flow.assert_counted_once(3)


@pytest.mark.parametrize("point", sorted(OF_A_REPAIR.keys() - {"page copied"}))
def test_a_repair_is_taken_over_from_a_worker_that_died_in_it(flow, point):
    worker = flow.start(COUNTING)
    counted(flow, 3)
    worker.stop()
    flow.redis.client.flushall()
    flow.crash(point)
    worker.start()
    worker.wait_until(lambda: "being repaired" in worker.get("/readyz")[1])
    counted(flow, 6)
    assert worker.metric("state_repairs_total", cause="unfinished") == 1


def test_a_repairer_that_wakes_after_a_takeover_changes_nothing(flow):
    worker = flow.start(COUNTING)
    counted(flow, 3)
    worker.stop()
    flow.redis.client.flushall()
    sleeper = flow.halting("wiped", "SIGSTOP")
    sleeper.wait_for_log("halting")
    worker.start()
    counted(flow, 6)
    sleeper.signal(signal.SIGCONT)
    sleeper.wait_ready()
    counted(flow, 9)


@pytest.mark.parametrize("deleted", ["state_topic", "control"])
def test_a_deleted_topic_is_created_again_and_filled_from_redis(flow, deleted):
    worker = flow.start(BY_CUSTOMER)
    flow.send(flowfile(customer=name) for name in "aab")
    wait_until(lambda: flow.state(key="b"), "the count")
    flow.kafka.admin.delete_topics([getattr(flow, deleted)])[getattr(flow, deleted)].result(60)
    worker.wait_for_log("other topics' state", code="state-repaired")
    flow.redis.client.flushall()
    flow.send(flowfile(customer=name) for name in "ab")
    assert [attributes(each)["theCount"] for each in flow.read(5)[3:]] == ["3", "2"]


def test_a_topic_that_holds_something_else_is_left_alone(flow):
    flow.kafka.create_topic(flow.state_topic, config={"cleanup.policy": "compact"})
    flow.kafka.produce(flow.state_topic, [{"key": b"NY", "value": b'{"name":"New York"}'}])
    worker = flow.start(COUNTING)
    assert worker.wait() == 1
    assert worker.logs("name a topic of its own in topics.state", level="critical")
    assert len(flow.read(1, flow.state_topic)) == 1


@pytest.mark.parametrize("topic", ["state_topic", "control"])
def test_a_topic_that_would_forget_is_refused(flow, topic):
    flow.kafka.create_topic(getattr(flow, topic))
    worker = flow.start(COUNTING)
    assert worker.wait() == 1
    assert worker.logs("its cleanup.policy is delete", level="critical")


def test_a_lock_that_no_batch_holds(flow):
    worker = flow.start(COUNTING).wait_ready()
    flow.redis.client.set(*flow.layout.locks_of([flow.layout.state(("main", None))]), 1)
    flow.send([flowfile()] * 2)
    flow.assert_counted_once(2)
    assert worker.metric("state_repairs_total", cause="damaged") == 1


def test_a_redis_that_is_ahead_of_kafka(flow):
    worker = flow.start(COUNTING)
    flow.send([flowfile()] * 2)
    flow.assert_counted_once(2)
    with flow.redis.client.pipeline() as lost:
        lost.set(flow.layout.state(("main", None)), '{"theCount":"7"}')
        lost.zincrby(flow.layout.batches, 1000, "checked").execute()
    worker.wait_until(lambda: worker.metric("state_repairs_total", cause="ahead"))
    flow.send([flowfile()] * 2)
    flow.assert_counted_once(4)


def test_without_transactions_an_old_backup_with_a_lock_rolls_nothing_back(proxied_flow):
    flow, client = proxied_flow, proxied_flow.redis.client
    flow.start(COUNTING, guarantee="at_least_once", kafka=QUICK).wait_ready()
    storing = flow.redis.proxy.trap(STORE)
    flow.send([flowfile()])
    storing.wait()
    with_lock = backup(client)
    storing.forward()
    flow.send([flowfile()] * 2)
    flow.assert_counted_once(3)
    restore(client, with_lock)
    flow.send([flowfile()])
    flow.assert_counted_once(4)


def test_a_redis_that_expired_keys_have_filled_makes_room(proxied_flow):
    flow, client = proxied_flow, proxied_flow.redis.client
    state = {"initial": "0", "key": "${k}", "ttl": "3s"}
    rules = {"state": state, "set": {**COUNTING["set"], "bulk": "${k:repeat(20000)}"}}
    worker = flow.start(rules, kafka=QUICK)
    flow.send(flowfile(k=k) for k in range(100, 200))
    wait_until(lambda: flow.state(key="199"), "the keys are stored")
    assert worker.stop() == 0
    client.config_set("maxmemory", client.info("memory")["used_memory"] - 2_000_000)
    worker.start()
    flow.send([flowfile(k=100)])
    assert counts(flow.read(101)) == [1] * 101
    wait_until(lambda: not flow.table(), "the state topic has the tombstones")
