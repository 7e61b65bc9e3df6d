"""The batch loop of one task: it takes what has arrived, and has it published or given back."""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from functools import partial

from worker.batch import upgrade
from worker.batch.clock import FlowClock
from worker.batch.deadlines import Timekeeper
from worker.batch.delivery import Delivery
from worker.batch.pacing import Backoff, Stop, Timer, in_background
from worker.batch.protocol import StateProtocol
from worker.batch.publisher import Publisher
from worker.batch.repair import Busy
from worker.batch.servers import Servers
from worker.batch.slices import Batch, BatchSize
from worker.config.settings import Settings
from worker.errors import ServiceError, TransientError
from worker.kafka.clients import Clients
from worker.kafka.fetcher import fetch_in_background
from worker.kafka.partitions import HoldReason
from worker.kafka.records import Message, Partition
from worker.kafka.source import Source
from worker.service.health import Health
from worker.service.progress import NO_SCHEMA, Progress
from worker.service.ruleset import JudgeOutputs, RuleSet, RulesWatcher, uses_of
from worker.service.stranding import StrandingGuard
from worker.service.tables import TopicTables
from worker.service.upkeep import Upkeep
from worker.state.link import Unavailable

log = logging.getLogger(__name__)

_BLOCKED_FOR = 5.0


