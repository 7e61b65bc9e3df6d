"""Builds librdkafka's clients from the settings, and listens to what they report."""

import logging
import secrets
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ClusterMetadata

from worker.config.settings import PUBLISH_TIMEOUT, Settings
from worker.errors import ServiceError, TransientError
from worker.kafka.login import NO_KERBEROS, NO_TOKEN, TOKEN_FUNCTION, Login
from worker.kafka.outages import Outages

log = logging.getLogger(__name__)
_library_log = logging.getLogger("librdkafka")

_Client = TypeVar("_Client")

_COMMON = {
    "bootstrap.servers": "localhost:9092",
    "client.id": "update-attribute",
    "reconnect.backoff.max.ms": 2000,
    "topic.metadata.refresh.interval.ms": 10_000,  # how soon a new topic or partition is seen
    # A broker that is shutting down can leave the client with an empty list of brokers.
    "metadata.recovery.rebootstrap.trigger.ms": 15_000,
    "socket.keepalive.enable": True,  # Azure drops a connection that has been idle for 4 minutes
    "log_level": 6,  # for `Clients.log`
}
_CONSUMER = {
    "auto.offset.reset": "earliest",
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 5,  # the default idles for a second whenever that queue was full
    "fetch.wait.max.ms": 100,  # a seek waits for the fetch in flight
    "fetch.error.backoff.ms": 100,
}
_FETCH_BYTES = 1_048_576 + 65_536
"""The bytes that a fetch takes from a broker. This leaves room beside one partition's megabyte."""
_SIZES = {  # from any of which the client works out the size of a fetch
    "message.max.bytes",
    "receive.message.max.bytes",
    "max.partition.fetch.bytes",
    "fetch.message.max.bytes",
    "queued.max.messages.kbytes",
}
_LOW_MEMORY = {
    "fetch.max.bytes": 8192,  # a broker sends one whole batch of records, however large
    "max.partition.fetch.bytes": 8192,
    "message.max.bytes": 8192,  # which may not be more, and limits nothing in a consumer
    "queued.min.messages": 10,
    "queued.max.messages.kbytes": 4096,
    "fetch.queue.backoff.ms": 1,
}
_CLASSIC_GROUP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
}
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    # The end of a batch sends what is left at once, and waits for it. This is short enough that
    # the broker has most of a large batch by then.
    "linger.ms": 10,
    # A transaction is refused until the last one's markers are written, a millisecond or so.
    # The default would wait 100 ms each time.
    "retry.backoff.ms": 2,
    "queue.buffering.max.kbytes": 32_768,
}
FIXED = {
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "false",
    "isolation.level": "read_committed",
}
"""Properties that the guarantees rest on, whatever the settings say."""

_OF_MEMBERS = ("group.instance.id", "group.protocol", "group.remote.assignor")
_UNREACHABLE = {KafkaError._TRANSPORT, KafkaError._RESOLVE, KafkaError._TIMED_OUT}
_PERMISSIONS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Read on input topics and Write on output topics",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on the group {group}",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
        "Write on transactional ids that start with {prefix}-"
    ),
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "IdempotentWrite on the cluster",
}
# (the error, a part of its text, what it means)
_REJECTIONS = (
    (
        KafkaError._AUTHENTICATION,
        "SASL authentication error",
        "Kafka refuses the login; check sasl.username and sasl.password",
    ),
    (
        KafkaError._AUTHENTICATION,
        "not valid in current SASL state",
        "this Kafka listener takes no SASL login; check security.protocol and the port",
    ),
    (
        KafkaError._AUTHENTICATION,
        "Unsupported SASL mechanism",
        "Kafka refuses the login; check sasl.mechanism",
    ),
    (
        KafkaError._SSL,
        "certificate verify failed",
        "Kafka's certificate is not trusted; check ssl.ca.location and the host name",
    ),
    (
        KafkaError._SSL,
        "certificate",
        "Kafka refuses the client's certificate; check ssl.certificate.location",
    ),
)
# (the state in which the broker hung up, whether the client uses TLS or SASL, who does that)
_HANG_UPS = (
    ("SSL_HANDSHAKE", "ssl", True, "a listener without TLS"),
    ("APIVERSION_QUERY", "ssl", False, "a listener that wants TLS"),
    ("UP", "sasl", False, "a listener that wants a SASL login"),
)


class RetryableKafkaError(TransientError):
    """Kafka did not do what was asked, and may later. Nothing can be assumed to have happened."""


class ForbiddenTopic(ServiceError):
    """This user may not read the topic."""


class BadProperty(ServiceError):
    """librdkafka refuses the `kafka` settings."""

    def __init__(self, message: str, name: str | None) -> None:
        super().__init__(message)
        self.name = name


class _Consumer(Consumer):
    """Unlike the client's own class, it can have a weak reference."""


def is_fatal(error: KafkaError) -> bool:
    """Whether the client is of no further use. A consumer says so by the code alone."""
    return error.fatal() or error.code() == KafkaError._FATAL


