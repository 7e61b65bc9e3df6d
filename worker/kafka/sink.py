"""The producer: publishes a batch's outputs and offsets together, or not at all."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import starmap
from operator import length_hint
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from worker.errors import UpdateAttributeError
from worker.kafka.clients import Clients, RetryableKafkaError, is_fatal
from worker.kafka.creation import BROKER_DEFAULT
from worker.kafka.offsets import as_offsets
from worker.kafka.records import Call, Limits, Output, Outputs, Partition, Position

_TIMEOUT = 5.0
_TRIES = 3
_GIVE_UP_AFTER = 30.0
_WARY_FOR = 60.0
_USUAL_LIMITS = {"": Limits(BROKER_DEFAULT)}
_ONE_REQUEST = {"max.in.flight.requests.per.connection": 1}
"""For a while after a refusal. A request behind a refused one is out of sequence, and the abort
then needs a new epoch, which takes the client from half a second to five."""

_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}
_RECORDS_FAULT = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_MSG_SIZE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.POLICY_VIOLATION,
}


class RecordRejected(UpdateAttributeError):
    """The broker will never take one of these records. No offset was committed."""

    def __init__(self, reason: str, record: Message | None = None) -> None:
        super().__init__(reason)
        self.record = record
        """The largest record that the broker's answer blames, as the producer reports it."""


class _Connections:
    """Stands in for the producer's logger, to learn whether a connection has broken.

    librdkafka then repeats the requests in flight without telling. The first copy may still reach
    the broker, under the same producer epoch: a late EndTxn would commit the next transaction's
    outputs without its offsets. Only the `broker` debug log reports every such break.

    A break may also be the death of the group's coordinator. A producer that has sent offsets there
    remembers it, and its next try would wait for that broker, whatever time-out it is given.
    """

    def __init__(self, clients: Clients) -> None:
        self._pass_on = clients.log
        self.broke = False

    def log(self, level: int, template: str, facility: str, *details: str) -> None:
        self.broke |= facility == "FAIL"
        self._pass_on(level, template, facility, *details)


