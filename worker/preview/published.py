"""Where the result of a dry run differs from what a worker published."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from worker.java.codecs import from_utf8
from worker.pipeline.tracing import TRACE
from worker.preview.views import RecordView


class Deviation(NamedTuple):
    kind: Literal["topic", "attribute", "key", "content"]
    name: str
    """The attribute's name, or empty."""
    here: str | None
    published: str | None


def deviations(published: Sequence[RecordView], predicted: Sequence[RecordView]) -> list[Deviation]:
    """Compare each published output with the predicted one that is most like it."""
    found: list[Deviation] = []
    for real in published:
        options = [list(_between(real, each)) for each in predicted]
        nowhere = [Deviation("topic", "", None, real.message.topic())]
        found += min(options, key=distance, default=nowhere)
    return list(dict.fromkeys(found))


def distance(found: list[Deviation]) -> tuple[bool, int]:
    """Whether the result goes to another topic, and how many deviations it has."""
    return any(each.kind == "topic" for each in found), len(found)


def _between(real: RecordView, predicted: RecordView) -> Iterator[Deviation]:
    if predicted.message.topic() != real.message.topic():
        yield Deviation("topic", "", predicted.message.topic(), real.message.topic())
    ours, theirs = predicted.flowfile.attributes, real.flowfile.attributes
    for name in theirs | ours:
        if name != TRACE and ours.get(name) != theirs.get(name):
            yield Deviation("attribute", name, ours.get(name), theirs.get(name))
    if predicted.message.key() != real.message.key():
        yield Deviation("key", "", predicted.key, real.key)
    if predicted.content != real.content:
        yield Deviation("content", "", from_utf8(predicted.content), from_utf8(real.content))
