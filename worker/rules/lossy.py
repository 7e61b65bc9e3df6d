"""Finds what depends on bytes that were lost when they were read as text.

Bytes that are not UTF-8 all read as U+FFFD, as they do in NiFi, so keys made of them would collide,
and a copy would be damaged. Looking for that character in a result is not enough: it may have been
hashed on the way, and it may really have been in the input. So once something has been replaced,
the rules run again with another character in its place. What then differs depends on what was lost.
"""

import time
from collections.abc import Callable, Container

from worker.config.rules import DROP
from worker.el.draws import draws
from worker.errors import ExpressionError
from worker.errors.budget import TOO_SLOW
from worker.flowfile import FlowFile
from worker.java.codecs import MARK, REPLACEMENT, marking_replacements, replacements
from worker.rules.change import Change
from worker.rules.ledger import Ledger
from worker.rules.step import Sent, Step, Visit
from worker.rules.timing import Overdue

Rerun = Callable[[FlowFile, Ledger, Visit], tuple[list[Change], Ledger]]
"""Takes a FlowFile through the steps again, on a copy of the state as the input found it."""


_REMEDY = "say what they are with read.key, read.hex_headers or read.value"


class LossGuard:
    """Checks one input. It must be made before the input's first step."""

    def __init__(self, flowfile: FlowFile, rerun: Rerun, is_random: bool) -> None:
        self._rerun = rerun
        self._is_random = is_random
        self._flowfile = flowfile
        self._replacements = -1 if flowfile.reading.attributes else replacements.count
        self._known: dict[tuple[int, bool], set[str | None]] = {}

    def check_key(self, position: int, key: str, ledger: Ledger) -> None:
        if replacements.count == self._replacements:
            return
        marked = self._keys(position, ledger, marking=True)
        if key in marked:
            return
        # A key of the time or of chance differs whatever was lost, and so may the way to the step.
        repeats = key in self._keys(position, ledger, marking=False) and not self._is_random
        if (marked and repeats) or REPLACEMENT in key or any(MARK in (k or "") for k in marked):
            raise ExpressionError(
                "it is made from bytes that are not UTF-8 text, so different ones would share a "
                f"state; {_REMEDY}",
                code="lossy-key",
            )

    def check_results(self, ledger: Ledger, reasons: Container[str | None]) -> None:
        """Check what the input publishes and stores, but for the attributes that hold `reasons`.

        Half a surrogate pair passes as `?`, since text that was cut to a length often ends in one.
        """
        if replacements.count == self._replacements:
            return
        moment = time.time_ns()

        def results(*, marking: bool) -> dict[tuple[object, str], object]:
            try:
                with (
                    draws.aside(draws.made, moment),
                    marking_replacements(lost_bytes=marking, half_pairs=False),
                ):
                    return _results(*self._run(ledger, Step.run), reasons)
            except (ExpressionError, Overdue) as error:
                if getattr(error, "code", None) == TOO_SLOW:
                    raise
                return {}

        plain, marked = results(marking=False), results(marking=True)
        if differing := [place for place in plain if plain[place] != marked.get(place)]:
            again = results(marking=False)  # draws too many to keep differ whatever was lost
            if what := next((at[1] for at in differing if plain[at] == again.get(at)), None):
                message = f"{what} is made from bytes that are not UTF-8 text; {_REMEDY}"
                raise ExpressionError(message, code="not-text")

    def _keys(self, position: int, ledger: Ledger, *, marking: bool) -> set[str | None]:
        """Return the keys that this input and its clones have at the step. It changes nothing."""
        if (position, marking) in self._known:
            return self._known[position, marking]
        keys = self._known[position, marking] = set()

        def visit(at: Step, flowfile: FlowFile, scratch: Ledger) -> list[Sent]:
            try:
                if at.position < position:
                    return at.run(flowfile, scratch)
                if at.position == position:
                    if at.extractions:
                        flowfile = at.extract(flowfile).apply(flowfile)
                    if slot := at.slot(flowfile, scratch):
                        keys.add(slot[1])
            except ExpressionError as error:
                if error.code == TOO_SLOW:
                    raise
            except Overdue:
                pass
            return []

        with draws.aside((), None), marking_replacements(lost_bytes=marking, half_pairs=marking):
            self._run(ledger, visit)
        return keys

    def _run(self, ledger: Ledger, visit: Visit) -> tuple[list[Change], Ledger]:
        first = self._flowfile
        reread = first.reading.attributes
        attributes = reread() if reread else first.attributes
        twin = FlowFile(
            attributes, first.value, first.origin, first.key, first, reading=first.reading
        )
        return self._rerun(twin, ledger, visit)


def _results(
    changes: list[Change], state: Ledger, reasons: Container[str | None]
) -> dict[tuple[object, str], object]:
    """Return each value that is published or stored, by its output or slot and by what it is. A
    clone's `uuid` is left out: it is only a new name, and no rule has asked for it."""
    found: dict[tuple[object, str], object] = {}
    for number, change in enumerate(each for each in changes if each.to != DROP):
        found[number, "the new key"], found[number, "the new content"] = change.key, change.content
        for name, text in change.set.items():
            if name not in change.deleted and name not in reasons and name != "uuid":
                found[number, f"the attribute {name!r}"] = text
    for slot, variables in state.items():
        found |= {(slot, f"the variable {name!r}"): text for name, text in variables.items()}
    return {place: value for place, value in found.items() if value is not None}
