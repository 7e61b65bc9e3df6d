"""State as the steps see it: read on demand, written ahead, and undone if the input fails."""

import math
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from worker.flowfile.variables import Slot, Variables
from worker.rules.index import Rule


class Savepoint(NamedTuple):
    writes: int
    emptied: int


class Ledger(dict[Slot, Variables]):
    """The state during one batch, and a record of what the batch did."""

    def __init__(
        self, initial: Mapping[str, Variables], load: Callable[[Slot], Variables | None]
    ) -> None:
        self._initial = initial
        self._load = load
        self._undo: list[tuple[Slot, Variables]] = []
        self.written: set[Slot] = set()
        self.matches: list[Rule] | None = []
        """The rule of each match. A caller that does not need them sets it to None."""
        self.emptied: list[tuple[str, str]] = []
        """The step and the name of each variable that lost its value to the empty text."""
        self._kept = self._saved = Savepoint(0, 0)
        self.late: list[str] = []
        """The step at which each late FlowFile was found to be late."""
        self.misses: dict[str, int] = {}
        """By table, the look-ups that found no row. The batch's publisher fills it in."""
        self.now = time.time_ns() // 1_000_000
        self.flow_time = -1
        """The flow's time, as far as records have shown it before this batch. All times are in
        milliseconds."""
        self.running_time = -1
        """The furthest that the flow's time has run on, with no record to show it."""
        self.earliest = math.inf
        """The lowest time that a step has read of the FlowFile in hand."""
        self.latest = -1
        """The highest time of an input that has succeeded, and was not ahead of the clock."""
        self.reads: dict[Slot, Variables] | None = None
        """Each slot as the current input first found it, or None if nobody asks for that."""
        self.guard: Callable[[int, str, Ledger], None] | None = None
        """The current input's `LossGuard.check_key`, which takes a step's position and its key."""

    def __missing__(self, slot: Slot) -> Variables:
        initial, stored = self._initial[slot[0]], self._load(slot)
        variables = self[slot] = initial | stored if stored else initial
        return variables

    def store(self, slot: Slot, before: Variables, values: Variables) -> None:
        """Set these variables, in a slot that holds `before`. Nothing is written if they are the
        same."""
        after = before | values
        if after != before:
            self._undo.append((slot, before))
            self[slot] = after

    def before_input(self, slot: Slot) -> Variables | None:
        """What a slot held when the input in hand entered the steps, if it has been read. The
        states that it found overdue had closed by then."""
        undo = self._undo[self._saved.writes :]
        return next((before for each, before in undo if each == slot), self.get(slot))

    def replace(self, slot: Slot, variables: Variables) -> None:
        self._undo.append((slot, self[slot]))
        self[slot] = variables

    def delete(self, slot: Slot) -> None:
        self.replace(slot, self._initial[slot[0]])

    def has_changed(self, slot: Slot) -> bool:
        """Whether the slot has been written since the last `savepoint`."""
        return any(each == slot for each, _ in self._undo[self._saved.writes :])

    def savepoint(self) -> Savepoint:
        """Mark the start of another FlowFile of the same input, which can then be taken back
        alone."""
        self._saved, self.earliest = Savepoint(len(self._undo), len(self.emptied)), math.inf
        return self._saved

    def keep(self) -> bool:
        """Keep the writes of an input that has succeeded, and return whether it changed the
        state."""
        if self.latest < self.earliest <= self.now:
            self.latest = int(self.earliest)
        self.earliest = math.inf
        if not self._undo:
            return False
        self.written.update(slot for slot, _ in self._undo)
        self._undo.clear()
        self._kept = self.savepoint()
        return True

    def roll_back(self, to: Savepoint | None = None) -> None:
        """Take back the writes of the input in hand, or only those since a savepoint."""
        self._saved = to = to or self._kept
        while len(self._undo) > to.writes:
            slot, self[slot] = self._undo.pop()
        del self.emptied[to.emptied :]
        self.earliest = math.inf

    def changes(self) -> dict[Slot, Variables | None]:
        """Return the new variables of each slot that was written, or None for one that was
        deleted."""
        initial = self._initial
        return {s: None if self[s] is initial[s[0]] else self[s] for s in self.written}
