"""The namespace in Redis: reads under WATCH, and writes that depend on what they found."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from worker.config.settings import RedisSettings
from worker.state.layout import CLOSING, Holder, Layout, Status, Values, foreign_content
from worker.state.link import Command, Link, Unavailable, is_elsewhere
from worker.state.snapshot import PRESENT, Snapshot, reads, scored, status_of, values_of

PAGE = 2000
"""The most keys in one command of a pass through a whole namespace. It holds Redis up for a moment
only."""

_SHED_AT_MOST = 100 * PAGE

_decode_holder = msgspec.msgpack.Decoder(Holder).decode


class Refused(Unavailable):
    """Redis has said for certain that nothing was written: it is full, say, or read-only."""


class Store:
    def __init__(self, settings: RedisSettings, namespace: str) -> None:
        self.layout = Layout(namespace)
        self.link = Link(settings, self.layout.format)
        self._may_evict = True

    def close(self) -> None:
        """Hang up, once Redis has run all that was sent. The next request connects again."""
        if self.link.connection:
            with suppress(Unavailable):
                self.link.exchange()
        self.link.close()

    def probe(self) -> None:
        """Raise `Unavailable` unless the namespace can be read and written as a batch would."""
        self.stored_format()
        try:
            self.watch().write(("SET", self.layout.probe, 1), ("DEL", self.layout.probe))
        except Refused:
            self._shed_expired()
            raise

    def stored_format(self) -> int:
        """Return the namespace's format, or 0 if it names none. Raises if it is a later one."""
        return self.layout.known_format(*self.read(("GET", self.layout.format)))

    def _shed_expired(self) -> None:
        """Delete expired keys without a lock, which a full Redis would refuse. If one has just been
        written again, the index no longer agrees, and the namespace is rebuilt."""
        now = time.time() * 1000
        for skipped in range(0, _SHED_AT_MOST, PAGE):
            if not (keys := self.overdue(now, PAGE, skipped)):
                return
            self.link.call(("DEL", *keys))

    def require_safe_eviction(self) -> None:
        """Raise `Unavailable` if Redis says that it evicts keys that have no expiry."""
        self.read()
        [info] = self.link.exchange(("INFO", "memory"))
        found = isinstance(info, bytes) and re.search(rb"maxmemory_policy:([\w-]+)", info)
        self._may_evict = not found
        if found and (policy := found[1].decode()).startswith("allkeys"):
            raise Unavailable(
                f"Redis at {self.link.address} evicts any key (maxmemory-policy {policy}), so "
                "nothing is counted; set it to noeviction or to a volatile policy"
            )

    def watch(self, keys: Iterable[bytes] = ()) -> "Watch":
        """Read the bookkeeping and these state keys, and watch the status and their locks."""
        commands = reads(self.layout, keys := list(keys))
        watch = Watch(self, keys, commands, self.read(*commands))
        if self._may_evict and keys and watch.holders:  # a lock may be gone from its holder
            held = (holder.keys for holder in self.holders(watch.holders) if holder)
            watch.locked += (key for each in held for key in each if key in watch.values)
        return watch

    def open_status(self) -> Status | None:
        """Return the status if the namespace is open, and otherwise None."""
        status = status_of(*self.read(("GET", self.layout.status)))
        return status if status and status.open else None

    def holders(self, batches: Iterable[str]) -> list[Holder | None]:
        keys = list(map(self.layout.holder, batches))
        [stored] = self.link.call(("MGET", *keys)) if keys else [[]]
        try:
            return [None if data is None else _decode_holder(data) for data in stored]
        except ValueError as error:
            raise foreign_content(keys[0], error) from None

    def overdue(self, now: float, most: int, skipped: int = 0) -> list[bytes]:
        """Return the state keys that have expired, the earliest first."""
        query = "ZRANGE", self.layout.index, 0, now, "BYSCORE", "LIMIT", skipped, most
        keys: list[bytes] = self.read(query)[0]
        return keys

    def closing(self, flow_time: int, skipped: int, most: int) -> list[bytes]:
        """Return the state keys whose deadline the flow's time has passed, the earliest first."""
        for count in 1, most:  # usually none is due
            [flat] = self.read(
                ("ZRANGE", self.layout.index, skipped, skipped + count, "WITHSCORES")
            )
            if len(keys := [key for key, at in scored(flat) if at < flow_time + CLOSING]) <= count:
                break
        return keys

    def scan_closing(self, cursor: bytes) -> tuple[bytes, list[bytes]]:
        """Return the next cursor, and a page of the state keys that close. A scan starts and ends
        at the cursor `0`."""
        [(cursor, flat)] = self.read(("ZSCAN", self.layout.index, cursor, "COUNT", PAGE))
        return cursor, [key for key, at in scored(flat) if at < 0]

    def scan(self, start: bytes) -> Iterator[list[bytes]]:
        """Yield the keys with this start, in pages, some of which are empty. A key may come
        twice."""
        cursor, pattern = b"0", re.sub(rb"[][*?\\]", rb"\\\g<0>", start) + b"*"
        # SCAN passes in silence over keys that a Cluster has moved to another node. Asking for a
        # key that never exists is an error from the moment that the first of them leaves.
        still_here = "GET", self.layout.states
        while True:
            scan = "SCAN", cursor, "MATCH", pattern, "COUNT", PAGE
            (cursor, keys), _ = (self.read if cursor == b"0" else self.link.call)(scan, still_here)
            yield keys
            if cursor == b"0":
                return

    def values(self, keys: Sequence[bytes]) -> Values:
        """Read these state keys without watching them."""
        layout = self.layout
        asked = ("MGET", layout.status, *keys), ("ZMSCORE", layout.index, PRESENT, *keys)
        return values_of(keys, *self.link.call(*asked))

    def read(self, *commands: Command) -> list[Any]:
        """Run reads that start a piece of work. Nothing is watched yet, so they may reconnect if an
        idle link has been cut."""
        if self.link.connection:
            with suppress(Unavailable):
                return self.link.call(("UNWATCH",), *commands)[1:]
        return self.link.call(("UNWATCH",), *commands)[1:]


