import pytest

from tests.servers.processes import wait_until
from tests.servers.proxy import EXEC
from worker.config.settings import RedisSettings
from worker.errors import ServiceError
from worker.state.layout import Layout, decode_variables, encode_variables
from worker.state.link import Unavailable
from worker.state.store import Refused, Store
from worker.state.turns import Turns

KEY, LOCK = b"{ns}:state:main", b"{ns}:lock:main"
COUNT = "INCR", "{ns}:times"


@pytest.fixture
def server(start_redis):
    return start_redis(proxy=True)


@pytest.fixture
def store(server):
    return Store(RedisSettings(url=server.proxy_url), "ns")


def test_names_and_keys_stay_apart_whatever_they_hold():
    layout = Layout("a}:{b")
    slots = [("a:b", None), ("a", "b"), ("a%3Ab", None), ("a", "{x}:\ud800*"), ("步", "键")]
    keys = [layout.state(slot) for slot in slots]
    assert [layout.slot(key) for key in keys] == slots
    assert all(key.startswith(b"{a%7D%3A%7Bb}:state:") for key in keys)


def test_any_text_can_be_stored():
    variables = {"half": "\ud83d", "名": "值\0"}
    assert decode_variables(b"k", encode_variables(variables)) == variables
    with pytest.raises(ServiceError, match="the Redis key k "):
        decode_variables(b"k", b'{"n": 1}')


def test_a_lock_that_came_and_went_is_a_conflict(server, store):
    watch = store.watch([KEY])
    server.client.set(LOCK, 1)
    server.client.delete(LOCK)
    assert not watch.write(COUNT)
    assert store.watch([KEY]).write(COUNT)
    assert server.client.get("{ns}:times") == b"1"


def test_a_watch_that_has_met_a_conflict_allows_no_further_write(server, store):
    watch = store.watch()
    server.client.set(store.layout.status, "another")
    assert not watch.write(COUNT)
    watch.send(COUNT)
    store.close()
    assert server.client.get("{ns}:times") is None


def test_a_write_that_nobody_waits_for_is_run_before_the_next_read_and_a_close(server, store):
    store.watch().send(COUNT)
    assert store.read(("GET", "{ns}:times")) == [b"1"]
    store.watch().send(*[COUNT] * 10_000)
    store.close()
    assert server.client.get("{ns}:times") == b"10001"


def test_a_lost_reply_to_exec_is_no_conflict_and_is_not_repeated(server, store):
    watch = store.watch([KEY])
    server.proxy.trap(EXEC).lose_reply()
    with pytest.raises(Unavailable) as unknown:
        watch.write(COUNT)
    assert not isinstance(unknown.value, Refused)
    assert server.client.get("{ns}:times") == b"1"


@pytest.mark.parametrize("reconnected", [False, True])
def test_a_connection_cut_after_watch_never_writes_unwatched(server, store, reconnected):
    watch = store.watch([KEY])
    server.proxy.cut()
    if reconnected:
        store.read(("PING",))
    with pytest.raises(Unavailable):
        watch.write(COUNT)
    assert server.client.keys() == []


@pytest.mark.parametrize("fault", ["the watch is forgotten", "multi is refused"])
def test_a_write_that_ran_unguarded_has_the_namespace_rebuilt(server, store, fault):
    server.client.set(store.layout.status, "any")
    watch = store.watch([KEY])
    if fault == "multi is refused":
        server.client.execute_command("ACL", "SETUSER", "default", "-multi")
    else:
        store.link.call(("UNWATCH",))
        server.client.set(LOCK, 1)
    with pytest.raises(Unavailable):
        watch.write(COUNT)
    assert not server.client.exists(store.layout.status)


def test_a_key_of_another_type_is_named(server, store):
    server.client.set(store.layout.index, "text")
    with pytest.raises(ServiceError, match=r"key \{ns\}:index .*WRONGTYPE"):
        store.watch([KEY])


@pytest.mark.parametrize("setting", ["maxmemory", "min-replicas-to-write"])
def test_a_definite_refusal(server, store, setting):
    watch = store.watch([KEY])
    server.client.config_set(setting, 1)
    with pytest.raises(Refused):
        watch.write(COUNT)
    with pytest.raises(Unavailable):
        store.probe()
    assert server.client.keys() == []


def test_a_read_only_replica_is_a_definite_refusal(server, store, start_redis):
    watch = store.watch([KEY])
    server.client.replicaof("127.0.0.1", start_redis().port)
    with pytest.raises(Refused, match="read only"):
        watch.write(COUNT)


def test_a_turn_is_free_again_once_it_is_ended(server, store):
    turns = Turns(store)
    turns.take()
    assert server.client.exists(store.layout.turn)
    turns.end()
    wait_until(lambda: not server.client.exists(store.layout.turn), "the turn is free")


def test_a_turn_that_its_owner_never_ends_is_taken_over(server, store, monkeypatch):
    server.client.set(store.layout.turn, 1)
    turns = Turns(store)
    monkeypatch.setattr("worker.state.turns.TURN_SECONDS", 0.5)
    turns.take()
    turns.end()
    wait_until(lambda: not server.client.exists(store.layout.turn), "the turn is free")
