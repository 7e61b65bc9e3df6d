"""Keys and headers that are not text, and the state keys that are made from them."""

import base64
import itertools

import pytest

from tests.pipeline.rig import message, pipeline, published, run
from worker import ExpressionError, FlowFile, Processor

COUNT = {"n": "${getStateValue('n'):plus(1)}"}
REASON = "update-attribute.reason"
REAL = "\ufffd".encode()


def keyed(key, **more):
    return {"name": "count", "state": {"initial": "0", "key": key}, "set": COUNT, **more}


@pytest.fixture(params=["generated", "general"])
def through(request):
    def outputs(rules, *messages, stored=None, **read):
        built = pipeline(rules, read=read)
        if request.param == "general":
            built.compiled = None
        numbered = [message(offset=n, **fields) for n, fields in enumerate(messages)]
        return published(run(built, *numbered, stored=stored))

    return outputs


def counts(outputs):
    return [h.get("n") or h["update-attribute.reason"].decode() for _, h, _ in outputs]


@pytest.mark.parametrize(
    ("kind", "key", "text"),
    [
        ("hex", b"\x00\xc8", b"00c8"),
        ("int", b"\xff\xff\xff\xfe", b"-2"),
        ("long", (200).to_bytes(8), b"200"),
        ("long", None, b""),
    ],
)
def test_a_key_reads_as_the_settings_say(through, kind, key, text):
    assert through({"set": {"k": "${kafka.key}"}}, {"key": key}, key=kind)[0][1] == {"k": text}


def test_a_key_of_another_length_fails_only_if_it_is_read(through):
    (reason,) = counts(through(keyed("${kafka.key}"), {"key": b"abc"}, key="long"))
    assert "read.key is long, which has 8 bytes, and this key has 3" in reason
    assert through({"set": {"a": "b"}}, {"key": b"abc"}, key="long")[0][0] == "in.success"


def test_a_key_that_a_rule_wrote_is_text(through):
    steps = [{"name": "a", "set": {"kafka.key": "k${kafka.key}"}}]
    steps += [{"name": "b", "set": {"seen": "${kafka.key}"}}]
    assert through({"steps": steps}, {"key": b"\xff"}, key="hex")[0][1] == {"seen": b"kff"}


@pytest.mark.parametrize(
    ("more", "leaves"),
    [
        ({}, {"trace": b"\xff\x01"}),
        ({"any": "${anyMatchingAttribute('t.*'):equals('ff01')}"}, {"trace": b"\xff\x01"}),
        ({"trace": "${trace}"}, {"trace": b"ff01"}),
    ],
)
def test_a_hex_header_leaves_as_it_came_unless_it_is_set(through, more, leaves):
    rules = {"set": {"seen": "${trace}/${retrace}", **more}}
    headers = [("trace", b"\xff\x01"), ("retrace", b"x")]
    ((_, found, _),) = through(rules, {"headers": headers}, hex_headers="trace.*")
    assert found.pop("any", b"true") == b"true"
    assert found == {"retrace": b"x", "seen": b"ff01/x", **leaves}


def in_json(data):
    return {"value": b'{"id": "%s"}' % data}


SOURCES = {
    "key": (keyed("${kafka.key}"), lambda data: {"key": data}),
    "hashed": (keyed("${kafka.key:hash('MD5')}"), lambda data: {"key": data}),
    "header": (keyed("${id}"), lambda data: {"headers": [("id", data)]}),
    "content": (keyed("${content()}"), lambda data: {"value": data}),
    "path": (keyed("${content():jsonPath('$.id')}"), in_json),
    "extracted": (keyed("${id}", extract={"id": "$.id"}), in_json),
    "base64": (keyed("${id:base64Decode()}"), lambda d: {"headers": [("id", base64.b64encode(d))]}),
    "url": (
        keyed("${id:urlDecode()}"),
        lambda d: {"headers": [("id", b"%" + d.hex("%").encode())]},
    ),
    "earlier step": (
        {"steps": [{"name": "a", "set": {"b": "${id:urlEncode()}"}}, keyed("${b}")]},
        lambda data: {"headers": [("id", data)]},
    ),
    "by chance": (keyed("${kafka.key}${random():mod(1)}"), lambda data: {"key": data}),
}


