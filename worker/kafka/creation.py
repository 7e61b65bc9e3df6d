"""The settings of the topics that a worker creates, so that none of them loses a record."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from worker.config.settings import Topics

Config = Mapping[str, str | None]

BROKER_DEFAULT = 1_048_588  # max.message.bytes

_HEADER_ROOM = 16_384
"""The bytes that the rules or the retry headers may add. A reason alone can take 4,000."""
_LARGE = 8 * 1024 * 1024  # the most that the usual hosted brokers allow
_SEGMENT = 50 * 1024 * 1024  # the smallest that hosted brokers allow; the last is not compacted
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}

ESSENTIAL = ("cleanup.policy", "retention.ms", "retention.bytes")
"""The only settings with which a topic is asked for again, if a broker's policy refuses the full
set."""


class Uses(NamedTuple):
    """What a set of rules needs of the topics."""

    named: Collection[str] = ()
    """The topics of the rules' named outputs."""
    state: bool = False
    provenance: bool = False
    keeps_keys_unique: bool = False
    """Whether each input leaves as one record at most, under its own key."""
    trace: bool = False


class InputTopic(NamedTuple):
    partitions: int
    replicas: int
    config: Config | None
    """The topic's settings, or None if this user may not read them."""


class Blueprint(NamedTuple):
    partitions: int = -1
    replicas: int = -1
    config: Mapping[str, str] = {}


def blueprints(topics: Topics, uses: Uses, inputs: Sequence[InputTopic]) -> dict[str, Blueprint]:
    """Every topic that a worker with such rules writes, but for those that expressions name."""
    wanted = dict.fromkeys([topics.success, *uses.named], _output(inputs, uses))
    wanted[topics.failure] = _side_topic(inputs, _FOR_EVER)
    if uses.provenance:
        wanted[topics.provenance] = _side_topic(inputs, _retention(inputs))
    if uses.trace:
        wanted[topics.trace] = _side_topic(inputs, _retention(inputs))
    wanted[topics.control] = _compacted(inputs)
    if uses.state:
        wanted[topics.set_state_fail] = _side_topic(inputs, _retention(inputs))
        wanted[topics.state] = _compacted(inputs, _LARGE)
    return wanted


def _compacted(inputs: Sequence[InputTopic], largest: int = BROKER_DEFAULT) -> Blueprint:
    config = {"cleanup.policy": "compact", "segment.bytes": _SEGMENT, "max.message.bytes": largest}
    return Blueprint(1, _replicas(inputs), {name: str(value) for name, value in config.items()})


def _output(inputs: Sequence[InputTopic], uses: Uses) -> Blueprint:
    config = {"cleanup.policy": "delete", **_retention(inputs), **_size(inputs)}
    if uses.keeps_keys_unique and len(inputs) == 1 and "compact" in _policy(inputs[0]):
        copied = ("cleanup.policy", "delete.retention.ms", "min.compaction.lag.ms", *_FOR_EVER)
        own = inputs[0].config or {}
        config |= {name: value for name in copied if (value := own.get(name))}
    return Blueprint(max((i.partitions for i in inputs), default=-1), _replicas(inputs), config)


def _side_topic(inputs: Sequence[InputTopic], retention: Mapping[str, str]) -> Blueprint:
    """Return the blueprint of a side topic, which has one partition. The group's assignor balances
    partitions by number, whatever their topic, so with many on set-state-fail one of two workers
    could be given all the input.

    It takes large records, since one that came compressed can be larger than its topic's limit.
    """
    config = {"cleanup.policy": "delete", **retention, **_size(inputs, _LARGE)}
    return Blueprint(1, _replicas(inputs), config)


def _retention(inputs: Sequence[InputTopic]) -> Mapping[str, str]:
    """Return the longest retention of the inputs. It is unlimited if one is compacted, or its
    settings cannot be read."""
    if not inputs or any(_policy(each) != "delete" for each in inputs):
        return _FOR_EVER
    limits = {name: list(_numbers(inputs, name, -1)) for name in _FOR_EVER}
    return {name: str(-1 if min(each) < 0 else max(each)) for name, each in limits.items()}


def _size(inputs: Sequence[InputTopic], least: int = 0) -> dict[str, str]:
    largest = max(_numbers(inputs, "max.message.bytes", BROKER_DEFAULT), default=BROKER_DEFAULT)
    return {"max.message.bytes": str(min(max(largest + _HEADER_ROOM, least), 2**31 - 1))}


def _numbers(inputs: Sequence[InputTopic], name: str, default: int) -> Iterable[int]:
    return (int((each.config or {}).get(name) or default) for each in inputs)


def _policy(topic: InputTopic) -> str:
    return (topic.config or {}).get("cleanup.policy") or ""


def _replicas(inputs: Sequence[InputTopic]) -> int:
    return max((each.replicas for each in inputs), default=-1)
