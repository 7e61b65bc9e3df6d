"""For each ingredient of the protocol, the one fault that only it guards against.

Each runs twice: the intact worker must pass, and the worker without the ingredient must not.
"""

import shutil
import signal
from collections.abc import Callable
from typing import NamedTuple

from tests.chaos import stored
from tests.chaos.rig import Rig
from tests.chaos.servers import LoneRedis, ReplicatedRedis
from tests.servers import proxy

_RECORDS = 300


def _warm(rig, member):
    """Bring a lone worker to where it has claimed every partition and is idle."""
    member.start()
    rig.feed(_RECORDS)
    rig.drain()


def _kill_at(rig, member, trap):
    rig.feed(_RECORDS)
    trap.wait()
    member.kill()
    member.start()


def die_after_exec(rig, **options):
    """The batch is counted but not committed. Only the journal keeps its replay from counting."""
    member = rig.add_member(**options)
    _warm(rig, member)
    _kill_at(rig, member, member.trap_redis(stored.exec_that_writes_state()).withhold_reply())


def wake_a_zombie(rig, **options):
    """A worker sleeps on a batch until its heir has counted it and trimmed the journal."""
    zombie, heir = rig.add_member(**options), rig.add_member(**options)
    _warm(rig, zombie)
    trap = zombie.trap_redis(proxy.WATCH)
    rig.feed(_RECORDS)
    trap.wait()
    zombie.signal(signal.SIGSTOP)
    _warm(rig, heir)
    rig.feed(_RECORDS)
    rig.drain()
    rig.stop(heir)
    trap.forward().wait()
    zombie.signal(signal.SIGCONT)
    rig.feed(_RECORDS)


def die_before_the_offsets(rig, **options):
    """The outputs are on the broker and the offsets are not. Only the transaction ties them."""
    member = rig.add_member(**options)
    _warm(rig, member)
    offsets = rig.feed_until_the_offsets(member, _RECORDS)
    member.kill()
    member.start()
    offsets.lose_request()


def fail_over_to_a_stale_replica(rig, **options):
    """The primary dies with counts that its replica never got. Their outputs must have waited."""
    member = rig.add_member(**options)
    _warm(rig, member)
    rig.redis.wait_until_in_sync()
    rig.redis.stop_replicating()
    committed, yields = rig.committed(), member.metric("state_yields_total")
    rig.feed(_RECORDS)
    member.wait_until(
        lambda: rig.committed() != committed or member.metric("state_yields_total") > yields,
        "a commit, or a wait for the replica that ran out",
    )
    rig.redis.demote(rig.redis.lose_primary().start())
    rig.feed(_RECORDS)


def restore_an_old_copy(rig, **options):
    """Redis forgets published counts. The worker must notice, and wait for the full copy."""
    member, redis = rig.add_member(**options), rig.redis
    data, old, full = (redis.folder / name for name in ("appendonlydir", "old", "full"))
    rig.loses_state = True
    _warm(rig, member)
    redis.stop()
    shutil.copytree(data, old)
    redis.start()
    rig.feed(_RECORDS)
    rig.drain()
    _swap(redis, data, out=full, into=old)
    committed = rig.committed()
    rig.feed(_RECORDS)
    member.wait_until(
        lambda: member.metric("state_lost") or rig.committed() != committed, "an alarm or a commit"
    )
    if member.metric("state_lost"):
        _swap(redis, data, out=old, into=full)


def _swap(redis, data, *, out, into):
    redis.stop()
    data.rename(out)
    into.rename(data)
    redis.start()


def _patched(ingredient):
    return {"module": "tests.chaos.sabotage", "environment": {"WITHOUT": ingredient}}


class Control(NamedTuple):
    fault: Callable
    without: dict
    """The options of a worker that lacks the ingredient."""
    violations: set
    """The kinds that such a worker must cause."""
    redis_class: type = LoneRedis


_COUNT_ON = {"on_loss": "continue"}
CONTROLS = {
    "journal": Control(die_after_exec, _patched("journal"), {"count"}),
    "route": Control(die_after_exec, _patched("route"), {"misrouted"}),
    "epoch": Control(wake_a_zombie, _patched("epoch"), {"state"}),
    "transaction": Control(die_before_the_offsets, _patched("transaction"), {"repeated"}),
    "wait": Control(
        fail_over_to_a_stale_replica,
        {"redis": {"replicas": 0, **_COUNT_ON}},
        {"loss", "count"},
        ReplicatedRedis,
    ),
    "stop": Control(restore_an_old_copy, {"redis": _COUNT_ON}, {"count"}),
}


def run_control(kafka, folder, ingredient, *, removed):
    """The violations that the ingredient's fault causes, with or without the ingredient."""
    control = CONTROLS[ingredient]
    with control.redis_class(folder) as redis, Rig(kafka, redis, folder) as rig:
        control.fault(rig, **(control.without if removed else {}))
        return rig.finish()
