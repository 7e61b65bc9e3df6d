"""What the parts of one process share: its clients of Kafka and Redis, and its metrics."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property

from worker.config.settings import Settings
from worker.kafka.clients import Clients
from worker.kafka.control import Control
from worker.kafka.logs import Logs
from worker.kafka.observer import Observer
from worker.kafka.positions import Positions
from worker.kafka.records import Partition, Position
from worker.kafka.sink import Sink
from worker.kafka.topics import OutputTopics
from worker.metrics.instruments import Metrics
from worker.state.store import Store


class Servers(ExitStack):
    def __init__(
        self,
        settings: Settings,
        clients: Clients,
        commit: Callable[[Mapping[Partition, Position]], None] = lambda positions: None,
    ) -> None:
        """`commit` commits offsets under `at_least_once`, where no transaction does."""
        super().__init__()
        self.settings, self.clients = settings, clients
        self.metrics = Metrics(settings.consumed_topics)
        self.process = secrets.token_hex(6)
        """The id of this process, with which the id of each of its batches begins."""
        self.topics = topics = OutputTopics(clients, settings)
        self.observer = self.enter_context(closing(Observer(clients)))
        plainly = None if settings.guarantee == "exactly_once" else commit
        self.sink = Sink(clients, plainly, topics.is_declared, lambda: topics.limits)
        self.callback(self.sink.close)
        self.logs = Logs(self.observer)
        self.control = Control(self.logs, settings.topics.control)
        self.positions = Positions(self.control, self.topics, self.observer, settings)

    @cached_property
    def store(self) -> Store:
        assert self.settings.redis
        return self.enter_context(closing(Store(self.settings.redis, self.settings.namespace)))
