"""The one repair, for an empty Redis, an unknown ticket and a dead worker's lock alike.

Any process may run it, and take it over from one that has died. Each of its writes goes through
only if the status is still what its last write left. So if Redis goes back in the middle of it, or
somebody takes over, it ends without a trace of harm, and the next one starts from the same offset.
"""

import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from enum import Enum

import msgspec

from worker.batch import upgrade
from worker.batch.changelog import Changelog
from worker.batch.pacing import Ages, Timer
from worker.batch.servers import Servers
from worker.errors import ServiceError, TransientError
from worker.kafka.positions import batch_in
from worker.kafka.sink import RecordRejected
from worker.state.layout import FORMAT, Holder, Reach, Status, Value, Values
from worker.state.link import Command
from worker.state.snapshot import HOLDS, PRESENT, Snapshot, with_any, writing
from worker.state.store import Watch

log = logging.getLogger(__name__)

SILENT_FOR = 5.0
"""The seconds that a repair may go without a write before another process takes it over."""


class Cause(Enum):
    EMPTY = "Redis has no copy of the state"
    TOPICS = "Redis has a copy of other topics' state"
    DAMAGED = "a key is missing from Redis, or does not belong there"
    BEHIND = "Redis lacks a batch that another one has seen"
    AHEAD = "Redis has batches that Kafka has lost"
    LOCK = "a batch has left its locks behind"
    UNFINISHED = "a repair was left unfinished"


class Busy(TransientError):
    """Another process has a key locked, or is repairing the state. Nothing has been committed."""