class Sink:
    """Publishes batches. Given `commit`, it commits offsets through that after the outputs, which
    is at least once."""

    def __init__(
        self,
        clients: Clients,
        commit: Callable[[Mapping[Partition, Position]], None] | None = None,
        is_declared: Callable[[str], bool] = lambda topic: True,
        limits: Callable[[], Mapping[str, Limits]] = lambda: _USUAL_LIMITS,
    ) -> None:
        """`limits` gives those of the topics, in another mapping whenever they have changed.

        A rejection names only a topic that `is_declared`. Any other name comes from an
        expression, and so perhaps from a secret.
        """
        self._clients = clients
        self._is_declared = is_declared
        self._commit = commit
        self.is_transactional = commit is None
        self._current_limits = limits
        self._limits: Mapping[str, Limits] = {}
        self._sizes: dict[str, int] = {}
        self._producer: Producer | None = None
        self._open = False
        self._ready = False
        self._has_sent_offsets = False
        self._wary_until, self._sends_singly = 0.0, False
        self._connections = _Connections(clients)
        self._failures: list[tuple[KafkaError, Message | None]] = []
        self._held_back: tuple[Mapping[Partition, Position], Sequence[Call]] = {}, ()
        self.in_doubt = False
        """Whether the last batch may have been committed, although `commit` raised."""

    @property
    def is_wary(self) -> bool:
        """Whether the broker has lately refused a record."""
        return time.monotonic() < self._wary_until

    def _fit(self) -> None:
        """Size what is sent by the topics' limits. If that takes another producer, the open batch
        ends with `RetryableKafkaError`."""
        if (limits := self._current_limits()) is self._limits:
            return
        self._limits, before = limits, self._sizes
        self._sizes = producer_sizes(limits.values())
        if self._sizes != before:
            was_open = self._open
            self.abort()
            self.close()
            if was_open:
                raise RetryableKafkaError("a topic's size limit needs another producer")

    def connect(self) -> None:
        """Get ready to publish; raises `RetryableKafkaError` until then.

        A new producer takes over the transactional id. That settles whatever transaction the last
        one left in doubt, and fences its requests that are still on their way.
        """
        self._fit()
        self._poll()
        if self._producer is None:
            self._created, self._sends_singly = time.monotonic(), self.is_wary
            singly = _ONE_REQUEST if self._sends_singly else {}
            watch: dict[str, Any] = {"debug": "broker", "log_level": 7, "logger": self._connections}
            self._producer = self._clients.producer(
                # After librdkafka's own re-bootstrap, sending offsets can hang for good. A producer
                # that fails is replaced here, which starts from the bootstrap servers as well.
                {**self._sizes, **singly, "metadata.recovery.strategy": "none"},
                transactional=self.is_transactional,
                on_failure=self._on_failure,
                **({} if self._commit else watch),
            )
        if not self._ready and self.is_transactional:
            # Until it has a connection, it would look for its coordinator only twice a second.
            with suppress(KafkaException):
                self._producer.cluster_id(timeout=_TIMEOUT / 10)
            try:
                self._producer.init_transactions(_TIMEOUT / 2)
            except KafkaException as error:
                is_fenced = error.args[0].code() in _FENCED  # by a repair, which takes a moment
                if not is_fenced:
                    self._clients.raise_if_hopeless(error.args[0])
                if is_fenced or time.monotonic() - self._created > _GIVE_UP_AFTER:
                    self.close()
                raise RetryableKafkaError(
                    f"transactions cannot start: {error.args[0].str()}"
                ) from None
            self._poll()  # it has left its bootstrap broker, which must not count as a break later
            if self._producer is None:
                raise RetryableKafkaError("transactions cannot start: the new producer has failed")
        self._ready = True

    def send(self, calls: Sequence[Call]) -> None:
        """Add records to the open batch. The first call opens its transaction.

        This, `prepare` and `commit` raise `RecordRejected`, or `RetryableKafkaError`, after which
        the committed offsets tell what held. Either ends the batch.
        """
        self._fit()
        opening, self.in_doubt = not self._open, False
        if opening:
            if self._may_await_a_dead_broker() or self._sends_singly != self.is_wary:
                self.close()
            self.connect()
            self._failures.clear()
            self._connections.broke, self._open = False, True
        with self._ending_on_error() as producer:
            if opening and self.is_transactional:
                producer.begin_transaction()
            self._produce(producer, calls)

    def flush(self) -> None:
        """Wait until the broker has all that was sent."""
        with self._ending_on_error() as producer:
            self._flush(producer)

    def prepare(
        self, positions: Mapping[Partition, Position], membership: Any, notes: Sequence[Call] = ()
    ) -> None:
        """Give the batch its offsets and its `notes`, which are records that say what was
        committed, and wait until the broker has all that may precede the commit. Without a
        transaction, that is neither of these."""
        with self._ending_on_error() as producer:
            if self._commit:
                self._held_back = positions, notes
            else:
                self._produce(producer, notes)
                if positions:
                    self._send_offsets(producer, positions, membership)
            self._flush(producer)

    def commit(self, deadline: float = math.inf) -> None:
        """Commit the batch that has been prepared.

        Without a transaction, the offsets go out now, and then the notes. Nothing fences such a
        batch, so it sends neither after the `deadline`, when others take it for dead.
        """
        with self._ending_on_error() as producer:
            if self._commit:
                positions, notes = self._held_back
                _require_time(deadline)
                self.in_doubt = True
                if positions:
                    self._commit(positions)
                _require_time(deadline)
                self._produce(producer, notes)
                self._flush(producer)
            else:
                self.in_doubt = True
                _retrying(producer.commit_transaction)
        self.in_doubt = False
        self._end()

    def publish(self, outputs: Iterable[Output], notes: Iterable[Output] = ()) -> None:
        """Send and commit one batch that has no offsets."""
        self.send(Outputs(outputs).calls)
        self.prepare({}, None, Outputs(notes).calls)
        self.commit()

    def fence(self, transactional_id: str) -> None:
        """End another process's open transaction now, and not when it times out, if this user may.
        If that process lives, it only has to start a new producer."""
        own: dict[str, Any] = {"transactional.id": transactional_id}
        with suppress(KafkaException):
            producer = self._clients.producer({}, transactional=True, on_failure=None, **own)
            producer.init_transactions(_TIMEOUT / 2)

    def _flush(self, producer: Producer) -> None:
        """It stops at the first failure, since the records behind a refused one would be tried
        until they time out."""
        while producer.flush(0.05) and not self._failures:  # bounded by the time-out of a message
            pass
        if self._failures:
            raise KafkaException(self._failures[0][0])

    def _send_offsets(
        self, producer: Producer, positions: Mapping[Partition, Position], membership: Any
    ) -> None:
        if self._may_await_a_dead_broker():
            broke = KafkaError(KafkaError._TRANSPORT, "a connection broke", retriable=True)
            raise KafkaException(broke)
        self._has_sent_offsets = True
        _retrying(producer.send_offsets_to_transaction, as_offsets(positions), membership)

    def abort(self) -> None:
        """Abort the open batch, if there is one."""
        if self._open and self._producer is not None:
            self._abort(self._producer, KafkaError(KafkaError._BAD_MSG))
            self._end()

    @contextmanager
    def _ending_on_error(self) -> Iterator[Producer]:
        producer = self._producer
        assert producer is not None and self._open
        try:
            with _unwrapping():
                yield producer
        except KafkaException as error:
            self._abort(producer, error.args[0])
            verdict = self._verdict(error.args[0])
            self._end()
            raise verdict from None
        except RetryableKafkaError:  # from the consumer's commit
            self.abort()
            raise

    def _end(self) -> None:
        self._open = False
        self._poll()
        if self._connections.broke:
            self.close()

    def close(self) -> None:
        if self._producer is not None:
            with suppress(KafkaException), _unwrapping():
                self._producer.purge(blocking=False)
                self._producer.poll(0)
        self._producer, self._ready, self._open = None, False, False
        self._has_sent_offsets = False

    def _may_await_a_dead_broker(self) -> bool:
        self._poll()
        return self._has_sent_offsets and self._connections.broke

    def _poll(self) -> None:
        """Take the producer's reports. One that is fatal is raised from here."""
        try:
            if self._producer is not None:
                with _unwrapping():
                    self._producer.poll(0)
        except KafkaException:
            self.close()

    def _produce(self, producer: Producer, calls: Sequence[Call]) -> None:
        waiting = iter(calls)
        while length_hint(waiting):
            try:
                deque(starmap(producer.produce, waiting), maxlen=0)  # a loop that runs in C
            except BufferError:
                _produce_once_there_is_room(producer, calls[-1 - length_hint(waiting)])

    def _abort(self, producer: Producer, error: KafkaError) -> None:
        """Abort after an error, so that no part of the batch is left. That `produce()` has raised
        would not stop a commit."""
        try:
            if is_fatal(error) or error.retriable():
                self.close()
            elif self._commit:
                with _unwrapping():
                    producer.flush()
                    if self._failures:  # this raises if it has lost its brokers, perhaps for good
                        producer.list_topics(timeout=_TIMEOUT / 2)
            else:
                _retrying(producer.abort_transaction)
                self._poll()
                if self._failures:  # the abort has purged records that had sequence numbers
                    self.close()
        except KafkaException:
            self.close()

    def _verdict(self, error: KafkaError) -> RecordRejected | RetryableKafkaError:
        causes = [*self._failures, (error, None)]
        if blamed := [each for each in causes if each[0].code() in _RECORDS_FAULT]:
            # For a size, the broker blames all that were in one request.
            cause, record = max(blamed, key=lambda each: _size_of(each[1]))
            self.close()  # the producer's sequence numbers are off after a refusal
            self._wary_until = time.monotonic() + _WARY_FOR
            who = self._named_topic(record) or "Kafka"
            return RecordRejected(f"{who} refuses the record: {cause.str()}", record)
        cause, record = next((c for c in causes if c[0].code() > 0), causes[-1])
        topic = self._named_topic(causes[0][1] if record is None else record)
        return RetryableKafkaError(
            f"the batch was not published{topic and f' to {topic}'}: {self._clients.explain(cause)}"
        )

    def _named_topic(self, record: Message | None) -> str:
        topic = "" if record is None else record.topic() or ""
        return topic if self._is_declared(topic) else ""

    def _on_failure(self, error: KafkaError, message: Message) -> None:
        self._failures.append((error, message))


