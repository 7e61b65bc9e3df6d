"""Finds a client that has not outlived an outage.

A broker that is shutting down can give an empty list of brokers. librdkafka may then drop even the
bootstrap servers, and never look for them again. Only a new client helps.
"""

import math
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.admin import AdminClient

SETTLED_AFTER = 20.0
"""The seconds after an outage by which a sound client has found the brokers again."""

_TIMEOUT = 5.0

_Client = TypeVar("_Client", AdminClient, Consumer)


class Outages:
    def __init__(self, new_client: Callable[[], AdminClient]) -> None:
        self._new_client, self._thread = new_client, threading.get_ident()
        self._watched: weakref.WeakSet[AdminClient | Consumer] = weakref.WeakSet()
        self._look_at = math.inf

    def watching(self, client: _Client) -> _Client:
        """Watch the client, if it is this thread's. Another could close its own at any moment."""
        if threading.get_ident() == self._thread:
            self._watched.add(client)
        return client

    def note(self) -> None:
        """Note that a client has no broker just now."""
        self._look_at = time.monotonic() + SETTLED_AFTER

    def has_lost_client(self) -> bool:
        """Whether Kafka answers a new client, but not one from before. It asks only after an
        outage, until all have answered."""
        if time.monotonic() < self._look_at:
            return False
        self.note()
        if not _is_sound(new := self._new_client()):
            return False
        if all(map(_is_sound, list(self._watched))):
            self._look_at = math.inf
            return False
        return _is_sound(new)  # or else the next outage has begun


def _is_sound(client: AdminClient | Consumer) -> bool:
    try:
        with suppress(RuntimeError):  # it has been closed
            client.list_topics(timeout=_TIMEOUT)
    except KafkaException:
        return False
    return True