class Worker:
    def __init__(
        self,
        settings: Settings,
        rules: RuleSet,
        stop: Stop,
        task: int = 0,
        *,
        low_memory: bool = False,
        judge_outputs: JudgeOutputs | None = None,
    ) -> None:
        self._settings, self._stop = settings, stop
        self._clients = clients = Clients(settings, task, low_memory=low_memory)
        self._servers = servers = Servers(settings, clients, lambda at: self._source.commit(at))
        self._topics, self._sink = servers.topics, servers.sink
        self.metrics = metrics = servers.metrics
        metrics.low_memory.set(low_memory)
        self._progress = Progress(settings.metrics.stalled_after, settings.topics.set_state_fail)
        schema_of = fetch_in_background(
            settings, metrics.schema_requests.inc, metrics.schema_waits.inc, metrics.registry_up.set
        )
        self._rules = RulesWatcher(servers, rules, schema_of, judge_outputs)
        self._tables = TopicTables(settings, rules.sources, clients, schema_of, self._pulse)
        self._source = source = Source(
            servers.observer,
            settings,
            self._released,
            metrics.count_missed,
            self._progress.set_back,
            positions=servers.positions,
            start_at=self._start_at,
            on_records=self._topics.misses.records_arrived,
        )
        self._delivery = delivery = Delivery(servers)
        self._state = state = StateProtocol(delivery, self._pulse) if settings.redis else None
        self._publisher = Publisher(delivery, state, stop)
        self._timekeeper = state and Timekeeper(FlowClock(servers), state, self._publisher, metrics)
        self._upkeep = Upkeep(state, lambda: bool(self._rules.current.chain.states), metrics)
        self.health = Health(servers, source, self._upkeep, self._progress)

        self._size = BatchSize(settings.batch.max_records)
        self._report, self._limits, self._retries = Timer(), Timer(), Backoff(0.02, 2.0)

    def run(
        self, until: Callable[[], bool] = lambda: False, restart: Callable[[], None] = lambda: None
    ) -> None:
        """Work until asked to stop, finishing the batch in hand. Then leave the group.

        It also ends, between two batches, once `until` says so. `restart` starts the task anew.
        """
        retrying = partial(self.health.retry_until_stopped, self._stop, restart)
        with closing(self._source), self._servers, closing(self._tables), ExitStack() as opened:
            self._rules.wait_for_table_files(self._stop, self.health.beat)
            opened.enter_context(in_background(self._rules.watch))
            steps = self._reach_redis, self._prepare_topics, self._sink.connect, self._upgrade
            of_state = self._upkeep.prepare, self._admit_rules
            if not all(map(retrying, (*steps, *of_state, self._tables.catch_up))):
                return
            self._source.subscribe()
            looped = self._settings.topics.set_state_fail
            opened.enter_context(in_background(partial(self.health.watch_lag, looped)))
            while retrying(self._sink.connect) and not until():
                self._housekeeping()
                self._close_states()
                arrived = self._source.wait()
                if retrying(self._tables.catch_up if arrived else self._tables.follow) and arrived:
                    started = time.perf_counter()
                    self._take(arrived)
                    self.metrics.busy.inc(time.perf_counter() - started)

    @property
    def last_heavy(self) -> float:
        """When records last came that were far larger than is usual."""
        return self._source.record_sizes.last_heavy

    def _take(self, arrived: list[Message]) -> None:
        """Process one batch. After any failure, it commits nothing more and reads the batch
        again."""
        pipeline = self._rules.pipeline
        at_a_time = self._publisher.slice_records(pipeline, self._size.records)
        batch = Batch(self._servers, self._source, arrived, self._size, at_a_time)
        try:
            if self._upkeep.paused:
                self._push_back(batch.partitions, HoldReason.REDIS, math.inf)
            elif batch.partitions:
                looped = self._settings.topics.set_state_fail
                if any(topic == looped for topic, _ in batch.partitions):
                    self._topics.read_limits()  # a redrive often follows a change of them
                    self._use_limits()
                self._delivery.membership = self._source.membership()
                self._publisher.publish(batch, pipeline)
                self._note_progress(batch)
        except Unavailable as cause:
            self._upkeep.pause(cause)
            self._push_back(batch.partitions, HoldReason.REDIS, math.inf)
        except TransientError as cause:
            log.warning("the batch is pushed back: %s", cause)
            self._progress.set_back(batch.partitions, str(cause))
            if not isinstance(cause, Busy):
                self._size.limit(batch.records // 2)  # it may be too much for the time-out
                self._limits.set(0)  # or one of the topics may be gone
            self._push_back(batch.partitions, HoldReason.RETRY, self._retries.next())

    def _push_back(self, partitions: Iterable[Partition], why: HoldReason, seconds: float) -> None:
        """Read the partitions again from their committed offsets, after so many seconds."""
        self._source.hold(partitions, why, seconds)
        self.metrics.pushed_back.inc()

    def _close_states(self) -> None:
        if not self._timekeeper or self._upkeep.paused or not self._clients.reachable:
            return
        try:
            self._timekeeper.tick(
                self._rules.pipeline, self._source.assigned, self._tables.catch_up
            )
        except Unavailable as cause:
            self._upkeep.pause(cause)
        except TransientError as cause:
            log.warning("cannot close states just now: %s", cause)
            self._limits.set(0)  # one of the topics may be gone

    def _note_progress(self, batch: Batch) -> None:
        blocked = {p: why for p, why in self._delivery.blocked.items() if p in batch.partitions}
        self._progress.clear(batch.partitions - blocked.keys())
        self._progress.set_back(batch.awaiting, NO_SCHEMA)
        for partition, why in blocked.items():
            self._progress.set_back([partition], why)
            self._push_back([partition], HoldReason.BLOCKED, _BLOCKED_FOR)
        if batch.reached:
            self.metrics.count_batch(batch.reached)
            self._retries.reset()
            self._upkeep.probes.reset()

    def _pulse(self, waiting: str | None = None) -> None:
        """Show that the task is alive during a repair of the state or the load of a table, which
        can take longer than any batch."""
        self.health.beat()
        self.health.waiting = waiting or self.health.waiting
        if self._stop.requested:
            raise Busy("this worker is stopping")

    def _start_at(self, offsets: Mapping[Partition, int]) -> None:
        self._delivery.membership = self._source.membership()
        self._delivery.start_at(offsets)

    def _released(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self._delivery.blocked.pop(partition, None)
        self._progress.clear(partitions)

    def _housekeeping(self) -> None:
        if self._clients.reachable:
            self._upkeep.tend(self._source.release_holds)
        if self._report.due:
            # Exceptions tie batches and closed producers into cycles, and `start` has made the
            # collector's own rounds rare.
            gc.collect(1)
            self._topics.poll()
            if self._topics.missing_inputs:
                self._topics.look_for_inputs()
            self.health.positions = self._source.positions()
            self.metrics.blocked.set(len(self._delivery.blocked))
            self._report.set(0.5)
        if self._clients.reachable and (self._limits.due or self._publisher.has_met_rejection):
            self._topics.read_limits()
            self._use_limits()

    def _reach_redis(self) -> None:
        try:
            self._upkeep.probe()
        except Unavailable as cause:
            self._topics.poll()  # so that a broker that is down as well is named meanwhile
            raise ServiceError(str(cause)) if cause.denied else cause from None

    def _prepare_topics(self) -> None:
        uses = uses_of(self._rules.pipeline)
        self._topics.prepare(uses._replace(state=uses.state and bool(self._state)))
        self._use_limits()

    def _upgrade(self) -> None:
        upgrade.run(self._servers, self._rules.pipeline, self._upkeep.prepare)

    def _admit_rules(self) -> None:
        if self._state:
            guard = StrandingGuard(self._settings, self._clients)
            self._rules.admit(guard, self._state.reader.read_latest)

    def _use_limits(self) -> None:
        self._rules.pipeline.destinations.forget_limits()
        self._publisher.has_met_rejection = False
        self._limits.set(2.0 if self._delivery.blocked else 60.0)
