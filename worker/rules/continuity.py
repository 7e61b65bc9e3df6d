"""What a change of the rules does to the state that the old ones have built up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from worker.rules.chain import Chain
from worker.rules.step import Step
from worker.rules.timing import Windows

_SAMPLED = 200


@dataclass(frozen=True, slots=True)
class StateOutline:
    """How a step keeps its state. It is stored, so that a start can be compared with the last."""

    is_named: bool
    """Whether the step has a `state.name`."""
    key: str | None
    key_digest: str
    """The digest of what the key means, with its parameters filled in."""
    has_window: bool
    variables: frozenset[str]
    actions: frozenset[str]
    """Digests of the step's actions and conditions. Of these and of the variables, a large step has
    only the lowest, so two steps that are alike still have the same sample."""


Outlines = Mapping[str, StateOutline]
"""The states of a set of rules, by their names."""


@dataclass(frozen=True, slots=True)
class StateChange:
    state: str
    kind: Literal["orphaned", "afresh", "rekeyed", "taken-over"]
    message: str
    strands_values: bool = False
    """Whether the rules go on counting without the stored values, and do not say that this is
    meant. A state that is given a new `state.name` says so, and so does one that is removed."""

    @property
    def warning(self) -> str:
        """The message for somebody who has yet to deploy the change."""
        refusal = ". While it has values, a worker refuses these rules, and cannot start on them"
        return self.message + refusal * self.strands_values


def outlines_of(chain: Chain) -> Outlines:
    return {step.state_name: _outline(step) for step in chain.steps if step.state}


def state_changes(old: Chain, new: Chain) -> list[StateChange]:
    """The states that would not simply go on, if `new` took the place of `old`."""
    return changes_between(outlines_of(old), outlines_of(new))


def changes_between(before: Outlines, after: Outlines) -> list[StateChange]:
    added = [name for name in after if name not in before]
    is_renamed = not all(after[name].is_named for name in added)
    found = [each for name in before for each in _fate(name, before, after, is_renamed)]
    return found + [
        StateChange(name, "afresh", f"the state {name!r} is new, and starts afresh")
        for name in added
    ]


def _fate(name: str, before: Outlines, after: Outlines, is_renamed: bool) -> Iterator[StateChange]:
    old = before[name]
    if (new := after.get(name)) is None:
        message = f"no step keeps the state {name!r} any more; to keep it, put that in state.name"
        yield StateChange(name, "orphaned", message, is_renamed)
        return
    was, now = old.key or "none", new.key or "none"
    # One text with no parameter is one key, even if another host or release folds it differently.
    if old.key_digest != new.key_digest and (old.key != new.key or "#{" in now):
        how = f"from {was} to {now}" if was != now else f"through a parameter in {now}"
        message = f"the key of the state {name!r} changes {how}, so its values may start afresh"
        yield StateChange(name, "rekeyed", message, True)
    if old.has_window != new.has_window:
        message = f"the state {name!r} gains or loses its window, so its values start afresh"
        yield StateChange(name, "rekeyed", message, True)
    if new.is_named and not old.is_named:  # the rules now say whose the state is
        return
    # The same work under another name means that names were moved, not that the step was edited,
    # unless the state of that name did this work before too.
    heirs = (
        heir
        for heir, each in after.items()
        if _likeness(old, each) > max(_likeness(old, new), _likeness(old, before.get(heir, new)))
    )
    if heir := next(heirs, None):
        message = (
            f"the state {name!r} passes to other rules, "
            f"while those that built it now keep theirs as {heir!r}"
        )
        yield StateChange(name, "taken-over", message, True)


def _likeness(old: StateOutline, new: StateOutline) -> tuple[int, int]:
    """How many variables, and how many actions and conditions, two steps share."""
    return len(old.variables & new.variables), len(old.actions & new.actions)


def _outline(step: Step) -> StateOutline:
    conditions = [("", each.text) for rule in step.rules for each in rule.conditions]
    actions = [(name, each.text) for layer in step.layers for name, each in layer.set.items()]
    return StateOutline(
        is_named=bool(step.state and step.state.name),
        key=step.key.text if step.key else None,
        key_digest=_digest(step.key.meaning if step.key else None),
        has_window=isinstance(step.timing, Windows),
        variables=_sample(step.initial),
        actions=_sample(conditions + actions),
    )


def _sample(parts: Iterable[object]) -> frozenset[str]:
    return frozenset(sorted(set(map(_digest, parts)))[:_SAMPLED])


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:12]
