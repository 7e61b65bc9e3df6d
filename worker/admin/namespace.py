"""The stored state, slot by slot. It is read from Redis, and each change of it is a batch."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from worker.batch import upgrade
from worker.batch.delivery import Delivery
from worker.batch.protocol import StateProtocol
from worker.batch.reader import Conflict, View
from worker.batch.repair import Busy
from worker.batch.servers import Servers
from worker.config.settings import Settings
from worker.errors import ServiceError, TransientError
from worker.flowfile.variables import Slot, Variables
from worker.kafka.clients import Clients
from worker.state.layout import FORMAT, NEVER, decode_variables
from worker.state.store import Store

_Item = TypeVar("_Item")

_PAGE = 1000
_PATIENCE = 60.0


class Entry(NamedTuple):
    slot: Slot
    variables: Variables
    ttl_ms: int | None = None
    """The time that the slot has left, if it expires."""
    closes_at: int | None = None
    """Its deadline by the flow's time, in milliseconds since 1970, if it closes."""


def pages(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """Yield the items in lists that are small enough to hold up neither Redis nor much memory."""
    rest = iter(items)
    while page := list(islice(rest, _PAGE)):
        yield page


class Copy:
    """The state as Redis has it. It writes nothing, and does not talk to Kafka."""

    def __init__(self, settings: Settings) -> None:
        if settings.redis is None:
            raise ServiceError(
                "the settings name no Redis, so there is no stored state: set redis.url"
            )
        self.name = settings.namespace
        self._store = Store(settings.redis, self.name)
        self._layout = self._store.layout
        self._store.stored_format()

    def close(self) -> None:
        """Hang up. The next request connects again."""
        self._store.close()

    def slots(self, name: str | None = None) -> Iterator[Slot]:
        """The stored slots of one state, or of all. Each page of them is in order."""
        start = self._layout.states if name is None else self._layout.state((name, None))
        found = chain.from_iterable(map(self._slots_of, self._store.scan(start)))
        for page in pages(slot for slot in found if name in (None, slot[0])):
            yield from sorted(set(page), key=lambda slot: (slot[0], slot[1] or ""))

    def read(self, slots: Iterable[Slot]) -> Iterator[Entry]:
        """Yield an entry for each of the slots that is stored."""
        for page in pages(slots):
            keys = list(map(self._layout.state, page))
            stored_format, status = self._store.stored_format(), self._store.open_status()
            values, now = upgrade.values_with_expiry(self._store, keys), time.time() * 1000
            if stored_format == FORMAT and not (status and status == self._store.open_status()):
                raise Busy("the state is being repaired; try again once a worker is ready")
            for slot, key in zip(page, keys, strict=True):
                if (value := values.get(key)) and not value.has_expired(now):
                    left = max(1, int(value.deadline - now)) if 0 < value.deadline < NEVER else None
                    yield Entry(slot, decode_variables(key, value.data), left, value.closes_at)

    def _slots_of(self, keys: Iterable[bytes]) -> Iterator[Slot]:
        for key in keys:
            with suppress(UnicodeDecodeError):  # no worker can have written such a key
                yield self._layout.slot(key)


class Namespace(Copy):
    """The state as Kafka has committed it. If Redis lacks any of that, it is repaired first."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._servers = Servers(settings, Clients(settings))
        try:
            if self._servers.topics.partitions([settings.topics.state]):
                self._patiently(self._protocol.reader.read_latest)
            self._status_at_start = self._store.open_status()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._servers.close()

    def slots(self, name: str | None = None) -> Iterator[Slot]:
        yield from super().slots(name)
        if self._status_at_start not in (None, self._store.open_status()):
            raise Busy("the state was repaired meanwhile, so keys may be missing; run it again")

    def update(self, slot: Slot, change: Callable[[Variables], Entry]) -> Variables:
        """Replace a slot's variables as a worker does, and return those that it had."""

        def replace(view: View) -> Variables:
            before = view.get(slot) or {}
            view.put(*change(before))
            return before

        return self._commit(replace, [slot])

    def remove(self, slots: Iterable[Slot]) -> int:
        """Delete the slots, and return how many there were."""
        return sum(self._commit(partial(_clear, page), page) for page in pages(slots))

    def replace(self, page: Sequence[Entry], *, dry_run: bool = False) -> list[Variables | None]:
        """Store the entries, and return what each took the place of."""
        slots = [entry.slot for entry in page]
        if dry_run:
            found = {entry.slot: entry.variables for entry in self.read(slots)}
            return list(map(found.get, slots))

        def put(view: View) -> list[Variables | None]:
            before = list(map(view.get, slots))
            for entry in page:
                view.put(*entry)
            return before

        return self._commit(put, slots)

    @cached_property
    def _protocol(self) -> StateProtocol:
        self._servers.store.require_safe_eviction()
        return StateProtocol(Delivery(self._servers))

    def _commit(self, work: Callable[[View], _Item], slots: Sequence[Slot]) -> _Item:
        try:
            return self._patiently(partial(self._protocol.commit, work, slots))
        except TransientError as cause:
            if not self._servers.sink.in_doubt:
                raise
            raise ServiceError(
                f"{cause}; the change may have been made: look with `state get`"
            ) from None

    def _patiently(self, attempt: Callable[[], _Item]) -> _Item:
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return attempt()
            except (Busy, Conflict):
                if time.monotonic() > deadline:
                    raise
                time.sleep(random.uniform(0, 0.005))


def _clear(slots: Sequence[Slot], view: View) -> int:
    stored = sum(view.get(slot) is not None for slot in slots)
    for slot in slots:
        view.delete(slot)
    return stored
