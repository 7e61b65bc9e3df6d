"""`extract` and `extract_text`: attributes from the content, before the step's rules are tried."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from worker.config.rules import StepSpec
from worker.el import Context
from worker.el.documents import JSON_DIALECTS
from worker.el.functions.sources import content
from worker.errors import ExpressionError, KeyPath, Problem
from worker.flowfile import FlowFile
from worker.java.codecs import MARK, REPLACEMENT
from worker.java.jsonpath.operators import MISSING
from worker.java.jsontext import Json
from worker.java.regex import compile_pattern
from worker.rules.actions.base import Action, Notes, Scope, State, as_problem, path_mistake
from worker.rules.actions.documents import as_text, exact_text, found, kind_of, parsed
from worker.rules.change import Change, check_total
from worker.rules.compiler import located
from worker.rules.fields import has_minus_zero, reader_of
from worker.rules.record import RecordFields


class Extraction(Action):
    """An action that sets attributes from the content. The rest of the step sees them as if they
    had come in."""

    reads_content = True

    def __init__(self, owner: StepSpec, scope: Scope) -> None:
        super().__init__(owner, scope)
        self.options = owner.extract_options
        self._names = [name for name, _ in self.names(owner) if name != "uuid"]
        self._record = RecordFields(scope.compiler.context)
        self.sets_record = not self._record.names.isdisjoint(self._names)
        """Whether the action gives the record a key or a time."""

    def apply(self, change: Change, flowfile: FlowFile, state: State, notes: Notes) -> None:
        if flowfile.tombstone:  # nothing is found, and that is no error
            if self.options.missing == "empty":
                change.set |= {n: "" for n in self._names if n not in self._record.names}
            return
        size = 0
        for name, text in self._find(flowfile):
            if text is not None:
                change.set[name] = text
                check_total(size := size + len(text))
        if self.sets_record:
            self._record.take(change, flowfile, lambda name: f"{self.place} {name!r}")

    def _find(self, flowfile: FlowFile) -> Iterator[tuple[str, str | None]]:
        """Each attribute's text, or None to leave it alone."""
        raise NotImplementedError

    def _missing(self, what: str) -> str | None:
        if self.options.missing == "fail":
            raise ExpressionError(f"the content has no {what}", code="no-path")
        return "" if self.options.missing == "empty" else None


class Extract(Extraction):
    """Fields of the content's JSON, as NiFi's EvaluateJsonPath gives them."""

    key = "extract"
    examples = ({"a": "$.a", "n": "$.n"}, {"kafka.timestamp": "$.n"}, {"kafka.key": "$.o.p"})

    @classmethod
    def names(cls, owner: StepSpec) -> Iterable[tuple[str, KeyPath]]:
        return [(name, ("extract", name)) for name in owner.extract]

    @classmethod
    def mistakes(cls, owner: StepSpec, context: Context) -> Iterator[Problem]:
        for name, text in owner.extract.items():
            if problem := path_mistake(text, ("extract", name), JSON_DIALECTS[context.dialect]):
                yield problem

    def __init__(self, owner: StepSpec, scope: Scope) -> None:
        super().__init__(owner, scope)
        self._texts = owner.extract
        self._json = JSON_DIALECTS[scope.compiler.context.dialect]
        self.paths = {name: self._json.path(owner.extract[name]) for name in self._names}

    def _find(self, flowfile: FlowFile) -> Iterator[tuple[str, str | None]]:
        name = None
        try:
            values = self._plain_values(flowfile.readable) or self._values(flowfile)
            for name in self.paths:
                if type(text := next(values)) is not str or not text.isascii():
                    text = self.text(name, text)
                    if self._record.is_strict:
                        _check_read_exactly(text, flowfile)
                yield name, text
        except ExpressionError as error:
            raise located(error, self.place if name is None else f"{self.place} {name!r}") from None

    def _values(self, flowfile: FlowFile) -> Iterator[Json]:
        document = parsed(self._json.shared, content(flowfile))
        return (found(path, document) for path in self.paths.values())

    def _plain_values(self, data: bytes) -> Iterator[Json] | None:
        """Return the paths' values without building the rest of the document, or None if that
        cannot be done."""
        try:
            values = self.reader(data) if self.reader else None
        except (ValueError, RecursionError, ExpressionError):
            return None
        if values is None:
            return None
        may_hold_zero = 0 in values or not {dict, list}.isdisjoint(map(type, values))
        return None if may_hold_zero and has_minus_zero(data) else iter(values)

    @cached_property
    def reader(self) -> Callable[[bytes], Sequence[Json]] | None:
        return reader_of(self._json, list(self.paths.values()))

    def text(self, name: str, value: Json) -> str | None:
        """Return the attribute's text for the value that its path found, or None to leave it
        alone."""
        if value is None:
            return self.options.null_as
        if value is MISSING:
            return self._missing(self._texts[name])
        if type(value) in (dict, list) and self.options.nested == "fail":
            raise ExpressionError(
                f"{self._texts[name]} gives {kind_of(value)}; "
                "for its JSON, set extract_options.nested: json",
                code="not-scalar",
            )
        return as_text(value, self._json)


class ExtractText(Extraction):
    """The named groups of a regular expression's first match in the content."""

    key = "extract_text"
    examples = (r'"a": "?(?<a>\w*)', r"(?<n>\d+)(?<b>,)?", r"^(?<b>.?)")

    @classmethod
    def names(cls, owner: StepSpec) -> Iterable[tuple[str, KeyPath]]:
        try:
            names = compile_pattern(owner.extract_text or "").names
        except ExpressionError:
            return []
        return [(name, ("extract_text",)) for name in names]

    @classmethod
    def mistakes(cls, owner: StepSpec, context: Context) -> Iterator[Problem]:
        try:
            if not compile_pattern(owner.extract_text or "").names:
                hint = r"name what you want, as in (?<status>\d{3})"
                message = "this pattern has no named group, so it sets no attribute"
                yield Problem("bad-value", message, hint=hint, path=("extract_text",))
        except ExpressionError as error:
            yield as_problem(error, ("extract_text",))

    def __init__(self, owner: StepSpec, scope: Scope) -> None:
        super().__init__(owner, scope)
        self._pattern = compile_pattern(owner.extract_text or "")

    def _find(self, flowfile: FlowFile) -> Iterator[tuple[str, str | None]]:
        try:
            groups = self._pattern.named_groups(content(flowfile))
            if groups is None:
                raise ExpressionError("the content does not match", code="no-match")
            for name in self._names:
                _check_read_exactly(text := groups[name], flowfile)
                yield name, self._missing(f"group {name!r}") if text is None else text
        except ExpressionError as error:
            raise located(error, self.place) from None


def _check_read_exactly(text: str | None, flowfile: FlowFile) -> None:
    if text and (REPLACEMENT in text or MARK in text):
        exact_text(flowfile.readable)  # which fails unless the content really held that
