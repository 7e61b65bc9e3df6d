"""Where a batch's effect on the state is kept: in Redis, exactly once, or in this process."""

import logging
import math
import random
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from typing import NamedTuple, Protocol

from worker.config.settings import Settings
from worker.errors import RecordError, TransientError
from worker.kafka.group import GroupOffsets
from worker.kafka.records import Messages, Partition, Position, offset_of
from worker.kafka.sink import Sink
from worker.kafka.source import Source
from worker.metrics.instruments import Metrics
from worker.pipeline import Counted, Pipeline, Results
from worker.pipeline.columns import ROWS
from worker.rules import Ledger, MemoryState
from worker.service.audit import Audit
from worker.service.claims import Claims
from worker.service.pacing import Stop, Timer
from worker.service.reading import StateReader
from worker.service.risks import Risks
from worker.service.sharing import Sharing
from worker.state.journal import Journal
from worker.state.link import Command, Unavailable
from worker.state.store import (
    TURN_SECONDS,
    ClaimLost,
    Conflict,
    Ending,
    Refused,
    Store,
    Transaction,
    Unknown,
    Written,
)

log = logging.getLogger(__name__)

_RETRYING_BETWEEN_POLLS = 5.0  # seconds
_CONTENDED_FOR = 10.0
_RULES_IN_A_TURN = TURN_SECONDS / 5
"""So that several turns pass before a writer gives up waiting for its own."""


class Applied(NamedTuple):
    results: Results
    refusal: Unavailable | None = None
    """Why Redis takes no write just now. The records are routed to set-state-fail."""


class StateBackend(Protocol):
    slice_records: int | None
    """How many records to `apply` at a time, or None for a whole batch."""

    def reach(self) -> None:
        """At the start: raise `Unavailable` unless the state can be read and written."""

    def probe(self) -> None:
        """After a pause: the same, and also if it has gone back."""

    def inspect(self) -> None:
        """Between batches: raise `Unavailable` if the state is out of reach or has gone back."""

    def close(self) -> None: ...

    def start_at(self, positions: Mapping[Partition, Position]) -> None:
        """Commit the first offsets of partitions that have none, the way a batch would."""

    def replay(self, messages: Messages) -> Counted:
        """The outcomes of those that are counted already."""

    def apply(
        self, pipeline: Pipeline, messages: Messages, counted: Counted, seconds: float
    ) -> Applied:
        """Run the others for so long at most, and keep their effect; or raise and keep nothing."""

    def position(self, partition: Partition, offset: int) -> Position: ...

    def confirm(self, positions: Mapping[Partition, Position]) -> None:
        """These positions are committed."""

    def forget(self, partitions: Iterable[Partition]) -> None:
        """These partitions were pushed back or given up."""


class MemoryBackend:
    """For a worker with no Redis: its rules are stateless, or it is the demo."""

    # A slice's memory serves the next one, while it is still in the processor's cache.
    slice_records: int | None = ROWS

    def __init__(self, source: Source, sink: Sink, metrics: Metrics) -> None:
        self._source = source
        self._sink = sink
        self._metrics = metrics
        self._memory = MemoryState(time.time_ns)

    def reach(self) -> None:
        pass

    def probe(self) -> None:
        pass

    def inspect(self) -> None:
        pass

    def close(self) -> None:
        pass

    def start_at(self, positions: Mapping[Partition, Position]) -> None:
        self._sink.publish((), positions, self._source.membership())

    def replay(self, messages: Messages) -> Counted:
        return {}

    def apply(
        self, pipeline: Pipeline, messages: Messages, counted: Counted, seconds: float
    ) -> Applied:
        ledger = pipeline.chain.ledger(self._memory.slots().get)
        with self._metrics.stage("evaluate"):
            results = pipeline.run(messages, ledger, counted, time.monotonic() + seconds)
        self._memory.write(ledger.changes(), pipeline.chain.ttls)
        return Applied(results)

    def position(self, partition: Partition, offset: int) -> Position:
        return Position(offset)

    def confirm(self, positions: Mapping[Partition, Position]) -> None:
        pass

    def forget(self, partitions: Iterable[Partition]) -> None:
        pass


