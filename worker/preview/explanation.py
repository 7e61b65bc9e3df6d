"""One record from a topic, and its way through the rules."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from worker.admin.places import Place
from worker.errors import ExpressionError, UpdateAttributeError
from worker.flowfile import FlowFile
from worker.flowfile.variables import Slot, Variables
from worker.java.codecs import from_utf8
from worker.kafka.records import Message, read_headers
from worker.pipeline import Record
from worker.pipeline.decoding import origin_of
from worker.pipeline.records import Route
from worker.pipeline.router import PROVENANCE
from worker.pipeline.tracing import REPLAYED, TRACE, StateRead
from worker.preview.closed_states import ClosedState, deleted_with, shown_by
from worker.preview.counterparts import input_of, outputs_of, states_read
from worker.preview.dry_run import DryRun
from worker.preview.published import Deviation, deviations, distance
from worker.preview.site import Site
from worker.preview.views import RecordView, as_message, view
from worker.rules import StepTrace, trace
from worker.rules.timing import CLOSED_UNTIL, STATE_KEY, STATE_LAST, WINDOW_END, Closing, Overdue

_Load = Callable[[Slot], Variables]

_MARKED = "The values marked with ! differ from those that were published."


class Explained(NamedTuple):
    published: list[RecordView]
    """The outputs that a worker made of the input, as far as they were found."""
    view: RecordView
    """The input record."""
    notes: list[str]
    """How the input was found, and what may have changed since it came."""
    steps: list[StepTrace]
    state: dict[Slot, Variables]
    """What the steps read."""
    record: Record | None
    """What a worker would publish on that state, or None if there is no input."""
    deviations: list[Deviation]
    """Where `record` differs from what was published."""
    closing: Closing | None = None
    """The closed state that takes the input's place. `view` is then the output."""


def explain(site: Site, dry_run: DryRun, place: Place, *, uses_trace: bool = True) -> Explained:
    """Explain the record at a place. With `uses_trace`, the state that the record read takes the
    place of the dry run's."""
    seen = view(site, _fetch(site, place))
    if of_state := _explain_closed(site, dry_run, seen):
        return of_state
    seen, published, notes = _locate(site, dry_run, seen, place)
    load: _Load = dry_run.variables
    if published and dry_run.chain.timings:
        load = _with_windows_open(site, dry_run, published, seen)
    was_traced = False
    if uses_trace and dry_run.chain.states and not seen.retry:  # a redrive gets today's state
        for kept in states_read(site, origin_of(seen.message)):
            load, was_traced = _restored(dry_run, kept), True
            if not deviations(published, _predict(site, dry_run, load, seen.message)):
                break  # a record that ran twice, as after a redrive, has read two states
    read: dict[Slot, Variables] = {}

    def noting(slot: Slot) -> Variables:
        return read.setdefault(slot, load(slot))

    record = dry_run.run_alone(seen.message, noting)
    steps = _steps(site, dry_run, seen, record, noting, notes)
    found = deviations(published, _views(site, record))
    if read and was_traced:
        notes.append("This used the state that the record read.")
    elif read:
        notes.append(f"This used {dry_run.state.about}, not the state that the record read.")
        notes += ["With `trace: true`, a worker keeps that state."] * (not site.settings.trace)
    if found:
        notes.append(_MARKED)
    return Explained(published, seen, notes, steps, read, record, found)


def _locate(
    site: Site, dry_run: DryRun, seen: RecordView, place: Place
) -> tuple[RecordView, list[RecordView], list[str]]:
    """The input that the place stands for, its published outputs, and notes on both."""
    published, notes = list[RecordView](), list[str]()
    rules, predict = dry_run.chain, partial(_predict, site, dry_run, dry_run.variables)
    if original := _leads_to(site, seen):
        notes.append(f"{seen.place} came from {original.topic}:{original[1]}:{original[2]}.")
        published = [] if seen.retry else [seen]
        seen, place = view(site, _fetch(site, original)), original
    elif seen.message.topic() in site.settings.topics.input:
        if rules.states and not rules.sets_time:
            topics = {*dry_run.pipeline.destinations.fixed.values()}
            topics.update(each.message.topic() or "" for each in predict(seen.message))
            published = outputs_of(site, seen, sorted(topics), predict)
    elif not seen.retry:
        if not rules.sets_time and (source := input_of(site, seen, predict)):
            notes.append(f"By its time and content, {seen.place} came from {source.place}.")
            seen, published = source, [seen]
        else:
            notes.append("This record's input was not found, so it was run as if it were one.")
            if rules.timings:
                notes.append("It may have none, if it was made when a state closed.")
            if not site.settings.trace:
                notes.append("With `trace: true`, an output always leads back to its input.")
    if place.digest not in (None, REPLAYED, digest := dry_run.rules.digest):
        notes.append(f"It went through other rules ({place.digest}) than these ({digest}).")
    return seen, published, notes


