"""Reads the records between two offsets of a partition."""

import time
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaError, TopicPartition

from worker.kafka.clients import Clients, RetryableKafkaError
from worker.kafka.records import Message, Partition, offset_of

READING = {"enable.partition.eof": True, "fetch.wait.max.ms": 20}
"""What such a consumer needs. Each span waits for the fetch that the last one left in flight."""

_PATIENCE = 15.0


def read_span(
    clients: Clients, consumer: Consumer, partition: Partition, span: range, most: int, exists: bool
) -> Iterator[list[Message]]:
    """Yield the records in pages of `most` at most, which may be empty.

    If the whole span `exists`, an earlier end is that of a broker which lags, and is waited out.
    """
    if not span:
        return
    consumer.assign([TopicPartition(*partition, span.start)])
    at, heard = span.start, time.monotonic()
    while at < span.stop:
        page, before = [], at
        for message in consumer.consume(most, 0.005):
            if (error := message.error()) is None:
                at = max(at, offset_of(message) + 1)
                if at <= span.stop:
                    page.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                at = max(at, offset_of(message) if exists else span.stop)
            else:
                clients.raise_if_hopeless(error, partition[0])
        if at == before and time.monotonic() - heard > _PATIENCE:
            stopped = f"Kafka at {clients.address} has stopped sending {partition[0]}"
            raise RetryableKafkaError(stopped)
        yield page
        heard = heard if at == before else time.monotonic()
    consumer.unassign()
