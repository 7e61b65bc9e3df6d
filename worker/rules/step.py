"""One step: NiFi's UpdateAttribute, with extraction before it, and a split and routing after it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from worker.config.rules import DROP, FAILURE, StepSpec
from worker.errors import ExpressionError
from worker.errors.budget import TOO_SLOW
from worker.flowfile import FlowFile
from worker.flowfile.variables import Slot, Variables
from worker.java.text import well_formed
from worker.java.time.zones import zone_of
from worker.rules.actions import Scope, names_set
from worker.rules.actions.base import Notes
from worker.rules.change import Change, check_count, check_total, cloning
from worker.rules.compiler import Compiler, located
from worker.rules.emptiness import OnEmpty
from worker.rules.index import Rule, RuleIndex
from worker.rules.ledger import Ledger
from worker.rules.plan import Layer, Plan
from worker.rules.routes import Routes, Target
from worker.rules.timing import LATE, Timing, timestamp_of, timing_of

NO_STATE: Variables = {}
LONGEST_REASON = 1000

Sent = tuple[Target, Change]
Match = Callable[[FlowFile, Variables], Sequence[Rule]]
Visit = Callable[["Step", FlowFile, Ledger], list[Sent]]
"""Runs one step on a FlowFile, and returns where the results go."""


class Branch(NamedTuple):
    """One clone, or one element of a split. Its change follows the extraction."""

    plan: Plan
    change: Change
    to: Sequence[Target]
    notes: Notes


class Verdict(Struct, gc=False):
    """What a step makes of one FlowFile. Nothing has been stored yet."""

    matched: Sequence[Rule]
    branches: list[Branch]
    takes_notes: bool = False
    size: int = 0
    """The total size of the branches' changes, where there are several."""
    extracted: Change | None = None
    slot: Slot | None = None
    values: Variables = NO_STATE
    """What to store in the slot."""
    emptied: Sequence[str] = ()
    time: int | None = None
    """The FlowFile's time, if the state closes."""


