"""Takes over what releases 0.1 and 0.2 have stored, which is formats 1 and 2.

They wrote Redis first. A *journal* for each input partition held the results of the records that
were counted and perhaps not yet published, and each commit's metadata had a *stamp* that tied it to
its journal. The state itself needs nothing from here but its expiry: the first repair copies it to
the state topic, as it does for any topic that is new.

Every step can be repeated, so a worker may be killed at any point of it.
"""

import base64
import logging
import re
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from itertools import accumulate, chain
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from worker.batch.delivery import Delivery
from worker.batch.servers import Servers
from worker.errors import ServiceError, TransientError
from worker.kafka.clients import Clients
from worker.kafka.positions import is_marked
from worker.kafka.reader import TopicReader
from worker.kafka.records import Partition, Position, offset_of
from worker.kafka.redrives import RedriveProgress, Redrives
from worker.pipeline import Failed, Outcome, Pipeline
from worker.pipeline.outcomes import outcome_of
from worker.rules import Change
from worker.state.layout import FORMAT, Value, Values, decode_variables, escaped, foreign_content
from worker.state.store import Store

log = logging.getLogger(__name__)

_STAMP = re.compile(r"([0-9a-f]+)(?:x([0-9a-f]{8})x([1-9][0-9]{0,18}))?")
_NOT_COUNTED = Failed("the journal of the earlier release has no result for it")


class StillRunning(TransientError):
    """Workers of an earlier release still count."""


class Lost(ServiceError):
    """Redis has lost counts that an earlier release has published."""


class _Stamp(NamedTuple):
    incarnation: str
    """The id of one unbroken pass through a partition. Entries of another pass match no record."""
    namespace: str | None
    sequence: int
    """How many writes Redis had acknowledged for the partition."""

    def position(self, offset: int, *_: object) -> Position:
        """Keep the stamp, in a commit that may leave a part of the journal unpublished."""
        return Position(offset, f"{self.incarnation}@{offset}")


class _JournalEntry(msgspec.Struct, array_like=True):
    offsets: list[int]
    outcomes: list[list[Change] | str]


def run(servers: Servers, pipeline: Pipeline, copy_state: Callable[[], object]) -> None:
    """Before a worker joins its group: publish what the group's journals hold, and remove them."""
    commits = _commits(servers)
    if not all(map(is_marked, commits.values())):
        _copy_redrives(servers)
    if not (servers.settings.redis and commits):
        return
    store = servers.store
    if stamped := {topic for (topic, _), at in commits.items() if _stamp_of(at)}:
        _require_no_members(servers, [servers.settings.group])
        require_at_rest(servers)
        copy_state()
        for topic in sorted(stamped):
            _publish_journals(servers, topic, pipeline)
        log.info("took over what the earlier release had stored")
    keys = [_key(servers, kind, p) for kind in (b"journal", b"sequence") for p in commits]
    store.read(("DEL", *keys, store.layout.prefix + b"inputs"))


def require_at_rest(servers: Servers) -> None:
    """Raise `StillRunning` or `Lost` if what an earlier release has left cannot be taken over as it
    is. In format 3 neither can be."""
    store, prefix = servers.store, servers.store.layout.prefix
    names = b"format", b"loss", b"baseline", b"state:\xffmoved"
    stored_format, loss, *baselines = store.read(("MGET", *(prefix + n for n in names)))[0]
    if store.layout.known_format(stored_format) == FORMAT:
        return
    journals = list(chain.from_iterable(store.scan(prefix + b"journal:")))
    groups = {key.removeprefix(prefix).split(b":")[1].decode() for key in journals}
    _require_no_members(servers, sorted(map(unquote, groups)))

    # Redis is read before Kafka, since another worker's upgrade removes the stamps first.
    partitions = servers.topics.partitions_consumed()
    keys = [_key(servers, b"sequence", partition) for partition in partitions]
    [sequences] = store.read(("MGET", *keys)) if keys else [[]]
    accepted, commits = max(map(_number, baselines)), _commits(servers)
    digest = sha256(store.layout.namespace.encode()).hexdigest()[:8]
    for partition, stored in zip(partitions, sequences, strict=True):
        stamp = _stamp_of(commits[partition]) if partition in commits else None
        if stamp and stamp.namespace == digest and stamp.sequence > max(accepted, _number(stored)):
            loss = b"found"
    if loss:
        raise Lost(
            f"Redis has lost counts that an earlier release published in the namespace "
            f"{store.layout.namespace!r}. Restore Redis, or mend the state and run `state "
            "accept-loss` with that release, and then start this one"
        )


def values_with_expiry(store: Store, keys: Sequence[bytes]) -> Values:
    """Return these state keys' values, whose deadline may still be an expiry in Redis."""
    keys = [key for key in keys if not key.endswith(b":\xffmoved")]
    left = store.link.call(*(("PTTL", key) for key in keys)) if keys else []
    now, values = time.time_ns() // 1_000_000, store.values(keys)
    for (key, value), millis in zip(values.items(), left, strict=True):
        if value is None and millis == -1:
            raise foreign_content(key, "it is not a string")
        if value:
            decode_variables(key, value.data)
            values[key] = Value(value.data, now + millis if millis >= 0 else value.deadline)
    return {key: value for key, value in values.items() if value}


