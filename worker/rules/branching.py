"""Writes a chain's steps as statements that can make several FlowFiles of one.

As in `Chain.walk`, each step takes all the FlowFiles that wait for it before the next step begins.
One that waits is a tuple of the variables in `ROW`. Beside those of `codegen`, they are:

    identity    a clone's uuid, if anything can tell it
    element     as in a `Change`

The statements write the state at once, so the caller rolls the ledger back if they raise.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from worker.el.compiler import Code
from worker.errors.budget import check_time, renew_time
from worker.flowfile import Reading, clone_uuid
from worker.rules.actions import Split
from worker.rules.actions.content import FILE_SIZE, FRAGMENT_COUNT, FRAGMENT_INDEX
from worker.rules.chain import Chain
from worker.rules.change import MAX_OUTPUT_BYTES
from worker.rules.codegen import StepsCode, Unusual
from worker.rules.plan import Plan
from worker.rules.routes import Target
from worker.rules.step import Step

ROW = (
    "to, attributes, headers, key, value, document, edited, element, time, stamp, added, reading, "
    "identity"
)

MOST_BYTES = MAX_OUTPUT_BYTES // 2
"""The most bytes that an input's FlowFiles may come to here. The general code takes a larger one,
and judges it by the limits."""
_PER_FLOWFILE = 400  # bytes, which also keeps their number below the limit
_PER_HEADER = 50  # bytes, in the two mappings that each FlowFile has
_MANY = 256 * _PER_FLOWFILE  # bytes, from which an input is timed

_COPY = "attributes, headers = attributes.copy(), headers.copy()"


class BranchingCode(StepsCode):
    """Writes statements that leave the FlowFiles in the list `left`, and their approximate size in
    `total`."""

    tracks_elements = True

    def __init__(
        self, code: Code, chain: Chain, flowfile: str, reading: Reading, *, reads_uuid: bool
    ) -> None:
        """The caller provides `origin_of(message)`, and `size_of(headers)` for a mapping. A
        `uuid` among the `attributes` must be decoded, whether the rules read it or not."""
        super().__init__(code, chain, flowfile, reading, with_headers=True)
        self._reads_uuid = reads_uuid
        self.names |= {each.__name__: each for each in (clone_uuid, renew_time, _check_limits)}

    def evaluate(self, untouched: str | None = None) -> None:
        code = self._code
        code.line("to = edited = element = identity = time = None; reading = as_read")
        code.line("left, found, total, earliest, has_branched = [], [], 0, inf, False")
        code.line(f"waiting = [{'[], ' * len(self._steps)}]; renew_time()")
        for step in self._steps:
            n = step.position
            with code.block(f"for {ROW} in waiting[{n}]:") if n else nullcontext():
                self._step(step)
            self._forget((FRAGMENT_INDEX, FRAGMENT_COUNT))

    def keep(self) -> None:
        self._code.line("if found: matches += found")
        if any(step.state for step in self._steps):
            self._code.line("ledger.earliest = earliest; updates += ledger.keep()")

    def _matched(self, step: Step, rules: str) -> None:
        self._code.line(f"found += {rules}")

    @contextmanager
    def _each_match(self, step: Step) -> Iterator[None]:
        """Give each matching rule a clone. This is for steps with no state, which would have to
        merge what the rules set."""
        code = self._code
        if step.policy != "use_clone" or step.state or len(step.rules) < 2:
            yield
            return
        code.line("rest = hits = hit")
        with code.block("if several := hit & (hit - 1):"):
            code.line(f"given = {ROW}")
            parent = self._parent()
        with code.block("while True:"):
            with code.block("if several:"):
                code.line(f"hit = rest & -rest; {ROW} = given; {_COPY}")
                with code.block("if rest != hits:"):
                    names = [f"{step.name}/{rule.position}" for rule in step.rules]
                    self._clone(parent, f"{code.bind(names)}[hit.bit_length() - 1]")
                    if self._reads_uuid:
                        code.line(f"flowfile = {self._flowfile}")
            yield
            code.line("if not (rest := rest - hit): break")

    def _several(self, step: Step) -> None:
        self._code.line("raise Unusual('clones')")

    def _plan(self, step: Step, plan: Plan) -> None:
        if not self._act(step, plan):
            return None
        self._write_state(step)
        if plan.split is None:
            return self._send(step, plan.to)
        with self._each_element(step, plan.split):
            return self._send(step, plan.to)

    def _judged(self, step: Step, hit: str = "0") -> None:
        super()._judged(step, hit)
        self._write_state(step)
        self._put("(left if type(to) is str else waiting[to])")

    def _write_state(self, step: Step) -> None:
        if step.state:
            n = step.position
            timed = f" | timed{n}" if step.timing else ""
            self._code.line(f"ledger.store(slot{n}, state{n}, after{n}{timed})")

    def _set_later(self, step: Step) -> set[str]:
        own = (FRAGMENT_INDEX, FRAGMENT_COUNT) if step.basic.split else ()
        return {*super()._set_later(step), *own}

    @contextmanager
    def _each_element(self, step: Step, split: Split) -> Iterator[None]:
        code, edits = self._code, self._edits
        code.line(
            f"if value is None or {code.bind(FILE_SIZE)} in headers: raise Unusual('content')"
        )
        code.line(f"contents = {code.bind(split.contents)}({self._flowfile})")
        code.line(f"if not contents: to = DROP; left.append(({ROW}))")
        code.line("is_own, number = edited is not False or element is not None, str(len(contents))")
        code.line("document, edited, whole = None, False, (attributes, headers, identity)")
        code.line(f"besides = size_of(headers) + len(key or '') + {_PER_FLOWFILE // 2}")
        self._written(None, "b''")
        parent = self._parent()
        with code.block("for index, value in enumerate(contents):"):
            code.line(f"attributes, headers, identity = whole; {_COPY}")
            code.line("added, element = besides + len(value), index if is_own else None")
            with code.block("if index:"):
                self._clone(parent, f"{code.bind(f'{step.name}#')} + str(index)")
            edits.set(FRAGMENT_INDEX, code.hold("str(index)"))
            edits.set(FRAGMENT_COUNT, "number")
            yield

    def _send(self, step: Step, targets: Sequence[Target]) -> None:
        """The first target gets the FlowFile itself, and each other one a clone."""
        code = self._code
        parent = self._parent() if targets[1:] else ""
        for number, target in enumerate(targets):
            if number:
                code.line(_COPY)
                self._clone(parent, code.bind(f"{step.name}>{number}"))
            code.line(f"to = {code.bind(target)}")
            self._put("left" if isinstance(target, str) else f"waiting[{target}]")

    def _put(self, queue: str) -> None:
        code = self._code
        code.line(f"{queue}.append(({ROW}))")
        held = f"{_PER_FLOWFILE} + {_PER_HEADER} * len(headers) + added + len(value or '')"
        code.line(f"if (total := total + {held}) > {_MANY}: _check_limits(total)")

    def _parent(self) -> str:
        """Begin to branch. Returns a variable with the FlowFile's uuid, which is None if nothing
        could tell a clone's from it."""
        self._code.line("has_branched = True")
        uuid = "FlowFile(attributes, None, origin_of(message), None, identity).uuid"
        return self._code.hold(
            uuid if self._reads_uuid else f"{uuid} if 'uuid' in headers else None"
        )

    def _clone(self, parent: str, branch: str) -> None:
        with self._code.block(f"if {parent} is not None:"):
            self._code.line(f"identity = clone_uuid({parent}, {branch})")
            with self._code.block("if 'uuid' in headers:"):
                self._edits.grow([self._edits.set("uuid", "identity")])


def _check_limits(total: int) -> None:
    if total > MOST_BYTES:
        raise Unusual("size")
    check_time()
