"""Keeps a process running for each task of each flow, and answers for all of them."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from prometheus_client.metrics_core import CounterMetricFamily

from worker.batch.pacing import Backoff, Timer
from worker.config.settings import Settings
from worker.metrics.server import STARTING, TaskStatus
from worker.process.child import Child
from worker.process.forks import ForkServer
from worker.process.task import REFUSED, RESTART, RESTART_LOW_MEMORY, warm_up
from worker.process.trials import AskServers, Trial
from worker.service.ruleset import OutputsVerdict

log = logging.getLogger(__name__)

GRACE = 60.0
"""The seconds that a task has to finish its batch, once it is told to stop."""

STUCK_FOR = 600.0
"""The seconds after which an unhealthy task is restarted. Sooner would seldom mend the cause, and
would interrupt its other partitions."""

LOOK_EVERY = 20.0


class _SupervisedTask:
    """One task of a flow, through all of its restarts. No method waits for its process."""

    def __init__(self, forks: ForkServer, settings: Settings, number: int) -> None:
        self._forks = forks
        self.settings, self._number = settings, number
        self._whose = {"flow": settings.group, "task": number}
        self._restarts = 0
        self._low_memory = False
        self._delays = Backoff(0.2, 30.0)
        self._restart: Timer | None = None
        self._look = Timer()
        self.is_wanted = True
        self._start()

    def _start(self) -> None:
        self.child = Child(self._forks, self.settings, self._number, self._low_memory)
        self._started = self._last_healthy = time.monotonic()
        self._kill_at = math.inf
        log.info("started a task", extra=self._whose | {"pid": self.child.pid})

    @property
    def exit_status(self) -> int | None:
        return self.child.exit_status

    def stop(self) -> None:
        self.is_wanted = False
        self._stop_process()

    def _stop_process(self) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + GRACE)
        self.child.stop()

    def tend(self) -> None:
        if self.exit_status is not None:
            if self.is_wanted:
                self._restart_when_due()
        elif time.monotonic() > self._kill_at:
            log.error("the task has not stopped, and is killed", extra=self._whose)
            self.child.kill()
        elif self._look.due and self._kill_at == math.inf:
            self._look.set(LOOK_EVERY)
            self._stop_if_stuck()

    def _stop_if_stuck(self) -> None:
        stuck = self.child.status(wait=False).stuck
        self.child.ask()
        if not stuck:
            self._last_healthy = time.monotonic()
        elif time.monotonic() - self._last_healthy > STUCK_FOR:
            log.error("the task stays unhealthy, and is restarted: %s", stuck, extra=self._whose)
            self._stop_process()

    def _restart_when_due(self) -> None:
        if self._restart is None:
            self._restart = Timer()
            if self.exit_status in (RESTART, RESTART_LOW_MEMORY):
                log.warning("the task is restarted, as it has asked", extra=self._whose)
                self._low_memory = self.exit_status == RESTART_LOW_MEMORY
            else:
                message = "the task ended with status %s, and is restarted"
                log.error(message, self.exit_status, extra=self._whose)
                if time.monotonic() - self._started > 60:
                    self._delays.reset()
                self._restart.set(self._delays.next())
        elif self._restart.due:
            self._restart.set(self._delays.next())  # in case this start fails
            self._start()
            self._restart, self._restarts = None, self._restarts + 1

    def status(self) -> TaskStatus:
        status = self.child.status()
        restarts = CounterMetricFamily(
            "update_attribute_task_restarts", "Times that the task was restarted.", self._restarts
        )
        return replace(status, families=[*status.families, restarts])


class Supervisor:
    """Runs the tasks' processes. Make it before any thread or Kafka client. One thread calls `tend`
    and `answer` again and again, and then `stop` and `close`. Any thread may call `statuses`."""

    def __init__(self) -> None:
        warm_up()
        self._forks = ForkServer()
        self._flows: dict[str, list[_SupervisedTask]] = {}

    def tend(self, wanted: Mapping[str, Settings]) -> None:
        """Take the next step towards running these flows, by their names, and no others.

        A flow whose settings have changed is stopped, and starts again once all of its tasks have
        ended.
        """
        try:
            self._tend(wanted)
        except OSError as error:
            log.error("cannot start a task: %s", error)

    def _tend(self, wanted: Mapping[str, Settings]) -> None:
        for flow, tasks in list(self._flows.items()):
            for task in tasks:
                if task.is_wanted and task.settings != wanted.get(flow):
                    task.stop()
                task.tend()
            if all(not task.is_wanted and task.exit_status is not None for task in tasks):
                del self._flows[flow]
        for flow, settings in wanted.items():
            tasks = self._flows.setdefault(flow, [])
            while len(tasks) < settings.tasks and all(task.is_wanted for task in tasks):
                tasks.append(_SupervisedTask(self._forks, settings, len(tasks)))

    def answer(self, judge: Callable[[Settings, frozenset[str]], OutputsVerdict]) -> None:
        """Answer the tasks that wait to take up rules. `judge` says what speaks against a flow
        writing these topics."""
        for task in self._tasks():
            task.child.answer(partial(judge, task.settings))

    def start_trial(self, ask: AskServers, path: Path, settings: Settings) -> Trial:
        return Trial(self._forks, ask, path, settings)

    def _tasks(self) -> list[_SupervisedTask]:
        return [task for tasks in list(self._flows.values()) for task in tasks]

    @property
    def has_met_refusal(self) -> bool:
        return any(task.exit_status == REFUSED for task in self._tasks())

    def statuses(self, expected: Mapping[str, Settings]) -> dict[str, list[TaskStatus]]:
        """Return each flow's statuses. All tasks are asked before any is awaited, so the silent
        ones cost a single wait."""
        for task in self._tasks():
            task.child.ask()
        return {
            flow: [task.status() for task in self._flows.get(flow, ())] or [STARTING]
            for flow in expected
        }

    def stop(self) -> bool:
        """Stop every task. Says whether all that were running have ended well."""
        running = [task for task in self._tasks() if task.exit_status is None]
        while self._flows:
            self.tend({})
            time.sleep(0.02)
        return all(task.exit_status == 0 for task in running)

    def close(self) -> None:
        self._forks.close()
