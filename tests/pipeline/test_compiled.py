"""The generated loop, the general code and `Processor` must agree on everything."""

import inspect
import itertools
import json
import random
import time
from types import SimpleNamespace

import pytest

from tests.el.test_conformance import FILES, cases
from tests.pipeline.rig import CLOCK, INPUT, at_work, headers_of, message, pipeline, published, run
from tests.workloads import workloads
from worker import ConfigError, ExpressionError, FlowFile, Processor
from worker.config.rules import RuleSpec, StepSpec
from worker.config.rules_reader import parse_rules
from worker.flowfile import Origin, Reading
from worker.java.codecs import from_utf8
from worker.pipeline.compiled import DEFECT
from worker.pipeline.tracing import TRACE
from worker.rules import Chain, Compiler
from worker.rules.actions import ACTIONS, Content, Delete, Extract, JsonEdit, Rewrite, Set, keys_of

NAMES = ["a", "b", "n", "tmp", "fileSize", "uuid", "kafka.key"]
VALUES = [
    *("x", "", "${a}", "${a}-${b}", "${n:plus(1)}", "${n:repeat(${n})}", "${a:substring(0, 1)}"),
    *("${fileSize}", "${kafka.key}", "${uuid}", "${kafka.offset}", "${content()}", "${site}"),
    *("${kafka.timestamp}", "${kafka.tombstone}", "${fragment.index}"),
    *(
        "${getStateValue('n'):plus(${n})}",
        "${getStateValue('a')}",
        "${${a}}",
        "${now():toNumber()}",
    ),
    *("${allAttributes('a', 'b'):join('+')}", "${content():jsonPath('$.a')}"),
    *("${n:gt(1):ifElse('é', null)}", "${a:isEmpty():ifElse(${b}, 2)}"),
]
CONDITIONS = [
    *("${a:equals('x')}", "${b:in('x', 'b')}", "${n:gt(1)}", "${tmp:isNull()}", "${a:isEmpty()}"),
    "${content():jsonPath('$.n'):equals(2)}",
    *(
        "${getStateValue('n'):ge(2)}",
        "${n:repeat(${n}):isEmpty()}",
        "${anyAttribute('a'):isNull()}",
    ),
]
CHANCES = {Set: 1, Extract: 0.4, Delete: 0.25, Content: 0.1, JsonEdit: 0.12}
PATHS = ["$.a", "$.n", "$.o.p", "$.o", "$.list[0]", "$['o']['q']", "$..p", "$.list.length()"]
NOT_BEFORE = "update-attribute.not-before"
TEXTS = ["x", "b", "2", "1", "3", "-1", "", "😀", "a\0b"]
ODD_HEADERS = [("a", None), ("site", None), ("a", b"\xff"), ("raw", b"\xfe"), ("b", b"again")]
FIELDS = [
    "x",
    "é",
    2,
    1,
    -1,
    2**63 - 1,
    -(2**63),
    2**63,
    0.00015,
    True,
    None,
    [1],
    {"p": "deep", "q": 10**20},
    {"p": {}},
]
ODD_VALUES = [
    *(None, None, None, b'{"a": -0, "n": 1.50, "list": [1.0, "x", null]}'),
    b'{"a": [-0], "n": 1, "o": {"p": {"q": -0}}}',
    *(b"", b"pizza", b"null", b"[1]", b'{"a": "x"} tail', b'\xef\xbb\xbf{"a": "x"}'),
    *(b'{"a": "\xff"}', b'{"z": "\xff", "a": "x"}', b'{"a": "\\ud83d"}', b'{"z": 01, "a": "x"}'),
    *(b'{"a": "x", "a": "b", "o": {"p": 1}, "o": {}}', b'{"\\u0061": "x", "n": 1e400}'),
    b'{"z": %b}' % (b"[" * 201 + b"]" * 201),
    b'{"z": %b}' % (b"9" * 5000),
]


def random_value(rng, action):
    """One of the action's own examples, or for the most used a value of more variety."""
    if action is Set and rng.random() < 0.9:
        names = rng.sample([*NAMES, "alternate.identifier"], rng.randrange(3))
        return {name: "a:b" if name[:3] == "alt" else rng.choice(VALUES) for name in names}
    if action is Extract and rng.random() < 0.9:
        return {rng.choice(NAMES): rng.choice(PATHS) for _ in range(2)}
    return rng.choice(action.examples)


