"""The state topic: the state's own record, of which Redis holds a copy.

A record's key is the Redis key, and its value the same JSON object. A deadline is a header.
"""

import time
from collections.abc import Iterator
from contextlib import suppress

from worker.batch.servers import Servers
from worker.errors import ServiceError
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.records import Call, Message, Output, offset_of, read_headers
from worker.kafka.sink import RecordRejected
from worker.state.layout import NEVER, Reach, Value, Values

_EXPIRES, _CLOSES = "deadline", "closes"
_SMALL = 500  # bytes of key and value that any topic takes


class Changelog:
    def __init__(self, servers: Servers) -> None:
        self._servers, self._layout = servers, servers.store.layout
        self.topic = servers.settings.topics.state
        self.ids: tuple[str, ...] = ()
        """The ids of the state topic and the control topic, as of the last `refresh`."""
        self.reach = Reach(0, 0.0)
        """Whatever is sent from now on lies at or after this offset."""

    def refresh(self) -> None:
        """Look at the two topics again, and create one that is missing."""
        topics, names = self._servers.topics, (self.topic, self._servers.control.topic)
        ids = None
        with suppress(RetryableKafkaError):
            ids = topics.ids(names) if self.ids else None
        if ids is None:
            topics.provide(*names)
            ids = topics.ids(names)
        self.reach = self.reach_now()
        self.ids = tuple(ids[name] for name in names)

    def reach_now(self) -> Reach:
        now = time.time()
        return Reach(self._servers.logs.end(self.topic), now)

    def records(self, values: Values) -> list[Call]:
        """Return the state topic's records for these values. Raises `RecordRejected` if the topic
        would refuse one."""
        topic, limit, calls = self.topic, self._servers.topics.limits[self.topic].max_bytes, []
        for key, value in values.items():
            data, headers = value.data if value else None, _headers(value)
            calls.append((topic, data, key, 0, None, None, 0, headers))
            if len(data or b"") + len(key) <= _SMALL:
                continue
            if (size := Output("", topic, key, data, headers or []).size_on_wire()) > limit:
                raise RecordRejected(
                    f"a key of the state {self._layout.slot(key)[0]!r} would be {size:,} bytes, "
                    f"and the max.message.bytes of {topic} is {limit:,}"
                )
        return calls

    def read(self, start: int, end: int) -> Iterator[Values]:
        """Yield the committed records between these offsets, in pages that may be empty."""
        for page in self._servers.logs.read(self.topic, start, end):
            yield dict(map(self._parse, page))

    def _parse(self, message: Message) -> tuple[bytes, Value | None]:
        key, data = message.key() or b"", message.value()
        if not key.startswith(self._layout.states):
            raise ServiceError(
                f"the topic {self.topic} holds something else than the state of the namespace "
                f"{self._layout.namespace!r}, at offset {offset_of(message)}; name a topic of its "
                "own in topics.state"
            )
        headers = dict(read_headers(message) or ())
        times = (int(headers[name]) if headers.get(name) else None for name in (_EXPIRES, _CLOSES))
        return key, None if data is None else Value.of(data, *times)


def _headers(value: Value | None) -> dict[str, bytes] | None:
    if value is None or value.deadline == NEVER:
        return None
    at = value.closes_at
    return {_EXPIRES: b"%d" % value.deadline} if at is None else {_CLOSES: b"%d" % at}
