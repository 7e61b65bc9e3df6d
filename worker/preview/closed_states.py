"""Finds the states that an output may have been made of, when they closed.

An output that still has its state's variables tells by itself. Otherwise the state topic does: the
transaction that published the output also deleted the state there, and the key's record before that
one has the variables, until the topic is compacted.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

from worker.flowfile.variables import Slot, Variables
from worker.kafka.clients import ForbiddenTopic
from worker.kafka.reader import NoSuchTopic, TopicReader
from worker.kafka.records import Message, offset_of
from worker.preview.site import Site
from worker.preview.views import RecordView
from worker.rules import Chain
from worker.rules.timing import (
    STATE_KEY,
    STATE_LAST,
    WINDOW_END,
    WINDOW_START,
    Windows,
    key_of_window,
)
from worker.state.layout import Layout, decode_variables

_SAME_BATCH_MS = 5000
_STRETCH, _SEARCH_SECONDS = 20_000, 3.0


class ClosedState(NamedTuple):
    slot: Slot
    variables: Variables


def shown_by(rules: Chain, output: RecordView) -> Iterator[ClosedState]:
    """Yield each state whose variables the output has, if no later step can have changed them."""
    attributes, key = output.flowfile.attributes, output.flowfile.attributes.get(STATE_KEY)
    for step in (each for each in rules.steps if each.timing):
        is_window = isinstance(step.timing, Windows)
        variables = {*step.initial, *((WINDOW_START, WINDOW_END) if is_window else (STATE_LAST,))}
        needed = variables.union([STATE_KEY] if step.key else ())
        ahead = [target for target in step.on_close if isinstance(target, int)]
        later = rules.steps[min(ahead) :] if ahead else []
        if needed <= attributes.keys() and all(needed.isdisjoint(each.sets) for each in later):
            own = key if step.key else None
            if is_window:
                own = f"{own or ''}@{attributes[WINDOW_START]}/{attributes[WINDOW_END]}"
            found = {name: text for name, text in attributes.items() if name in variables}
            yield ClosedState((step.state_name, own), found)


def deleted_with(site: Site, rules: Chain, output: RecordView) -> list[ClosedState]:
    """Return the states that closed as the output was published: those with its key, if any has it.
    There are none if this user may not read the state topic."""
    layout, stamp = Layout(site.settings.namespace), output.message.timestamp()[1]

    def closes(message: Message) -> bool:
        return message.value() is None and layout.slot(message.key() or b"")[0] in rules.timings

    def has_its_key(message: Message) -> bool:
        name, key = layout.slot(message.key() or b"")
        is_window = isinstance(rules.timings[name], Windows)
        return output.key == (key_of_window(key or "") if is_window else key)

    with suppress(NoSuchTopic, ForbiddenTopic):
        reader = site.reader(site.settings.topics.state)
        deletions = list(filter(closes, _written_since(reader, stamp)))
        return [
            ClosedState(layout.slot(key), decode_variables(key, value))
            for key, value in _values_before(reader, [*filter(has_its_key, deletions)] or deletions)
        ]
    return []


def _written_since(reader: TopicReader, stamp: int) -> Iterator[Message]:
    if stamp > 0 and (first := reader.offsets_since(stamp).get(0)) is not None:
        span = range(first, reader.spans()[0].stop)[:_STRETCH]
        messages = chain.from_iterable(reader.read(0, span))
        yield from takewhile(lambda each: each.timestamp()[1] < stamp + _SAME_BATCH_MS, messages)


def _values_before(reader: TopicReader, deletions: list[Message]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each key with the value that was deleted, reading backwards for a few seconds."""
    wanted = {each.key() or b"": offset_of(each) for each in reversed(deletions)}
    span = range(reader.spans()[0].start, max(wanted.values(), default=0))
    deadline = time.monotonic() + _SEARCH_SECONDS
    while wanted and span and time.monotonic() < deadline:
        for message in reversed([*chain.from_iterable(reader.read(0, span[-_STRETCH:]))]):
            if offset_of(message) < wanted.get(key := message.key() or b"", -1):
                del wanted[key]
                if value := message.value():
                    yield key, value
        span = span[:-_STRETCH]
