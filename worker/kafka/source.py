"""The consumer group member: hands out batches, and takes back what was not committed."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import groupby

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from worker.config.settings import Settings
from worker.errors import TransientError
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.fairness import Fairness
from worker.kafka.membership import checked_metadata, is_unreleased, leave_group
from worker.kafka.missed import MissedRecords
from worker.kafka.observer import Observer
from worker.kafka.offsets import as_offsets, as_positions, checked, end_offsets
from worker.kafka.partitions import Assignment, HoldReason, Phase, Trigger
from worker.kafka.positions import Positions
from worker.kafka.records import Messages, Partition, Position, offset_of
from worker.kafka.sizes import RecordSizes
from worker.kafka.starts import Starts

log = logging.getLogger(__name__)

_WAIT = 0.05
_BRIDGE = 0.005
_LULL = 0.25
_LONGEST_STEP = 500  # records, which are then measured while they are in the processor's cache
_TIMEOUT = 5.0
_FIRST_LOOK = 1.0
_GLANCE = 0.25
_RETRY_AFTER = 0.5
_REJOIN_AFTER = 2.0
_MISSING_TOPIC = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}


class Source:
    def __init__(
        self,
        observer: Observer,
        settings: Settings,
        on_release: Callable[[Iterable[Partition]], None],
        on_missed: Callable[[str, int], None] = lambda topic, offsets: None,
        on_error: Callable[[Iterable[Partition], str], None] = lambda partitions, cause: None,
        *,
        positions: Positions,
        start_at: Callable[[Mapping[Partition, int]], None],
        on_records: Callable[[], None] = lambda: None,
    ) -> None:
        """`start_at` commits partitions' first offsets the way a batch would. `on_records` is
        called after each fetch."""
        self._observer, self._positions = observer, positions
        self._clients = clients = observer.clients
        self._start_at = start_at
        self._starts = Starts(settings, self._first_offset)
        self.read_from_earliest = self._starts.read_from_earliest
        self._on_error, self._on_records = on_error, on_records
        self.record_sizes = RecordSizes(low_memory=clients.low_memory)
        self._rejoin_at = math.inf
        self._topics = settings.consumed_topics
        self._on_release = on_release
        self.consumer = clients.member()
        self._looped = settings.topics.set_state_fail
        self._missed = MissedRecords(self._first_offset, self.committed, on_missed, self._looped)
        self._next_idle_look = 0.0
        self._fairness = Fairness(self._fair_positions, self._known_ends, self._current_ends)
        self.assigned = Assignment()
        self._is_subscribed = self.joined = False
        self.released: set[Partition] = set()
        """The partitions that were taken away since the last `wait` began."""

    @property
    def may_skip(self) -> bool:
        """Whether `latest` may yet pass a record that is sent to one of its partitions now."""
        states = list(self.assigned.values())  # another thread asks
        return self._starts.from_latest and any(s.phase is Phase.AWAITING_OFFSET for s in states)

    def subscribe(self) -> None:
        self._is_subscribed = True
        self.consumer.subscribe(
            self._topics, on_assign=self._assign, on_revoke=self._release, on_lost=self._lose
        )

    def wait(self) -> list[Message]:
        """Serve the group for a moment, or until a record comes. Give the result to `fetch`."""
        if self._rejoin_at < math.inf:
            self._rejoin_if_due()
            return []
        self._share_fairly()
        self._resume_due()
        self.released.clear()
        messages = self.consumer.consume(1, _WAIT)
        if not messages and time.monotonic() > self._next_idle_look:
            self._look_for_missed_while_idle()
        return messages

    def fetch(self, messages: list[Message], max_records: int, max_bytes: int) -> Messages:
        """Add what else has arrived. It never waits, so a batch's size follows the load."""
        size = self.record_sizes.of([messages])
        while 0 < len(messages) < max_records and size < max_bytes:
            # In growing steps, as the records so far are the only guide to the size of the next.
            room = (max_bytes - size) * len(messages) // (size + 1) + 1
            wanted = min(max_records - len(messages), room, 16 * len(messages), _LONGEST_STEP)
            more = self.consumer.consume(wanted, 0)
            messages += more
            size += self.record_sizes.of([more])
            if len(more) < wanted:
                break
        return self._by_partition(messages)

    def fetch_more(self, max_records: int) -> Messages:
        """Go on with a backlog. It waits just long enough for the next fetch to arrive."""
        return self._by_partition(self.consumer.consume(max_records, _BRIDGE))

    def check_missed(self, batch: Messages) -> None:
        """Report what was deleted between the last records and these."""
        self._missed.look_at(batch)

    def check_continuity(self, batch: Messages, seen: Iterable[Partition] = ()) -> None:
        """Raise `RetryableKafkaError` if a topic was re-created; a `hold` then reads it anew.

        The client would go on at its old position in the new topic, and skip what lies below.
        Deleting a topic deletes its offsets, so look for them after each lull in a partition.
        Those that are only `seen` are in an open transaction, which has been checked for them.
        """
        now = time.monotonic()
        unseen = -math.inf if self._starts.from_earliest else math.inf
        suspects = [
            partition
            for partition, run in batch.items()
            if run[0].offset() and now - (self.assigned[partition].active_at or unseen) > _LULL
        ]
        orphans = set(suspects) - self.committed(suspects).keys()
        for partition in self.assigned.keys() & {*batch, *seen}:
            self.assigned[partition].active_at = now
        if orphans:
            self._missed.forget(orphans)
            self._positions.forget(orphans)
            self._starts.begin_anew(orphans)
            raise RetryableKafkaError(
                f"{min(orphans)[0]} has no committed offset, and is read from its start"
            )

    def hold(
        self, partitions: Iterable[Partition], reason: HoldReason, seconds: float = 0.0
    ) -> None:
        """Pause, and after `seconds` go on from the committed offset, read afresh."""
        if partitions := self.assigned.keys() & partitions:
            self.consumer.pause([TopicPartition(*partition) for partition in partitions])
            self.assigned.hold(partitions, reason, seconds)
            log.debug("paused %s: %s", _names(partitions), reason.value)

    def release_holds(self) -> None:
        for partition in self.assigned.held_for(*HoldReason):
            self.assigned[partition].resume_at = 0.0

    def membership(self) -> bytes:
        """Return the metadata that proves to the broker that this batch's reader is still in the
        group."""
        return checked_metadata(self.consumer.consumer_group_metadata())

    def committed(
        self, partitions: Collection[Partition], timeout: float = _TIMEOUT
    ) -> dict[Partition, Position]:
        """The offsets that have been committed, once no open transaction can change them."""
        with self._clients.asking("read the committed offsets"):
            asked = [TopicPartition(*partition) for partition in partitions]
            return as_positions(self.consumer.committed(asked, timeout)) if asked else {}

    def commit(self, positions: Mapping[Partition, Position]) -> None:
        """Commit outside a transaction. The broker refuses a stale member or generation."""
        self.membership()
        with self._clients.asking("commit offsets"):
            checked(self.consumer.commit(offsets=as_offsets(positions), asynchronous=False))

    def positions(self) -> dict[Partition, int]:
        """Return how far each assigned partition has been read, or -1 if that is unknown."""
        found = self._positions_of(self.assigned.held_for(None))
        for partition, offset in found.items():
            if offset >= 0:  # it may have passed transactions' markers
                self._missed.passed(partition, offset)
        return dict.fromkeys(self.assigned, -1) | found

    def close(self) -> None:
        was_subscribed, self._is_subscribed = self._is_subscribed, False
        if was_subscribed and not self._clients.is_static_member:
            leave_group(self.consumer, self._clients.reachable)
        with suppress(KafkaException):
            self.consumer.close()

    def _by_partition(self, messages: list[Message]) -> Messages:
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not self._report(message)]
        batch: Messages = {}
        for topic, of_topic in groupby(messages, Message.topic):
            for number, run in groupby(of_topic, Message.partition):
                batch.setdefault((topic, number), []).extend(run)  # type: ignore[arg-type]
        self._starts.saw(batch)
        self._on_records()
        usable: Messages = {}
        for partition in filter(self.assigned.__contains__, batch):
            state = self.assigned[partition]
            state.fetched(offset_of(batch[partition][-1]) + 1)
            # Rebalance callbacks run inside consume(), so a partition can have gone and come back.
            # Its position is then past the records that are dropped here.
            if state.phase is Phase.READING and partition not in self.released:
                usable[partition] = batch[partition]
            elif state.reason is None:
                self.hold([partition], HoldReason.REBALANCE)
        return usable

    def _watermarks(self, partition: Partition) -> tuple[int, int]:
        """The partition's first offset and its end, as of the last fetch; negative before one."""
        return self.consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)

    def _first_offset(self, partition: Partition) -> int:
        return self._watermarks(partition)[0]

    def _known_ends(self) -> dict[Partition, int]:
        return {partition: self._watermarks(partition)[1] for partition in self.assigned}

    def _current_ends(self) -> dict[Partition, int] | None:
        with suppress(TransientError):  # the member's own request would wait behind its fetches
            return self._observer.ends(self.assigned, _FIRST_LOOK, committed=True)
        return None

    def _positions_of(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Return the next offset that each partition would hand out, or a negative one if the
        client has yet to find it."""
        found = {}
        for at in self.consumer.position([TopicPartition(*p) for p in partitions]):
            state = self.assigned[partition := (at.topic, at.partition)]
            # Only the client knows of the transactions' markers that it has passed.
            found[partition] = max(state.next_offset, -1 if state.is_rewound else at.offset)
        return found

    def _fair_positions(self) -> dict[Partition, int]:
        found = self._positions_of(self.assigned.held_for(None, HoldReason.FAIRNESS))
        return {p: at if at >= 0 else self._first_offset(p) for p, at in found.items()}

    def _share_fairly(self) -> None:
        paused = self._fairness.paused(time.monotonic())
        for partition in self.assigned.held_for(HoldReason.FAIRNESS) - paused:
            self.assigned[partition].resume_at = 0.0
        if paused := paused & self._starts.earliest_seen.keys():
            self.hold(paused & self.assigned.held_for(None), HoldReason.FAIRNESS, math.inf)

    def _look_for_missed_while_idle(self) -> None:
        self._next_idle_look = time.monotonic() + 1
        with suppress(RetryableKafkaError):  # until the next look
            self._missed.look_at_idle(self.assigned.held_for(None))

    def _rejoin_if_due(self) -> None:
        """Join with a new client, since the broker's refusal is fatal to the old one."""
        if time.monotonic() < self._rejoin_at:
            time.sleep(_WAIT)
            return
        self._rejoin_at = time.monotonic() + _REJOIN_AFTER
        with suppress(TransientError):  # no token to log in with
            fresh = self._clients.member()
            self.close()
            self.consumer, self._rejoin_at = fresh, math.inf
            self.subscribe()

    def _report(self, message: Message) -> bool:
        if (error := message.error()) is None:
            return False
        if is_unreleased(error):
            log.warning(
                "waiting: the group still has a member with this group.instance.id; if that one "
                "was killed, the broker lets it go after group.consumer.session.timeout.ms"
            )
            self._rejoin_at = time.monotonic() + _REJOIN_AFTER
            return True
        self._clients.raise_if_hopeless(error)
        place = message.topic(), message.partition()
        self._on_error([p for p in self.assigned if p == place], error.str())
        if error.code() not in _MISSING_TOPIC:
            log.warning("the consumer reports: %s", error.str())
        elif message.topic() != self._looped:  # with no state, only a redrive creates that
            log.warning("waiting for a topic: %s", error.str())
        return True

    def _resume_due(self) -> None:
        now = time.monotonic()
        if not (due := self.assigned.due(now)):
            return
        if ours := due & self.assigned.in_phase(Phase.HELD):
            self._resume(ours, _TIMEOUT)
        if awaited := due - ours:
            # Briefly, so that the others flow meanwhile; ever less so, as Kafka may just be slow.
            waited = now - min(self.assigned[partition].assigned_at for partition in awaited)
            self._resume(awaited, min(_GLANCE + waited / 20, _TIMEOUT))

    def _resume(self, partitions: Collection[Partition], timeout: float) -> None:
        try:
            committed = self.committed(partitions, timeout)
            is_certain = self._positions.is_certain
            if uncertain := [p for p in partitions if not is_certain(p, committed.get(p))]:
                committed |= self._commit_starts(uncertain, committed)
        except TransientError as error:
            self._put_off(partitions, error)
            return
        for partition in partitions:
            offset = self._starts.of(partition, committed.get(partition))
            try:
                with self._clients.asking("seek"):
                    self.consumer.seek(TopicPartition(*partition, offset))
                    self.consumer.resume([TopicPartition(*partition)])
            except RetryableKafkaError as error:
                self._put_off([partition], error)
                continue
            self.assigned.resume(partition, offset)
            self._starts.has_begun(partition)
            # With nothing committed, no lull can show that the topic was re-created.
            active_at = time.monotonic() if partition in committed else math.inf
            self.assigned[partition].active_at = active_at

    def _commit_starts(
        self, partitions: Collection[Partition], committed: Mapping[Partition, Position]
    ) -> dict[Partition, Position]:
        """Commit where these partitions start, if that is not simply their committed offset or
        their oldest record. Under `latest`, the next owner would otherwise go to the end once
        more."""
        with self._clients.asking("read a partition's end"):
            ends = end_offsets(self.consumer, set(partitions) - committed.keys(), _TIMEOUT)
        # Nothing was ever read from an empty partition, which spares a search for its position.
        starts = self._positions.corrections([p for p in partitions if ends.get(p, 1)], committed)
        new = [p for p in ends if p not in starts and self._starts.of(p, None) == OFFSET_END]
        starts |= self._starts.at_ends({partition: ends[partition] for partition in new})
        if not starts:
            return {}
        self._start_at(starts)
        found = self.committed(starts)  # an earlier try may have landed first
        for partition in sorted(found.keys() & ends.keys()):
            how = (
                "starts at its end," if partition in new else "goes on from its recorded position,"
            )
            log.info("%s[%d] had no offset, and %s %d", *partition, how, found[partition].offset)
        return found

    def _put_off(self, partitions: Collection[Partition], error: TransientError) -> None:
        log.warning("cannot go on from the committed offsets yet: %s", error)
        self._on_error(partitions, str(error))
        self.assigned.hold(partitions, HoldReason.OFFSET, _RETRY_AFTER)

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Take over partitions, and tell the client where each starts. Left to itself, it waits for
        an open transaction's offsets only until the next rebalance, and then starts where
        `auto.offset.reset` says."""
        gained = {(at.topic, at.partition) for at in partitions}
        self.assigned.apply(Trigger.REVOKE, gained & self.assigned.keys())  # from a replaced client
        self.assigned.apply(Trigger.REBALANCE, self.assigned)
        starts = {}
        with suppress(RetryableKafkaError):
            committed = self.committed(gained, _FIRST_LOOK)
            certain = (p for p in gained if self._positions.is_certain(p, committed.get(p)))
            starts = {p: self._starts.of(p, committed[p]) for p in certain}
        self.assigned.apply(Trigger.ASSIGN, starts)
        for partition, start in starts.items():
            self.assigned[partition].next_offset = start
        if awaited := gained - starts.keys():
            # The client's late answer to "the end", or to an offset out of range, would override
            # a seek. So these get a real offset, and are paused before it can be fetched.
            starts |= dict.fromkeys(awaited, 0)
            for partition in awaited:
                self._watermarks(partition)  # it can pause only what it has heard of
            self.assigned.apply(Trigger.ASSIGN_WITHOUT_OFFSET, awaited)
            self.hold(awaited, HoldReason.OFFSET)
        eagerly = self._clients.rebalances_eagerly
        assign = consumer.assign if eagerly else consumer.incremental_assign
        assign([TopicPartition(*partition, start) for partition, start in starts.items()])
        self.joined = True
        if partitions:
            log.info("assigned %s", _names(gained))

    def _release(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        gone = {(at.topic, at.partition) for at in partitions}
        # The client would remember a pause until the partition comes back.
        consumer.resume([TopicPartition(*p) for p in gone & self.assigned.held_for(*HoldReason)])
        self.assigned.apply(Trigger.REVOKE, gone & self.assigned.keys())
        self.assigned.apply(Trigger.REBALANCE, self.assigned)
        self._starts.forget(gone)
        self._positions.forget(gone)
        self._missed.forget(gone)
        self.released |= gone
        self._on_release(gone)
        if partitions:
            log.info("released %s", _names(gone))

    def _lose(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        log.warning("the group has given this worker's partitions to others")
        self.joined = False
        self._release(consumer, partitions)


def _names(partitions: Iterable[Partition]) -> str:
    return ", ".join(f"{topic}[{number}]" for topic, number in sorted(partitions))