def _size_of(record: Message | None) -> int:
    return -1 if record is None else len(record) + len(record.key() or b"")


@contextmanager
def _unwrapping() -> Iterator[None]:
    """Unwrap the client's fatal error. If the client logs a line after it has met one, it raises
    that as the cause of a `SystemError`."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        raise (cause if isinstance(cause, KafkaException) else error) from None


def _require_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise RetryableKafkaError("the batch was not published within message.timeout.ms")


def producer_sizes(limits: Collection[Limits]) -> dict[str, int]:
    """Return the properties of a producer that writes topics with these limits."""
    smallest = min(limit.batch_bytes or limit.max_bytes for limit in limits)
    largest = min(max(limit.max_bytes for limit in limits) + 1024, 1_000_000_000)
    return {
        "message.max.bytes": max(largest, 1000),
        # The broker holds a whole batch of records against the topic's limit.
        "batch.size": max(1, min(1_000_000, smallest - 100)),
        "queue.buffering.max.kbytes": max(32_768, largest // 512),
    }


def _produce_once_there_is_room(producer: Producer, call: Call) -> None:
    while len(producer):
        producer.poll(0.01)
        with suppress(BufferError):
            return producer.produce(*call)
    raise KafkaException(KafkaError(KafkaError.MSG_SIZE_TOO_LARGE))  # for even an empty queue


def _retrying(call: Callable[..., None], *arguments: Any) -> None:
    """Repeat a transactional call while librdkafka says that it may be, a few times."""
    for _ in range(_TRIES - 1):
        try:
            return call(*arguments, _TIMEOUT)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
    return call(*arguments, _TIMEOUT)
