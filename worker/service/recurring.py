"""Guesses the keyed slots that a batch will touch, from the batches before it.

Usually each partition has keys of its own, and under a backlog the next batch is of other
partitions than the last. So slots are remembered by the partition that was the first to touch them.
If the same keys come on every partition, that finds too few, and the last batch's are taken.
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
_PLENTY = 8
"""Records for each slot, from which on a run has shown all of its partition's."""
_MOST_KEPT = 20_000


class RecurringSlots:
    def __init__(self) -> None:
        self._by_partition: dict[Partition, set[Slot]] = {}
        self._last: set[Slot] = set()
        self._are_shared = False

    def guess(self, partitions: Collection[Partition], records: int) -> set[Slot]:
        """It is empty rather than more than so many records are likely to touch."""
        guesses = [self._last] if self._are_shared else [self._of(partitions), self._last]
        return next((slots for slots in guesses if records >= _RECURRING * len(slots)), set())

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
        self._attribute(results, keyed, outdated=len(known) > 2 * len(keyed))

    def _attribute(self, results: Results, keyed: set[Slot], *, outdated: bool) -> None:
        if sum(map(len, self._by_partition.values())) > _MOST_KEPT:
            self._by_partition.clear()
        as_touched = iter(results.ledger)  # so each run's new slots follow the last one's
        for run in results.runs:
            own = keyed & set(islice(as_touched, run.new_slots))
            if not outdated and len(run.messages) < _PLENTY * (len(own) + 1):
                own.update(self._by_partition.get(run.partition, ()))
            self._by_partition[run.partition] = own

    def _of(self, partitions: Collection[Partition]) -> set[Slot]:
        return {slot for partition in partitions for slot in self._by_partition.get(partition, ())}
