"""One child process as the supervisor sees it: its start, its reports and its end."""

import os
import signal
import threading
import time
from contextlib import suppress

from worker.config.settings import Settings
from worker.metrics.server import STARTING, TaskStatus
from worker.process import task
from worker.process.forks import ForkServer
from worker.service.ruleset import JudgeOutputs

_ANSWER_WITHIN = 3.0
SILENT_FOR = 300.0


class Child:
    """A child process. Any thread may call `ask` and `status`. Only `status` waits, for a few
    seconds at most."""

    def __init__(
        self, forks: ForkServer, settings: Settings, number: int, low_memory: bool
    ) -> None:
        self._forks = forks
        self.pid, self._pipe = forks.fork(task.supervised, settings, number, low_memory)
        self._exit_status: int | None = None
        self._changed = threading.Condition()
        self._asked_at: float | None = None
        self._last = STARTING
        self._is_told_to_stop = False
        self._outputs: frozenset[str] | None = None
        """The topics that the task would write, while it waits for a verdict on them."""
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def exit_status(self) -> int | None:
        if self._exit_status is None:
            self._exit_status = self._forks.reap(self.pid)
        return self._exit_status

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if isinstance(message := self._pipe.recv(), frozenset):
                    self._outputs = message
                else:
                    self._note(message)
        with self._changed:
            self._pipe.close()
            # A task that has met a refusal reports it last, with no metrics.
            self._note(TaskStatus(None if self._last.families else self._last.stuck, "restarting"))

    def _note(self, status: TaskStatus) -> None:
        with self._changed:
            self._last, self._asked_at = status, None
            self._changed.notify_all()

    def answer(self, judge: JudgeOutputs) -> None:
        """Tell the task what `judge` has against its outputs, if it waits to hear that."""
        if (outputs := self._outputs) is not None:
            self._outputs, verdict = None, judge(outputs)
            with self._changed, suppress(OSError):
                self._pipe.send(verdict)

    def ask(self) -> None:
        """Ask for a report, unless one is owed already."""
        with self._changed, suppress(OSError):
            if self._asked_at is None and not self._is_told_to_stop:
                self._pipe.send(task.REPORT)
                self._asked_at = time.monotonic()

    def status(self, *, wait: bool = True) -> TaskStatus:
        """The report that was asked for. Without `wait` it may be the one before."""
        with self._changed:
            if self._is_told_to_stop:
                return TaskStatus(waiting="stopping")
            if (asked_at := self._asked_at) is None:
                return self._last
            left = asked_at + _ANSWER_WITHIN - time.monotonic()
            if self._changed.wait_for(lambda: self._asked_at != asked_at, left if wait else 0):
                return self._last
        if time.monotonic() - asked_at > SILENT_FOR:
            return TaskStatus(stuck="not answering")
        return TaskStatus(waiting="not answering") if wait else self._last

    def stop(self) -> None:
        with self._changed, suppress(OSError):
            self._is_told_to_stop = True
            self._pipe.send(task.STOP)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
