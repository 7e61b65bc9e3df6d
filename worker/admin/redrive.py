"""Moves records from the failure topic to set-state-fail, each of them once, or dismisses them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain

from msgspec.structs import replace

from worker.admin.failures import EVERYTHING, FailedRecord, FailureTopic, Selection
from worker.config.settings import Settings
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.isolation import publish_isolating
from worker.kafka.records import Output
from worker.kafka.redrives import RedriveProgress
from worker.kafka.sink import RecordRejected
from worker.pipeline.router import SET_STATE_FAIL


class Redrive:
    """One redrive. Every run uses one transactional id, and reads the progress only after taking it
    over.

    So a killed run's transaction is settled by then, and a run that is still going is fenced.
    """

    def __init__(
        self,
        settings: Settings,
        failures: FailureTopic,
        report: Callable[[FailedRecord, str], None] = lambda failure, cause: None,
    ) -> None:
        self._failures = failures
        self._report = report
        self._target = target = settings.topics.set_state_fail
        topics, control = failures.servers.topics, settings.topics.control
        topics.require({target: ["Write"], control: ["Read", "Write"]})
        topics.provide(target, control)
        self._limits = topics.limits[target]
        self._sink = failures.servers.sink
        self._recorded: dict[int, RedriveProgress] = {}
        self._progress: dict[int, RedriveProgress] = {}
        self.moved = 0
        self.stayed = 0
        self.dismissed = 0

    def run(self, selection: Selection = EVERYTHING, *, dismiss: bool = False) -> None:
        """Redrive the selected records. With `dismiss` they are only marked, so that no redrive
        takes them."""
        with closing(self._sink):
            self._connect()
            self._recorded, self._progress = self._failures.progress()
            # The ends are fixed now, so a record that fails again meanwhile is not chased.
            for partition, span in self._failures.reader.spans().items():
                (self._dismiss if dismiss else self._drain)(partition, span, selection)

    def _drain(self, partition: int, span: range, selection: Selection) -> None:
        before = self._progress[partition]
        first = max(span.start, min(before.left, default=before.offset))
        passed_over: set[int] = set()
        move = partial(self._move, partition, passed_over)
        for batch in self._failures.read(partition, range(first, span.stop)):
            pending = [failure for failure in batch if not before.is_past(failure.offset)]
            passed_over |= {
                f.offset for f in pending if f.status == "waiting" and not selection.includes(f)
            }
            if pending := list(filter(selection.includes, pending)):
                publish_isolating(pending, move, lambda failure, why: move([failure], why))
        offset, left, dismissed = self._progress[partition]
        self._finish(partition, span, RedriveProgress(offset, left | passed_over, dismissed))

    def _dismiss(self, partition: int, span: range, selection: Selection) -> None:
        before, left, dismissed = self._progress[partition], set(), set()
        found = chain.from_iterable(self._failures.read(partition, span))
        for failure in (each.after(before) for each in found):
            if failure.status not in ("redriven", "dismissed") and selection.includes(failure):
                dismissed.add(failure.offset)
            elif failure.status == "waiting":
                left.add(failure.offset)
        after = RedriveProgress(before.offset, frozenset(left), before.dismissed | dismissed)
        self._finish(partition, span, after)
        self.dismissed += len(dismissed)

    def _finish(self, partition: int, span: range, progress: RedriveProgress) -> None:
        """Record the span's end, and forget the records that retention has removed."""
        kept = (frozenset(at for at in offsets if at >= span.start) for offsets in progress[1:])
        self._publish(partition, [], RedriveProgress(max(progress.offset, span.stop), *kept))

    def _move(
        self,
        partition: int,
        passed_over: set[int],
        batch: Sequence[FailedRecord],
        rejection: str | None = None,
    ) -> None:
        """Move a batch in one transaction. With a `rejection`, it only notes that these records
        stay."""
        outputs, staying = [], []
        for failure, output in zip(batch, self._outputs(batch), strict=True):
            if isinstance(output, str) or rejection:
                staying.append((failure, rejection or str(output)))
            else:
                outputs.append(output)
        offset, left, dismissed = self._progress[partition]
        offset = max(offset, batch[-1].offset + 1)
        left |= {at for at in passed_over if at < offset}
        left -= {failure.offset for failure in batch}
        left |= {failure.offset for failure, _ in staying if failure.status == "waiting"}
        try:
            self._publish(partition, outputs, RedriveProgress(offset, left, dismissed))
        except RecordRejected:
            self._resume()
            raise
        self.moved += len(outputs)
        self.stayed += len(staying)
        for failure, cause in staying:
            self._report(failure, cause)

    def _outputs(self, batch: Sequence[FailedRecord]) -> Iterator[Output | str]:
        """Yield for each record its output, due at once and stamped now, or why it can have
        none."""
        for failure in batch:
            if failure.retry is None:
                yield failure.reason
            elif failure.retry.pointer:
                yield "it is only a pointer to the original"
            else:
                headers = failure.headers + replace(failure.retry, not_before=0).headers()
                value, key = failure.message.value(), failure.message.key()
                output = Output(SET_STATE_FAIL, self._target, key, value, headers)
                size, limit = output.size_on_wire(), self._limits.max_bytes
                too_large = f"it is {size:,} bytes, and {self._target} takes {limit:,}"
                yield too_large if size > limit else output

    def _publish(self, partition: int, outputs: list[Output], progress: RedriveProgress) -> None:
        before = self._recorded.get(partition, RedriveProgress())
        notes = self._failures.redrives.records(partition, before, progress)
        try:
            self._sink.publish(outputs, notes)
        except RetryableKafkaError as error:
            # Never tried again here: a new producer would fence whoever has fenced this one.
            raise RetryableKafkaError(
                f"{error}; unless another redrive took over, run it again"
            ) from None
        self._recorded[partition] = self._progress[partition] = progress

    def _resume(self) -> None:
        """Go on after a refusal. That costs the producer, and a new one takes the id back from any
        other run."""
        self._connect()
        if self._failures.redrives.read() != self._recorded:
            raise RetryableKafkaError("another redrive has taken over")

    def _connect(self) -> None:
        for _ in range(5):  # aborting a killed run's transaction can outlast one try
            try:
                return self._sink.connect()
            except RetryableKafkaError:
                continue
        return self._sink.connect()
