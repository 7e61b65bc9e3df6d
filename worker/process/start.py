"""From settings files to running tasks, and back to an exit status."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from prometheus_client.metrics_core import GaugeMetricFamily

from worker.batch.pacing import Stop, stop_on_signals
from worker.config import load_settings
from worker.config.settings import Settings
from worker.errors import ServiceError
from worker.metrics.server import Statuses, TaskStatus, serve
from worker.process import allocator, logs, preflight, task
from worker.process.reload import SettingsWatcher
from worker.process.supervisor import Supervisor
from worker.process.trials import AskServers
from worker.service.ruleset import OutputsVerdict
from worker.service.worker import Worker

log = logging.getLogger(__name__)

_LOW_MEMORY = "_UPDATE_ATTRIBUTE_LOW_MEMORY"
"""The environment variable by which a process tells its replacement to run with low memory."""


def run(
    paths: Sequence[Path], override: Callable[[Settings], Settings], ask_servers: AskServers
) -> int:
    """Run until SIGTERM or SIGINT. Raises `ConfigError` if the files do not allow a start."""
    stop = stop_on_signals()
    try:
        if len(paths) > 1 or os.path.isdir(paths[0]):  # noqa: PTH112 (Path's can raise)
            with closing(Supervisor()) as supervisor:
                start_trial = partial(supervisor.start_trial, ask_servers)
                with closing(SettingsWatcher(paths, override, start_trial)) as watcher:
                    return _supervise_flows(supervisor, watcher, stop)
        settings = override(load_settings(paths[0]))
        if settings.tasks > 1:
            with closing(Supervisor()) as supervisor:
                return _supervise_tasks(supervisor, settings, paths[0], stop)
        return _run_here(settings, paths[0], stop)
    except ServiceError as error:
        log.critical("%s", error)
        return 1


def _run_here(settings: Settings, file: Path, stop: Stop) -> int:
    allocator.tune()
    rules = preflight.check(settings, file)
    # JSON is gathered with other workers' logs. Text is read by whoever started this flow.
    logs.configure(settings, **{"flow": settings.group} if settings.log.format == "json" else {})
    task.announce(settings, rules)
    low_memory = bool(os.environ.get(_LOW_MEMORY))
    worker = Worker(settings, rules, stop, low_memory=low_memory)
    del rules  # or they would outlive a reload
    with _metrics(settings, lambda: {settings.group: [worker.health.status()]}):
        task.work(worker, settings, stop, _start_again, low_memory)
    return 0


def _start_again(low_memory: bool) -> None:
    """Restart in place, under the same process id, since nothing may be there to restart this
    process."""
    os.environ[_LOW_MEMORY] = "1" if low_memory else ""
    os.execv(sys.executable, sys.orig_argv)


def _supervise_tasks(supervisor: Supervisor, settings: Settings, file: Path, stop: Stop) -> int:
    """Supervise the tasks of a single flow. With no other flow to keep going, a refusal that
    waiting cannot mend ends the worker."""
    preflight.check(settings, file)
    logs.configure(settings, flow=settings.group)
    flows = {settings.group: settings}
    with _metrics(settings, partial(supervisor.statuses, flows)):
        try:
            while not (supervisor.has_met_refusal or stop.wait(0.1)):
                supervisor.tend(flows)
                supervisor.answer(lambda settings, topics: OutputsVerdict())
        finally:
            was_refused, ended_well = supervisor.has_met_refusal, supervisor.stop()
    return 0 if ended_well and not was_refused else 1


def _supervise_flows(supervisor: Supervisor, watcher: SettingsWatcher, stop: Stop) -> int:
    """Supervise several flows. The first flow that names a log format, or a metrics address, gives
    it to the supervisor."""
    flows = list(watcher.flows.values())
    logs.configure(next((each for each in flows if each.log.format != "text"), flows[0]))
    host, *others = [each for each in flows if "listen" in each.metrics.model_fields_set] or flows
    for other in (each for each in others if each.metrics.listen != host.metrics.listen):
        message = "all flows share the metrics.listen of %s, so this one's is ignored"
        log.warning(message, host.group, extra={"flow": other.group})
    with _metrics(host, partial(_statuses, supervisor, watcher)):
        try:
            while not stop.wait(0.1):
                watcher.look()
                supervisor.tend(watcher.flows)
                supervisor.answer(watcher.judge_outputs)
        finally:
            ended_well = supervisor.stop()
    return 0 if ended_well else 1


def _statuses(supervisor: Supervisor, watcher: SettingsWatcher) -> Statuses:
    """Return each flow's statuses. A flow that cannot start at all counts as one unhealthy task."""
    rejections = watcher.rejections
    flows = {
        flow: [TaskStatus(stuck=f"{path} is rejected; the log has the cause")]
        for flow, path in rejections.items()
    } | supervisor.statuses(watcher.flows)
    name, meaning = "update_attribute_settings_rejected", "1 while the file on disk is refused."
    return {
        flow: [
            replace(s, families=[*s.families, GaugeMetricFamily(name, meaning, flow in rejections)])
            for s in tasks
        ]
        for flow, tasks in sorted(flows.items())
    }


def _metrics(
    settings: Settings, statuses: Callable[[], Statuses]
) -> AbstractContextManager[object]:
    address = settings.metrics.address
    return serve(*address, statuses) if address else nullcontext()
