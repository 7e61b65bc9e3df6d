"""Records of every shape. None stops a partition, crashes the process or vanishes."""

import socket
import struct

from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.servers.processes import unique, wait_until
from tests.service.flow import COUNTING, attributes, counts, flowfile
from worker.kafka.records import Output

SMALL = {"max.message.bytes": "2000"}
GROWING = {**COUNTING, "set": {**COUNTING["set"], "pad": "${literal('x'):repeat(${n})}"}}


def set_config(flow, topic, name, value):
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    flow.kafka.admin.incremental_alter_configs([resource])[resource].result(30)

    def applied():
        [answer] = flow.kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return answer.result(30)[name].value == value

    wait_until(applied, "the new setting")


def test_what_the_rules_do_not_touch_leaves_byte_for_byte(lasting_flow):
    flow = lasting_flow
    odd = [
        ("r", b"1"),
        ("null", None),
        ("binary", b"\xff\x00"),
        ("r", b"2"),
        ("", b""),
        ("名", "值".encode()),
    ]
    sent = [
        {"key": b"k", "value": None, "headers": odd, "timestamp": 5},
        {"key": None, "value": b"", "headers": odd, "timestamp": 6},
        {"key": b"d", "value": b"distinct", "headers": odd[1:], "timestamp": 6},
        {"key": b"", "value": b"\xff", "headers": [], "timestamp": 7},
    ]
    flow.start({"set": {"last": "${r}/${'null':isNull()}"}})
    flow.send(sent)
    for record, message in zip(sent, flow.read(4), strict=True):
        last = b"2/true" if record["headers"] else b"/true"
        assert (message.key(), message.value()) == (record["key"], record["value"])
        assert message.headers() == [*record["headers"], ("last", last)]
        assert message.timestamp()[1] == record["timestamp"]


def test_a_nul_does_not_end_the_value_of_a_header(flow):
    number = (7).to_bytes(4)
    fails = {"name": "fails", "when": "${way:equals('fail')}", "to": "failure"}
    flow.start({"extract": {"field": "$.f"}, "set": {"copy": "${n}"}, "rules": [fails]})
    ordinary = [("n", number)]
    repeated = [("r", b"1"), ("r", b"2"), *ordinary]
    failing = [("way", b"fail"), *ordinary]
    flow.send(
        [{"value": b'{"f": "a\\u0000b"}', "headers": h} for h in (ordinary, repeated, failing)]
    )
    for sent, message in zip((ordinary, repeated), flow.read(2), strict=True):
        assert message.headers() == [*sent, ("field", b"a\0b"), ("copy", number)]
    assert flow.read(1, flow.failure)[0].headers()[:2] == failing


def test_a_worker_with_no_redis_gives_the_same(new_flow):
    rules = {
        "dialect": "nifi",  # which lets a copy of bytes that are not text pass
        "set": {"saw": "${r}/${fileSize}/${kafka.offset}/${entryDate}", "x": "${n:repeat(${n})}"},
        "delete": "tmp",
        "rules": [
            {"name": "key", "when": "${n:ge(2)}", "set": {"kafka.key": "${kafka.key}!"}},
            {"name": "event", "when": "${n:ge(3)}", "set": {"alternate.identifier": "n:${n}"}},
        ],
    }
    shapes = [[], [("tmp", None), ("bin", b"\xff")], [("r", b"1"), ("r", b"\xff")]]
    shapes.append([("update-attribute.attempt", b"1")])
    sent = [
        {"key": b"k", "value": value, "timestamp": 5, "headers": [("n", n), *headers]}
        for n in ("1", "2", "3", "-1")
        for headers in shapes
        for value in (None, b"abc")
    ]

    def published(flow):
        flow.send(sent)
        worker = flow.start(rules)
        worker.wait_until(lambda: worker.metric("records_total") == len(sent))
        failed = [(m.key(), m.value(), m.headers()[:-7]) for m in flow.read(8, flow.failure)]
        good = [(m.key(), m.value(), m.timestamp(), m.headers()) for m in flow.read(32)]
        totals = [worker.metric("flowfiles_total", relationship=r) for r in ("success", "failure")]
        return good, failed, totals, len(flow.read(8, flow.provenance))

    lasting = {"retention.ms": "-1"}
    assert published(new_flow(config=lasting, redis=None)) == published(new_flow(config=lasting))


