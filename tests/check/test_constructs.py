"""Budgets, order, calls and computed facts, and checking them apart from each other."""

import json
import subprocess
import sys

import pytest

from seedfsm.check import Bounds, mutate, verify
from tests.check import plain
from tests.check.specs import SHOP, SHOP_INVARIANTS, budgets, failures, shop, spec_of

EVERYWHERE = 'from = ["unused", "used"]'


def test_twenty_budgets_are_searched_apart():
    rules, invariants = budgets(20)
    invariants["all"] = f'always = "{" and ".join(f"b{n}.spent <= 5" for n in range(20))}"'
    report = verify(spec_of(rules, **invariants))
    assert (report.ok, report.warnings, report.states, report.searches) == (True, (), 120, 20)
    assert "120 states up to symmetry in 20 searches" in report.summary


@pytest.mark.parametrize(
    ("row", "table"),
    [
        (f'on.reset = {{ {EVERYWHERE}, to = "unused" }}', "[triggers.operator]\nreset = {}"),
        (
            'on."result.x" = { from = "used", to = "unused", if = "b#.spent == 5" }',
            '[permits.call]\nx = "true"\nother = "false"',
        ),
    ],
    ids=["a trigger that none can refuse", "a result"],
)
def test_an_event_that_moves_them_all_does_not_join_them(row, table):
    rules, invariants = budgets(20, shared=row)
    report = verify(spec_of(rules + table, **invariants, home="can_reach = 'b7.spent == 0'"))
    assert (report.ok, report.warnings, report.searches) == (True, (), 20)


def test_a_phase_that_they_all_read_does_not_join_them():
    rules, invariants = budgets(20)
    rules = rules.replace('.if = "', """.if = "phase == 'work' and """).replace(
        "[triggers.agent]", "[triggers.agent]\nflip = {}"
    )
    rules += """[machines.phase]
    states = ["rest", "work"]
    on.flip = [{ from = "rest", to = "work" }, { from = "work", to = "rest" }]"""
    report = verify(spec_of(rules, **invariants))
    assert (report.ok, report.states) == (True, 20 * 12)


def test_the_variables_of_one_machine_are_searched_apart_too():
    rows = (
        f"vars.n{n} = {{ int = [0, 5] }}\n"
        f'on.t{n} = {{ from = "on", if = "m.n{n} < 5", set = "m.n{n} += 1" }}\n'
        for n in range(20)
    )
    triggers = "".join(f"triggers.agent.t{n} = {{}}\n" for n in range(20))
    spec = spec_of(
        f'{triggers}[machines.m]\nstates = ["on"]\n{"".join(rows)}', x="always = 'm.n3 < 5'"
    )
    assert failures(verify(spec)) == {"x": ["t3"] * 5}


def test_every_kind_of_fault_is_found_among_twenty_budgets():
    rules, invariants = budgets(20)
    rules = rules.replace("b3.spent < 5", "b3.spent <= 5").replace("b9.spent < 5", "false")
    rules += """[triggers.operator.twice]
    [machines.other]
    states = ["on"]
    on.twice = [{ from = "on", if = "b11.spent > 1" }, { from = "on", if = "b12.spent > 0" }]"""
    report = verify(spec_of(rules, **invariants, few="always = 'b0.spent + b19.spent < 3'"))
    assert {name: len(trace) for name, trace in failures(report).items()} == {
        "few": 3,
        "overlapping rows": 4,
        "out of range": 6,
    }
    assert report.warnings == (
        "unreachable state: b9 is never in used",
        "dead row: machines.b9.on.spend9[0] is never taken",
        "empty check: invariants.one_by_one9: `when` never holds",
    )
    last = report.violations[-1].trace[-1]
    assert str(last) == "agent: spend3 -> would take b3.spent out of its range"
    assert last.state["b17.spent"] == 0  # a trace has whole states


def test_budgets_that_do_bear_on_each_other_stop_at_the_limit():
    rules, invariants = budgets(
        8, shared=f'on.all = {{ {EVERYWHERE}, to = "unused", if = "b#.spent > 0" }}'
    )
    report = verify(spec_of(rules + "[triggers.agent.all]", **invariants), max_states=500)
    assert report.summary.startswith("INCOMPLETE") and not report.ok


LOOP = """
facts.green = "bool"
triggers.agent = { edit = {}, test = {}, ship = {} }
[machines.m]
states = ["dirty", "tested"]
on.edit = { from = ["dirty", "tested"], to = "dirty" }
on.test = { from = "dirty", to = "tested", if = "green" }
on.ship = { from = "tested" }
"""


