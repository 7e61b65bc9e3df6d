"""The faults. Each strikes, lasts a while and heals. One that finds no target raises `Missed`."""

import contextlib
import itertools
import signal
import threading
import time
from collections import Counter

from redis import OutOfMemoryError

from tests.chaos import stored
from tests.chaos.rig import SESSION_SECONDS
from tests.chaos.servers import ReplicatedRedis
from tests.servers import KafkaCluster, proxy

_AIM_SECONDS = 4
_REDIS_STEPS = {  # each makes a matcher
    "WATCH": lambda: proxy.WATCH,
    "lock": stored.exec_that_locks,
    "store": stored.exec_that_stores,
}
_KAFKA_STEPS = {
    "state's records": lambda request: proxy.PRODUCE(request) and b".state" in request[:400],
    "Produce": proxy.PRODUCE,
    "AddOffsetsToTxn": proxy.ADD_OFFSETS_TO_TXN,
    "TxnOffsetCommit": proxy.TXN_OFFSET_COMMIT,
    "EndTxn": proxy.END_TXN,
}

# The methods of `Faults`, and how many of each a deck has.
_ANYWHERE = {
    **dict.fromkeys(["kill", "kill_at_step", "freeze", "freeze_at_step", "leave", "visit"], 2),
    **dict.fromkeys(["lose_kafka_reply", "stray_request"], 3),
    **dict.fromkeys(["late_request", "cut_kafka", "delay_kafka"], 1),
}
_WITH_REDIS = {
    **dict.fromkeys(["lose_exec_reply", "kill_in_repair"], 3),
    **dict.fromkeys(["conflict", "cut_redis", "delay_redis"], 1),
    "flush_redis": 2,
}
_ONE_BROKER = {"restart_kafka": 1}
_PAIR = {
    **dict.fromkeys(["restore_snapshot", "lagging_failover", "two_primaries"], 2),
    **dict.fromkeys(["restart_empty", "fill_redis", "press_memory"], 1),
    "hidden_failover": 3,
}
_BROKERS = {"restart_broker": 3, "freeze_broker": 2}
_SENTINEL = {"planned_failover": 3, "unplanned_failover": 3}
FAULTS = [*_ANYWHERE, *_WITH_REDIS, *_ONE_BROKER, *_PAIR, *_BROKERS, *_SENTINEL]


def deck_for(kafka, redis):
    """The faults that these servers can meet."""
    deck = _ANYWHERE | (_BROKERS if isinstance(kafka, KafkaCluster) else _ONE_BROKER)
    if redis:
        deck |= _WITH_REDIS | (_SENTINEL if isinstance(redis, ReplicatedRedis) else _PAIR)
    return list(Counter(deck).elements())


class Missed(Exception):
    """The target was already down, or sent no such request in time."""


@contextlib.contextmanager
def _holding(lock, patience=0):
    if not lock.acquire(timeout=patience):
        raise Missed
    try:
        yield
    finally:
        lock.release()


