"""One group of workers on its own topics, with a proxy on every connection to a server."""

import contextlib
import itertools
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from confluent_kafka import Producer, TopicPartition

from tests.chaos import jobs, stored, workload
from tests.chaos.checker import Violation, differences
from tests.servers import WorkerProcess, free_port, unique, wait_until
from tests.servers.kafka import read_offsets
from tests.servers.proxy import TXN_OFFSET_COMMIT
from worker.pipeline.columns import ROWS

# Shorter than the defaults, so that more faults fit in a minute.
SESSION_SECONDS = 4
BRISK = {
    "session.timeout.ms": SESSION_SECONDS * 1000,
    "heartbeat.interval.ms": 500,
    "transaction.timeout.ms": 6000,
}
HANG_SECONDS = 90
# So that the broker compacts within seconds, and an old snapshot of Redis outlives tombstones.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": "2000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "40000",
}
_REPAIRED = re.compile(rb'repaired the state in .*?: ([^"]+)')
_MORE_THAN_A_SLICE = f"{ROWS}.0"  # a bucket of the worker's histogram of batch sizes


class Hang(Exception):
    """Records wait, nothing is broken, and the group commits nothing."""


class Member(WorkerProcess):
    """A worker whose requests can be told from the others'."""

    def __init__(self, rig, name, properties, **options):
        self.name, self._kafka_proxy = name, rig.kafka.proxy
        self._client_id = f"{rig.name}-{name}-"
        self.lock = threading.Lock()  # held by a fault that signals or replaces the process
        kafka = {
            "bootstrap.servers": rig.kafka.proxied_bootstrap,
            "group.id": rig.name,
            "client.id": self._client_id,
        }
        topics = rig.topics | {"outputs": rig.job.output_topics(rig.name)}
        settings, self.redis_proxy = {"kafka": kafka | properties, "topics": topics}, None
        # A fixed port, which a process that the watchdog restarts takes again.
        settings["metrics"] = {"listen": f"127.0.0.1:{free_port()}"}
        if rig.redis:
            self.redis_proxy, settings["redis"] = rig.redis.behind_proxy()
        super().__init__(rig.folder / name, rig.job.rules, settings, **options)

    def abort(self):
        """End the worker so that its log shows where it stood."""
        self.signal(signal.SIGABRT)
        self.wait()

    def trap_redis(self, matches):
        return self.redis_proxy.trap(matches)

    def trap_kafka(self, matches, *, aside=False):
        own = self._client_id.encode()  # the header of every request has it
        return self._kafka_proxy.trap(
            lambda request: matches(request) and own in request[:100], aside=aside
        )


