"""The topic for each way out of the rules, and what that topic takes."""

from collections.abc import Callable

from msgspec import Struct

from worker.check.fitness import output_topics, topic_mistake
from worker.config.rules import SUCCESS
from worker.config.settings import Topics
from worker.errors import ExpressionError, RecordError
from worker.flowfile import FlowFile
from worker.kafka.records import Limits, Output
from worker.rules import Chain

LimitsOf = Callable[[str], Limits]
"""Raises `RecordError` for a topic that does not exist or may not be written."""

_FRAMING = 96  # at least what a batch and a record add to key, value and headers


class Destination(Struct, frozen=True, gc=False):
    topic: str
    room: int
    """A record whose key, value and headers are no larger than this is sure to fit."""
    needs_key: bool


class Destinations:
    def __init__(self, chain: Chain, topics: Topics, limits_of: LimitsOf) -> None:
        self._topics = topics
        self._limits_of = limits_of
        named = {SUCCESS: topics.success, **output_topics(chain, topics)}
        self.fixed = {name: topic for name, topic in named.items() if isinstance(topic, str)}
        self.computed = {name: topic for name, topic in named.items() if not isinstance(topic, str)}
        self.known: dict[str, Destination] = {}
        """Those of the `fixed` that have been used since `forget_limits`, by name."""

    def forget_limits(self) -> None:
        self.known.clear()

    def sure_to_take(self, size: int) -> dict[str, str]:
        """The `known` topics that take any record of this size, with a key or without, by name."""
        known = self.known.items()
        return {name: at.topic for name, at in known if size <= at.room and not at.needs_key}

    def of(self, name: str, output: FlowFile | None) -> Destination:
        """Where the rules' `name` leads. Only a `computed` topic needs the `output`."""
        if name in self.known:
            return self.known[name]
        if name in self.fixed:
            return self.known.setdefault(name, self.at(self.fixed[name]))
        assert output is not None
        try:
            topic = self.computed[name].value(output.attributes, output, {})
        except ExpressionError as error:
            raise RecordError(f"the topic of the output {name!r}: {error.message}") from None
        if mistake := topic_mistake(topic, self._topics):
            raise RecordError(f"the output {name!r} cannot go to {topic[:300]!r}: {mistake}")
        return self.at(topic)

    def at(self, topic: str) -> Destination:
        limits = self._limits_of(topic)
        return Destination(topic, limits.max_bytes - _FRAMING, limits.compacted)

    def fitting(self, output: Output) -> Output:
        """Raises `RecordError` if the output is too large for its topic."""
        size, limit = output.size_on_wire(), self._limits_of(output.topic).max_bytes
        if size > limit:
            raise RecordError(
                f"the record would be {size:,} bytes, and {output.topic} takes {limit:,}"
            )
        return output