class Faults:
    """Each fault takes its own `random.Random`, and `struck`, which it calls as it strikes."""

    def __init__(self, rig, regulars, visitor):
        self._rig, self._regulars, self._visitor = rig, regulars, visitor
        self._kafka, self._redis, self._delay = (threading.Lock() for _ in range(3))
        self._kafka_steps = [*_KAFKA_STEPS]
        if not rig.redis:
            self._kafka_steps.remove("state's records")
        self._steps = self._kafka_steps + ([*_REDIS_STEPS] if rig.redis else [])
        self._snapshots = []
        self.is_broker_down = False

    def start(self, member, draw):
        if self._rig.redis:
            member.settings["redis"]["retries"] = draw.choice(self._rig.job.retries)
        member.start()

    def revive(self, draw):
        """No fault should end a worker, except one that signals it."""
        for member in self._regulars:
            with contextlib.suppress(Missed), _holding(member.lock):
                if not member.running:
                    code = member.process.returncode
                    self._rig.complain("exit", f"{member.process.log} ends with exit code {code}")
                    self.start(member, draw)

    @contextlib.contextmanager
    def _victim(self, draw):
        member = draw.choice(self._regulars)
        with _holding(member.lock):
            if not member.running:
                raise Missed
            yield member

    def _catch(self, member, step):
        """Hold the worker's next request of this kind."""
        if step in _REDIS_STEPS:
            through, trap = member.redis_proxy, member.trap_redis(_REDIS_STEPS[step]())
        else:
            through, trap = self._rig.kafka.proxy, member.trap_kafka(_KAFKA_STEPS[step])
        if not trap.caught.wait(_AIM_SECONDS):
            through.disarm(trap)
            raise Missed
        return trap

    def kill(self, draw, struck):
        with self._victim(draw) as member:
            member.kill()
            struck("kill -9", member.name)
            time.sleep(draw.uniform(0, 2))
            self.start(member, draw)

    def kill_at_step(self, draw, struck):
        """The last request is lost, or served at once, or served after others took over."""
        step, fate = draw.choice(self._steps), draw.choice(["lost", "served", "served", "late"])
        with self._victim(draw) as member:
            trap = self._catch(member, step)
            member.kill()
            struck("kill -9", f"{member.name}, its {step} {fate}")
            self.start(member, draw)
        time.sleep(draw.uniform(1, 3) * SESSION_SECONDS if fate == "late" else 0)
        trap.lose_request() if fate == "lost" else trap.lose_reply()

    def freeze(self, draw, struck):
        with self._victim(draw) as member, self._frozen(member, draw):
            struck("SIGSTOP past the session time-out", member.name)

    def freeze_at_step(self, draw, struck):
        step, served_first = draw.choice(self._steps), draw.random() < 0.5
        with self._victim(draw) as member:
            trap = self._catch(member, step)
            with self._frozen(member, draw):
                when = "after" if served_first else "before"
                struck("SIGSTOP past the session time-out", f"{member.name}, {when} {step}")
                if served_first:
                    trap.forward()
            trap.forward()

    @contextlib.contextmanager
    def _frozen(self, process, draw):
        process.signal(signal.SIGSTOP)
        yield
        time.sleep(SESSION_SECONDS + draw.uniform(1, 5))
        process.signal(signal.SIGCONT)

    def leave(self, draw, struck):
        with self._victim(draw) as member:
            struck("worker leaves or joins", f"{member.name} leaves")
            self._rig.stop(member)
            time.sleep(draw.uniform(0, 3))
            self.start(member, draw)

    def visit(self, draw, struck):
        with _holding(self._visitor.lock):
            self.start(self._visitor, draw)
            self._visitor.wait_for_log("serving metrics")
            struck("worker leaves or joins", f"{self._visitor.name} joins")
            time.sleep(draw.uniform(2, 8))
            self._rig.stop(self._visitor)

    def lose_exec_reply(self, draw, struck):
        member, step = draw.choice(self._regulars), draw.choice(["lock", "store"])
        self._catch(member, step).lose_reply()
        struck("lost reply to EXEC", f"{member.name}, {step}")

    def lose_kafka_reply(self, draw, struck):
        member, step = draw.choice(self._regulars), draw.choice([*self._kafka_steps, "EndTxn"])
        self._catch(member, step).lose_reply()
        struck("lost reply from Kafka", f"{member.name}, {step}")

    def late_request(self, draw, struck):
        """Held so long that the worker may have given up on it, and gone on."""
        member, step = draw.choice(self._regulars), draw.choice(self._steps)
        trap = self._catch(member, step)
        struck("request held back", f"{member.name}, {step}")
        time.sleep(draw.uniform(2, 12))
        trap.forward()

    def stray_request(self, draw, struck):
        """The worker sees its connection break and tries again, and then the first try arrives."""
        member, step = draw.choice(self._regulars), draw.choice(self._steps)
        trap = self._catch(member, step).hang_up()
        struck("request arrives after its retry", f"{member.name}, {step}")
        time.sleep(draw.uniform(0.2, 4))
        trap.lose_reply()

    def conflict(self, draw, struck):
        """A lock waits while other workers write the shared count."""
        member = draw.choice(self._regulars)
        trap = self._catch(member, "lock")
        struck("request held back", f"{member.name}, lock, briefly")
        time.sleep(0.5)
        trap.forward()

    def cut_redis(self, draw, struck):
        self._cut(draw.choice(self._regulars).redis_proxy, "Redis", draw, struck)

    def cut_kafka(self, draw, struck):
        with _holding(self._kafka):
            self._cut(self._rig.kafka.proxy, "Kafka", draw, struck)

    def _cut(self, through, server, draw, struck):
        seconds = draw.choice([0, draw.uniform(0, 3)])
        through.refusing = bool(seconds)
        through.cut()
        struck(f"connections to {server} cut", f"for {seconds:.1f} s")
        time.sleep(seconds)
        through.refusing = False

    def delay_redis(self, draw, struck):
        self._slow(draw.choice(self._regulars).redis_proxy, "Redis", draw, struck)

    def delay_kafka(self, draw, struck):
        self._slow(self._rig.kafka.proxy, "Kafka", draw, struck)

    def _slow(self, through, server, draw, struck):
        with _holding(self._delay):
            through.delay = draw.uniform(0.02, 0.3)
            struck(f"{server} delayed", f"by {through.delay:.2f} s")
            time.sleep(draw.uniform(1, 4))
            through.delay = 0

    def restart_kafka(self, draw, struck):
        with _holding(self._kafka), self._rig.feed_paused():
            self.is_broker_down = True
            try:
                self._restart(self._rig.kafka, "Kafka", draw, struck)
            finally:
                self.is_broker_down = False

    def _restart(self, server, name, draw, struck):
        end = draw.choice([server.kill, server.stop])
        struck(f"{name} restart", f"{server.log.stem}, {end.__name__}")
        end()
        time.sleep(draw.uniform(0, 2))
        server.start()

    def restart_broker(self, draw, struck):
        with self._broker(draw) as (broker, name):
            self._restart(broker, name, draw, struck)

    def freeze_broker(self, draw, struck):
        with self._broker(draw) as (broker, name), self._frozen(broker.process, draw):
            struck(f"{name} stopped by SIGSTOP", broker.log.stem)

    @contextlib.contextmanager
    def _broker(self, draw):
        """One at a time, since two of the three must be in sync for any write."""
        cluster = self._rig.kafka
        with _holding(self._kafka):
            coordinator = cluster.group_coordinator()
            broker = draw.choice([coordinator or cluster.brokers[0], *cluster.brokers])
            yield broker, "coordinator" if broker is coordinator else "other broker"
            cluster.wait_until_in_sync()

    def planned_failover(self, draw, struck):
        """The old primary goes on answering, for a while or until Sentinel demotes it."""
        with self._replicated() as redis:
            old = redis.switch_over()
            struck("planned failover", f"from {old.port}")
            if draw.random() < 0.8:
                time.sleep(draw.uniform(0, 2))
                redis.demote(old)

    def unplanned_failover(self, draw, struck):
        """The primary dies, half the time with writes that its replica never got."""
        with self._replicated() as redis:
            if lag := draw.choice([0, draw.uniform(0.3, 1.5)]):
                redis.stop_replicating()
                time.sleep(lag)
            struck("unplanned failover", f"to a replica {lag:.1f} s behind")
            redis.demote(redis.lose_primary().start())

    @contextlib.contextmanager
    def _replicated(self):
        with self._own_redis():
            yield self._rig.redis
            self._rig.redis.wait_until_in_sync()

    @contextlib.contextmanager
    def _at_any_step(self, draw):
        """Most of the time, a worker stands at one of its batch's steps while the block runs."""
        member, step = draw.choice(self._regulars), draw.choice([*self._steps, None, None])
        try:
            trap = step and self._catch(member, step)
        except Missed:
            trap = None
        yield f"{member.name} at {step}" if trap else ""
        if trap:
            time.sleep(draw.choice([0, 0, draw.uniform(0, 1.5)]))
            trap.forward()

    @contextlib.contextmanager
    def _own_redis(self):
        """These faults wait a while for each other, or too few of them would strike."""
        with _holding(self._redis, _AIM_SECONDS):
            yield self._rig.redis

    def flush_redis(self, draw, struck):
        with self._own_redis() as redis, self._at_any_step(draw) as where:
            redis.client.flushall()
            struck("Redis flushed", where)

    def restart_empty(self, draw, struck):
        with self._own_redis() as redis:
            redis.primary.kill()
            struck("Redis restarted empty", "")
            time.sleep(draw.uniform(0, 2))
            redis.primary.start()

    def restore_snapshot(self, draw, struck):
        """One that is a moment old, or any of those that were taken before."""
        with self._own_redis() as redis:
            self._snapshots.append((time.monotonic(), redis.primary.snapshot()))
            time.sleep(draw.uniform(0.2, 1.5))
            taken, snapshot = draw.choice([self._snapshots[-1], draw.choice(self._snapshots)])
            with self._at_any_step(draw) as where:
                redis.primary.kill()
                redis.primary.start(snapshot)
                struck("old snapshot restored", f"{time.monotonic() - taken:.0f} s old; {where}")

    def lagging_failover(self, draw, struck):
        self._fail_over(draw, struck, "failover to a lagging replica", hidden=False)

    def hidden_failover(self, draw, struck):
        self._fail_over(draw, struck, "failover hidden by a proxy", hidden=True)

    def _fail_over(self, draw, struck, kind, *, hidden):
        with self._own_redis() as redis:
            if lags := draw.random() < 0.6:
                redis.fork()
                time.sleep(draw.uniform(0, 1))
            with self._at_any_step(draw) as where:
                if not lags:  # the replica has the worker's step, and lacks what follows it
                    redis.fork()
                    time.sleep(draw.uniform(0.1, 0.5))
                redis.fail_over(hidden=hidden)
                struck(kind, where)

    def two_primaries(self, draw, struck):
        """Some workers use the one and some the other, until either is given up."""
        with self._own_redis() as redis:
            redis.fork()
            strays = draw.sample(self._regulars, draw.choice([1, 2]))
            for member in strays:
                redis.lead_to_spare(member.redis_proxy)
            struck("two primaries", ", ".join(member.name for member in strays))
            time.sleep(draw.uniform(1, 4))
            draw.choice([redis.fail_over, redis.lead_to_primary])()

    def kill_in_repair(self, draw, struck):
        """Whoever repairs Redis after a flush or a failover dies at one of the repair's writes."""
        with self._own_redis() as redis:
            flushes = isinstance(redis, ReplicatedRedis) or draw.random() < 0.5
            if not flushes:
                redis.fork()
                time.sleep(draw.uniform(0.2, 1))
            skip = draw.randrange(1, 5 if flushes else 3)
            traps = {
                member: member.redis_proxy.trap(stored.exec_that_repairs(), skip)
                for member in self._regulars
            }
            redis.client.flushall() if flushes else redis.fail_over()
            member = _first_caught(traps)
        if member is None:
            struck("Redis flushed" if flushes else "failover to a lagging replica", "")
            return
        try:
            with _holding(member.lock):
                member.kill()
                struck("kill -9 in a repair", f"{member.name}, at write {skip + 1}")
                draw.choice([traps[member].lose_request, traps[member].lose_reply])()
                self.start(member, draw)
        finally:
            traps[member].forward()

    def fill_redis(self, draw, struck):
        with self._own_redis() as redis:
            redis.client.config_set("maxmemory", 1)
            struck("Redis out of memory", "")
            time.sleep(draw.uniform(1, 3))
            redis.client.config_set("maxmemory", 0)

    def press_memory(self, draw, struck):
        """Another program's cache outgrows the memory, so Redis evicts keys that have an expiry."""
        with self._own_redis() as redis:
            client = redis.client
            before = client.info()
            client.config_set("maxmemory", before["used_memory"] + 2_000_000)
            until = time.monotonic() + draw.uniform(1, 3)
            for number in itertools.takewhile(
                lambda _: time.monotonic() < until, itertools.count()
            ):
                with contextlib.suppress(OutOfMemoryError):
                    client.set(f"cache:{number}", bytes(200_000), ex=10)
                time.sleep(0.01)
            client.config_set("maxmemory", 0)
            if evicted := client.info()["evicted_keys"] - before["evicted_keys"]:
                struck("evictions under volatile-lru", f"{evicted} keys")


def _first_caught(traps):
    """The member whose trap springs first, if any does. The other traps are removed."""
    deadline, first = time.monotonic() + _AIM_SECONDS, None
    while first is None and time.monotonic() < deadline:
        time.sleep(0.02)
        first = next((member for member, trap in traps.items() if trap.caught.is_set()), None)
    for member, trap in traps.items():
        if member is not first:
            member.redis_proxy.disarm(trap)
    return first