def redrives_of(servers: Servers) -> dict[int, RedriveProgress]:
    """Return the redrives' progress that the offsets of the group GROUP-redrive hold, by partition
    of the failure topic. It is empty if this user may not read them."""
    failure, group = servers.settings.topics.failure, f"{servers.settings.group}-redrive"
    with suppress(ServiceError):
        commits = servers.observer.committed(group, servers.topics.partitions([failure]))
        return {partition: _progress_of(at) for (_, partition), at in commits.items()}
    return {}


def _copy_redrives(servers: Servers) -> None:
    """Copy the redrives' progress to the control topic, before the broker forgets the old
    offsets."""
    if progress := redrives_of(servers):
        redrives = Redrives(servers.control, servers.topics, servers.settings, inherited=True)
        records = (redrives.records(p, RedriveProgress(), each) for p, each in progress.items())
        servers.sink.publish(chain.from_iterable(records))


def _progress_of(committed: Position) -> RedriveProgress:
    """Decode a redrive's commit. Its metadata has two zlib streams of the steps between offsets:
    those left, and those dismissed."""
    if not committed.metadata.startswith("left:"):
        return RedriveProgress(committed.offset)
    first = zlib.decompressobj()
    left = first.decompress(base64.b64decode(committed.metadata.removeprefix("left:")))
    dismissed = first.unused_data and zlib.decompress(first.unused_data)
    offsets = (accumulate(map(int, steps.split())) for steps in (left, dismissed))
    return RedriveProgress(committed.offset, *map(frozenset, offsets))


def _publish_journals(servers: Servers, topic: str, pipeline: Pipeline) -> None:
    """Publish what a topic's journals hold. Every worker does this under one transactional id, and
    reads the offsets only after it has taken that over. So of several that start at once, only one
    publishes. A partition keeps its stamp until all of its journal is out."""
    clients = Clients(servers.settings, role="upgrade")
    reader = TopicReader(clients, topic)
    with closing(reader), Servers(servers.settings, clients, reader.commit) as own:
        own.metrics, own.topics.limits = servers.metrics, servers.topics.limits
        own.sink.connect()
        for number, at in reader.committed().items():
            if (stamp := _stamp_of(at)) is None:
                continue
            floor, counted = _journal(servers, partition := (topic, number), stamp)
            span = range(max(at.offset, floor), max(counted, default=-1) + 1)
            records = [
                pipeline.settled(partition, message, counted.get(offset_of(message), _NOT_COUNTED))
                for message in chain.from_iterable(reader.read(number, span))
            ]
            stamping, marking = Delivery(own, stamp.position), Delivery(own)
            stamping.membership = marking.membership = reader.membership()
            stamping.publish(records, pipeline.router)
            if stamping.blocked:
                raise TransientError(stamping.blocked[partition])
            marking.start_at({partition: max(span.start, span.stop)})


def _journal(
    servers: Servers, partition: Partition, stamp: _Stamp
) -> tuple[int, dict[int, Outcome]]:
    """The highest offset that is known to have been committed, and the outcomes by offset."""
    [flat] = servers.store.read(("HGETALL", key := _key(servers, b"journal", partition)))
    floor, counted = 0, dict[int, Outcome]()
    try:
        for name, value in zip(flat[::2], flat[1::2], strict=True):
            named, _, rest = (value if name == b"floor" else name).decode().partition(":")
            if named.partition("x")[0] != stamp.incarnation:
                continue
            if name == b"floor":
                floor = int(rest)
            else:
                entry = msgspec.msgpack.decode(value, type=_JournalEntry)
                for offset, each in zip(entry.offsets, entry.outcomes, strict=True):
                    counted[offset] = Failed(each) if isinstance(each, str) else outcome_of(each)
    except ValueError as error:
        raise foreign_content(key, error) from None
    return floor, counted


def _require_no_members(servers: Servers, groups: Sequence[str]) -> None:
    for group in groups:
        if servers.observer.has_members(group):
            raise StillRunning(
                f"the group {group} has workers of an earlier release; stop them all, since this "
                "one stores the state in another way"
            )


def _commits(servers: Servers) -> Mapping[Partition, Position]:
    return servers.observer.committed(servers.settings.group, servers.topics.partitions_consumed())


def _stamp_of(committed: Position) -> _Stamp | None:
    """Return the commit's stamp, or None if no earlier release's worker made it, as after a
    rewind."""
    text, _, offset = committed.metadata.rpartition("@")
    found = _STAMP.fullmatch(text) if offset == str(committed.offset) else None
    return found and _Stamp(found[1], found[2], int(found[3] or 0))


def _key(servers: Servers, kind: bytes, partition: Partition) -> bytes:
    rest = ":{}:{}:{}".format(escaped(servers.settings.group), *partition)
    return servers.store.layout.prefix + kind + rest.encode()


def _number(stored: bytes | None) -> int:
    return int((stored or b"0").partition(b":")[0])
