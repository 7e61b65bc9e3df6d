"""Takes a batch through the rules to its commit, and deals with conflicts and refused records."""

import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from worker.batch.delivery import ASIDE, Delivery
from worker.batch.pacing import Stop
from worker.batch.protocol import StateProtocol
from worker.batch.reader import Conflict, View
from worker.batch.slices import Batch
from worker.el.functions.sources import rewinder
from worker.el.tables import take_misses
from worker.errors import RecordError, TransientError
from worker.flowfile.variables import Slot, Variables
from worker.kafka.clients import RetryableKafkaError
from worker.kafka.isolation import publish_isolating
from worker.kafka.records import Message, Messages, Partition, offset_of
from worker.kafka.sink import RecordRejected
from worker.pipeline import Pipeline, Results, Run
from worker.pipeline.columns import ROWS
from worker.rules import Chain, Ledger, MemoryState
from worker.state.store import Refused
from worker.state.turns import TURN_SECONDS

log = logging.getLogger(__name__)

_DEFAULT_RETRIES = 5
_RETRYING_BETWEEN_POLLS = 5.0  # seconds
_RULES_IN_A_TURN = TURN_SECONDS / 5
"""The seconds that the rules may take in one turn. Several turns must pass before a writer gives up
waiting for its own."""
_SEARCH_BUDGET = 10.0
_OVERRUNS = 3
_BULKY = 1024 * 1024

_Item = tuple[Partition, Message]
_Rules = Callable[[Ledger], Results]


