"""Values of the settings that the page must not learn, and the results that depend on them.

An expression can spell a secret out in pieces, which no filter would catch. So the editor's rules
never get these values. Each reference to a hidden parameter is masked: it becomes a reference to an
attribute that no FlowFile has, of which the checker assumes nothing. `Dependence` then works out
which results would have needed the value.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel

from worker.check import Report
from worker.config.rules import RuleSpec, StepSpec
from worker.editor.draft import Key, Part, part_for
from worker.rules import Explanation

# A mask is one letter for each parameter, repeated to the length of its name so that problems keep
# their columns. The letters are hieroglyphs, which messages print as they are.
_FIRST_LETTER = 0x13000
_MASK = re.compile("(\\$\\{)?([\U00013000-\U0001342e])\\2*(?(1)\\})")
_REFERENCE = re.compile(r"""(#+)\{((['"]?)([^{}]*)\3)\}""")
_EXPRESSIONS = ("expression", "json value")

Names = set[str]
"""Hidden values, each as an expression names it: `#{salt}` or `${TOKEN}`."""


class Hidden:
    def __init__(self, parameters: Iterable[str] = (), environment: Iterable[str] = ()) -> None:
        self.parameters, self.environment = sorted(parameters), list(environment)
        self.names = [f"#{{{name}}}" for name in self.parameters]
        self._letters = {name: chr(_FIRST_LETTER + n) for n, name in enumerate(self.parameters)}
        self._by_letter = dict(zip(self._letters.values(), self.names, strict=True))
        self.names += (f"${{{name}}}" for name in self.environment)

    def mask(self, text: str) -> str:
        def masked(match: re.Match[str]) -> str:
            hashes, written, _, name = match.groups()
            if len(hashes) % 2 == 0 or name not in self._letters:
                return match[0]
            return f"{hashes[:-1]}${{{self._letters[name] * len(written)}}}"

        return _REFERENCE.sub(masked, text)

    def unmask(self, message: str) -> str:
        return _MASK.sub(lambda match: self._by_letter.get(match[2], match[0]), message)

    def masked_in(self, text: str) -> Names:
        return {self._by_letter[letter] for letter in self._by_letter.keys() & text}

    def mask_draft(self, draft: Part) -> Part:
        if not self.parameters:
            return draft
        masked = draft.mapped(self._mask)
        parameters = tuple((name, self.mask(value)) for name, value in draft["parameters"])
        steps = tuple(map(self._with_policy, masked["steps"]))
        return replace(masked, parameters=parameters, steps=steps)

    def _with_policy(self, step: Part) -> Part:
        """No policy is asked for where a hidden value decides whether two rules can both match."""
        conditions = "".join(text for rule in step["rules"] for text in rule["when"])
        is_unknown = not step["policy"] and self.masked_in(conditions)
        return replace(step, policy="use_clone") if is_unknown else step

    def _mask(self, key: Key, value: Any) -> Any:
        if key.input.value not in _EXPRESSIONS:
            return value
        if key.shape == "pairs":
            return tuple((name, self.mask(text)) for name, text in value)
        return tuple(map(self.mask, value)) if key.shape == "texts" else self.mask(value)


@dataclass
class Unknowns:
    """The hidden values on which each part of one input's result depends."""

    outcome: Names = field(default_factory=set)
    """The hidden values that decide which rules match, what is deleted or whether the input fails.
    If there are any, nothing of the result is known."""
    content: Names = field(default_factory=set)
    attributes: defaultdict[str, Names] = field(default_factory=lambda: defaultdict(set))
    environment: dict[str, Names] = field(default_factory=dict)
    """The environment variables that no attribute of this input hides."""


class Dependence:
    """Follows hidden values through masked rules, for one input after another.

    It errs on the side of unknown: a value stays so when it is overwritten, and in all clones.
    """

    def __init__(self, hidden: Hidden, report: Report) -> None:
        assert report.compiler
        self._hidden, self._spec = hidden, report.chain.spec
        self._expression = report.compiler.expression
        self._parameters = report.compiler.context.parameters
        self.state: defaultdict[str, defaultdict[str, Names]] = defaultdict(
            lambda: defaultdict(set)
        )
        """The hidden values that each state variable depends on, by the state's name and the
        variable's."""
        self._all_state: Names = set()

    def of_run(self, given: Iterable[str], run: Explanation) -> Unknowns:
        """Follows the traces of one FlowFile, which began with the attributes `given`."""
        found, traces, failed = self._start(given), run.steps, run.error is not None
        if run.closing:
            found.outcome |= self._all_state
            found.attributes |= deepcopy(self.state[run.closing.state])
        steps = {step.name: step for step in self._spec.steps}
        for visit in traces if self._hidden.names else ():
            step = steps[visit.step]
            if visit.error is not None or (failed and visit is traces[-1]):
                found.outcome |= self._sources(expressions_of(step), step, found)
            deciding: list[str] = []
            for tried in visit.rules:
                when, stop = step.rules[tried.index].when, tried.failed_condition
                deciding += when if stop is None else [when[stop]]
            matched = [step.rules[tried.index] for tried in visit.rules if tried.matched]
            self._pass(step, deciding, matched, found)
        self._all_state |= found.outcome
        return found

    def of_any_run(self) -> Unknowns:
        """Follows every way that an input could take. The state carries values from one input to
        the next."""
        found, before = self._start(()), None
        while self._hidden.names and before != self.state:
            before = deepcopy(self.state)
            for step in self._spec.steps:
                conditions = [text for rule in step.rules for text in rule.when]
                self._pass(step, conditions, step.rules, found)
        return found

    def _start(self, given: Iterable[str]) -> Unknowns:
        names = set(self._hidden.environment).difference(given, self._spec.variables)
        return Unknowns(environment={name: {f"${{{name}}}"} for name in names})

    def _pass(
        self, step: StepSpec, conditions: list[str], rules: Sequence[RuleSpec], found: Unknowns
    ) -> None:
        if step.extract or step.extract_text:
            found.outcome |= found.content
        if step.state:
            found.outcome |= self._all_state
        found.outcome |= self._sources(conditions, step, found)
        written: list[tuple[str, Names]] = []
        owners: list[StepSpec | RuleSpec] = [step, *rules]
        for owner in owners:
            written += ((n, self._sources([text], step, found)) for n, text in owner.set.items())
            others = expressions_of(owner, skip=("rules", "when", "set", "content", "json"))
            found.outcome |= self._sources(others, step, found)
            edits = [owner.content or "", *(owner.json.set.values() if owner.json else ())]
            found.content |= self._sources(filter(None, edits), step, found)
        for name, sources in written:
            found.attributes[name] |= sources
            if step.state:
                self.state[step.state_name][name] |= sources
        if step.split:
            found.outcome |= found.content

    def _sources(self, texts: Iterable[str], step: StepSpec, found: Unknowns) -> Names:
        sources: Names = set()
        for text in texts:
            expression = self._expression(text, in_json="current" in text)
            # Another parameter's value may be an expression that refers to a hidden one.
            values = (self._parameters.get(match[4], "") for match in _REFERENCE.finditer(text))
            sources.update(*map(self._hidden.masked_in, (text, *values)))
            for known, read in (
                (found.attributes, expression.reads),
                (found.environment, expression.reads),
                (self.state[step.state_name], expression.state_reads),
            ):
                sources.update(*(known.get(name, ()) for name in (known if read is None else read)))
            if expression.calls("content"):
                sources |= found.content
        return sources


def expressions_of(spec: BaseModel, skip: Sequence[str] = ()) -> Iterator[str]:
    """Each expression in a step, a rule or a part of one."""
    for key in part_for(type(spec)).keys:
        if key.name in skip or not (value := getattr(spec, key.name)):
            continue
        if key.part:
            for inner in value if key.shape == "parts" else [value]:
                yield from expressions_of(inner)
        elif key.input.value in _EXPRESSIONS:
            yield from (
                value.values() if key.shape == "pairs" else value if key.has_rows else [value]
            )
