"""`edit SETTINGS` judges the rules with the settings, and keeps their secrets. No server runs."""

import json
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

from tests.servers.processes import free_port
from worker.check import check_settings
from worker.config.rules_reader import parse_rules
from worker.editor import judge
from worker.editor.app import create_app
from worker.editor.hidden import expressions_of
from worker.editor.traffic import Traffic
from worker.rules.actions import ACTIONS

ROUTED = "outputs: [eu]\nrules:\n  - {name: EU, when: '${eu}', to: eu}\n"
SECRETS = {"routing_key": "vip", "secret_headers": "card.*", "key_offset": "7", "site": "oslo-west"}


@pytest.fixture
def settings(tmp_path):
    """Writes the two files, and gives the `Traffic` of the settings."""

    def write(rules=None, outputs=None, **more):
        if rules:
            (tmp_path / "rules.yaml").write_text(rules)
        values = {
            "rules": "rules.yaml",
            "kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}", "group.id": "g"},
            "topics": {"input": "in", "outputs": outputs or {}},
            "parameters": SECRETS,
            "environment": ["TOKEN"],
        }
        (file := tmp_path / "settings.yaml").write_text(json.dumps(values | more))
        return Traffic(file, {}, {})

    return write


@pytest.fixture
def ask(settings):
    """Posts the file's own draft to one route."""

    def post(route, rules, request=(), **more):
        traffic = settings(rules, **more)
        client = TestClient(create_app(traffic.rules, traffic=traffic), "http://localhost/api/")
        return client.post(route, json=client.get("file").json() | dict(request))

    return post


def test_renaming_an_output_is_judged_with_its_topic(open_editor, settings, tmp_path):
    editor = open_editor(traffic=settings(ROUTED, {"eu": "orders.europe"}))
    editor.button("File settings").click()
    editor.field("Output 1").fill("EU orders")
    editor.button("Save").click()
    editor.dialog.get_by_text("cannot go to 'in.EU orders'").click()
    expect(editor.field("Output 1")).to_be_focused()

    editor.field("Output 1").fill("europe")
    editor.button("Save").click()
    expect(editor.field("New warnings")).to_contain_text("no output 'eu', but settings.yaml gives")
    editor.button("Cancel").click()
    settings(outputs={"europe": "orders.europe"})
    assert "to: europe" in editor.save()
    assert check_settings(tmp_path / "settings.yaml") == []


def test_a_hidden_value_makes_a_result_unknown_and_blocks_no_save(open_editor, settings):
    rules = """\
outputs: [vip]
policy: use_first
rules:
  - {name: VIP, when: ["${paid}", "${tier:equals(#{routing_key})}"], to: vip}
  - {name: Strip, when: "${strip}", delete: "#{secret_headers}"}
"""
    editor = open_editor(traffic=settings(rules))
    editor.field("Sample FlowFiles").fill("paid: true\ntier: vip\n\npaid: false")
    expect(editor.field("FlowFile 1")).to_contain_text("The result depends on #{routing_key}")
    expect(editor.page.locator(".result .exit")).to_have_text(["success"])
    editor.field("Name").fill("Gold")
    editor.button("Save").click()
    expect(editor.dialog).to_contain_text("depends on #{routing_key}, #{secret_headers}")
    editor.button("Cancel").click()
    assert editor.save() == rules.replace("VIP", "Gold")

    editor.button("File settings").click()
    expect(editor.field("Parameters").locator(".help")).to_have_text(
        [
            "Set in settings.yaml, which wins here: site.",
            "Set in settings.yaml, and hidden from the editor: "
            "key_offset, routing_key, secret_headers.",
        ]
    )


@pytest.mark.parametrize(
    ("rules", "code"),
    [("state: {initial: 0}", "needs-redis"), ('set: {"a\\0b": c}', "bad-header-name")],
)
def test_rules_that_a_worker_would_refuse_are_not_saved(ask, rules, code):
    assert [problem["code"] for problem in ask("save", rules).json()["problems"]] == [code]


