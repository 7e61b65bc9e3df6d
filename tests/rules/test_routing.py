"""to, on_failure, use_first, match_attribute, extract, content and on_empty."""

import json

import pytest
import yaml

from worker import ConfigError, ExpressionError, FlowFile, Processor
from worker.check import compile_rules
from worker.el.documents import NIFI_JSON
from worker.rules import state_changes

MATCHED = "UpdateAttribute.matchedRule"
COUNT = "${getStateValue('n'):plus(1)}"


def rules(text):
    return Processor(yaml.safe_load(text))


def run(processor, content=b"", **attributes):
    outputs = processor.process(FlowFile(attributes, content))
    return [(output.to, output.attributes) for output in outputs]


def test_a_rules_to_replaces_its_steps_and_skips_the_steps_between():
    processor = rules("""
        outputs: [a, b]
        steps:
          - {name: one, to: a, match_attribute: "", rules: {name: r, when: "${go}", to: three}}
          - {name: two, set: {two: x}}
          - {name: three, set: {three: x}}
    """)
    assert run(processor) == [("a", {})]
    assert run(processor, go="true") == [("success", {"go": "true", "three": "x"})]


def test_under_use_original_the_last_rule_with_a_to_or_a_content_wins():
    processor = rules("""
        outputs: [a, b]
        policy: use_original
        rules: [{name: A, to: a, content: first}, {name: B, to: b, content: second}, {name: C}]
    """)
    [output] = processor.process(FlowFile())
    assert (output.to, output.content, output.attributes) == ("b", b"second", {MATCHED: "C"})


def test_use_first_does_not_try_later_rules():
    processor = rules("""
        policy: use_first
        match_attribute: why
        rules: [{name: A, when: "${n:lt(0)}"}, {name: B, when: "${n:repeat(${n}):notNull()}"}]
    """)
    assert run(processor, n="-1") == [("success", {"n": "-1", "why": "A"})]
    assert [rule.name for rule in processor.explain(FlowFile({"n": "-1"})).steps[0].rules] == ["A"]


def test_a_list_makes_clones_of_which_the_first_keeps_the_uuid_and_the_event():
    processor = rules(
        "{outputs: [a], to: [a, drop, success, a], set: {alternate.identifier: 'a:b'}}"
    )
    result = processor.explain(FlowFile({"uuid": "u"}))
    assert [output.to for output in result.outputs] == ["a", "success", "a"]
    uuids = [output.attributes["uuid"] for output in result.outputs + result.dropped]
    assert uuids[0] == "u" and len(set(uuids)) == 4
    assert [event.uuid for event in result.events] == ["u"]


def test_a_step_takes_flowfiles_in_the_order_in_which_they_were_sent():
    processor = rules(f"""
        steps:
          - {{name: fork, to: [detour, count]}}
          - {{name: detour, set: {{late: x}}}}
          - {{name: count, state: {{initial: 0}}, set: {{n: "{COUNT}"}}}}
    """)
    assert run(processor) == [("success", {"n": "1"}), ("success", {"late": "x", "n": "2"})]


def test_a_drop_counts_and_a_failure_does_not():
    processor = rules(f"""
        state: {{initial: 0}}
        set: {{n: "{COUNT}"}}
        to: drop
        rules: {{name: No good, when: "${{bad}}", to: [success, failure]}}
    """)
    assert run(processor) == []
    with pytest.raises(ExpressionError, match=r"^No good$"):
        run(processor, bad="true")
    assert processor.state == {"main": {None: {"n": "1"}}}


def test_on_failure_sends_the_flowfile_on_as_it_entered_and_leaves_the_steps_state():
    processor = rules(f"""
        outputs: [review]
        steps:
          - {{name: first, state: {{initial: 0}}, set: {{n: "{COUNT}"}}}}
          - name: second
            state: {{initial: 0}}
            extract: {{size: $.size}}
            set: {{n: "{COUNT}", pad: "${{n:repeat(${{size}})}}"}}
            on_failure: {{to: review, reason: why}}
    """)
    [(to, attributes)] = run(processor, b'{"size": -1}')
    assert attributes.pop("why").startswith("step 'second', set 'pad': ")
    assert (to, attributes) == ("review", {"n": "1"})
    assert [state[None]["n"] for state in processor.state.values()] == ["1", "0"]


def test_on_failure_does_not_catch_a_route_to_failure():
    with pytest.raises(ExpressionError, match=r"^main$"):
        run(rules("{to: failure, on_failure: drop}"))


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        ('"é"', {}, "é"),
        ('"\\ud83d"', {}, "?"),
        ("true", {}, "true"),
        ("12345678901234567890", {}, "12345678901234567890"),
        ("10000000.0", {}, "10000000.0"),
        ("0.10", {}, "0.10"),
        ("-0", {}, "-0"),
        ("null", {}, ""),
        ("null", {"null_as": "null"}, "null"),
        (None, {}, ""),
        (None, {"missing": "skip"}, "came in"),
        (None, {"missing": "fail"}, ExpressionError),
        ("[1]", {}, ExpressionError),
        ('[ {"a": 0.00015} ]', {"nested": "json"}, '[{"a":0.00015}]'),
    ],
)
def test_what_extract_gives(value, options, expected):
    processor = Processor({"extract": {"v": "$.v"}, "extract_options": options})
    content = (f'{{"v": {value}}}' if value else "{}").encode()
    if expected is ExpressionError:
        with pytest.raises(ExpressionError, match=r"step 'main', extract 'v': .*\$\.v"):
            run(processor, content)
    else:
        assert run(processor, content, v="came in") == [("success", {"v": expected})]


