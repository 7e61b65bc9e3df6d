"""Sends what the pipeline has made, and commits it with the offsets of its input."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from worker.batch.servers import Servers
from worker.batch.tally import Tally
from worker.kafka.isolation import publish_isolating
from worker.kafka.positions import Mark, marked, time_shown
from worker.kafka.records import Call, Outputs, Partition, offset_of
from worker.pipeline import Record, Run
from worker.pipeline.records import Route
from worker.pipeline.router import Router
from worker.rules import Ledger

log = logging.getLogger(__name__)

ASIDE = "aside"
"""The name of a batch that puts records aside, which a repair must then not take for counted."""


class Delivery:
    """A batch is sent, prepared and committed. Each of these raises as the sink does, after which
    the batch must be aborted."""

    def __init__(self, servers: Servers, mark: Mark = marked) -> None:
        """`mark` says how to commit an offset, if not as a worker does."""
        self.servers, self._sink, self._mark = servers, servers.sink, mark
        self.membership: object = None
        """The proof that the batch's reader is in the group. It is taken before any work, so that a
        rebalance at any later moment fences the batch."""
        self.blocked: dict[Partition, str] = {}
        """The partitions that are stuck because the failure topic refuses even a pointer to their
        next record, each with the reason."""
        self._reset()

    def _reset(self) -> None:
        self._ends: dict[Partition, int] = {}
        """The offsets that the open batch will commit."""
        self._times: dict[Partition, int] = {}
        self._tally = Tally(self.servers.metrics)

    def send(self, runs: Sequence[Run], ledger: Ledger | None = None) -> None:
        """Add the runs' outputs to the open batch. `ledger` has what the rules did for them."""
        limits = self.servers.topics.limits
        with self.servers.metrics.stage("publish"):
            for run in runs:
                self._sink.send(run.outputs.keeping_together(run.partition[1], limits))
                if run.traces:
                    self._sink.send(Outputs(run.traces).calls)
                if run.time is not None:
                    self._times[run.partition] = time_shown(run.time, run.messages)
                if run.messages:
                    self._ends[run.partition] = offset_of(run.messages[-1]) + 1
                self._tally.add(run)
        if ledger is not None:
            self._tally.add_effects(ledger)

    def prepare(self, state: Sequence[Call] = (), batch: str = "") -> None:
        """Add the `state` topic's records and the offsets, which name any `batch`."""
        to_commit = self.servers.positions.to_commit
        positions, records = to_commit(self._ends, self._times, self._mark, batch)
        with self.servers.metrics.stage("publish"):
            self._sink.prepare(positions, self.membership, [*state, *Outputs(records).calls])

    def commit(self, deadline: float = math.inf) -> None:
        """Commit the batch, whose locks last until the `deadline`."""
        with self.servers.metrics.stage("publish"):
            self._sink.commit(deadline)
        self.servers.positions.committed()
        self._tally.report()
        self._reset()

    @contextmanager
    def without_state(self, batch: str = "") -> Iterator[None]:
        """Commit what the block sends, if anything, or else abort it."""
        try:
            yield
            if self._ends:
                self.prepare((), batch)
                self.commit()
        finally:
            self.abort()

    def abort(self) -> None:
        self._reset()
        self._sink.abort()

    def start_at(self, offsets: Mapping[Partition, int]) -> None:
        """Commit offsets alone, the way a batch would. Nothing fences a plain commit: a late copy
        would undo the next transaction's offsets, and leave its outputs published."""
        with self.without_state():
            self._sink.send(())
            self._ends = dict(offsets)

    def publish(self, records: Sequence[Record], router: Router) -> None:
        """Commit records that are routed already and change no state, in as many parts as it takes.
        One that the broker rejects goes to the failure topic instead."""

        def commit(part: Sequence[Record]) -> None:
            with self.without_state(ASIDE):
                self.send([_alone(each) for each in part if each.partition not in self.blocked])

        def reroute(record: Record, reason: str) -> None:
            if record.route is Route.RULES:
                record.cause = reason
                router.fail(record, reason)
            elif record.route is Route.FAILURE:
                router.point(record, record.reason)
            else:  # even the pointer is refused
                offset = offset_of(record.message)
                log.error("%s[%d] is paused at offset %d: %s", *record.partition, offset, reason)
                self.blocked[record.partition] = reason
            self.publish([record], router)

        publish_isolating(records, commit, reroute)


def _alone(record: Record) -> Run:
    unusual = {offset_of(record.message): record}
    return Run(record.partition, [record.message], Outputs(record.outputs), unusual=unusual)