class Rig:
    """`redis` is None for a job that keeps no state."""

    def __init__(
        self, kafka, redis, folder, job=jobs.KEYED, seed=1, looped_partitions=workload.PARTITIONS
    ):
        self.kafka, self.redis, self.folder, self.job = kafka, redis, folder, job
        self.name = unique("chaos")
        self.members, self.sent, self.violations = [], [], []
        self.checker = job.checker(self.sent)
        roles = ("input", "success", "set_state_fail", "failure", "provenance", "state", "control")
        self.topics = {role: self.topic(role) for role in roles}
        self._widths = dict.fromkeys((*roles, *self.checker.roles), 2)
        self._widths |= {"input": workload.PARTITIONS, "set_state_fail": looped_partitions}
        self._widths |= {"state": 1, "control": 1}
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._create_topic, self._widths))
        self.looped_back, self.large_batches, self.restarts = 0, 0, 0
        self.repairs = Counter()
        self._inputs = job.inputs(seed)
        self._producer, self._feeding = self._new_producer(), threading.Lock()
        self._observer = kafka.observer(self.name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._observer.close()
        for member in self.members:
            member.close()
            if member.redis_proxy:
                member.redis_proxy.close()

    def topic(self, role):
        return f"{self.name}.{role}"

    def _create_topic(self, role):
        config = _COMPACTED if role in ("state", "control") else None
        self.kafka.create_topic(self.topic(role), self._widths[role], config)

    def complain(self, kind, detail):
        self.violations.append(Violation(kind, detail))

    def add_member(self, properties=BRISK, **options):
        """A worker that is not started yet."""
        name = f"worker-{len(self.members) + 1}"
        self.members.append(Member(self, name, properties, **options))
        return self.members[-1]

    def feed(self, count):
        """Send the next inputs, to each partition in turn, and return them."""
        with self._feeding:
            return self._send(list(itertools.islice(self._inputs, count)))

    @contextlib.contextmanager
    def feed_paused(self):
        """For a restart of the only broker. A producer may never find that again, and a worker
        replaces its own, but this one could not tell what to send a second time."""
        with self._feeding:
            self._require_delivered()
            yield
            self._producer = self._new_producer()

    def _new_producer(self):
        properties = {
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "metadata.recovery.strategy": "none",  # as for the worker's own producer
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: self.complain("feed", str(error)),
        }
        return Producer(self.kafka.config(properties))

    def _require_delivered(self, seconds=HANG_SECONDS):
        if unsent := self._producer.flush(seconds):
            self.complain("feed", f"the campaign's producer has not delivered {unsent:,} inputs")

    def _send(self, fresh):
        self.sent += fresh
        for source in fresh:
            while self.job.in_flight and source.id % self.job.in_flight == 0 and self._flush():
                pass
            self._producer.produce(
                self.topics["input"],
                source.value,
                source.key,
                source.id % workload.PARTITIONS,
                headers=source.headers,
            )
        self._producer.poll(0)
        return fresh

    def _flush(self):
        """Returns how many inputs are still on their way."""
        return self._producer.flush(HANG_SECONDS)

    def feed_until_the_offsets(self, member, count):
        """Stop an idle worker where its outputs are on the broker and its offsets are in the trap
        that is returned."""
        self._settle("success")
        written = partial(self.kafka.end_offsets, self.topics["success"])
        before, offsets = written(), member.trap_kafka(TXN_OFFSET_COMMIT, aside=True)
        self.feed(count)
        offsets.wait()
        member.wait_until(lambda: written() != before, "outputs ahead of their offsets")
        return offsets

    def stop(self, member):
        """SIGTERM must end a worker, and with exit code 0."""
        # Until it answers, it has no handler for the signal.
        member.wait_until(lambda: member.get("/metrics")[0] == 200, "its metrics", HANG_SECONDS)
        batches = member.metric("batch_size_count")
        small = member.metric("batch_size_bucket", le=_MORE_THAN_A_SLICE)
        self.large_batches += max(0, int(batches - small))
        member.signal(signal.SIGTERM)
        try:
            if code := member.wait(HANG_SECONDS):
                self.complain("exit", f"{member.process.log} ends with exit code {code}")
        except subprocess.TimeoutExpired:
            self.complain("hang", f"{member.process.log}: SIGTERM did not end the worker")
            member.abort()

    def committed(self):
        """The group's offsets; none while the broker is away."""
        asked = [
            TopicPartition(self.topics[role], partition)
            for role in ("input", "set_state_fail")
            for partition in range(self._widths[role])
        ]
        return read_offsets(self._observer, asked) or {}

    def drain(self):
        """Wait until the group has committed every input, and all that looped back."""
        self._require_delivered()
        last, moved = None, time.monotonic()
        while not self._drained(committed := self.committed()):
            if committed and committed != last:
                last, moved = committed, time.monotonic()
            elif time.monotonic() - moved > HANG_SECONDS:
                raise Hang(f"no commit for {HANG_SECONDS} s, with offsets at {last}")
            time.sleep(0.2)

    def _drained(self, committed):
        """Offsets are read first: only a record not yet committed then can add a loop-back."""
        source, loop = self.topics["input"], self.topics["set_state_fail"]
        done = sum(offset for (topic, _), offset in committed.items() if topic == source)
        if done < len(self.sent):
            return False
        looped = [(m.partition(), m.offset()) for m in self.messages("set_state_fail")]
        self.looped_back = len(looped)
        return all(offset < committed.get((loop, partition), 0) for partition, offset in looped)

    def _settle(self, role):
        """Wait out the open transactions, behind which a reader would see nothing."""
        topic = self.topic(role)
        ends = self.kafka.end_offsets(topic)

        def settled():
            stable = self.kafka.end_offsets(topic, stable=True)
            return all(stable[partition] >= end for partition, end in ends.items())

        wait_until(settled, f"the transactions on {topic} to end", HANG_SECONDS)

    def messages(self, role):
        self._settle(role)
        return itertools.chain.from_iterable(self.kafka.batches(self.topic(role), timeout=900))

    def give_up(self, hang):
        self.complain("hang", str(hang))
        self._require_delivered(5)
        for member in self.members:
            if member.running:
                member.abort()

    def compaction(self):
        """For the state topic and the control topic: the records that are left, and the offsets.

        Until the broker compacts, at least every other offset is a record, committed or not.
        """
        figures = {}
        for role in ("state", "control"):
            end = self.kafka.end_offsets(self.topic(role))[0]
            every = {"isolation.level": "read_uncommitted"}
            pages = self.kafka.batches(self.topic(role), timeout=900, properties=every)
            figures[role] = sum(m.offset() < end for page in pages for m in page), end
        return figures

    def finish(self):
        """Let the workers catch up, stop them, and return every violation."""
        try:
            if any(member.running for member in self.members):
                self._come_to_rest()
        except Hang as hang:
            self.give_up(hang)
        for member in self.members:
            if member.running:
                self.stop(member)
        roles = self.checker.roles
        with ThreadPoolExecutor(len(roles)) as pool:  # on a short run, reading is mostly waiting
            list(pool.map(self._read, roles))
        self._read_the_logs()
        state = {}
        if self.redis:
            state = stored.on_topic(self.messages("state"))
            self.violations += differences(state, stored.in_redis(self.redis.client, self.name))
        return self.violations + self.checker.violations(stored.variables(state))

    def _come_to_rest(self):
        """The last inputs follow the last fault, so the workers have met Redis as it is now."""
        if self.job.last_inputs:
            self._flush()
            self._send(self.job.last_inputs(self.sent))
        else:
            self.feed(workload.PARTITIONS)
        self.drain()
        if self.redis:
            self.wait_for_rest()

    def wait_for_rest(self):
        def at_rest():
            client = self.redis.client
            return stored.is_at_rest(client, self.name) and (
                not self.job.last_inputs
                or self.checker.is_finished(stored.in_redis(client, self.name))
            )

        try:
            wait_until(at_rest, "the state to come to rest", HANG_SECONDS)
        except TimeoutError as error:
            raise Hang(error) from None

    def _read(self, role):
        for message in self.messages(role):
            self.checker.take(role, message)

    def _read_the_logs(self):
        for log in self.folder.glob("*/worker-*.log"):
            text = log.read_bytes()
            self.restarts += text.count(b"; restarting")
            self.repairs.update(map(bytes.decode, _REPAIRED.findall(text)))
            if b"Traceback" in text:
                lines = text[text.index(b"Traceback") :].splitlines()
                last = next((line for line in lines[1:] if line[:1] != b" "), b"")
                self.complain("traceback", f"in {log}: {last[:200].decode(errors='replace')}")
