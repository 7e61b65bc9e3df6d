"""The topics that a worker creates, and what it does to keep records from being lost in them."""

import time

import pytest
from confluent_kafka.admin import ConfigResource

from tests.admin.commands import Operator
from tests.service.flow import COUNTING, attributes, counts, flowfile
from tests.service.test_shapes import set_config

DAY = 86_400_000
TAG = {"set": {"seen": "yes"}}


def config_of(flow, topic, *names):
    [answer] = flow.kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return [answer.result(30)[name].value for name in names]


def created(flow):
    names = flow.kafka.admin.list_topics(timeout=30).topics
    return {name.partition(f"{flow.input}.")[2] for name in names} - {""}


def days_old(days, **more):
    return flowfile(**more) | {"timestamp": int(time.time() * 1000 - days * DAY)}


def reason(message):
    return attributes(message)["update-attribute.reason"]


def test_the_largest_and_oldest_input_fits_every_topic(new_flow):
    flow = new_flow(config={"retention.ms": str(90 * DAY), "max.message.bytes": "5000000"})
    flow.send(days_old(30, value=bytes(4_999_800), n=n) for n in ("1", "?"))
    flow.start({**COUNTING, "set": {**COUNTING["set"], "next": "${n:plus(1)}"}})
    assert [len(m.value()) for m in flow.read(1) + flow.read(1, flow.failure)] == [4_999_800] * 2
    kept = [config_of(flow, t, "retention.ms") for t in (flow.success, flow.looped, flow.failure)]
    assert kept == [[str(90 * DAY)], [str(90 * DAY)], ["-1"]]


def test_a_record_that_came_compressed_waits_whole_until_its_output_takes_it(new_flow, tmp_path):
    flow, value = new_flow(redis=None), b"x" * 5_000_000
    compressed = {"compression.type": "zstd", "message.max.bytes": 6_000_000}
    flow.kafka.produce(flow.input, [flowfile(value)], compressed)
    flow.start(TAG)
    [failed] = flow.read(1, flow.failure)
    assert failed.value() == value and f"and {flow.success} takes" in reason(failed)

    set_config(flow, flow.success, "max.message.bytes", "6000000")
    assert Operator(tmp_path, TAG, flow.settings()).failures("--redrive").status == 0
    assert flow.read(1)[0].value() == value


def test_a_record_that_its_topic_would_delete_at_once_fails_until_it_would_not(
    lasting_flow, tmp_path
):
    flow = lasting_flow
    flow.kafka.create_topic(flow.success, config={"retention.ms": str(7 * DAY)})
    flow.send(days_old(days, n=days) for days in (1, 30, 2))
    flow.start(COUNTING)
    flow.assert_counted_once(2)
    [failed] = flow.read(1, flow.failure)
    assert attributes(failed)["n"] == "30" and f"retention.ms of {flow.success}" in reason(failed)

    set_config(flow, flow.success, "retention.ms", "-1")
    assert Operator(tmp_path, COUNTING, flow.settings()).failures("--redrive").status == 0
    flow.assert_counted_once(3)


def test_a_compacted_input_gives_a_compacted_output_with_its_deletions(new_flow):
    flow = new_flow(config={"cleanup.policy": "compact"}, redis=None)
    flow.send([days_old(400, value=b'{"a": 1}', key=b"k"), flowfile(None, b"k")])
    flow.start({"extract": {"a": "$.a"}, "content": "<a>${content()}</a>"})
    assert [m.value() for m in flow.read(2)] == [b'<a>{"a": 1}</a>', None]
    assert config_of(flow, flow.success, "cleanup.policy") == ["compact"]


def test_a_missing_field_does_not_become_the_empty_key(new_flow):
    flow = new_flow(redis=None)
    flow.send([flowfile(b'{"id": "a"}', b"old"), flowfile(b"{}", b"old"), flowfile(None, b"old")])
    flow.start({"extract": {"kafka.key": "$.id"}})
    flow.wait_drained()
    assert [(m.key(), m.value()) for m in flow.read(2)] == [(b"a", b'{"id": "a"}'), (b"old", None)]
    assert "kafka.key" in reason(*flow.read(1, flow.failure))


@pytest.mark.parametrize("rules", [TAG, COUNTING], ids=["stateless", "stateful"])
def test_keyless_records_of_a_partition_stay_together_and_in_order(new_flow, rules):
    flow = new_flow(4)
    flow.send(flowfile(bytes(500), partition=n % 2 * 3, n=n) for n in range(3000))
    flow.start(rules, batch={"max_records": 200})
    found = {}
    for message in flow.read(3000):
        found.setdefault(message.partition(), []).append(int(attributes(message)["n"]))
    assert found == {0: list(range(0, 3000, 2)), 3: list(range(1, 3000, 2))}


def test_a_topic_is_created_once_the_rules_can_use_it(flow):
    worker = flow.start(TAG).wait_ready()
    assert created(flow) == {"success", "failure", "control"}
    worker.write_rules({**COUNTING, "set": {**COUNTING["set"], "alternate.identifier": "urn:a"}})
    worker.wait_for_log("reloaded the rules")
    flow.send([flowfile()])
    flow.assert_counted_once(1)
    assert len(flow.read(1, flow.provenance)) == 1
    assert created(flow) >= {"set-state-fail", "state"}


def test_a_running_worker_finds_the_topic_that_the_first_redrive_creates(new_flow, tmp_path):
    flow = new_flow(redis=None)
    flow.send([flowfile(n=1)])
    worker = flow.start({"to": "failure"})
    flow.read(1, flow.failure)
    worker.write_rules(TAG)
    worker.wait_for_log("reloaded the rules")
    assert Operator(tmp_path, TAG, flow.settings()).failures("--redrive").status == 0
    assert counts(flow.read(1, timeout=30), "n") == [1]
    assert not worker.logs(flow.looped, level="warning") + worker.logs(level="error")


def test_neither_a_records_value_nor_a_parameter_leaks_from_a_failure(new_flow):
    flow = new_flow(redis=None)
    sources = {
        "parameter": "#{salt}",
        "changed": "${literal(#{salt}):toUpper()}",
        "variable": "${PEPPER}",
    }
    rules = [
        {
            "name": name,
            "when": f"${{way:equals('{name}')}}",
            "set": {"year": f"${{dob:prepend({source}):toDate('yyyy')}}"},
        }
        for name, source in sources.items()
    ]
    flow.send(flowfile(way=name, dob="ada@example.com") for name in sources)
    worker = flow.start(
        {"parameters": {"salt": ""}, "rules": rules},
        parameters={"salt": "qz"},
        environment={"UPDATE_ATTRIBUTE_ENVIRONMENT": "PEPPER", "PEPPER": "xj"},
    )
    reasons = " ".join(map(reason, flow.read(3, flow.failure)))
    assert reasons.count("set 'year'") == 3
    assert not any(secret in reasons.lower() for secret in ("qz", "xj"))
    assert "set 'year'" in worker.wait_for_log("sent to")["message"]
    assert "example.com" not in worker.output
