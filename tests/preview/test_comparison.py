"""`diff` on saved records, which needs no server."""

import base64
import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.service.flow import COUNTING
from worker.el.functions import FUNCTIONS
from worker.preview.chance import Chance
from worker.preview.excerpts import excerpts, first_json_difference

TAG = {"set": {"tag": "a"}}
KEYED = {**COUNTING, "state": {"initial": "0", "key": "${c}"}}
FRAMED = {"read": {"value": "registry"}, "registry": {"url": "http://127.0.0.1:1"}}


def rule(name, when="${literal(true)}", **more):
    return {"name": name, "when": when, **more}


@pytest.fixture
def compare(offline, tmp_path):
    def run(before, after, lines, *options, form="json", **settings):
        saved = tmp_path / "saved.jsonl"
        saved.write_text("".join(json.dumps(line) + "\n" for line in lines))
        result = offline(before, **settings).diff(after, saved, "--format", form, *options)
        if form != "json":
            return result.out
        assert result.out, result.err
        found = json.loads(result.out)
        assert result.status == found["differs"]
        return found

    return run


def numbered(total):
    return [{"n": n, "c": n % 3} for n in range(total)]


def rows(found, part, *members):
    return [tuple(row[member] for member in members) for row in found[part]]


def test_failures_come_first_then_drops_then_other_moves(compare):
    moves = [
        rule("Far", "${n:ge(4)}", to="far"),
        rule("Gone", "${n:in('2', '3')}", to="drop"),
        rule("Bad", "${n:equals('1')}", to="failure"),
        rule("Idle", "${n:equals('x')}"),
    ]
    after = {**TAG, "outputs": ["far"], "match_attribute": "", "rules": moves}
    found = compare({**TAG, "match_attribute": "", "rules": [rule("Old")]}, after, numbered(10))
    counts = [found[name] for name in ("records", "changed", "newly_failed", "newly_dropped")]
    assert counts == [10, 9, 1, 2]
    assert rows(found, "destinations", "before", "after", "records", "examples") == [
        ("success", "failure", 1, ["0:2"]),
        ("success", "drop", 2, ["0:3", "0:4"]),
        ("success", "far", 6, ["0:5", "0:6", "0:7"]),
    ]
    assert rows(found, "failures", "reason", "records") == [("Bad", 1)]
    assert rows(found, "rules", "rule", "before", "after") == [
        *(("Far", None, 6), ("Gone", None, 2), ("Bad", None, 1)),
        *(("Idle", None, 0), ("Old", 10, None)),
    ]
    assert found["values"] == []


@pytest.mark.parametrize("form", ["headers", "json", "flowfile-v3"])
def test_attributes_key_content_and_events_in_every_format(compare, form):
    values = {"tag": "b", "kafka.key": "k", "alternate.identifier": "urn:x"}
    after = {"set": values, "delete": "n", "content": "${content():jsonPathDelete('$.card')}"}
    lines = [{"attributes": {"n": "1", "kept": "é"}, "content": '{"a": 1, "card": [7]}'}] * 2
    found = compare(TAG, after, lines, format=form)
    assert {
        (row["kind"], row["name"], row["records"], e["path"], e["before"], e["after"])
        for row in found["values"]
        for [e] in [row["examples"]]
    } == {
        ("attribute", "tag", 2, None, "a", "b"),
        ("attribute", "n", 2, None, "1", None),
        ("attribute", "alternate.identifier", 2, None, None, "urn:x"),
        ("key", "", 2, None, None, "k"),
        ("content", "", 2, "$.card", "[7]", None),
        ("provenance", "", 2, None, None, "urn:x (step main)"),
    }


def test_the_same_effect_written_differently_is_no_difference(compare):
    before = {"set": {"a": "1", "b": "${n}"}}
    after = {
        "steps": [
            {"name": "x", "set": {"b": "${n}", "n": "${n}"}},
            {"name": "y", "set": {"a": "1"}},
        ]
    }
    assert not compare(before, after, numbered(3), trace=True)["differs"]


def test_clones_and_computed_topics_are_destinations(compare):
    before = {"outputs": ["by"], "to": "by", "set": {"t": "a"}}
    after = {"outputs": ["by"], "to": ["success", "by"], "set": {"t": "b"}}
    topics = {"input": "in", "outputs": {"by": "to.${t}"}}
    found = compare(before, after, numbered(1), topics=topics)
    assert rows(found, "destinations", "before", "after") == [("by (to.a)", "by (to.b) + success")]
    assert rows(found, "values", "name", "records") == [("t", 1)]