def random_rules(rng):
    """Every declared action is drawn, so a new one is tested with no change here."""

    def maybe(chance, **keys):
        return keys if rng.random() < chance else {}

    def actions(model, later):
        ways = [*later, "left", "right", "success", "drop"] * 3 + ["failure"]
        drawn = [kind for kind in keys_of(model) if rng.random() < CHANCES.get(kind, 0.06)]
        rewrites = [kind for kind in drawn if issubclass(kind, Rewrite)]
        return {
            **{kind.key: random_value(rng, kind) for kind in drawn if kind not in rewrites[1:]},
            **maybe(0.3, to=rng.sample(ways, rng.choice([1, 1, 1, 2]))),
        }

    def step(name, later):
        rules = [
            {
                "name": f"r{n}",
                "when": rng.sample(CONDITIONS, rng.choice([1, 2])),
                **actions(RuleSpec, later),
            }
            for n in range(rng.choice([0, 0, 1, 2, 3, 10]))
        ]
        state = {
            "initial": rng.choice(["0", ""]),
            "on_empty": rng.choice([None, None, "store", "keep", "fail"]),
        }
        options = {"missing": rng.choice(["empty", "empty", "skip", "fail"]), "null_as": "nil"}
        return {
            "name": name,
            "policy": rng.choice(["use_clone", "use_original", "use_first"]),
            "rules": rules,
            **actions(StepSpec, later),
            **maybe(0.3, match_attribute=rng.choice(["", "a", "kafka.key"])),
            **maybe(0.4, state={**state, **maybe(0.5, key=rng.choice(["${a}", "${kafka.key}"]))}),
            "extract_options": {**options, "nested": rng.choice(["fail", "json"])},
            **maybe(0.3, on_failure={"to": rng.choice([*later, "left", "drop"]), "reason": "why"}),
        }

    names = [f"s{n}" for n in range(rng.choice([1, 1, 2, 3]))]
    steps = [step(name, names[n + 1 :]) for n, name in enumerate(names)]
    return {
        "dialect": rng.choice(["strict", "strict", "nifi"]),
        "outputs": ["left", "right"],
        "variables": {"site": "oslo"},
        **maybe(0.3, temporary=rng.sample(NAMES, 2)),
        "steps": steps,
    }


def unchecked(rules):
    """With what only `check` refuses, such as a state that is read and never set."""
    spec = parse_rules(rules)
    return Chain(spec, Compiler.of(spec, clock=lambda: CLOCK))


def both_ways(rules, **settings):
    """A pipeline as a worker has it, and one with no generated code that parses documents whole."""
    fast, slow = (pipeline(unchecked(rules), **settings) for _ in range(2))
    slow.compiled = None
    for step in slow.chain.steps:
        for extraction in step.extractions:
            extraction.reader = None
    return fast, slow


def random_message(rng, offset):
    headers = [(name, rng.choice(TEXTS).encode()) for name in NAMES[:4] if rng.random() < 0.8]
    headers += [(name, b"7") for name in NAMES[4:] if rng.random() < 0.05]
    document = {name: rng.choice(FIELDS) for name in ("a", "n", "o", "list") if rng.random() < 0.8}
    value = json.dumps(document).encode()
    if rng.random() < 0.15:
        headers.append(rng.choice(ODD_HEADERS))
    if rng.random() < 0.2:
        value = rng.choice(ODD_VALUES)
    return message(headers, value, rng.choice([b"k", b"j", None]), offset)


def seen(outputs):
    """Without the time at which a failed record was routed."""
    return [
        (
            o.to,
            o.topic,
            o.key,
            o.value,
            o.timestamp,
            [h for h in headers_of(o) if h[0] != NOT_BEFORE],
        )
        for o in outputs
    ]


def as_text(headers):
    return {name: from_utf8(value) for name, value in dict(headers).items() if value is not None}


@pytest.mark.parametrize("seed", range(4))
def test_random_rules_on_odd_records(seed):
    rng, ordinary, total = random.Random(seed), 0, 0
    for _ in range(60):
        rules = random_rules(rng)
        outputs = {"right": "right.${n:length()}"} if rng.random() < 0.3 else {}
        fast, slow = both_ways(rules, outputs=outputs)
        if rng.random() < 0.8:
            at_work(fast)
        messages = [random_message(rng, offset) for offset in range(25)]
        ours, general = run(fast, *messages), run(slow, *messages)
        [ran], [expected] = ours.runs, general.runs
        assert seen(ran.outputs) == seen(expected.outputs), rules
        assert ours.ledger.changes() == general.ledger.changes(), rules
        assert ran.updates == expected.updates
        assert [r.actions.place for r in ours.ledger.matches] == [
            r.actions.place for r in general.ledger.matches
        ]
        assert DEFECT not in ran.left_loop and ran.settled == len(messages), rules
        ordinary += len(messages) - len(ran.unusual)
        total += len(messages)
        agrees_with_processor(rules, fast.records(ours))
    assert 0.2 < ordinary / total < 0.8  # so both ways were tried


