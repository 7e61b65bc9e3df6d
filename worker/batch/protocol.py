"""How a batch that uses the state commits. docs/internals/protocol.md has the reasons.

A batch counts when Kafka commits it: its new state goes to the state topic in the transaction that
has its outputs and offsets. Redis holds a copy of the committed state, and the locks.
"""

import itertools
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from worker.batch.delivery import Delivery
from worker.batch.pacing import Timer
from worker.batch.reader import Conflict, StateReader, View
from worker.batch.repair import Busy
from worker.errors import UpdateAttributeError
from worker.flowfile.variables import Slot
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.records import Messages, offset_of
from worker.pipeline import Results
from worker.state.layout import NEVER, Holder, Pending, Values
from worker.state.locks import Lock
from worker.state.store import Watch
from worker.state.turns import Turns

_Made = TypeVar("_Made")

_CONTENDED_FOR = 10.0
_SWEPT_AT_ONCE = 1500
_PLAIN = "+"
"""Ends the id of a batch that has no transaction, so that others need fetch no holder to tell."""


class StateProtocol:
    def __init__(self, delivery: Delivery, pulse: Callable[[], None] = lambda: None) -> None:
        """`pulse` is called during a repair, and may raise to break it off."""
        self._delivery, self._servers = delivery, delivery.servers
        self.store, self._metrics = self._servers.store, self._servers.metrics
        self.reader = StateReader(self._servers, pulse)
        self._turns = Turns(self.store)
        self._numbers = itertools.count()
        self._uncontended = Timer()
        self._last_collided = False
        self._last_keys: Collection[bytes] = ()
        """The keys that the last batch used. Under contention they are read first, since a guess at
        their values would be wrong."""

    def commit(
        self, work: Callable[[View], _Made], expected: Iterable[Slot] = (), *, waits: bool = True
    ) -> _Made:
        """Make one attempt to commit one batch. `work` may be called more than once. If it returns
        `Results`, those are published.

        Raises `Conflict` or `Refused` if nothing was sent of any input, and `RecordRejected` if the
        broker will not take a record. After any other `TransientError`, the offsets tell what held.
        """
        servers, metrics = self._servers, self._metrics
        reader, delivery, sink = self.reader, self._delivery, servers.sink
        with self._turn(waits):
            # 1. Read: WATCH and read the batch's keys, and wait for any that is locked.
            # 2. Run the rules.
            keys = {*map(self.store.layout.state, expected)}
            keys.update(self._last_keys if waits and self.is_contended else ())
            watch, view, made = reader.evaluate(work, keys, waits=waits)
            self._last_keys = view.used.keys()
            runs, ledger = (made.runs, made.ledger) if isinstance(made, Results) else ((), None)
            metrics.state_reads.inc(bool(runs))
            if not runs and not view.changes:
                return made
            records = reader.changelog.records(view.changes)
            inputs = {run.partition: run.messages for run in runs if run.messages}

            # 3. Lock: in one MULTI, lock the keys that changed and make the batch known to Redis.
            batch = f"{servers.process}-{next(self._numbers)}"
            batch += "" if sink.is_transactional else _PLAIN
            lock = Lock(self.store, batch, self._holder(view.changes, inputs), watch)
            deadline = time.monotonic() + servers.settings.publish_timeout
            with metrics.stage("state_write"):
                if not lock.take(servers.settings.publish_timeout):
                    raise Conflict

        try:
            # 4. Publish, in one transaction: a ticket with the batch's id, the outputs, the new
            #    state and the offsets.
            with metrics.stage("publish"):
                reader.tickets.send(batch)
            if not sink.is_transactional:  # nothing could take the outputs back
                checked = self._check(lock)
            self.require_alone(inputs, lock.found, batch)
            delivery.send(runs, ledger)
            delivery.prepare(records, batch)

            # 5. Check: Redis must know every ticket up to this one.
            if sink.is_transactional:
                checked = self._check(lock)
            elif not (inputs or lock.replace_holder(self._holder(view.changes, {}, is_out=True))):
                raise Busy("the state is being repaired")

            # 6. Commit.
            delivery.commit(deadline)
        except UpdateAttributeError:
            delivery.abort()
            if not sink.in_doubt:  # otherwise the locks stay, and a repair finds out
                lock.release()
            raise

        # 7. Store: in one MULTI, if the lock is still there, store the values and unlock.
        with metrics.stage("state_write"):
            lock.store(view.changes, checked)
        reader.remember(view.changes)
        metrics.state_writes.inc(bool(runs and view.changes))
        metrics.state_keys.inc(len(view.changes) if runs else 0)
        return made

    def sweep(self) -> bool:
        """Delete some keys whose deadline has passed, in a batch that has no input. Says whether
        more are waiting."""
        keys = self.store.overdue(time.time() * 1000, _SWEPT_AT_ONCE)
        slots = list(map(self.store.layout.slot, keys))

        def delete(view: View) -> int:
            for slot in slots:
                if view.get(slot) is None:
                    view.delete(slot)
            return len(view.changes)

        with suppress(Conflict):  # another worker is at it
            deleted = self.commit(delete, slots, waits=False) if slots else 0
            self._metrics.state_expired.inc(deleted)
            return deleted == _SWEPT_AT_ONCE
        return False

    @property
    def is_contended(self) -> bool:
        return not self._uncontended.due

    def _check(self, lock: Lock) -> list[tuple[int, str]]:
        """Return the tickets up to this batch's that no batch had accounted for.

        The read that followed the lock knows all batches but those that locked since.
        """
        tickets = self.reader.tickets
        with self._metrics.stage("check"):
            unaccounted = tickets.read_back()
            if not (lock.is_held and tickets.are_known(lock.found, unaccounted[-1][0])):
                lock.read_again()
                if not (lock.is_held and tickets.are_known(lock.found, unaccounted[-1][0])):
                    raise Busy("Redis lacks an earlier batch, or is being repaired")
        return unaccounted

    def _holder(self, changes: Values, inputs: Messages, *, is_out: bool = False) -> Holder:
        """Describe a batch to a repair. One with no transaction counts once its offsets are
        committed, or its outputs are out if it has none, and a repair must be able to finish it."""
        servers, keys, changelog = self._servers, list(changes), self.reader.changelog
        if servers.sink.is_transactional:
            return Holder(keys, changelog.reach, servers.clients.transactional_id)
        if not (keys and (inputs or is_out)):
            return Holder(keys, changelog.reach)
        ends = [(*partition, offset_of(run[-1]) + 1) for partition, run in inputs.items()]
        values = [value or (None, NEVER) for value in changes.values()]
        pending = Pending(servers.settings.group, ends, values)
        return Holder(keys, changelog.reach_now(), pending=pending)

    def require_alone(self, inputs: Messages, found: Watch | None = None, own: str = "") -> None:
        """Raise if a batch without a transaction, other than the `own`, holds locks for these
        partitions: their offsets must show whether it counts until a repair has settled it. With no
        transaction to fence them, raise too if these inputs have been committed already."""
        group, observer = self._servers.settings.group, self._servers.observer
        others = (found or self.store.watch()).holders.keys() - {own}
        holders = self.store.holders(batch for batch in others if batch.endswith(_PLAIN))
        for pending in (holder.pending for holder in holders if holder and holder.pending):
            if pending.group == group and any(end[:2] in inputs for end in pending.ends):
                raise Busy("another batch of these records has yet to be settled")
        if self._servers.sink.is_transactional:
            return
        committed = observer.committed(group, inputs).items()
        if ahead := {p: at.offset for p, at in committed if at.offset > offset_of(inputs[p][0])}:
            ends = observer.ends(ahead, committed=False)
            if any(offset <= ends[p] for p, offset in ahead.items()):  # or else it is out of range
                raise RetryableKafkaError("the batch starts below the committed offset")

    @contextmanager
    def _turn(self, waits: bool) -> Iterator[None]:
        """Take turns with other writers from the read to the lock, if they keep colliding at the
        same keys, so that none starves and no work is thrown away. A single collision does not
        count."""
        is_shared, waited = waits and self.is_contended, self.reader.waits
        if is_shared:
            with self._metrics.stage("turn"):
                self._turns.take()
        try:
            yield
        except Conflict:
            waited = -1
            raise
        finally:
            self._turns.end()
            if waits:
                collided = self.reader.waits != waited
                if collided and (self._last_collided or is_shared):
                    self._uncontended.set(_CONTENDED_FOR)
                self._last_collided = collided
