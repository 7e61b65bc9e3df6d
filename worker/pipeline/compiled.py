"""Takes one partition's messages through the loops that are generated for a set of rules."""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec

from worker.el.draws import draws
from worker.errors import ExpressionError, RecordError
from worker.errors.budget import TOO_SLOW, apart
from worker.kafka.records import Message
from worker.pipeline.columns import ROWS, Columns
from worker.pipeline.formats import HeadersFormat
from worker.pipeline.loopcode import BranchingLoopCode, InValueLoopCode, LoopCode, Parts
from worker.pipeline.records import Run
from worker.rules import Ledger
from worker.rules.codegen import Culprit, Several, Unusual
from worker.rules.timing import Overdue

log = logging.getLogger(__name__)

Settle = Callable[[Message, ExpressionError | None], int]
"""The general code for one message, and the error that it is known to fail with, if any. It returns
the approximate size of the outputs."""

DEFECT = "defect"

_CAUSES: dict[str, tuple[type[Exception], ...]] = {
    "failure": (ExpressionError, RecordError),
    "closing": (Overdue,),
    "content": (msgspec.DecodeError, RecursionError),
    "text": (UnicodeError,),
}


class Loops:
    """The two generated loops. The plain one is faster, so the branching one is used only while
    messages branch."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._has_headers = isinstance(parts.form, HeadersFormat)
        code = (LoopCode if self._has_headers else InValueLoopCode)(parts)
        self.plain, self._fields = code.define(), code.fields
        self._culprits = code.culprits
        self._has_logged = False
        self._branches = False
        self._unbranched = 0
        """How many messages the branching loop has taken since one last branched."""

    @cached_property
    def branching(self) -> Callable[..., int]:
        with apart():
            return BranchingLoopCode(self._parts).define()

    def __call__(
        self, run: Run, ledger: Ledger, settle: Settle, deadline: float, room: int
    ) -> tuple[int, int]:
        """Fill in a run, until the deadline or until the rules have added so many bytes. Returns
        how many messages it reached, at least one, and the bytes that are left."""

        def hand_over(message: Message, error: Exception, matched: Sequence[Any]) -> int:
            if isinstance(error, ExpressionError) and (known := self._culprit_of(error)):
                culprit, span = known
                if ledger.matches is not None:
                    ledger.matches += chain.from_iterable(filter(None, matched[: culprit.step]))
                run.left_loop.append("failure")
                return settle(message, culprit.expression.error_at(error, span).at(culprit.place))
            with draws:
                size = settle(message, None)
            has_failed = run.unusual[message.offset() or 0].cause
            run.left_loop.append(cause := "failure" if has_failed else _cause_of(error))
            if cause == DEFECT and not self._has_logged:  # the error's text may quote the record
                self._has_logged, frames = True, "".join(traceback.format_tb(error.__traceback__))
                kind = type(error).__name__
                log.warning(
                    "a defect in the generated code slows records: %s, at\n%s", kind, frames
                )
            if type(error) is Several and self._has_headers:
                self._branches, self._unbranched = True, 0
            return size

        reached = 0
        while reached < len(run.messages):
            columns = Columns(rows := run.messages[reached : reached + ROWS], self._fields)
            if self._branches:
                self._unbranched += len(rows)
                room = self.branching(columns, run, ledger, hand_over, deadline, room)
                if columns.has_branched:
                    self._unbranched = 0
                self._branches = self._unbranched < ROWS
            else:
                room = self.plain(columns, run, ledger, hand_over, deadline, room)
            reached += columns.taken
            if room < 0 or time.monotonic() > deadline:
                break
        return reached, room

    def _culprit_of(self, error: ExpressionError) -> tuple[Culprit, tuple[int, int]] | None:
        """Return the expression at fault, where that saves running the rules again."""
        if self._branches or error.code == TOO_SLOW or not error.__traceback__:
            return None
        return self._culprits.get(error.__traceback__.tb_lineno)


def _cause_of(error: Exception) -> str:
    """Why a message left the loop, in one of a few words. A `DEFECT` is the generator's."""
    if isinstance(error, Unusual):
        return str(error)
    if isinstance(error, ExpressionError) and error.code == TOO_SLOW:
        return "time"
    return next((cause for cause, kinds in _CAUSES.items() if isinstance(error, kinds)), DEFECT)