def _restored(dry_run: DryRun, kept: StateRead) -> _Load:
    """Set the clock back, and return the state as it was. Other rules may read other slots."""
    dry_run.chance.set_clock(kept.time)
    slots = dict(kept.slots)
    opened = _reopened(dry_run, {name for name, _ in slots})
    return lambda slot: slots[slot] if slot in slots else opened(slot)


def _reopened(dry_run: DryRun, states: Container[str]) -> _Load:
    """Return today's state, as if no window of these states had closed yet."""

    def load(slot: Slot) -> Variables:
        variables = dry_run.variables(slot)
        is_closed = slot[0] in states and CLOSED_UNTIL in variables
        return dry_run.chain.initial[slot[0]] if is_closed else variables

    return load


def _with_windows_open(
    site: Site, dry_run: DryRun, published: Sequence[RecordView], seen: RecordView
) -> _Load:
    """Return the state with its windows reopened or not, as the published outputs decide. A record
    that came in time would be late today."""

    def misses(load: _Load) -> int:
        return len(deviations(published, _predict(site, dry_run, load, seen.message)))

    opened = _reopened(dry_run, dry_run.chain.timings)
    is_late_today = not _predict(site, dry_run, dry_run.variables, seen.message)
    return opened if is_late_today else min(dry_run.variables, opened, key=misses)


def _explain_closed(site: Site, dry_run: DryRun, seen: RecordView) -> Explained | None:
    """Explain an output that was made of a closed state. Any other record gives None."""
    is_made_of_state = _was_made_of_a_state(site, dry_run, seen)
    if is_made_of_state is False:
        return None
    rules, notes = dry_run.chain, ["This record has no input: it was made when a state closed."]
    replay = partial(_replay, site, dry_run, seen)
    shown = {state.slot: replay(state) for state in shown_by(rules, seen)}
    replays = list(filter(None, shown.values()))
    # An output also shows the variables of a longer window that it has only passed through.
    if all(each.deviations for each in replays):
        others = (state for state in deleted_with(site, rules, seen) if state.slot not in shown)
        replays += filter(None, map(replay, others))
    is_elsewhere, fewest = least = min(
        (distance(each.deviations) for each in replays), default=(True, 0)
    )
    best = [each for each in replays if distance(each.deviations) == least]
    if not is_made_of_state and (is_elsewhere or (fewest and _input_of(site, dry_run, seen))):
        return None
    if len(best) != 1:
        notes.append(
            "Later steps have changed or removed the state's variables, and the state topic does "
            "not tell what they were, so it cannot be run again."
        )
        return Explained([], seen, notes, [], {}, None, [])
    [found] = best
    if found.state:
        notes.append(f"Later steps used {dry_run.state.about}, not the state that they read.")
    return found._replace(notes=notes + [_MARKED] * bool(fewest))


def _input_of(site: Site, dry_run: DryRun, seen: RecordView) -> RecordView | None:
    return input_of(site, seen, partial(_predict, site, dry_run, dry_run.variables))


def _replay(site: Site, dry_run: DryRun, seen: RecordView, state: ClosedState) -> Explained | None:
    """Close the state again, if it is one that can close."""
    rules, (name, _) = dry_run.chain, state.slot
    opened, read = _reopened(dry_run, rules.timings), dict[Slot, Variables]()

    def load(slot: Slot) -> Variables:
        if slot[0] == name:
            return state.variables if slot == state.slot else {}
        return read.setdefault(slot, opened(slot))

    if (record := dry_run.close_alone(state.slot, load)) is None:
        return None
    closing = rules.timings[name].close(rules.ledger(load), state.slot)
    steps = _traced(dry_run, closing, load, [])
    found = deviations([seen], _views(site, record))
    return Explained([], seen, [], steps, read, record, found, closing)


