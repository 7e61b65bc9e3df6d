"""The state that `diff` starts from by default, on which no record is counted twice.

Today's state includes the records that are replayed. The state topic says when each key changed,
so a key that has changed since the first of them starts from its initial values instead. A
producer's clock may be fast, so the group's positions on the control topic have a say in when that
was.
"""

import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from functools import cached_property

import msgspec

from worker.admin.namespace import Entry
from worker.errors.wording import count
from worker.flowfile import Origin
from worker.flowfile.variables import Slot
from worker.kafka.clients import ForbiddenTopic
from worker.kafka.control import key_start
from worker.kafka.reader import NoSuchTopic, TopicReader
from worker.kafka.records import Message, Partition
from worker.pipeline.decoding import origin_of
from worker.preview.site import Site
from worker.preview.state import INITIAL, TODAYS, PrivateState
from worker.state.layout import Layout

_CLOCK_SKEW_MS = 60_000
_STATE_BEFORE_POSITION_MS = 5000
"""A bound on how long before its position a batch sends its state. The real time is far shorter."""


class UncountedState(PrivateState):
    def __init__(self, site: Site) -> None:
        super().__init__(TODAYS, self._unchanged)
        self._site = site
        self._layout = Layout(site.settings.namespace)
        self._changed = site.enter_context(closing(sqlite3.connect("")))
        self._changed.execute("CREATE TABLE keys (key BLOB PRIMARY KEY) WITHOUT ROWID")
        self._since = 0
        self._partitions: set[Partition] = set()
        self._firsts: list[Origin] = []
        """The first records of those partitions that `_since` does not allow for yet."""
        self._reader: TopicReader | None = None
        self._read_to: int | None = None
        self._is_initial = False
        self._resets = 0

    def announce(self, page: Sequence[Message]) -> None:
        if not self._partitions:
            self._since = max(page[0].timestamp()[1], 0)
            if self._since > time.time() * 1000 + _CLOCK_SKEW_MS:
                self._start_from_initial("the records are dated ahead of the clock")
        for origin in map(origin_of, page):
            if (partition := (origin.topic, origin.partition)) not in self._partitions:
                self._partitions.add(partition)
                self._firsts.append(origin)

    def _allow_for_fast_clocks(self) -> None:
        """Go back to when a worker committed a partition's first record, if that was earlier."""
        query = "SELECT min(time) FROM positions WHERE topic = ? AND partition = ? AND offset > ?"
        while self._firsts:
            [committed] = self._positions.execute(query, self._firsts.pop()[:3]).fetchone()
            if committed is not None and committed < self._since:
                self._since, self._read_to = committed - _STATE_BEFORE_POSITION_MS, None

    @cached_property
    def _positions(self) -> sqlite3.Connection:
        """The positions that the group committed before the first record's own time."""
        settings, db = self._site.settings, self._changed
        db.execute("CREATE TABLE positions (topic TEXT, partition INT, offset INT, time INT)")
        wanted, decode = key_start("position", settings.group), msgspec.json.decode
        with suppress(NoSuchTopic, ForbiddenTopic):
            reader = self._site.reader(settings.topics.control)
            span = reader.spans()[0]
            end = min(reader.offsets_since(self._since).get(0, span.stop), span.stop)
            for page in reader.read(0, range(span.start, end)):
                rows = (
                    (*decode(key)[2:], decode(value)["offset"], each.timestamp()[1])
                    for each in page
                    if (key := each.key() or b"").startswith(wanted) and (value := each.value())
                )
                db.executemany("INSERT INTO positions VALUES (?, ?, ?, ?)", rows)
        db.execute("CREATE INDEX by_place ON positions (topic, partition, offset)")
        return db

    def _unchanged(self, slots: Collection[Slot]) -> Iterable[Entry]:
        if self._is_initial:
            return ()
        # Redis is read first: workers go on counting, and write the topic before they write Redis.
        stored = list(self._site.stored(slots))
        topic = self._site.settings.topics.state
        try:
            self._allow_for_fast_clocks()
            self._read_changes(topic)
        except (NoSuchTopic, ForbiddenTopic) as error:
            lacking = "there is no topic" if type(error) is NoSuchTopic else "this user cannot read"
            self._start_from_initial(f"{lacking} {topic}")
            return ()
        changed = set(filter(self._has_changed, slots))
        if changed:
            self._resets += len(changed)
            keys = count(self._resets, "key")
            self.about = f"{TODAYS}, but initial values for {keys} changed since the first record"
        return [entry for entry in stored if entry.slot not in changed]

    def _start_from_initial(self, cause: str) -> None:
        self._is_initial, self.about = True, f"{INITIAL}, since {cause}"

    def _read_changes(self, topic: str) -> None:
        """Read to the topic's very end, since an open transaction could hide later commits."""
        if self._reader is None:
            reader = TopicReader(self._site.clients, topic, uncommitted=True)
            self._reader = self._site.enter_context(closing(reader))
        if self._read_to is None:
            end = self._reader.spans()[0].stop
            self._read_to = self._reader.offsets_since(self._since).get(0, end)
        span = range(self._read_to, self._reader.spans()[0].stop)
        for page in self._reader.read(0, span):
            keys = ((each.key() or b"",) for each in page if each.timestamp()[1] >= self._since)
            self._changed.executemany("INSERT OR IGNORE INTO keys VALUES (?)", keys)
        self._read_to = span.stop

    def _has_changed(self, slot: Slot) -> bool:
        query = "SELECT 1 FROM keys WHERE key = ?"
        return bool(self._changed.execute(query, (self._layout.state(slot),)).fetchone())
