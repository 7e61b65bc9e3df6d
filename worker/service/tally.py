"""What has been sent in one transaction. It is counted and logged once that has committed."""

import logging
import time
from collections import Counter

from worker.config.rules import FAILURE
from worker.kafka.records import Partition, offset_of
from worker.metrics.instruments import Metrics
from worker.pipeline import Record, Run
from worker.pipeline.records import Route

log = logging.getLogger(__name__)


class Tally:
    def __init__(self) -> None:
        self.ends: dict[Partition, int] = {}
        """The offsets to commit."""
        self._records: Counter[str] = Counter()
        self._published: Counter[str] = Counter()
        self._drops = 0
        self._timestamps: list[int] = []
        self._first_failure: Record | None = None

    def add(self, run: Run) -> None:
        if run.partition not in self.ends:
            first = run.unusual.get(offset_of(run.messages[0]))
            stamp = first.origin.timestamp if first else run.messages[0].timestamp()[1]
            self._timestamps.append(stamp)
        self.ends[run.partition] = offset_of(run.messages[-1]) + 1
        self._records[run.partition[0]] += len(run.messages)
        self._published.update(run.outputs.ways)
        self._drops += len(run.dropped)
        for record in run.unusual.values():
            self._drops += record.drops
            if record.route in (Route.FAILURE, Route.POINTER):
                self._first_failure = self._first_failure or record

    def report(self, metrics: Metrics) -> None:
        for topic, number in self._records.items():
            metrics.records.labels(topic).inc(number)
        for to, number in self._published.items():
            metrics.count_published(to, number)
        metrics.drops.inc(self._drops)
        if oldest := min((stamp for stamp in self._timestamps if stamp > 0), default=0):
            metrics.latency.observe(max(0, time.time() - oldest / 1000))
        if first := self._first_failure:
            log.warning(
                "%d sent to %s, the first from %s[%d] offset %d: %s",
                *(self._published[FAILURE], first.outputs[0].topic, *first.partition),
                *(offset_of(first.message), first.reason),
            )
