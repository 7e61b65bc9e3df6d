"""What is stored under which Redis key. docs/internals/storage.md describes the same."""

import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from worker.errors import ServiceError
from worker.flowfile.variables import Slot, Variables

FORMAT = 3

NEVER = math.inf
"""The deadline of a value that does not expire."""

CLOSING = -(2**50)
"""The amount that is added to a deadline that goes by the flow's time, so that one index holds both
kinds."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(dict[str, str]).decode


class Value(NamedTuple):
    """One state key's content, as both Redis and the state topic hold it."""

    data: bytes
    """The variables, as a JSON object of texts."""
    deadline: float = NEVER
    """When the key starts afresh, in milliseconds since 1970, or when it closes, plus `CLOSING`."""

    @classmethod
    def of(cls, data: bytes, expires_at: int | None, closes_at: int | None) -> "Value":
        return cls(data, (expires_at or NEVER) if closes_at is None else closes_at + CLOSING)

    @property
    def closes_at(self) -> int | None:
        return int(self.deadline - CLOSING) if self.deadline < 0 else None

    def has_expired(self, now: float) -> bool:
        return 0 <= self.deadline <= now


Values = dict[bytes, Value | None]
"""State values by their Redis key. None stands for a key that is absent, or is to be deleted."""


class Reach(NamedTuple):
    """An offset that the state topic had reached, and when that was seen, in seconds since 1970."""

    offset: int
    time: float


class Status(msgspec.Struct, frozen=True):
    """Whether the namespace is open. Only a repair changes it, and every write watches it."""

    repairer: str
    """The process that runs the repair, or ran the last one."""
    step: int
    """A random number that is drawn for each write of a repair, so that no two copies of Redis
    agree by chance."""
    topics: tuple[str, ...] = ()
    """The ids of the state topic and the control topic. Empty while the keys are rebuilt."""
    open: bool = False


class Pending(msgspec.Struct, frozen=True):
    """What a repair needs in order to finish a batch that has no transaction."""

    group: str
    ends: list[tuple[str, int, int]]
    """The topic, the partition and the offset that the batch commits."""
    values: Sequence[tuple[bytes | None, float]]
    """The new data and deadline of each locked key."""


class Holder(msgspec.Struct, frozen=True):
    """A batch that holds locks."""

    keys: list[bytes]
    reach: Reach
    """The batch's records lie at or after this offset of the state topic."""
    transactional_id: str | None = None
    pending: Pending | None = None


def escaped(name: str) -> str:
    """Escape a name for use as one part of a key, so that it can neither end the part nor open a
    hash tag."""
    return re.sub("[%:{}]", lambda found: quote(found[0]), name)


class Layout:
    """The names of a namespace's keys. Each starts with the namespace as a hash tag, so Cluster
    keeps them on one node."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.prefix = prefix = f"{{{escaped(namespace)}}}:".encode()
        self.format = prefix + b"format"
        self.status = prefix + b"status"
        self.batches = prefix + b"batches"
        self.index = prefix + b"index"
        self.turn = prefix + b"turn"
        self.probe = prefix + b"probe"
        self.states = prefix + b"state:"
        self.locks = prefix + b"lock:"
        self.holders = prefix + b"holder:"
        self._starts: dict[str, bytes] = {}

    def state(self, slot: Slot) -> bytes:
        name, key = slot
        start = self._starts.get(name)
        if start is None:
            start = self._starts[name] = self.states + escaped(name).encode(errors="surrogatepass")
        return start if key is None else b"%b:%b" % (start, key.encode(errors="surrogatepass"))

    def slot(self, key: bytes) -> Slot:
        rest = key.removeprefix(self.states).decode(errors="surrogatepass")
        name, keyed, state_key = rest.partition(":")
        return unquote(name), state_key if keyed else None

    def locks_of(self, keys: list[bytes]) -> list[bytes]:
        start, skipped = self.locks, len(self.states)
        return [start + key[skipped:] for key in keys]

    def holder(self, batch: str) -> bytes:
        return self.holders + batch.encode()

    def known_format(self, stored: bytes | None) -> int:
        if stored is not None and not (stored.isdigit() and int(stored) <= FORMAT):
            raise ServiceError(
                f"the state in the namespace {self.namespace!r} has format "
                f"{stored.decode(errors='replace')[:20]!r}, and this version reads up to {FORMAT}: "
                "upgrade update-attribute"
            )
        return int(stored or 0)


def encode_variables(variables: Variables) -> bytes:
    try:
        return _encode(variables)
    except UnicodeEncodeError:  # half a surrogate pair, which only an escape can hold
        return json.dumps(variables).encode()


def decode_variables(key: bytes, stored: bytes) -> Variables:
    try:
        return _decode(stored)
    except ValueError:
        pass
    try:
        return msgspec.convert(json.loads(stored), dict[str, str])
    except ValueError:
        raise foreign_content(key, "it is not a JSON object of texts") from None


def foreign_content(key: bytes, cause: object) -> ServiceError:
    name = key.decode(errors="backslashreplace")
    return ServiceError(f"the Redis key {name} does not hold what this worker stored: {cause}")
