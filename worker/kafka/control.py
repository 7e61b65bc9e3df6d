"""The control topic: small facts that must outlast Redis and a group's offsets.

A record's key is a JSON list whose first member is its kind, and its value is JSON too.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import msgspec

from worker.errors import ServiceError
from worker.kafka.logs import Logs
from worker.kafka.records import Output

Kind = Literal["ticket", "filled", "position", "redrive", "redriven-before", "outlines"]
Key = tuple[str | int, ...]

_Value = TypeVar("_Value")

_encode = msgspec.json.Encoder().encode


def key_of(kind: Kind, parts: Key) -> bytes:
    return _encode([kind, *parts])


def key_start(kind: Kind, *parts: str | int) -> bytes:
    """Return the prefix of all keys that begin with these parts."""
    return key_of(kind, parts)[:-1] + b","


class Control:
    def __init__(self, logs: Logs, topic: str) -> None:
        self._logs = logs
        self.topic = topic

    def record(self, kind: Kind, key: Key, value: Any) -> Output:
        """Return a record for the control topic. A value of None deletes the key."""
        encoded = None if value is None else _encode(value)
        return Output("control", self.topic, key_of(kind, key), encoded, [], partition=0)

    def table(
        self,
        kind: Kind,
        start: Key,
        shape: type[_Value],
        patience: float | None,
        pulse: Callable[[], None] = lambda: None,
    ) -> dict[Key, _Value]:
        """Return the latest committed value of each key with this start, by the rest of the key.

        It waits `patience` seconds at most for open transactions. Then it reads the whole topic,
        and calls `pulse` every so often. With no `patience` it reads uncommitted, which suits
        records that are written in no transaction.
        """
        wanted, latest = key_start(kind, *start), dict[bytes, bytes | None]()
        logs, topic = self._logs, self.topic
        end = logs.end(topic) if patience is None else logs.settled_end(topic, pulse, patience)
        for page in logs.read(topic, 0, end, committed=patience is not None):
            keyed = ((message.key() or b"", message) for message in page)
            latest.update((key, each.value()) for key, each in keyed if key.startswith(wanted))
            pulse()
        decode, skipped = msgspec.json.decode, 1 + len(start)
        try:
            return {
                tuple(decode(key)[skipped:]): decode(value, type=shape)
                for key, value in latest.items()
                if value is not None
            }
        except ValueError as error:
            raise ServiceError(f"a {kind} record on {self.topic} is damaged: {error}") from None