@pytest.mark.parametrize("seed", range(3))
def test_random_rules_that_clone_and_split(seed):
    rng, branched = random.Random(seed), 0
    lists = [[], [1, "x", None], [{"a": "x", "n": 2, "list": [{"n": 1}, {"n": 3}]}, {"n": 1}]]
    for _ in range(60):
        rules = random_rules(rng)
        for number, step in enumerate(rules["steps"]):
            later = [each["name"] for each in rules["steps"][number + 1 :]]
            step["policy"] = rng.choice(["use_clone", step["policy"]])
            step |= rng.choice([{}, {"split": "$.list"}, {"to": ["left", *later, "drop"]}])
        fast, slow = both_ways(rules)
        messages = []
        for offset in range(25):
            document = {"a": "x", "n": 2, "o": {"p": 1}, "list": rng.choice(lists)}
            messages.append(random_message(rng, offset))
            messages[-1].set_value(json.dumps(document).encode())
            if rng.random() < 0.3:
                messages[-1].set_headers([*dict(messages[-1].headers(), uuid=b"u").items()])
        ours, general = run(at_work(fast), *messages), run(slow, *messages)
        [ran], [expected] = ours.runs, general.runs
        assert seen(ran.outputs) == seen(expected.outputs), rules
        assert ours.ledger.changes() == general.ledger.changes(), rules
        assert (ran.updates, ran.settled, DEFECT in ran.left_loop) == (expected.updates, 25, False)
        assert [r.name for r in ours.ledger.matches] == [r.name for r in general.ledger.matches]
        agrees_with_processor(rules, fast.records(ours))
        branched += sum(sum(counts) > 1 for counts in ran.branched.values())
    assert branched > 100  # so the branching loop was tried


@pytest.mark.parametrize("form", ["json", "flowfile-v3"])
def test_random_rules_on_flowfiles_that_are_in_the_value(form):
    rng, ordinary = random.Random(form), 0
    for _ in range(100):
        rules = random_rules(rng)
        outputs = {"right": "right.${n:length()}"} if rng.random() < 0.3 else {}
        fast, slow = both_ways(rules, outputs=outputs, format=form, trace=rng.random() < 0.1)
        messages = [random_message(rng, offset) for offset in range(20)]
        for each in messages[1:]:
            attributes, content = as_text(each.headers()), each.value() or b""
            each.set_value(fast._format.pack(attributes, {"own": 1}, content, content))
        ours, general = run(at_work(fast), *messages), run(slow, *messages)
        [ran], [expected] = ours.runs, general.runs
        assert seen(ran.outputs) == seen(expected.outputs), rules
        assert ours.ledger.changes() == general.ledger.changes() and DEFECT not in ran.left_loop
        ordinary += len(messages) - len(ran.unusual)
    assert ordinary > 240


def test_a_defect_in_the_generated_code_is_counted_and_shows_its_line(caplog):
    built = pipeline({"set": {"a": "x"}})
    assert "def loop(" in inspect.getsource(built.compiled.plain)
    built.compiled.plain.__globals__["destinations"] = SimpleNamespace(
        known={}, sure_to_take=lambda *_: {}
    )
    [ran] = run(built, message(offset=0), message(offset=1)).runs
    assert (ran.left_loop, ran.outputs.ways) == ([DEFECT] * 2, ["success"] * 2)
    [logged] = caplog.messages
    assert "AttributeError" in logged and "destinations.of(to" in logged


