"""TLS, SCRAM and ACLs, with the rights that docs/security.md lists and no others."""

import re

import pytest
from confluent_kafka import admin

from tests.admin.commands import Operator
from tests.servers.certificates import certificates
from tests.servers.processes import ROOT, unique
from tests.service.flow import COUNTING, Flow, flowfile

PAGE = (ROOT / "docs/security.md").read_text()
PASSWORD = "c0rrect-h0rse"
EACH = {
    "name": "each",
    "set": {"seen": "yes", "alternate.identifier": "urn:${c}"},
    "state": {"initial": "", "key": "${c}", "ttl": "1h"},
}
RULES = {"steps": [EACH, {"name": "main", **COUNTING}]}


def kafka_rights(who):
    rows = re.findall(rf"^\| `{who}` \| ([a-z ]+) \| `(\S+)` \| (.+) \|$", PAGE, re.MULTILINE)
    return [(kind, name, right) for kind, name, rights in rows for right in rights.split(", ")]


def redis_user(namespace, user, server, more=""):
    [rules] = re.findall(rf"^ACL SETUSER {user} (.+)$", PAGE, re.MULTILINE)
    return server.add_user(user, PASSWORD, f"{rules} {more}".replace("shop", namespace))


def real(flow, name):
    return re.sub("orders|shop", flow.input, name)


def kafka_user(flow, rights):
    user, broker = unique(), flow.kafka
    bindings = [
        admin.AclBinding(
            admin.ResourceType[kind.upper().replace(" ", "_")],
            real(flow, name).removesuffix("*"),
            admin.ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
            f"User:{user}",
            "*",
            admin.AclOperation[right.replace("Configs", "_Configs").upper()],
            admin.AclPermissionType.ALLOW,
        )
        for kind, name, right in rights
    ]
    for created in broker.admin.create_acls(bindings).values():
        created.result(60)
    # The broker applies changes in order, so once it knows the user it knows the rights.
    return broker.add_user(user, PASSWORD)


@pytest.fixture
def flow(secure_kafka, start_redis, start_worker):
    return Flow(secure_kafka, start_redis(), start_worker)


@pytest.fixture
def stateless(secure_kafka, start_worker):
    return Flow(secure_kafka, None, start_worker)


def refused_commands(server):
    """Some refusals are borne in silence. The client's own greeting is one that does no harm."""
    return {entry["object"] for entry in server.client.acl_log()} - {"client|setinfo"}


def test_the_listed_rights_are_enough_and_no_secret_shows(flow, tmp_path):
    (tmp_path / "secret").write_text(f"{PASSWORD}\n")
    kafka = kafka_user(flow, kafka_rights("run"))
    redis = redis_user(flow.group, "worker", flow.redis)
    del kafka["sasl.password"], redis["password"]
    names = ("KAFKA__SASL_PASSWORD", "REDIS__PASSWORD")
    environment = {f"UPDATE_ATTRIBUTE_{name}_FILE": str(tmp_path / "secret") for name in names}
    flow.send([flowfile(c="a"), flowfile(c=""), flowfile(c="b")])
    idle = {"name": "idle", "state": {"initial": "", "idle": {"after": "1h", "to": "drop"}}}
    rules = {"steps": [EACH, {**idle, "set": {"alive": "yes"}}, *RULES["steps"][1:]]}
    worker = flow.start(rules, kafka=kafka, redis=redis, environment=environment)
    flow.assert_counted_once(2)
    worker.wait_until(lambda: "cmdstat_zscan" in flow.redis.client.info("commandstats"))
    flow.read(1, flow.failure)

    def failures(*options):
        user = kafka_user(flow, kafka_rights(" ".join(["failures", *options])))
        return Operator(tmp_path / "op", RULES, flow.settings(kafka=user)).failures(*options)

    assert "1 waiting" in failures().out
    assert failures("--redrive").out.startswith("moved 1 record")
    flow.read(2, flow.failure)
    flow.redis.client.flushall()
    flow.send([flowfile(c="a")])
    flow.assert_counted_once(3)
    metrics = worker.get("/metrics")[1]
    assert worker.stop() == 0
    assert PASSWORD not in worker.output + metrics
    assert not worker.logs("permission") and not worker.logs("DescribeConfigs")
    assert refused_commands(flow.redis) == set()
    ran = {name.removeprefix("cmdstat_") for name in flow.redis.client.info("commandstats")}
    [line] = re.findall(r"^ACL SETUSER worker .*", PAGE, re.MULTILINE)
    assert set(re.findall(r"\+(\w+)", line)) - ran == {"pttl"}  # which fills a new state topic


def test_the_listed_rights_are_enough_for_the_state_commands(flow, tmp_path):
    for topic in flow.state_topic, flow.control:
        flow.kafka.create_topic(topic, config={"cleanup.policy": "compact"})
    for (who, user), commands in {
        ("state set", "worker"): [
            ["set", "main", "theCount=1"],
            ["set", "each", "-k", "a", "seen=no"],
            ["export", "-o", tmp_path / "file"],
            ["clear", "--all", "--yes"],
            ["import", tmp_path / "file"],
        ],
        ("state get", "state-reader"): [
            ["get"],
            ["export"],
            ["import", tmp_path / "file", "--dry-run"],
        ],
    }.items():
        kafka, redis = kafka_user(flow, kafka_rights(who)), redis_user(flow.group, user, flow.redis)
        op = Operator(tmp_path / "op", RULES, flow.settings(kafka=kafka, redis=redis))
        for command in commands:
            assert (result := op.state(*command)).status == 0, (command, result.err)
    assert refused_commands(flow.redis) == set()
    assert "permission is missing" in op.state("clear", "--all", "--yes").err
    assert "theCount = 1" in op.state("get").out


