"""What the page does beyond the specification's story, in Chromium."""

import json
import re
from unittest.mock import Mock

import yaml
from playwright.sync_api import expect

from tests.editor.benchmark import many_rules
from worker.editor import judge

RULES = """\
policy: use_original
rules:
  # on a
  - name: a
    when:
      - ${kind:equals('a')}
      - ${size:gt(10)}
    set: {out: first}
  # on b
  - name: b
    set: {other: second}
"""

FOCUS_IS_IN_SIGHT = """() => {
  const focused = document.activeElement;
  const { left, bottom, width } = focused.getBoundingClientRect();
  const covered = !focused.contains(document.elementFromPoint(left + width / 2, bottom - 2));
  const { scrollWidth, clientWidth, scrollHeight, clientHeight } = focused;
  return !covered && scrollWidth <= clientWidth && scrollHeight <= clientHeight;
}"""


def test_an_expression_is_completed_explained_and_checked_as_one_types(open_editor):
    editor = open_editor("parameters: {bucket: archive}\n")
    editor.button("Create Rule").click()
    editor.button("Add").click()
    expect(editor.field("Name")).to_have_accessible_description(
        "this rule has no name a match writes it to UpdateAttribute.matchedRule"
    )
    editor.field("Name").fill("new")
    value = editor.field("Condition 1")
    value.press_sequentially("${filen")
    editor.keyboard.press("Enter")
    editor.keyboard.type(":startsw")
    expect(editor.page.get_by_role("option", selected=True)).to_contain_text("startsWith")
    expect(editor.page.locator(".help-card .signature")).to_contain_text("startsWith(")
    editor.keyboard.press("Tab")
    editor.keyboard.type("#{bu\n")
    expect(value).to_have_value("${filename:startsWith(#{bucket})")
    expect(editor.page.locator(".function-hint:visible")).to_contain_text("startsWith(")

    value.fill("😀${a:toUper()}")
    expect(value).to_have_attribute("aria-invalid", "true")
    expect(editor.page.locator(".mark-error")).to_have_text("toUper")
    editor.button("Add").click()
    expect(value).to_be_focused()
    expect(editor.rules).to_have_count(0)


def test_invalid_rules_are_not_saved_and_the_problem_leads_to_its_field(open_editor):
    editor = open_editor(RULES)
    editor.field("Condition 2").fill("${size:nope()}")
    editor.button("File settings").click()
    editor.button("Save").click()
    editor.dialog.get_by_role("button", name="main › a").click()
    expect(editor.field("Condition 2")).to_be_focused()
    assert editor.path.read_text() == RULES


def test_try_it_follows_each_edit(open_editor):
    editor = open_editor(RULES + "state: {initial: 0}\nset:\n  n: ${getStateValue('n'):plus(1)}\n")
    editor.field("Sample FlowFiles").fill("kind: a\nsize: 5\nother: old\n\nkind: z")
    first, second = (editor.field(f"FlowFile {number}") for number in (1, 2))
    expect(first).to_contain_text("a stopped at condition 2, which gave false${size:gt(10)}")
    expect(first.get_by_label("Output").locator(".changed")).to_have_text("~otheroldsecond")
    expect(second.get_by_label("State of main").locator(".changed")).to_have_text("~n12")

    editor.field("Condition 2").fill("${size:gt(1)}")
    expect(first).to_contain_text("a matched")
    editor.field("use clone").check()
    expect(first).to_contain_text("2 outputs")


def test_the_keyboard_reorders_deletes_undoes_and_saves(open_editor):
    editor = open_editor(RULES)
    editor.button("a").focus()
    for key, names in [("Delete", ["b"]), ("Control+z", ["a", "b"]), ("Control+Shift+z", ["b"])]:
        editor.keyboard.press(key)
        expect(editor.names).to_have_text(names)
    editor.keyboard.press("Control+z")
    expect(editor.button("Save")).to_be_disabled()

    editor.field("Reorder rules").press("Space")
    editor.keyboard.press("Alt+ArrowDown")
    expect(editor.names).to_have_text(["b", "a"])
    expect(editor.button("a")).to_be_focused()
    editor.keyboard.press("Control+s")
    expect(editor.field("Changes to the file")).to_contain_text("# on")
    expect(editor.dialog.get_by_role("button", name="Save")).to_be_focused()
    editor.keyboard.press("Enter")
    expect(editor.text("Saved rules.yaml.")).to_be_visible()
    start, a, b = RULES.split("  # on")
    assert editor.path.read_text() == f"{start}  # on{b}  # on{a}"

    editor.keyboard.press("Control+z")
    assert editor.save() == RULES