class Publisher:
    """Rules with no state in Redis take a batch in slices, each of which is let go once it is sent.
    Otherwise a batch is one piece, which can be run again, whole or in parts."""

    def __init__(self, delivery: Delivery, state: StateProtocol | None, stop: Stop) -> None:
        self._delivery, self._state, self._stop = delivery, state, stop
        self._settings, self._metrics = delivery.servers.settings, delivery.servers.metrics
        self._memory = MemoryState(time.time_ns)
        """The state of the demo's workers, where there is no Redis."""
        self._overruns: Counter[tuple[Partition, int]] = Counter()
        self._latest: Results | None = None
        """What the rules made last of a batch that is one piece."""
        self.has_met_rejection = False
        self.flow_time = self.running_time = -1
        """The flow's time and its running time, which each batch's `Ledger` is given."""

    def slice_records(self, pipeline: Pipeline, batch_records: int) -> int | None:
        """Return how many records to take at a time, or None for the whole batch. A slice's memory
        serves the next one, while it is still in the processor's cache."""
        may_be_refused = self._delivery.servers.sink.is_wary or self._delivery.blocked
        return None if pipeline.chain.states or may_be_refused or batch_records == 1 else ROWS

    def publish(self, batch: Batch, pipeline: Pipeline) -> None:
        """Publish and commit the batch. Raises `Refused` if Redis takes no writes, even if the
        batch went to set-state-fail."""
        try:
            with self._delivery.without_state():
                for messages in batch:
                    if batch.is_whole:  # and the only slice
                        return self._publish_whole(messages, batch, pipeline)
                    run = partial(pipeline.run, messages, deadline=time.monotonic() + batch.seconds)
                    batch.note(self._send(pipeline.chain, run))
        except RecordRejected as rejection:
            self.has_met_rejection = True
            raise RetryableKafkaError(f"{rejection}; reading again to find it") from None
        finally:
            self._latest = None

    def close(self, slots: Sequence[Slot], pipeline: Pipeline, flow_time: int) -> None:
        """Close these states if they are due, in a batch that has no input. Raises `Conflict`."""

        def publish(part: Sequence[Slot], failing: str | None = None) -> None:
            def close(ledger: Ledger) -> Results:
                deadline = time.monotonic() + _RULES_IN_A_TURN
                return pipeline.close(part, ledger, flow_time, deadline, failing)

            assert self._state
            try:
                self._state.commit(self._work(pipeline.chain, close), part)
            except RecordRejected as rejection:
                self.has_met_rejection = True
                raise RetryableKafkaError(str(rejection)) if failing else rejection from None

        publish_isolating(slots, publish, lambda slot, reason: publish([slot], reason))

    def _publish_whole(self, messages: Messages, batch: Batch, pipeline: Pipeline) -> None:
        """Publish a batch that is one piece. A rejection covers all that was sent along, and
        nothing of it has counted. So the batch is run again in parts, in order, until the record
        stands alone."""
        blocked, stopped = self._delivery.blocked, set[Partition]()
        for partition in messages:
            blocked.pop(partition, None)
        deadline = time.monotonic() + _SEARCH_BUDGET

        def publish(part: Sequence[_Item]) -> None:
            if batch.reached and time.monotonic() > deadline:
                raise RetryableKafkaError("still looking for the records that the broker rejects")
            going_on: Messages = {}
            for partition, message in part:
                if partition not in stopped and partition not in blocked:
                    going_on.setdefault(partition, []).append(message)
            if going_on:
                batch.note(results := self._publish_part(going_on, pipeline, batch.seconds))
                stopped.update(results.unreached, results.awaiting)

        def fail(item: _Item, reason: str) -> None:
            if self._state and pipeline.chain.states:
                self._state.require_alone({item[0]: [item[1]]})
            self._delivery.publish([pipeline.failed(*item, reason)], pipeline.router)
            batch.reached += item[0] not in blocked

        try:
            return batch.note(self._publish_part(messages, pipeline, batch.seconds))
        except RecordRejected as rejection:
            self.has_met_rejection, rejected = True, rejection
        items = [(partition, message) for partition, run in messages.items() for message in run]
        return publish_isolating(items, publish, fail, rejected, lambda item: item[1])

    def _publish_part(self, messages: Messages, pipeline: Pipeline, seconds: float) -> Results:
        """Publish the messages in one transaction. An input whose outputs keep outlasting the
        time-out, all alone, is taken for one that the broker rejects."""
        state = self._state if pipeline.chain.states else None
        started, timeout, self._latest = time.monotonic(), self._settings.publish_timeout, None

        def run(ledger: Ledger) -> Results:
            self._latest = None  # whose memory serves this run
            allowed = min(seconds, _RULES_IN_A_TURN) if state and state.is_contended else seconds
            self._latest = pipeline.run(messages, ledger, time.monotonic() + allowed)
            return self._latest

        try:
            if state:
                return self._count(state, messages, pipeline, run)
            with self._delivery.without_state():
                return self._send(pipeline.chain, run)
        except RetryableKafkaError:
            if time.monotonic() - started >= timeout and (alone := _one_bulky(self._latest)):
                self._overruns[place := (alone.partition, offset_of(alone.messages[0]))] += 1
                if self._overruns[place] >= _OVERRUNS:
                    del self._overruns[place]
                    reason = f"outputs cannot be published in {timeout:g} s"
                    raise RecordRejected(f"its {len(alone.outputs):,} {reason}") from None
            raise

    def _send(self, chain: Chain, run: _Rules) -> Results:
        """Run rules that have no state in Redis, and add their outputs to the open batch."""
        results = self._evaluate(chain, run, self._memory.slots().get)
        self._memory.write(results.ledger.changes(), chain)
        self._delivery.send(results.runs, results.ledger)
        return results

    def _count(
        self, state: StateProtocol, messages: Messages, pipeline: Pipeline, run: _Rules
    ) -> Results:
        """Commit the messages with their state: retry a conflict, and route what cannot be
        written."""
        chain, redis = pipeline.chain, self._settings.redis
        asked = redis.retries if redis else None
        unkeyed = [(name, None) for name, spec in chain.states.items() if spec.key is None]
        # Partitions that share a state have no order anyway, but the records of a key have one.
        # And a record that loops back could miss its window.
        may_loop = len(unkeyed) == len(chain.states) and not chain.timings
        retries = (_DEFAULT_RETRIES if may_loop else "forever") if asked is None else asked
        work, attempt = self._work(chain, run), 0
        poll_at = time.monotonic() + _RETRYING_BETWEEN_POLLS
        while True:
            try:
                return state.commit(work, unkeyed, waits=retries != 0)
            except Refused as refusal:
                self._metrics.state_refusals.inc()
                if isinstance(asked, int):
                    self._loop_back(messages, pipeline, refusal)
                raise
            except Conflict as conflict:
                self._metrics.state_conflicts.inc()
                self._metrics.discarded.inc(self._latest.size if self._latest else 0)
                if retries != "forever" and attempt >= retries:
                    return self._loop_back(messages, pipeline, conflict)
                if self._stop.requested or (retries == "forever" and time.monotonic() > poll_at):
                    raise
            time.sleep(random.uniform(0, min(0.002 * 2 ** min(attempt, 10), 0.05)))
            attempt += 1

    def _work(self, chain: Chain, run: _Rules) -> Callable[[View], Results]:
        """Return a function that runs the rules once on a view of the state. It can be repeated
        with the same numbers."""
        ttls = {name: max(1, round(ttl.total_seconds() * 1000)) for name, ttl in chain.ttls.items()}
        rewind = rewinder()

        def work(view: View) -> Results:
            rewind()
            results = self._evaluate(chain, run, view.get)
            with self._metrics.stage("evaluate"):
                for slot, values in results.ledger.changes().items():
                    if values is None:
                        view.delete(slot)
                    else:
                        view.put(slot, values, ttls.get(slot[0]), chain.deadline(slot, values))
            return results

        return work

    def _evaluate(
        self, chain: Chain, run: _Rules, load: Callable[[Slot], Variables | None]
    ) -> Results:
        ledger = chain.ledger(load)
        ledger.flow_time, ledger.running_time = self.flow_time, self.running_time
        try:
            with self._metrics.stage("evaluate"):
                return run(ledger)
        finally:  # the misses belong to this run, and count only if that is committed
            ledger.misses = take_misses(chain.context.tables)

    def _loop_back(self, messages: Messages, pipeline: Pipeline, cause: TransientError) -> Results:
        """Route the originals to set-state-fail, or else raise the cause, to try again in place."""
        assert self._state
        self._state.require_alone(messages)
        with suppress(RecordError, RecordRejected):  # one is too large with the retry headers
            results = pipeline.loop_back(messages, str(cause))
            with self._delivery.without_state(ASIDE):
                self._delivery.send(results.runs)
            log.warning("%d go to set-state-fail: %s", results.size, cause)
            return results
        raise cause


def _one_bulky(results: Results | None) -> Run | None:
    """Return the run, if it is one input whose outputs are many and large. If a single output or a
    few small ones time out, that is the broker's fault."""
    if results and results.size == 1 and len((run := results.runs[0]).outputs) > 1:
        return run if sum(each.size_on_wire() for each in run.outputs) > _BULKY else None
    return None