def _was_made_of_a_state(site: Site, dry_run: DryRun, seen: RecordView) -> bool | None:
    """Return None if the record does not show it."""
    topics = site.settings.topics
    if seen.retry or seen.message.topic() in topics.input:
        return False
    if (traced := dict(read_headers(seen.message) or ()).get(TRACE)) is not None:
        return from_utf8(traced).startswith(f"{topics.state}:")
    if not dry_run.chain.timings:
        return False
    attributes = seen.flowfile.attributes
    signs = {(n, attributes[n]) for n in attributes.keys() & {STATE_KEY, STATE_LAST, WINDOW_END}}
    if not signs:
        return None
    source = _input_of(site, dry_run, seen)  # which has them if another flow's state has closed
    return not (source and signs <= source.flowfile.attributes.items())


def _steps(
    site: Site, dry_run: DryRun, seen: RecordView, record: Record, load: _Load, notes: list[str]
) -> list[StepTrace]:
    if seen.retry:  # as a worker would get it after a redrive
        seen.flowfile.origin = seen.retry.origin
    if seen.retry and seen.retry.changes is not None:
        notes.append("It is counted already, so a worker publishes its saved result as it is.")
    elif site.settings.format != "headers" and seen.message.value() is None:
        notes.append("A tombstone holds no FlowFile in this format, and passes untouched.")
    elif seen.error is None:
        given = seen.flowfile if record.closed is None else Closing(record.closed, record.flowfile)
        return _traced(dry_run, given, load, notes)
    return []


def _traced(
    dry_run: DryRun, given: FlowFile | Closing, load: _Load, notes: list[str]
) -> list[StepTrace]:
    steps, ledger = list[StepTrace](), dry_run.chain.ledger(load)
    with suppress(ExpressionError):  # the record's run gives the reason
        while True:
            try:
                trace(dry_run.chain, given, ledger, steps)
                break
            except Overdue as overdue:
                notes.append(f"The state {overdue.slot[0]!r} is overdue, and closes first.")
                ledger.roll_back()
                ledger.delete(overdue.slot)
                ledger.keep()
                steps.clear()
    return steps


def _predict(site: Site, dry_run: DryRun, load: _Load, message: Message) -> Sequence[RecordView]:
    return _views(site, dry_run.run_alone(message, load))


def _views(site: Site, record: Record) -> list[RecordView]:
    outputs = record.outputs if record.route is Route.RULES else ()
    return [view(site, as_message(output)) for output in outputs if output.to != PROVENANCE]


def _leads_to(site: Site, seen: RecordView) -> Place | None:
    """The input that a pointer or a traced output stands for."""
    if seen.retry:
        return (
            Place(*seen.retry.origin[:3]) if seen.retry.pointer and not seen.retry.closed else None
        )
    traced = dict(read_headers(seen.message) or ()).get(TRACE)
    if traced is None or seen.message.topic() in site.settings.topics.input:
        return None
    return Place.parse(from_utf8(traced))


def _fetch(site: Site, place: Place) -> Message:
    topic, *others = site.topics_of(place.topic or "input")
    if others:
        raise UpdateAttributeError(f"there are several input topics; name one, as in {topic}:0:17")
    partition, offset = place.partition, place.offset
    if topic == site.settings.topics.state and offset < 0:
        raise UpdateAttributeError(
            "this trace names no input, since its output was made when a state closed; "
            "give the output's own place, as `peek` shows it"
        )
    reader = site.reader(topic)
    if (span := reader.spans().get(partition)) is None:
        last = reader.partitions[-1]
        raise UpdateAttributeError(f"{topic} has no partition {partition}; its last is {last}")
    if offset not in span:
        holds = f"holds the offsets {span.start} to {span.stop - 1}" if span else "is empty"
        raise UpdateAttributeError(f"there is no offset {offset}: {topic}:{partition} {holds}")
    for message in chain.from_iterable(reader.read(partition, range(offset, offset + 1))):
        return message
    raise UpdateAttributeError(
        f"no committed record is at {topic}:{partition}:{offset}: "
        "it is a transaction's marker, or was aborted or compacted away"
    )