def agrees_with_processor(rules, records):
    processor = Processor(unchecked(rules))
    for record in records:
        sent = record.message
        attributes = as_text(sent.headers())
        origin = Origin(*INPUT, sent.offset(), 1000)
        if len(attributes) < len(dict(sent.headers())) and "'delete'" in repr(rules):
            attributes = {**dict.fromkeys(dict(sent.headers())), **attributes}  # for its name
        reading = Reading(attributes=lambda a=attributes, m=sent: a | as_text(m.headers()))
        flowfile = FlowFile(attributes, sent.value(), origin, sent.key(), reading=reading)
        result = processor.explain(flowfile)
        if result.error is not None:
            [failed] = record.outputs
            assert dict(headers_of(failed))["update-attribute.reason"] == result.error.encode()
            continue
        assert [
            (o.to, as_text(headers_of(o)), o.value, o.key, o.timestamp)
            for o in record.outputs
            if o.to != "provenance"
        ] == [
            (o.to, present, o.value, o.key, o.timestamp or 1000)
            for o in result.outputs
            for present in [{k: v for k, v in o.attributes.items() if v is not None}]
        ], rules
        assert record.drops == len(result.dropped)


def whole(flowfiles):
    return [
        (list(f.attributes.items()), f.value, f.key, f.to, f.uuid, f.timestamp) for f in flowfiles
    ]


@pytest.mark.parametrize("seed", range(2))
def test_process_and_explain_agree_on_random_stateless_rules(seed, monkeypatch):
    rng, total, general, chain_run = random.Random(seed), 0, [], Chain.run
    monkeypatch.setattr(Chain, "run", lambda *given: general.append(1) or chain_run(*given))
    for _ in range(80):
        rules = random_rules(rng)
        for step in rules["steps"]:
            step.pop("state", None)
        processor = Processor(unchecked(rules))
        for offset in range(15):
            sent = random_message(rng, offset)
            origin = rng.choice([None, Origin(*INPUT, offset, 1000)])
            flowfile = FlowFile(as_text(sent.headers()), sent.value(), origin, sent.key())
            expected, total = processor.explain(flowfile), total + 1
            try:
                outputs, error = processor.process(flowfile), None
            except ExpressionError as failure:
                outputs, error = [], str(failure)
            assert (whole(outputs), error) == (whole(expected.outputs), expected.error), rules
            assert flowfile.attributes == as_text(sent.headers())
    # Each `explain` is one general run, and so is each `process` that the generated code gave up.
    assert 0.2 < (len(general) - total) / total < 0.8


def test_an_attribute_that_is_deleted_and_set_again_keeps_its_place():
    joined = "${allMatchingAttributes('a|b'):join('+')}"
    steps = [{"delete": "a"}, {"set": {"a": "new"}}, {"set": {"all": joined}}]
    rules = {"steps": [{"name": f"s{n}", **step} for n, step in enumerate(steps)]}
    [(_, headers, _)] = published(run(pipeline(rules), message([("a", b"1"), ("b", b"2")])))
    [output] = Processor(rules).process(FlowFile({"a": "1", "b": "2"}))
    assert headers["all"].decode() == output.attributes["all"] == "new+2"


@pytest.mark.parametrize("read", [{}, {"hex_headers": "a|b"}])
def test_both_ways_agree_on_the_trace_and_on_headers_that_read_as_hexadecimal(read):
    rng = random.Random(0)
    for _ in range(30):
        rules = random_rules(rng)
        fast, slow = both_ways(rules, trace=True, read=read)
        messages = [random_message(rng, offset) for offset in range(15)]
        for each in messages[::2]:
            each.set_headers([(TRACE, b"upstream"), *each.headers()])
        [ran], [expected] = run(fast, *messages).runs, run(slow, *messages).runs
        assert seen(ran.outputs) == seen(expected.outputs), rules
        slots = [[json.loads(t.value)["slots"] for t in each.traces] for each in (ran, expected)]
        assert slots[0] == slots[1], rules


def test_a_timestamp_is_of_the_millisecond_in_which_it_is_made():
    rules = {"set": {"at": "${now():toNumber()}", "later": "${now():toNumber():plus(${n})}"}}
    processor, seen_at = Processor(rules), set()
    for n in itertools.count():
        before = time.time_ns() // 1_000_000
        [output] = processor.process(FlowFile({"n": str(n * 1000)}))
        at, later = int(output.attributes["at"]), int(output.attributes["later"]) - n * 1000
        assert before <= at <= later <= time.time_ns() // 1_000_000
        seen_at.add(at)
        if len(seen_at) > 5 and n > 100:
            break


