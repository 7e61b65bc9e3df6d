"""Finds an input's published outputs, an output's input, and the state that an input read.

All of these have the input's timestamp, unless the rules set another, and Kafka can search by time.
Among the records of one millisecond, a trace header decides, or else what they have in common.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import msgspec

from worker.admin.places import place_of
from worker.flowfile import Origin
from worker.kafka.clients import ForbiddenTopic
from worker.kafka.reader import NoSuchTopic, TopicReader
from worker.kafka.records import Message, read_headers
from worker.pipeline.decoding import origin_of
from worker.pipeline.tracing import TRACE, StateRead, trace_key
from worker.preview.site import Site
from worker.preview.views import RecordView, view

Predict = Callable[[Message], Sequence[RecordView]]
"""Gives the outputs that the rules make of an input today."""

_Part = tuple[str, str, object]

_FIRST_READ, _LATER_READS = 1000, 20_000  # offsets of each partition
_SEARCH_SECONDS = 3.0


def states_read(site: Site, origin: Origin) -> Iterator[StateRead]:
    """What the trace topic has for this input: one for each time that the rules ran on it."""
    key, since = trace_key(origin), max(origin.timestamp, 0)
    for page in _search(site, [site.settings.topics.trace], since, lambda m: m.key() == key):
        for message in page:
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(message.value() or b"", type=StateRead)


def input_of(site: Site, output: RecordView, predict: Predict) -> RecordView | None:
    """Return the input that fits the output better than any other, if one does."""
    for page in _of_the_same_time(site, site.settings.topics.input, output):
        if found := _Inputs(site, page, predict).best_for(output):
            return found
    return None


def outputs_of(
    site: Site, seen: RecordView, topics: Iterable[str], predict: Predict
) -> list[RecordView]:
    """The outputs on these topics that certainly come from this input."""
    inputs: _Inputs | None = None
    for page in _of_the_same_time(site, topics, seen):
        found = []
        for output in (view(site, message) for message in page):
            if trace := dict(read_headers(output.message) or ()).get(TRACE):
                source = trace.partition(b"/")[0].decode(errors="replace")
            else:
                if inputs is None:
                    rivals = next(_of_the_same_time(site, site.settings.topics.input, seen), [])
                    inputs = _Inputs(site, [seen.message, *rivals], predict)
                source = best.place if (best := inputs.best_for(output)) else ""
            found += [output] * (source == seen.place)
        if found:
            return found
    return []


class _Inputs:
    """Inputs that share a timestamp. What an output has kept of an input counts for more than what
    the rules would make of it, since today's state can give the same value by chance."""

    def __init__(self, site: Site, messages: Iterable[Message], predict: Predict) -> None:
        self._inputs: list[tuple[RecordView, set[_Part], set[_Part]]] = []
        for message in {place_of(origin_of(each)): each for each in messages}.values():
            own = _parts(seen := view(site, message))
            self._inputs.append((seen, own, own.union(*map(_parts, predict(message)))))

    def best_for(self, output: RecordView) -> RecordView | None:
        parts, key = _parts(output), ("key", "", output.message.key())
        scores = [
            ((len(parts & own), len(parts & possible)), seen)
            for seen, own, possible in self._inputs
            if key in possible
        ]
        top = max((score for score, _ in scores), default=None)
        best = [seen for score, seen in scores if score == top]
        return best[0] if len(best) == 1 else None


def _parts(seen: RecordView) -> set[_Part]:
    attributes = (("attribute", *pair) for pair in seen.flowfile.attributes.items())
    return {("key", "", seen.message.key()), ("content", "", seen.content), *attributes}


def _of_the_same_time(
    site: Site, topics: Iterable[str], seen: RecordView
) -> Iterator[list[Message]]:
    if (stamp := seen.message.timestamp()[1]) > 0:
        yield from _search(site, topics, stamp, lambda message: message.timestamp()[1] == stamp)


def _search(
    site: Site, topics: Iterable[str], since: int, is_wanted: Callable[[Message], bool]
) -> Iterator[list[Message]]:
    """Read all partitions from that time on, a stretch of each at a time, for a few seconds.

    It leaves out a topic that is missing, or that this user may not read.
    """
    spans: list[tuple[TopicReader, int, range]] = []
    for topic in topics:
        with suppress(NoSuchTopic, ForbiddenTopic):
            reader = site.reader(topic)
            firsts, whole = reader.offsets_since(since), reader.spans()
            spans += [(reader, p, range(first, whole[p].stop)) for p, first in firsts.items()]
    size, deadline = _FIRST_READ, time.monotonic() + _SEARCH_SECONDS
    while spans:
        found: list[Message] = []
        for reader, partition, span in spans:
            with suppress(ForbiddenTopic):
                found += filter(is_wanted, chain.from_iterable(reader.read(partition, span[:size])))
        if found:
            yield found
        spans = [(reader, p, span[size:]) for reader, p, span in spans if span[size:]]
        if time.monotonic() > deadline:
            return
        size = max(_FIRST_READ, _LATER_READS // (len(spans) or 1))
