"""Runs two sets of rules side by side, and tallies where they part."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import msgspec

from worker.admin.places import place_of
from worker.config.rules import FAILURE
from worker.config.shape import format_duration
from worker.flowfile import FlowFile, Reading
from worker.java.codecs import from_utf8
from worker.kafka.records import Message, Output, read_headers
from worker.pipeline import Record
from worker.pipeline.records import Route
from worker.pipeline.router import PROVENANCE
from worker.preview.chance import Chance
from worker.preview.closings import Closings, Pair
from worker.preview.dry_run import DryRun
from worker.preview.excerpts import excerpts, first_json_difference
from worker.preview.findings import (
    ChangedValue,
    Findings,
    Kind,
    Matches,
    Reason,
    State,
    StateExample,
    ValueExample,
)
from worker.preview.moves import OTHERS, Moves, Ways
from worker.preview.site import Site
from worker.preview.state import PrivateState
from worker.preview.views import RecordView, as_message, time_of, view
from worker.process.logs import Redactor
from worker.rules import Chain, state_changes
from worker.rules.tables import Sources
from worker.rules.timing import STATE_KEY

_PAGE_RECORDS, _PAGE_BYTES = 500, 4 * 1024 * 1024
_EXAMPLES, _TRIED_AS_EXAMPLES = 3, 1000
_MOST_ROWS = 1000  # a reason can quote its record, and so can a topic's name
_LONGEST_EXAMPLE = 200

_NOT_MADE: Ways = Counter([("(not made)", "")])

_Text = str | bytes | None
_Difference = tuple[Kind, str, _Text, _Text]


class RulesComparison:
    """The settings' rules against those in `file`, or in `data` if that is given.

    Unless it `quotes`, the findings hold nothing that was read from a record but attributes' names.
    """

    def __init__(
        self,
        site: Site,
        state: PrivateState,
        file: Path,
        data: bytes | None = None,
        *,
        quotes: bool = True,
        tables: Sources | None = None,
    ) -> None:
        """`tables` take the place of the site's, for the new rules alone."""
        chance = Chance()
        self.before = DryRun(site, state, chance, site.settings.rules)
        self.after = DryRun(site, state, chance, file, data, side="new", tables=tables)
        self._site, self._state = site, state
        topic, *others = site.settings.topics.input
        self._only_input = "" if others else f"{topic}:"  # which goes without saying
        self._redact = Redactor(site.settings)
        self._found = Findings(rules_before=_shown(site.settings.rules), rules_after=_shown(file))
        self._found.quotes_records = self._quotes = quotes
        self._moves = Moves(_MOST_ROWS, _EXAMPLES, shows_topics=quotes)
        self._reasons: dict[str, Reason] = {}
        self._values: dict[tuple[Kind, str], ChangedValue] = {}

    def run(self, messages: Iterable[Message], source: str) -> Findings:
        """`source` says where the messages come from."""
        found, closings = self._found, Closings()
        for page in _pages(messages):
            self._state.announce(page)
            found.records += len(page)
            for old, new in zip(self.before.run(page), self.after.run(page), strict=True):
                found.changed += self._compare(old, new)
            self._compare_closed(closings.add(self.before.closed, self.after.closed))
        self.before.finish()
        self.after.finish()
        self._compare_closed(closings.add(self.before.closed, self.after.closed))
        self._compare_closed(closings.unpaired())
        found.source = source
        if self.before.chain.states or self.after.chain.states:
            found.state_from = self._state.about
        found.destinations = self._moves.rows()
        found.failures = sorted(self._reasons.values(), key=lambda row: -row.records)
        found.values = sorted(self._values.values(), key=lambda row: -row.records)
        found.rules, found.states = self._matches(), self._states()
        found.differs = bool(found.changed or found.closed_changed or found.states)
        return found

    def _compare_closed(self, pairs: Iterable[Pair]) -> None:
        for old, new in pairs:
            self._found.closed += 1
            if old is not None and new is not None:
                self._found.closed_changed += self._compare(old, new)
            elif (only := old or new) is not None:
                self._found.closed_changed += 1
                was = _NOT_MADE if old is None else self._destination(old, self.before)
                now = _NOT_MADE if new is None else self._destination(new, self.after)
                self._moves.add(was, now, self._place(only))
        self.before.closed.clear()
        self.after.closed.clear()

    def _compare(self, old: Record, new: Record) -> bool:
        failed, fails = old.route is not Route.RULES, new.route is not Route.RULES
        if failed and fails:
            self._found.still_failing += 1
            if self._found.still_failing == 1:
                reason = self._reason(new)[:_LONGEST_EXAMPLE]
                self._found.still_failing_example = f"{self._place(old)}: {reason}"
        if (failed and fails and old.reason == new.reason) or old.outputs == new.outputs:
            return False
        at = self._place(old)
        was, now = self._destination(old, self.before), self._destination(new, self.after)
        if was != now:
            self._found.newly_failed += fails
            self._found.newly_dropped += not now
            self._moves.add(was, now, at)
        if fails:
            reason = self._reason(new)
            reason = reason if _has_room(self._reasons, reason) else OTHERS
            failure = self._reasons.setdefault(reason, Reason(reason))
            failure.records += 1
            if len(failure.examples) < _EXAMPLES:
                failure.examples.append(at)
        if failed or fails:
            return True
        seen = set()
        for kind, name, before, after in self._differences(old, new):
            what = kind, name if _has_room(self._values, (kind, name)) else OTHERS
            if what not in seen:
                seen.add(what)
                row = self._values.get(what) or self._values.setdefault(what, ChangedValue(*what))
                row.records += 1
                if len(row.examples) < _EXAMPLES and row.records <= _TRIED_AS_EXAMPLES:
                    self._add_example(row, at, before, after)
        return was != now or bool(seen)

    def _place(self, record: Record) -> str:
        if record.closed is not None:
            key = record.flowfile.attributes.get(STATE_KEY) if self._quotes else None
            return f"closed {record.closed}" + (f" {self._redact(key)[:40]}" if key else "")
        return place_of(record.origin).removeprefix(self._only_input)

    def _reason(self, record: Record) -> str:
        if self._quotes:
            return self._redact(record.reason)
        return record.cause

    def _add_example(self, row: ChangedValue, at: str, before: _Text, after: _Text) -> None:
        """Add an example, unless it would repeat an earlier one."""
        if not self._quotes:
            row.examples.append(ValueExample(at, None, None))
            return
        path = None
        if isinstance(before, bytes) and isinstance(after, bytes):
            found = first_json_difference(from_utf8(before), from_utf8(after))
            path, before, after = found or (None, before, after)
        shown = (*self._excerpts(before, after), path and self._redact(path)[:_LONGEST_EXAMPLE])
        if all((each.before, each.after, each.path) != shown for each in row.examples):
            row.examples.append(ValueExample(at, *shown))

    def _destination(self, record: Record, side: DryRun) -> Ways:
        if record.route is not Route.RULES:
            return Counter([(FAILURE, "")])
        computed = side.pipeline.destinations.computed
        return Counter(
            (output.to, output.topic if output.to in computed else "")
            for output in _flowfiles(record.outputs)
        )

    def _differences(self, old: Record, new: Record) -> Iterator[_Difference]:
        for pair in _paired(_flowfiles(old.outputs), _flowfiles(new.outputs)):
            views = [self._view(output, old.message) for output in pair]
            before, after = (each.flowfile for each in views)
            if before.attributes != after.attributes:
                for name in after.attributes | before.attributes:
                    if (was := before.attributes.get(name)) != (now := after.attributes.get(name)):
                        yield "attribute", name, was, now
            old_headers, new_headers = (_headers(each.message) for each in views)
            for name in new_headers | old_headers if old_headers != new_headers else ():
                had, has = old_headers.get(name), new_headers.get(name)
                if had != has and before.attributes.get(name) == after.attributes.get(name):
                    yield "attribute", name, _spelled(had), _spelled(has)
            if before.key != after.key:
                yield "key", "", views[0].key or before.key, views[1].key or after.key
            if (pair[0].value is None) != (pair[1].value is None):
                yield "tombstone", "", _is_tombstone(pair[0]), _is_tombstone(pair[1])
            elif before.content != after.content:
                yield "content", "", views[0].content, views[1].content
            if pair[0].timestamp != pair[1].timestamp:
                yield "timestamp", "", time_of(pair[0].timestamp), time_of(pair[1].timestamp)
            yield from self._encodings(before, after)
        if (events := _events(old.outputs)) != (new_events := _events(new.outputs)):
            yield "provenance", "", events, new_events

    def _view(self, output: Output, given: Message) -> RecordView:
        """Return a view of the output. A key that a rule has written is text, whatever the
        settings' `read` says."""
        seen = view(self._site, as_message(output))
        if output.key != given.key():
            seen.flowfile.reading = Reading(seen.flowfile.reading.content)
        return seen

    def _encodings(self, *sides: FlowFile) -> Iterator[_Difference]:
        """Yield each change of encoding. A decoded value may look much as before, though its
        consumers can no longer read it."""
        read = self._site.settings.read
        for part, encoding in (("key", read.key), ("content", "registry")):
            was, now = (encoding if getattr(side.reading, part) else "text" for side in sides)
            if was != now and all(getattr(side, part) for side in sides):
                yield "encoding", part, was, now

    def _excerpts(self, before: _Text, after: _Text) -> tuple[str | None, str | None]:
        texts = (from_utf8(side) if isinstance(side, bytes) else side for side in (before, after))
        was, now = (text and self._redact(text) for text in texts)
        return excerpts(was, now, _LONGEST_EXAMPLE)

    def _matches(self) -> list[Matches]:
        before, after = self.before.matches(), self.after.matches()
        return [Matches(*rule, before.get(rule), after.get(rule)) for rule in after | before]

    def _states(self) -> list[State]:
        """Return the states that differ or have a warning."""
        states: dict[str, State] = {}
        for change in state_changes(self.before.chain, self.after.chain):
            states.setdefault(change.state, State(change.state)).warnings.append(change.warning)
        for name, message in _new_ttls(self.before.chain, self.after.chain):
            states.setdefault(name, State(name)).warnings.append(message)
        for name, slots in groupby(self._state.written(), key=lambda slot: slot[0]):
            sides = self.before.chain, self.after.chain
            if all(name in side.states and name not in side.timings for side in sides):
                state = states.setdefault(name, State(name))
                for slot in slots:
                    state.written += 1
                    before, after = self.before.variables(slot), self.after.variables(slot)
                    state.different += before != after
                    for variable in after | before if before != after else ():
                        was, now = before.get(variable), after.get(variable)
                        if was != now and len(state.examples) < _EXAMPLES:
                            self._add_state_example(state, slot[1], variable, was, now)
        return [state for state in states.values() if state.warnings or state.different]

    def _add_state_example(
        self, state: State, key: str | None, variable: str, was: str | None, now: str | None
    ) -> None:
        if self._quotes:
            shown = key and self._redact(key)
            state.examples.append(StateExample(shown, variable, *self._excerpts(was, now)))
        elif all(example.variable != variable for example in state.examples):
            state.examples.append(StateExample(None, variable, None, None))


