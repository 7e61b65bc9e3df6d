"""A group's member with no worker around it."""

import contextlib

from worker.batch.servers import Servers
from worker.config.settings import Settings
from worker.kafka.clients import Clients
from worker.kafka.positions import marked
from worker.kafka.source import Source


def member(closing, topic, properties, **options):
    """A `Source`, which the exit stack closes. It commits where a partition starts directly."""
    kafka = {name: str(value) for name, value in properties.items()}
    settings = Settings(rules="r", topics={"input": topic}, kafka=kafka)
    servers = closing.enter_context(contextlib.closing(Servers(settings, Clients(settings))))
    if kafka["bootstrap.servers"]:
        servers.topics.provide(settings.topics.control)

    def start_at(offsets):
        source.commit({partition: marked(offset) for partition, offset in offsets.items()})

    source = Source(
        servers.observer,
        settings,
        lambda gone: None,
        positions=servers.positions,
        start_at=start_at,
        **options,
    )
    return closing.enter_context(contextlib.closing(source))
