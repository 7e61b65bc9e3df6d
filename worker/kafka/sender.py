"""Puts records on a topic for a person at a terminal."""

from collections.abc import Callable, Iterable
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from worker.errors import ServiceError
from worker.kafka.clients import Clients
from worker.kafka.records import Limits, Message, Output
from worker.kafka.sink import producer_sizes


def send(
    clients: Clients,
    outputs: Iterable[Output],
    limits: Limits,
    on_stored: Callable[[int, Message], None],
) -> None:
    """Send the records. `on_stored` gets each record's index and its place. Raises `ServiceError`
    at the first record that the broker refuses, once the others on their way have settled."""
    errors: list[KafkaError] = []

    def settled(index: int, error: KafkaError | None, message: Message) -> None:
        if error:
            errors.append(error)
        else:
            on_stored(index, message)

    producer = clients.producer(producer_sizes([limits]), transactional=False, on_failure=None)
    try:
        for index, output in enumerate(outputs):
            _produce(producer, output, partial(settled, index))
            if errors:
                break
        producer.flush()  # bounded by message.timeout.ms
    except KafkaException as error:
        errors.append(error.args[0])
    if errors:
        raise ServiceError(f"Kafka did not take a record: {clients.explain(errors[0])}")


def _produce(
    producer: Producer, output: Output, settled: Callable[[KafkaError | None, Message], None]
) -> None:
    while True:
        try:
            producer.produce(
                output.topic,
                output.value,
                output.key,
                on_delivery=settled,
                timestamp=output.timestamp,
                headers=output.headers,
            )
        except BufferError:
            producer.poll(0.05)
        else:
            producer.poll(0)
            return
