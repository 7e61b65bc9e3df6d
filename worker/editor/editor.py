"""What the page can ask for. It keeps nothing that matters, so any number of tabs can share it."""

import hashlib
import os
import socket
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from worker.editor import disk, review, trial
from worker.editor.diff import diff
from worker.editor.draft import Draft, Part, SentDraft
from worker.editor.fields import fields_of
from worker.editor.hidden import Dependence
from worker.editor.judge import Judge
from worker.editor.merge import Side, merge
from worker.editor.samples import read_samples
from worker.editor.tables import columns_of
from worker.editor.traffic import Traffic
from worker.editor.version import FileVersion
from worker.errors import ConfigError, Problem, UpdateAttributeError
from worker.preview.starting import Start
from worker.rules import StateChange, state_changes

Answer = dict[str, Any]


class Check(Struct):
    draft: SentDraft
    whole: bool = True
    """False if the draft holds only the open form of a large file."""


class Samples(Struct, kw_only=True):
    samples: str
    contents: str = ""


class Try(Samples):
    draft: SentDraft


class Save(Struct):
    draft: SentDraft
    revision: str
    """The file's revision when the page last read or wrote it."""
    opened: bytes | None = None
    """The file that the draft's origins refer to, if the page has saved since it read that.

    Each save works the draft into the text as it was opened. So a rule that is deleted, saved and
    then brought back by undo still has its comments."""


class Compare(Save):
    state: Start | None = None
    """The state that the comparison starts from, as in `diff --state`."""


class Merge(Struct):
    saved: SentDraft
    draft: SentDraft
    choices: tuple[Side, ...] = ()
    revision: str | None = None
    """The revision of the file whose clashes the `choices` answer."""


