"""The namespace in Redis: claims, watched reads and all-or-nothing writes."""

import random
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import Any

from worker.config.settings import RedisSettings
from worker.errors import TransientError
from worker.state.journal import EPOCH, Journal
from worker.state.layout import (
    FIRST_FORMAT,
    Layout,
    decode_sequence,
    decode_variables,
    encode_variables,
    foreign_content,
)
from worker.state.link import Command, Link, Sent, Unavailable, is_elsewhere
from worker.state.stamp import Stamp
from worker.variables import Slot, Variables

TURN_SECONDS = 2.0
"""How long a turn lasts at most, and how long a worker waits for one."""
_REPLICAS_MS = 1000
_MULTI: list[Command] = [("MULTI",)]


@dataclass(frozen=True, slots=True)
class Written:
    replies: list[Any]


@dataclass(frozen=True, slots=True)
class Conflict:
    """Something watched has changed, and nothing was written."""

    reason = "the state was changed by another writer"


@dataclass(frozen=True, slots=True)
class Refused:
    """Redis has said for certain that nothing was written: it is full, say, or read-only."""

    cause: Unavailable


@dataclass(frozen=True, slots=True)
class Unknown:
    """The write may or may not have been made."""

    cause: Unavailable


Ending = Written | Conflict | Refused | Unknown


class ClaimLost(TransientError):
    """A journal is not as this worker left it: another has claimed it, or Redis has gone back."""


