"""8. Publishes a batch, and isolates a record that the broker will not take."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from worker.kafka.clients import RetryableKafkaError
from worker.kafka.isolation import publish_isolating
from worker.kafka.records import Outputs, Partition, offset_of
from worker.kafka.sink import RecordRejected, Sink
from worker.kafka.topics import OutputTopics
from worker.metrics.instruments import Metrics
from worker.pipeline import Pipeline, Record, Results, Run
from worker.pipeline.records import Route
from worker.service.backends import StateBackend
from worker.service.pacing import Timer
from worker.service.tally import Tally

log = logging.getLogger(__name__)

_SEARCH_BUDGET = 10.0
_WARY_FOR = 60.0
_OVERRUNS = 3
_BULKY = 1024 * 1024


class Publisher:
    """To find a rejected record it needs all of the batch, but slices are let go as they are sent.
    So it holds back a batch's first slice, and after a rejection asks for batches of one slice."""

    def __init__(
        self,
        sink: Sink,
        topics: OutputTopics,
        state: StateBackend,
        metrics: Metrics,
        timeout: float,
    ) -> None:
        self._timeout = timeout
        self._sink = sink
        self._topics = topics
        self._state = state
        self._metrics = metrics
        self._held: Results | None = None
        self._tally = Tally()
        self._at_ease = Timer()
        self.blocked: dict[Partition, str] = {}
        """Partitions whose next record not even the failure topic takes a pointer to, and why."""
        self._overruns: Counter[tuple[Partition, int]] = Counter()
        self.rejections = 0

    @property
    def wants_one_slice(self) -> bool:
        return not self._at_ease.due or bool(self.blocked)

    def add(self, results: Results) -> None:
        """Take the next slice of the batch in hand."""
        if not results.runs:  # each partition waits for a schema
            return
        if self._held is None and not self._tally.ends:
            self._held = results
            return
        with self._without_isolating():
            held, self._held = self._held, None
            self._send([*(held.runs if held else ()), *results.runs])

    def commit(self, pipeline: Pipeline, membership: Any) -> None:
        """One transaction, unless the broker rejects a record."""
        held, self._held = self._held, None
        if held:
            self.unblock(run.partition for run in held.runs)
            if held.size == 1 and self._overruns[_first_of(held)] >= _OVERRUNS:
                self._give_up(held, pipeline, membership)
                return
            started = time.monotonic()
            try:
                self._send(held.runs)
                self._commit(membership)
            except RetryableKafkaError:
                if time.monotonic() - started >= self._timeout and _is_one_bulky_input(held):
                    self._overruns[_first_of(held)] += 1
                raise
            except RecordRejected:
                self._rejected()
                self._isolate(list(pipeline.records(held)), pipeline, membership)
        elif self._tally.ends:
            with self._without_isolating():
                self._commit(membership)

    def unblock(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self.blocked.pop(partition, None)

    def _give_up(self, held: Results, pipeline: Pipeline, membership: Any) -> None:
        """Fail an input whose outputs have outlasted the time-out again and again, all alone."""
        [record] = pipeline.records(held)
        reason = f"its {len(record.outputs):,} outputs cannot be published in {self._timeout:g} s"
        pipeline.router.fail(record, reason)
        self._isolate([record], pipeline, membership)
        del self._overruns[_first_of(held)]

    def abort(self) -> None:
        self._held, self._tally = None, Tally()
        self._sink.abort()

    def _send(self, runs: Sequence[Run]) -> None:
        self._sink.fit(self._topics.limits)
        for run in runs:
            self._sink.send(run.outputs)
            self._tally.add(run)

    def _commit(self, membership: Any) -> None:
        tally, self._tally = self._tally, Tally()
        positions = {p: self._state.position(p, end) for p, end in tally.ends.items()}
        self._sink.commit(positions, membership)
        self._state.confirm(positions)
        tally.report(self._metrics)

    def _rejected(self) -> None:
        self._tally = Tally()
        self._at_ease.set(_WARY_FOR)
        self.rejections += 1

    @contextmanager
    def _without_isolating(self) -> Iterator[None]:
        try:
            yield
        except RecordRejected as rejection:
            self._rejected()
            raise RetryableKafkaError(f"{rejection}; reading again to find it") from None

    def _isolate(self, records: list[Record], pipeline: Pipeline, membership: Any) -> None:
        """The parts go out in order, each with its own offsets."""
        deadline, committed = time.monotonic() + _SEARCH_BUDGET, False

        def publish(part: Sequence[Record]) -> None:
            nonlocal committed
            if committed and time.monotonic() > deadline:
                raise RetryableKafkaError("still looking for the records that the broker rejects")
            if runs := [_alone(record) for record in part if record.partition not in self.blocked]:
                self._tally = Tally()
                self._send(runs)
                self._commit(membership)
                committed = True

        def reroute(record: Record, reason: str) -> None:
            if record.route is Route.SET_STATE_FAIL:
                raise RetryableKafkaError(f"{reason}; it is tried again in place")
            if record.route is Route.POINTER:
                offset = offset_of(record.message)
                log.error("%s[%d] is paused at offset %d: %s", *record.partition, offset, reason)
                self.blocked[record.partition] = reason
                return
            if record.route is Route.RULES:
                pipeline.router.fail(record, reason)
            else:
                pipeline.router.point(record, record.reason)
            publish_isolating([record], publish, reroute)

        publish_isolating(records, publish, reroute)
        self._tally = Tally()


def _first_of(results: Results) -> tuple[Partition, int]:
    return results.runs[0].partition, offset_of(results.runs[0].messages[0])


def _is_one_bulky_input(results: Results) -> bool:
    """If a single record or a few small ones time out, that is the broker's fault."""
    outputs = results.runs[0].outputs
    return results.size == 1 < len(outputs) and sum(o.size_on_wire() for o in outputs) > _BULKY


def _alone(record: Record) -> Run:
    unusual = {offset_of(record.message): record}
    return Run(record.partition, [record.message], Outputs(record.outputs), unusual=unusual)