def test_the_listed_redis_rights_on_a_cluster(kafka, redis_cluster, start_worker):
    flow = Flow(kafka, redis_cluster, start_worker)
    [more] = re.findall(r"`([^`]+)` on a Cluster", PAGE)
    for node in redis_cluster.nodes:
        user = redis_user(flow.group, "worker", node, more)
    flow.start(COUNTING, redis=user)
    flow.send([flowfile()])
    flow.assert_counted_once(1)


def test_debug_logs_hold_no_secret(stateless):
    kafka = kafka_user(stateless, kafka_rights("run")) | {"debug": "conf,security,broker"}
    worker = stateless.start({"set": {"a": "b"}}, kafka=kafka).wait_ready()
    assert worker.logs("sasl.password") and PASSWORD not in worker.output


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("topic orders Read", "needs Read on the topic orders$"),
        ("topic orders.success Write", "needs Write on the topic orders.success$"),
        ("topic orders.set-state-fail Read", "needs Read on the topic orders.set-state-fail$"),
        ("topic orders.failure", "needs Write on the topic orders.failure$"),
        ("topic orders.provenance Create", "topics orders.provenance: .* give the worker Create"),
        ("topic shop.state Read", "needs Read on the topic shop.state$"),
        ("topic shop.control Write", "needs Write on the topic shop.control$"),
        ("group shop Read", "needs Read on the group shop$"),
        ("transactional id shop-* Write", "needs Write on transactional ids that start with shop-"),
    ],
)
def test_a_missing_right_stops_the_worker_and_is_named(flow, missing, message):
    rights = [right for right in kafka_rights("run") if not " ".join(right).startswith(missing)]
    worker = flow.start(RULES, kafka=kafka_user(flow, rights))
    assert worker.wait() == 1
    [last] = worker.logs(level="critical")
    assert re.search(real(flow, message), last["message"])
    assert PASSWORD not in worker.output


def test_a_worker_that_may_not_read_the_topics_settings_says_so_and_works(stateless):
    rights = [right for right in kafka_rights("run") if right[2] != "DescribeConfigs"]
    worker = stateless.start({"set": {"a": "b"}}, kafka=kafka_user(stateless, rights))
    stateless.send([flowfile()])
    assert len(stateless.read(1)) == 1
    assert worker.logs(
        f"without DescribeConfigs on {stateless.input}, {stateless.success}", level="warning"
    )


@pytest.mark.parametrize(
    "missing",
    [right for right in kafka_rights("failures --redrive") if right[2] != "DescribeConfigs"],
)
def test_a_right_that_a_redrive_lacks_is_named(stateless, tmp_path, missing):
    flow, (kind, name, right) = stateless, missing
    flow.kafka.create_topic(flow.looped)
    flow.kafka.create_topic(flow.failure)
    flow.kafka.create_topic(flow.control, config={"cleanup.policy": "compact"})
    user = kafka_user(flow, [r for r in kafka_rights("failures --redrive") if r != missing])
    result = Operator(tmp_path / "op", RULES, flow.settings(kafka=user)).failures("--redrive")
    assert result.status == 1
    assert re.search(f"needs {right} on (the )?{kind}.* {flow.input}", result.err), name


@pytest.mark.parametrize(
    ("change", "message", "hopeless"),
    [
        ({"sasl.password": "wr0ng-h0rse"}, "check sasl.username and sasl.password", True),
        ({"sasl.mechanism": "PLAIN"}, "check sasl.mechanism.*SCRAM-SHA-512", True),
        ({"ssl.ca.location": "another"}, "certificate is not trusted; check ssl.ca.location", True),
        ({"security.protocol": "PLAINTEXT"}, "wants TLS does; check security.protocol", False),
        ({"security.protocol": "SSL"}, "wants a SASL login does; check security.protocol", False),
        ({"bootstrap.servers": "plain"}, "without TLS does; check security.protocol", False),
        (
            {"bootstrap.servers": "plain", "security.protocol": "SASL_PLAINTEXT"},
            "takes no SASL login; check security.protocol",
            True,
        ),
    ],
)
def test_a_wrong_way_in_is_named(stateless, tmp_path, change, message, hopeless):
    flow = stateless
    stand_ins = {"plain": flow.kafka.bootstrap, "another": str(certificates.__wrapped__().ca_file)}
    kafka = flow.kafka.add_user(unique(), PASSWORD)
    kafka |= {name: stand_ins.get(value, value) for name, value in change.items()}
    worker = flow.start({"set": {"a": "b"}}, kafka=kafka)
    if hopeless:
        assert worker.wait() == 1
        assert re.search(message, worker.logs(level="critical")[0]["message"])
    else:
        worker.wait_for_log(message)
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
    result = Operator(tmp_path / "op", RULES, flow.settings(kafka=kafka)).failures()
    assert result.status == 1 and re.search(message, result.err)
    assert "h0rse" not in worker.output + result.err
