"""Reads the slots that a batch touches, in as few round trips as it can.

A key is known only once the rules have run up to its step. Where the same keys keep coming, they
are read beforehand, and a few that are missed are read singly. Otherwise the first slot that is
missed has the pipeline foresee the others of its state.
"""

import time
from collections import Counter
from collections.abc import Collection

from worker.kafka.records import Messages
from worker.metrics.instruments import Metrics
from worker.pipeline import Pipeline
from worker.rules import Ledger
from worker.service.recurring import STRAGGLERS, RecurringSlots
from worker.state.journal import Journal
from worker.state.store import Store, Transaction
from worker.variables import Slot, Variables

_REHEARSAL = 1.0  # seconds


class StateReader:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._recurring = RecurringSlots()
        self.remember = self._recurring.learn

    def begin(
        self, pipeline: Pipeline, messages: Messages, journals: Collection[Journal], seconds: float
    ) -> tuple[Transaction, Ledger]:
        """A ledger whose every read is watched by the transaction.

        A rehearsal leaves the rules at least half of their `seconds`.
        """
        metrics, states = self._metrics, pipeline.chain.states
        slots: list[Slot] = [(name, None) for name, state in states.items() if state.key is None]
        guessed = self._recurring.guess(messages, sum(map(len, messages.values())))
        recent = [slot for slot in guessed if slot[0] in states]
        with metrics.stage("state_read"):
            transaction = self._store.begin(journals, slots + recent)
        metrics.state_reads.inc(bool(states))
        stored = transaction.stored
        misses: Counter[str] = Counter()
        rehearse_at = 1 + (STRAGGLERS if recent else 0)

        def load(slot: Slot) -> Variables | None:
            if slot not in stored:
                wanted = {slot}
                misses[slot[0]] += 1
                if misses[slot[0]] == rehearse_at:
                    with metrics.stage("decode"):
                        deadline = time.monotonic() + min(_REHEARSAL, seconds / 2)
                        wanted |= pipeline.foresee(messages, slot[0], stored.get, deadline)
                with metrics.stage("state_read"):
                    transaction.read(wanted)
            return stored[slot]

        return transaction, pipeline.chain.ledger(load)
