"""The control topic's record of how a group's rules keep their state.

It is written in no transaction and read uncommitted, so a start never waits for a transaction that
a dead worker has left open.
"""

from contextlib import closing
from typing import Generic, TypeVar

from worker.config.settings import Settings
from worker.errors import ServiceError
from worker.kafka.clients import Clients
from worker.kafka.control import Control
from worker.kafka.logs import Logs
from worker.kafka.observer import Observer
from worker.kafka.sink import RecordRejected, Sink

_Value = TypeVar("_Value")


class OutlineRecord(Generic[_Value]):
    """It serves any thread, one at a time, since each call has clients of its own. Each raises
    `RetryableKafkaError` if Kafka does not answer."""

    def __init__(self, settings: Settings, clients: Clients, shape: type[_Value]) -> None:
        self._observer, self._shape = Observer(clients), shape
        self._control = Control(Logs(self._observer), settings.topics.control)
        self._key = settings.namespace, settings.group

    def read(self) -> _Value | None:
        with closing(self._observer):
            table = self._control.table("outlines", self._key[:1], self._shape, None)
        return table.get(self._key[1:])

    def write(self, value: _Value) -> None:
        with closing(Sink(self._observer.clients, commit=lambda positions: None)) as sink:
            try:
                sink.publish([self._control.record("outlines", self._key, value)])
            except RecordRejected as rejection:
                raise ServiceError(f"cannot note the rules' states: {rejection}") from None
