"""Tickets: how a batch finds out that its Redis lacks another batch.

After a failover, a restore or a flush, or with two primaries, Redis may have forgotten a batch or
never have seen it. Every batch therefore makes itself known to Redis when it takes its locks, and
then puts a ticket with its id on the control topic. Kafka gives the tickets one order. A batch may
commit only if its Redis knows every ticket up to its own, so of two batches that did not see each
other, the later one finds out.

Compaction keeps the last ticket of each key. A process uses one key for as long as it has read all
its own tickets back, and locks only in a Redis that knows them. So if that last ticket is known,
those that were removed are too.
"""

import secrets
import time
from collections import deque
from collections.abc import Callable

import msgspec

from worker.batch.servers import Servers
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.control import key_start
from worker.kafka.records import Outputs, offset_of
from worker.state.layout import Status
from worker.state.snapshot import Snapshot

_PATIENCE = 15.0

_decode = msgspec.json.Decoder(str).decode


class Tickets:
    """Follows the control topic, whether its transactions commit or not."""

    def __init__(self, servers: Servers) -> None:
        self._servers, self._logs, self._topic = servers, servers.logs, servers.control.topic
        self._start = key_start("ticket", servers.settings.namespace)
        self._key = secrets.token_hex(8)
        self._unread: str | None = None
        """This process's last batch, until its ticket has been read back."""
        self._status: Status | None = None
        """The status of the Redis from which `_checked` was last taken."""
        self._checked = 0
        """The highest offset below which some Redis had accounted for all tickets."""
        self._unaccounted: deque[tuple[int, str]] = deque()
        """The offset and the batch of each ticket that has been read from `_checked` on."""

    def catch_up(self, seconds: float = 0.0) -> None:
        """Read the tickets that have arrived. They can be compared only with a later read of
        Redis."""
        while self._status and (arrived := self._logs.arrived(self._topic, seconds)):
            seconds = 0.0
            for message in arrived:
                is_ticket = (message.key() or b"").startswith(self._start)
                if is_ticket and offset_of(message) >= self._checked:
                    batch = _decode(message.value() or b"")
                    self._unaccounted.append((offset_of(message), batch))
                    self._unread = None if batch == self._unread else self._unread

    def catch_up_to_end(self) -> None:
        """Take in every ticket that the topic has now."""
        end = self._logs.end(self._topic)
        self._catch_up_until(lambda: self._logs.followed >= end, _PATIENCE)

    def _catch_up_until(self, is_enough: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_enough():
            if time.monotonic() > deadline:
                raise RetryableKafkaError(f"Kafka has stopped sending {self._topic}")
            self.catch_up(0.02)

    def are_known(self, found: Snapshot, up_to: float = float("inf")) -> bool:
        """Whether this open Redis accounts for every ticket that has been read, up to an offset."""
        assert found.status
        went_back = found.checked < self._checked
        if went_back and found.status == self._status:
            return False
        if went_back or not self._status or found.status.topics != self._status.topics:
            # As a new process would. A repair goes back if the topic has lost its last records.
            self._logs.follow(self._topic, found.checked)
            self._key = secrets.token_hex(8)
            self._unaccounted.clear()
        self._status, self._checked = found.status, found.checked
        while self._unaccounted and self._unaccounted[0][0] < self._checked:
            self._unaccounted.popleft()
        return all(batch in found.known for offset, batch in self._unaccounted if offset <= up_to)

    def send(self, batch: str) -> None:
        """Open the transaction with a ticket."""
        servers = self._servers
        if self._unread:
            self._key = secrets.token_hex(8)
        self._unread = batch
        ticket = servers.control.record("ticket", (servers.settings.namespace, self._key), batch)
        servers.sink.send(Outputs([ticket]).calls)

    def read_back(self) -> list[tuple[int, str]]:
        """Read the topic up to the ticket that was sent last. Return those that are unaccounted
        for, which end with that one."""
        own = self._unread
        self._servers.sink.flush()
        self._catch_up_until(lambda: not self._unread, self._servers.settings.publish_timeout / 2)
        tickets = list(self._unaccounted)
        return tickets[: [batch for _, batch in tickets].index(str(own)) + 1]
