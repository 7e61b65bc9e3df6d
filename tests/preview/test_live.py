"""`send`, `peek`, `explain` and `diff` on a real Kafka and Redis."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from confluent_kafka import Producer

from tests.admin.commands import objects
from tests.cli.running import run
from tests.servers.processes import heed_sigint
from tests.service.flow import attributes, flowfile
from worker.flowfile import Origin
from worker.kafka import recent
from worker.kafka.builtin import BuiltInBroker
from worker.pipeline.retry import RetryHeaders
from worker.pipeline.tracing import TRACE

TAG = {"set": {"tag": "a"}}
ROUTING = {
    "outputs": ["far", "by"],
    "policy": "use_clone",
    "rules": [
        {"name": to, "when": f"${{to:contains('{to}')}}", "to": to}
        for to in ("far", "by", "drop", "failure")
    ],
}


def peeked(op, *options):
    return [
        int(line["attributes"]["n"])
        for line in objects(op.run("peek", "--format", "json", *options))
    ]


def test_the_last_records_over_partitions_with_gaps(new_flow, operator, monkeypatch):
    monkeypatch.setattr(recent, "_HELD_RECORDS", 1)
    monkeypatch.setattr(recent, "_SMALLEST_READ", 7)
    monkeypatch.setattr(recent, "_HELD_BYTES", 10)
    flow, hours_ago = new_flow(3), int(time.time() - 7200) * 1000
    producer = Producer(flow.kafka.config({"transactional.id": flow.group}))
    producer.init_transactions(60)
    for first in range(0, 60, 10):
        producer.begin_transaction()
        for n in range(first, first + 10):
            stamp = hours_ago + n + 7_000_000 * (n >= 55)
            producer.produce(
                flow.input, **flowfile(b"v", partition=int(n % 5 == 0), n=n), timestamp=stamp
            )
        producer.flush()
        (producer.abort_transaction if first == 40 else producer.commit_transaction)(60)
    op = operator(TAG, flow.settings())
    assert peeked(op) == [*range(50, 60)]
    assert peeked(op, "--last", 25) == [*range(25, 40), *range(50, 60)]
    assert peeked(op, "--last", 55) == [*range(40), *range(50, 60)]
    assert peeked(op, "--since", "1h") == [*range(55, 60)]
    assert peeked(op, "--since", "1h", "--last", 2) == [58, 59]
    assert "no records of the last 1s" in op.run("peek", "--since", "1s").err
    assert "no committed record" in op.run("explain", "--at", "0:8").err


@pytest.mark.parametrize("form", ["headers", "json", "flowfile-v3"])
def test_what_send_puts_there_peek_saves_and_apply_reads(flow, operator, form):
    rules = {"dialect": "nifi", "set": {"seen": "${kafka.key}@${kafka.offset}"}}
    op = operator(rules, flow.settings(format=form))
    lines = [
        {"attributes": {"a": "é\n"}, "content_base64": "/wA=", "kafka": {"key": "k"}},
        {"attributes": {}, "content": "", "kafka": {"key_base64": "/w==", "tombstone": True}},
    ]
    sent = op.run("send", stdin="".join(json.dumps(line) + "\n" for line in lines).encode())
    assert sent.out == f"sent 2 FlowFiles to {flow.input}\n"
    saved = op.run("peek", "--format", "json")
    for given, found in zip(lines, objects(saved), strict=True):
        assert given.pop("kafka").items() <= found.pop("kafka").items()
        assert found == given
    applied = run("apply", op.file.with_name("rules.yaml"), stdin=saved.out.encode())
    assert objects(applied)[0]["attributes"]["seen"] == "k@0"


def test_saved_records_give_the_answers_of_live_ones(flow, operator, tmp_path):
    odd = [("binary", b"\xff"), ("null", None)]
    flow.send([{"value": b"\x1b[2J", "headers": odd}, b'{"attributes": {"a": "1"}}', None])
    for form in ("headers", "json"):
        op = operator(TAG, flow.settings(format=form))
        assert "\x1b" not in op.run("peek").out
        (saved := tmp_path / "saved.jsonl").write_text(op.run("peek", "--format", "json").out)
        after = {"set": {"tag": "${binary}${a}${uuid}${entryDate}"}}
        live, from_file = (
            json.loads(op.diff(after, "--format", "json", *more).out) for more in ([], [saved])
        )
        assert live | {"source": ""} == from_file | {"source": ""}
        assert live["changed"] == (3 if form == "headers" else 1)
    assert "(not a FlowFile) the value is not JSON" in op.run("peek").out


def test_failed_records_are_tried_as_after_a_redrive(flow, operator, tmp_path):
    flow.kafka.create_topic(flow.failure)
    whole = RetryHeaders(Origin(flow.input, 3, 17, 1234), 1, reason="bad date")
    pointer = RetryHeaders(Origin(flow.input, 3, 18, 1235), 1, reason="too large", pointer=True)
    records = [(b"v", whole), (None, pointer)]
    flow.kafka.produce(flow.failure, [{"value": v, "headers": r.headers()} for v, r in records])
    op, mended = operator(TAG, flow.settings()), {"set": {"tag": "${kafka.topic}@${entryDate}"}}
    (saved := tmp_path / "saved.jsonl").write_text(op.failures("--show", "--format=json").out)
    for source in (["--topic", "failure"], [saved]):
        found = json.loads(op.diff(mended, "--format", "json", *source).out)
        [example] = found["values"][0]["examples"]
        assert (example["at"], example["after"]) == ("3:17", f"{flow.input}@1234")
        assert (found["changed"], found["still_failing_example"]) == (1, "3:18: too large")
    applied = objects(run("apply", op.file.with_name("new.yaml"), saved))
    assert applied[0]["attributes"] == {"tag": f"{flow.input}@1234"}
    assert f"line 2 is only a pointer to {flow.input}:3:18" in op.run("send", saved).err
    assert flow.kafka.end_offsets(flow.input) == {0: 0}


def test_diff_sees_a_change_of_headers_that_their_text_hides(flow, operator):
    headers = [("binary", b"\xff"), ("null", None), ("twice", b"a"), ("twice", b"b")]
    flow.send([{"value": b"", "headers": headers}])
    after = {"set": {"tag": "a", "binary": "${binary}", "twice": "${twice}"}, "delete": "null"}
    after["dialect"] = "nifi"  # which lets a copy of bytes that are not text pass
    found = json.loads(operator(TAG, flow.settings()).diff(after, "--format", "json").out)
    assert {
        v["name"]: (e["before"], e["after"]) for v in found["values"] for e in v["examples"]
    } == {
        "binary": ("\\xff", "\ufffd"),
        "null": ("(null)", None),
        "twice": ("a, b", "b"),
    }


def test_send_sends_nothing_if_any_line_is_wrong(flow, operator):
    op = operator(TAG, flow.settings())
    assert "<stdin>:2: error" in op.run("send", stdin=b'{"a": 1}\n{"a":\n').err
    for kafka, complaint in (({"key": 7}, "not as `peek`"), ({"tombstone": True}, "no content")):
        line = json.dumps({"attributes": {}, "content": "a", "kafka": kafka})
        assert complaint in op.run("send", stdin=line.encode()).err
    large = json.dumps({"attributes": {}, "content": "x" * 2_000_000})
    assert "line 2 is 2,000," in op.run("send", stdin=f"{{}}\n{large}".encode()).err
    assert flow.kafka.end_offsets(flow.input) == {0: 0}
    waited = op.run("send", "a=1", "--wait", "--timeout", 0)
    assert waited.status == 1 and "is a worker running" in waited.err


def test_send_wait_and_the_way_back_from_an_output(flow, operator):
    computed = flow.kafka.create_topic(f"{flow.input}-x")
    settings = {"topics": {"outputs": {"by": f"{flow.input}-${{t}}"}}, "trace": True, "redis": None}
    op = operator(ROUTING, flow.settings(**settings))
    flow.start(op.file.with_name("rules.yaml").read_text(), **settings)
    ways = ["", "far by", "drop", "failure"]
    lines = "".join(json.dumps({"to": to, "t": "x"}) + "\n" for to in ways)
    told = op.run("send", "--wait", stdin=lines.encode()).out
    assert [line.split("  ")[0] for line in told.splitlines() if line[0] != " "] == [
        f"{flow.input}:0:0 went to success, at {flow.success}:0:0",
        f"{flow.input}:0:1 went to by, at {computed}:0:0",
        f"{flow.input}:0:1 went to far, at {flow.input}.far:0:0",
        f"{flow.input}:0:2 was dropped",
        f"{flow.input}:0:3 went to failure, at {flow.failure}:0:0",
    ]
    assert "(reason) failure" in op.run("peek", "--topic", "failure").out
    assert "to = far by" in op.run("peek", "--topic", "far").out
    assert "did you mean success" in op.run("peek", "--topic", "sucess").err

    explained = op.run("explain", "--at", "far:0:0").out
    assert f"\ninput {flow.input}:0:1 " in explained and "other rules" not in explained
    assert "!" not in explained
    assert f"to by ({computed})" in explained
    assert "fails: failure" in op.run("explain", "--at", "failure:0:0").out
    op.write_rules(TAG)
    assert "other rules" in op.run("explain", "--at", attributes(flow.read(1)[0])[TRACE]).out


def test_send_wait_on_the_demos_broker(operator, start_worker):
    with closing(BuiltInBroker()) as broker:
        broker.create(["in"])
        settings = {
            "kafka": {"bootstrap.servers": broker.address, "group.id": "flow"},
            "topics": {"input": "in"},
        }
        op = operator(TAG, settings)
        for result in (op.run("send", "a=1", "--wait"), op.run("check", "--connect")):
            assert result.status == 1 and "guarantee: at_least_once" in result.out + result.err
        settings["guarantee"] = "at_least_once"
        worker = start_worker(TAG, settings)
        assert "went to success" in operator(TAG, settings).run("send", "a=1", "--wait").out
        assert op.diff({"to": "drop"}, "--since", "1h").out.startswith("1 of 1 record would")
        worker.kill()


def test_send_wait_under_rules_that_delete_its_mark(flow, operator):
    flow.start({"delete": ".*"}, redis=None)
    told = operator({"delete": ".*"}, flow.settings()).run("send", "a=1", "--wait").out
    assert "went to success" in told and "only by its timestamp" in told


def test_a_computed_topic_that_is_missing_newly_fails(flow, operator):
    flow.send([flowfile(t="absent")])
    op = operator(TAG, flow.settings(topics={"outputs": {"by": f"{flow.input}-${{t}}"}}))
    assert "there is no topic" in op.diff({"outputs": ["by"], "to": "by"}).out


@pytest.mark.parametrize(
    ("place", "complaint"),
    [
        ("0:1", "holds the offsets 0 to 0"),
        ("9:0", "no partition 9"),
        ("17", "not a record's place"),
    ],
)
def test_explain_names_what_is_wrong_with_a_place(flow, operator, place, complaint):
    flow.send([b""])
    assert complaint in operator(TAG, flow.settings()).run("explain", "--at", place).err


def test_follow_goes_on_until_ctrl_c(flow, operator):
    flow.send([flowfile(n=1), flowfile(n=2)])
    file = operator(TAG, flow.settings()).file
    command = [sys.executable, "-m", "worker", "peek", file, "--last=1", "-f", "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_sigint) as process:
        try:
            first = process.stdout.readline()
            flow.send([flowfile(n=3)])
            lines = [first, process.stdout.readline()]
        finally:
            process.send_signal(signal.SIGINT)
    assert [json.loads(line)["attributes"]["n"] for line in lines] == ["2", "3"]
    assert process.returncode == 0


def test_explain_tells_of_splits_tombstones_and_new_times(flow, operator):
    flow.send([flowfile(b"[1,2,3]", op="c"), flowfile(b"[1]", op="d"), flowfile(b"[]"), None])
    gone = {"name": "Gone", "when": "${op:equals('d')}", "tombstone": True}
    dated = {"name": "date", "set": {"kafka.timestamp": "4000000000001"}, "rules": [gone]}
    op = operator({"steps": [{"name": "each", "split": "$"}, dated]}, flow.settings())
    pieces, deleted, empty, tombstone = (op.run("explain", "--at", f"0:{n}").out for n in range(4))
    assert pieces.endswith(", dated 2096-10-02 07:06:40.001 UTC, 3 records\n")
    assert ", as a tombstone, dated" in deleted
    assert empty.endswith("result\n  dropped\n")
    assert "  (tombstone)\n" in tombstone and ", as a tombstone" in tombstone


def test_wait_refuses_rules_whose_outputs_it_could_not_recognise(flow, operator):
    op = operator({"delete": ".*", "set": {"kafka.timestamp": "${at}"}}, flow.settings())
    assert "nothing was sent: --wait" in op.run("send", "at=1", "--wait").err
