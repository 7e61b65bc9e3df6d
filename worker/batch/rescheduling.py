"""Brings stored deadlines forward after `idle.after` or `window.grace` was shortened.

A deadline that is too early mends itself when it comes due. One that is too late has to be sought.
"""

from functools import partial

from worker.batch.protocol import StateProtocol
from worker.batch.reader import View
from worker.flowfile.variables import Slot
from worker.rules import Chain
from worker.state.layout import CLOSING, Status, Value, decode_variables


class Rescheduler:
    """Makes one pass over the deadlines when a wait has become shorter, and one at first, since a
    new process does not know what the waits were."""

    def __init__(self, state: StateProtocol) -> None:
        self._state = state
        self._waits: dict[str, int] = {}
        self.is_done = True
        self._cursor = b"0"
        self._status: Status | None = None

    def follow(self, chain: Chain) -> None:
        waits = {name: timing.wait for name, timing in chain.timings.items()}
        if any(name not in self._waits or wait < self._waits[name] for name, wait in waits.items()):
            self.is_done, self._cursor = False, b"0"
        self._waits = waits

    def step(self, chain: Chain) -> None:
        """Take the next page of the pass. Raises a `TransientError`, and then keeps its place."""
        state, store = self._state, self._state.store
        status = state.reader.read().status
        if status != self._status:  # a repair has made a new index
            self._status, self._cursor = status, b"0"
        cursor, keys = store.scan_closing(self._cursor)
        stored = store.values(keys).items()
        if late := [store.layout.slot(k) for k, v in stored if v and self._is_late(chain, k, v)]:
            state.commit(partial(_reschedule, chain, late), late)
        self.is_done, self._cursor = cursor == b"0", cursor

    def _is_late(self, chain: Chain, key: bytes, value: Value) -> bool:
        slot = self._state.store.layout.slot(key)
        deadline = chain.deadline(slot, decode_variables(key, value.data))
        return deadline is not None and deadline + CLOSING < value.deadline


def _reschedule(chain: Chain, slots: list[Slot], view: View) -> None:
    for slot in slots:
        if variables := view.get(slot):
            view.put(slot, variables, None, chain.deadline(slot, variables))