def test_a_worker_with_no_redis_fails_a_record_that_it_cannot_publish(new_flow):
    for spoil in (
        lambda flow: flow.send([flowfile(n=5000)]),
        lambda flow: produce_raw(flow, b"k", b"body", b"\xff"),
    ):
        flow = new_flow(redis=None)
        flow.kafka.create_topic(flow.success, config=SMALL)
        flow.send([flowfile(n=1)])
        spoil(flow)
        flow.send([flowfile(n=2)])
        flow.start({"set": {"pad": GROWING["set"]["pad"]}})
        flow.wait_drained()
        assert (counts(flow.read(2), "n"), len(flow.read(1, flow.failure))) == ([1, 2], 1)


def test_headers_with_special_names(flow):
    flow.start(
        {
            "set": {
                "saw": "${uuid} ${fileSize} ${kafka.offset} ${kafka.key}",
                "n": "${n:repeat(${n})}",
            }
        }
    )
    forged = {
        "update-attribute.topic": "x",
        "update-attribute.offset": 9,
        "update-attribute.attempt": "many",
    }
    named = {"uuid": "u", "fileSize": 5, "kafka.key": "other"}
    flow.send([flowfile(b"", b"k", n=1, **named, **forged), flowfile(n=-1, **forged)])
    [good] = flow.read(1)
    assert attributes(good) == {
        "n": "1",
        "uuid": "u",
        "fileSize": "5",
        "kafka.key": "other",
        "saw": "u 5 0 k",
    }
    assert good.key() == b"k"
    [failed] = flow.read(1, flow.failure)
    assert failed.headers()[:4] == [
        ("n", b"-1"),
        *((k, str(v).encode()) for k, v in forged.items()),
    ]
    assert attributes(failed)["update-attribute.offset"] == "1"


def test_setting_kafka_key_re_keys_as_java_clients_partition(new_flow):
    flow = new_flow(8)
    flow.start({"set": {"kafka.key": "${customer}"}})
    flow.send(flowfile(key=str(n), customer="foobar") for n in range(20))
    # Kafka's murmur2 of "foobar" is -790332482.
    placed = {(m.key(), m.partition(), tuple(attributes(m))) for m in flow.read(20)}
    assert placed == {(b"foobar", (-790332482 & 0x7FFFFFFF) % 8, ("customer",))}


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def produce_raw(flow, key, value, header_name):
    """No client here sends such a header name, so this speaks Produce v3 itself."""

    def sized(data):
        return bytes([2 * len(data)]) + data

    record = sized(b"\0\0\0" + sized(key) + sized(value) + b"\2" + sized(header_name) + sized(b"v"))
    checked = struct.pack(">hiqqqhii", 0, 0, 1000, 1000, -1, -1, -1, 1) + record
    rest = struct.pack(">ibI", -1, 2, crc32c(checked)) + checked
    batch = struct.pack(">qi", 0, len(rest)) + rest
    topic = flow.input.encode()
    request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, -1, 30_000, 1, len(topic)) + topic
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    host, port = flow.bootstrap.rsplit(":", 1)
    with socket.create_connection((host, int(port)), 30) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        connection.recv(1)


def test_a_header_name_that_is_not_utf8(flow):
    flow.send([flowfile()])
    produce_raw(flow, b"k", b"body", b"\xff\xfe")
    flow.send([flowfile()])
    flow.start(COUNTING)
    flow.assert_counted_once(2)
    [failed] = flow.read(1, flow.failure)
    headers = attributes(failed)
    assert (failed.key(), failed.value()) == (b"k", b"body")
    assert (headers["update-attribute.offset"], headers["update-attribute.pointer"]) == (
        "1",
        "true",
    )
    assert "not UTF-8" in headers["update-attribute.reason"]


def test_outputs_wait_their_turn_when_the_producers_queue_is_full(new_flow):
    flow = new_flow(redis=None)
    flow.send(flowfile(n=n) for n in range(300))
    flow.start({"set": {"seen": "yes"}}, kafka={"queue.buffering.max.messages": 7, "linger.ms": 1})
    flow.wait_drained()
    assert [int(attributes(message)["n"]) for message in flow.read(300)] == list(range(300))


