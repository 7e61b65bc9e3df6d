"""The flow's time, worked out from what the whole group has committed.

It is the lowest of the input partitions' times. A partition is left out once it is read to its end
and has been quiet for a while, and when all are, time runs on from the highest at the clock's pace.
Nothing here asks another worker, so one that is stopped or slow simply holds the time back.
"""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from worker.batch.pacing import Ages, Timer
from worker.batch.servers import Servers
from worker.kafka.markers import Markers
from worker.kafka.positions import PartitionTime, time_in
from worker.kafka.records import Partition

QUIET_AFTER = 10.0
_LONGEST_BREAK = 10.0
_LIST_EVERY = 5.0


class FlowTime(NamedTuple):
    """A flow's time, in milliseconds since 1970, or -1 while it is unknown."""

    now: int = -1
    of_records: int = -1
    """The time that records have shown, without what the clock has added since."""


class _Look(NamedTuple):
    clock: int
    times: Mapping[Partition, PartitionTime | None]
    ends: Mapping[Partition, int]
    """The partitions' end offsets. They are read after the times, so whatever was sent before those
    were committed lies below them."""


class FlowClock:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._markers = Markers(servers.observer)
        self._looped = servers.settings.topics.set_state_fail
        self._partitions: list[Partition] = []
        self._listing, self._unbroken = Timer(), Timer()
        self._unchanged = Ages()
        self._offsets: dict[Partition, int] = {}
        self._last: _Look | None = None

    @property
    def first_partition(self) -> Partition | None:
        return min((p for p in self._partitions if p[0] != self._looped), default=None)

    def read(self) -> FlowTime:
        """Work out the flow's time. Raises `RetryableKafkaError` if Kafka does not answer."""
        servers, clock = self._servers, time.time_ns() // 1_000_000
        if self._listing.due:
            self._partitions = servers.topics.partitions_consumed()
            self._listing.set(_LIST_EVERY)
        committed = servers.observer.committed(servers.settings.group, self._partitions)
        times = {p: time_in(committed[p]) if p in committed else None for p in self._partitions}
        look = _Look(clock, times, servers.observer.ends(self._partitions, committed=False))

        if self._unbroken.due:  # while Kafka was away, producers could send nothing either
            self._unchanged, self._last = Ages(), None
        self._unbroken.set(_LONGEST_BREAK)
        ages = self._unchanged.of(times.items())
        quiet = {p for p in times if p[0] == self._looped or ages[p, times[p]] >= QUIET_AFTER}

        offsets = {p: committed[p].offset if p in committed else 0 for p in times}
        stuck = (p for p in quiet if self._offsets.get(p) == offsets[p] < look.ends[p])
        reached = offsets | self._markers.passable({p: (offsets[p], look.ends[p]) for p in stuck})
        # A busy partition whose records have no time is never at its end, but soon at an earlier.
        looks = [look, self._last] if self._last else [look]
        self._offsets, self._last = offsets, look
        return max(_time_at(each, _left_out(each, quiet, reached)) for each in looks)


def _left_out(
    look: _Look, quiet: Iterable[Partition], reached: Mapping[Partition, int]
) -> set[Partition]:
    return {p for p in quiet if 0 <= look.ends.get(p, -1) <= reached[p]}


def _time_at(look: _Look, left_out: set[Partition]) -> FlowTime:
    if counted := [each for p, each in look.times.items() if p not in left_out]:
        lowest = min(each.highest if each else -1 for each in counted)
        return FlowTime(lowest, lowest)
    if not (known := [each for each in look.times.values() if each]):
        return FlowTime()
    highest = max(each.highest for each in known)
    if highest < 0:  # all records were dated ahead of the clock
        return FlowTime(look.clock)
    elapsed = max(0, look.clock - max(each.seen_at for each in known))
    return FlowTime(min(highest + elapsed, look.clock), highest)
