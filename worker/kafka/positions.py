"""Where the group stands in each partition, kept on the control topic as well as in its offsets.

The broker forgets the offsets of a group that has been idle for a week. The group then goes on
from these positions, unless the topic has been created anew since. Where states close, a position
also has its partition's time.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from worker.config.settings import Settings
from worker.kafka.control import Control
from worker.kafka.observer import Observer
from worker.kafka.records import Message, Output, Partition, Position
from worker.kafka.topics import OutputTopics

_PATIENCE = 1.0  # the other partitions wait meanwhile


_MARK = re.compile(r"update-attribute@([0-9]+)(?:@(-1|[0-9]{1,15})@([0-9]{1,15}))?(?:#(.+))?")


class PartitionTime(NamedTuple):
    """How far a partition has come in time, in milliseconds since 1970."""

    highest: int
    """The highest time that a committed record had, or -1."""
    seen_at: int
    """When a record that had a time was last committed, by the clock."""


Mark = Callable[[int, PartitionTime | None, str], Position]
"""A function that gives the position to commit for an offset, as `marked` does."""


class _Recorded(Struct, omit_defaults=True):
    offset: int
    topic_id: str
    time: PartitionTime | None = None


def time_shown(latest: int, messages: Sequence[Message]) -> int:
    """Return the highest time that the rules read in these messages, but at most their newest
    timestamp.

    In a backlog, a record that was sent with a time in the future may no longer be ahead of the
    clock, and only the timestamps tell.
    """
    if latest <= messages[-1].timestamp()[1]:
        return latest
    newest = max(message.timestamp()[1] for message in messages)
    return min(latest, newest) if newest > 0 else latest


def marked(offset: int, time: PartitionTime | None = None, batch: str = "") -> Position:
    """Return the position that a worker commits. An offset that is moved by hand has no mark."""
    mark = "@".join(map(str, ("update-attribute", offset, *(time or ()))))
    return Position(offset, f"{mark}#{batch}" if batch else mark)


def is_marked(committed: Position) -> bool:
    return _mark_of(committed) is not None


def time_in(committed: Position) -> PartitionTime | None:
    found = _mark_of(committed)
    return PartitionTime(int(found[2]), int(found[3])) if found and found[2] else None


def batch_in(committed: Position) -> str:
    """Return the name of the batch that committed this offset, or "" if the mark has none."""
    found = _mark_of(committed)
    return found[4] if found and found[4] else ""


def _mark_of(committed: Position) -> re.Match[str] | None:
    found = _MARK.fullmatch(committed.metadata)
    return found if found and found[1] == str(committed.offset) else None


class Positions:
    def __init__(
        self, control: Control, topics: OutputTopics, observer: Observer, settings: Settings
    ) -> None:
        self._control, self._topics, self._observer = control, topics, observer
        self._group, self._is_transactional = settings.group, settings.guarantee == "exactly_once"
        self._ids: dict[str, str] = {}
        self._reached: dict[Partition, int] = {}
        """The last offset that is known to have been committed, for each partition in hand."""
        self._times: dict[Partition, PartitionTime | None] = {}
        """The last time that is known to have been committed, for each partition whose time has
        been needed."""
        self._committing: tuple[Mapping[Partition, int], Mapping[Partition, PartitionTime]] = {}, {}

    def _times_after(self, seen: Mapping[Partition, int]) -> dict[Partition, PartitionTime]:
        """The partitions' times, once records with these highest times are committed."""
        if unknown := seen.keys() - self._times.keys():
            committed = self._observer.committed(self._group, unknown)
            self._times |= {p: time_in(committed[p]) if p in committed else None for p in unknown}
        now, times = time.time_ns() // 1_000_000, {}
        for partition, highest in seen.items():
            before = self._times[partition] or PartitionTime(-1, now)
            moved = PartitionTime(max(before.highest, highest), now)
            times[partition] = moved if highest >= 0 else before
        return times

    def to_commit(
        self, ends: Mapping[Partition, int], seen: Mapping[Partition, int], mark: Mark, batch: str
    ) -> tuple[dict[Partition, Position], list[Output]]:
        """Return the group's offsets, and the records to publish along with them. `seen` has the
        highest time among each partition's records."""
        self._committing = ends, (times := self._times_after(seen))
        if unknown := {topic for topic, _ in ends} - self._ids.keys():
            self._ids |= self._topics.ids(unknown)
        offsets, records = {}, []
        for partition, end in ends.items():
            at = times.get(partition) or self._times.get(partition)
            offsets[partition] = mark(end, at, batch)
            recorded = _Recorded(end, self._ids[partition[0]], at)
            records.append(self._control.record("position", (self._group, *partition), recorded))
        return offsets, records

    def committed(self) -> None:
        """Note that the last answer of `to_commit` has been committed."""
        ends, times = self._committing
        self._reached.update(ends)
        self._times.update(times)

    def forget(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self._reached.pop(partition, None)
            self._times.pop(partition, None)
            self._ids.pop(partition[0], None)

    def is_certain(self, partition: Partition, committed: Position | None) -> bool:
        """Whether the partition goes on from its committed offset, which is recorded already.

        Nothing fences a commit that is not part of a transaction, so one that reaches the broker
        late can move the offset back.
        """
        if committed is None or not is_marked(committed):
            return False
        return self._is_transactional or self._reached.get(partition) == committed.offset

    def corrections(
        self, partitions: Collection[Partition], committed: Mapping[Partition, Position]
    ) -> dict[Partition, int]:
        """The offsets to commit before these partitions, none of which `is_certain`, are read."""
        by_hand = {p: at.offset for p, at in committed.items() if not is_marked(at)}
        by_hand = {p: offset for p, offset in by_hand.items() if p in partitions}
        recorded = self._recorded([p for p in partitions if p not in by_hand])
        for partition in set(partitions) & committed.keys() - by_hand.keys():
            if (
                partition not in recorded
                or recorded[partition].offset <= committed[partition].offset
            ):
                recorded.pop(partition, None)
                self._reached[partition] = committed[partition].offset
        self._times |= dict.fromkeys(by_hand) | {p: at.time for p, at in recorded.items()}
        return by_hand | {partition: at.offset for partition, at in recorded.items()}

    def _recorded(self, partitions: Collection[Partition]) -> dict[Partition, _Recorded]:
        if not partitions:
            return {}
        self._ids |= self._topics.ids({topic for topic, _ in partitions})
        table = self._control.table("position", (self._group,), _Recorded, _PATIENCE)
        found = ((partition, table.get(partition)) for partition in partitions)
        return {p: at for p, at in found if at and at.topic_id == self._ids[p[0]]}
