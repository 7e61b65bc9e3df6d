"""A checked tree to a Python function of `(attributes, flowfile, state)`.

No character of the author's text enters the source: each constant is bound to a name (`c0`), so
expressions of one shape share one code object. `${size:gt(500)}` as a condition becomes

    v0 = attributes.get(c0)
    v2 = None if v0 is None else int(v0) if v0.isdigit() and ... else c3(v0)
    if v2 is None: v1 = c1
    else:
        v1 = v2 > c2
    return v1

Each call is a statement of its own, so a long chain never meets Python's limit on nesting, and the
line on which an error arises tells which call to blame.
"""

import itertools
import linecache
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from worker.el import runtime
from worker.el.checker import prepare
from worker.el.coercions import NUMBER_PARSERS
from worker.el.context import Context
from worker.el.failures import ExpressionSource
from worker.el.functions import functions_of
from worker.el.functions.many import GATHERERS, SOURCES, gather
from worker.el.limits import LONG_TEXT, MAX_VALUE
from worker.el.registry import Function, Null, Operand
from worker.el.tree import Attribute, Call, CallChain, Literal, Node, Parameter, Template, walk
from worker.el.values import Kind, Value, kind_of
from worker.errors import ExpressionError
from worker.flowfile import IMPLICIT, FlowFile
from worker.java.text import well_formed

Attributes = Mapping[str, str]

_FEW = 4
_SHORT_FUNCTION = 500
_UPKEEP = "  # upkeep"

_numbers = itertools.count(1)

_HEAD = "def bind({}):\n def run(attributes, flowfile, state, current=None):\n  try:\n"
_TAIL = "  except Exception as error:\n   raise locate(error, *where) from None\n return run\n"


def compile_value(
    node: Node, context: Context, source: ExpressionSource | None = None
) -> Callable[..., str]:
    """Compile a function that gives the node's text. With the node's `source`, an error names the
    attribute that is at fault."""
    code = Code(context, node)
    return code.finish(code.text(node), source)


def compile_test(
    node: Node, context: Context, source: ExpressionSource | None = None
) -> Callable[[Attributes, FlowFile, Attributes], bool]:
    code = Code(context, node)
    return code.finish(code.test(node), source)


def compile_raw(
    node: Node, context: Context, source: ExpressionSource | None = None, *, in_json: bool = False
) -> Callable[..., Value]:
    """Compile a function that gives the node's value with its type. What `current()` reads may be
    given as a fourth argument."""
    code = Code(context, node, in_json=in_json)
    return code.finish(code.node(node).code, source)


def takes_content_bytes(chain: CallChain, functions: Mapping[str, Function]) -> bool:
    """Whether the chain starts as `content():hash(...)` does, and so never reads the content as
    text."""
    match chain.calls:
        case (Call("content"), Call(name), *_):
            return functions[name].takes_bytes
    return False


@lru_cache(maxsize=1024)
def _binder(source: str) -> Callable[..., Any]:
    namespace = dict(runtime.NAMES)
    exec(compile(source, "<expression>", "exec"), namespace)
    binder: Callable[..., Any] = namespace["bind"]
    return binder


