"""Several flows in one worker, on real servers."""

import os
import signal
from contextlib import closing

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.process.mounted import FolderWorker
from tests.servers.processes import free_port, wait_until
from tests.service.flow import COUNTING, attributes, flowfile

TAG = {"set": {"v": "#{v}"}}


@pytest.fixture
def worker(tmp_path):
    with closing(FolderWorker(tmp_path)) as worker:
        worker.mounted.update(count=COUNTING, tag=TAG)
        yield worker


def counting(flow, **more):
    return flow.settings(rules="count.yaml", **more)


def tagging(flow, value):
    return flow.settings(rules="tag.yaml", parameters={"v": value})


def test_each_change_of_a_config_map_acts_on_its_own_flow(worker, new_flow):
    steady, changed, added = new_flow(), new_flow(redis=None), new_flow()
    worker.mounted.update(steady=counting(steady), changed=tagging(changed, "one"))
    worker.start().wait_ready()

    def value():
        changed.send([flowfile()])
        changed.wait_drained()
        return attributes(changed.read(1)[-1])["v"]

    worker.mounted.update(changed="kafka: [", added=counting(added))
    worker.wait_until(lambda: worker.metric("settings_rejected", flow=changed.group) == 1)
    added.send([flowfile()] * 2)
    added.assert_counted_once(2)
    assert value() == "one"
    assert worker.get(f"/readyz/{changed.group}") == (200, "ok\n")

    worker.mounted.update(changed=tagging(changed, "two"), added=None)
    worker.wait_until(lambda: len(worker.pids(changed.group)) == 2)
    worker.wait_for_log("stopped", flow=added.group)
    assert value() == "two"
    assert worker.get(f"/healthz/{added.group}")[0] == 404

    steady.send([flowfile()] * 3)
    steady.assert_counted_once(3)
    assert len(worker.pids(steady.group)) == len(worker.logs("assigned", flow=steady.group)) == 1
    families = text_string_to_metric_families(worker.get("/metrics")[1])
    labelled = {sample.labels.get("flow") for family in families for sample in family.samples}
    assert labelled == {steady.group, changed.group}
    os.killpg(worker.process.pid, signal.SIGTERM)  # as systemd does
    assert worker.wait() == 0
    assert worker.logs("stopped", flow=steady.group)


def test_broken_refused_and_frozen_flows_leave_a_sound_one_running(worker, new_flow):
    sound, refused, frozen = new_flow(), new_flow(), new_flow()
    refused.kafka.create_topic(refused.failure, config={"cleanup.policy": "compact"})
    broken = {"rules": "none.yaml", "kafka": {"group.id": "a/b c"}, "topics": {"input": "in"}}
    worker.mounted.update(a=counting(sound), b=counting(refused), c=counting(frozen), d=broken)
    worker.start().wait_until(lambda: worker.get(f"/readyz/{frozen.group}")[0] == 200)
    [pid] = worker.pids(frozen.group)
    os.kill(pid, signal.SIGSTOP)

    sound.send([flowfile()] * 3)
    sound.assert_counted_once(3)
    worker.wait_until(lambda: "is compacted" in worker.get(f"/healthz/{refused.group}")[1])
    assert worker.get("/healthz/a%2Fb%20c")[0] == 503
    assert worker.get(f"/readyz/{frozen.group}") == (503, "task 0: not answering\n")
    assert worker.get(f"/readyz/{sound.group}")[0] == worker.get("/healthz")[0] == 200
    worker.wait_until(lambda: worker.get("/readyz")[0] == 200)
    status, text = worker.get("/readyz?all")
    named = {line.partition(": ")[0] for line in text.splitlines()}
    assert (status, named) == (503, {refused.group, frozen.group, "a/b c"})

    os.kill(pid, signal.SIGKILL)
    worker.wait_until(lambda: worker.metric("task_restarts_total", flow=frozen.group) == 1)
    assert len(worker.pids(sound.group)) == 1


