"""One task's process: the batch loop, and the two watches that can start it again."""

import codecs
import gc
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue

from worker.batch.pacing import Stop, in_background, stop_on_signals
from worker.check import check_rules
from worker.config.settings import RedisSettings, Settings
from worker.errors import ConfigError, ServiceError
from worker.kafka.clients import FIXED
from worker.metrics.instruments import Metrics
from worker.metrics.server import STARTING, TaskStatus
from worker.process import allocator, logs, memory, watchdog
from worker.service import ruleset
from worker.service.ruleset import OutputsVerdict
from worker.service.worker import Worker
from worker.state.connections import options_for

log = logging.getLogger(__name__)

REFUSED = 78
"""A task's exit status when a restart would meet the same refusal, as with a wrong password."""

RESTART, RESTART_LOW_MEMORY = 75, 76
"""A task's exit status when it asks to be started again."""

REPORT, STOP = "report", "stop"
"""What the supervisor sends to a task."""

_SAMPLE_RULES = """
state: {initial: 0, key: "${a}"}
set: {n: "${getStateValue('n'):plus(1)}"}
rules: [{name: r, when: "${a:equals('b')}", set: {c: d}}]
"""


_WHILE_STOPPING = OutputsVerdict(has_old_settings=True)


def warm_up() -> None:
    """Build what the code builds at its first use, so that forked tasks share it. It starts no
    thread and opens no connection."""
    check_rules(_SAMPLE_RULES, "")
    options_for(RedisSettings())
    Metrics().collect()
    codecs.lookup("idna")  # for host names


def announce(settings: Settings, rules: ruleset.RuleSet) -> None:
    """Log what a flow starts with, and what is doubtful in it."""
    log.info(
        "starting",
        extra={"rules": str(settings.rules), "digest": rules.digest, "group": settings.group},
    )
    rules.log_findings()
    for name in FIXED.keys() & settings.kafka.keys():
        if settings.kafka[name].lower() != FIXED[name]:
            log.warning("kafka.%s is always %s; the setting is ignored", name, FIXED[name])


def work(
    worker: Worker,
    settings: Settings,
    stop: Stop,
    restart: Callable[[bool], None],
    low_memory: bool,
) -> None:
    """Run the worker under its two watches. `restart` ends this process at once, and is told
    whether the next runs with low memory."""
    was_signalled = watchdog.note_signals()

    def break_off(next_low_memory: bool) -> None:
        if stop.requested or was_signalled():
            log.warning(
                "stopped at once instead, as asked; the next worker takes the batch in hand"
            )
            os._exit(0)
        restart(next_low_memory)

    # A batch is many short-lived containers without cycles; collecting among them finds nothing.
    gc.set_threshold(200_000, 20, 20)
    on_hang = partial(break_off, low_memory)
    watch = partial(
        watchdog.watch, watchdog.patience(settings), lambda: worker.health.heartbeat, on_hang
    )
    guard = partial(memory.watch, settings.batch.headroom, partial(break_off, True))
    with in_background(watch), nullcontext() if low_memory else in_background(guard):
        worker.run(
            until=lambda: low_memory and memory.has_recovered(worker.last_heavy), restart=on_hang
        )
    if not stop.requested:
        log.info("the heavy records are past; starting again, to fetch at full speed")
        restart(False)
    log.info("stopped")


def supervised(pipe: Connection, settings: Settings, number: int, low_memory: bool) -> None:
    """The main function of a child process."""
    stop = stop_on_signals()
    allocator.tune()
    logs.configure(settings, flow=settings.group, task=number)
    link = _SupervisorLink(pipe, stop)
    try:
        rules = ruleset.load(settings)
        if number == 0:
            announce(settings, rules)
        worker = Worker(
            settings, rules, stop, number, low_memory=low_memory, judge_outputs=link.judge_outputs
        )
        del rules  # or they would outlive a reload
        link.status = worker.health.status
        work(worker, settings, stop, _exit_for_restart, low_memory)
    except ConfigError as error:  # the file has been broken since the start, and may be mended
        ruleset.log_problems(logging.ERROR, error.problems)
        sys.exit(1)
    except ServiceError as error:
        log.critical("%s", error)
        last = TaskStatus(stuck=logs.Redactor(settings)(str(error)))
        link.status = lambda: last
        link.report()
        sys.exit(REFUSED)


def _exit_for_restart(low_memory: bool) -> None:
    os._exit(RESTART_LOW_MEMORY if low_memory else RESTART)


class _SupervisorLink:
    """Reports when it is asked to. Stops the task when told to, or once the supervisor is gone."""

    def __init__(self, pipe: Connection, stop: Stop) -> None:
        self._pipe, self._stop = pipe, stop
        self._sending = threading.Lock()
        self._verdicts: SimpleQueue[OutputsVerdict] = SimpleQueue()
        self.status: Callable[[], TaskStatus] = lambda: STARTING
        threading.Thread(target=self._listen, name="supervisor", daemon=True).start()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while (message := self._pipe.recv()) != STOP:
                if message == REPORT:
                    self.report()
                else:
                    self._verdicts.put(message)
        self._stop.request()
        self._verdicts.put(_WHILE_STOPPING)

    def report(self) -> None:
        with self._sending, suppress(OSError):
            self._pipe.send(self.status())

    def judge_outputs(self, topics: frozenset[str]) -> OutputsVerdict:
        """Ask the supervisor, which alone knows the other flows. A task that stops need not ask."""
        if self._stop.requested:
            return _WHILE_STOPPING
        with self._sending, suppress(OSError):
            self._pipe.send(topics)
        return self._verdicts.get()