def test_a_record_that_fails_on_both_sides_differs_only_by_its_reason(compare):
    failing = {"rules": [rule("One", to="failure")]}
    assert not compare(failing, failing, numbered(2))["differs"]
    found = compare(failing, {"rules": [rule("Two", to="failure")]}, numbered(2))
    assert (found["changed"], found["newly_failed"], found["destinations"]) == (2, 0, [])


def test_records_that_both_sides_fail_are_pointed_out(compare):
    failing = {"rules": [rule("Odd", "${n:mod(2):equals(1)}", to="failure")]}
    assert compare(failing, failing, numbered(5))["still_failing"] == 2
    told = compare(failing, failing, numbered(5), form="text")
    assert "Both fail 2 records, such as 0:2: Odd" in told


def test_a_saved_value_of_json_schema_that_is_no_json_fails_alone(compare):
    values = [b'{"a": 1}', b'{"a":']
    lines = [
        {"attributes": {}, "content": v.decode(), "kafka": {"value_base64": framed.decode()}}
        for v in values
        for framed in [base64.b64encode((7).to_bytes(5) + v)]
    ]
    found = compare(TAG, {"extract": {"tag": "$.a"}}, lines, **FRAMED)
    assert (found["changed"], found["newly_failed"]) == (2, 1)


def test_time_and_chance_make_no_difference_even_beside_new_calls(compare):
    calls = ["now():toNumber()", "UUID()", "random()", "nextInt()", "math('random')"]
    calls += ["n:repeat(1, 1000)", "uuid", "entryDate"]
    values = {f"v{n}": f"${{{call}}}" for n, call in enumerate(calls)}
    found = compare(
        {"set": values}, {"set": {"new": "".join(values.values()), **values}}, numbered(600)
    )
    assert rows(found, "values", "name", "records") == [("new", 600)]
    assert len(found["values"][0]["examples"]) == 3


def test_every_function_that_varies_has_a_stand_in():
    varying = {name for name, function in FUNCTIONS.items() if not function.pure}
    same_on_both_sides = {"now", "hostname", "ip", "thread", "math", "lookup"}
    assert varying - Chance().stand_ins.keys() == same_on_both_sides


def test_each_side_counts_for_itself_from_an_export(compare, tmp_path):
    export = tmp_path / "state.jsonl"
    export.write_text('{"state": "main", "key": "1", "variables": {"theCount": 100}}\n')
    assert not compare(KEYED, KEYED, numbered(1200), "--state", export)["differs"]
    after = {**KEYED, "set": {"theCount": "${getStateValue('theCount'):plus(${c})}"}}
    found = compare(KEYED, after, numbered(1200), "--state", export)
    assert found["state_from"] == f"the state in {export}"
    [state] = found["states"]
    assert (state["written"], state["different"], found["changed"]) == (3, 2, 800)
    assert rows(state, "examples", "key", "before", "after") == [
        ("0", "400", "0"),
        ("2", "400", "800"),
    ]


def test_an_export_that_neither_side_reads_is_warned_of(offline, tmp_path):
    slots = [("main", "1"), ("main", None), ("Main", "1"), ("Main", "2")]
    lines = (json.dumps({"state": name, "key": key, "variables": {}}) for name, key in slots)
    (export := tmp_path / "state.jsonl").write_text("\n".join(lines))
    (saved := tmp_path / "saved.jsonl").write_text('{"c": 1}')
    told = offline(TAG).diff(KEYED, saved, "--state", export).err
    assert re.findall(r"warning: (\d) keys? left out", told) == ["2", "1"]


def test_a_state_that_would_start_afresh_is_a_difference_by_itself(compare):
    found = compare(COUNTING, {**COUNTING, "name": "renamed"}, numbered(2))
    assert (found["changed"], found["differs"]) == (0, True)
    assert "a worker refuses these rules" in found["states"][0]["warnings"][0]
    assert "starts afresh" in found["states"][1]["warnings"][0]


def test_a_result_that_a_topic_would_refuse_newly_fails(compare):
    found = compare(TAG, {"set": {"tag": "${n:repeat(2000000)}"}}, numbered(1))
    assert "takes 1,048,588" in found["failures"][0]["reason"]


HOSTILE = "\x1b[2J`a`|\\|<b>@ada\n[x](y) [red]"


