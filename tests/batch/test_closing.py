"""Windows and silence on Kafka and Redis. The workers take a partition for quiet after a second."""

import json
import random
import time
from collections import Counter
from datetime import datetime

import pytest
import yaml
from confluent_kafka import Producer

from tests.admin.commands import Operator, objects
from tests.servers.processes import unique, wait_until
from tests.service.flow import QUICK, attributes, flowfile
from tests.test_recipes import saved

SUM = {"n": "${getStateValue('n'):plus(1)}"}
SOON = {"QUIET_AFTER": "1"}


def timed(**state):
    state = {"initial": "0", "key": "${k}", "time": "${at}", **state}
    return {"name": "main", "state": state, "set": SUM, "to": "drop"}


def rules(*steps):
    return {"outputs": ["late"], "steps": list(steps)}


SECONDS = timed(window={"size": "1s", "grace": "1s", "to": "success", "late": "late"})
HOURS = timed(window={"size": "1h", "to": "success", "late": "late"})
SILENCE = timed(idle={"after": "2s", "to": "success"})


def start(flow, *steps, **settings):
    module = "tests.service.halting"
    return flow.start(rules(*steps), module=module, environment=SOON, **settings)


def reports(flow, count, time="window.start"):
    found = map(attributes, flow.read(count, timeout=120))
    return sorted((each["state.key"], int(each[time]), int(each["n"])) for each in found)


