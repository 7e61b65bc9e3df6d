"""What a worker does for the state between batches."""

from collections.abc import Callable

from worker.batch.pacing import Timer
from worker.batch.protocol import StateProtocol

_LOOK_EVERY = 1.0
_REFRESH_EVERY = 3.0


class Upkeep:
    """Each method raises a `TransientError` while Redis or Kafka cannot be used."""

    def __init__(self, state: StateProtocol | None, is_needed: Callable[[], bool]) -> None:
        """`is_needed` says whether the rules in force keep state."""
        self._state, self._is_needed = state, is_needed
        self._look, self._refresh = Timer(), Timer()

    @property
    def is_repairing(self) -> bool:
        """Whether this process or another one is repairing the state."""
        return bool(self._state and self._is_needed() and self._state.reader.is_repairing)

    def probe(self) -> None:
        """Raise unless Redis takes writes, and keeps them."""
        if self._state:
            self._state.store.probe()
            if self._is_needed():
                self._state.store.require_safe_eviction()

    def prepare(self) -> None:
        """Make Redis ready for the first batch."""
        if self._state and self._is_needed():
            self._state.reader.read()

    def look(self) -> None:
        """Repair what is wrong before a batch meets it, time other batches' locks, and delete
        the keys whose deadline has passed."""
        if not (self._state and self._is_needed() and self._look.due):
            return
        self._look.set(_LOOK_EVERY)
        if self._refresh.due:
            self._refresh.set(_REFRESH_EVERY)
            self._state.store.require_safe_eviction()
            self._state.reader.compare_with_kafka()
        if self._state.reader.look().is_open and self._state.sweep():
            self._look.set(0)