class Store:
    def __init__(self, settings: RedisSettings, namespace: str) -> None:
        self.layout = Layout(namespace)
        self.link = Link(settings, self.layout.format)
        self.replicas = settings.replicas
        self._turn_ends = 0.0
        self._last_trim: Sent | None = None
        self._last_trimmed: list[tuple[Journal, int]] = []

    def probe(self) -> None:
        """Raise `Unavailable` unless the namespace can be read and written as a batch would."""
        layout = self.layout
        *_, stored = self.link.call(("WATCH", layout.probe), ("UNWATCH",), ("GET", layout.format))
        layout.require_format(stored)
        self._execute_unwatched(
            ("SET", layout.format, FIRST_FORMAT, "NX"), ("SET", layout.probe, 1, "PX", 1000)
        )
        self.await_replicas()

    def await_replicas(self) -> None:
        """Raise `Unavailable` unless `redis.replicas` replicas hold all that was just read or
        written. A write that they lack may or may not outlast a failover."""
        if not self.replicas:
            return
        where = f"Redis at {self.link.address}"
        if not self.link.connected:  # another connection could lead to another server
            raise Unavailable(f"the connection to {where} broke before its replicas answered")
        # WAIT covers this connection's last write, and with it all that anybody wrote before.
        _, holding = self.link.call(
            ("SET", self.layout.probe, 1, "PX", 1000), ("WAIT", self.replicas, _REPLICAS_MS)
        )
        if holding < self.replicas:
            self.link.close()  # it may no longer be the primary
            raise Unavailable(
                f"redis.replicas is {self.replicas}, and {holding} of the replicas of {where} "
                f"confirmed a write within {_REPLICAS_MS} ms"
            )

    def raising_format(self, needed: int) -> list[Command]:
        """What a MULTI must include to store something of this format. Older workers then stop at
        their next claim, instead of misreading it."""
        return [("SET", self.layout.format, needed)] if needed > FIRST_FORMAT else []

    def risks(self) -> list[str]:
        """The server's settings that can lose state, as far as it will tell."""
        replies = self.link.exchange(
            [("INFO", part) for part in ("memory", "persistence", "replication")]
        )
        lines = (
            b"".join(r for r in replies if isinstance(r, bytes)).decode(errors="replace").split()
        )
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        risks = []
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            risks.append(f"Redis may evict state (maxmemory-policy {policy}); set it to noeviction")
        if info.get("aof_enabled") == "0":
            risks.append(
                "Redis has no append-only file, so a restart loses state; set appendonly yes"
            )
        if (following := int(info.get("connected_slaves", 0))) > self.replicas:
            risks.append(
                f"a failover can lose counts: batches wait for {self.replicas} of Redis's "
                f"{following} replicas; set redis.replicas to {following}"
            )
        return risks

    def claim(self, key: bytes, stamp: Stamp) -> Journal:
        """Take the journal over: from now on no earlier claimant's write can go through."""
        layout, sequence_key = self.layout, self.layout.sequence(key)
        layout.require_format(self.read(("GET", layout.format))[0])
        _, flat, stored, baseline = self._execute_unwatched(
            ("HINCRBY", key, EPOCH, 1),
            ("HGETALL", key),
            ("GET", sequence_key),
            ("GET", layout.baseline),
        )
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        sequence = self._sequence(sequence_key, stored, baseline)
        return Journal(key, stamp, fields, sequence_key, sequence)

    def begin(
        self, journals: Collection[Journal] = (), slots: Iterable[Slot] = ()
    ) -> "Transaction":
        """Watch the journals, and read these slots in the same round trip.

        Raises `ClaimLost` if a journal is not as this worker left it, or a loss is recorded.
        """
        transaction = Transaction(self)
        keys = transaction.keys_of(slots)
        if not journals:
            self.read()
            transaction.read(keys)
            return transaction
        loss, baseline = self.layout.loss, self.layout.baseline
        sequences = (journal.sequence_key for journal in journals)
        _, *epochs, (lost, lowest, *values) = self.read(
            ("WATCH", loss, *(journal.key for journal in journals), *keys.values()),
            *(("HGET", journal.key, EPOCH) for journal in journals),
            ("MGET", loss, baseline, *sequences, *keys.values()),
        )
        if lost is not None:
            raise ClaimLost("a worker has found that Redis lost state")
        for journal, epoch, stored in zip(journals, epochs, values, strict=False):
            self._require_unchanged(journal, epoch, stored, lowest)
        transaction.take(keys, values[len(journals) :])
        return transaction

    def _require_unchanged(
        self, journal: Journal, epoch: bytes | None, stored: bytes | None, baseline: bytes | None
    ) -> None:
        sequence = self._sequence(journal.sequence_key, stored, baseline)
        if epoch == journal.epoch and sequence == journal.sequence:
            return
        claims = int(epoch) if epoch and epoch.isdigit() else 0
        if sequence < journal.sequence or claims < int(journal.epoch):
            raise ClaimLost("Redis no longer has all that this worker wrote to a journal")
        if epoch == journal.epoch:
            raise ClaimLost("a loss has been accepted since this worker claimed its journals")
        raise ClaimLost("another worker has claimed a partition's journal")

    def _sequence(self, key: bytes, stored: bytes | None, baseline: bytes | None) -> int:
        return max(decode_sequence(key, stored), decode_sequence(self.layout.baseline, baseline))[0]

    def trim(self, committed: Iterable[tuple[Journal, int]], *, always_floor: bool = False) -> None:
        """Remove what is published, without waiting for Redis. If that is not known to have been
        done by the next trim, that one does it, or else the next claimant."""
        if self._last_trim and self._last_trim.replies is not None:
            for journal, offset in self._last_trimmed:
                journal.trimmed(offset)
        self._last_trim, self._last_trimmed = None, list(committed)
        trims = (journal.trim(at, always_floor=always_floor) for journal, at in self._last_trimmed)
        if commands := list(chain.from_iterable(trims)):
            with suppress(Unavailable):
                # A full Redis refuses the floor and accepts the removal, which is what it needs.
                self._last_trim = self.link.send(commands)

    def take_turn(self) -> bool:
        """Wait briefly for other workers to finish with the state, and say whether that took time.

        This only saves work that a conflict would throw away. Nothing rests on it, so a turn may
        expire, be refused or be given up on.
        """
        take = "SET", self.layout.turn, 1, "NX", "PX", round(1000 * TURN_SECONDS)
        started = asked = time.monotonic()
        while self.link.exchange([take])[0] is None:
            if asked - started >= TURN_SECONDS:
                return True
            time.sleep(random.uniform(0.0005, 0.003))
            asked = time.monotonic()
        self._turn_ends = asked + TURN_SECONDS
        return asked > started

    def end_turn(self) -> None:
        """If this worker never got the turn, or has outstayed it, the key is another's."""
        ends, self._turn_ends = self._turn_ends, 0.0
        if self.link.connected and time.monotonic() < ends:
            with suppress(Unavailable):
                self.link.exchange([("DEL", self.layout.turn)])

    def execute(self, commands: Sequence[Command], multi: Sent | None = None) -> Ending:
        """Run the commands in one MULTI, which may have been sent already."""
        try:
            # Apart from the rest: were MULTI refused, commands sent along would run unguarded.
            self.link.checked(_MULTI, self.link.wait(multi or self.link.send(_MULTI)))
            *queued, outcome = self.link.exchange([*commands, ("EXEC",)])
        except Unavailable as cause:
            return Unknown(cause)
        if outcome is None:
            return Conflict()
        if isinstance(outcome, Exception):
            error = next((reply for reply in queued if isinstance(reply, Exception)), outcome)
            return (Unknown if is_elsewhere(error) else Refused)(self.link.failure(error))
        for command, reply in zip(commands, outcome, strict=True):
            if isinstance(reply, Exception):  # the other commands have been applied
                raise foreign_content(command[1], reply)
        return Written(outcome)

    def _execute_unwatched(self, *commands: Command) -> list[Any]:
        ending = self.execute(commands)
        if isinstance(ending, Written):
            return ending.replies
        raise Unavailable(ending.reason) if isinstance(ending, Conflict) else ending.cause

    def read(self, *commands: Command) -> list[Any]:
        """Reads that start a piece of work, so they may reconnect if an idle link has been cut."""
        if self.link.connected:
            with suppress(Unavailable):
                return self._unwatch_and_read(commands)
        return self._unwatch_and_read(commands)

    def _unwatch_and_read(self, commands: Sequence[Command]) -> list[Any]:
        _, *replies = self.link.exchange([("UNWATCH",), *commands])
        return self.link.checked(commands, replies)