class Code:
    """The function being written. Each method adds statements and returns what holds the result.

    Given a `node`, it is that expression's own function, which `finish` gives. With none, it is a
    larger one that `define` gives, in which expressions stand among other statements and raise
    their errors with no place.
    """

    def __init__(
        self, context: Context, node: Node | None = None, *, in_json: bool = False
    ) -> None:
        self._context = context
        self._in_json = in_json
        self._functions = functions_of(context)
        self._constants: list[object] = []
        self._lines: list[str] = []
        self._indent = 3 if node else 0
        # Inline calls are quick unless they are many, and how many there are is known only in a
        # function that holds all of a record's work.
        self._unchecked_lines = 0 if node else _SHORT_FUNCTION
        self._variables = 0
        self._place = (node.start, node.end) if node else (0, 0)
        self._places = [self._place] * (_HEAD.count("\n") + 1)
        self._label: Any = None
        self._labels: list[tuple[Any, tuple[int, int]]] = []
        self.labelled: dict[int, tuple[Any, tuple[int, int]]] = {}
        """Once `define` has run: the label of each line that has one, by the line's number, and the
        part of the expression's text that the line stands for."""
        self.may_split_pairs = False
        """Whether the result may hold half of a UTF-16 pair, which cannot be written as UTF-8."""
        self.known: dict[str, Operand] = {}
        """The attributes that a variable already holds."""
        self.wholes: dict[str, str] = {}
        """For each variable with a text, the variable that holds its value as a whole number, or
        else None."""

    def finish(self, result: str, source: ExpressionSource | None = None) -> Callable[..., Any]:
        self.line(f"return {result}")
        names = ", ".join(["where", *[f"c{index}" for index in range(len(self._constants))]])
        bind = _binder(_HEAD.format(names) + "".join(self._lines) + _TAIL)
        run: Callable[..., Any] = bind((self._places, self._context, source), *self._constants)
        return run

    def define(self, name: str, /, **names: object) -> Any:
        """The function of this name that the lines define, with `names` among its globals.
        Tracebacks and `inspect.getsource` show those lines."""
        namespace = {**runtime.NAMES, **names}
        namespace.update((f"c{index}", value) for index, value in enumerate(self._constants))
        kept = [n for n, line in enumerate(self._lines) if _UPKEEP not in line]
        if any("attributes" in self._lines[n] for n in kept):
            kept = list(range(len(self._lines)))
        lines = [self._lines[n] for n in kept]
        self.labelled = {at: self._labels[n] for at, n in enumerate(kept, 1) if self._labels[n][0]}
        file = f"<generated {name} {next(_numbers)}>"
        exec(compile("".join(lines), file, "exec"), namespace)
        linecache.cache[file] = 0, None, lines, file
        weakref.finalize(namespace[name], linecache.cache.pop, file, None)
        return namespace[name]

    def text(self, node: Node) -> str:
        """Return code for the node's value, with null as the empty string."""
        self.may_split_pairs = False
        result = self.coerce(self.node(node), Kind.TEXT)
        text = result.or_empty
        if self.may_split_pairs:
            return f"{text} if {text}.isascii() else well_formed({result.code})"
        return text

    def test(self, node: Node) -> str:
        """Return code for whether the node gives true."""
        while isinstance(node, Template) and len(node.parts) == 1:
            node = node.parts[0]
        result = self.coerce(self.node(node), Kind.BOOLEAN)
        return f"{result.code} is True" if result.nullable else result.code

    def hold(self, code: str) -> str:
        """Return a variable that holds what the code gives now."""
        return code if code.isidentifier() else self._assign(code, Kind.ANY, nullable=True).code

    @property
    def length(self) -> int:
        return len(self._lines)

    @contextmanager
    def preceded_by(self, statement: str, *, if_it_uses: str) -> Iterator[None]:
        """Put the statement before the lines that are now written, if they use this variable."""
        start, indent = len(self._lines), " " * self._indent
        yield
        if any(if_it_uses in line for line in self._lines[start:]):
            self._lines.insert(start, f"{indent}{statement}\n")
            self._labels.insert(start, (None, self._place))

    @contextmanager
    def labelling(self, label: object, node: Node) -> Iterator[None]:
        """Give a label to the lines that are now written for this node."""
        self._label, self._place = label, (node.start, node.end)
        yield
        self._label = None

    def upkeep(self, statement: str) -> None:
        """Add a statement that only keeps `attributes` up to date. If no other statement uses them,
        `define` leaves it out."""
        self.line(statement + _UPKEEP)

    def line(self, statement: str) -> None:
        self._lines.append(f"{' ' * self._indent}{statement}\n")
        self._places.append(self._place)
        self._labels.append((self._label, self._place))

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self._indent += 1
        yield
        self._indent -= 1

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables - 1}"

    def _assign(self, code: str, kind: Kind, *, nullable: bool) -> Operand:
        name = self.variable()
        self.line(f"{name} = {code}")
        return Operand(name, kind, nullable)

    def bind(self, value: object) -> str:
        self.may_split_pairs |= isinstance(value, str) and well_formed(value) != value
        self._constants.append(value)
        return f"c{len(self._constants) - 1}"

    def _constant(self, value: Any, kind: Kind | None = None) -> Operand:
        return Operand(self.bind(value), kind or kind_of(value), value is None, True, value)

    def node(self, node: Node) -> Operand:
        if isinstance(node, Literal | Parameter):
            return self._constant(node.value)
        if isinstance(node, Attribute):
            return self._attribute(node)
        if isinstance(node, Template):
            return self._template(node)
        assert isinstance(node, CallChain)
        if node.calls[0].name in SOURCES:
            return self._many(node)
        if takes_content_bytes(node, self._functions):
            data = self._assign("flowfile.readable", Kind.TEXT, nullable=False)
            return self._calls(data, node.calls[1:])
        if self._context.dialect == "strict" and (compared := self._compared(node)):
            return self._calls(*compared)
        return self._calls(self.node(node.subject) if node.subject else None, node.calls)

    def _compared(self, chain: CallChain) -> tuple[Operand, Sequence[Call]] | None:
        """Return the subject and the calls of a chain that only compares the content or the key
        with constants. No byte of them can reach its result, so they need not be text."""
        first: Node
        match chain.subject, chain.calls:
            case None, (Call("content") as first, test, *rest):
                read: Callable[..., str | None] = runtime.content_to_compare
            case Attribute(Literal("kafka.key")) as first, (test, *rest):
                read = runtime.key_to_compare
            case _:
                return None
        is_constant = all(isinstance(argument, Literal) for argument in test.arguments)
        if not is_constant or self._functions[test.name].returns is not Kind.BOOLEAN:
            return None
        self._place = (first.start, first.end)
        code = f"{self.bind(read)}({self.bind(self._context)}, attributes, flowfile)"
        return self._assign(code, Kind.TEXT, nullable=chain.subject is not None), (test, *rest)

    def coerce(self, operand: Operand, kind: Kind) -> Operand:
        name, have = operand.code, operand.kind
        if kind in (have, Kind.ANY) or (kind is Kind.NUMBER and have in (Kind.WHOLE, Kind.DECIMAL)):
            return operand
        if kind is Kind.TEXT and have is Kind.BOOLEAN:
            code = f"'true' if {name} else 'false'"
        elif kind is Kind.TEXT and have is Kind.WHOLE:
            code = f"str({name})"
        elif kind is Kind.TEXT:
            code = f"to_text({name}, {self.bind(self._context.timezone)})"
            if have is Kind.NUMBER:
                code = f"str({name}) if type({name}) is int else {code}"
        elif kind is Kind.BOOLEAN:
            code = f"to_boolean({name})"
        elif kind is Kind.NUMBER and have is Kind.TEXT:
            parse = NUMBER_PARSERS[self._context.dialect]
            small = f"{name}.isdigit() and {name}.isascii() and len({name}) < 19"
            code = f"int({name}) if {small} else {self.bind(parse)}({name})"
            if whole := self.wholes.get(name):
                code = f"{whole} if {whole} is not None else {code}"
        else:
            code = f"coerce({name}, {self.bind(kind)}, {self.bind(self._context)})"
        if operand.nullable:
            code = f"None if {name} is None else {code}"
        nullable = operand.nullable or kind not in (Kind.TEXT, Kind.BOOLEAN)
        return self._assign(code, kind, nullable=nullable)

    def _attribute(self, node: Attribute) -> Operand:
        name = self.coerce(self.node(node.name), Kind.TEXT)
        self._place = (node.start, node.end)
        if not name.constant or not name.value or name.value in IMPLICIT:
            code = f"look_up({self.bind(self._context)}, attributes, flowfile, {name.code})"
            return self._assign(code, Kind.TEXT, nullable=True)
        default = runtime.fallback(self._context, name.value)
        if name.value in self.known and default is None:
            return self.known[name.value]
        value = self._assign(f"attributes.get({name.code})", Kind.TEXT, nullable=default is None)
        if default is not None:  # a null header is among the attributes, as None
            self.line(f"if {value.code} is None: {value.code} = {self.bind(default)}")
        return value

    def _template(self, node: Template) -> Operand:
        texts = (self.coerce(self.node(part), Kind.TEXT) for part in node.parts)
        parts = self._together(node.parts, texts)
        if len(parts) == 1:
            return parts[0]
        self._place = (node.start, node.end)
        joined = 'f"' + "".join(f"{{{part.or_empty}}}" for part in parts) + '"'
        result = self._assign(joined, Kind.TEXT, nullable=False)
        self.line(f"if len({result.code}) > {MAX_VALUE}: raise too_large()")
        return result

    def _together(self, nodes: Sequence[Node], operands: Iterable[Operand]) -> list[Operand]:
        """Compile values that are held at once. If they are many, they are measured as they come,
        before memory runs out."""
        computed = sum(not isinstance(node, Literal) for node in nodes)
        if computed <= _FEW:
            return list(operands)
        size, held = self._assign("0", Kind.WHOLE, nullable=False).code, []
        for operand in operands:
            held.append(operand)
            self.line(f"if type({operand.code}) is str: {size} += len({operand.code})")
            self.line(f"if {size} > {MAX_VALUE}: raise too_large()")
        return held

    def _calls(self, subject: Operand | None, calls: Sequence[Call]) -> Operand:
        """Compile a chain of calls. Each reuses the variables of the last, so the chain does not
        hold every result."""
        name = self.variable()
        in_use = self._variables
        for call, following in itertools.zip_longest(calls, calls[1:]):
            function = self._functions[call.name]
            if function.finish and following:
                function = function.before(self._functions[following.name])
            if subject and self._in_json:
                function = function.keeping_types(subject.kind)
            self._place = (call.start, call.end)
            if subject is not None and function.subject is not None:
                subject = self.coerce(subject, function.subject)
            elif function.subject is not None:
                subject = self._constant(Null.PASS, Kind.ANY)  # `${math('random')}`
            if subject and call.name in GATHERERS:
                subject = self._assign(f"[{subject.code}]", Kind.ANY, nullable=False)
            subject = self._call(name, function, subject, call)
            self._variables = in_use
        assert subject is not None
        return subject

    def _call(self, name: str, function: Function, subject: Operand | None, call: Call) -> Operand:
        nullable = function.nullable
        if subject and subject.nullable and function.on_null is not Null.PASS:
            on_null = function.on_null
            nullable = nullable or on_null is None
            self.line(f"if {subject.code} is None: {name} = {self.bind(on_null)}")
            with self.block("else:"):
                self._apply(name, function, subject._replace(nullable=False), call)
        else:
            self._apply(name, function, subject, call)
        return Operand(name, function.returns, nullable)

    def _apply(self, name: str, function: Function, subject: Operand | None, call: Call) -> None:
        arguments = self._together(
            call.arguments,
            (self._argument(function, *each, subject) for each in enumerate(call.arguments)),
        )
        self._place = (call.start, call.end)
        self.line(f"{name} = {self._invocation(function, subject, arguments)}")
        if function.finish:
            self.line(f"{name} = {self.bind(function.finish)}({name})")
        if function.returns in (Kind.TEXT, Kind.ANY) and function.grows:
            self.line(f"if type({name}) is str and len({name}) > {LONG_TEXT}: check_long({name})")

    def _invocation(
        self, function: Function, subject: Operand | None, arguments: list[Operand]
    ) -> str:
        operands = [subject, *arguments] if subject else arguments
        code = function.inline(*operands) if function.inline else None
        is_text = subject and subject.kind is Kind.TEXT and not subject.nullable
        if subject and is_text and (not code or self.length >= self._unchecked_lines):
            self.line(f"if len({subject.code}) > {LONG_TEXT}: check_time()")
        if code:
            return code
        self.may_split_pairs |= function.returns in (Kind.TEXT, Kind.ANY)
        if subject and function.specialize and all(argument.constant for argument in arguments):
            values = [argument.value for argument in arguments]
            try:
                if special := function.specialize(self._context, *values):
                    return f"{self.bind(special)}({subject.code})"
            except ExpressionError:
                pass  # A folded argument: the call itself raises, if it is ever reached.
        needs = [self.bind(self._context) if n == "context" else n for n in function.needs]
        codes = ", ".join([*needs, *[operand.code for operand in operands]])
        implementation = self._context.stand_ins.get(function.name, function.implementation)
        call = f"{self.bind(implementation)}({codes})"
        shortcut = function.shortcut(*operands) if function.shortcut else None
        return f"{shortcut[0]} if {shortcut[1]} else {call}" if shortcut else call

    def _argument(
        self, function: Function, index: int, node: Node, subject: Operand | None
    ) -> Operand:
        parameter = function.parameter(index)
        if isinstance(node, Literal | Parameter):
            try:
                value = prepare(function, index, node.value, self._context)
                exact = parameter.kind in (Kind.ANY, Kind.NUMBER) and not parameter.prepare
                return self._constant(value, None if exact else parameter.kind)
            except ExpressionError:
                pass  # A folded argument: it raises only if it is reached.
        if not parameter.only_if or subject is None:
            return self._computed(function, index, node)
        name = self._assign("None", parameter.kind, nullable=True)
        with self.block(f"if {parameter.only_if.format(subject=subject.code)}:"):
            self.line(f"{name.code} = {self._computed(function, index, node).code}")
        return name

    def _computed(self, function: Function, index: int, node: Node) -> Operand:
        parameter = function.parameter(index)
        operand = self.node(node)
        self._place = (node.start, node.end)
        operand = self.coerce(operand, parameter.kind)
        if not parameter.prepare:
            return operand
        code = f"None if {operand.code} is None else {self.bind(parameter.prepare)}({operand.code})"
        return self._assign(code, parameter.kind, nullable=operand.nullable)

    def _many(self, chain: CallChain) -> Operand:
        """Compile a chain over many values. The calls between its source and its end become a
        function of one value."""
        source, *calls = chain.calls
        last = calls.pop() if calls[-1].name in GATHERERS else None
        items = self._calls(None, [source])
        each, item = self.variable(), Operand(self.variable(), Kind.TEXT, True)
        with self.block(f"def {each}({item.code}):"):
            result = self._calls(item, calls)
            if last:
                result = self.coerce(result, self._functions[last.name].subject or Kind.ANY)
            self.line(f"return {result.code}")
        self._place = (chain.start, chain.end)
        cost = 1 + sum(1 for call in calls for _ in walk(call))
        how = self.bind(gather if last else SOURCES[source.name][self._context.dialect])
        code = f"go_through({items.code}, {each}, {cost}, {how})"
        if not last:
            return self._assign(code, Kind.BOOLEAN, nullable=False)
        results = self._assign(code, Kind.ANY, nullable=False)
        return self._call(results.code, self._functions[last.name], results, last)