class Editor:
    def __init__(
        self, path: Path, parameters: Mapping[str, str], traffic: Traffic | None = None
    ) -> None:
        self._traffic = traffic
        self._path = path
        self._given = parameters
        self.identity = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{path}")).hexdigest()
        """A hash that tells this file from any other that the same address may serve later."""
        self.place = _printable(f"{path} on {socket.gethostname()}")
        self._trying = threading.Lock()
        # With thousands of rules each of these takes a while, and the page asks for the same again.
        self._judge_for = lru_cache(1)(
            lambda deployment: Judge(path.parent, parameters, deployment)
        )
        self._version_of = lru_cache(2)(
            lambda data: FileVersion(data, path.name, **self._judge.bindings)
        )
        self._slips = lru_cache(2)(lambda draft: list(review.slips(draft)))
        self._revised = lru_cache(1)(
            lambda judge, old, draft: old.revised(draft, judge.spec(draft))
        )

    @property
    def _judge(self) -> Judge:
        judge: Judge = self._judge_for(self._traffic and self._traffic.deployment)
        return judge

    def file(self) -> Answer:
        return self._described(disk.read(self._path))

    def revision(self) -> Answer:
        revision = disk.revision_of(disk.read(self._path))
        return {"revision": revision, "tables": self._judge.tables.version()}

    def check(self, request: Check) -> Answer:
        judge, draft = self._judge, request.draft
        if not request.whole:
            return {"problems": judge.problems(judge.check(draft))}
        saved = self._version_of(disk.read(self._path)).draft or Draft()
        report = judge.saved(saved) if draft == saved else judge.report(draft)
        return {
            "problems": judge.problems(report) + self._new_slips(saved, draft),
            "state_changes": self._state_changes(saved, draft),
            "tables": columns_of(report),
        }

    def recent(self) -> Answer:
        """Loads recent records, and reads the tables' topics again to go with them."""
        assert self._traffic
        answer = self._traffic.recent()
        self._read_topics(again=True)
        return answer

    def fields(self, request: Samples) -> Answer:
        self._read_topics()  # the page asks for this first, and completion needs their columns
        return fields_of(read_samples(request.samples, request.contents))

    def try_it(self, request: Try) -> Answer:
        samples = read_samples(request.samples, request.contents)
        self._read_topics()
        judge = self._judge
        report = judge.report(request.draft)
        if report.errors:
            raise ConfigError([p for p in judge.problems(report) if p.severity == "error"])
        with self._trying:
            results = list(trial.run(report.chain, samples, Dependence(judge.hidden, report)))
        answer = {"results": results, "warnings": judge.tables.warnings(report)}
        return self._traffic.redacted(answer) if self._traffic else answer

    def effect(self, request: Compare) -> Answer:
        """Compares the saved rules with the draft on recent records."""
        assert self._traffic
        judge, (current, _, data) = self._judge, self._prepared(request)
        reports = judge.saved(current.draft or Draft()), judge.report(request.draft)
        if reports[0].errors:
            raise UpdateAttributeError("the rules in the file have errors")
        sides = [Dependence(judge.hidden, report).of_any_run() for report in reports]
        return self._traffic.effect(data, *sides, state=request.state)

    def preview(self, request: Save) -> Answer:
        current, text, data = self._prepared(request)
        judge, saved, draft = self._judge, current.draft or Draft(), request.draft
        found = judge.problems(judge.report(draft))
        known = judge.problems(judge.saved(saved)) if found else []
        warnings = review.new_warnings(saved, known, draft, found)
        if warnings and "check:" in text:  # a comment may switch them off
            silenced = {(problem.code, problem.path) for problem in self._version_of(data).silenced}
            warnings = [p for p in warnings if (p.code, p.path) not in silenced]
        return {
            "diff": diff(current.text, text),
            "warnings": warnings + self._new_slips(saved, draft),
            "state_changes": self._state_changes(saved, draft),
            "revision": disk.revision_of(data),
        }

    def save(self, request: Save) -> Answer:
        _, _, data = self._prepared(request)
        self._judge.require_valid(request.draft)  # a table may have changed since the preview
        self._judge.check_with_hidden_values(request.draft)
        disk.replace(self._path, data, request.revision)
        return {"revision": disk.revision_of(data)}

    def merge(self, request: Merge) -> Answer:
        """Lays the draft over the file as it is now, and returns both. Nothing is written."""
        data = disk.read(self._path)
        theirs = self._version_of(data)
        if request.revision not in (None, theirs.revision):
            raise disk.ConflictError
        answer = {"file": self._described(data), "draft": request.draft, "clashes": []}
        if data is not None and theirs.draft is not None:
            draft, clashes = merge(request.saved, request.draft, theirs.draft, request.choices)
            answer.update(draft=draft, clashes=clashes)
        return answer

    def _read_topics(self, *, again: bool = False) -> None:
        if self._traffic:
            self._judge.tables.read_topics(self._traffic.tables, again=again)

    def _described(self, data: bytes | None) -> Answer:
        version, judge = self._version_of(data), self._judge
        return {
            "identity": self.identity,
            "name": _printable(self._path.name),
            "path": _printable(str(self._path)),
            "exists": data is not None,
            "revision": version.revision,
            "opened": data or b"",
            "draft": version.draft,
            "problems": version.problems,
            "silenced": version.silenced,
            "overridden": list(judge.parameters),
            "given": list(self._given),
            "hidden": judge.hidden.parameters,
            "settings": judge.deployment and _printable(judge.deployment.name),
            "topics": self._traffic.topics if self._traffic else None,
        }

    def _prepared(self, request: Save) -> tuple[FileVersion, str, bytes]:
        """Returns the present file, and the text and the bytes that a save would replace it
        with."""
        data = disk.read(self._path)
        if disk.revision_of(data) != request.revision:
            raise disk.ConflictError
        current = self._version_of(data)
        if current.draft is None:
            raise ConfigError(current.problems)
        opened = current if request.opened is None else self._version_of(request.opened)
        text, revised = self._revised(self._judge, opened, request.draft)
        return current, text, revised

    def _new_slips(self, saved: Part, draft: Part) -> list[Problem]:
        return review.new_warnings(saved, self._slips(saved), draft, self._slips(draft))

    def _state_changes(self, saved: Part, draft: Part) -> list[StateChange] | None:
        """Lists the stored state that the draft would cut off. The result is None while the draft
        has errors, and empty if the saved rules have any."""
        if not any(step["state"] for step in saved["steps"]):
            return []
        judge = self._judge
        old, new = judge.saved(saved).compiled, judge.report(draft).compiled
        if new is None:
            return None
        changes = state_changes(old, new) if old else []
        return [
            replace(change, message=judge.hidden.unmask(change.warning))
            for change in changes
            if change.kind != "afresh"
        ]


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
