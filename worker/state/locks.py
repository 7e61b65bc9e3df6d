"""A batch's locks in Redis, from the MULTI that takes them to the one that stores its values."""

import time
from collections.abc import Sequence
from itertools import chain, repeat, takewhile

import msgspec

from worker.state.layout import Holder, Values
from worker.state.link import Command
from worker.state.snapshot import HOLDS, KNOWN, with_any, writing
from worker.state.store import Store, Watch

_KNOWN_FOR = 3600.0
"""Seconds after which a batch that never got its ticket is forgotten. Forgetting is always safe."""


class Lock:
    """The locks of one batch. Nothing is lost if they are left behind at any point, since a repair
    then settles them."""

    def __init__(self, store: Store, batch: str, holder: Holder, watch: Watch) -> None:
        """`watch` has read the holder's keys, and found none of them locked."""
        self._store, self._layout = store, store.layout
        self._batch, self._holder = batch, holder
        self._locks = self._layout.locks_of(holder.keys)
        self._before = self.found = watch
        """The namespace as it was last read. What `store` writes depends on this very read."""

    def take(self, seconds: float) -> bool:
        """Lock the keys and make the batch known. Return False if another batch was first."""
        layout, batch = self._layout, self._batch
        if not self._locks:  # a batch that only reads conflicts with nobody
            self.found = self.found.without_keys()
        return self._write(
            self._holder,
            ("ZADD", layout.batches, time.time(), KNOWN + batch, seconds, HOLDS + batch),
            ("ZINCRBY", layout.batches, 1, "holders"),
            *with_any(("MSET",), chain.from_iterable(zip(self._locks, repeat(1)))),
        )

    def replace_holder(self, holder: Holder) -> bool:
        """Store another description of the batch. Return False if the lock is no longer held."""
        return self._write(holder) and self.is_held

    def _write(self, holder: Holder, *along: Command) -> bool:
        stored = "SET", self._layout.holder(self._batch), msgspec.msgpack.encode(holder)
        if found := self.found.write(*along, stored):
            self.found = found
        return found is not None

    def read_again(self) -> None:
        self.found = self._store.watch()

    @property
    def is_held(self) -> bool:
        """Whether the last read found the lock, and no repair since the keys were read."""
        found = self.found
        is_there = found.is_intact and self._batch in found.holders
        return is_there and found.status == self._before.status

    def store(self, values: Values, tickets: Sequence[tuple[int, str]]) -> None:
        """Store the committed values and unlock. `tickets` are the offsets and the batches of
        those that were unaccounted for, and this batch's is the last.

        It accounts only for batches that came before its lock. Behind a proxy this write can reach
        a replica that has the lock, and lacks what followed.
        """
        layout, reach = self._layout, self._holder.reach
        certain = {self._batch, *self._before.known}
        accounted = [batch for _, batch in takewhile(lambda each: each[1] in certain, tickets)]
        marks: Command = tickets[-1][0] + 1, "checked", reach.offset, "reach", reach.time, "time"
        if len(accounted) < len(tickets):
            marks = tickets[len(accounted)][0], "checked"
        forgotten = time.time() - _KNOWN_FOR
        stale = (batch for batch, since in self.found.known.items() if since < forgotten)
        self.release(
            ("ZADD", layout.batches, "GT", *marks),
            *with_any(("ZREM", layout.batches), (KNOWN + each for each in {*accounted, *stale})),
            *writing(layout, values, self._before.values),
        )

    def release(self, *along: Command) -> None:
        """Unlock. Alone, this is for a batch that is certain never to commit."""
        if self.is_held:
            self.found.send(
                *along,
                ("ZREM", self._layout.batches, HOLDS + self._batch),
                ("ZINCRBY", self._layout.batches, -1, "holders"),
                ("DEL", self._layout.holder(self._batch), *self._locks),
            )
