"""Reads a table's topic: every partition, from its start, outside any group."""

import time
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, IsolationLevel, KafkaError, TopicPartition
from confluent_kafka.admin import OffsetSpec

from worker.kafka.clients import Clients, RetryableKafkaError
from worker.kafka.records import Message, offset_of

_TIMEOUT = 5.0
_PAGE = 5000
_PARTITIONS_EVERY = 10.0  # seconds
_PROPERTIES: dict[str, Any] = {
    "enable.partition.eof": True,  # which tells of offsets that hold only a transaction's end
    "auto.offset.reset": "earliest",
    "allow.auto.create.topics": False,
    "queued.min.messages": 50_000,
}


class TableTopic:
    """Each method raises `RetryableKafkaError` if Kafka does not answer."""

    def __init__(self, clients: Clients, name: str) -> None:
        self.name = name
        self._clients = clients
        # A request waits behind its connection's fetch, so the consumer asks nothing.
        self._admin = clients.admin()
        self._consumer = clients.consumer(None, **_PROPERTIES)
        self.positions: dict[int, int] = {}
        """By partition, the offset up to which `arrived` has given all committed records."""
        self.has_shrunk = False
        """Whether the topic has lost records that were read, as when it is deleted and created
        again."""
        self._partitions_due = 0.0

    def close(self) -> None:
        self._consumer.close()

    def rewind(self) -> None:
        """Start again from the oldest records."""
        self._consumer.incremental_unassign(self._consumer.assignment())
        self.positions, self.has_shrunk, self._partitions_due = {}, False, 0.0

    def ends(self, *, committed: bool) -> dict[int, int]:
        """Return each partition's offset after the last record. The `committed` end lies before any
        transaction that is still open."""
        if time.monotonic() >= self._partitions_due:
            self._find_partitions()
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        asked = {TopicPartition(self.name, p): latest for p in self.positions}
        due, self._partitions_due = self._partitions_due, 0.0  # after an error, look at once
        with self._clients.asking(f"say where {self.name} ends", self.name):
            found = self._admin.list_offsets(asked, isolation_level=level, request_timeout=_TIMEOUT)
            ends = {at.partition: answer.result().offset for at, answer in found.items()}
        self._partitions_due = due
        self.has_shrunk |= any(end < self.positions[partition] for partition, end in ends.items())
        return ends

    def arrived(self, seconds: float = 0.0) -> list[Message]:
        """Return the records that have come since the last call. It waits for `seconds` only if
        none has."""
        self._admin.poll(0)  # which renews a login's token
        messages = self._consumer.consume(1, seconds)
        messages += self._consumer.consume(_PAGE, 0) if messages else ()
        records = []
        for message in messages:
            if not (error := message.error()):
                records.append(message)
            elif error.code() != KafkaError._PARTITION_EOF:
                self._clients.raise_if_hopeless(error, self.name)
                continue
            partition, offset = message.partition() or 0, offset_of(message)
            self.has_shrunk |= offset < self.positions.get(partition, 0)
            self.positions[partition] = offset + (not error)
        return records

    def _find_partitions(self) -> None:
        found = self._clients.metadata(self._admin, self.name).topics[self.name]
        if found.error:
            self._clients.raise_if_hopeless(found.error, self.name)
        if not found.partitions:
            raise RetryableKafkaError(f"the topic {self.name} is missing")
        if self.positions.keys() - found.partitions.keys():
            self.positions, self.has_shrunk = dict.fromkeys(found.partitions, 0), True
        if new := found.partitions.keys() - self.positions.keys():
            starts = [TopicPartition(self.name, partition, OFFSET_BEGINNING) for partition in new]
            self._consumer.incremental_assign(starts)
            self.positions |= dict.fromkeys(new, 0)
        self._partitions_due = time.monotonic() + _PARTITIONS_EVERY