def test_input_written_in_transactions(flow):
    producer = Producer(flow.kafka.config({"transactional.id": unique()}))
    producer.init_transactions(30)
    for n, end in enumerate(("commit", "abort", "commit")):
        producer.begin_transaction()
        producer.produce(flow.input, **flowfile(n=n))
        producer.flush(30)
        getattr(producer, f"{end}_transaction")(30)
    worker = flow.start(COUNTING)
    flow.assert_counted_once(2)
    assert counts(flow.read(2), "n") == [0, 2]
    worker.wait_until(
        lambda: (
            f'topic="{flow.input}"}} 0.0' in worker.get("/metrics")[1].split("attribute_lag", 1)[1]
        )
    )


def test_compacted_input_with_gaps_and_a_compacted_success_topic(new_flow):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    flow = new_flow(config=eager)
    flow.send(flowfile(b"v", key) for key in "abab")

    def compacted():
        flow.send([flowfile(b"v", unique())])
        return flow.read(0, flow.input)[0].offset() == 2

    wait_until(compacted, "the cleaner")
    flow.kafka.create_topic(flow.success, config={"cleanup.policy": "compact"})
    flow.start(COUNTING)
    flow.assert_counted_once(len(flow.read(0, flow.input)))


def test_a_compacted_success_topic_takes_no_record_without_a_key(flow):
    flow.kafka.create_topic(flow.success, config={"cleanup.policy": "compact"})
    flow.start(COUNTING)
    flow.send([flowfile(), flowfile(key=b"k")])
    flow.assert_counted_once(1)
    assert "no key" in attributes(flow.read(1, flow.failure)[0])["update-attribute.reason"]


def test_a_record_that_outgrows_the_limit_fails_uncounted(flow):
    flow.kafka.create_topic(flow.success, config=SMALL)
    bare = (
        Output(
            "", "", None, b"", {"n": b"1000", "theCount": b"1", "pad": b"x" * 1000}
        ).size_on_wire()
        - 1000
    )
    flow.start(GROWING)
    flow.send(flowfile(n=n) for n in (2000 - bare, 2001 - bare, *[1000] * 20))
    flow.assert_counted_once(21)
    [failed] = flow.read(1, flow.failure)
    assert attributes(failed)["update-attribute.reason"].startswith(
        "the record would be 2,001 bytes"
    )


def test_a_record_that_the_broker_refuses_is_not_counted(lasting_flow):
    flow = lasting_flow
    flow.start(COUNTING).wait_ready()  # so it does not know of the limit
    set_config(flow, flow.success, "message.timestamp.before.max.ms", "86400000")
    flow.send({**flowfile(n=n), "timestamp": 5 if n == 6 else 0} for n in range(1, 11))
    flow.assert_counted_once(9)
    [failed] = flow.read(1, flow.failure)
    assert "imestamp" in attributes(failed)["update-attribute.reason"]
    assert attributes(failed)["n"] == "6"


def test_too_large_for_the_failure_topic_leaves_a_pointer(flow):
    flow.kafka.create_topic(flow.failure, config=SMALL)
    flow.start(GROWING)
    flow.send([flowfile(b"x" * 1900, n=-1), flowfile(n=1)])
    flow.assert_counted_once(1)
    [pointer] = flow.read(1, flow.failure)
    headers = attributes(pointer)
    assert (pointer.value(), headers["update-attribute.offset"]) == (b"", "0")
    assert "repeat" in headers["update-attribute.reason"]


def test_too_large_for_set_state_fail_is_retried_in_place(proxied_flow):
    flow, trap = proxied_flow, proxied_flow.trap_write()
    flow.kafka.create_topic(flow.looped, config=SMALL)
    flow.start(COUNTING, redis={"retries": 0})
    flow.send([flowfile(b"x" * 1900)])
    flow.collide(trap)
    flow.assert_counted_once(1)
    assert flow.read(0, flow.looped) == flow.read(0, flow.failure) == []


def test_a_refused_pointer_pauses_its_partition_alone(new_flow):
    flow = new_flow(2)
    flow.kafka.create_topic(flow.failure, config={"max.message.bytes": "100"})
    flow.send([flowfile(partition=0, n=n) for n in (1, -1, 2)])
    worker = flow.start(GROWING)
    worker.wait_for_log(f"{flow.input}[0] is paused at offset 1")
    worker.wait_until(lambda: worker.metric("partitions_blocked") == 1)
    flow.send([flowfile(partition=1, n=3)])
    assert counts(flow.read(2), "n") == [1, 3]

    set_config(flow, flow.failure, "max.message.bytes", "100000")
    flow.assert_counted_once(3)
    assert len(flow.read(1, flow.failure)) == 1
    worker.wait_until(lambda: worker.metric("partitions_blocked") == 0)
