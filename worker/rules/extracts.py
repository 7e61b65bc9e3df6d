"""Writes the statements that extract JSON fields, for `codegen`, on the variables that it lists."""

from worker.el.compiler import Code
from worker.el.documents import JSON_DIALECTS
from worker.el.registry import Operand
from worker.el.values import Kind
from worker.rules.actions import Extract
from worker.rules.chain import Chain
from worker.rules.edits import EditsCode
from worker.rules.fields import SHORT, Fields, has_minus_zero
from worker.rules.step import Step


class ExtractsCode:
    """One decoder reads the fields of all the steps, so a value is parsed once."""

    def __init__(self, code: Code, edits: EditsCode, chain: Chain) -> None:
        self._code, self._edits = code, edits
        self._is_strict = chain.context.dialect == "strict"
        self.fields = Fields(JSON_DIALECTS[chain.context.dialect])
        self._planned = {
            step.position: (extract, places)
            for step in chain.steps
            if (extract := _plain_extract(step))
            and (places := self.fields.add(extract.paths.values()))
        }
        self._taken: set[str] = set()

    def names(self, step: Step) -> set[str]:
        """Return the attributes that `write` sets. There are none if it cannot write the step."""
        planned = self._planned.get(step.position)
        return set(planned[0].paths) if planned else set()

    def write(self, step: Step, readable: str) -> None:
        """`readable` is code for the value as JSON."""
        code, edits = self._code, self._edits
        extraction, places = self._planned[step.position]
        with code.block("if document is None:"):
            code.line("if value is None: raise Unusual('tombstone')")
            data = code.hold(readable)
            code.line(f"document = (decode if len({data}) <= {SHORT} else decode_long)({data})")
            edits.grow([data])
        text = code.bind(extraction.text)
        negative = f"{code.bind(has_minus_zero)}({readable})"
        for name, place in zip(extraction.paths, places, strict=True):
            bound, found, whole = code.bind(name), code.variable(), code.variable()
            code.line(f"{found} = document.{place}; {whole} = None")
            with code.block(f"if type({found}) is not str:"):
                code.line(f"if type({found}) is int and {found}.bit_length() < 64:")
                code.line(f" {whole} = {found}; {found} = f'{{{found}}}'")
                if self._is_strict:  # the decoder reads -0 as 0
                    code.line(f" if not {whole} and {negative}: raise Unusual('content')")
                with code.block("else:"):
                    if self._is_strict and extraction.options.nested == "json":
                        nested = f"type({found}) in (dict, list)"
                        code.line(f"if {nested} and {negative}: raise Unusual('content')")
                    code.line(f"{found} = {text}({bound}, {found})")
                    edits.grow([f"{found}.encode()"])
            raw = edits.set(name, edits.limit(found))
            # Texts and whole numbers, each taken once, are no longer than their document.
            if place in self._taken:
                edits.grow([raw])
            self._taken.add(place)
            code.known[name] = Operand(found, Kind.TEXT, nullable=False)
            code.wholes[found] = whole
        edits.grow([], extraction.paths)


def _plain_extract(step: Step) -> Extract | None:
    """The step's only extraction, if that is sure to set each of its names as an attribute."""
    match step.extractions:
        case [Extract() as only] if only.options.missing != "skip" and not only.sets_record:
            return only
    return None