def test_a_change_that_cannot_work_leaves_the_flow_running(worker, new_flow, start_redis):
    flow = new_flow(redis=start_redis())
    flow.redis.client.execute_command("ACL", "SETUSER", "shop", "on", ">right-one", "~*", "+@all")
    worker.mounted.update(a=counting(flow), renamed={**COUNTING, "name": "renamed"})
    flow.send([flowfile()])
    worker.start().wait_ready()
    flow.assert_counted_once(1)
    login = counting(flow, redis={"username": "shop", "password": "wrong-one"})
    for code, changed in {
        "state-stranded": flow.settings(rules="renamed.yaml"),
        "missing-topic": counting(flow, topics={"input": f"{flow.input}-typo"}),
        "cannot-connect": login,
    }.items():
        worker.mounted.update(a=changed)
        worker.wait_for_log("a.yaml", flow=flow.group, code=code)
    flow.send([flowfile()])
    flow.assert_counted_once(2)
    assert worker.metric("settings_rejected") == len(worker.pids(flow.group)) == 1
    assert not worker.logs("wrong-one")

    flow.redis.client.execute_command("ACL", "SETUSER", "shop", ">wrong-one")
    worker.wait_until(lambda: len(worker.pids(flow.group)) == 2)
    flow.send([flowfile()])
    flow.assert_counted_once(3)
    assert worker.metric("settings_rejected") == 0


def test_rules_that_come_with_changed_settings_never_run_under_the_old_ones(worker, new_flow):
    flow = new_flow(redis=None)
    worker.mounted.update(a=flow.settings(rules="x.yaml"), x={})
    worker.start().wait_ready()
    europe = f"{flow.input}-europe"
    mapped = flow.settings(rules="x.yaml", topics={"outputs": {"eu": europe}})
    worker.mounted.update(a=mapped | {"typo": 1}, x={"outputs": ["eu"], "to": "eu"})
    worker.wait_until(lambda: worker.metric("settings_rejected") and worker.logs("the rules"))
    assert not worker.logs("reloaded the rules")
    flow.send([flowfile()])
    flow.read(1)
    os.kill(*worker.pids(flow.group), signal.SIGKILL)
    flow.send([flowfile()])
    worker.wait_for_log("have a new output")
    worker.mounted.update(a=mapped)
    flow.read(1, europe)
    assert f"{flow.input}.eu" not in flow.kafka.admin.list_topics(timeout=10).topics

    commented = f"{yaml.safe_dump(mapped)}# no restart\n"
    worker.mounted.update(a=commented, x={"outputs": ["eu"], "to": "eu", "set": {"a": "b"}})
    worker.wait_for_log("reloaded the rules")


def test_reloaded_rules_wait_for_as_long_as_they_would_close_a_circle(worker, new_flow):
    there, back = new_flow(redis=None), new_flow(redis=None)
    onward = {"outputs": ["on"], "to": "on"}

    def settings(flow, name, other):
        return flow.settings(rules=f"{name}.yaml", topics={"outputs": {"on": other.input}})

    worker.mounted.update(a=settings(there, "x", back), b=settings(back, "y", there), x={}, y={})
    worker.start().wait_ready()
    worker.mounted.update(x=onward)
    worker.wait_for_log("reloaded the rules", flow=there.group)
    worker.mounted.update(y=onward)
    worker.wait_for_log("in a circle", flow=back.group, code="circle")
    there.send([flowfile()])
    assert len(back.read(1)) == worker.metric("rules_rejected", flow=back.group) == 1
    worker.mounted.update(x={})
    worker.wait_for_log("reloaded the rules", flow=back.group)


def test_forked_tasks_are_distinct_members_though_each_makes_its_own_id(new_flow):
    flow = new_flow(3, redis=None)
    flow.start({"set": {"a": "b"}}, tasks=3, kafka={"group.protocol": "consumer"}).wait_ready()
    [group] = flow.kafka.admin.describe_consumer_groups([flow.group]).values()
    assert len({member.member_id for member in group.result().members}) == 3


def nowhere(group):
    kafka = {"group.id": group, "bootstrap.servers": f"127.0.0.1:{free_port()}"}
    return {"rules": "tag.yaml", "parameters": {"v": 1}, "kafka": kafka, "topics": {"input": group}}


def test_a_task_that_stays_unhealthy_is_restarted_though_it_is_frozen(worker):
    worker.mounted.update(a=nowhere("a"))
    frozen = worker.start("tests.process.impatient").wait_for_log("started a task")["pid"]
    os.kill(frozen, signal.SIGSTOP)
    worker.wait_until(lambda: len(worker.pids("a")) > 1)
    assert worker.logs("stays unhealthy", flow="a") and worker.logs("status -9", flow="a")


def test_a_worker_that_can_start_no_more_tasks_ends_with_them(worker):
    worker.mounted.update(a=nowhere("a"))
    worker.start().wait_for_log("starting")
    psutil.Process(worker.pids("a")[0]).parent().kill()
    assert worker.wait() == 1
    assert worker.logs("starts the tasks has been killed", level="critical")
    wait_until(lambda: worker.logs("stopped", flow="a"), "the task stops by itself")
