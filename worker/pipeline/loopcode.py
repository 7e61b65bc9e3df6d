"""Writes the loop over one partition's messages, for one set of rules.

An ordinary message goes from its headers to its outputs here, with no FlowFile or record made on
the way. It is ordinary if its headers are distinct and readable, and all that the rules make of it
is sure to fit. Nothing is kept until that is certain. So on any exception the message is handed,
untouched, to the general code, which alone knows events, failures and reasons.
"""

import math
import time
from collections.abc import Callable, Set
from typing import Any, NamedTuple

from worker.config.rules import DROP
from worker.el.compiler import Code
from worker.el.registry import Operand
from worker.el.values import Kind
from worker.errors import WorldError
from worker.flowfile import AS_TEXT, IMPLICIT, FlowFile, Origin
from worker.kafka.records import Outputs
from worker.pipeline.decoding import origin_of
from worker.pipeline.destinations import Destinations
from worker.pipeline.formats import Format, HeadersFormat, size_of
from worker.pipeline.reading import Readings
from worker.pipeline.records import Run
from worker.pipeline.tracing import TRACE, trace_of
from worker.pipeline.writing import Writer
from worker.rules import Chain, Slot, Variables
from worker.rules.branching import MOST_BYTES, ROW, BranchingCode
from worker.rules.codegen import Culprit, Several, StepsCode
from worker.rules.fields import Fields

_FROM_ORIGIN = IMPLICIT - {"fileSize", "kafka.key", "kafka.tombstone"}
_NOWHERE = Origin("", 0, 0, 0)
"""The origin that stands in where the rules read none of it. Having an origin is what makes a
FlowFile a record."""

_FEW_HEADERS = 20
"""The number of header names beyond which looking for each costs more than going through a record's
headers."""

_SLIGHT = 1024
"""The bytes that the rules may add to a record before it needs a closer look. A record takes about
as much memory anyway, so these need not count against a run's budget."""

_LET_GO = "headers and headers.clear()"
"""The statement that empties headers which will not be published. Their column would keep all that
the rules put in."""


class Parts(NamedTuple):
    """The rules, format and topics for which a loop is generated."""

    chain: Chain
    reads: Set[str] | None
    """The attributes that the rules and the topics' names may read, or None for any."""
    form: Format
    destinations: Destinations
    readings: Readings
    writer: Writer
    digest: str | None
    """The rules' digest, if outputs get the trace header."""
    trace_state: Callable[[Run, Origin, dict[Slot, Variables]], int] | None
    """Keeps the state that a record has read, and says how many bytes that takes."""