class Step:
    def __init__(
        self,
        position: int,
        spec: StepSpec,
        compiler: Compiler,
        routes: Routes,
        from_content: set[str],
        delay: int = 0,
    ) -> None:
        """The step adds to `from_content` the attributes that it makes from the content. Its state
        closes later by the `delay`, in milliseconds."""
        self.position = position
        self.name = spec.name
        self.policy = spec.policy
        self.match_attribute = spec.match_attribute
        scope = Scope(compiler, f"step {spec.name!r}", from_content)
        self.basic = Layer(spec, scope, routes.after(position))
        self.extractions = self.basic.extractions
        self.rules = [
            Rule(number, rule, self.basic, routes, self.plan)
            for number, rule in enumerate(spec.rules)
        ]
        self.layers = [self.basic, *(rule.actions for rule in self.rules)]
        """The step's own actions, and then each rule's."""
        self.sets = set(names_set(spec))
        """The attributes that the step may write if it succeeds."""
        self.sets.update([self.match_attribute] if self.rules else ())
        self.index = RuleIndex(self.rules, first_only=spec.policy == "use_first")
        self.otherwise = self.plan()
        self._overlay = lru_cache(maxsize=1024)(self.plan)
        self.on_failure = routes.targets(spec.on_failure.to) if spec.on_failure else (FAILURE,)
        self.reason = spec.on_failure.reason if spec.on_failure else None
        """The attribute that says why a FlowFile follows `on_failure`."""

        self.state = state = spec.state
        self.state_name = spec.state_name
        self.on_empty = OnEmpty(state, is_strict=scope.is_strict) if state else None
        self._key_place = f"{self.basic.place}, state key"
        self._time_place = f"{self.basic.place}, state time"
        self.key = self.time = self.timing = None
        self.initial = NO_STATE
        if state:
            names = (name for layer in self.layers for name in layer.set)
            self.initial = dict.fromkeys(names, state.initial) | state.initial_for
            if state.key is not None:
                self.key = compiler.stateless(state.key, self._key_place)
            if state.time is not None:
                self.time = compiler.stateless(state.time, self._time_place)
            self.timing = timing_of(
                self.state_name, state, zone_of(compiler.context.timezone), delay
            )
        closing = state and (state.window or state.idle)
        self.on_close = routes.targets(closing.to if closing else ())
        self.on_late = routes.targets(state.window.late if state and state.window else ())
        self.needs_content = any(each and scope.derives(each) for each in (self.key, self.time))
        """Whether the state's key or time is made from the content."""
        from_content.update(name for layer in self.layers for name in layer.from_content)

    def run(self, flowfile: FlowFile, ledger: Ledger) -> list[Sent]:
        """Store what the step stores, and say where the FlowFile and its clones go."""
        try:
            verdict = self.decide(flowfile, ledger)
        except ExpressionError as error:
            return self.recover(flowfile, error, ledger)
        return self.carry_out(verdict, flowfile, ledger)

    def decide(self, flowfile: FlowFile, ledger: Ledger, match: Match | None = None) -> Verdict:
        """Work out the step's verdict, without writing to the ledger. A caller that explains the
        step gives its own `match`, and gets the actions' notes."""
        extracted = None
        if self.extractions:
            extracted = self.extract(flowfile)
            flowfile = extracted.apply(flowfile)
        slot = self.slot(flowfile, ledger) if self.state else None
        time, timed = None, NO_STATE
        if slot and self.timing:
            try:
                time = self._time_of(self.timing, flowfile)
                slot, timed = self.timing.enter(ledger, slot[1], time)
            except ExpressionError as error:
                raise located(error, self._time_place) from None
        state = ledger[slot] if slot else self.initial
        if slot and ledger.reads is not None:
            ledger.reads.setdefault(slot, state)
        matched = (match or self.index.match)(flowfile, state) if self.rules else ()
        verdict = Verdict(matched, [], match is not None, 0, extracted, slot)
        if plan := self.only_plan(matched):
            self._branch(verdict, plan, flowfile, state)
        else:
            self._clone(verdict, flowfile, state)
        if timed:
            verdict.values, verdict.time = verdict.values | timed, time
        return verdict

    def _time_of(self, timing: Timing, flowfile: FlowFile) -> int:
        if self.time is None:
            return timestamp_of(flowfile)
        return timing.time_of(self.time.value(flowfile.attributes, flowfile, NO_STATE))

    def extract(self, flowfile: FlowFile) -> Change:
        change = Change({})
        for extraction in self.extractions:
            extraction.apply(change, flowfile, NO_STATE, None)
        return change

    def only_plan(self, matched: Sequence[Rule]) -> Plan | None:
        """Return the one plan for the matched rules, or None if each of them gets a clone."""
        if not matched:
            return self.otherwise
        if len(matched) == 1:
            return matched[0].plan
        return self._overlay(*matched) if self.policy == "use_original" else None

    def carry_out(self, verdict: Verdict, flowfile: FlowFile, ledger: Ledger) -> list[Sent]:
        if verdict.matched and ledger.matches is not None:
            ledger.matches += verdict.matched
        if verdict.slot:
            ledger.store(verdict.slot, ledger[verdict.slot], verdict.values)
            if verdict.time is not None:
                ledger.earliest = min(ledger.earliest, verdict.time)
            if verdict.emptied:
                ledger.emptied += ((self.name, name) for name in verdict.emptied)
        sent: list[Sent] = []
        for plan, change, to, _ in verdict.branches:
            if plan.fails_as is not None:
                raise ExpressionError(plan.fails_as, code="sent-to-failure", place=self.basic.place)
            if verdict.extracted:
                change = verdict.extracted.then(change)
            if len(to) == 1:
                sent.append((to[0], change))
            else:
                sent += self._to_each(to, change, flowfile)
                check_count(len(sent))
        return sent

    def recover(self, flowfile: FlowFile, error: ExpressionError, ledger: Ledger) -> list[Sent]:
        """Follow `window.late` or `on_failure`, or raise the error. With no time left, no later
        step could run."""
        if error.code == LATE:
            ledger.late.append(self.name)
            if FAILURE in self.on_late:
                raise error
            if self.on_late:
                return self._to_each(self.on_late, Change({}), flowfile)
        if FAILURE in self.on_failure or error.code == TOO_SLOW:
            raise error
        reason = well_formed(error.message[:LONGEST_REASON])
        change = Change({self.reason: reason} if self.reason and self.reason != "uuid" else {})
        return self._to_each(self.on_failure, change, flowfile)

    def send_closing(self, flowfile: FlowFile) -> list[Sent]:
        """Send on the FlowFile that was made of one of this step's closed states."""
        if FAILURE in self.on_close:
            message = "its state has closed"
            raise ExpressionError(message, code="sent-to-failure").at(self.basic.place)
        return self._to_each(self.on_close, Change({}), flowfile)

    def slot(self, flowfile: FlowFile, ledger: Ledger) -> Slot | None:
        """Which state `flowfile` reads and writes, once its fields are extracted. A tombstone has
        none if the key or the time is made from the content."""
        if flowfile.tombstone and self.needs_content:
            return None
        if self.key is None:
            return self.state_name, None
        try:
            key = self.key.value(flowfile.attributes, flowfile, NO_STATE)
            if not key:
                raise ExpressionError(f"{self.key.text} is empty for this FlowFile")
            if ledger.guard:
                ledger.guard(self.position, key, ledger)
        except ExpressionError as error:
            raise located(error, self._key_place) from None
        return self.state_name, key

    def plan(self, *matched: Rule) -> Plan:
        """Return the plan for one output that takes the actions of all of `matched`."""
        return Plan(self.basic, [rule.actions for rule in matched], self.match_attribute)

    def _branch(
        self,
        verdict: Verdict,
        plan: Plan,
        flowfile: FlowFile,
        state: Variables,
        identity: Change | None = None,
    ) -> None:
        """Add the plan's branch to the verdict. With an `identity`, the FlowFile is cloned
        first."""
        own = identity.apply(flowfile) if identity else flowfile
        values = plan.evaluate(own, state)
        if self.on_empty:
            if "" in values.values():
                verdict.emptied = (*verdict.emptied, *self.on_empty(plan, values, own, state))
            verdict.values = plan.to_store(values)
        notes: Notes = [] if verdict.takes_notes else None
        change = plan.change(values, own, state, notes)
        if identity:
            change = identity.then(change)
        if plan.split is None:
            verdict.branches.append(Branch(plan, change, plan.to, notes))
            return
        before = len(verdict.branches)
        for piece in plan.split.pieces(change, flowfile, notes):
            verdict.branches.append(Branch(plan, piece, plan.to, notes))
            verdict.size += piece.size
            check_total(verdict.size)
            check_count(len(verdict.branches))
            notes = None
        if len(verdict.branches) == before:
            verdict.branches.append(Branch(plan, change, (DROP,), notes))

    def _clone(self, verdict: Verdict, flowfile: FlowFile, state: Variables) -> None:
        """Add a branch for each matched rule. In the state, a rule's values beat the step's own."""
        basic: Variables = {}
        ruled: Variables = {}
        for number, rule in enumerate(verdict.matched):
            identity = cloning(flowfile, f"{self.name}/{rule.position}") if number else None
            self._branch(verdict, rule.plan, flowfile, state, identity)
            if not rule.plan.split:
                verdict.size += verdict.branches[-1].change.size
                check_total(verdict.size)
            for name, value in verdict.values.items():
                (ruled if name in rule.actions.set else basic)[name] = value
        verdict.values = basic | ruled
        verdict.emptied = [n for n in dict.fromkeys(verdict.emptied) if not verdict.values[n]]

    def _to_each(self, targets: Sequence[Target], change: Change, before: FlowFile) -> list[Sent]:
        """The first target gets the FlowFile itself, and each other one a clone."""
        after = change.apply(before)
        return [
            (target, change.then(cloning(after, f"{self.name}>{n}"), False) if n else change)
            for n, target in enumerate(targets)
        ]
