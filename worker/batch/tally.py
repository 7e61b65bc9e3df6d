"""What one transaction has done. It is counted and logged only once that has committed."""

import logging
import time
from collections import Counter, defaultdict
from functools import cache
from typing import Any

from worker.config.rules import FAILURE
from worker.kafka.records import Partition, offset_of
from worker.metrics.instruments import Metrics
from worker.pipeline import Record, Run
from worker.pipeline.records import Route
from worker.rules import Ledger, Rule

log = logging.getLogger(__name__)


class Tally:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._counts: defaultdict[Any, Counter[str]] = defaultdict(Counter)
        """What each metric gains, by its label."""
        self._published: Counter[str] = Counter()
        self._misses: Counter[str] = Counter()
        self._matches: list[Rule] = []
        self._emptied: set[tuple[str, str]] = set()
        self._drops = 0
        self._first_timestamps: dict[Partition, int] = {}
        self._first_failure: Record | None = None

    def add(self, run: Run) -> None:
        """Count the records that have been sent."""
        counts, metrics = self._counts, self._metrics
        if run.messages:
            counts[metrics.records][run.partition[0]] += len(run.messages)
            counts[metrics.state_updates][run.partition[0]] += run.updates
            first = run.unusual.get(offset_of(run.messages[0]))
            stamp = first.origin.timestamp if first else run.messages[0].timestamp()[1]
            self._first_timestamps.setdefault(run.partition, stamp)
        counts[metrics.state_closed].update(str(record.closed) for record in run.closed)
        counts[metrics.slow_records].update(run.left_loop)
        self._published.update(run.outputs.ways)
        self._drops += len(run.dropped) + sum(drops for _, drops in run.branched.values())
        for record in (*run.unusual.values(), *run.closed):
            self._drops += record.drops
            if record.route in (Route.FAILURE, Route.POINTER):
                self._first_failure = self._first_failure or record

    def add_effects(self, ledger: Ledger) -> None:
        """Count what the rules have done."""
        self._matches += ledger.matches or ()
        self._misses.update(ledger.misses)
        self._emptied.update(ledger.emptied)
        self._counts[self._metrics.state_emptied].update(step for step, _ in ledger.emptied)
        self._counts[self._metrics.late].update(ledger.late)

    def report(self) -> None:
        metrics = self._metrics
        for metric, counts in self._counts.items():
            for label, number in counts.items():
                metric.labels(label).inc(number)
        for to, number in self._published.items():
            metrics.count_published(to, number)
        metrics.count_matches(self._matches)
        metrics.tables.misses.update(self._misses)
        metrics.drops.inc(self._drops)
        if oldest := min((at for at in self._first_timestamps.values() if at > 0), default=0):
            metrics.latency.observe(max(0, time.time() - oldest / 1000))
        for step, name in self._emptied:
            _warn_once_of_emptying(step, name)
        if first := self._first_failure:  # its reason may quote the record, so that is left out
            place = "{}[{}] offset {}".format(*first.partition, offset_of(first.message))
            where = f"the state {first.closed!r}" if first.closed else place
            sent, topic = self._published[FAILURE], first.outputs[0].topic
            log.warning("%d sent to %s, the first from %s: %s", sent, topic, where, first.cause)


@cache
def _warn_once_of_emptying(step: str, name: str) -> None:
    log.warning("step %r stored the empty text over %r; see state.on_empty", step, name)