class Transaction:
    """Slots read under WATCH, and one write that goes through only if none of them has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: dict[Slot, bytes] = {}
        self.stored: dict[Slot, Variables | None] = {}
        self._multi: Sent | None = None

    @contextmanager
    def all_read(self) -> Iterator[None]:
        """Inside this block nothing more is read, so the round trip of MULTI can be under way."""
        link = self._store.link
        self._multi = link.send(_MULTI)
        try:
            yield
        finally:
            unused, self._multi = self._multi, None
            if unused and link.connected:
                with suppress(Unavailable):
                    link.send([("EXEC",)])  # of nothing; DISCARD would need one more permission

    def read(self, slots: Iterable[Slot]) -> None:
        assert self._multi is None
        if keys := self.keys_of(slots):
            _, values = self._store.link.call(("WATCH", *keys.values()), ("MGET", *keys.values()))
            self.take(keys, values)

    def keys_of(self, slots: Iterable[Slot]) -> dict[Slot, bytes]:
        """Of those that are not read yet."""
        state_key = self._store.layout.state
        return {slot: state_key(slot) for slot in slots if slot not in self.stored}

    def take(self, wanted: Mapping[Slot, bytes], values: Sequence[bytes | None]) -> None:
        """What MGET gave for these keys, which are watched."""
        keys, link = wanted.values(), self._store.link
        self._keys |= wanted
        for slot, key, value in zip(wanted, keys, values, strict=True):
            self.stored[slot] = None if value is None else decode_variables(key, value)
        # MGET answers nil for a key of another type too, which would start a count afresh.
        absent = [key for key, value in zip(keys, values, strict=True) if value is None]
        if absent and link.call(("EXISTS", *absent))[0]:
            kinds = link.call(*(("TYPE", key) for key in absent))
            for key, kind in zip(absent, kinds, strict=True):
                if kind not in (b"none", b"string"):
                    raise foreign_content(key, f"it is a {kind.decode()}")

    def load(self, slot: Slot) -> Variables | None:
        if slot not in self.stored:
            self.read([slot])
        return self.stored[slot]

    def write(
        self,
        changes: Mapping[Slot, Variables],
        ttls: Mapping[str, timedelta],
        along: Sequence[Command] = (),
    ) -> Ending:
        commands, lasting = list(along), []
        for slot, variables in changes.items():
            pair = self._keys[slot], encode_variables(variables)
            if ttls and (ttl := ttls.get(slot[0])):
                commands.append(("SET", *pair, "PX", max(1, ttl // timedelta(milliseconds=1))))
            else:
                lasting.append(pair)
        if lasting:
            commands.append(("MSET", *chain.from_iterable(lasting)))
        multi, self._multi = self._multi, None
        return self._store.execute(commands, multi)
