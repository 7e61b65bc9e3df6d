"""Reads the worker's own compacted topics, each of which has its records in one partition."""

import math
import time
from collections.abc import Callable, Iterator

from confluent_kafka import Consumer, KafkaError, TopicPartition

from worker.kafka.clients import RetryableKafkaError
from worker.kafka.observer import Observer
from worker.kafka.records import Message, offset_of

_TIMEOUT = 5.0
_PAGE = 5000
_FOLLOWING = {"enable.partition.eof": True}
_READING = {**_FOLLOWING, "fetch.wait.max.ms": 20}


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
        if start >= end:
            return
        consumer = self._observer.consumer("log", committed=committed, **_READING)
        heard = time.monotonic()
        consumer.assign([TopicPartition(topic, 0, start)])
        try:
            while start < end:
                page, before = [], start
                for message in consumer.consume(_PAGE, 0.02):
                    if not message.error():
                        start = offset_of(message) + 1
                        if start <= end:
                            page.append(message)
                    elif self._is_end(message):
                        start = max(start, offset_of(message))
                if start == before and time.monotonic() - heard > 3 * _TIMEOUT:
                    raise RetryableKafkaError(f"Kafka has stopped sending {topic}")
                yield page
                heard = heard if start == before else time.monotonic()
        finally:
            consumer.unassign()

    def follow(self, topic: str, start: int) -> None:
        """Have `arrived` give the records from this offset on, committed or not."""
        self._tail.assign([TopicPartition(topic, 0, start)])
        self.followed = start

    def arrived(self, seconds: float = 0.0) -> list[Message]:
        """Return the records that have come since the last call. It waits for `seconds` only if
        none has."""
        messages = self._tail.consume(1, seconds)
        messages += self._tail.consume(_PAGE, 0) if messages else ()
        for message in messages:
            if not message.error() or self._is_end(message):
                self.followed = offset_of(message) + (not message.error())
        return [message for message in messages if not message.error()]

    @property
    def _tail(self) -> Consumer:
        return self._observer.consumer("tail", committed=False, **_FOLLOWING)

    def _is_end(self, report: Message) -> bool:
        """Whether a report says that the end is reached. It raises for one that is hopeless."""
        error = report.error()
        assert error is not None
        if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # it looks for one unasked
            self._observer.clients.raise_if_hopeless(error, report.topic())
        return error.code() == KafkaError._PARTITION_EOF
