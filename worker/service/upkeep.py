"""What a worker does for the state between batches, and how it yields while Redis is away."""

import logging
from collections.abc import Callable

from worker.batch.pacing import Backoff, Timer
from worker.batch.protocol import StateProtocol
from worker.errors import TransientError
from worker.metrics.instruments import Metrics
from worker.state.link import Unavailable

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
_REFRESH_EVERY = 3.0


class Upkeep:
    def __init__(
        self, state: StateProtocol | None, is_needed: Callable[[], bool], metrics: Metrics
    ) -> None:
        """`is_needed` says whether the rules in force keep state."""
        self._state, self._is_needed, self._metrics = state, is_needed, metrics
        self._look, self._refresh, self._probe = Timer(), Timer(), Timer()
        self.probes = Backoff(0.1, 5.0)
        self.paused = False
        """Whether the worker takes no records until Redis is back."""

    @property
    def is_repairing(self) -> bool:
        """Whether this process or another one is repairing the state."""
        return bool(self._state and self._is_needed() and self._state.reader.repair.is_under_way)

    def probe(self) -> None:
        """Raise `Unavailable` unless Redis takes writes, and keeps them."""
        if self._state:
            self._state.store.probe()
            if self._is_needed():
                self._state.store.require_safe_eviction()

    def prepare(self) -> None:
        """Make Redis ready for the first batch. Raises a `TransientError` until it is."""
        if self._state and self._is_needed():
            self._state.reader.read()

    def pause(self, cause: Unavailable) -> None:
        log.warning("yielding until the state can be read and written: %s", cause)
        self._metrics.state_yields.inc()
        self.paused = True
        self._probe.set(self.probes.next())

    def tend(self, on_return: Callable[[], None]) -> None:
        """Look after the state. Pause if Redis is away, and resume once it is back."""
        try:
            if self.paused and self._probe.due:
                self.probe()
                log.info("Redis is back")
                self.paused = False
                on_return()
            elif not self.paused and self._look.due and self._state and self._is_needed():
                self._look_after(self._state)
        except Unavailable as cause:
            self.pause(cause)
        except TransientError as cause:  # a batch would meet the same, and tell of it
            log.debug("cannot look after the state just now: %s", cause)

    def _look_after(self, state: StateProtocol) -> None:
        """Repair what is wrong before a batch meets it, time other batches' locks, and delete
        the keys whose deadline has passed."""
        self._look.set(_LOOK_EVERY)
        if self._refresh.due:
            self._refresh.set(_REFRESH_EVERY)
            state.store.require_safe_eviction()
            state.reader.compare_with_kafka()
        if state.reader.look().is_open and state.sweep():
            self._look.set(0)