class Watch(Snapshot):
    """One read under WATCH. It allows one write, until the store's next read."""

    def __init__(
        self, store: Store, keys: list[bytes], commands: list[Command], replies: list[Any]
    ) -> None:
        super().__init__(keys, replies)
        self._store, self._link, self._connection = store, store.link, store.link.connection
        self._read, self._reply = commands[1], replies[1]

    def without_keys(self) -> "Watch":
        """Return a watch of the status alone, on the server that gave these values."""
        watch = self._store.watch()
        self._spend()
        return watch

    def write(self, *commands: Command) -> "Watch | None":
        """Run one MULTI, and return a new watch of the status from the same round trip.

        Returns None if something watched had changed. Raises `Refused` if Redis took none of it,
        and any other `Unavailable` if that is not known.
        """
        self._spend()
        link, queued, again = self._link, [self._read, *commands], reads(self._store.layout, [])
        replies = link.exchange(("MULTI",), *queued, ("EXEC",), *again)
        opened, *answers, outcome = replies[: -len(again)]
        if outcome is None:
            return None
        if isinstance(opened, Exception):
            self._distrust()
            raise link.failure(opened)
        if isinstance(outcome, Exception):
            error = next((reply for reply in answers if isinstance(reply, Exception)), outcome)
            cause = link.failure(error)
            raise cause if is_elsewhere(error) else Refused(str(cause), denied=cause.denied)
        if link.checked(queued, outcome)[0] != self._reply:  # which repeats the watched read
            self._distrust()
            raise Unavailable(f"Redis at {link.address} let a write pass a change that it watched")
        return Watch(self._store, [], again, link.checked(again, replies[-len(again) :]))

    def send(self, *commands: Command) -> None:
        """Send one MULTI and do not wait, which saves a round trip. The next read shows whether it
        went through."""
        with suppress(Unavailable):
            self._spend()
            self._link.send(("MULTI",), *commands, ("EXEC",))

    def _spend(self) -> None:
        """Use the WATCH up. Raises if it has been, or has gone with its connection."""
        connection, self._connection = self._connection, None
        if connection is None or connection is not self._link.connection:
            raise Unavailable(f"the connection to Redis at {self._link.address} broke")

    def _distrust(self) -> None:
        """Delete the status, so that the namespace is rebuilt before anybody counts again. This
        follows a write that ran unguarded, as behind a proxy that changes servers and forgets the
        WATCH."""
        self._link.call(("DEL", self._store.layout.status))
