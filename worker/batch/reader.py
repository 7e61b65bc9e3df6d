"""Steps 1 and 2: reading the state that a batch needs, and running the rules on it.

A key is known only once the rules have run up to its step. So they run on a guess: the values that
this process saw last, and "absent" for any other key. The keys that they asked for are then read
in one round trip. If a guess was wrong, they run again. Where keys follow the partitions, as they
usually do, the first guess is right.
"""

import time
from collections.abc import Callable, Collection
from typing import TypeVar

from worker.batch.changelog import Changelog
from worker.batch.pacing import Ages
from worker.batch.repair import SILENT_FOR, Busy, Cause, Repair
from worker.batch.servers import Servers
from worker.batch.tickets import Tickets
from worker.errors import TransientError
from worker.flowfile.variables import Slot, Variables
from worker.state.layout import Layout, Value, Values, decode_variables, encode_variables
from worker.state.store import Watch

_Result = TypeVar("_Result")

_GUESSES = 2
_REPAIRS = 4
_REMEMBERED_BYTES = 16 * 1024 * 1024
_BYTES_PER_KEY = 250
_WAIT = 2.0
"""The seconds to wait for a lock or a repair. Then the batch is given back, so that the worker
keeps serving its group."""


class Conflict(TransientError):
    """Another batch has changed what this one read. Nothing has been sent."""

    def __init__(self) -> None:
        super().__init__("the state was changed by another writer")


class View:
    """The state as one run of the rules sees it, and what that run changes."""

    def __init__(self, layout: Layout, load: Callable[[bytes], Value | None]) -> None:
        self._key_of, self._load = layout.state, load
        self._now = time.time_ns() // 1_000_000
        self.used: Values = {}
        self.changes: Values = {}

    def get(self, slot: Slot) -> Variables | None:
        """Return the slot's variables, or None if it is absent or has expired."""
        key = self._key_of(slot)
        value = self.used[key] = self._load(key)
        if value is None or value.has_expired(self._now):
            return None
        return decode_variables(key, value.data)

    def put(self, slot: Slot, variables: Variables, ttl: int | None, closes_at: int | None) -> None:
        """Give new variables to a slot, which must have been read. Times are in milliseconds."""
        value = Value.of(encode_variables(variables), ttl and self._now + ttl, closes_at)
        self.changes[self._key_of(slot)] = value

    def delete(self, slot: Slot) -> None:
        if self.used[key := self._key_of(slot)]:
            self.changes[key] = None


class StateReader:
    def __init__(self, servers: Servers, pulse: Callable[[], None]) -> None:
        self._servers, self._store, self._metrics = servers, servers.store, servers.metrics
        self.changelog, self.tickets = Changelog(servers), Tickets(servers)
        self.repair = Repair(servers, self.changelog, pulse)
        self._closed = Ages()
        self._seen: Values = {}
        self._seen_bytes = 0
        self.waits = 0
        """How often a key has been found locked."""

    def evaluate(
        self, work: Callable[[View], _Result], expected: Collection[bytes], *, waits: bool
    ) -> tuple[Watch, View, _Result]:
        """Run `work` on values that the watch has read. The `expected` keys are read beforehand."""
        if self._seen_bytes > _REMEMBERED_BYTES:
            self._seen, self._seen_bytes = {}, 0
        watch = self.read(expected, waits=waits) if expected else None
        # Chance can choose other keys each time, so in the end each is fetched as it is asked for.
        for attempt in range(_GUESSES + 1):
            view = View(self._store.layout, self._seen.get if attempt < _GUESSES else self._fetch)
            result = work(view)
            if watch is None or not view.used.keys() <= watch.values.keys():
                watch = self.read(view.used, waits=waits)
            if view.used.items() <= watch.values.items():
                return watch, view, result
        raise Conflict

    def read(self, keys: Collection[bytes] = (), *, waits: bool = True) -> Watch:
        """Watch these keys, once none is locked and the namespace is open and up to date.

        It repairs what is wrong, and waits a little for anybody else's lock or repair.
        """
        deadline, wanted = time.monotonic() + _WAIT, keys
        while True:
            found = self.look(wanted)
            if found.is_open and not found.locked:
                if wanted is keys:
                    self.remember(found.values)
                    return found
                wanted = keys
                continue
            if found.is_open and wanted is keys:
                self.waits += 1
                self._metrics.state_waits.inc()
            if found.is_open and not waits:
                raise Conflict
            if time.monotonic() > deadline:
                raise Busy("a key is locked" if found.is_open else "the state is being repaired")
            wanted = found.locked[:1]  # which costs Redis less to watch again and again
            with self._metrics.stage("turn"):
                time.sleep(0.0005 if found.is_open else 0.01)

    def read_latest(self) -> None:
        """Return once Redis has all that had been committed when this was called."""
        self.read()
        self.tickets.catch_up_to_end()
        earlier = self.read().holders.keys()
        while earlier & self.read().holders.keys():
            time.sleep(0.01)

    def look(self, keys: Collection[bytes] = ()) -> Watch:
        """Watch these keys, after any repair that is this process's to make."""
        for _ in range(_REPAIRS):
            if not self.changelog.ids:
                self.changelog.refresh()
            self.tickets.catch_up()
            with self._metrics.stage("state_read"):
                watch = self._store.watch(keys)
            self.repair.give_up_own(watch)
            if (cause := self._fault(watch)) is None:
                self.repair.is_under_way = not watch.is_open
                return watch
            self.repair.run(watch, cause)
            if cause is Cause.BEHIND:  # this may be a primary that has been replaced
                self._store.link.close()
        raise Busy("Redis keeps falling behind the state topic; it may have two primaries")

    def compare_with_kafka(self) -> None:
        """Read the topics' ids and ends again, and rebuild a Redis that is ahead of them. A single
        broker can lose its last records in a power cut."""
        self.changelog.refresh()
        watch, servers = self.look(), self._servers
        if watch.is_open and watch.checked > servers.logs.end(servers.control.topic):
            self.repair.run(watch, Cause.AHEAD)

    def remember(self, values: Values) -> None:
        added = [values[key] for key in values.keys() - self._seen.keys()]
        self._seen_bytes += sum(_BYTES_PER_KEY + len(each.data if each else b"") for each in added)
        self._seen.update(values)

    def _fetch(self, key: bytes) -> Value | None:
        return self._store.values([key])[key]

    def _fault(self, found: Watch) -> Cause | None:
        status, overdue = found.status, self.repair.overdue(found)
        if status is None:
            return Cause.EMPTY
        if not status.open:
            silent = self._closed.of([status])[status] > SILENT_FOR
            return Cause.UNFINISHED if silent or status.repairer == self._servers.process else None
        if status.topics != self.changelog.ids:
            self.changelog.refresh()
            if status.topics != self.changelog.ids:
                return Cause.TOPICS
        if not found.is_intact:
            return Cause.DAMAGED
        if not self.tickets.are_known(found):
            return Cause.BEHIND
        return Cause.LOCK if overdue else None