class Repair:
    def __init__(self, servers: Servers, changelog: Changelog, pulse: Callable[[], None]) -> None:
        """`pulse` is called at least every few seconds, and may raise to break the repair off."""
        self._servers, self._store, self._layout = servers, servers.store, servers.store.layout
        self._changelog, self._pulse = changelog, pulse
        self._ages = Ages()
        self._status = Status(servers.process, 0)
        self._sign_of_life = Timer()
        self.is_under_way = False
        """Whether the namespace was closed when it was last seen, by this process or another."""

    def overdue(self, found: Snapshot) -> set[str]:
        """Return the batches that have held their locks for too long, or have given them up.

        Each process times them by its own clock, from when it first saw them. It is asked between
        this process's batches, so a lock of its own has been left behind.
        """
        ages, own = self._ages.of(found.holders), self._servers.process
        return {b for b, limit in found.holders.items() if ages[b] >= limit or b.startswith(own)}

    def give_up_own(self, found: Snapshot) -> None:
        """Mark this process's leftover locks as given up, so that another process's repair need not
        wait for them."""
        for batch, allowed in found.holders.items():
            if allowed and batch.startswith(self._servers.process):
                self._store.link.call(("ZADD", self._layout.batches, "XX", 0, HOLDS + batch))

    def run(self, found: Watch, cause: Cause) -> None:
        """Repair the namespace, unless its status has changed since it was `found`."""
        watch, started = found, time.monotonic()
        is_whole = cause not in (Cause.BEHIND, Cause.LOCK, Cause.UNFINISHED)
        before = found.status if found.status and found.status.topics and not is_whole else None
        if found.status is None:
            self._require_upgradable()
            watch = self._store.watch()
        self._status = Status(self._servers.process, _new_step(), before.topics if before else ())
        closing = [*self._setting(self._status, before), ("SET", self._layout.format, FORMAT)]
        # 1. Close the namespace.
        if watch.status != found.status or not watch.write(*closing):
            return
        self.is_under_way = True
        log.info("loading the state from %s: %s", self._changelog.topic, cause.value)
        replayed = self._mend()
        if replayed or cause is not Cause.EMPTY:  # a new namespace is no news
            self._servers.metrics.state_repairs.labels(cause.name.lower()).inc()
            log.warning(
                "repaired the state in %.1f s, from %d records of %s: %s",
                *(time.monotonic() - started, replayed, self._changelog.topic, cause.value),
                extra={"code": "state-repaired"},
            )

    def _mend(self) -> int:
        """Bring Redis up to date with the state topic, and return the number of records
        replayed."""
        logs, changelog, layout = self._servers.logs, self._changelog, self._layout

        # 2. Wait until every batch that began before now has ended. The reach is read first, so
        #    that all records before it are replayed.
        self._servers.sink.connect()  # which settles a transaction of this process's own
        found, holders = self._settle_holders()
        changelog.refresh()
        reach = changelog.reach
        checked = logs.settled_end(self._servers.control.topic, self._show_life)
        end = self._settled_end()

        # 3. Replay what those batches may have written, or else everything.
        start, held = self._start(found, holders, end), len(found.holders)
        if start is None:
            self._write(("DEL", layout.batches), topics=(), afresh=True)
            start, end, held = 0, self._fill_if_new(end), 0
            self._wipe()
        replayed = self._replay(start, end)

        # 4. Drop the locks and the known batches, and open.
        locks = (lock for each in holders if each for lock in layout.locks_of(each.keys))
        marks = checked, "checked", reach.offset, "reach", reach.time, "time"
        self._write(
            *with_any(("DEL",), (*map(layout.holder, found.holders), *locks)),
            *with_any(("ZREM", layout.batches), found.members),
            ("ZINCRBY", layout.batches, -held, "holders"),
            ("ZADD", layout.batches, *marks),
            topics=changelog.ids,
            open=True,
        )
        return replayed

    def _settle_holders(self) -> tuple[Snapshot, list[Holder | None]]:
        """Settle the batches that hold locks. A live one cannot store while the namespace is
        closed, so it soon gives up."""
        while (found := self._watch()).holders.keys() != self.overdue(found):
            self._show_life()
            time.sleep(0.01)
        holders = self._store.holders(found.holders)
        own = self._servers.clients.transactional_id
        for (batch, allowed), holder in zip(found.holders.items(), holders, strict=True):
            if holder and holder.pending:
                self._finish(batch, holder)
            elif holder and allowed and holder.transactional_id not in (None, own):
                self._servers.sink.fence(str(holder.transactional_id))
            self._show_life()
        return found, holders

    def _finish(self, batch: str, holder: Holder) -> None:
        """Finish a batch that had no transaction, if it counts. It does once its offsets are
        committed. Its state's records follow those, so they may be missing. But this Redis may also
        be an old backup.

        Offsets that name no batch were moved on by hand, or by rules with no state. Neither has
        counted these records, so the batch is taken to have got there first.
        """
        assert holder.pending
        ends = {(topic, partition): end for topic, partition, end in holder.pending.ends}
        committed = self._servers.observer.committed(holder.pending.group, ends)
        names = [batch_in(at) for p, at in committed.items() if at.offset >= ends[p]]
        accepted = {batch, ""} if self._is_recent(holder.reach) else {batch}
        if len(names) < len(ends) or not accepted.issuperset(names):
            return
        values = (None if data is None else Value(data, at) for data, at in holder.pending.values)
        missing = dict(zip(holder.keys, values, strict=True))
        for written in self._changelog.read(holder.reach.offset, self._settled_end()):
            missing = {key: value for key, value in missing.items() if key not in written}
            self._show_life()
        if missing:
            self._publish(missing)

    def _is_recent(self, reach: Reach) -> bool:
        """Whether the topic still has every tombstone since then. Compaction removes them."""
        kept = self._servers.topics.tombstone_seconds(self._changelog.topic)
        return time.time() - reach.time < kept / 2

    def _start(self, found: Snapshot, holders: Sequence[Holder | None], end: int) -> int | None:
        """Return the lowest offset that Redis may lack, or None if there is any doubt about it."""
        reaches: list[Reach] = [found.reach, *(holder.reach for holder in holders if holder)]
        is_sure = (
            self._status.topics == self._changelog.ids
            and found.is_intact
            and all(holders)
            and all(self._is_recent(each) and each.offset <= end for each in reaches)
        )
        return min(each.offset for each in reaches) if is_sure else None

    def _fill_if_new(self, end: int) -> int:
        """Copy Redis to a state topic that has never had all of the state, and return its end.

        What the topic holds already is at least as new as Redis, so that is replayed first.
        """
        if self._is_filled(self._show_life):
            return end
        self._replay(0, end)
        for keys in self._store.scan(self._layout.states):
            if values := upgrade.values_with_expiry(self._store, keys):
                self._publish(values)
            self._show_life()
        control, key = self._servers.control, (self._layout.namespace, self._changelog.ids[0])
        self._write()
        self._servers.sink.publish([control.record("filled", key, True)])
        return self._settled_end()

    def _settled_end(self) -> int:
        return self._servers.logs.settled_end(self._changelog.topic, self._show_life)

    def _is_filled(self, pulse: Callable[[], None]) -> bool:
        table, start = self._servers.control.table, (self._layout.namespace,)
        return self._changelog.ids[:1] in table("filled", start, bool, math.inf, pulse)

    def _require_upgradable(self) -> None:
        try:
            upgrade.require_at_rest(self._servers)
        except (upgrade.StillRunning, upgrade.Lost):
            if not self._is_filled(self._pulse):  # otherwise this is an old backup of Redis
                raise

    def _publish(self, values: Values) -> None:
        sink = self._servers.sink
        try:
            self._write()
            sink.send(self._changelog.records(values))
            sink.prepare({}, None)
            self._write()  # a repair that has taken over by now waits for this transaction
            sink.commit()
        except RecordRejected as rejection:
            raise ServiceError(f"the state cannot be copied to Kafka: {rejection}") from None
        finally:
            sink.abort()

    def _wipe(self) -> None:
        layout = self._layout
        ours = layout.states, layout.locks, layout.holders
        for keys in self._store.scan(layout.prefix):
            self._show_life(*with_any(("DEL",), (key for key in keys if key.startswith(ours))))
        self._write(("UNLINK", layout.index), ("ZADD", layout.index, "inf", PRESENT))

    def _replay(self, start: int, end: int) -> int:
        replayed = 0
        for values in self._changelog.read(start, end):
            self._show_life(*writing(self._layout, values))
            replayed += len(values)
        return replayed

    def _show_life(self, *commands: Command) -> None:
        """Run the commands. With none, write only as often as keeps others from taking over."""
        self._pulse()
        if commands or self._sign_of_life.due:
            self._write(*commands)

    def _write(self, *commands: Command, afresh: bool = False, **changes: object) -> None:
        """Run the commands and move the status on, if that is still as this repair left it."""
        after = msgspec.structs.replace(self._status, step=_new_step(), **changes)
        setting = self._setting(after, None if afresh else self._status)
        if not self._watch().write(*commands, *setting):
            raise Busy("the repair of the state has been taken over")
        self._status = after
        self._sign_of_life.set(SILENT_FOR / 5)

    def _watch(self) -> Watch:
        watch = self._store.watch()
        if watch.status != self._status:
            raise Busy("the repair of the state has been taken over, or Redis has gone back")
        return watch

    def _setting(self, status: Status, before: Status | None) -> list[Command]:
        """Return the commands that set the status. With no status `before`, all keys are rebuilt
        next, so what Redis holds does not matter."""
        how, step = ("ZINCRBY", status.step - before.step) if before else ("ZADD", status.step)
        encoded, layout = msgspec.json.encode(status), self._layout
        return [("SET", layout.status, encoded), (how, layout.batches, step, "step")]


def _new_step() -> int:
    return secrets.randbits(48)
