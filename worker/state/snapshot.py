"""What one read of the namespace found, and the commands that change its bookkeeping.

The bookkeeping is one sorted set, so that one command reads it whole, and eviction takes all of it
or none. Its members and their scores:

    checked       every ticket below this offset of the control topic is accounted for
    reach, time   what is committed before this `Reach` is stored here, or its batch holds locks
    known:BATCH   the batch took its locks in this Redis, at this time
    holds:BATCH   it still has them, and may for so many seconds; 0 once it has given up
    holders       how many batches have locks
    step          that of the status

The last two are redundant on purpose, and are changed by adding to them. A write that reaches a
Redis which lacks the writer's last one leaves them wrong, in the same MULTI, so nobody trusts it.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from worker.state.layout import NEVER, Layout, Reach, Status, Value, Values
from worker.state.link import Command

KNOWN, HOLDS = "known:", "holds:"

PRESENT = b""
"""A member that the index always has, so that an evicted index differs from an empty one."""

_decode_status = msgspec.json.Decoder(Status).decode


class Snapshot:
    """The namespace's status and bookkeeping, and some of its keys."""

    def __init__(self, keys: list[bytes], replies: Sequence[Any]) -> None:
        """`replies` are those to the `reads` of these keys."""
        _, strings, deadlines, bookkeeping = replies
        self.status = status_of(strings[0])
        self.is_open = self.status is not None and self.status.open
        locks = strings[1 + len(keys) :]
        self.locked = [key for key, lock in zip(keys, locks, strict=True) if lock]
        self.values = values_of(keys, strings, deadlines)

        scores = {name.decode(): score for name, score in scored(bookkeeping)}
        self.checked = int(scores.get("checked", -1))
        self.reach = Reach(int(scores.get("reach", 0)), scores.get("time", 0))
        self.known = _members(scores, KNOWN)
        self.holders = _members(scores, HOLDS)
        self.members = [name for name in scores if name.startswith((KNOWN, HOLDS))]
        """The members of the bookkeeping that name a batch."""

        self.is_intact = (
            self.checked >= 0
            and scores.get("holders") == len(self.holders)
            and scores.get("step", -1) == (self.status and self.status.step)
            and bool(self.holders or not self.locked)
            and deadlines[0] is not None
            and [v is None for v in self.values.values()] == [at is None for at in deadlines[1:]]
        )
        """Whether the namespace is whole: no key was evicted, deleted, or added by somebody
        else."""


def values_of(keys: Sequence[bytes], strings: Sequence[Any], deadlines: Sequence[Any]) -> Values:
    """Make the keys' values of the replies to MGET and ZMSCORE, in which they come second.

    A full Redis loses the content of keys that have expired before it loses their deadline.
    """
    now, values = time.time() * 1000, Values()
    for key, data, score in zip(keys, strings[1:], deadlines[1:], strict=False):
        value = Value(b"{}" if data is None else data, float(score or NEVER))
        values[key] = value if data is not None or value.has_expired(now) else None
    return values


def reads(layout: Layout, keys: list[bytes]) -> list[Command]:
    """Return the commands that watch the status and these keys' locks, and read a `Snapshot`."""
    locks = layout.locks_of(keys)
    return [
        ("WATCH", layout.status, *locks),
        ("MGET", layout.status, *keys, *locks),
        ("ZMSCORE", layout.index, PRESENT, *keys),
        ("ZRANGE", layout.batches, 0, -1, "WITHSCORES"),
    ]


def writing(layout: Layout, values: Values, before: Values | None = None) -> list[Command]:
    """Return the commands that store or delete these values, and keep the index in step with
    them."""
    kept = {key: value for key, value in values.items() if value}
    moved = [
        (value.deadline, key)
        for key, value in kept.items()
        if not (before and (old := before[key]) and old.deadline == value.deadline)
    ]
    gone = values.keys() - kept.keys()
    return [
        *with_any(("MSET",), chain.from_iterable((key, value.data) for key, value in kept.items())),
        *with_any(("ZADD", layout.index), chain.from_iterable(moved)),
        *with_any(("DEL",), gone),
        *with_any(("ZREM", layout.index), gone),
    ]


def with_any(start: Command, arguments: Iterable[object]) -> list[Command]:
    """Return the command with its arguments as a list, which is empty if there are no arguments."""
    command = (*start, *arguments)
    return [command] if len(command) > len(start) else []


def _members(scores: dict[str, float], kind: str) -> dict[str, float]:
    return {name.removeprefix(kind): at for name, at in scores.items() if name.startswith(kind)}


def scored(flat: Sequence[bytes]) -> Iterator[tuple[bytes, float]]:
    """Pair a sorted set's members with their scores, which Redis gives in one list."""
    return zip(flat[::2], map(float, flat[1::2]), strict=True)


def status_of(stored: bytes | None) -> Status | None:
    try:
        return None if stored is None else _decode_status(stored)
    except ValueError:
        return None
