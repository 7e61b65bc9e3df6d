"""The settings that `edit SETTINGS` was given, as they bear on the rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from worker.check import Report, check_fit
from worker.config.environment import read_overrides
from worker.config.loader import SettingsFile
from worker.editor.hidden import Hidden
from worker.errors import Problem

STAND_IN = "***"
"""The value of a hidden parameter, in a run that cannot mask it."""

_SECRET_NAME = re.compile("pass|secret|token|key|salt|credential", re.IGNORECASE)


class Deployment:
    """One version of a settings file. Raises `ConfigError` if the file has errors."""

    def __init__(self, path: Path, environ: Mapping[str, str], given: Mapping[str, str]) -> None:
        """The parameters that are `given` override those of the settings, and are not hidden."""
        self.name = path.name
        self._file = SettingsFile(path, environ)
        self.settings = settings = self._file.load()
        from_variables = read_overrides(environ, self._file.folder)[0]
        secret = [
            name
            for name in settings.parameters.keys() - given.keys()
            if _SECRET_NAME.search(name) or ("parameters", name) in from_variables
        ]
        self.hidden = Hidden(secret, settings.environment)
        self.real_parameters = {**settings.parameters, **given}
        masked = {name: self.hidden.mask(value) for name, value in self.real_parameters.items()}
        self.parameters = masked | dict.fromkeys(secret, STAND_IN)

    def misfits(self, report: Report, *, masked: bool) -> Iterator[Problem]:
        """Yields the problems that `check SETTINGS` would add, each with a path into the rules."""
        settings, topics = self.settings, self.settings.topics
        if masked:
            outputs = {name: self.hidden.mask(text) for name, text in topics.outputs.items()}
            topics = topics.model_copy(update={"outputs": outputs})
            settings = settings.model_copy(update={"topics": topics})
        declared = report.spec.outputs if report.spec else []
        for problem in check_fit(report, self._file, settings):
            problem = replace(problem, column=0)
            match problem.path:
                case ("topics", "outputs", name) if name in declared:
                    yield self._named(replace(problem, path=("outputs", declared.index(str(name)))))
                case ("topics", "outputs", name):
                    message = f"{problem.message}, but {self.name} gives it a topic"
                    hint = (
                        f"an output that topics.outputs does not name goes to {topics.input[0]}"
                        ".NAME; to keep the topic, rename the output there too"
                    )
                    yield replace(problem, message=message, hint=hint, path=("outputs",))
                case ("tables", name) if problem.code == "unknown-table":
                    message = f"{problem.message}, but {self.name} says where its rows come from"
                    hint = (
                        "a table that the settings do not name is read from its own file; "
                        "to keep its rows, rename the table there too"
                    )
                    yield replace(problem, message=message, hint=hint, path=("tables",))
                case _:
                    yield self._named(replace(problem, path=()))

    def _named(self, problem: Problem) -> Problem:
        return replace(problem, message=f"with {self.name}, {problem.message}")
