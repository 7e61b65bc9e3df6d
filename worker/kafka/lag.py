"""How far behind its partitions a worker is."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition

from worker.errors import WorldError
from worker.kafka.clients import Clients
from worker.kafka.observer import Observer
from worker.kafka.records import Partition

_TIMEOUT = 1.0
_TRIES = 10


class Backlog(NamedTuple):
    offset: int
    """The offset at which the group would go on: the committed one, if it has one."""
    records: int
    """The number of unread offsets, including those behind an open transaction."""
    neglected: bool
    """Whether the offset has not moved, though some records could certainly be read."""


class LagProbe:
    """Asks Kafka over clients of its own, so it can run beside the batch loop.

    The group member knows a partition's end only while it is fetching from it, and lag matters
    most when it is not.
    """

    def __init__(self, clients: Clients, from_earliest: Collection[str]) -> None:
        """A group with no offset starts at the end of each topic that is not in `from_earliest`."""
        self._clients = clients
        self._from_earliest = from_earliest
        self._consumer, self._failures = self._new_consumer(), 0
        self._observer = Observer(clients)
        self._last_offsets: dict[Partition, int] = {}
        self._first_ends: dict[Partition, int] = {}

    def measure(self, positions: Mapping[Partition, int]) -> dict[Partition, Backlog] | None:
        """What is yet to be read in each partition, or None if Kafka cannot tell just now.

        A position can be past the committed offset by the markers of the input's transactions,
        which would otherwise show as lag for ever.
        """
        self._first_ends = {p: end for p, end in self._first_ends.items() if p in positions}
        self._failures += 1
        try:
            if self._failures > _TRIES:  # its clients may have lost the brokers for good
                fresh = self._new_consumer()
                self.close()
                self._consumer, self._failures = fresh, 1
            self._consumer.poll(0)
            if not self._clients.reachable:
                self._consumer.list_topics(timeout=_TIMEOUT)
                self._clients.reachable = True
            asked = [TopicPartition(*partition) for partition in positions]
            backlogs = {
                (at.topic, at.partition): self._backlog(at, positions[at.topic, at.partition])
                for at in (self._consumer.committed(asked, _TIMEOUT) if asked else ())
            }
        except (KafkaException, WorldError):
            return None  # the client's own reports say what is wrong
        self._failures = 0
        return backlogs

    def _new_consumer(self) -> Consumer:
        # A client is told a partition's end according to its isolation level.
        return self._clients.consumer(None, **{"isolation.level": "read_uncommitted"})

    def _backlog(self, committed: TopicPartition, position: int) -> Backlog:
        partition = committed.topic, committed.partition
        start, end = self._consumer.get_watermark_offsets(committed, _TIMEOUT)
        offset = max(start, committed.offset)
        is_known = committed.offset >= 0 or committed.topic in self._from_earliest
        if not is_known:
            if partition not in self._first_ends:
                self._first_ends[partition] = self._stable_end(partition)
            offset = max(start, self._first_ends[partition])
        read = max(offset, position)
        stays, self._last_offsets[partition] = self._last_offsets.get(partition) == offset, offset
        neglected = is_known and stays and read < end and read < self._stable_end(partition)
        return Backlog(offset, max(0, end - read), neglected)

    def _stable_end(self, partition: Partition) -> int:
        return self._observer.ends([partition], _TIMEOUT, committed=True)[partition]

    def close(self) -> None:
        self._consumer.close()
        self._observer.close()