@pytest.mark.parametrize("source", SOURCES)
def test_different_bytes_never_share_a_state(through, source):
    rules, within = SOURCES[source]
    if source in ("extracted", "base64", "url"):  # the strict dialect fails these sooner
        rules = {"dialect": "nifi", **rules}
    sent = [REAL, b"\xc8", b"\xc9", REAL + b"\xc8", REAL, b"a"]
    first, *lossy, second, other = counts(through(rules, *map(within, sent)))
    assert (first, second, other) == (b"1", b"2", b"1")
    assert all("state key: it is made from bytes that are not UTF-8" in r for r in lossy)
    assert "read.key" in lossy[0]


RESULTS = {
    "the attribute 'a'": {"set": {"a": "${id}"}},
    "the attribute 'of key'": {"set": {"of key": "${kafka.key:base64Encode()}"}},
    "the attribute 'of content'": {"set": {"of content": "${content():toUpper()}"}},
    "the attribute 'salted'": {"set": {"salted": "${id:append(${UUID()}):hash('MD5')}"}},
    "the new key": {"set": {"kafka.key": "${kafka.key:hash('MD5')}"}},
    "the new content": {"json": {"root": {}, "set": {"$.id": "${id}"}}},
    "the variable 'last'": {"state": {"initial": ""}, "set": {"last": "${id}"}, "to": "drop"},
}


def holding(data):
    return {"key": data, "value": data, "headers": [("id", data)]}


@pytest.mark.parametrize("what", RESULTS)
def test_nothing_is_published_or_stored_that_depends_on_lost_bytes(through, what):
    sent = map(holding, [REAL, b"\xc8", b"a"])
    failed = [h for topic, h, _ in through(RESULTS[what], *sent) if topic == "in.failure"]
    assert [headers["id"] for headers in failed] == [b"\xc8"]
    assert f"{what} is made from bytes that are not UTF-8".encode() in failed[0][REASON]
    lenient = through({"dialect": "nifi", **RESULTS[what]}, holding(b"\xc8"))
    assert "in.failure" not in [topic for topic, _, _ in lenient]


@pytest.mark.parametrize(
    "rules",
    [
        {"set": {"a": "${id:notNull()}/${kafka.key:isEmpty()}/${content():contains('x')}"}},
        {"set": {"a": "${id:replaceAll('[^ -~]', '')}${UUID()}${now():toNumber()}${nextInt()}"}},
        {"temporary": ["a"], "set": {"a": "${id}"}},
        {"set": {"a": "${id:plus(1)}"}, "on_failure": {"to": "success", "reason": "why"}},
        {
            "steps": [
                {"name": "a", "extract_text": "(?<a>.+)", "on_failure": "b", "to": "success"},
                {"name": "b", "set": {"odd": "yes"}},
            ]
        },
    ],
)
def test_lost_bytes_do_no_harm_where_no_result_depends_on_them(through, rules):
    [(topic, headers, value)] = through(rules, holding(b"x\xc8"))
    assert (topic, headers["id"], value) == ("in.success", b"x\xc8", b"x\xc8")


def test_a_result_that_holds_the_time_too_fails_however_fast_the_clock_runs():
    rules = {"set": {"a": "${content():append(${now():toNumber()}):hash('MD5')}"}}
    with pytest.raises(ExpressionError, match="the attribute 'a' is made from bytes"):
        Processor(rules, clock=itertools.count(step=10**6).__next__).process(FlowFile({}, b"\xc8"))


def test_a_record_that_ends_a_silence_is_checked_like_any_other(through):
    state = {"initial": "", "time": "${at}", "idle": {"after": "1s", "to": "drop"}}
    sent = [{"headers": [("at", at), ("id", id)]} for at, id in [(b"1", b"a"), (b"9000", b"\xc8")]]
    outputs = through({"state": state, "set": {"a": "${id}"}}, *sent)
    assert [topic for topic, _, _ in outputs] == ["in.success", "in.failure"]


