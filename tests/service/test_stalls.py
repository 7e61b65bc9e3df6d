"""What Kafka refuses, lacks or loses holds up no other record."""

import gc
import os
import time
import weakref

from tests.admin.commands import Operator
from tests.service.flow import attributes, flowfile
from worker.batch.servers import Servers
from worker.config.settings import Settings
from worker.kafka.clients import Clients
from worker.service import ruleset

TAG = {"set": {"tag": "a"}}


def numbers(messages):
    return [int(attributes(message)["n"]) for message in messages]


def test_a_timestamp_that_the_topic_would_refuse_fails_before_it_is_sent(new_flow):
    flow = new_flow(config={"message.timestamp.after.max.ms": 2**62})
    limits = {f"message.timestamp.{side}.max.ms": 3_600_000 for side in ("before", "after")}
    flow.kafka.create_topic(flow.success, config=limits)
    now, shifts = int(time.time() * 1000), [0, -7_200_000, 0, 7_200_000, 0]
    flow.send([flowfile(n=n) | {"timestamp": now + shift} for n, shift in enumerate(shifts)])
    worker = flow.start(TAG, redis=None)
    assert numbers(flow.read(3)) == [0, 2, 4]
    early, late = (attributes(m)["update-attribute.reason"] for m in flow.read(2, flow.failure))
    assert "timestamp.before.max.ms" in early and "timestamp.after.max.ms" in late
    assert not worker.logs("refuses the record")


def test_records_that_only_the_broker_can_judge_are_found(flow):
    flow.kafka.create_topic(flow.success, config={"max.message.bytes": 50_000})
    refused = [77, 78, 250]
    flow.send([flowfile(os.urandom(60_000 * (n in refused)), n=n) for n in range(300)])
    flow.start(TAG, redis=None, kafka={"compression.type": "lz4", "message.max.bytes": 1_000_000})
    assert numbers(flow.read(297)) == [n for n in range(300) if n not in refused]
    assert numbers(flow.read(3, flow.failure)) == refused


def test_a_deleted_output_topic_is_created_again_and_named(flow):
    worker = flow.start(TAG, redis=None)
    flow.send([flowfile(n=1)])
    flow.read(1)
    flow.kafka.admin.delete_topics([flow.success])[flow.success].result(60)
    worker.wait_until(lambda: not flow.kafka.partitions(flow.success), "the deletion")
    flow.send([flowfile(n=2)])
    worker.wait_for_log(f"the topic {flow.success} has been deleted, and is created again")
    assert numbers(flow.read(1)) == [2]


def test_many_missing_topics_fail_for_one_cause_and_a_new_one_is_found(flow, tmp_path):
    rules = {"outputs": ["by"], "to": "by"}
    settings = {"topics": {"outputs": {"by": f"{flow.input}-${{n}}"}}, "redis": None}
    flow.send([flowfile(n=n) for n in range(500)])
    flow.start(rules, **settings)
    flow.read(500, flow.failure)
    created = flow.kafka.create_topic(f"{flow.input}-999")
    flow.send([flowfile(n=n) for n in range(990, 1000)])
    assert numbers(flow.read(1, created)) == [999]
    summary = Operator(tmp_path, rules, flow.settings(**settings)).failures("--summary").out
    assert summary.splitlines()[1].startswith("  509  there is no topic …, ")


def test_a_reload_frees_the_rules_before_the_last(tmp_path):
    file = tmp_path / "rules.yaml"
    file.write_text("set: {a: '0'}\n")
    kafka = {"bootstrap.servers": "", "group.id": "g"}
    settings = Settings(rules=file, topics={"input": "in"}, kafka=kafka)
    servers = Servers(settings, Clients(settings))
    watcher = ruleset.RulesWatcher(servers, ruleset.load(settings))
    steps = []
    gc.disable()  # as good as a worker's is
    try:
        for number in range(1, 6):
            steps.append(weakref.ref(watcher.current.chain.steps[0]))
            file.write_text(f"rules: [{{name: r, when: '${{a:equals({number})}}', to: drop}}]\n")
            for _ in range(3):
                watcher.look()
        assert [step() for step in steps[:-1]] == [None] * 4
    finally:
        gc.enable()