class LoopCode:
    """Writes the loop for the `headers` format, and one output or a drop for each message."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._chain = parts, parts.chain
        self._code = code = Code(parts.chain.context)
        reads, self._reading = parts.reads, parts.readings.usual
        is_read = reads is None or reads & _FROM_ORIGIN
        origin = "origin_of(message)" if is_read else code.bind(_NOWHERE)
        more = "" if self._reading is AS_TEXT else ", reading=reading"
        more += ", timestamp=time" if parts.chain.sets_time else ""
        self._flowfile = f"FlowFile(attributes, value, {origin}, key{self._identity}{more})"
        self._steps = self._steps_code()
        self._steps.notes_reads = parts.trace_state is not None
        self._steps.draws |= any(topic.draws for topic in parts.destinations.computed.values())

    _identity = ""
    _element = "None"
    _always_read: frozenset[str] = frozenset()

    def _steps_code(self) -> StepsCode:
        return StepsCode(self._code, self._chain, self._flowfile, self._reading, with_headers=True)

    @property
    def fields(self) -> Fields | None:
        """The JSON fields that are sure to be read from each value as it comes."""
        return self._steps.fields

    @property
    def culprits(self) -> dict[int, tuple[Culprit, tuple[int, int]]]:
        """By the number of a line, once the loop is defined."""
        return self._code.labelled

    def define(self) -> Callable[..., int]:
        """The function takes the rows of some `Columns`, and returns the bytes that are left. It
        stops after a row that makes several FlowFiles, if it has left that to `settle`."""
        code, parts = self._code, self._parts
        with code.block("def loop(columns, run, ledger, settle, deadline, room):"):
            code.line("emit, count = run.outputs.calls.append, run.outputs.ways.append")
            code.line("known, weight = destinations.known, columns.weight")
            sure = f"destinations.sure_to_take(weight + {_SLIGHT}, columns.times)"
            code.line(f"roomy, updates = {'{}' if self._chain.sets_time else sure}, 0")
            code.line(f"source, as_read = run.partition[0], {code.bind(self._reading)}")
            code.line(f"writes = {not parts.writer.is_idle} or columns.may_hold_ids")
            self._steps.before_loop()
            loop_head = "for message, headers, key, value, stamp, document in columns.rows:"
            alike = code.preceded_by("alike = columns.are_alike()", if_it_uses="alike")
            with alike, code.block("try:"), code.block(loop_head):
                self._one_message()
                code.line("if room < 0 or clock() > deadline: break")
            code.line("finally: run.updates += updates")
            code.line("return room")
        names: dict[str, Any] = {"DROP": DROP, "clock": time.monotonic, "inf": math.inf}
        names |= {each.__name__: each for each in (FlowFile, WorldError, origin_of, size_of)}
        loop: Callable[..., int] = code.define(
            "loop", destinations=parts.destinations, **names, **self._steps.names
        )
        return loop

    def _one_message(self) -> None:
        code, readings = self._code, self._parts.readings
        tables = list(enumerate(map(code.bind, self._chain.context.tables.values())))
        for number, table in tables:
            code.line(f"misses{number} = {table}.misses")
        with code.block("try:"):
            self._steps.before_flowfile()
            code.line("if headers is None: raise Unusual('headers')")
            code.line("added = 0")
            self._read()
            if readings.vary:
                code.line(f"as_read = {code.bind(readings.of)}(source, headers, value)")
            if self._reading is not AS_TEXT:
                code.line("reading = as_read")
            if self._chain.sets_time:
                code.line("time = None")
            self._steps.evaluate()
            self._outputs()
        code.line("except WorldError: raise")
        with code.block("except Exception as error:"):
            for number, table in tables:
                code.line(f"{table}.misses = misses{number}")
            code.line(f"{_LET_GO}; ledger.roll_back()")
            code.line(f"room -= settle(message, error, {self._steps.matched})")
            self._after_handing_over()
        with code.block("else:"):
            self._steps.keep()
            self._emit()
            if note := self._parts.trace_state:
                code.line(f"if reads: room -= {code.bind(note)}(run, origin_of(message), reads)")

    def _after_handing_over(self) -> None:
        self._code.line(f"if type(error) is {self._code.bind(Several)}: break")

    def _read(self) -> None:
        """As `HeadersFormat` does, it decodes only the headers that are read.

        Bytes that are not UTF-8 raise here, and the general code takes them to `java.codecs`.
        """
        code, reads, form = self._code, self._parts.reads, self._parts.form
        is_hex = form.is_hex if isinstance(form, HeadersFormat) else None
        code.upkeep("attributes = headers.copy()")
        if reads is not None:
            reads = (reads - self._steps.overwritten) | self._always_read
        if reads is None or len(reads) > _FEW_HEADERS:
            in_hex = f"raw.hex() if {code.bind(is_hex)}(name) else " if is_hex else ""
            is_read = "" if reads is None else f" and name in {code.bind(reads)}"
            with code.block("for name, raw in headers.items():"):
                code.line(f"if raw is not None{is_read}: attributes[name] = {in_hex}raw.decode()")
            return
        for name in sorted(reads):
            bound, text = code.bind(name), code.variable()
            code.line(f"{text} = headers.get({bound})")
            with code.block(f"if {text} is not None:"):
                code.line(f"{text} = {text}.{'hex' if is_hex and is_hex(name) else 'decode'}()")
                code.upkeep(f"attributes[{bound}] = {text}")
            code.known[name] = Operand(text, Kind.TEXT, nullable=True)

    def _outputs(self) -> None:
        self._steps.leave()
        self._trace()
        self._choose_topic()
        self._write_value()

    def _trace(self) -> None:
        if (digest := self._parts.digest) is not None:
            code, name = self._code, self._code.bind(TRACE)
            trace = f"{code.bind(trace_of)}(origin_of(message), {code.bind(digest)})"
            code.line(f"headers.pop({name}, None); headers[{name}] = raw = {trace}")
            code.line(f"added += {size_of([(TRACE, b'')])} + len(raw)")

    def _choose_topic(self, flowfile: str = "") -> None:
        """Write the statements that set `topic`: to None for a drop, or else to one that is sure to
        take the record."""
        code = self._code
        flowfile = (flowfile or self._flowfile) if self._parts.destinations.computed else "None"
        code.line("topic = roomy.get(to)")
        with code.block(f"if (topic is None or added > {_SLIGHT}) and to != DROP:"):
            code.line(f"destination = known.get(to) or destinations.of(to, {flowfile})")
            code.line("if key is None and destination.needs_key: raise Unusual('topic')")
            code.line("if destination.objection_to(stamp): raise Unusual('topic')")
            with code.block("if weight + added > destination.room:"):  # only then is it measured
                code.line("size = size_of(headers) + len(value or '') + len(key or '')")
                code.line("if size > destination.room: raise Unusual('size')")
            code.line("topic = destination.topic; room -= added")

    def _write_value(self) -> None:
        """Write the statements that encode the value. They measure its growth, since `topic` was
        chosen for the value as the rules left it."""
        code, finish = self._code, self._code.bind(self._parts.writer.finish)
        with code.block("if writes and topic is not None:"):
            code.line("grown = -len(value or '')")
            given = f"topic, message, as_read, key, value, edited, headers, {self._element}"
            code.line(f"value = {finish}({given}); grown += len(value or '')")
            with code.block(f"if grown > 0 and (added + grown > {_SLIGHT} or to not in roomy):"):
                code.line("size = size_of(headers) + len(value) + len(key or '')")
                code.line("if size > destinations.at(topic).room: raise Unusual('size')")
                code.line("room -= grown")

    def _emit(self) -> None:
        self._code.line(f"if topic is None: {_LET_GO}; run.dropped.append(message.offset() or 0)")
        self._code.line(f"else: emit({Outputs.CALL}); count(to)")


class BranchingLoopCode(LoopCode):
    """Writes the loop for the `headers` format, with clones and splits. It costs more for each
    message."""

    _identity = ", identity"
    _element = "element"
    _always_read = frozenset({"uuid"})

    def _steps_code(self) -> StepsCode:
        reads = self._parts.reads
        reads_uuid = reads is None or "uuid" in reads
        return BranchingCode(
            self._code, self._chain, self._flowfile, self._reading, reads_uuid=reads_uuid
        )

    def _outputs(self) -> None:
        code = self._code
        code.line(f"calls, ways, are_many = [], [], len(left) * weight > {MOST_BYTES}")
        with code.block(f"for {ROW} in left:"):
            besides = "size_of(headers) + len(key or '')"
            code.line(f"if are_many and (total := total + {besides}) > {MOST_BYTES}:")
            code.line(" raise Unusual('size')")
            super()._outputs()
            code.line(f"if topic is not None: calls.append({Outputs.CALL}); ways.append(to)")
        with code.block("if not all(map(roomy.get, ways)):"):  # none of those is compacted
            code.line("if destinations.would_lose_one((call[0], call[2]) for call in calls):")
            code.line(" raise Unusual('failure')")

    def _emit(self) -> None:
        self._code.line("run.outputs.calls += calls; run.outputs.ways += ways; room -= total")
        self._code.line("run.branched[message.offset() or 0] = len(calls), len(left) - len(calls)")
        self._code.line("if has_branched: columns.has_branched = True")


class InValueLoopCode(LoopCode):
    """Writes the loop for the formats that have the whole FlowFile in the value, with one output or
    a drop."""

    def _steps_code(self) -> StepsCode:
        return StepsCode(self._code, self._chain, self._flowfile, self._reading)

    @property
    def fields(self) -> Fields | None:
        return None

    def _read(self) -> None:
        code, form = self._code, self._code.bind(self._parts.form)
        code.line("if value is None or writes: raise Unusual('content')")
        code.line(f"came = value; given, envelope = {form}.unpack(value)")
        code.line("attributes, value, touched = given.attributes, given.content, False")

    def _after_handing_over(self) -> None:
        """Write nothing, since these formats have no branching loop to go on with."""

    def _outputs(self) -> None:
        """Write the statements that make the output. A FlowFile that the rules have not touched
        keeps its bytes."""
        code, form = self._code, self._code.bind(self._parts.form)
        if self._parts.destinations.computed:
            code.line(f"output = {self._flowfile}; attributes = attributes.copy()")
        self._steps.leave()
        with code.block("if value is not None and to != DROP:"):
            code.line("content = None if edited is None else value")
            packed = f"{form}.pack(attributes, envelope, given.content, content)"
            code.line(f"value = {packed} if touched or content is not None else came")
            code.line("added = max(len(value) - len(came), 0)")
        code.line("added += len(key or '')")
        self._trace()
        self._choose_topic("output")