def sums(records):
    counted = Counter((key, at // 1000 * 1000) for key, at in records)
    return sorted((*window, n) for window, n in counted.items())


def test_a_very_uneven_backlog_on_two_workers(new_flow):
    flow, rng = new_flow(4), random.Random(1)
    sent = [
        (partition, rng.choice("abc"), number * 60_000 // count)
        for partition, count in enumerate([6000, 300, 5])  # the fourth stays empty
        for number in range(count)
    ]
    flow.send(flowfile(partition=partition, k=key, at=at) for partition, key, at in sent)
    workers = [start(flow, SECONDS, batch={"max_records": 500}) for _ in "ab"]
    assert reports(flow, 180) == sums(each[1:] for each in sent)
    assert sum(worker.metric("state_closed_total") for worker in workers) == 180
    wait_until(lambda: flow.table() == {("main", None): {"closed.until": "60000"}}, "all is closed")

    flow.redis.client.delete(*flow.redis.client.scan_iter(flow.layout.prefix + b"*"))
    flow.send([flowfile(k="a", at=59_999)])
    assert attributes(*flow.read(1, f"{flow.input}.late"))["at"] == "59999"
    wait_until(lambda: sum(each.metric("late_records_total") for each in workers) == 1, "counted")


class Revenue:
    """Records by their second and partition, and what the recipe must make of them."""

    file, output, step, span = "minutes.yaml", "success", 5, 180
    events = tuple(
        (second, partition, ("eu", "us")[(second // 7 + partition) % 2])
        for second in range(span)
        for partition, times in enumerate([10, second % 9 == 0, second == 1])
        for _ in range(times)
    )
    sold = Counter((key, second // 60 * 60) for second, _, key in events).items()
    right = tuple(sorted((*window, n / 10) for window, n in sold))

    @staticmethod
    def record(key, at, partition):
        return flowfile(json.dumps({"region": key, "price": 0.1, "at": at}), partition=partition)

    @staticmethod
    def answer(message):
        value = json.loads(message.value())
        return (
            value["region"],
            datetime.fromisoformat(value["minute"]).timestamp(),
            value["revenue"],
        )


class Silence:
    file, output, step, span = "silence.yaml", "silent", 60, 1200
    events = (
        *((second, 0, "busy") for second in range(span)),
        *((second, 1, "flaky") for second in (0, 100, 500, 700)),
        (50, 2, "dead"),
    )
    right = ("busy", span - 1), ("dead", 50), ("flaky", 100), ("flaky", 700)

    @staticmethod
    def record(key, at, partition):
        return flowfile(device=key, at=at, partition=partition)

    @staticmethod
    def answer(message):
        return message.key().decode(), int(attributes(message)["state.last"]) / 1000


@pytest.mark.parametrize("job", [Revenue, Silence])
def test_a_recipe_gives_the_same_on_an_uneven_backlog_and_on_live_traffic(new_flow, job):
    flow, day = new_flow(4), 86_400
    backlog, live = ((int(time.time()) // day - ago) * day for ago in (3, 2))

    def send(start, events):
        flow.send(job.record(key, (start + at) * 1000, partition) for at, partition, key in events)

    def answers(start, count):
        found = map(job.answer, flow.read(count, f"{flow.input}.{job.output}", timeout=120))
        since = ((key, at - start, *more) for key, at, *more in found if key != "end")
        return tuple(sorted(each for each in since if 0 <= each[1] < day))

    end = [(job.span + 3600, 0, "end")]  # which spares the wait for the time to run on
    send(backlog, [*job.events, *end])
    options = {"module": "tests.service.halting", "environment": {"QUIET_AFTER": "2"}}
    recipe = yaml.safe_load(saved(job.file))
    workers = [flow.start(recipe, **options, batch={"max_records": 200}) for _ in "ab"]
    for worker in workers:
        worker.wait_ready().wait_until(lambda w=worker: "_lag{" in w.get("/metrics")[1], "a share")
    assert answers(backlog, len(job.right)) == job.right

    for second in range(0, job.span, job.step):
        send(live, [each for each in job.events if second <= each[0] < second + job.step])
    send(live, end)
    assert answers(live, 2 * len(job.right) + 1) == job.right
    assert flow.read(0, flow.failure) == []
    for worker in workers:
        worker.wait_until(lambda w=worker: w.metric("records_total"), "both have done a share")


def test_a_device_whose_clock_is_ahead_closes_nothing_early_in_a_backlog(flow):
    hour = 3_600_000
    sent = (int(time.time() * 1000) // hour - 5) * hour
    records = flowfile(k="a", at=sent), flowfile(k="fast", at=sent + 2 * hour)
    flow.send(record | {"timestamp": sent} for record in records)
    worker = start(flow, HOURS)
    flow.wait_drained()
    worker.wait_until(lambda: worker.metric("time_lag_seconds") > 0, "the flow's time is known")
    flow.send([flowfile(k="a", at=sent + 1), flowfile(k="b", at=sent + 2 * hour)])
    assert reports(flow, 1) == [("a", sent, 2)]


def test_a_device_whose_clock_is_ahead_is_not_silent_while_it_sends(flow):
    worker = start(flow, timed(idle={"after": "6s", "to": "success"})).wait_ready()
    flow.send([flowfile(k="other", at=int(time.time() * 1000))])

    def send_until_the_other_is_silent():
        flow.send([flowfile(k="fast", at=int(time.time() * 1000) + 3_600_000)])
        return worker.metric("state_closed_total")

    worker.wait_until(send_until_the_other_is_silent)
    assert [message.key() for message in flow.read(1)] == [b"other"]


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_a_shorter_wait_applies_to_the_keys_that_are_stored(flow, how):
    keys, at = sorted(map(str, range(2500))), int(time.time() * 1000)  # several pages of them
    worker = start(flow, timed(idle={"after": "1h", "to": "success"}))
    flow.send(flowfile(k=key, at=at) for key in keys)
    wait_until(lambda: len(flow.table()) == len(keys), "all are stored")
    if how == "reload":
        worker.write_rules(rules(SILENCE))
    else:
        worker.stop()
        start(flow, SILENCE)
    assert reports(flow, len(keys), "state.last") == [(key, at, 1) for key in keys]


def test_live_traffic_that_ends_in_a_transactions_marker(flow):
    worker = start(flow, SILENCE).wait_ready()
    now = int(time.time() * 1000)
    producer = Producer({"bootstrap.servers": flow.kafka.bootstrap, "transactional.id": unique()})
    producer.init_transactions(30)
    for key, end in ("a", producer.commit_transaction), ("b", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(flow.input, b"", headers={"k": key, "at": str(now)})
        producer.flush()
        end(30)
    assert reports(flow, 1, "state.last") == [("a", now, 1)]
    [alert] = flow.read(1)
    assert alert.key() == b"a" and alert.timestamp()[1] > now + 2000
    assert 0 <= worker.metric("time_lag_seconds") < 60


def test_a_partition_that_nobody_reads_holds_the_time_back(new_flow):
    flow = new_flow(2, {"max.message.bytes": "5000"})
    flow.kafka.create_topic(flow.failure, config={"max.message.bytes": "100"})
    records = [(0, 0), (0, 5000), (1, 500), (1, "never"), (1, 600)]
    flow.send(flowfile(partition=partition, k="a", at=at) for partition, at in records)
    worker = start(flow, SECONDS)
    worker.wait_for_log("is paused at offset 1")
    looked = time.time() + 3
    worker.wait_until(lambda: worker.metric("time_lag_seconds") > looked)
    assert flow.read(0) == []


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
@pytest.mark.parametrize("point", ["locked", "outputs produced", "committed"])
def test_a_kill_while_closing(flow, point, guarantee):
    flow.send(flowfile(k=key, at=0) for key in "ab")
    counting = {
        "name": "all",
        "state": {"initial": "0"},
        "set": {"m": SUM["n"].replace("'n'", "'m'")},
    }
    steps = timed(window={"size": "1s", "grace": 0, "to": "all"}), counting
    environment = {**SOON, "HALT_AT": point, "HALT_WITH": "SIGKILL", "HALT_IN": "closing"}
    settings = {"kafka": QUICK, "guarantee": guarantee}
    module = "tests.service.halting"
    assert flow.start(rules(*steps), module=module, environment=environment, **settings).wait() < 0
    start(flow, *steps, **settings)
    wait_until(lambda: flow.table().get(("all", None)) == {"m": "2"}, "both are counted")
    wait_until(lambda: flow.state("main", "a@0/1000") is None and not flow.holders(), "settled")
    found = reports(flow, 2)
    assert sorted(set(found)) == [("a", 0, 1), ("b", 0, 1)] and flow.state("all") == {"m": "2"}
    assert len(found) == 2 or guarantee == "at_least_once"


@pytest.mark.parametrize("form", ["headers", "json"])
def test_a_closing_that_fails_is_redriven(flow, tmp_path, form):
    def steps(when):
        check = {"name": "check", "rules": [{"name": "bad", "when": when, "to": "failure"}]}
        shape = {"json": {"root": {}, "set": {"$.sum": "${n:toNumber()}"}}}
        return timed(window={"size": "1s", "grace": 0, "to": "check"}), check | shape

    values = (json.dumps({"attributes": {"k": key, "at": "0"}}) for key in "ab")
    flow.send(flowfile(value, k=key, at=0) for key, value in zip("ab", values, strict=True))
    worker = start(flow, *steps("${state.key:equals('a')}"), format=form)
    assert [m.key() for m in (*flow.read(1), *flow.read(1, flow.failure))] == [b"b", b"a"]
    worker.write_rules(mended := rules(*steps("${state.key:equals('z')}")))
    worker.wait_until(lambda: worker.metric("rules_reloads_total", result="accepted"))
    operator = Operator(tmp_path / "operator", mended, flow.settings(format=form))
    assert operator.failures("--redrive").status == 0
    redriven = flow.read(2)[1]
    content = redriven.value() if form == "headers" else json.loads(redriven.value())["content"]
    assert (redriven.key(), json.loads(content)) == (b"a", {"sum": 1})


def test_an_export_keeps_deadlines_and_other_rules_states_hold_nothing_up(flow, tmp_path):
    now = int(time.time() * 1000)
    end = (now // 3_600_000 + 2) * 3_600_000
    flow.send([flowfile(k="a", at=end - 1)])
    worker = start(flow, HOURS)
    flow.wait_drained()
    assert worker.stop() == 0
    operator = Operator(tmp_path, rules(HOURS), flow.settings())
    assert "closes once the flow's time passes" in operator.state("get", "--key", "a").out
    _, entry = objects(operator.state("export"))
    assert (entry["key"], entry["closes_at"]) == (f"a@{end - 3_600_000}/{end}", end + 10_000)

    old = {**entry, "key": "b@0/3600000", "variables": {"n": "7", "window.end": "3600000"}}
    others = [{**old, "state": "gone", "key": f"{n}@0/1", "closes_at": 1} for n in range(2000)]
    (file := tmp_path / "export").write_text("\n".join(map(json.dumps, [old, *others])))
    assert operator.state("import", file).status == 0
    worker.start()
    assert [(m.key(), attributes(m)["n"]) for m in flow.read(1)] == [(b"b", "7")]
    assert len(objects(operator.state("export", "gone"))) == 2001
