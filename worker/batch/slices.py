"""The messages of one transaction, taken a slice at a time for as long as there is a backlog."""

import time
from collections.abc import Iterator

from worker.batch.servers import Servers
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.partitions import HoldReason
from worker.kafka.records import Message, Messages, Partition
from worker.kafka.source import Source
from worker.pipeline import Results
from worker.pipeline.decoding import due_at
from worker.pipeline.retry import LONGEST_DELAY_MS

_FIRST_SIZE = 1000
_WATCHED_KEYS = 1500
"""The most keys that a batch should watch. Redis takes time quadratic in the number that one client
watches."""
_FIRST_SLICE = 5.0
"""The seconds that the rules may take before a transaction is open. The group waits longer than
that for a member."""
_LONGEST_TRANSACTION = 1.0
_SCHEMA_WAIT = 0.5


class BatchSize:
    """How many records to take next: more under a backlog, fewer after one that was too much."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.records = min(most, _FIRST_SIZE)

    def grow(self) -> None:
        self.records = min(2 * self.records, self._most)

    def limit(self, records: int) -> None:
        self.records = max(1, min(self.records, records))


class Batch:
    """The messages of one transaction. A batch never waits for records to arrive, so its size
    follows the load."""

    def __init__(
        self,
        servers: Servers,
        source: Source,
        arrived: list[Message],
        size: BatchSize,
        slice_records: int | None,
    ) -> None:
        settings = servers.settings
        self._source, self._size, self._metrics = source, size, servers.metrics
        self._looped = settings.topics.set_state_fail
        self._records_left, self._bytes_left = size.records, settings.batch.max_bytes
        self.is_whole = slice_records is None
        self._slice_records = self._asked = min(slice_records or size.records, size.records)
        # However slow the rules are, a transaction stays well inside its time-out.
        self._ends = time.monotonic() + min(_LONGEST_TRANSACTION, settings.publish_timeout / 5)
        self.seconds = _FIRST_SLICE
        """How long the rules may take over the slice in hand."""
        self.records = self.reached = 0
        self.awaiting: list[Partition] = []
        """The partitions that stand at a record whose schema has not come yet."""
        with self._metrics.stage("fetch"):
            self._slice = source.fetch(arrived, self._asked, self._bytes_left)
        self.partitions: set[Partition] = set(self._slice)

    def __iter__(self) -> Iterator[Messages]:
        self._source.check_continuity(self._slice)
        while self._slice:
            started, taken = time.monotonic(), sum(map(len, self._slice.values()))
            slice_bytes = self._source.record_sizes.of(self._slice.values())
            self._source.check_missed(self._slice)
            self.records += taken
            self._records_left -= taken
            self._bytes_left -= slice_bytes
            if self._records_left <= 0:
                self._size.grow()
            if due := self._due(self._slice):
                yield due
            due.clear()  # so that the next slice gets this one's memory while it is in the cache
            self._slice.clear()
            now = time.monotonic()
            self.seconds = self._ends - now
            if self.is_whole or taken < self._asked or self.seconds < 2 * (now - started):
                return
            room = self._bytes_left * taken // (slice_bytes + 1)
            self._asked = min(self._slice_records, self._records_left, room)
            if self._asked <= 0:
                return
            self._fetch_more()

    def note(self, results: Results) -> None:
        """Give back what the pipeline did not reach, and size the next batch by this slice."""
        self.reached += results.size
        if results.unreached:
            self._source.hold(results.unreached, HoldReason.UNREACHED)
            self._records_left = 0
            self._size.limit(self.reached - results.size * 3 // 4)
        if results.awaiting:
            self.awaiting += results.awaiting
            self._source.hold(results.awaiting, HoldReason.SCHEMA, _SCHEMA_WAIT)
            self._records_left = 0
        if results.is_looped:  # a smaller batch has a better chance against the other writers
            self._size.limit(results.size // 4)
        if len(results.ledger) > _WATCHED_KEYS / 2:
            self._size.limit(results.size * _WATCHED_KEYS // len(results.ledger))

    def _fetch_more(self) -> None:
        with self._metrics.stage("fetch"):
            self._slice = self._source.fetch_more(self._asked)
        new = {p: run for p, run in self._slice.items() if p not in self.partitions}
        lost = self.partitions & self._source.released
        self.partitions.update(new)
        if lost:
            raise RetryableKafkaError("the group has moved one of the batch's partitions")
        self._source.check_continuity(new, seen=self._slice)

    def _due(self, messages: Messages) -> Messages:
        """Return the messages without those of set-state-fail whose time has not come. Their
        partitions wait."""
        due, now = dict(messages), time.time() * 1000
        for partition in [partition for partition in messages if partition[0] == self._looped]:
            for number, at in enumerate(map(due_at, messages[partition])):
                # A time further off than the longest delay is another host's wrong clock.
                if now < at <= now + 2 * LONGEST_DELAY_MS:
                    self._source.hold([partition], HoldReason.NOT_DUE, (at - now) / 1000)
                    due[partition] = messages[partition][:number]
                    break
        return {partition: run for partition, run in due.items() if run}
