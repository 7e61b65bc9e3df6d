"""Guesses the keyed slots that a batch will touch, from the batches before it.

Usually each partition has keys of its own, and under a backlog the next batch is of other
partitions than the last. So slots are remembered by the partition that was the first to touch them.
If the same keys come on every partition, that finds too few, and the last batch's are added.
"""

from collections.abc import Collection
from itertools import islice

from worker.kafka.records import Partition
from worker.pipeline import Results
from worker.variables import Slot

STRAGGLERS = 3
"""A guess that misses no more slots than this is good."""

_RECURRING = 4
"""Records for each slot, from which on later batches are likely to have hardly any other."""
_MOST_KEPT = 20_000


class RecurringSlots:
    def __init__(self) -> None:
        self._by_partition: dict[Partition, set[Slot]] = {}
        self._last: set[Slot] = set()
        self._are_shared = False

    def guess(self, partitions: Collection[Partition], records: int) -> set[Slot]:
        """It is empty rather than more than so many records are likely to touch."""
        slots = self._of(partitions) | self._last if self._are_shared else self._of(partitions)
        return slots if records >= _RECURRING * len(slots) else set()

    def learn(self, results: Results) -> None:
        keyed = {slot for slot in results.ledger if slot[1] is not None}
        if results.size < _RECURRING * len(keyed):
            keyed = set()
        known = self._of([run.partition for run in results.runs])
        if len(keyed - self._last) > STRAGGLERS:
            self._are_shared = False
        elif len(keyed - known) > STRAGGLERS:
            self._are_shared = True
        self._last = keyed

        if sum(map(len, self._by_partition.values())) > _MOST_KEPT:
            self._by_partition.clear()
        outdated, in_order = len(known) > 2 * len(keyed), iter(results.ledger)
        for run in results.runs:
            own = keyed & set(islice(in_order, run.new_slots))
            earlier = () if outdated else self._by_partition.get(run.partition, ())
            self._by_partition[run.partition] = own.union(earlier)

    def _of(self, partitions: Collection[Partition]) -> set[Slot]:
        return {slot for partition in partitions for slot in self._by_partition.get(partition, ())}