def test_chance_is_not_taken_for_lost_bytes(through):
    first = {"name": "a", "set": {"id": "${UUID()}", "size": "${id:length()}"}}
    last = {"name": "c", "set": {"coin": "${random():mod(2)}"}}
    outputs = through({"steps": [first, keyed("k"), last]}, *[holding(b"\xc8")] * 60)
    assert {topic for topic, _, _ in outputs} == {"in.success"}


def test_a_record_with_a_binary_uuid_is_cloned(through):
    outputs = through({"outputs": "b", "to": ["success", "b"]}, {"headers": [("uuid", b"\xc8")]})
    assert [topic for topic, _, _ in outputs] == ["in.success", "in.b"]


@pytest.mark.parametrize(
    ("value", "answer"),
    [
        ("${kafka.key:isNull():or(${content():isEmpty()})}", b"false"),
        ("${kafka.key:startsWith('x'):ifElse('yes', 'no')}", b"yes"),
        ("${content():contains('\ufffd')}", b"true"),
        ("".join(f"${{h{n}}}" for n in range(30)), b"0"),
    ],
)
def test_bytes_that_are_only_compared_or_passed_on_stay_in_the_generated_loop(value, answer):
    sent = message([("h0", b"0"), ("trace", b"\xc8")], b"x\xc8", b"x\xc8")
    results = run(pipeline({"set": {"a": value}}), sent)
    assert (published(results)[0][1]["a"], results.runs[0].left_loop) == (answer, [])


def test_text_that_is_cut_inside_an_emoji_passes(through):
    [(topic, headers, _)] = through(
        {"set": {"a": "${id:substring(0, 2)}"}}, holding("x😀".encode())
    )
    assert (topic, headers["a"]) == ("in.success", b"x?")


def test_the_processor_refuses_such_a_result_too():
    with pytest.raises(ExpressionError, match="the attribute 'a' is made from bytes"):
        Processor({"set": {"a": "${content():toUpper()}"}}).process(FlowFile({}, b"\xc8"))


def test_half_a_surrogate_pair_does_not_share_the_question_mark(through):
    rules, _ = SOURCES["extracted"]
    mark, half = counts(through(rules, in_json(b"?"), in_json(rb"\ud800")))
    assert mark == b"1"
    assert "not UTF-8" in half


def test_other_damage_in_the_record_leaves_a_sound_key_and_its_stored_state_alone(through):
    rules = keyed("${id}", dialect="nifi", extract={"id": "$.id", "note": "$.note"})
    damaged = {"value": b'{"id": "%s", "note": "caf\xe9"}' % REAL}
    stored = {("count", "\ufffd"): {"n": "41"}}
    assert counts(through(rules, damaged, damaged, stored=stored)) == [b"42", b"43"]


def test_a_key_that_is_new_each_time_is_not_taken_for_a_damaged_one(through):
    rules = keyed("${UUID()}", dialect="nifi", extract={"id": "$.id"})
    assert counts(through(rules, in_json(b"\xff"))) == [b"1"]


def test_binary_keys_count_apart_once_they_are_named(through):
    sent = [{"key": n.to_bytes(8)} for n in (200, 201, 202, 200)]
    assert counts(through(keyed("${kafka.key}"), *sent, key="long")) == [b"1", b"1", b"1", b"2"]


def test_the_processor_refuses_such_a_key_too():
    processor = Processor(keyed("${content():toUpper()}"))
    with pytest.raises(ExpressionError, match="not UTF-8"):
        processor.process(FlowFile({}, b"\xc8"))
    processor.process(FlowFile({}, REAL))
    assert processor.state == {"count": {"\ufffd": {"n": "1"}}}


@pytest.mark.parametrize(
    "rules", [{"extract": {"a": "$.a"}}, {"set": {"a": "${content():jsonPath('$.a')}"}}]
)
def test_a_framed_value_that_is_read_as_json_points_at_the_setting(through, rules):
    assert "read.value: registry" in counts(through(rules, {"value": b"\0\0\0\0\7\x04eu"}))[0]
