"""The parts of the service that need no server."""

import json
import logging

import pytest

from worker import Processor
from worker.batch.servers import Servers
from worker.config.settings import Settings
from worker.kafka.clients import Clients
from worker.metrics.instruments import NAMED_RULES, Metrics
from worker.process import logs
from worker.service import ruleset

log = logging.getLogger("worker.test")


@pytest.fixture
def configure(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    return lambda **more: logs.configure(
        Settings(rules="r", topics={"input": "in"}, **{"kafka": {"group.id": "flow"}, **more})
    )


def test_secrets_are_kept_out_of_messages_and_tracebacks(configure, capsys):
    configure(
        kafka={"sasl.password": "pw", "group.id": "flow"},
        redis={"url": "redis://:a%40long-secret@h"},
        log={"format": "json"},
    )
    log.error("pw and a@long-secret in %s", "pwd", exc_info=ValueError("a%40long-secret"))
    entry = json.loads(capsys.readouterr().err)
    assert (entry["message"], entry["exception"]) == ("*** and *** in pwd", "ValueError: ***")


def test_a_records_text_cannot_forge_a_line_and_floods_are_held_back(configure, capsys):
    configure()
    for _ in range(100):
        log.warning("bad: %s", "x\n\x1b[2J")
    lines = capsys.readouterr().err.splitlines()
    assert [line[20:] for line in lines] == [r"warning bad: x\n\x1b[2J"] * 3


def test_rule_labels_stay_bounded():
    rules = [{"name": f"r{n}", "when": ["true"]} for n in range(NAMED_RULES + 50)]
    metrics = Metrics()
    metrics.count_matches(Processor({"rules": rules})._chain.steps[0].rules * 2)
    [family] = (f for f in metrics.collect() if f.name == "update_attribute_rule_matches")
    assert len(family.samples) == NAMED_RULES + 1
    assert (family.samples[-1].labels["rule"], family.samples[-1].value) == ("(other)", 100)


class TestWatching:
    OLD = b"set:\n  a: first\n  b: second\n"

    @pytest.fixture(autouse=True)
    def watch(self, tmp_path):
        """Laid out as Kubernetes mounts a ConfigMap."""
        self.folder, self.file = tmp_path, tmp_path / "rules.yaml"
        self.file.symlink_to("data/rules.yaml")
        self.swap("one", self.OLD)
        settings = Settings(
            rules=self.file,
            topics={"input": "in"},
            kafka={"bootstrap.servers": "", "group.id": "flow"},
            redis={},
        )
        servers = Servers(settings, Clients(settings))
        self.watcher = ruleset.RulesWatcher(servers, ruleset.load(settings))

    def swap(self, name, data):
        (self.folder / name).mkdir()
        (self.folder / name / "rules.yaml").write_bytes(data)
        (self.folder / "next").symlink_to(name)
        (self.folder / "next").replace(self.folder / "data")

    def after_looks(self, times):
        for _ in range(times):
            self.watcher.look()
        return self.watcher.current.data

    def test_a_swapped_symlink_is_taken_up_once_it_reads_the_same_twice(self):
        new = self.OLD.replace(b"first", b"third")
        self.swap("two", new)
        assert self.after_looks(1) == self.OLD
        assert self.after_looks(1) == new

    @pytest.mark.parametrize("data", [b"", OLD[:-4], b"set: [", None])
    def test_a_half_written_or_missing_file_leaves_the_old_rules(self, data, caplog):
        self.file.unlink() if data is None else self.file.write_bytes(data)
        assert self.after_looks(5) == self.OLD
        assert caplog.text.count("is rejected") == 1

    def test_the_end_of_a_rejection_is_told_though_the_rules_are_as_before(self, caplog):
        caplog.set_level("INFO")
        for data in b"set: [", self.OLD:
            self.file.write_bytes(data)
            self.after_looks(5)
        assert caplog.text.count("no longer rejected") == 1