def _read_ahead(batch_records: int) -> dict[str, int]:
    """Return the properties that make the client read a little over one batch ahead, since a batch
    with state takes only what has arrived.

    The client's limit in bytes counts only values, so the ceiling is all that bounds headers.
    """
    return {"queued.min.messages": min(max(round(1.2 * batch_records), 12_000), 20_000)}


class Clients:
    """One process's clients, and what they have learnt of the cluster's health."""

    def __init__(
        self,
        settings: Settings,
        task: int = 0,
        *,
        role: str | None = None,
        low_memory: bool = False,
    ) -> None:
        """With a `role`, the transactional id is fixed, so each such process fences the last. It
        never joins the group, and the broker would refuse a commit that poses as a member's."""
        left_out = {*FIXED, *(_OF_MEMBERS if role else ())}
        self._own: dict[str, Any] = {k: v for k, v in settings.kafka.items() if k not in left_out}
        self._group = settings.group
        self.low_memory = low_memory
        """Whether the group's consumer holds as few records as it can."""
        self._read_ahead = _read_ahead(settings.batch.max_records)
        self._prefix = self._own.pop("transactional.id", settings.group)
        self._own.pop("group.id", None)
        if settings.tasks > 1 and "group.instance.id" in self._own:
            self._own["group.instance.id"] += f"-{task}"
        # Unique to the process: the group's generation fences zombies, so ids need not be stable.
        suffix = role or f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.transactional_id = f"{self._prefix}-{suffix}"
        self.address = str(self._own.get("bootstrap.servers", _COMMON["bootstrap.servers"]))
        self.reachable, self.outages = True, Outages(self.admin)
        self.rejection: str | None = None
        """Why the brokers turn this client away, if they do."""
        self._last_failure = ""
        try:
            self._login = Login(self._own)
        except ValueError as error:
            raise BadProperty(f"{TOKEN_FUNCTION}: {error}", TOKEN_FUNCTION) from None

    def admin(self) -> AdminClient:
        return self.outages.watching(self._build(AdminClient, {}))

    def member(self) -> Consumer:
        """Create the consumer that joins the group.

        It is told where each partition starts, so it needs `auto.offset.reset` only for an offset
        that is out of range. There `latest` would skip the records that retention has left.
        """
        skips = self._own.get("auto.offset.reset") in ("latest", "largest", "end")
        reset = {"auto.offset.reset": "earliest"} if skips else {}
        return self.consumer(None, **reset, **(_LOW_MEMORY if self.low_memory else {}))

    @property
    def is_static_member(self) -> bool:
        """Whether the group keeps this member's partitions for it over a restart."""
        return "group.instance.id" in self._own

    @property
    def rebalances_eagerly(self) -> bool:
        """Whether each rebalance takes all of a member's partitions, and gives it a new set."""
        return "cooperative" not in self._own.get("partition.assignment.strategy", "cooperative")

    def consumer(self, group: str | None = None, **extra: Any) -> Consumer:
        classic = self._own.get("group.protocol", "classic") == "classic"
        defaults = {**_CONSUMER, **self._read_ahead, **(_CLASSIC_GROUP if classic else {})}
        if not self._own.keys() & _SIZES:
            defaults["fetch.max.bytes"] = _FETCH_BYTES
        if classic and self._own.get("session.timeout.ms", "").isdigit():
            defaults["heartbeat.interval.ms"] = min(1000, int(self._own["session.timeout.ms"]) // 3)
        fixed = {**FIXED, "group.id": group or self._group, **extra}
        return self.outages.watching(self._build(_Consumer, defaults, fixed))

    def producer(
        self,
        defaults: Mapping[str, Any],
        *,
        transactional: bool,
        on_failure: Callable[[KafkaError, Any], None] | None,
        **fixed: Any,
    ) -> Producer:
        if on_failure:
            fixed |= {"on_delivery": on_failure, "delivery.report.only.error": True}
        if "debug" in fixed and "debug" in self._own:
            fixed["debug"] += f",{self._own['debug']}"
        # A deleted topic must not come back with the broker's default settings.
        fixed["allow.auto.create.topics"] = False
        if transactional:
            fixed.setdefault("transactional.id", self.transactional_id)
        time_limit = "transaction.timeout.ms" if transactional else "message.timeout.ms"
        return self._build(
            Producer, {**_PRODUCER, time_limit: 1000 * PUBLISH_TIMEOUT, **defaults}, fixed
        )

    def check(self, *, transactional: bool) -> None:
        """Raise `BadProperty` if either client would refuse the settings. Connects to nothing."""
        offline: dict[str, Any] = {"bootstrap.servers": "", "log_level": 0}
        for variant in self._login.offline():
            variant.update(offline)
            self.consumer(**variant).close()
            self.producer({}, transactional=transactional, on_failure=print, **variant)

    def metadata(self, client: AdminClient | Consumer, topic: str | None = None) -> ClusterMetadata:
        """Fetch the cluster's metadata. Raises `ServiceError` if the brokers turn the client away,
        and `RetryableKafkaError` if none answers.

        It polls the client, so a consumer must have no partitions yet.
        """
        for timeout in (0.2, 2.0, 5.0):  # briefly at first, so that a refusal is told at once
            try:
                return client.list_topics(topic, timeout=timeout)
            except KafkaException as error:
                cause = error.args[0].str()
            client.poll(0)
            if self.rejection:
                raise ServiceError(self.rejection)
            if not self.reachable and timeout > 1:
                break
        raise RetryableKafkaError(
            f"cannot reach Kafka at {self.address}: {self._suspicion() or cause}"
        )

    def log(self, level: int, template: str, facility: str, *parts: str) -> None:
        """Takes librdkafka's log, the only place where it tells of a broker that hangs up."""
        if facility == "FAIL" and level > logging.DEBUG:
            self._last_failure = parts[-1].partition("]: ")[2]
        # Unless it is asked for, the rest repeats what reaches `_on_error`.
        if level >= logging.CRITICAL or "debug" in self._own or "log_level" in self._own:
            _library_log.log(min(level, logging.ERROR), template, facility, *parts)

    def explain(self, error: KafkaError) -> str:
        """Return the error in words, with the right that is missing if that is the cause."""
        text = error.str() or error.name()
        if needed := _PERMISSIONS.get(error.code()):
            needed = needed.format(group=self._group, prefix=self._prefix)
            return f"a Kafka permission is missing: {text}; this user needs {needed}"
        return text

    def raise_if_hopeless(self, error: KafkaError, topic: str | None = None) -> None:
        """Raise `ServiceError` if waiting cannot help. A `topic` is one that the client reads as no
        group's member, although it looks for a group's coordinator unasked."""
        if topic and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            needed = f"Read on the topic {topic}"
            raise ForbiddenTopic(f"a Kafka permission is missing: this user needs {needed}")
        if topic and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return
        if error.code() in _PERMISSIONS or is_fatal(error):
            raise ServiceError(self.explain(error))

    @contextmanager
    def asking(self, action: str, topic: str | None = None) -> Iterator[None]:
        """Turn the client's error into a `RetryableKafkaError`, unless it is hopeless."""
        try:
            yield
        except KafkaException as error:
            self.raise_if_hopeless(error.args[0], topic)
            cause = self.explain(error.args[0])
            raise RetryableKafkaError(f"Kafka did not {action}: {cause}") from None

    def _build(
        self,
        client: Callable[[dict[str, Any]], _Client],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any] | None = None,
    ) -> _Client:
        verbose = {"log_level": 7} if "debug" in self._own else {}
        hooks: dict[str, Any] = {"error_cb": self._on_error, "logger": self}
        if TOKEN_FUNCTION not in (fixed or {}):
            hooks |= self._login.hooks()
        try:
            return client({**_COMMON, **verbose, **defaults, **self._own, **hooks, **(fixed or {})})
        except (KafkaException, TypeError, ValueError) as error:
            text = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            if "No provider for SASL mechanism GSSAPI" in text:
                text = NO_KERBEROS
            named = max((name for name in self._own if name in text), key=len, default=None)
            raise BadProperty(f"the Kafka client refuses its settings: {text}", named) from None

    def _on_error(self, error: KafkaError) -> None:
        code, text = error.code(), error.str()
        if code == KafkaError._ALL_BROKERS_DOWN:
            self.reachable = False
            self.outages.note()
        elif meaning := self._refusal(code, text):
            self.rejection = f"{meaning}: {text}"
            log.error("%s", self.rejection)
        elif code == KafkaError._AUTHENTICATION and NO_TOKEN in text:
            self._last_failure = text
            log.warning("waiting for a token; if this lasts, check the client's secret: %s", text)
        elif code in _UNREACHABLE:
            log.warning("cannot reach Kafka at %s, waiting: %s", self.address, text)
        else:
            log.warning("Kafka reports: %s", self.explain(error))

    def _refusal(self, code: int, text: str) -> str | None:
        if code == KafkaError._AUTHENTICATION and (meaning := self._login.refusal(text)):
            return meaning
        return next((m for c, part, m in _REJECTIONS if c == code and part in text), None)

    def _suspicion(self) -> str:
        """Return a guess at why the brokers hang up. A proxy whose broker is down hangs up too, so
        this is never a reason to stop waiting."""
        failure = self._last_failure
        protocol = self._own.get("security.protocol", "plaintext")
        for state, layer, used, culprit in _HANG_UPS:
            hung_up = "Disconnected" in failure and f"in state {state}" in failure
            if hung_up and (layer in protocol.lower()) == used:
                return (
                    f"the broker hangs up, as {culprit} does; "
                    f"check security.protocol, which is {protocol}, and the port"
                )
        # The client connects only once it has a token, and is silent on that for the best part
        # of a minute.
        if not failure and self._login.is_oidc:
            return "it may be waiting for a token from sasl.oauthbearer.token.endpoint.url"
        return failure