@pytest.mark.parametrize("content", [b"", b"pizza", b"null", b'{"v": 1'])
def test_extract_fails_on_content_that_is_not_json(content):
    with pytest.raises(ExpressionError, match="extract: the content is"):
        run(Processor({"extract": {"v": "$.v"}}), content)


def test_the_step_sees_what_it_extracts_and_does_not_store_it():
    processor = rules(f"""
        extract: {{who: $.who, tmp: $.tmp, kafka.key: $.who}}
        state: {{initial: 0, key: "${{who}}"}}
        set: {{n: "{COUNT}", saw: "${{tmp}}${{kafka.key}}"}}
        delete: tmp
    """)
    [output] = processor.process(FlowFile({}, b'{"who": "ada", "tmp": 7}'))
    assert (output.attributes, output.key) == ({"who": "ada", "n": "1", "saw": "7ada"}, b"ada")
    assert processor.state == {"main": {"ada": {"n": "1", "saw": "7ada"}}}


def test_the_content_is_parsed_once_however_many_paths_read_it(monkeypatch):
    parsed = []
    monkeypatch.setattr(NIFI_JSON, "_parse", lambda t, _: parsed.append(t) or json.loads(t))
    steps = [
        {"name": "a", "extract": {"a": "$.a", "b": "$.b"}},
        {"name": "b", "extract": {"c": "$.a"}, "set": {"d": "${content():jsonPath('$.b')}"}},
    ]
    run(Processor({"dialect": "nifi", "steps": steps}), b'{"a": "once", "b": "only"}')
    run(Processor({"set": {"a": "${fileSize}"}}), b'{"a": "never"}')
    assert parsed == ['{"a": "once", "b": "only"}']


@pytest.mark.parametrize("attributes", [{}, {"fileSize": "22"}])
def test_later_steps_see_the_new_content_and_its_size(attributes):
    processor = rules("""
        steps:
          - {content: "${content():jsonPathDelete('$.card')}", set: {was: "${fileSize}"}}
          - {name: look, extract: {card: $.card}, set: {now: "${fileSize}"}}
    """)
    [output] = processor.process(FlowFile(attributes, b'{"id": 1, "card": "x"}'))
    assert output.content == b'{"id":1}'
    assert [output.attributes[name] for name in ("was", "now", "card")] == ["22", "8", ""]


def test_a_bare_content_is_copied_byte_for_byte():
    old = b"\xef\xbb\xbf\xff"
    [output] = Processor({"content": "é${content()}${fileSize}${content()}"}).process(
        FlowFile({}, old)
    )
    assert output.content == "é".encode() + old + b"4" + old


@pytest.mark.parametrize(
    ("on_empty", "totals"),
    [("store", ["60", "", ""]), ("keep", ["60", "60", "560"]), ("fail", ["60", None, "560"])],
)
def test_on_empty(on_empty, totals):
    processor = Processor(
        {
            "state": {"initial": 0, "on_empty": on_empty},
            "set": {"spent": "${getStateValue('spent'):plus(${amount})}"},
        }
    )
    results = [processor.explain(FlowFile(a)) for a in ({"amount": "60"}, {}, {"amount": "500"})]
    assert [None if r.error else r.outputs[0].attributes["spent"] for r in results] == totals


def test_a_step_may_be_called_drop_until_a_to_could_mean_it():
    steps = [{"name": "first"}, {"name": "drop", "set": {"a": "1"}}, {"name": "success"}]
    assert run(Processor({"steps": steps})) == [("success", {"a": "1"})]
    steps[0]["to"] = "drop"
    with pytest.raises(ConfigError, match="ambiguous-destination"):
        Processor({"steps": steps})


def stateful(name, variable="n", /, **state):
    total = f"${{getStateValue('{variable}'):plus(1)}}"
    return {"name": name, "state": {"initial": 0, **state}, "set": {variable: total}}


def only(name, attribute):
    return {**stateful(name), "rules": {"name": "r", "when": f"${{{attribute}}}"}}


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ([stateful("a")], [stateful("a", "m")], []),
        ([stateful("a")], [stateful("b")], ["orphaned", "afresh"]),
        ([stateful("a")], [{**stateful("b"), "state": {"initial": 0, "name": "a"}}], []),
        ([stateful("a", key="${x}")], [stateful("a", key="${ 'x' }")], []),
        ([stateful("a", key="${x}")], [stateful("a")], ["rekeyed"]),
        ([stateful("a", key="#{p}")], [stateful("a", key="#{p}")], ["rekeyed"]),
        ([stateful("a")], [stateful("b"), stateful("a", "m")], ["taken-over", "afresh"]),
        ([only("a", "x"), only("b", "y")], [only("b", "x"), only("a", "y")], ["taken-over"] * 2),
        ([stateful("a"), stateful("b")], [stateful("a", "m"), stateful("b")], []),
        ([stateful("a")], [stateful("b"), stateful("a", "m", name="a")], ["afresh"]),
    ],
)
def test_what_new_rules_do_to_the_state(old, new, kinds):
    before = compile_rules({"steps": old}, parameters={"p": "${x}"}).chain
    after = compile_rules({"steps": new}, parameters={"p": "${y}"}).chain
    assert [change.kind for change in state_changes(before, after)] == kinds


def test_outputs_that_go_different_ways_are_not_equal():
    outputs = Processor({"outputs": "eu", "to": "eu"}).process(FlowFile())
    assert outputs == [FlowFile(to="eu")] != [FlowFile()]
