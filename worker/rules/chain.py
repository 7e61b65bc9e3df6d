"""A rules file, compiled: steps, and the ways from each to later ones and out."""

from collections.abc import Callable
from functools import cached_property

from worker.config.rules import DROP, FAILURE, RulesSpec
from worker.el.draws import draws
from worker.errors import ConfigError, ExpressionError
from worker.errors.budget import check_time
from worker.flowfile import FlowFile
from worker.flowfile.variables import Slot, Variables
from worker.rules.actions import actions_in
from worker.rules.change import Change, check_count, check_total
from worker.rules.clones import missing_policies
from worker.rules.compiler import Compiler
from worker.rules.ledger import Ledger
from worker.rules.lossy import LossGuard
from worker.rules.overlap import overlapping
from worker.rules.plan import ALTERNATE_IDENTIFIER
from worker.rules.record import KAFKA_KEY, KAFKA_TIMESTAMP
from worker.rules.routes import Routes
from worker.rules.step import Sent, Step, Visit
from worker.rules.timing import Closing, Windows


class Chain:
    """The compiled steps of a rules file. `worker.check` builds one, and finds every mistake on the
    way."""

    def __init__(self, spec: RulesSpec, compiler: Compiler) -> None:
        routes = Routes(spec)
        if problems := [*routes.problems(), *missing_policies(spec, compiler)]:
            raise ConfigError(problems)
        self.spec = spec
        self.context = compiler.context
        from_content: set[str] = set()
        self.steps: list[Step] = []
        for position, step in enumerate(spec.steps):
            delay = _delay_after(self.steps, position)
            self.steps.append(Step(position, step, compiler, routes, from_content, delay))
        self.temporary = tuple(name for name in dict.fromkeys(spec.temporary) if name != "uuid")
        self.states = {step.state_name: step.state for step in self.steps if step.state}
        self.initial = {step.state_name: step.initial for step in self.steps if step.state}
        self.ttls = {name: state.ttl for name, state in self.states.items() if state.ttl}
        self.timings = {step.state_name: step.timing for step in self.steps if step.timing}
        """The timing of each state that closes, by the state's name."""
        self._timed = {step.state_name: step for step in self.steps if step.timing}
        self.reads = compiler.reads()
        """The attributes whose values matter, or None if any may."""
        self.draws = compiler.draws
        self.actions = {kind for step in spec.steps for kind, _ in actions_in(step)}
        """The kinds of action that the rules use."""
        self.reads_content = compiler.calls("content") or any(k.reads_content for k in self.actions)
        self.emits_events = any(ALTERNATE_IDENTIFIER in step.sets for step in self.steps)
        """Whether the rules can publish on the provenance topic."""
        self.sets_time = any(KAFKA_TIMESTAMP in step.sets for step in self.steps)
        """Whether the rules may give a record another time."""
        self._reasons = {step.reason for step in self.steps}
        self.is_random = any(step.key for step in self.steps) and compiler.calls("random")
        """Whether a state key may be a matter of chance."""

    @cached_property
    def keeps_keys_unique(self) -> bool:
        """Whether the rules can neither clone, split nor re-key. Compaction could then discard a
        record in favour of another that came from the same input, or from an unrelated one."""
        return not any(map(_may_share_keys, self.steps))

    def ledger(self, load: Callable[[Slot], Variables | None]) -> Ledger:
        return Ledger(self.initial, load)

    def run(
        self, given: FlowFile | Closing, ledger: Ledger, visit: Visit = Step.run
    ) -> list[Change]:
        """Return what leaves the steps for one input or closed state, dropped FlowFiles included.

        Call it inside a `Budget`. Afterwards call `ledger.keep()`, or `ledger.roll_back()` if it
        raised `ExpressionError`.
        """
        if isinstance(given, Closing):
            return self._run_closing(given, ledger, visit)
        if self.draws:
            draws.made.clear()
        guard = LossGuard(given, self._rerun, self.is_random)
        ledger.guard = guard.check_key
        changes = self.walk(given, ledger, visit)
        if self.context.dialect == "strict":
            guard.check_results(ledger, self._reasons)
        return changes

    def _rerun(
        self, flowfile: FlowFile, ledger: Ledger, visit: Visit
    ) -> tuple[list[Change], Ledger]:
        scratch = self.ledger(ledger.before_input)
        scratch.flow_time, scratch.now = ledger.flow_time, ledger.now
        misses = [(table, table.misses) for table in self.context.tables.values()]
        try:
            return self.walk(flowfile, scratch, visit), scratch
        finally:
            for table, before in misses:
                table.misses = before

    def _run_closing(self, closing: Closing, ledger: Ledger, visit: Visit) -> list[Change]:
        if (start := self._timed.get(closing.state)) is None:
            message = f"no step closes a state called {closing.state!r}"
            raise ExpressionError(message, code="unknown-state")

        def send_on(step: Step, flowfile: FlowFile, ledger: Ledger) -> list[Sent]:
            return step.send_closing(flowfile) if step is start else visit(step, flowfile, ledger)

        ledger.guard = None
        return self.walk(closing.flowfile, ledger, send_on, start.position)

    def deadline(self, slot: Slot, variables: Variables | None) -> int | None:
        """When a slot that holds these variables closes, by the flow's time."""
        timing = self.timings.get(slot[0])
        return timing.deadline(variables) if timing and variables else None

    def walk(
        self, flowfile: FlowFile, ledger: Ledger, visit: Visit, start: int = 0
    ) -> list[Change]:
        """Take a FlowFile and its clones from step to step, as `visit` sends them."""
        left: list[Change] = []
        waiting: dict[int, list[Change | None]] = {start: [None]}
        alive, size = 1, 0
        for step in self.steps:
            for earlier in waiting.pop(step.position, ()):
                sent = visit(step, flowfile if earlier is None else earlier.apply(flowfile), ledger)
                first, size = True, size - (earlier.size if earlier else 0)
                for target, change in sent:
                    if earlier is not None:
                        check_time()
                        change, first = earlier.then(change, keep_events=first), False
                    size += change.size
                    if isinstance(target, str):
                        change.to = target
                        if self.temporary:
                            change.leave_off(self.temporary)
                        left.append(change)
                    else:
                        waiting.setdefault(target, []).append(change)
                    check_total(size)
                check_count(alive := alive + len(sent) - 1)
        return left


def _delay_after(earlier: list[Step], position: int) -> int:
    """How long after its own time the FlowFile of an earlier step's window can reach a position."""
    feeding = (
        step.timing
        for step in earlier
        if any(isinstance(target, int) and target <= position for target in step.on_close)
    )
    return max((each.wait + 1 for each in feeding if isinstance(each, Windows)), default=0)


def _may_share_keys(step: Step) -> bool:
    ways = [step.on_failure, *(layer.to for layer in step.layers)]
    if step.basic.split or step.timing or KAFKA_KEY in step.sets:
        return True
    if any(sum(target not in (DROP, FAILURE) for target in to) > 1 for to in ways):
        return True
    conditions = [rule.conditions for rule in step.rules if step.policy == "use_clone"]
    return overlapping(conditions, set(range(len(conditions)))) is not None