def test_leaving_asks_first_only_with_unsaved_changes(open_editor):
    editor = open_editor(RULES)
    asked = []
    editor.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    editor.button("b").click()
    editor.page.reload()
    assert asked == []
    editor.button("Delete Rule").click()
    editor.page.reload()
    assert asked == ["beforeunload"]

    editor.choose("a", "Clone Rule")
    editor.button("b").click()
    editor.dialog.get_by_role("button", name="Cancel").click()
    expect(editor.field("Name")).to_have_value("Copy of a")


def test_steps_state_and_parameters_are_edited_with_a_warning_before_state_is_lost(open_editor):
    editor = open_editor('parameters: {two: "1\\r\\n2"}\nstate: {initial: 0}\n')
    editor.button("Step settings").click()
    editor.field("Step name").fill("count")
    editor.button("Save").click()
    expect(editor.dialog).to_contain_text("No step keeps the state 'main' any more")
    expect(editor.dialog).to_contain_text("a worker refuses these rules")
    expect(editor.dialog).not_to_contain_text("take it up within seconds")
    editor.button("Cancel").click()
    editor.button("Keep the state").click()
    expect(editor.field("State name")).to_have_value("main")
    editor.field("State key").fill("${customer}")
    expect(editor.text("The key of the state 'main' changes")).to_be_visible()
    editor.field("State key").clear()

    editor.button("New step").click()
    editor.field("Property 1 attribute").fill("__proto__")
    editor.field("Property 1 value").fill("#{1}")
    editor.field("Delete Attributes Expression").fill("user.*")
    editor.button("Move step earlier").click()
    editor.button("File settings").click()
    editor.button("New parameter").click()
    editor.keyboard.type("1")
    editor.field("Parameter 2 value").fill("007")
    assert yaml.load(editor.save(), yaml.BaseLoader) == {
        "parameters": {"two": "1\r\n2", "1": "007"},
        "steps": [
            {"name": "step 2", "set": {"__proto__": "#{1}"}, "delete": "user.*"},
            {"name": "count", "state": {"initial": "0", "name": "main"}},
        ],
    }


def test_the_form_never_holds_a_rule_that_the_filter_hides(open_editor):
    editor = open_editor(RULES)
    editor.field("Filter").fill("second")
    expect(editor.field("Name")).to_have_value("b")
    editor.field("Action 1 value").fill("no longer found")
    expect(editor.names).to_have_text(["b"])
    editor.button("Delete Rule").click()
    expect(editor.button("Delete Rule")).to_have_count(0)
    editor.button("Clear the filter").click()
    expect(editor.names).to_have_text(["a"])


def test_in_a_small_window_no_text_is_cut_off_or_covered(open_editor):
    editor = open_editor(RULES)
    editor.page.set_viewport_size({"width": 1280, "height": 720})
    editor.button("Create Rule").click()
    editor.field("Action 1 attribute").fill("a.long.attribute.name." * 3)
    for _ in range(12):
        assert editor.page.evaluate(FOCUS_IS_IN_SIGHT)
        editor.keyboard.press("Tab")
    expect(editor.button("Add")).to_be_focused()


def test_try_it_keeps_its_open_list_and_search_across_edits(open_editor):
    editor = open_editor(many_rules(6))
    editor.field("Sample FlowFiles").fill("customer: c9")
    editor.text("6 rules did not match").click()
    editor.field("Find a rule").fill("c3")
    editor.field("Condition 1").fill("${customer:equals('c9')}")
    editor.field("Condition 2").fill("${amount:isNull()}")
    expect(editor.text("5 rules did not match")).to_be_visible()
    expect(editor.page.locator("details .verdict:visible button")).to_have_text(["customer 3"])


def test_a_broken_file_is_explained_and_opens_once_it_is_mended(open_editor):
    editor = open_editor(RULES.replace("policy", "polcy"))
    expect(editor.page.get_by_role("alert")).to_contain_text("line 1polcy: use_original")
    expect(editor.button("Save")).to_have_count(0)
    editor.path.write_text(RULES)
    expect(editor.names).to_have_text(["a", "b"])


def test_the_page_asks_for_its_token(open_editor):
    editor = open_editor(RULES, token="口令")
    editor.field("Token").fill("wrong")
    editor.keyboard.press("Enter")
    expect(editor.text("That is not the token.")).to_be_visible()
    editor.field("Token").fill("口令")
    editor.keyboard.press("Enter")
    expect(editor.names).to_have_text(["a", "b"])


