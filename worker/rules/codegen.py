"""Writes a chain's steps as statements, for a loop that takes one FlowFile after another.

It decides nothing itself: which action wins, what is set and where a FlowFile goes all come from
the steps' plans. Whatever is more than one output or a drop raises `Unusual`, and is then the work
of `Chain.run`, or of the statements of `branching`. So these store nothing until `keep`.

A few actions are worth statements of their own. For a plan that has any other, the statements call
the plan, and apply the `Change` that it gives.

They work on these variables of the loop:

    attributes, key, value    the FlowFile, changed in place; the value of a tombstone is None
    time, stamp               both are set if the rules give the record a time
    edited                    None until the value changes; then whether only `json` changed it
    headers                   the attributes as bytes, changed likewise, if they are asked for
    added                     with `headers`: rises by the bytes that are put in, and their framing
    touched                   without `headers`: becomes true if an attribute is set or deleted
    alike                     with `headers`: whether all the FlowFiles came with the same names
    learnt, answer            if they are `alike`: a delete pattern, and what it deletes from each
    document                  the `fields` of the value, or None if they are not read yet
    reading                   how key and value read, if that is not as text; the caller sets it
    ledger                    read by `evaluate`, written by `keep`
    earliest                  the lowest time that a step whose state closes has read
    to                        the next step's position, and in the end the way out
    updates                   rises if the FlowFile changed the state
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, NamedTuple

from worker.config.rules import FAILURE
from worker.el import Expression
from worker.el.compiler import Code
from worker.el.draws import draws
from worker.flowfile import AS_TEXT, FlowFile, Reading
from worker.flowfile.variables import Variables
from worker.java.codecs import replacements
from worker.rules.actions import Content, Delete, JsonEdit, Rewrite
from worker.rules.actions.content import FILE_SIZE, around
from worker.rules.chain import Chain
from worker.rules.change import MAX_OUTPUT_BYTES, Change
from worker.rules.edits import EditsCode
from worker.rules.extracts import ExtractsCode
from worker.rules.index import Rule
from worker.rules.plan import ALTERNATE_IDENTIFIER, Plan
from worker.rules.record import KAFKA_KEY, YEAR_10000
from worker.rules.routes import Target
from worker.rules.step import NO_STATE, Step
from worker.rules.timing import Timing

# More rules are found faster through their step's index, and more statements than this would take
# longer to compile than they save.
_MOST_RULES = 8
_MOST_LINES = 5000
_MOST_CONDITIONS = 16  # each indents the next, and Python allows 100 levels
_FEW_VALUES = 8  # of a record whose size is checked against its topic's limit anyway

_IF_BYTES_WERE_LOST = "if replaced.count != noticed: raise Unusual('text')"

FIRST_TRY_SECONDS = 0.25
"""The generated code hands the FlowFile in hand to the general code after this long. So a slow one
loses no more than this to being evaluated twice, and is judged by the same budget as any other."""


class Unusual(Exception):
    """This FlowFile needs the general code. The argument is one word that says why."""


class Several(Unusual):
    """The FlowFile is cloned or split, so it needs the branching loop."""


class Culprit(NamedTuple):
    """Labels the lines of an expression whose error fails the input, with no more to decide."""

    expression: Expression
    place: str
    step: int


class StepsCode:
    tracks_elements = False
    notes_reads = False
    """Whether `reads` gets each slot as the FlowFile first finds it."""

    def __init__(
        self,
        code: Code,
        chain: Chain,
        flowfile: str,
        reading: Reading,
        *,
        with_headers: bool = False,
    ) -> None:
        """`flowfile` is code that makes a `FlowFile` of the variables, for whatever needs one."""
        self._code = code
        self._steps = chain.steps
        self._flowfile = flowfile
        self._reading = reading
        self._has_tables = bool(chain.context.tables)
        self._temporary = chain.temporary
        self.draws = chain.draws
        """Whether the statements, or the caller's, may draw a random value."""
        self._rewrites = any(issubclass(kind, Rewrite) for kind in chain.actions)
        # If no value is longer than its share, together they are within the limit on an output.
        values = sum(len(step.sets) for step in chain.steps)
        is_safe = with_headers and values <= _FEW_VALUES
        longest = None if is_safe else MAX_OUTPUT_BYTES // 2 // max(values, 1)
        self._edits = EditsCode(
            code, with_headers=with_headers, longest=longest, with_element=self.tracks_elements
        )
        self._is_strict = chain.context.dialect == "strict"
        self._extracts = ExtractsCode(code, self._edits, chain)
        fields = self._extracts.fields
        self.overwritten = self._extracts.names(chain.steps[0])
        """The attributes that are set before anything can read them."""
        self.fields = fields if self.overwritten and not reading.content else None
        """The JSON fields that are sure to be read from each value as it comes."""
        self.names: dict[str, Any] = {
            "Unusual": Unusual,
            "Several": Several,
            "draws": draws,
            "NO_STATE": NO_STATE,
            "judge": _judge,
            "follow": _follow,
            "around": around,
            "replaced": replacements,
            "decode": fields.decode,
            "decode_long": fields.decode_long,
        }
        """What the statements need among their globals, beside `FlowFile`."""

    def before_loop(self) -> None:
        self._code.line("matches, write, state = ledger.matches, ledger.written.add, NO_STATE")
        matched = "".join(f"matched{step.position} = " for step in self._steps if step.rules)
        self._code.line(f"{matched}learnt = edited = None")

    def before_flowfile(self) -> None:
        if self._is_strict or any(step.key for step in self._steps):
            self._code.line("noticed = replaced.count")
        if self.draws:
            self._code.line("draws.made.clear()")
        if self.notes_reads:
            self._code.line("reads = {}")

    def evaluate(self, untouched: str | None = None) -> None:
        """`untouched` names a `FlowFile` of the variables as they are now, if there is one."""
        code, first = self._code, self._steps[0]
        if self._rewrites:
            code.line("edited = None")
        for step in self._steps:
            if step.rules:
                code.line(f"matched{step.position} = None")
            if step.state:
                code.line(f"after{step.position} = None")
        if any(step.timing for step in self._steps):
            code.line(f"earliest = {code.bind(math.inf)}")
        self._step(first, None if first.extractions else untouched)
        for step in self._steps[1:]:
            with code.block(f"if to == {step.position}:"):
                self._step(step)

    def leave(self) -> None:
        if self._is_strict:
            self._code.line(_IF_BYTES_WERE_LOST)
        self._edits.leave_off(self._temporary)

    def keep(self) -> None:
        code, stateful = self._code, [step.position for step in self._steps if step.state]
        for n in (step.position for step in self._steps if step.rules):
            code.line(f"if matched{n}: matches += matched{n}")
        if stateful:
            code.line("wrote = 0")
            for n in stateful:
                if self._steps[n].timing:
                    code.line(f"if after{n} is not None: after{n} |= timed{n}")
                with code.block(f"if after{n} is not None and after{n} != state{n}:"):
                    code.line(f"ledger[slot{n}] = after{n}; write(slot{n}); wrote = 1")
            code.line("updates += wrote")
        if any(step.timing for step in self._steps):
            code.line("if ledger.latest < earliest <= ledger.now: ledger.latest = earliest")

    def _step(self, step: Step, flowfile: str | None = None) -> None:
        code = self._code
        self._extract(step)
        with code.preceded_by(f"flowfile = {flowfile or self._flowfile}", if_it_uses="flowfile"):
            self._read_state(step)
            is_large = len(step.rules) > _MOST_RULES or code.length > _MOST_LINES
            if is_large or any(len(rule.conditions) > _MOST_CONDITIONS for rule in step.rules):
                self._judged(step)
            elif step.rules:
                self._choose(step)
            else:
                self._plan(step, step.otherwise)
        # Later steps must look up what this one may have changed, or may not have been there for.
        self._forget(code.known if any(layer.delete for layer in step.layers) else ())
        self._forget([step.match_attribute, *(name for layer in step.layers for name in layer.set)])
        self._forget(step.sets if step.position else ())

    def _forget(self, names: Iterable[str]) -> None:
        for name in list(names):
            self._code.known.pop(name, None)

    def _extract(self, step: Step) -> None:
        if self._extracts.names(step):
            self._extracts.write(step, self._readable)
        elif step.extractions:
            self._code.line(f"later = {self._code.bind(step.extract)}({self._flowfile})")
            self._apply_later()
            self._forget(step.sets)

    @property
    def _readable(self) -> str:
        if self._reading.content:
            return "reading.content(value) if reading.content else value"
        return "value"

    def _written(self, key: str | None, content: str | None) -> None:
        if self._reading is not AS_TEXT and (key or content):
            self._code.line(f"reading = reading.after({key}, {content})")

    def _read_state(self, step: Step) -> None:
        code, n = self._code, step.position
        if step.needs_content:
            code.line("if value is None: raise Unusual('tombstone')")
        if step.key:
            code.line(f"slot{n} = {code.bind(step.state_name)}, {step.key.write_value(code)}")
            code.line(f"if not slot{n}[1]: raise Unusual('failure')")
            code.line(_IF_BYTES_WERE_LOST)
        elif step.state:
            code.line(f"slot{n} = {code.bind((step.state_name, None))}")
        if step.timing:
            self._enter(step, step.timing)
        if step.state:
            code.line(f"state = state{n} = ledger[slot{n}]")
            if self.notes_reads:
                code.line(f"reads.setdefault(slot{n}, state)")
        elif any(earlier.state for earlier in self._steps):
            code.line("state = NO_STATE")

    def _enter(self, step: Step, timing: Timing) -> None:
        """Write the statements that find the FlowFile's timed slot. Only a worker's loop keeps
        state, so the record's timestamp is in `stamp`."""
        code, n = self._code, step.position
        if step.time:
            code.line(f"at = {code.bind(timing.time_of)}({step.time.write_value(code)})")
        else:
            code.line(f"if not 0 < (at := stamp) < {YEAR_10000}: raise Unusual('failure')")
        code.line(f"slot{n}, timed{n} = {code.bind(timing.enter)}(ledger, slot{n}[1], at)")
        code.line("if at < earliest: earliest = at")

    def _choose(self, step: Step) -> None:
        """Write the statements that set a bit of `hit` for each rule that matches."""
        code, first_only = self._code, step.policy == "use_first"
        code.line("hit = 0")
        for number, rule in enumerate(step.rules):
            with ExitStack() as nested:
                if first_only and number:
                    nested.enter_context(code.block("if not hit:"))
                for n, condition in enumerate(rule.conditions):
                    test = condition.write_test(
                        code, self._culprit(step, condition, rule.place_of(n))
                    )
                    nested.enter_context(code.block(f"if {test}:"))
                code.line(f"hit += {1 << number}")
        with self._each_match(step):
            with code.block("if not hit:"):
                self._plan(step, step.otherwise)
            for number, rule in enumerate(step.rules):
                with code.block(f"elif hit == {1 << number}:"):
                    self._matched(step, code.bind((rule,)))
                    self._plan(step, step.plan(rule))
            with code.block("else:"):
                if step.policy == "use_original":
                    self._judged(step, "hit")
                else:
                    self._several(step)

    def _culprit(self, step: Step, expression: Expression, place: str) -> Culprit | None:
        """A tombstone may excuse an expression that reads the content. A trace and a table's misses
        take in what a failed record has read, which only the general code keeps."""
        if self.notes_reads or self._has_tables or expression.calls("content"):
            return None
        return Culprit(expression, place, step.position) if FAILURE in step.on_failure else None

    @property
    def matched(self) -> str:
        """Code for the rules that have matched so far, by step."""
        each = (f"matched{step.position}" if step.rules else "None" for step in self._steps)
        return f"({', '.join(each)},)"

    def _each_match(self, step: Step) -> AbstractContextManager[None]:
        return nullcontext()

    def _matched(self, step: Step, rules: str) -> None:
        self._code.line(f"matched{step.position} = {rules}")

    def _several(self, step: Step) -> None:
        self._code.line(f"raise {'Unusual' if step.state else 'Several'}('clones')")

    def _plan(self, step: Step, plan: Plan) -> None:
        if plan.fails_as is None and not plan.has_one_way:
            self._code.line("raise Several('clones')")
        elif self._act(step, plan):
            self._code.line(f"to = {self._code.bind(plan.to[0])}")

    def _act(self, step: Step, plan: Plan) -> bool:
        """Write the statements that change the FlowFile as the plan does. Return False if they only
        raise."""
        code, edits = self._code, self._edits
        if plan.fails_as is not None or ALTERNATE_IDENTIFIER in plan.values:
            code.line(f"raise Unusual('{'events' if plan.fails_as is None else 'failure'}')")
            return False
        deleter = next((action for action in plan.actions if type(action) is Delete), None)
        writer = next((a for a in plan.actions if isinstance(a, Content | JsonEdit)), None)
        if any(a not in (deleter, writer) for a in plan.actions) or plan.of_record - {KAFKA_KEY}:
            arguments = f"{code.bind(step)}, {code.bind(plan)}, flowfile, state"
            code.line(f"later, values = follow({arguments})")
            self._took(step)
            return True
        # Everything is evaluated before anything is set, since no action sees another's result.
        values = {
            name: code.bind(value)
            if isinstance(value, str)
            else edits.limit(
                code.hold(value.write_value(code, self._culprit(step, value, plan.place_of(name))))
            )
            for name, value in plan.values.items()
        }
        content = self._content(writer) if writer else None
        if step.state:
            self._store(step, plan, values)
        if deleter:
            self._choose_deleted(step, deleter)
            self._unless_set_again(step, "deleted")
        if content:
            edits.set_content(content, is_edit=isinstance(writer, JsonEdit))
        if key := values.pop(KAFKA_KEY, None):
            hidden = f"{code.bind(KAFKA_KEY)} in {edits.present}"
            code.line(f"if {f'not {key}' if plan.record.is_strict else hidden}:")
            code.line(" raise Unusual('headers')")
            if plan.of_record & plan.from_content:
                code.line("if value is None: raise Unusual('tombstone')")
            edits.set_key(key)
        self._written(key, content)
        sizes = [edits.set(name, values[name], _choices(plan.values[name])) for name in values]
        edits.grow(sizes, values)
        if deleter:
            edits.delete("deleted")
        return True

    def _content(self, writer: Content | JsonEdit) -> str:
        """Return the name of a variable that holds the new content."""
        code = self._code
        code.line("if value is None: raise Unusual('tombstone')")
        code.line(f"if {code.bind(FILE_SIZE)} in {self._edits.present}: raise Unusual('headers')")
        if isinstance(writer, JsonEdit):
            flowfile = code.bind(FlowFile()) if writer.is_constant else "flowfile"
            data = self._readable if writer.needs_document else "b''"
            return code.hold(f"{code.bind(writer.edited)}({data}, {flowfile}, state)")
        pieces = writer.expressions
        if writer.needs_text:
            code.line(f"({self._readable}).decode()")
        texts = "".join(f"{code.hold(piece.write_value(code))}, " for piece in pieces)
        old = self._readable if pieces[1:] else "None"
        return code.hold(f"around(({old}) or b'', ({texts}))")

    def _choose_deleted(self, step: Step, deleter: Delete) -> None:
        if deleter.matches:
            is_first = not step.position and bool(self.overwritten or not step.extractions)
            self._edits.choose_deleted(deleter, as_they_came=is_first)
        else:
            self._code.line(f"deleted = {self._code.bind(deleter.chosen)}({self._flowfile})")

    def _store(self, step: Step, plan: Plan, values: dict[str, str]) -> None:
        assert step.on_empty
        code, stored = self._code, {}
        for name, value in plan.to_store(values).items():
            stored[bound := code.bind(name)] = value
            constant = plan.values[name]
            if step.on_empty.guards(name, constant):
                code.line(f"if not {value}: raise Unusual('state')")
            elif not isinstance(constant, str) or (
                not constant and step.on_empty.choice != "store"
            ):
                code.line(f"if not {value} and state[{bound}]: raise Unusual('state')")
        code.line(f"after{step.position} = after = state.copy()")
        for bound, value in stored.items():
            code.line(f"after[{bound}] = {value}")

    def _judged(self, step: Step, hit: str = "0") -> None:
        """Write a call of the step's own code, which evaluates the rules that match. It chooses
        them too, unless `hit` has their bits: a condition must not be tested twice."""
        code = self._code
        code.line(f"to, later, matched, values = judge({code.bind(step)}, flowfile, state, {hit})")
        self._matched(step, "matched")
        self._took(step)

    def _took(self, step: Step) -> None:
        """Write the statements that apply the change `later`, and note the `values` to store."""
        code, n = self._code, step.position
        if step.state:
            code.line(f"after{n} = state | values")
        if any(layer.delete for layer in step.layers):
            self._unless_set_again(step, "later.deleted")
        self._apply_later()

    def _unless_set_again(self, step: Step, deleted: str) -> None:
        """Leave the FlowFile to the general code if a later step sets a deleted name again. The
        name would go last here, but a `Change` keeps its place."""
        if again := self._set_later(step):
            self._code.line(f"if not {self._code.bind(again.isdisjoint)}({deleted}):")
            self._code.line(" raise Unusual('headers')")

    def _set_later(self, step: Step) -> set[str]:
        return {name for later in self._steps[step.position + 1 :] for name in later.sets}

    def _apply_later(self) -> None:
        self._edits.apply("later")
        self._written("later.key", "later.content")


def _choices(value: Expression | str) -> set[str] | None:
    return {value} if isinstance(value, str) else value.choices


def _judge(
    step: Step, flowfile: FlowFile, state: Variables, hit: int
) -> tuple[Target, Change, Sequence[Rule], Variables]:
    if hit:
        matched = [rule for number, rule in enumerate(step.rules) if hit >> number & 1]
    else:
        matched = step.index.match(flowfile, state)
    plan = step.only_plan(matched)
    if plan is None or not plan.has_one_way:
        raise Unusual("clones")
    change, stored = _follow(step, plan, flowfile, state)
    return plan.to[0], change, matched, stored


def _follow(
    step: Step, plan: Plan, flowfile: FlowFile, state: Variables
) -> tuple[Change, Variables]:
    values, stored = plan.evaluate(flowfile, state), NO_STATE
    if step.on_empty:
        if "" in values.values() and step.on_empty.has_a_say(plan, values, state):
            raise Unusual("state")
        stored = plan.to_store(values)
    return plan.change(values, flowfile, state), stored
