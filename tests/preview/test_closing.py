"""`diff` and `explain` on rules whose states close."""

import json
import time

import pytest

from tests.service.flow import flowfile

MINUTE = 60_000
COUNT = {"n": "${getStateValue('n'):plus(1)}"}


def closing(count=COUNT, **timing):
    state = {"initial": "0", "key": "${c}", "time": "${at}", **timing}
    return {"outputs": ["report"], "state": state, "set": count}


def windows(size="1m", grace="10s", **more):
    return closing(window={"size": size, "grace": grace, "to": "report"}, **more)


def silence(after):
    return closing(idle={"after": after, "to": "report"})


@pytest.fixture
def compare(offline, tmp_path):
    def run(before, after, seconds, partitions=None):
        lines = [
            {
                "attributes": {"c": "ada", "at": str(at * 1000)},
                "content": "",
                "kafka": {"topic": "in", "partition": partition, "offset": n},
            }
            for n, (at, partition) in enumerate(
                zip(seconds, partitions or [0] * len(seconds), strict=True)
            )
        ]
        (saved := tmp_path / "saved.jsonl").write_text("\n".join(map(json.dumps, lines)))
        op = offline(before)
        found = json.loads(op.diff(after, "--format", "json", saved).out)
        found["moves"] = {(m["before"], m["after"]): m["records"] for m in found["destinations"]}
        return found | {"headline": op.diff(after, saved).out.splitlines()[0]}

    return run


def test_windows_that_close_at_other_moments_with_the_same_values_do_not_differ(compare):
    found = compare(windows(), windows(grace="50s"), [1, 2, 75, 130])
    assert (found["differs"], found["closed"]) == (False, 3)


def test_a_shorter_grace_makes_a_record_late_and_changes_its_windows_total(compare):
    found = compare(windows(grace="30s"), windows(), [1, 75, 2])
    assert found["moves"] == {("success", "failure"): 1}
    [total] = found["values"]
    assert total["examples"] == [
        {"at": "closed main ada", "before": "2", "after": "1", "path": None}
    ]
    assert "(33%) · 1 of 2 closed states would change" in found["headline"]


def test_a_partition_that_lags_is_not_late(compare):
    found = compare(windows(grace="5m"), windows(), [1, 75, 2], partitions=[0, 1, 0])
    assert (found["differs"], found["still_failing"]) == (False, 0)


def test_a_shorter_silence_gives_another_alert(compare):
    found = compare(silence("5m"), silence("1m"), [1, 100, 110])
    assert found["moves"] == {("(not made)", "report"): 1}
    assert found["closed"] == 2


@pytest.mark.parametrize("trace", [False, True])
def test_records_whose_window_has_closed_since_are_not_late(flow, operator, trace):
    op = operator(windows(), flow.settings(trace=trace))
    start = int(time.time() * 1000) // MINUTE * MINUTE - 10 * MINUTE
    flow.send([flowfile(c="ada", at=start + at) for at in (1, 2, 2 * MINUTE)])
    worker = flow.start(op.file.with_name("rules.yaml").read_text(), trace=trace)
    flow.read(1, f"{flow.input}.report")
    assert worker.stop() == 0
    explained = op.run("explain", "--at", "0:1").out
    assert "to success" in explained and "is late" not in explained
    assert ("+ n: '2'\n" if trace else "+ n: '1'  ! published: '2'") in explained
    explained = op.run("explain", "--at", "report:0:0").out
    assert f"key 'ada', window {start}/{start + MINUTE}, closed\n  n: '2'" in explained
    assert "made when a state closed" in explained and "!" not in explained
    assert "give the output's own" in op.run("explain", "--at", f"{flow.state_topic}:0:-1/0").err
    found = json.loads(op.diff(windows(), "--format", "json").out)
    assert (found["still_failing"], found["closed"], found["differs"]) == (0, 2, False)