class RedisBackend:
    """Writes the state and a journal of the outcomes in one MULTI, so a replay need not count."""

    slice_records: int | None = None  # each would cost round trips, and a claim needs the sink

    def __init__(
        self,
        store: Store,
        source: Source,
        sink: Sink,
        offsets: GroupOffsets,
        states: Callable[[], Collection[str]],
        settings: Settings,
        metrics: Metrics,
        stop: Stop,
    ) -> None:
        """`states` gives the names of those that the rules in force keep."""
        assert settings.redis
        self._store = store
        self._audit = Audit(offsets, store, settings, metrics)
        self._claims = claims = Claims(source, sink, store, self._audit, settings.group)
        self._sharing = Sharing(store, settings.topics.input, states)
        self._risks = Risks(store)
        self._reader = StateReader(store, metrics)
        self._retries = settings.redis.retries
        self._metrics = metrics
        self._stop = stop
        self._uncontended = Timer()
        self._last_wrote = False
        self.close = offsets.close
        self.position = claims.position
        self.confirm = claims.confirm
        self.forget = claims.forget

    def reach(self) -> None:
        self._store.probe()
        self._risks.look()

    def probe(self) -> None:
        self._audit.check()
        self._store.probe()

    def inspect(self) -> None:
        self._audit.check()
        self._risks.look()
        self._sharing.look()

    def start_at(self, positions: Mapping[Partition, Position]) -> None:
        """A claim commits them, with the stamp that a late copy must have."""
        self._claims.forget(positions)
        self._claims.ensure({partition: at.offset for partition, at in positions.items()})

    def replay(self, messages: Messages) -> Counted:
        with self._metrics.stage("claim"):
            self._claims.ensure({p: offset_of(run[0]) for p, run in messages.items()})
        counted = {partition: self._claims.counted(partition) for partition in messages}
        for partition, outcomes in counted.items():
            if outcomes:
                offsets = map(offset_of, messages[partition])
                self._metrics.replayed.inc(sum(offset in outcomes for offset in offsets))
        return counted

    def apply(
        self, pipeline: Pipeline, messages: Messages, counted: Counted, seconds: float
    ) -> Applied:
        """7. Retry a conflict, and route what cannot be written. If the write's fate is unknown,
        only reading the batch again tells, by its journal."""
        poll_at = time.monotonic() + _RETRYING_BETWEEN_POLLS
        for attempt in count():
            with self._turn() as allowed:
                results, ending = self._attempt(pipeline, messages, counted, min(seconds, allowed))
            if isinstance(ending, Written):
                if self._store.replicas and pipeline.chain.states:  # even if it only read them
                    with self._metrics.stage("state_write"):
                        self._store.await_replicas()
                return Applied(results)
            if isinstance(ending, Unknown):
                raise ending.cause
            self._metrics.discarded.inc(results.size)
            if isinstance(ending, Refused):
                self._metrics.state_refusals.inc()
                routed = self._loop_back(pipeline, messages, counted, ending.cause)
                return Applied(routed, ending.cause)
            self._metrics.state_conflicts.inc()
            conflict = TransientError(Conflict.reason)
            if self._retries != "forever" and attempt >= self._retries:
                # Unless the conflict was a new owner's claim: then the records are not ours.
                self._store.begin([self._claims.journal(partition) for partition in messages])
                return Applied(self._loop_back(pipeline, messages, counted, conflict))
            if self._stop.requested or (self._retries == "forever" and time.monotonic() >= poll_at):
                raise conflict
            self._uncontended.set(_CONTENDED_FOR)
            time.sleep(random.uniform(0, min(0.002 * 2 ** min(attempt, 10), 0.05)))
        raise AssertionError("unreachable")

    def _attempt(
        self, pipeline: Pipeline, messages: Messages, counted: Counted, seconds: float
    ) -> tuple[Results, Ending]:
        metrics, chain = self._metrics, pipeline.chain
        journals = [self._claims.journal(partition) for partition in messages]

        # 4. Watch and read the journals' epochs, and the slots that the batch touches.
        transaction, ledger = self._begin(pipeline, messages, journals, seconds)

        is_keyed = any(state.key is not None for state in chain.states.values())
        with transaction.all_read() if self._last_wrote and not is_keyed else nullcontext():
            # 5. Evaluate in order. This also checks that the topics can take the outputs.
            with metrics.stage("evaluate"):
                results = pipeline.run(messages, ledger, counted, time.monotonic() + seconds)
            self._reader.remember(results)
            self._last_wrote = bool(ledger.written)
            if not ledger.written:
                return results, Written([])

            # 6. Write the state and the whole batch's outcomes together.
            with metrics.stage("state_write"):
                ending = transaction.write(ledger.changes(), chain.ttls, self._journalling(results))
        if isinstance(ending, Written):
            results.counted = True
            for run in results.runs:
                self._claims.journal(run.partition).appended()
            metrics.state_writes.inc()
            metrics.state_keys.inc(len(ledger.written))
        return results, ending

    def _begin(
        self, pipeline: Pipeline, messages: Messages, journals: Collection[Journal], seconds: float
    ) -> tuple[Transaction, Ledger]:
        while True:
            try:
                begun = self._reader.begin(pipeline, messages, journals, seconds)
            except ClaimLost:
                self._audit.check(messages)  # if a loss is the cause, that is the thing to say
                raise
            if not self._audit.has_reconnected:
                return begun
            self._audit.check(messages)

    def _journalling(self, results: Results) -> list[Command]:
        commands = self._store.raising_format(max(run.entry.format for run in results.runs))
        for run in results.runs:
            journal, offsets = self._claims.journal(run.partition), run.offsets
            commands += journal.append(offsets[0], offsets[-1], run.entry.encode(offsets))
        return commands

    def _loop_back(
        self, pipeline: Pipeline, messages: Messages, counted: Counted, cause: TransientError
    ) -> Results:
        """Route the originals to set-state-fail, or else raise the cause, to try again in place."""
        if self._retries != "forever":
            with suppress(RecordError):  # one is too large with the retry headers
                results = pipeline.loop_back(messages, counted, str(cause))
                log.warning("%d go to set-state-fail: %s", results.size, cause)
                return results
        raise cause

    @contextmanager
    def _turn(self) -> Iterator[float]:
        """Writers that have collided take turns, until they no longer find each other there.

        Gives the seconds that the rules may take.
        """
        if self._uncontended.due or not self._last_wrote:
            yield math.inf
            return
        with self._metrics.stage("turn"):
            if self._store.take_turn():
                self._uncontended.set(_CONTENDED_FOR)
        try:
            yield _RULES_IN_A_TURN
        finally:
            self._store.end_turn()