def _pages(messages: Iterable[Message]) -> Iterator[list[Message]]:
    page, size = [], 0
    for message in messages:
        page.append(message)
        size += len(message)
        if len(page) == _PAGE_RECORDS or size > _PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page


def _flowfiles(outputs: Sequence[Output]) -> list[Output]:
    return [output for output in outputs if output.to != PROVENANCE]


def _paired(old: list[Output], new: list[Output]) -> Iterator[tuple[Output, Output]]:
    """Pair the outputs by destination, and those that are left over by their order."""
    waiting: dict[str, list[Output]] = {}
    for output in reversed(new):
        waiting.setdefault(output.to, []).append(output)
    left = []
    for output in old:
        if others := waiting.get(output.to):
            yield output, others.pop()
        else:
            left.append(output)
    spare = [output for others in waiting.values() for output in others]
    yield from zip(left, reversed(spare), strict=False)


def _headers(message: Message) -> dict[str, list[bytes | None]]:
    """Return the raw headers, since attributes hide bytes that are not UTF-8, nulls and repeats."""
    found: dict[str, list[bytes | None]] = {}
    for name, value in read_headers(message) or ():
        found.setdefault(name, []).append(value)
    return found


def _spelled(values: list[bytes | None] | None) -> str | None:
    if values is None:
        return None
    return ", ".join("(null)" if v is None else v.decode(errors="backslashreplace") for v in values)


def _events(outputs: Sequence[Output]) -> str | None:
    events = (msgspec.json.decode(each.value or b"") for each in outputs if each.to == PROVENANCE)
    return ", ".join(f"{e['alternateIdentifier']} (step {e['step']})" for e in events) or None


def _new_ttls(old: Chain, new: Chain) -> Iterator[tuple[str, str]]:
    """Yield each changed ttl. The records cannot show one, since the clock stands still."""
    for name in old.states:
        ttls = old.ttls.get(name), new.ttls.get(name)
        if name in new.states and ttls[0] != ttls[1]:
            was, now = (format_duration(ttl) if ttl else "none" for ttl in ttls)
            yield name, f"the ttl of the state {name!r} changes from {was} to {now}"


def _has_room(rows: Collection[object], name: object) -> bool:
    return name in rows or len(rows) < _MOST_ROWS


def _is_tombstone(output: Output) -> str:
    return "yes" if output.value is None else "no"


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)