def test_a_timestamp_follows_a_clock_that_is_set_back(monkeypatch):
    now = [0]
    monkeypatch.setattr("time.time_ns", lambda: now[0])
    processor = Processor({"set": {"at": "${now():toNumber()}"}}, clock=time.time_ns)
    for now[0] in (5_000_000, 5_999_999, 6_000_000, 5_999_999, 0):
        [output] = processor.process(FlowFile())
        assert output.attributes["at"] == str(now[0] // 1_000_000)


@pytest.mark.parametrize(
    "value",
    [
        "${a:equals('x'):ifElse('yes', 'nö')}",
        "${a:equals('x'):ifElse('same', 'same')}",
        "${a:ifElse(null, 2.50)}",
        "${a:ifElse(true, '\ud800')}",
        "${a:isNull():ifElse('none', ${a})}",
        "${a:ifElse('x', 'y'):toUpper()}",
        "${a:ifElse('x', 'x')}!",
    ],
    ids=ascii,
)
def test_a_choice_among_constants_is_published_as_it_evaluates(value):
    dialect = "nifi" if "\ud800" in value else "strict"  # which looks closer at replaced text
    rules, inputs = {"dialect": dialect, "set": {"v": value}}, [{}, {"a": b"x"}, {"a": b"true"}]
    results = run(pipeline(rules), *(message(headers.items()) for headers in inputs))
    expected = [Processor(rules).explain(FlowFile(as_text(each))).outputs[0] for each in inputs]
    assert [headers["v"].decode() for _, headers, _ in published(results)] == [
        output.attributes["v"] for output in expected
    ]
    assert not results.runs[0].unusual


def test_a_saved_record_with_no_offset_is_counted_like_any_other():
    built = pipeline({"state": {"initial": "0"}, "set": {"n": "1"}})
    results = run(built, message(offset=-1))
    [record] = built.records(results)
    assert [output.header_list for output in record.outputs] == [[("n", b"1")]]
    assert results.runs[0].updates == 1


@pytest.mark.parametrize("generated", [True, False])
def test_a_minus_zero_inside_an_extracted_object_keeps_its_sign(generated):
    built = pipeline({"extract": {"o": "$.o"}, "extract_options": {"nested": "json"}})
    built.compiled = generated and built.compiled
    [(_, headers, _)] = published(run(built, message(value=b'{"o": {"p": [-0]}}')))
    assert headers["o"] == b'{"p":[-0]}'


def test_a_path_deeper_than_any_document_finds_nothing():
    rules = {"extract": {"x": "$" + ".a" * 1000}}
    [(_, headers, _)] = published(run(pipeline(rules), message(value=b"{}")))
    [output] = Processor(rules).process(FlowFile({}, b"{}"))
    assert headers["x"].decode() == output.attributes["x"] == ""


def test_a_flowfile_with_no_origin_keeps_its_entry_date(monkeypatch):
    ticks = itertools.count(step=10**9)
    monkeypatch.setattr("worker.flowfile.time", SimpleNamespace(time_ns=ticks.__next__))
    processor, flowfile = Processor({"set": {"at": "${entryDate}"}}), FlowFile()
    assert processor.process(flowfile) == processor.process(flowfile)


@pytest.mark.parametrize("name", ["TAG", "ROUTE", "COUNT", "COUNT_BY_KEY", "ORDERS", "SPEND"])
def test_the_benchmarks_records_are_ordinary(name):
    messages = [
        message([(k, v.encode()) for k, v in attributes.items()], order["value"].encode())
        for attributes, order in zip(workloads.records(300), workloads.orders(300), strict=True)
    ]
    [ran] = run(pipeline(getattr(workloads, name)), *messages).runs
    assert (len(ran.outputs) + len(ran.dropped), ran.unusual) == (300, {})


@pytest.mark.parametrize(
    "draw",
    [
        *("random()", "math('random'):multiply(100):toNumber()", "nextInt()", "coin"),
        "indirect:evaluateELString()",
    ],
)
def test_a_sample_that_leaves_the_loop_is_drawn_once(draw):
    toss = {"name": "toss", "set": {"coin": "${random()}"} if draw == "coin" else {}}
    half = {"name": "half", "when": f"${{{draw}:mod(2):equals(0)}}", "to": ["success", "audit"]}
    half["set"] = {"alternate.identifier": "a:b"}  # which only the general code can do
    built = pipeline({"outputs": "audit", "steps": [toss, {"rules": half}]})
    indirect = [("indirect", b"${random()}")]
    outputs = published(run(built, *(message(indirect, offset=n) for n in range(1000))))
    assert 400 < sum(topic == "in.audit" for topic, _, _ in outputs) < 600  # six deviations


def test_conditions_of_rules_that_apply_together_are_drawn_once():
    coin = "${random():mod(2):equals(0)}"
    rules = [{"name": name, "when": coin, "set": {name: "yes"}} for name in "ab"]
    built = pipeline({"policy": "use_original", "rules": rules})
    outputs = published(run(built, *(message(offset=n) for n in range(1000))))
    assert 165 < sum(headers.keys() >= {"a", "b"} for _, headers, _ in outputs) < 335  # of 250


def test_a_clone_uses_up_no_number():
    state = {"initial": "", "key": "${kafka.key}"}
    steps = [{"name": "number", "set": {"n": "${nextInt()}"}}, {"state": state, "to": ["a", "b"]}]
    built, numbers = pipeline({"outputs": ["a", "b"], "steps": steps}), []
    for _ in range(3):
        numbers.append(int(published(run(built, message()))[0][1]["n"]))
    assert numbers == list(range(numbers[0], numbers[0] + 3))


def test_chance_leaves_records_ordinary():
    rules = {"set": {"id": "${UUID()}"}, "rules": {"name": "r", "when": "${random():gt(5)}"}}
    assert not run(pipeline(rules), message([("n", b"-1")])).runs[0].unusual


def test_users_text_enters_the_generated_code_only_as_constants(monkeypatch):
    sources = []
    spy = lambda source, *rest: sources.append(source) or compile(source, *rest)  # noqa: E731
    monkeypatch.setattr("worker.el.compiler.compile", spy, raising=False)
    rule = {
        "name": "SECRET",
        "when": "${SECRET:equals('SECRET')}",
        "to": "SECRET",
        "content": "SECRET",
    }
    step = {"name": "SECRET step", "extract": {"SECRET": "$.SECRET"}, "delete": "SECRET.+"}
    state = {"initial": "SECRET", "key": "SECRET${SECRET}", "name": "SECRET"}
    rules = {
        **step,
        "outputs": "SECRET",
        "state": state,
        "set": {"SECRET": "SECRET"},
        "rules": rule,
    }
    [(topic, _, value)] = published(run(pipeline(rules), message(value=b'{"SECRET": "SECRET"}')))
    assert (topic, value) == ("in.SECRET", b"SECRET")
    assert any("def loop" in source for source in sources) and "SECRET" not in "".join(sources)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_nifis_recorded_answers_through_the_generated_loop(file):
    """Twenty cases at a time, as the steps of one file."""
    actions = list(filter(is_an_action, cases(file)))
    for group in (actions[n : n + 20] for n in range(0, len(actions), 20)):
        steps = [
            {"name": f"s{n}", "to": "success", "set": {"answer": case["expression"]}}
            | ({"state": {"initial": "", "initial_for": case["state"]}} if "state" in case else {})
            for n, case in enumerate(group)
        ]
        rules = [
            {"name": s["name"], "when": f"${{kafka.offset:equals({n})}}", "to": s["name"]}
            for n, s in enumerate(steps)
        ]
        first = {"match_attribute": "", "rules": rules}
        built = pipeline({"dialect": "nifi", "steps": [first, *steps]})
        messages = [
            message([(k, v.encode()) for k, v in case["attributes"].items()], b"", None, n)
            for n, case in enumerate(group)
        ]
        results = run(built, *messages)
        for n, (case, (topic, headers, _)) in enumerate(
            zip(group, published(results), strict=True)
        ):
            if "error" in case:
                assert topic == "in.failure", case
            else:
                assert headers["answer"].decode() == case["value"], case
                assert n not in results.runs[0].unusual, case


def is_an_action(case):
    """Whether the expression loads, and its attributes can be headers."""
    try:
        Processor({"set": {"answer": case["expression"]}})
        json.dumps(case, ensure_ascii=False).encode()
    except (ConfigError, ExpressionError, UnicodeEncodeError):
        return False
    return True


@pytest.mark.parametrize("action", ACTIONS, ids=lambda action: action.key)
def test_each_declared_action_has_its_effect_in_the_generated_loop(action):
    value = b'{"a": "x", "n": 1, "o": {"p": 2}, "list": [3]}'
    sent = message([("a", b"y"), ("b", b"tmp"), ("n", b"5"), ("tmp", b"")], value)
    [untouched] = run(pipeline({}), sent).runs
    for example in action.examples:
        fast, slow = both_ways({action.key: example})
        run(fast, sent)  # the first that is split calls the branching loop in
        [ran], [expected] = run(fast, sent).runs, run(slow, sent).runs
        assert seen(ran.outputs) == seen(expected.outputs) != seen(untouched.outputs), example
        assert bool(ran.unusual) == ("failure" in ran.outputs.ways), example
