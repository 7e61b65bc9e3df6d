"""Giving work back: for a moment after a mishap, and for as long as Redis is away."""

import logging
import math
from collections.abc import Iterable

from worker.batch.pacing import Backoff, Timer
from worker.errors import TransientError
from worker.kafka.partitions import HoldReason
from worker.kafka.records import Partition
from worker.kafka.source import Source
from worker.metrics.instruments import Metrics
from worker.service.upkeep import Upkeep
from worker.state.link import Unavailable

log = logging.getLogger(__name__)


class BackPressure:
    def __init__(self, source: Source, upkeep: Upkeep, metrics: Metrics) -> None:
        self._source, self.upkeep, self._metrics = source, upkeep, metrics
        self._retries, self._probes = Backoff(0.02, 2.0), Backoff(0.1, 5.0)
        self._probe = Timer()
        self.paused = False
        """Whether the worker takes no records until Redis is back."""

    def push_back(self, partitions: Iterable[Partition], blocked_for: float | None = None) -> None:
        """Read the partitions again from their committed offsets, after `blocked_for` or a growing
        delay."""
        if blocked_for is not None:
            self._source.hold(partitions, HoldReason.BLOCKED, blocked_for)
        elif self.paused:
            self._source.hold(partitions, HoldReason.REDIS, math.inf)
        else:
            self._source.hold(partitions, HoldReason.RETRY, self._retries.next())
        self._metrics.pushed_back.inc()

    def pause_for_redis(self, cause: Exception) -> None:
        log.warning("yielding until the state can be read and written: %s", cause)
        self._metrics.state_yields.inc()
        self.paused = True
        self._probe.set(self._probes.next())

    def watch_redis(self) -> None:
        """Between batches: pause if Redis is away, and resume once it is back."""
        try:
            if not self.paused:
                self.upkeep.look()
            elif self._probe.due:
                self.upkeep.probe()
                log.info("Redis is back")
                self.paused = False
                self._source.release_holds()
        except Unavailable as cause:
            self.pause_for_redis(cause)
        except TransientError as cause:  # a batch would meet the same, and tell of it
            log.debug("cannot look after the state just now: %s", cause)

    def relax(self) -> None:
        """Reset the delay to its shortest, after a batch has gone through."""
        self._retries.reset()
        self._probes.reset()