@pytest.mark.parametrize(
    ("rules", "outputs", "checks"),
    [
        ("set: {a: '#{site}'}", {}, 1),
        ("set: {a: '#{routing_key}'}", {}, 2),
        ("parameters: {p: '${#{routing_key}}'}\nset: {a: '#{p}'}", {}, 2),
        (ROUTED, {"eu": "#{routing_key}"}, 2),
    ],
)
def test_a_save_checks_again_only_if_a_hidden_value_is_used(
    ask, monkeypatch, rules, outputs, checks
):
    monkeypatch.setattr(judge, "compile_rules", spy := Mock(wraps=judge.compile_rules))
    assert ask("save", rules, outputs=outputs).status_code == 200
    assert spy.call_count == checks


@pytest.mark.parametrize("is_in_settings", [False, True])
def test_a_hidden_value_in_another_parameter_is_unknown_too(ask, is_in_settings):
    given = {"is_vip": "${tier:equals(#{routing_key})}", "next": "${n:plus(#{key_offset})}"}
    rules = {"rules": [{"name": "VIP", "when": "#{is_vip}", "set": {"n": "#{next}"}}]}
    more = {"parameters": SECRETS | given} if is_in_settings else {}
    text = json.dumps(rules if is_in_settings else rules | {"parameters": given})
    [result] = ask("try", text, {"samples": "tier: vip"}, **more).json()["results"]
    assert result["unknown"] == ["#{routing_key}"]
    assert ask("save", text, **more).status_code == 200


def test_a_hidden_topic_is_no_error(ask):
    assert ask("save", ROUTED, outputs={"eu": "#{routing_key}"}).status_code == 200


def test_a_hidden_value_that_is_wrong_stops_only_the_save_and_is_not_quoted(ask):
    rules, wrong = "delete: '#{secret}'", {"parameters": {"secret": "hunter2("}}
    assert ask("preview", rules, **wrong).status_code == 200
    answer = ask("save", rules, **wrong)
    assert [problem["path"] for problem in answer.json()["problems"]] == [["steps", 0, "delete"]]
    assert "hunter2" not in answer.text


def test_a_mistake_beside_a_hidden_parameter_keeps_its_place(ask):
    text = "#{routing_key}${a:append(#{key_offset}):nope()}"
    [problem] = ask("check", json.dumps({"set": {"a": text}})).json()["problems"]
    assert problem["column"] == text.index("nope") + 1


STATE = "state: {initial: 0}, set: {n: \"${getStateValue('n'):append(#{key_offset})}\"}"


@pytest.mark.parametrize(
    ("steps", "unknown"),
    [
        ("{set: {a: '#{key_offset}'}}, {name: b, rules: [{name: r, when: '${a}'}]}", True),
        ("{content: '#{key_offset}'}, {name: b, extract: {a: $.a}}", True),
        ("{set: {a: '${n:toRadix(#{key_offset})}'}}", False),
        ("{delete: '#{secret_headers}'}", True),
        ("{state: {initial: 0, key: '#{key_offset}'}}", True),
        (f"{{{STATE}, rules: [{{name: r, when: \"${{getStateValue('n'):gt(5)}}\"}}]}}", True),
        ("{rules: [{name: r, when: '${no}', delete: '#{secret_headers}'}]}", False),
        ("{rules: [{name: r, when: \"${a:equals('##{key_offset}')}\"}]}", False),
    ],
)
def test_an_outcome_is_unknown_where_a_hidden_value_reaches_a_decision(ask, steps, unknown):
    *_, last = ask("try", f"steps: [{steps}]", {"samples": "{} {}"}).json()["results"]
    assert ("unknown" in last) == unknown


def test_only_the_values_that_a_hidden_one_reaches_are_unknown(ask):
    first = {"set": {"a": "#{routing_key}", "b": "#{site}", "c": "${TOKEN}"}}
    rules = json.dumps({"steps": [first, {"name": "2", "set": {"d": "${a:length()}"}}]})
    without, given = ask("try", rules, {"samples": '{} {"TOKEN": "t"}'}).json()["results"]
    assert {name: after for name, _, after in without["outputs"][0]} == {
        "a": ["#{routing_key}"],
        "b": "oslo-west",
        "c": ["${TOKEN}"],
        "d": ["#{routing_key}"],
    }
    assert ["c", None, "t"] in given["outputs"][0]


@pytest.mark.parametrize("action", ACTIONS)
def test_every_expression_of_an_action_is_declared_and_so_masked(action):
    for example in action.examples:
        step = parse_rules({action.key: example}).steps[0]
        texts = {text for _, text in action.texts(step)}
        assert texts <= {"", *expressions_of(step)}
