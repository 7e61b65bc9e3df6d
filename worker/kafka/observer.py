"""Where partitions end and where groups stand, for one who is no group's member."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from worker.kafka.clients import Clients
from worker.kafka.offsets import as_positions, end_offsets
from worker.kafka.records import Partition, Position

_TIMEOUT = 2.0
_LEADERLESS = {KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE}


class Observer:
    """Keeps the consumers that one thread needs beside the group's member. Each method raises
    `RetryableKafkaError` if Kafka does not answer."""

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._consumers: dict[tuple[str, bool], Consumer] = {}

    def close(self) -> None:
        while self._consumers:
            self._consumers.popitem()[1].close()

    def consumer(self, role: str, *, committed: bool, **properties: Any) -> Consumer:
        """Return the consumer that has this role, and create it on first use. A request waits
        behind its connection's fetch, so those that read and those that ask have different roles.
        """
        if (role, committed) not in self._consumers:
            self._consumers[role, committed] = self.clients.consumer(
                error_cb=lambda _: None,  # the member reports the same errors, and in good time
                **{"isolation.level": "read_committed" if committed else "read_uncommitted"},
                **{"auto.offset.reset": "earliest", **properties},
            )
        return self._consumers[role, committed]

    def ends(
        self, partitions: Collection[Partition], timeout: float = _TIMEOUT, *, committed: bool
    ) -> dict[Partition, int]:
        """Return each partition's offset after the last record. The `committed` end lies before any
        transaction that is still open."""
        consumer, deadline = self.consumer("ends", committed=committed), time.monotonic() + timeout
        topics = ", ".join(sorted({topic for topic, _ in partitions}))
        with self.clients.asking(f"say where {topics} ends", topics):
            while True:
                consumer.poll(0)  # which also renews a login's token
                try:
                    return end_offsets(consumer, partitions, timeout)
                except KafkaException as error:  # a new topic takes a moment to get its leader
                    if error.args[0].code() not in _LEADERLESS or time.monotonic() > deadline:
                        raise
                time.sleep(0.05)

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, Position]:
        """Return the group's last commits. It waits for no open transaction, since a busy group
        always has one."""
        consumer = self.consumer(f"of {group}", committed=False, group=group)
        with self.clients.asking(f"tell the offsets of the group {group}"):
            try:
                asked = [TopicPartition(*partition) for partition in partitions]
                return as_positions(consumer.committed(asked, _TIMEOUT)) if asked else {}
            except KafkaException as error:
                # A refusal of the group reaches only the poll, while the request just times out.
                report = consumer.poll(0)
                raise KafkaException((report and report.error()) or error.args[0]) from None

    def has_members(self, group: str) -> bool:
        """Whether the group has members. It is False if the broker will not say."""
        admin = self.clients.admin()
        with suppress(KafkaException):
            asked = admin.describe_consumer_groups([group], request_timeout=_TIMEOUT)
            return bool(asked[group].result().members)
        return False
