"""The rules in force, and the watch for a changed file."""

import gc
import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

from worker.batch.pacing import Stop, Timer
from worker.batch.servers import Servers
from worker.check import check_rules
from worker.check.files import Bindings
from worker.check.fitness import misfits, output_topics, spare_topics
from worker.check.tables import table_misfits
from worker.config.document import read_file
from worker.config.settings import Settings
from worker.errors import ConfigError, Problem, ServiceError, WorldError
from worker.kafka.creation import Uses
from worker.kafka.records import SchemaOf
from worker.pipeline import Pipeline
from worker.rules import Chain
from worker.rules.continuity import StateChange, changes_between, outlines_of
from worker.rules.tables import Sources, sources_in
from worker.service.stranding import Stranded, StrandingGuard
from worker.service.table_files import LONGEST_WAIT, TableFiles, Versions, versions_in

log = logging.getLogger(__name__)

_INTERVAL = 0.4
_AGAIN_AFTER = 3.0


class OutputsVerdict(NamedTuple):
    """The supervisor's answer to a task that has sent the topics which its rules would write."""

    circle: str | None = None
    """How records would go round through other flows."""
    has_old_settings: bool = False
    """Whether the task's settings file has changed. New rules may rely on that change."""
    has_new_topics: bool = False
    """Whether the rules would then write a topic that the flow has not, and the change may name
    another in its place."""


JudgeOutputs = Callable[[frozenset[str]], OutputsVerdict]


@dataclass(frozen=True)
class RuleSet:
    data: bytes
    chain: Chain
    findings: list[Problem]
    """The warnings and notes that the check gave."""
    sources: Sources
    """What the settings give tables in place of their files. It outlasts a reload."""

    @property
    def digest(self) -> str:
        """The start of the file's SHA-256, as `sha256sum` prints it."""
        return hashlib.sha256(self.data).hexdigest()[:12]

    def log_findings(self) -> None:
        for severity, level in (("warning", logging.WARNING), ("note", logging.INFO)):
            log_problems(level, [found for found in self.findings if found.severity == severity])


def load(
    settings: Settings,
    data: bytes | None = None,
    *,
    needs_redis: bool = True,
    **bindings: Unpack[Bindings],
) -> RuleSet:
    """Load and compile the settings' rules. Raises `ConfigError` if this worker cannot run them."""
    file = str(settings.rules)
    data = read_file(settings.rules) if data is None else data
    environment = {name: os.environ[name] for name in settings.environment if name in os.environ}
    bindings = {"parameters": settings.parameters, "environment": environment, **bindings}
    sources = bindings.setdefault("tables", sources_in(settings))
    report = check_rules(data, file, **bindings)
    chain = report.chain
    has_store = bool(settings.redis) or not needs_redis
    found = misfits(chain.spec, has_store=has_store, record_format=settings.format)
    if unfit := [replace(problem, file=file) for problem in found]:
        raise ConfigError(unfit)
    output_topics(chain, settings.topics)
    of_tables = list(table_misfits(chain.spec, settings))
    if errors := [problem for problem in of_tables if problem.severity == "error"]:
        raise ConfigError(errors)
    findings = [*report.problems, *spare_topics(chain.spec, settings.topics), *of_tables]
    return RuleSet(data, chain, findings, sources)


def require_whole(new: bytes, old: bytes, file: str | None = None) -> None:
    """Raises `ConfigError` if a file looks as if its writer had stopped half way."""
    rest_of_line = old[len(new) :].partition(b"\n")[0].strip()
    if old.startswith(new) and rest_of_line and not new.endswith(b"\n"):
        message = "the file is the old one cut off in the middle of a line"
        hint = "if that is meant, end it with a line break"
        raise ConfigError([Problem("half-written", message, hint=hint, file=file)])


def log_problems(level: int, problems: list[Problem] | tuple[Problem, ...]) -> None:
    for problem in problems[:20]:
        log.log(level, "%s", problem, extra={"code": problem.code})
    if len(problems) > 20:
        log.log(level, "and %d more, which `update-attribute check` shows", len(problems) - 20)


def _log_state_changes(changes: list[StateChange]) -> None:
    for change in changes:
        level = logging.INFO if change.kind == "afresh" else logging.WARNING
        log.log(level, "%s", change.message, extra={"code": change.kind})


def uses_of(pipeline: Pipeline) -> Uses:
    chain, named = pipeline.chain, frozenset(pipeline.destinations.fixed.values())
    traces = bool(pipeline.trace_topic)
    return Uses(named, bool(chain.states), chain.emits_events, chain.keeps_keys_unique, traces)


class _Circle(ServiceError):
    """The rules would feed their own flow, through other flows."""