def test_text_from_records_stays_text(compare):
    after = {"set": {"tag": "${n}"}, "delete": "(?s)\\x1b.*"}
    lines = [{"n": HOSTILE, HOSTILE: "``"}]
    shown = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")
    text = compare(TAG, after, lines, form="text")
    assert text.count(shown) == 2 and "\x1b" not in text
    markdown = compare(TAG, after, lines, "--values", form="markdown")
    page = MarkdownIt("commonmark").enable("table").parse(markdown)
    parts = [part for token in page for part in token.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert [part.content for part in parts if part.type == "code_inline"].count(shown) == 2


def test_records_that_split_into_different_numbers_share_a_row(compare):
    lines = [{"attributes": {}, "content": {"a": [7] * size}} for size in (2, 5, 0, 11, 1)]
    found = compare(TAG, {**TAG, "split": "$.a"}, lines)
    assert (found["changed"], found["newly_dropped"]) == (5, 1)
    assert rows(found, "destinations", "before", "after", "records") == [
        ("success", "drop", 1),
        ("success", "success x2-11", 3),
    ]
    assert not compare({"split": "$.a"}, {"split": "$.a[*]"}, lines)["differs"]


def test_a_change_in_only_the_last_piece_of_a_split_shows(compare):
    def marking(price):
        mark = rule("Dear", f"${{content():jsonPath('$.p'):gt({price})}}", json={"remove": ["$.p"]})
        steps = [{"name": "a", "split": "$"}, {"name": "b", "match_attribute": "", "rules": [mark]}]
        return {"steps": steps}

    lines = [{"attributes": {}, "content": [{"p": 1}, {"p": 2}, {"p": 9}]}]
    [value] = compare(marking(10), marking(5), lines)["values"]
    assert value["examples"] == [{"at": "0:1", "before": "9", "after": None, "path": "$.p"}]


@pytest.mark.parametrize("form", ["headers", "json"])
def test_a_tombstone_differs_from_an_empty_value(compare, form):
    lines = [{"attributes": {}, "content": "", "kafka": {"key": "k"}}]
    [value] = compare(TAG, {**TAG, "tombstone": True}, lines, format=form)["values"][-1:]
    [example] = value["examples"]
    assert (value["kind"], example["before"], example["after"]) == ("tombstone", "no", "yes")


def test_a_new_timestamp_is_a_change(compare):
    place = {"topic": "in", "partition": 0, "offset": 3, "timestamp": 1_700_000_000_000}
    lines = [{"attributes": {"at": "1700000000001"}, "content": "", "kafka": place}]
    found = compare(TAG, {"set": {"tag": "a", "kafka.timestamp": "${at}"}}, lines)
    [value] = found["values"]
    [example] = value["examples"]
    assert (found["changed"], value["kind"]) == (1, "timestamp")
    assert example["before"] == "2023-11-14 22:13:20.000 UTC"
    assert example["after"] == "2023-11-14 22:13:20.001 UTC"


def test_temporary_attributes_are_no_change(compare):
    after = {"temporary": ["x"], "set": {"tag": "a", "x": "1"}}
    assert not compare(TAG, after, numbered(2))["differs"]


def test_markdown_quotes_no_record_unless_asked(compare):
    def rules(step, value, *more):
        count = {"n": f"${{getStateValue('n'):plus({step})}}", "tag": value}
        first = {"name": "count", "state": {"initial": "0", "key": "${who}"}, "set": count}
        check = {"name": "check", "set": {"at": "${old:toDate('yyyy'):toNumber()}"}}
        return {"outputs": ["far"], "steps": [first, check, *more]}

    last = {
        "name": "last",
        "set": {"kafka.key": "${who}", "at": "${new:toDate('yyyy'):toNumber()}"},
        "content": "${content():jsonPathDelete('$.by.*')}",
        "to": "far",
    }
    lines = [
        {"attributes": {"who": "PRIVATE1"}, "content": {"by": {"PRIVATE2": "PRIVATE3"}}},
        {"who": "a", "old": "PRIVATE4"},
        {"who": "a", "new": "PRIVATE5"},
    ]
    sides = rules(1, "a"), rules(2, "${who}", last), lines
    topics = {"input": "in", "outputs": {"far": "far.${who}"}}
    shown = compare(*sides, "--values", form="markdown", topics=topics)
    assert all(f"PRIVATE{number}" in shown for number in range(1, 6))
    hidden = compare(*sides, form="markdown", topics=topics)
    assert "PRIVATE" not in hidden + str(compare(*sides, "--no-values", topics=topics))
    for words in (
        "| 1 | `tag` | `0:1` |",
        "(content)",
        "step 'last', set 'at'",
        "| `count` | `n` |",
    ):
        assert words in hidden


def test_secrets_stay_out_of_the_report(compare, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-" * 100)
    found = compare(TAG, {"set": {"tag": "x${TOKEN}"}}, numbered(1), environment=["TOKEN"])
    assert found["values"][0]["examples"][0]["after"] == "x***"


def test_the_rows_are_bounded_whatever_the_records_hold(compare):
    after = {"set": {"tag": "${n:prepend('x'):toDate('yyyy')}"}}
    found = compare(TAG, after, numbered(1100))
    assert len(found["failures"]) == 1001
    assert found["failures"][0]["reason"] == "(others)"


@pytest.mark.parametrize(
    ("after", "saved", "complaint"),
    [
        ({"sett": {}}, "{}", "unknown-key"),
        (TAG, "", "nothing was compared"),
        (TAG, "{}\n[1]", r"saved:2: .*not a JSON object"),
        (TAG, '{"attributes": {}, "kafka": {"offset": "x"}}', "kafka.*offset"),
        (TAG, None, "cannot read"),
    ],
)
def test_trouble_is_status_2(offline, tmp_path, after, saved, complaint):
    if saved is not None:
        (tmp_path / "saved").write_text(saved)
    result = offline(TAG).diff(after, tmp_path / "saved")
    assert (result.status, result.out) == (2, "")
    assert re.search(complaint, result.err)


def test_long_values_are_cut_around_their_difference():
    assert excerpts("a" * 99 + "b" * 9, "a" * 99 + "c", 6) == ("…aabbbb…", "…aac")
    assert first_json_difference('{"a b": [1, 2]}', '{"a b": [1]}') == ("$['a b'][1]", "2", None)
    assert first_json_difference('{"a": 1}', '{"a":1}') is first_json_difference("a", "b") is None


def test_rules_that_share_a_name_are_counted_apart(compare):
    twins = {"rules": [rule("Twin"), rule("Twin", "${n:equals('x')}"), rule("Twin", "${n:lt(1)}")]}
    assert rows(compare(twins, twins, numbered(3)), "rules", "rule", "after") == [
        ("Twin", 3),
        ("Twin (2)", 0),
        ("Twin (3)", 1),
    ]


def test_another_ttl_is_a_difference_though_no_key_expires(compare):
    after = {**KEYED, "state": {**KEYED["state"], "ttl": "90s"}}
    assert not compare(after, after, numbered(2))["differs"]
    found = compare(KEYED, after, numbered(2))
    assert (found["changed"], found["differs"]) == (0, True)
    assert found["states"][0]["warnings"] == [
        "the ttl of the state 'main' changes from none to 1m30s"
    ]


def test_a_key_or_value_that_would_leave_as_text_is_pointed_out(compare):
    settings = FRAMED | {"read": {"value": "registry", "key": "long"}}
    lines = [{"attributes": {}, "content": {"a": 1, "card": 7}, "kafka": {"key": "200"}}]
    after = {
        "set": {"tag": "a", "kafka.key": "user-${kafka.key}"},
        "content": "${content():jsonPathDelete('$.card')}",
    }
    found = compare(TAG, after, lines, **settings)
    assert {
        (row["kind"], row["name"], e["before"], e["after"])
        for row in found["values"]
        for e in row["examples"]
    } == {
        ("key", "", "200", "user-200"),
        ("content", "", "7", None),
        ("encoding", "key", "long", "text"),
        ("encoding", "content", "registry", "text"),
    }
    assert "(content encoding)" in compare(TAG, after, lines, form="text", **settings)
    also_text = compare(after, after | {"content": "x"}, lines, **settings)
    assert rows(also_text, "values", "kind") == [("content",)]


@pytest.mark.parametrize("to", ["success", ["success", "copy"]], ids=["alone", "cloned"])
def test_a_saved_value_has_the_size_that_it_had_on_kafka(compare, to):
    avro = base64.b64encode((7).to_bytes(5) + b"\4eu").decode()
    lines = [
        {"attributes": {}, "content": {"region": region}, "kafka": {"value_base64": avro}}
        for region in ("eu", "edited")
    ]
    before = {"outputs": ["copy"], "to": to, "extract": {"r": "$.region"}, **TAG}
    found = compare(before, before | {"set": {"tag": "${r}: ${fileSize}"}}, lines, **FRAMED)
    assert rows(found["values"][0], "examples", "after") == [("eu: 8",), ("edited: 8",)]
