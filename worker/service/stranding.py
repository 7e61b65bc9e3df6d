"""Keeps rules from starting totals afresh beside the stored ones, at a start as at a reload."""

import itertools
from contextlib import closing

from worker.batch.repair import Busy
from worker.config.settings import Settings
from worker.errors import ServiceError
from worker.kafka.clients import Clients
from worker.kafka.outlines import OutlineRecord
from worker.rules.continuity import Outlines, StateOutline, changes_between
from worker.state.store import Store


class Stranded(ServiceError):
    """The rules would leave stored values behind."""


class StrandingGuard:
    """Compares rules with those that the group counted with last. Each group has its own record of
    them, so flows that share a namespace do not take each other's states for renamed ones.

    Each method raises a `TransientError` while Kafka or Redis cannot be used.
    """

    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._settings = settings
        self._record = OutlineRecord(settings, clients, dict[str, StateOutline])

    def recorded(self) -> Outlines:
        return self._record.read() or {}

    def record(self, outlines: Outlines) -> None:
        """Note the rules that are about to count."""
        self._record.write(dict(outlines))

    def require_nothing_stranded(self, before: Outlines, after: Outlines) -> None:
        """Raise `Stranded` for a change, such as a renamed step or a new key, of a state that has
        values. Redis is searched only after such a change."""
        for change in changes_between(before, after):
            if change.strands_values and self._has_values(change.state):
                if self.recorded() == after:  # the values are those of a worker that was quicker
                    return
                raise Stranded(
                    f"{change.message}. To go on from the stored values, undo that or give the "
                    f"step `state.name: {change.state}`. To start afresh, give it a new "
                    f"state.name, or run `update-attribute state clear SETTINGS {change.state}`"
                )

    def _has_values(self, state: str) -> bool:
        assert self._settings.redis
        with closing(Store(self._settings.redis, self._settings.namespace)) as store:
            status = store.open_status()
            keys = itertools.chain.from_iterable(store.scan(store.layout.state((state, None))))
            if any(store.layout.slot(key)[0] == state for key in keys):
                return True
            if status is None or status != store.open_status():
                raise Busy("the state is being repaired")
            return False
