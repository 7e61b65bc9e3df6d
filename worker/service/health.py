"""What a task tells of itself: whether it is alive and ready, and how far behind it is."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from worker.batch.pacing import Backoff, Stop
from worker.batch.servers import Servers
from worker.errors import TransientError
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.lag import LagProbe
from worker.kafka.records import Partition
from worker.kafka.source import Source
from worker.metrics.server import TaskStatus
from worker.service.progress import NO_SCHEMA, Progress
from worker.service.tables import LOADING
from worker.service.upkeep import Upkeep
from worker.state.link import Unavailable

log = logging.getLogger(__name__)

_FOR_KAFKA, _FOR_REDIS = "waiting for Kafka", "waiting for Redis"
_OF_KAFKA = RetryableKafkaError, TransientError
"""The errors for which a task says only that it waits for Kafka. A subclass speaks for itself."""
_FOR_OFFSETS = "waiting for its partitions' committed offsets"
_STARTING, _JOINING, _REPAIRING = "starting", "joining the group", "the state is being repaired"
_STUCK_AFTER = 300.0


class Health:
    """A task's state of health. The batch loop sets its fields, and other threads read them."""

    def __init__(
        self, servers: Servers, source: Source, upkeep: Upkeep, progress: Progress
    ) -> None:
        self._clients, self._topics = servers.clients, servers.topics
        self._metrics = servers.metrics
        self._source, self._upkeep, self._progress = source, upkeep, progress
        self.heartbeat = time.monotonic()
        self.waiting: str | None = _STARTING
        self.positions: dict[Partition, int] = {}

    def beat(self) -> None:
        self.heartbeat = time.monotonic()

    def retry_until_stopped(
        self, stop: Stop, restart: Callable[[], None], step: Callable[[], None]
    ) -> bool:
        """Repeat a step until it works, and tell meanwhile what it waits for. Return False if a
        stop comes first. `restart` is called if only new clients can help."""
        delays = Backoff(0.1, 2.0)
        while not stop.requested:
            self.beat()
            try:
                if self._clients.outages.has_lost_client():
                    log.error("a Kafka client has not found the brokers again; restarting")
                    restart()
                step()
            except TransientError as cause:
                log.warning("waiting: %s", cause)
                said = _FOR_KAFKA if type(cause) in _OF_KAFKA else str(cause)
                self.waiting = _FOR_REDIS if isinstance(cause, Unavailable) else said
                stop.wait(delays.next())
            else:
                self.waiting = None
                return True
        return False

    def _waiting_for(self) -> str | None:
        if not self._clients.reachable:
            return self.waiting or _FOR_KAFKA
        if self._upkeep.paused:
            return self.waiting or _FOR_REDIS
        if self._upkeep.is_repairing:
            return _REPAIRING
        return self.waiting or (None if self._source.joined else _JOINING)

    def status(self) -> TaskStatus:
        silent = time.monotonic() - self.heartbeat
        waiting, stalled = self._waiting_for(), self._progress.stalled
        if not waiting and (missing := self._topics.missing_inputs):
            waiting = f"the input topic {missing[0]} is missing"
        self._metrics.waiting.set(bool(waiting))
        self._metrics.stalled.set(len(stalled))
        self._metrics.kafka_up.set(self._clients.reachable)
        self._metrics.state_repairing.set(self._upkeep.is_repairing)
        self._metrics.yielding.set(self._upkeep.paused or self.waiting == _FOR_REDIS)
        stuck = f"the loop has not turned for {silent:.0f} s" if silent > _STUCK_AFTER else None
        # Waiting for the registry is no reason for a restart, which would forget every schema.
        troubled = [sentence for sentence in stalled if not sentence.endswith(NO_SCHEMA)]
        unready = waiting or _joined(stalled) or (_FOR_OFFSETS if self._source.may_skip else None)
        stuck = stuck or _joined(troubled)
        # These pass by themselves, where the other reasons wait for somebody to mend a fault.
        passes = (waiting or "").startswith((_STARTING, _JOINING, _REPAIRING, LOADING))
        is_starting = passes and self._clients.reachable and not stuck
        return TaskStatus(stuck, unready, self._metrics.collect(), is_starting)

    def watch_lag(self, looped: str, stop: Stop) -> None:
        """Measure the lag until `stop`. `looped` is the set-state-fail topic."""
        with closing(LagProbe(self._clients, self._source.read_from_earliest)) as probe:
            while not stop.wait(1.0):
                backlogs = probe.measure(self.positions)
                if self._waiting_for():
                    self._progress.excuse()
                if backlogs is not None:
                    self._progress.judge(backlogs)
                    self._metrics.lag = lag = {p: each.records for p, each in backlogs.items()}
                    waiting = (records for (topic, _), records in lag.items() if topic == looped)
                    self._metrics.loop_back_depth.set(sum(waiting))


def _joined(sentences: list[str]) -> str | None:
    return "; ".join(sentences[:10]) or None