class RulesWatcher:
    """Keeps `current` and its `pipeline` up to date, on a thread of its own so that batches go on.

    It compares content, as a ConfigMap's swapped symlink changes no time or size that is sure.
    """

    def __init__(
        self,
        servers: Servers,
        rules: RuleSet,
        schema_of: SchemaOf | None = None,
        judge_outputs: JudgeOutputs | None = None,
    ) -> None:
        """Raises `ServiceError` if `judge_outputs` objects to the first rules."""
        self._settings, self._topics = servers.settings, servers.topics
        self._metrics = servers.metrics
        self._schema_of, self._judge_outputs = schema_of, judge_outputs
        self.current, self.pipeline = rules, self._pipeline_of(rules)
        if self._ask_supervisor(self.pipeline).has_new_topics:  # a task that is started again
            raise ServiceError(
                "the rules have a new output, and wait for the changed settings file"
            )
        self._held_back: RuleSet | None = None
        """Sound rules that wait for their topics, their settings, or a state to be cleared."""
        self._again = Timer()
        self._guard: StrandingGuard | None = None
        self._adopting = threading.Lock()
        self._rejected = False
        self._last_read: bytes | str = rules.data
        self._table_files = TableFiles(self._settings, rules.sources, rules.data, rules.chain)
        self._judged: tuple[bytes | str, Versions] = rules.data, versions_in(rules.chain)
        self._metrics.show_rules(rules.digest, rules.chain)

    def wait_for_table_files(self, stop: Stop, pulse: Callable[[], object]) -> None:
        """Wait for any table file that was being written as the worker started, and read it again
        once it is whole."""
        patience = Timer()
        patience.set(LONGEST_WAIT)
        while self._table_files.settled(self._last_read) is None:
            pulse()
            if patience.due or stop.wait(_INTERVAL):
                return
        self.look()

    def admit(self, guard: StrandingGuard, read_latest: Callable[[], None]) -> None:
        """Judge the first rules as a reload of those that the group ran last, and have `guard`
        judge each reload from now on. `read_latest` brings Redis up to date."""
        with self._adopting:
            after = outlines_of(self.current.chain)
            if after and (before := guard.recorded()) != after:
                if changes := changes_between(before, after) if before else []:
                    read_latest()
                guard.require_nothing_stranded(before, after)
                guard.record(after)
                _log_state_changes(changes)
            self._guard = guard

    def watch(self, stop: Stop) -> None:
        while not stop.wait(_INTERVAL):
            self.look()

    def look(self) -> None:
        """Load the file once it has had the same content twice, since a writer may be half way
        through."""
        previous = self._last_read
        try:
            self._last_read = read_file(self._settings.rules)
        except ConfigError as error:
            self._last_read = str(error)
        found = self._last_read
        if found != previous or (versions := self._table_files.settled(found)) is None:
            return
        if (found, versions) != self._judged:
            self._judged, self._held_back = (found, versions), None
            try:
                self._adopt(self._load(found, versions))
            except Exception as error:  # whatever it is, the watch must go on
                self._reject(error)
        elif self._held_back and self._again.due:
            with suppress(WorldError):
                self._adopt(self._held_back)

    def _reject(self, error: Exception) -> None:
        message = "the changed rules file is rejected; the rules in force stay"
        if isinstance(error, Stranded):
            log.error("%s: %s", message, error, extra={"code": "state-stranded"})
        elif isinstance(error, _Circle):
            log.error("%s: %s", message, error, extra={"code": "circle"})
        elif isinstance(error, WorldError):
            log.error("%s until its outputs' topics and Redis are ready: %s", message, error)
        else:
            problems = error.problems if isinstance(error, ConfigError) else ()
            log.error(message, exc_info=not problems)
            log_problems(logging.ERROR, problems)
        self._metrics.reloads.labels("rejected").inc()
        self._metrics.rules_rejected.set(1)
        self._rejected = True

    def _load(self, found: bytes | str, versions: Versions) -> RuleSet:
        if isinstance(found, str):
            raise ConfigError([Problem("unreadable", found)])
        old = self.current.data
        require_whole(found, old)
        if found == old and versions == versions_in(self.current.chain):
            return self.current
        # Earlier rules and their tables are cycles, which the collector's rare rounds would leave.
        gc.collect()
        return load(self._settings, found, tables=self.current.sources)

    def _pipeline_of(self, rules: RuleSet) -> Pipeline:
        limits_of = self._topics.limits_of
        return Pipeline(
            rules.chain, self._settings, limits_of, self._schema_of, digest=rules.digest
        )

    def _ask_supervisor(self, pipeline: Pipeline) -> OutputsVerdict:
        topics = frozenset(uses_of(pipeline).named)
        verdict = self._judge_outputs(topics) if self._judge_outputs else OutputsVerdict()
        if verdict.circle:
            raise _Circle(verdict.circle)
        return verdict

    def _adopt(self, rules: RuleSet) -> None:
        if rules is not self.current:
            pipeline = self._pipeline_of(rules)
            is_new, self._held_back = rules is not self._held_back, rules
            self._again.set(_AGAIN_AFTER)
            with self._adopting:
                before, after = outlines_of(self.current.chain), outlines_of(rules.chain)
                guard = self._guard if before != after else None
                if guard:
                    guard.require_nothing_stranded(before, after)
                verdict = self._ask_supervisor(pipeline)
                if verdict.has_old_settings and rules.data != self.current.data:  # tables go on
                    if is_new:
                        log.info("the rules wait until the changed settings file is taken up")
                    return
                if uses_of(pipeline) != uses_of(self.pipeline):
                    self._topics.prepare(uses_of(pipeline))
                if guard:
                    guard.record(after)
                self.current, self.pipeline, self._held_back = rules, pipeline, None
            self._metrics.reloads.labels("accepted").inc()
            self._metrics.show_rules(rules.digest, rules.chain)
            log.info("reloaded the rules", extra={"digest": rules.digest})
            rules.log_findings()
            _log_state_changes(changes_between(before, after))
        if self._rejected:
            log.info("the rules file is no longer rejected", extra={"digest": rules.digest})
        self._rejected = False
        self._metrics.rules_rejected.set(0)