def test_an_input_method_keeps_its_keys(open_editor):
    editor = open_editor(RULES)
    session = editor.page.context.new_cdp_session(editor.page)

    def compose(text):
        caret = {"selectionStart": len(text), "selectionEnd": len(text)}
        session.send("Input.imeSetComposition", {"text": text, **caret})

    editor.button("Create Rule").click()
    compose("guize")
    editor.field("Name").dispatch_event("keydown", {"key": "Escape", "isComposing": True})
    editor.keyboard.insert_text("规则")
    editor.field("Condition 1").fill("${")
    compose("file")
    expect(editor.page.locator(".coloured").first).to_contain_text("${file")
    expect(editor.page.get_by_role("listbox")).to_be_hidden()
    editor.keyboard.insert_text("文件")
    editor.keyboard.type(":isEmpty()}")
    editor.button("Add").click()

    expect(editor.rules).to_have_count(3)
    editor.field("Filter").focus()
    compose("wenjian")
    expect(editor.rules).to_have_count(3)
    editor.keyboard.insert_text("文件")
    expect(editor.names).to_have_text(["规则"])
    assert editor.save() == RULES + "  - name: 规则\n    when:\n      - ${文件:isEmpty()}\n"


def test_markup_stays_text_and_every_control_has_a_name(open_editor):
    markup = "<b id=bold>x</b>"
    rule = {"name": markup, "comments": markup, "when": [markup], "set": {markup: markup}}
    editor = open_editor(
        json.dumps({"name": markup, "state": {"initial": markup}, "rules": [rule]})
    )
    editor.field("Sample FlowFiles").fill(json.dumps({markup: markup}))
    expect(editor.field("FlowFile 1")).to_contain_text(markup)
    expect(editor.names).to_have_text([markup])
    editor.field("Comments").fill(markup * 2)
    session = editor.page.context.new_cdp_session(editor.page)
    roles = {"button", "textbox", "searchbox", "combobox", "switch", "radio"}
    for view in ("Clone Rule", "Step settings", "File settings", "Save"):
        editor.button(view).click()
        nodes = session.send("Accessibility.getFullAXTree")["nodes"]
        names = [node["name"]["value"] for node in nodes if node["role"]["value"] in roles]
        assert names
        assert all(names)
        if view == "Clone Rule":
            editor.button("Cancel").click()
            editor.button("Discard").click()
    expect(editor.field("Changes to the file")).to_contain_text(markup * 2)
    expect(editor.page.locator("#bold")).to_have_count(0)


def test_the_page_follows_the_colour_setting_and_fits_a_phone(open_editor):
    page = open_editor(RULES).page
    for scheme, colour in {"light": "rgb(255, 255, 255)", "dark": "rgb(23, 28, 32)"}.items():
        page.emulate_media(color_scheme=scheme)
        expect(page.get_by_role("main")).to_have_css("background-color", colour)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_five_thousand_rules_are_listed_filtered_checked_and_saved(open_editor, monkeypatch):
    """No wait has a limit of its own, since each is as long as the machine is slow."""
    text = many_rules(5000)
    editor = open_editor(text)
    editor.page.set_default_timeout(0)
    editor.button("customer 0").press("End")
    editor.button("customer 4999").and_(editor.page.locator(":focus")).wait_for()
    assert editor.rules.count() < 50
    editor.field("Filter").fill("'c4321'")
    editor.button("customer 4321").click()
    editor.field("Condition 1").fill("${customer:equal('x')}")
    assert editor.page.locator(".mark-error").inner_text() == "equal"
    monkeypatch.setattr(judge, "compile_rules", checks := Mock(wraps=judge.compile_rules))
    editor.field("Condition 1").fill("${customer:equals('x')}")
    editor.keyboard.press("Control+s")
    editor.dialog.get_by_role("button", name="Save").click()
    editor.dialog.wait_for(state="detached")
    checked = [call.args[0]["steps"][0].get("rules", []) for call in checks.call_args_list]
    whole = [rules[4321]["when"][0] for rules in checked if len(rules) == 5000]
    assert whole.count("${customer:equals('x')}") == 1
    assert editor.path.read_text() == text.replace("'c4321'", "'x'")


def test_each_error_in_the_save_dialog_names_its_field_and_leads_there(open_editor):
    editor = open_editor(RULES)
    editor.field("Condition 2").fill("${size:nope()}")
    editor.field("Action 1 value").fill("${size:gte(1)}")
    for index, field in enumerate(["Condition 2", "Action 1 value"]):
        editor.button("Save").click()
        places = editor.dialog.get_by_role("strong")
        expect(places).to_have_text(["main › a › when 2", "main › a › set › out"])
        places.nth(index).click()
        expect(editor.field(field)).to_be_focused()
    expect(editor.field(field)).to_have_accessible_description(re.compile("did you mean ge"))


def test_a_server_that_hangs_gets_a_banner_until_it_answers(open_editor):
    editor = open_editor(RULES)
    held = []
    editor.page.route("**/api/revision", lambda route: held.append(route), times=1)
    expect(editor.page.get_by_role("alert")).to_contain_text("has stopped answering")
    held[0].continue_()
    expect(editor.page.get_by_role("alert")).to_have_text("")
