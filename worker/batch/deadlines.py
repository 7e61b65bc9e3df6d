"""Closes the states whose deadline the flow's time has passed, in batches between the input's."""

import math
import time
from collections.abc import Callable, Container
from contextlib import suppress

from worker.batch.clock import FlowClock, FlowTime
from worker.batch.pacing import Timer
from worker.batch.protocol import StateProtocol
from worker.batch.publisher import Publisher
from worker.batch.reader import Conflict
from worker.batch.rescheduling import Rescheduler
from worker.flowfile.variables import Slot
from worker.kafka.records import Partition
from worker.metrics.instruments import Metrics
from worker.pipeline import Pipeline

_LOOK_EVERY = 0.5
_AT_ONCE = 1500


class Timekeeper:
    """Only the worker that reads the input's first partition closes states, so that they close in
    order and no work is done twice. Nothing rests on that: a batch that closes is a batch like any.
    """

    def __init__(
        self, clock: FlowClock, state: StateProtocol, publisher: Publisher, metrics: Metrics
    ) -> None:
        self._clock, self._state, self._publisher, self._metrics = clock, state, publisher, metrics
        self._rescheduler = Rescheduler(state)
        self._look = Timer()
        self._time = FlowTime()
        self._last_known = math.nan
        self._passed_over: tuple[int, bytes] = 0, b""
        """How many of the earliest keys belong to other rules, and the last of them."""
        self._rules = 0
        self._unstored: tuple[int, set[str]] = -1, set()
        """A time, and the batches that had locks just after it was read."""

    def tick(
        self, pipeline: Pipeline, assigned: Container[Partition], prepare: Callable[[], object]
    ) -> None:
        """Close the states that are due, and call `prepare` before any batch. Raises a
        `TransientError` while Redis or Kafka cannot be used."""
        if not self._look.due:
            return
        self._look.set(_LOOK_EVERY)
        if not pipeline.chain.timings:
            self._metrics.time_lag.set(0)
            return
        self._read_time()
        self._look.set(_LOOK_EVERY)  # however long that took
        if self._rules != id(pipeline):
            self._rules, self._passed_over = id(pipeline), (0, b"")
            self._rescheduler.follow(pipeline.chain)
        if self._clock.first_partition in assigned and self._time.now >= 0:
            with suppress(Conflict):  # a record has just come for one of them
                self._close_due(pipeline, prepare)

    def _read_time(self) -> None:
        try:
            self._time = self._clock.read()
        finally:
            self._publisher.flow_time = self._time.of_records
            self._publisher.running_time = max(self._publisher.running_time, self._time.now)
            self._last_known = self._time.now if self._time.now >= 0 else self._last_known
            self._metrics.time_lag.set(time.time() - self._last_known / 1000)

    def _close_due(self, pipeline: Pipeline, prepare: Callable[[], object]) -> None:
        """Close a batch of due states. If more are left, the next one follows one batch of the
        input."""
        while not self._rescheduler.is_done:  # until then, states would close out of order
            self._rescheduler.step(pipeline.chain)
            if self._look.due:
                return
        names = list(pipeline.chain.timings)
        until = self._stored_time() if len(names) > 1 else self._time.now
        while until >= 0 and (slots := self._due(names, until)) is not None:
            if slots:
                prepare()
                self._publisher.close(_in_one_batch(slots, names), pipeline, until)
            if self._look.due:
                return

    def _stored_time(self) -> int:
        """Return a time before which Redis has every state, or -1.

        A batch moves the time when it commits, and stores its states only afterwards. A later
        step's window must wait for those, since they may close into it.
        """
        found = self._state.reader.look()
        earlier, holders = self._unstored
        if not found.is_open or holders & found.holders.keys():
            return -1
        self._unstored = self._time.now, set(found.holders)
        return min(earlier, self._time.now) if found.holders else self._time.now

    def _due(self, names: Container[str], until: int) -> list[Slot] | None:
        """Return the next page of these states' slots, the earliest first, or None if there are no
        more.

        The states of other rules stay where they are, so they gather at the front of the index.
        """
        store, (passed, last) = self._state.store, self._passed_over
        keys = store.closing(until, max(passed - 1, 0), _AT_ONCE)
        if passed and keys[:1] != [last]:
            self._passed_over = 0, b""
            return []
        slots = list(map(store.layout.slot, keys := keys[bool(passed) :]))
        if ours := [slot for slot in slots if slot[0] in names]:
            return ours
        if not keys:
            return None
        self._passed_over = passed + len(keys), keys[-1]
        return []


def _in_one_batch(slots: list[Slot], names: list[str]) -> list[Slot]:
    """Return the first slots, as many as can close together. A day's window must wait for the next
    batch, since it may lack an hour that only the closing of this batch's minutes will open.

    `names` are those of the states that close, in the order of their steps.
    """
    lowest = len(names)
    for count, slot in enumerate(slots):
        level = names.index(slot[0])
        if level > lowest + 1:
            return slots[:count]
        lowest = min(lowest, level)
    return slots
