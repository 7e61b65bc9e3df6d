"""Reads stretches of one topic for a person at a terminal, without joining a group."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import TopicMetadata

from worker.errors import ServiceError
from worker.kafka.builtin import is_built_in
from worker.kafka.clients import Clients
from worker.kafka.offsets import as_offsets, checked
from worker.kafka.records import Message, Partition, Position
from worker.kafka.spans import READING, read_span

_TIMEOUT = 30.0  # long enough for the broker to abort the transaction of a run that was killed
_PROPERTIES: dict[str, Any] = {
    **READING,
    "auto.offset.reset": "earliest",
    "allow.auto.create.topics": False,
}


class NoSuchTopic(ServiceError):
    pass


class TopicReader:
    """Reads one topic. It needs only the right to Read it, and the group's rights only for the
    group's offsets."""

    def __init__(self, clients: Clients, topic: str, *, uncommitted: bool = False) -> None:
        """Raises `NoSuchTopic`. With `uncommitted`, open transactions do not end its spans."""
        self.topic = topic
        self._clients = clients
        level = {"isolation.level": "read_uncommitted"} if uncommitted else {}
        self._consumer = clients.consumer(None, **_PROPERTIES, **level)
        try:
            cluster = clients.metadata(self._consumer, topic)
            self.partitions = self._partitions_of(cluster.topics[topic])
            self._searches_by_time = not is_built_in(cluster)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._consumer.close()

    def spans(self) -> dict[int, range]:
        """Return each partition's offsets, from the oldest kept to the first open transaction."""
        with self._clients.asking(f"say where {self.topic} ends", self.topic):
            ends = self._consumer.get_watermark_offsets
            return {
                p: range(*ends(TopicPartition(self.topic, p), _TIMEOUT)) for p in self.partitions
            }

    def offsets_since(self, millis: int) -> dict[int, int]:
        """The first offset with this timestamp or a later one, in each partition that has one.

        The demo's broker would say that none has, so there it is each partition's start.
        """
        if not self._searches_by_time:
            return {partition: span.start for partition, span in self.spans().items()}
        asked = [TopicPartition(self.topic, partition, millis) for partition in self.partitions]
        with self._clients.asking(f"search {self.topic} by time", self.topic):
            found = checked(self._consumer.offsets_for_times(asked, _TIMEOUT))
        return {at.partition: at.offset for at in found if at.offset >= 0}

    def follow(self, starts: Mapping[int, int]) -> None:
        """Have `arrived` give what is committed from these offsets on."""
        self._consumer.assign([TopicPartition(self.topic, *start) for start in starts.items()])

    def arrived(self, seconds: float) -> list[Message]:
        messages = self._consumer.consume(500, seconds)
        for error in filter(None, map(Message.error, messages)):
            self._clients.raise_if_hopeless(error, self.topic)
        return [message for message in messages if not message.error()]

    def read(self, partition: int, span: range) -> Iterator[list[Message]]:
        """The committed records at these offsets, a few hundred at a time."""
        at = self.topic, partition
        return filter(None, read_span(self._clients, self._consumer, at, span, 500, False))

    def committed(self) -> dict[int, Position]:
        """The group's place in each partition, once no open transaction can change it."""
        with self._clients.asking("read the committed offsets", self.topic):
            found = checked(self._committed())
        return {at.partition: Position(max(at.offset, 0), at.metadata or "") for at in found}

    def commit(self, positions: Mapping[Partition, Position]) -> None:
        with self._clients.asking("commit offsets", self.topic):
            self._consumer.commit(offsets=as_offsets(positions), asynchronous=False)

    def membership(self) -> Any:
        """What a transaction needs to commit this group's offsets."""
        return self._consumer.consumer_group_metadata()

    def _partitions_of(self, found: TopicMetadata) -> list[int]:
        if found.error:
            self._clients.raise_if_hopeless(found.error, self.topic)
        if not found.partitions:
            raise NoSuchTopic(f"there is no topic {self.topic}")
        return sorted(found.partitions)

    def _committed(self) -> list[TopicPartition]:
        asked = [TopicPartition(self.topic, partition) for partition in self.partitions]
        if not self._consumer.assignment():  # or the poll would swallow a record
            with suppress(KafkaException):
                return self._consumer.committed(asked, 2.0)
            # A refusal of the group reaches only the poll, while the request just times out.
            if (report := self._consumer.poll(0)) is not None:
                raise KafkaException(report.error())
        return self._consumer.committed(asked, _TIMEOUT)
