"""Checks drafts as `check` would check the saved file, and remembers the latest verdicts."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from worker.check import Report, compile_rules
from worker.check.files import Bindings
from worker.config.rules import RulesSpec
from worker.config.rules_reader import read_rules
from worker.editor.deployment import Deployment
from worker.editor.draft import Part, unwritable
from worker.editor.hidden import Hidden
from worker.editor.tables import TableCache
from worker.errors import ConfigError, Problem
from worker.rules import Compiler


class Judge:
    """Checks each draft once, and compiles only its new expressions. With thousands of rules a
    check takes a while, and the page asks for the same one again."""

    def __init__(
        self, folder: Path, given: Mapping[str, str], deployment: Deployment | None
    ) -> None:
        self.tables = TableCache(folder, deployment.settings if deployment else None)
        self.deployment = deployment
        self.parameters = deployment.parameters if deployment else given
        self.hidden = deployment.hidden if deployment else Hidden()
        self._earlier: Compiler | None = None
        self._lock_of = lru_cache(4)(lambda _: threading.Lock())
        self._checked = lru_cache(2)(self._check_whole)
        self._saved = lru_cache(1)(lambda draft, _: self.report(draft))

    @property
    def bindings(self) -> Bindings:
        """What the rules are compiled with."""
        tables = self.tables
        return {"parameters": self.parameters, "folder": tables.folder, "tables": tables.sources}

    def saved(self, draft: Part) -> Report:
        """Checks the rules in the file. That report is remembered across any number of drafts."""
        report: Report = self._saved(draft, self._tables_version(draft))
        return report

    def report(self, draft: Part) -> Report:
        """The draft's rules, compiled with their hidden parameters masked, and their own problems.

        An edit sets off a check and a try at about the same time. One waits for the other.
        """
        with self._lock_of(draft):
            checked: Report = self._checked(draft, self._tables_version(draft))
        return checked

    def problems(self, report: Report) -> list[Problem]:
        """The rules' own problems, and those that they have with the settings."""
        if not self.deployment:
            return report.problems
        found = [*report.problems, *self.deployment.misfits(report, masked=True)]
        return [replace(problem, message=self.hidden.unmask(problem.message)) for problem in found]

    def check(self, draft: Part) -> Report:
        """Checks a draft as `report` does, without remembering the result."""
        rules = self.hidden.mask_draft(draft).plain()
        report = compile_rules(rules, **(self.bindings | {"earlier": self._earlier}))
        return replace(report, problems=[*unwritable(draft), *report.problems])

    def require_valid(self, draft: Part) -> Report:
        """Returns the draft's report, or raises `ConfigError` if the draft has errors."""
        report = self.report(draft)
        if errors := [problem for problem in self.problems(report) if problem.severity == "error"]:
            raise ConfigError(errors)
        return report

    def spec(self, draft: Part) -> RulesSpec:
        """The rules that the saved file must hold. Raises `ConfigError` if they have errors."""
        report = self.require_valid(draft)
        return read_rules(draft.plain())[0] if self.hidden.parameters else report.chain.spec

    def check_with_hidden_values(self, draft: Part) -> None:
        """Raises `ConfigError` if a worker, which has the values, would refuse the rules.

        Whether it raises tells something of the values, so only a save that is confirmed calls it.
        The problems keep their codes and places, but not their messages, which may quote a value.
        """
        if not self.deployment or not self._uses_hidden_values(draft, self.deployment):
            return
        real = self.bindings | {"parameters": self.deployment.real_parameters}
        report = compile_rules(draft.plain(), **real)
        found = [*report.problems, *self.deployment.misfits(report, masked=False)]
        message = "a worker would refuse this, given the value of a hidden parameter"
        hint = "to see why, start the editor with that value in `--param`"
        errors = [
            Problem(problem.code, message, hint=hint, path=problem.path)
            for problem in found
            if problem.severity == "error"
        ]
        if errors:
            raise ConfigError(errors)

    def _uses_hidden_values(self, draft: Part, deployment: Deployment) -> bool:
        """Whether the rules, a parameter's value or an output's topic refers to a hidden one."""
        texts = [
            *deployment.real_parameters.values(),
            *deployment.settings.topics.outputs.values(),
        ]
        is_masked = self.hidden.mask_draft(draft) != draft
        return is_masked or any(self.hidden.mask(text) != text for text in texts)

    def _tables_version(self, draft: Part) -> int:
        return self.tables.version(table["file"] for table in draft["tables"])

    def _check_whole(self, draft: Part, _tables_version: int) -> Report:
        report = self.check(draft)
        self._earlier = report.compiler
        return report