@pytest.mark.parametrize(
    ("when", "form", "other", "trace"),
    [
        ("event == 'ship'", "after", "event == 'test' and green", None),
        ("event == 'ship'", "after", "event == 'edit'", ["test", "ship"]),
        ("event == 'test'", "after", "event == 'test'", ["test"]),
        ("event == 'test'", "between", "event == 'edit'", None),
        ("event == 'ship'", "between", "event == 'test'", ["test", "ship", "ship"]),
        ("event == 'test'", "between", "event == 'edit' and green", ["test", "edit", "test"]),
        ("event == 'ship'", "between", "event == 'ship'", ["test", "ship", "ship"]),
        ("m != next.m and next.m == 'dirty'", "between", "next.m == 'tested'", None),
    ],
)
def test_order(when, form, other, trace):
    report = verify(spec_of(LOOP, x=f'when = "{when}", {form} = "{other}"'))
    assert (failures(report).get("x"), report.warnings) == (trace, ())


def test_order_for_each_job():
    quits = "when = \"job.desk != 'gone' and next.job.desk == 'gone'\", each = 'job'"
    spec = spec_of(
        plain.DESKS,
        claimed=f"{quits}, after = \"job.desk == 'free' and next.job.desk == 'taken'\"",
        hired_another=f"{quits}, after = \"event == 'hire' and job.desk != 'unborn'\"",
    )
    assert {k: len(v) for k, v in failures(verify(spec, Bounds(2, 1, 1, 1))).items()} == {
        "hired_another": 4
    }


def test_the_shop_passes_and_no_mutant_is_missed():
    report = verify(shop())
    assert (report.ok, report.warnings, report.examples) == (True, (), 6)
    caught = {fate.mutant: fate.invariant for fate in mutate(shop())}
    assert None not in caught.values()
    assert caught.items() >= {
        ("drop refunds.made < 3 from refunds.call.money[0]", "out of range"),
        ("drop refunds.made += 1 from refunds.call.money[0]", "counted"),
        ("stop the timer of auth.time_out[0]", "lapses"),
        ("drop own from permit call.money", "theirs"),
        ("open permit call.other", "nothing_else"),
        ("switch off approval supervisor", "approved"),
        ("make fact large false", "examples.facts.large"),
    }


def test_without_invariants_or_examples_the_new_mutants_are_missed():
    fates = {fate.mutant: fate.verdict for fate in mutate(shop(invariants=""))}
    assert fates.pop("drop refunds.made < 3 from refunds.call.money[0]") == "caught"
    assert set(fates.values()) == {"missed"}


def test_a_wrong_data_expression_fails_its_example():
    (violation,) = verify(shop("amount > 100", "amount >= 100")).violations
    assert (violation.invariant, violation.kind) == ("examples.facts.large", "example")


def test_a_result_that_would_leave_a_range_or_fits_two_rows_fails():
    rows = """on."result.credit" = { from = "counting", set = "refunds.made -= 1" }
    on."result.refund" = [{ from = "counting" }, { from = "counting", if = "large" }]
    [permits.call]"""
    report = verify(shop("[permits.call]", rows))
    assert [str(each.trace[-1]) for each in report.violations] == [
        "system: result.refund (large=true) -> refunds has several enabled rows",
        "system: result.credit -> would take refunds.made out of its range",
    ]


def test_a_spec_with_no_coding_table_hears_nothing_of_coding(write):
    path = write(SHOP, SHOP_INVARIANTS)
    (other := path.with_name("other.toml")).write_text(SHOP.replace("made < 3", "made < 2"))
    program = f"""
import json, sys
from seedfsm.cli import main
from seedfsm.testing import stateful_test
for words in ([], ["--json", "--mutate"]):
    main(["verify", "spec.toml", *words])
for words in ([], ["--json"]):
    main(["diff", "spec.toml", {other.name!r}, *words])
stateful_test("spec.toml", lambda governor: governor.handle, runs=1, steps=5)()
print(json.dumps(list(sys.modules)), file=sys.stderr)
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True)
    heavy = ("seedfsm.coding", "dulwich", "tree_sitter", "wcmatch")
    assert not [name for name in json.loads(done.stderr.splitlines()[-1]) if name.startswith(heavy)]
    assert "Newly refused" in done.stdout
    assert not [word for word in ("plugin", "lock", "breach") if word in done.stdout]
