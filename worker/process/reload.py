"""The flows that the settings files ask for, and the watch for added, changed and removed files."""

import gc
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from worker.batch.pacing import Ages, Backoff, Timer
from worker.check.clashes import CheckedFlow, clashes
from worker.config.document import read_file
from worker.config.folders import files_below, holds_settings
from worker.config.loader import SettingsFile
from worker.config.settings import Settings
from worker.errors import ConfigError, Problem
from worker.process import allocator, preflight
from worker.process.logs import Redactor
from worker.process.trials import Trial
from worker.service.ruleset import OutputsVerdict, require_whole

log = logging.getLogger(__name__)

SETTLED_AFTER = 1.5
"""The seconds for which a file must stay the same, or stay away: a writer may be half way."""

_INTERVAL = 0.5

_CHANGED_MEANWHILE = Problem("half-written", "the file changed while it was read")
"""The content that is noted for a file which changed while it was judged. No file has it, so the
file is judged again, even if it is gone."""

_Content = bytes | Problem | None
"""A file's bytes, or why they cannot be read, or None if the file is gone."""


class _Accepted(NamedTuple):
    flow: CheckedFlow
    data: bytes


class _Rejected(NamedTuple):
    group: str | None
    problems: Sequence[Problem]


class SettingsWatcher:
    """A file is taken up only if its flow could start beside the others. A change of a running
    flow must also pass a trial on the servers. Until then, the flow runs on as it was.

    It compares content, as a ConfigMap's swapped symlink changes no time or size that is sure.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        override: Callable[[Settings], Settings],
        start_trial: Callable[[Path, Settings], Trial],
    ) -> None:
        """Raises `ConfigError` if a path cannot be read, or if no flow can start."""
        self._is_folder = {path: os.path.isdir(path) for path in paths}  # noqa: PTH112
        self._override = override
        self._start_trial = start_trial
        self._trials: dict[Path, tuple[Settings, Trial]] = {}
        """The trials that go on, and those that were passed by files which still clash."""
        self._on_trial: set[Path] = set()
        self._accepted: dict[Path, _Accepted] = {}
        self._rejected: dict[Path, _Rejected] = {}
        self._told: dict[Path, _Rejected] = {}
        self._ages, self._look = Ages(), Timer()
        self._retries, self._retry = Backoff(2.0, 30.0), Timer()
        self.flows: dict[str, Settings] = {}
        """The flows to run, by their group id."""
        self.rejections: dict[str, Path] = {}
        """The rejected files, by their flow's name. A file with no name of its own has its path."""

        for path in (path for path, is_folder in self._is_folder.items() if not is_folder):
            read_file(path)
        self._judged = self._read()
        self._judge(self._judged)
        if not self.flows:
            problems = [problem for each in self._rejected.values() for problem in each.problems]
            none = Problem("unreadable", "found no settings file here", file=str(paths[0]))
            raise ConfigError(problems or [none])

    def look(self) -> None:
        if not self._look.due:
            return
        self._look.set(_INTERVAL)
        try:
            found = dict.fromkeys(self._judged) | self._read()
        except ConfigError as error:
            log.warning("the flows stay as they are: %s", error)
            self._look.set(10)
            return
        ages = self._ages.of(found.items())
        settled = {path: now for path, now in found.items() if ages[path, now] >= SETTLED_AFTER}
        changed = {path: now for path, now in settled.items() if now != self._judged.get(path)}
        if changed:
            self._retries.reset()
        tried = {p for p in self._on_trial if self._trials[p][1].problems() is not None}
        is_due = changed or (self._rejected and self._retry.due)
        if is_due or tried & settled.keys():
            # What a rejected file lacked may lie elsewhere: in its rules, or in another flow.
            waiting = tried.union(self._rejected if is_due else self._trials)
            again = {path: now for path, now in settled.items() if path in waiting}
            self._judged = {
                p: now for p, now in (self._judged | changed).items() if now is not None
            }
            before = self.flows
            self._judge(again | changed)
            _log_changes(before, self.flows)
        self._log_rejections()

    def judge_outputs(self, settings: Settings, topics: frozenset[str]) -> OutputsVerdict:
        """Judge the topics that a task's rules would write. If nothing speaks against them, they
        count as its flow's outputs from now on."""
        for path, each in self._accepted.items():
            if each.flow.settings == settings:
                changed = each._replace(flow=replace(each.flow, outputs=topics))
                for problem in self._clashing({path: changed}).get(path, ()):
                    if problem.code == "circle":
                        return OutputsVerdict(problem.message)
                if _content_of(path) == each.data:
                    self._accepted[path] = changed
                    return OutputsVerdict()
                has_new_topics = not topics <= each.flow.outputs
                return OutputsVerdict(has_old_settings=True, has_new_topics=has_new_topics)
        return OutputsVerdict(has_old_settings=True)

    def _read(self) -> dict[Path, _Content]:
        files: dict[str, Path] = {}
        for given, is_folder in self._is_folder.items():
            for path in files_below(given) if is_folder else filter(os.path.lexists, [given]):
                files.setdefault(os.path.realpath(path), path)
        return {path: _content_of(path) for path in files.values()}

    def _judge(self, files: dict[Path, _Content]) -> None:
        candidates: dict[Path, _Accepted] = {}
        for path, content in files.items():
            rejected = self._rejected.pop(path, None)
            was_flow = rejected or path in self._accepted
            self._on_trial.discard(path)
            if content is None:
                self._accepted.pop(path, None)
            elif isinstance(content, Problem):
                self._rejected[path] = _Rejected(None, [content])
            elif was_flow or holds_settings(path):
                loaded = self._load(path, content)
                if _content_of(path) != content:
                    self._judged[path] = _CHANGED_MEANWHILE
                elif isinstance(loaded, _Rejected):
                    self._rejected[path] = loaded
                elif (problems := self._try(path, loaded.flow.settings)) is None:
                    self._on_trial.add(path)
                    self._rejected |= {path: rejected} if rejected else {}
                elif problems:
                    self._rejected[path] = _Rejected(loaded.flow.settings.group, problems)
                else:
                    candidates[path] = loaded
        passed = set(candidates)
        while clashing := self._clashing(candidates):
            # What clashes with the flows as they run gives way first, and holds up no other change.
            intruders = [path for path in clashing if self._clashing({path: candidates[path]})]
            for path in intruders or clashing:
                group = candidates.pop(path).flow.settings.group
                self._rejected[path] = _Rejected(group, clashing[path])
        self._accepted |= candidates
        for path in (files.keys() & self._trials.keys()) - self._on_trial:
            if path in candidates or path not in passed:
                self._trials.pop(path)[1].cancel()
        self._publish()
        gc.collect()  # the rules that were compiled, and their tables
        allocator.release()
        self._retry.set(self._retries.next())

    def _try(self, path: Path, settings: Settings) -> list[Problem] | None:
        """Return what the servers have against a running flow's new settings, or None until they
        have answered."""
        if path not in self._accepted or self._accepted[path].flow.settings == settings:
            return []
        if path in self._trials and self._trials[path][0] != settings:
            self._trials.pop(path)[1].cancel()
        if path not in self._trials:
            try:
                self._trials[path] = settings, self._start_trial(path, settings)
            except OSError as error:
                return [Problem("cannot-connect", f"cannot start a trial: {error}", file=str(path))]
        return self._trials[path][1].problems()

    def close(self) -> None:
        for _, trial in self._trials.values():
            trial.cancel()

    def _load(self, path: Path, data: bytes) -> _Accepted | _Rejected:
        settings = None
        try:
            if path in self._accepted:
                require_whole(data, self._accepted[path].data, str(path))
            file = SettingsFile(path)
            settings = self._override(file.load())
            rules = preflight.check(settings, path)
            return _Accepted(CheckedFlow.of(file, settings, rules.chain), data)
        except ConfigError as error:
            problems = list(error.problems)
        except Exception as error:  # whatever it is, the other flows must go on
            problems = [Problem("unreadable", f"cannot load the file: {error!r}", file=str(path))]
        redact = Redactor(settings) if settings else str
        problems = [replace(problem, message=redact(problem.message)) for problem in problems]
        return _Rejected(settings.group if settings else None, problems)

    def _clashing(self, candidates: dict[Path, _Accepted]) -> dict[Path, list[Problem]]:
        paths = {each.flow: path for path, each in (self._accepted | candidates).items()}
        found: dict[Path, list[Problem]] = {}
        for flow, problem in clashes(list(paths)):
            is_fatal = problem.severity == "error" or problem.code == "shared-group"
            if is_fatal and paths[flow] in candidates:
                found.setdefault(paths[flow], []).append(replace(problem, severity="error"))
        return found

    def _publish(self) -> None:
        """Other threads read both mappings, so each is replaced whole."""
        running = {path: each.flow.settings for path, each in self._accepted.items()}
        flows = {settings.group: settings for settings in running.values()}
        rejections: dict[str, Path] = {}
        for path, (group, _) in sorted(self._rejected.items()):
            if path in running:
                rejections[running[path].group] = path
            else:
                is_own = group not in flows and group not in rejections
                rejections[group if group and is_own else str(path)] = path
        self.flows, self.rejections = flows, rejections

    def _log_rejections(self) -> None:
        for flow, path in self.rejections.items():
            if (rejected := self._rejected[path]) != self._told.get(path):
                then = (
                    "the flow runs on as it was" if flow in self.flows else "its flow cannot start"
                )
                extra = {"flow": flow, "code": "settings-rejected"}
                log.error("%s is rejected, so %s", path, then, extra=extra)
                for problem in rejected.problems[:20]:
                    log.error("%s", problem, extra=extra | {"code": problem.code})
        for path in self._told.keys() - self._rejected.keys():
            log.info("%s is no longer rejected", path)
        self._told = dict(self._rejected)


def _content_of(path: Path) -> _Content:
    try:
        return read_file(path)
    except ConfigError as error:
        return error.problems[0]


def _log_changes(old: dict[str, Settings], new: dict[str, Settings]) -> None:
    for flow in sorted(old.keys() | new.keys()):
        if flow not in new:
            log.info("no settings file has this flow any more, so it stops", extra={"flow": flow})
        elif flow not in old:
            log.info("a new flow starts", extra={"flow": flow})
        elif old[flow] != new[flow]:
            log.info("the flow's settings have changed, so it restarts", extra={"flow": flow})
