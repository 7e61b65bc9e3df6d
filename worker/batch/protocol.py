"""How a batch that uses the state commits. docs/internals/protocol.md has the reasons.

A batch counts when Kafka commits it: its new state goes to the state topic in the transaction that
has its outputs and offsets. Redis holds a copy of the committed state, and the locks.
"""

import itertools
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from worker.batch.delivery import Delivery
from worker.batch.pacing import Timer
from worker.batch.reader import Conflict, StateReader, View
from worker.batch.repair import Busy
from worker.errors import UpdateAttributeError
from worker.flowfile.variables import Slot
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.records import offset_of
from worker.pipeline import Run
from worker.state.layout import NEVER, Holder, Pending, Values
from worker.state.locks import Lock
from worker.state.turns import Turns

_Made = TypeVar("_Made")

_CONTENDED_FOR = 10.0
_SWEPT_AT_ONCE = 1500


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
        """Make one attempt to commit one batch. `work` may be called more than once.

        Raises `Conflict` or `Refused` if nothing was locked, and `RecordRejected` if the broker
        will not take a record. After any other `TransientError`, the offsets tell what held.
        """
        servers, metrics = self._servers, self._metrics
        reader, delivery, sink = self.reader, self._delivery, servers.sink
        with self._turn(waits):
            # 1. Read: WATCH and read the batch's keys, and wait for any that is locked.
            # 2. Run the rules.
            keys = {*map(self.store.layout.state, expected)}
            keys.update(self._last_keys if waits and self.is_contended else ())
            watch, view, made = reader.evaluate(work, keys, waits=waits)
            runs, self._last_keys = view.runs, view.used.keys()
            metrics.state_reads.inc(bool(runs))
            if not runs and not view.changes:
                return made
            records = reader.changelog.records(view.changes)
            if view.changes and not sink.is_transactional:
                self._require_uncommitted(runs)

            # 3. Lock: in one MULTI, lock the keys that changed and make the batch known to Redis.
            batch = f"{servers.process}-{next(self._numbers)}"
            fence = servers.clients.transactional_id if sink.is_transactional else None
            holder = Holder(list(view.changes), reader.changelog.reach, fence)
            lock, timeout = Lock(self.store, batch, holder, watch), servers.settings.publish_timeout
            deadline = time.monotonic() + timeout
            with metrics.stage("state_write"):
                if not lock.take(timeout):
                    raise Conflict

        try:
            # 4. Publish, in one transaction: a ticket with the batch's id, the outputs, the new
            #    state and the offsets. With no transaction to take outputs back, it checks first.
            reader.tickets.send(batch)
            checked = None if sink.is_transactional else self._check(lock)
            delivery.send(runs, view.ledger)
            delivery.prepare(records)

            # 5. Check: Redis must know every ticket up to this one.
            checked = checked or self._check(lock)

            # 6. Commit.
            if view.changes and not sink.is_transactional:
                self._make_finishable(lock, view.changes)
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
            for _ in range(2):
                if lock.is_held and tickets.are_known(lock.found, unaccounted[-1][0]):
                    return unaccounted
                lock.read_again()
        raise Busy("Redis lacks an earlier batch, or is being repaired")

    def _require_uncommitted(self, runs: Sequence[Run]) -> None:
        """A repair tells by the offsets whether a batch with no transaction counts. So no other may
        have committed them; from here on, the WATCH and then the locks keep one from doing so."""
        starts = {run.partition: offset_of(run.messages[0]) for run in runs if run.messages}
        committed = self._servers.observer.committed(self._servers.settings.group, starts)
        if any(at.offset > starts[partition] for partition, at in committed.items()):
            raise RetryableKafkaError("the batch starts below the committed offset")

    def _make_finishable(self, lock: Lock, changes: Values) -> None:
        """Put into the lock what a repair needs in order to finish a batch that has no transaction.
        It counts once its offsets are committed, or from now on if it has none."""
        values = [value or (None, NEVER) for value in changes.values()]
        ends = [(*partition, end) for partition, end in self._delivery.ends.items()]
        pending = Pending(self._servers.settings.group, ends, values)
        holder = Holder(list(changes), self.reader.changelog.reach_now(), pending=pending)
        if not (lock.describe(holder) and lock.is_held):
            raise Busy("the state is being repaired")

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
