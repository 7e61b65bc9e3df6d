"""Lets writers that collide take turns.

This only saves work that a conflict would throw away. Nothing rests on it, so a turn may be
refused, or be taken from one who has had it for too long.
"""

import random
import time
from contextlib import suppress

from worker.state.link import Unavailable
from worker.state.store import Store

TURN_SECONDS = 2.0
"""How long a turn lasts at most, and how long a worker waits for one."""


class Turns:
    def __init__(self, store: Store) -> None:
        self._link, self._key = store.link, store.layout.turn
        self._ends = 0.0

    def take(self) -> None:
        started = time.monotonic()
        while self._link.exchange(("SET", self._key, 1, "NX"))[0] is None:
            if time.monotonic() - started >= TURN_SECONDS:
                break
            time.sleep(random.uniform(0.0005, 0.002))
        self._ends = time.monotonic() + TURN_SECONDS

    def end(self) -> None:
        """End the turn. If it has run out already, the key belongs to another worker and is left
        alone."""
        ends, self._ends = self._ends, 0.0
        if self._link.connection and time.monotonic() < ends:
            with suppress(Unavailable):
                self._link.send(("DEL", self._key))