@pytest.mark.parametrize("trace", [False, True])
def test_an_output_that_has_none_of_its_windows_variables_is_run_again(flow, operator, trace):
    def rules(factor):
        count = closing(window={"size": "1m", "to": "write"})
        report = {"root": {}, "set": {"$.n": f"${{n:multiply({factor})}}"}}
        steps = [
            {"name": "count", "state": count["state"], "set": COUNT, "to": "success"},
            {"name": "write", "json": report, "delete": ".*", "to": "report"},
        ]
        return {"outputs": ["report"], "steps": steps}

    op = operator(rules(10), flow.settings(trace=trace))
    start = int(time.time() * 1000) // MINUTE * MINUTE - 10 * MINUTE
    times = [("ada", 1), ("bo", 2), ("ada", 3), ("ada", MINUTE), ("bo", 5 * MINUTE)]
    flow.send([flowfile(c=c, at=start + at) for c, at in times])
    worker = flow.start(op.file.with_name("rules.yaml").read_text(), trace=trace)
    outputs = flow.read(3, f"{flow.input}.report")
    assert worker.stop() == 0
    for output, (key, since, n) in zip(
        outputs, [("ada", 0, 2), ("bo", 0, 1), ("ada", 1, 1)], strict=True
    ):
        explained = op.run("explain", "--at", f"report:0:{output.offset()}").out
        assert f"key '{key}', window {start + since * MINUTE}/" in explained
        assert f"closed\n  n: '{n}'" in explained and "step write" in explained
        assert "!" not in explained
    assert "step count" in op.run("explain", "--at", "success:0:0").out
    op.write_rules(rules(100))
    explained = op.run("explain", "--at", f"report:0:{outputs[1].offset()}").out
    assert "key 'bo'" in explained and "marked with !" in explained


def test_an_output_that_has_an_input_is_not_taken_for_a_closed_state(flow, operator):
    op = operator(windows(), flow.settings())
    worker = flow.start(op.file.with_name("rules.yaml").read_text()).wait_ready()
    now = int(time.time() * 1000)
    of_another_flow = {"state.key": "eu", "window.start": 0, "window.end": MINUTE}
    twin = flowfile(c="ada", at=now - 10 * MINUTE) | {"timestamp": now - 1}
    flow.send([twin, twin, flowfile(c="bo", at=now - 8 * MINUTE, **of_another_flow)])
    flow.read(1, f"{flow.input}.report")
    assert worker.stop() == 0
    assert "input was not found" in op.run("explain", "--at", "success:0:0").out
    assert f"came from {flow.input}:0:2" in op.run("explain", "--at", "success:0:2").out


def test_a_closed_minute_that_went_on_through_a_longer_window_is_explained(flow, operator):
    minutes = closing(window={"size": "1m", "to": "days"})["state"]
    days = {"key": "${state.key}", "initial": "0", "window": {"size": "1d", "to": "week"}}
    total = {"n": "${getStateValue('n'):plus(${n})}"}
    steps = [
        {"name": "minutes", "state": minutes, "set": COUNT, "to": "drop"},
        {"name": "days", "state": days, "set": total, "to": "report"},
    ]
    op = operator({"outputs": ["report", "week"], "steps": steps}, flow.settings())
    start = int(time.time() * 1000) // MINUTE * MINUTE - 3 * MINUTE
    flow.send([flowfile(c="ada", at=start + at) for at in (1, 2, 2 * MINUTE)])
    worker = flow.start(op.file.with_name("rules.yaml").read_text())
    flow.read(1, f"{flow.input}.report")
    assert worker.stop() == 0
    explained = op.run("explain", "--at", "report:0:0").out
    assert f"state minutes, key 'ada', window {start}/{start + MINUTE}, closed" in explained


def test_a_closed_state_that_failed_is_listed_and_tried_as_after_a_redrive(
    flow, operator, tmp_path
):
    def rules(label):
        count = closing(idle={"after": "1m", "to": "label"})
        steps = [
            {"name": "count", "state": count["state"], "set": COUNT, "to": "success"},
            {"name": "label", "set": {"label": label}},
        ]
        return {"steps": steps}

    op = operator(rules("${n:toDate('yyyy-MM-dd')}"), flow.settings())
    flow.send([flowfile(c="ada", at=at) for at in (1000, 10 * MINUTE)])
    worker = flow.start(op.file.with_name("rules.yaml").read_text())
    flow.read(1, flow.failure)
    assert worker.stop() == 0
    assert "(closed count)" in op.failures().out
    (saved := tmp_path / "saved.jsonl").write_text(op.failures("--show", "--format=json").out)
    for source in (["--topic", "failure"], [saved]):
        found = json.loads(op.diff(rules("${n}"), "--format", "json", *source).out)
        [move] = found["destinations"]
        assert (move["after"], move["examples"][0]) == ("success", "closed count ada")
    explained = op.run("explain", "--at", "failure:0:0", "--rules", op.file.with_name("new.yaml"))
    assert "+ label: '1'" in explained.out and "step count" not in explained.out
