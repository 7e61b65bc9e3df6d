"""Tells whether a reader of committed records has anything left in a partition."""

import time
from collections.abc import Mapping

from confluent_kafka import KafkaError, TopicPartition

from worker.kafka.observer import Observer
from worker.kafka.records import Partition, offset_of

_GLANCE = 0.5
_PEEKING = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 20,
    "max.partition.fetch.bytes": 65_536,
    "queued.min.messages": 1,
}


class Markers:
    """A partition of transactions ends in markers, which no committed offset passes."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._passed: dict[Partition, tuple[int, int]] = {}
        """For each partition, the start and end of a stretch that has no record to read."""
        self._blocked: dict[Partition, int] = {}
        """For each partition, an offset from which there is a record to read."""

    def passable(self, spans: Mapping[Partition, tuple[int, int]]) -> dict[Partition, int]:
        """Return the end of each partition that has only markers and aborted records after its
        span's start."""
        unknown = {
            partition: start
            for partition, (start, end) in spans.items()
            if self._blocked.get(partition) != start and self._passed.get(partition) != (start, end)
        }
        if unknown:
            self._peek(unknown)
        passed = ((p, self._passed.get(p), span[0]) for p, span in spans.items())
        return {p: found[1] for p, found, start in passed if found and found[0] == start}

    def _peek(self, starts: dict[Partition, int]) -> None:
        consumer = self._observer.consumer("markers", committed=True, **_PEEKING)
        deadline = time.monotonic() + _GLANCE
        consumer.assign([TopicPartition(*partition, start) for partition, start in starts.items()])
        try:
            while starts and time.monotonic() < deadline:
                for message in consumer.consume(100, 0.02):
                    partition, error = (message.topic(), message.partition()), message.error()
                    if partition not in starts:
                        continue
                    if error is None:
                        self._blocked[partition] = starts.pop(partition)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        self._passed[partition] = starts.pop(partition), offset_of(message)
        finally:
            consumer.unassign()
