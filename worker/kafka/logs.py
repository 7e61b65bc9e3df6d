"""Reads the worker's own compacted topics, each of which has its records in one partition."""

import math
import time
from collections.abc import Callable, Iterator

from confluent_kafka import Consumer, KafkaError, TopicPartition

from worker.kafka.clients import RetryableKafkaError
from worker.kafka.observer import Observer
from worker.kafka.records import Message, offset_of
from worker.kafka.spans import READING, read_span

_TIMEOUT = 5.0
_PAGE = 5000


class Logs:
    """Each method raises `RetryableKafkaError` if Kafka does not answer."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.followed = 0
        """The offset up to which `arrived` has given all records."""

    def end(self, topic: str, *, committed: bool = False) -> int:
        """The offset after the last record. The `committed` end lies before any transaction that is
        still open."""
        return self._observer.ends([(topic, 0)], _TIMEOUT, committed=committed)[topic, 0]

    def settled_end(
        self, topic: str, pulse: Callable[[], None] = lambda: None, patience: float = math.inf
    ) -> int:
        """The topic's present end, once every transaction before it has ended. It waits for so
        many seconds at most, and keeps calling `pulse` meanwhile."""
        end, deadline = self.end(topic), time.monotonic() + patience
        while self.end(topic, committed=True) < end:
            if time.monotonic() > deadline:
                raise RetryableKafkaError(f"{topic} is held up by an open transaction")
            pulse()
            time.sleep(0.01)
        return end

    def read(
        self, topic: str, start: int, end: int, *, committed: bool = True
    ) -> Iterator[list[Message]]:
        """The committed records from `start` to a `settled_end`, or else all records up to any end,
        in pages that may be empty."""
        consumer = self._observer.consumer("log", committed=committed, **READING)
        span = range(start, end)
        try:
            yield from read_span(self._observer.clients, consumer, (topic, 0), span, _PAGE, True)
        finally:  # a repair that is broken off must not go on fetching
            consumer.unassign()

    def follow(self, topic: str, start: int) -> None:
        """Have `arrived` give the records from this offset on, committed or not."""
        self._tail.assign([TopicPartition(topic, 0, start)])
        self.followed = start

    def arrived(self, topic: str, seconds: float) -> list[Message]:
        """Return the records that have come since the last call. It waits for `seconds` only if
        none has."""
        messages = self._tail.consume(1, seconds)
        messages += self._tail.consume(_PAGE, 0) if messages else ()
        for message in messages:
            if (error := message.error()) is None or error.code() == KafkaError._PARTITION_EOF:
                self.followed = offset_of(message) + (error is None)
            else:
                self._observer.clients.raise_if_hopeless(error, topic)
        return [message for message in messages if not message.error()]

    @property
    def _tail(self) -> Consumer:
        return self._observer.consumer("tail", committed=False, **{"enable.partition.eof": True})
