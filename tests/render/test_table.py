import csv
import io
import json
import random
import re
from collections import defaultdict

import pytest
from markdown_it import MarkdownIt

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.evaluate import View, function
from seedfsm.core.state import State, initial_state
from seedfsm.core.step import step
from seedfsm.render import table
from seedfsm.render.conditions import requirement, simplified, wording
from seedfsm.render.tables import UNLESS
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolve import Resolver
from seedfsm.spec.sources import bundled
from seedfsm.spec.terms import Const, Guard, Logic, Not
from tests.render.conftest import AWKWARD, EVERY_SPEC, SHOP


def grids(spec):
    """Each table as {row: {column: cell}}."""
    return {
        each["name"]: {
            row[0]: dict(zip(each["columns"][1:], row[1:], strict=True)) for row in each["rows"]
        }
        for each in json.loads(table(spec, "json"))["tables"]
    }


def markdown_cells(text):
    """The text of each cell and paragraph, which must hold no markup but empty comments."""
    cells = []
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type == "inline":
            parts = [part for part in token.children if part.content != "<!-- -->"]
            assert {part.type for part in parts} <= {"text", "strong_open", "strong_close"}
            cells.append("".join(part.content for part in parts))
    return cells


@pytest.mark.parametrize("name", bundled())
def test_transition_tables_are_total(name):
    spec = load_spec(name)
    found = grids(spec)
    for machine, declared in spec.machines.items():
        assert list(found[machine]) == list(declared.rows)
        rows = [row for each in declared.rows.values() for row in each]
        assert len(found[f"{machine}.rows"]) == len(rows)
        for trigger, cells in found[machine].items():
            cells.pop(UNLESS, None)
            assert tuple(cells) == declared.leaves
            for leaf, cell in cells.items():
                expected = [
                    str(number)
                    for number, row in enumerate(rows, 1)
                    if row.trigger == trigger
                    and any(leaf in declared.within[source] for source in row.table.from_)
                ]
                assert re.findall(r"\[(\d+)\]", cell) == expected
                assert (cell == "✗") == (not expected)


def test_cells_name_the_next_leaf(seed):
    found = grids(seed)
    assert found["phase"]["advance"]["idle"] == "observe? [1]"
    assert found["phase"]["exit_gmode"]["gmode"].startswith("(back) [")
    assert found["phase"]["approve_plugin"]["plan"].startswith("plan [")
    assert (
        found["questions"]["[PLUGIN-LOCK]"]["approving answer"] == "Unlock plugin / Create plugin"
    )


def test_the_matrix_agrees_with_step(seed):
    start, found = initial_state(seed), grids(seed)
    rows = {f"write.{name}": row for name, row in found["writes"].items()} | found["permits"]
    scope = Resolver(seed.document, seed.domain).rows
    assert rows.keys() == {name for name, each in seed.events.items() if each.kind == "permit"}
    for permit, cells in rows.items():
        cells.pop(UNLESS)
        for phase, cell in cells.items():
            state = State({**start.values, "phase": phase}, {})
            claim = {"yes": "true", "no": "false"}.get(cell, cell.removeprefix("if "))
            holds = function(scope.condition(claim))

            def both(facts, state=state, permit=permit, holds=holds):
                return step(seed, state, permit, facts).accepted, holds(View.of(state, facts))

            for _, (real, claimed) in branches(both, domains(seed, names_in(seed, state)), {}):
                assert real == claimed, (permit, phase)
    assert found["writes"]["soft"]["plan"] == "if under_its_lock"


def test_a_cell_says_no_where_an_interlock_always_refuses(seed):
    prose = grids("tdd")["writes"]["prose"]
    assert (prose["red"], prose["must_fail"], prose["halted"]) == ("yes", "no", "no")
    assert "leaving_the_phase (safe_lock first)" in grids(seed)["phase"]["advance"][UNLESS]
    assert "ethics" in grids("research-lab")["lock"]["unlock_plugin"][UNLESS]


def test_calls_budgets_time_and_data_are_tabled():
    found = grids(SHOP)
    assert found["calls"]["refund"] == {
        "anonymous": "no",
        "known": "if own and purse.spent < 3 and (not large or approved.supervisor)",
        UNLESS: "frozen_purse",
    }
    assert found["purse"]["call.spends"] == {"open": "open? [1]", "frozen": "✗"}
    assert found["auth"]["result.find_user"] == {"anonymous": "known [1]", "known": "(stays)"}
    assert found["auth.rows"]["2"]["by"] == "after 15m"
    assert found["budgets"] == {"purse.spent": {"range": "0 to 3", "starts at": "0"}}
    assert found["approvals"]["supervisor"]["by"] == "2 different people with the role supervisor"
    assert found["groups"] == {"spends": {"tools": "refund, send-voucher"}}
    assert found["facts"]["large"]["from"] == "args.amount > 100"
    assert found["memory"] == {"user": {"on": "result.find_user", "keeps": "result"}}


def test_a_tool_takes_the_rows_of_its_groups_as_well(variant):
    rows = 'on.call = { from = "a" }\non."call.x" = { from = "b", to = "a" }'
    permits = 'permits.call = { x = "true", other = "true" }'
    path = variant(f'{permits}\n[machines.m]\nstates = ["a", "b"]\n{rows}', base="")
    assert grids(path)["m"] == {
        "call": {"a": "a [1]", "b": "✗"},
        "call.x + call": {"a": "a [1]", "b": "a [2]"},
    }


@pytest.mark.parametrize("name", EVERY_SPEC)
def test_simplifying_a_condition_keeps_its_meaning(name):
    """Each test in a condition is taken as true or false by itself."""

    def value(term, tests):
        match term:
            case Guard(_, body):
                return value(body, tests)
            case Not(body):
                return not value(body, tests)
            case Logic(operator, parts):
                return {"and": all, "or": any}[operator](value(part, tests) for part in parts)
        return term.value if isinstance(term, Const) else tests[term]

    spec, dice = load_spec(EVERY_SPEC[name]), random.Random(0)
    for term in {*spec.terms(), *(requirement(spec, each) for each in spec.events.values())}:
        same, opposite = simplified(term), simplified(term, holds=False)
        for _ in range(20):
            tests = defaultdict(lambda: dice.random() < 0.6)
            assert bool(value(term, tests)) == bool(value(same, tests)) != value(opposite, tests)


def test_conditions_read_back_as_themselves(seed):
    scope = Resolver(seed.document, seed.domain).interlocks
    for text in [
        "not (subagent or drift < 3) and job != none",
        "next.phase in ['gmode', 'idle'] or by == 'agent'",
        "holder and (plugin == lock.plugin or target.status == 'active')",
    ]:
        assert wording(scope.condition(text)) == text


def test_awkward_text_stays_text(awkward):
    assert list(grids(awkward)["questions"]) == AWKWARD
    assert set(markdown_cells(table(awkward, "markdown"))) >= set(AWKWARD)
    assert all(text in table(awkward, "terminal", width=300) for text in AWKWARD)
    cells = {cell for row in csv.reader(io.StringIO(table(awkward, "csv"))) for cell in row}
    assert cells >= {f"'{AWKWARD[0]}", *AWKWARD[1:]}
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize("form", ["terminal", "markdown", "csv", "json"])
def test_escape_codes_are_spelled_out(variant, form):
    path = variant('[questions.enter_gmode]\ndescription = "\\u001b[2J\\u202e"')
    assert not {"\x1b", "\u202e"} & set(table(path, form))


@pytest.mark.parametrize("width", [80, 120])
def test_a_terminal_is_not_overrun(seed, width):
    lines = table(seed, "terminal", width=width).splitlines()
    assert [line for line in lines if len(line) > width and len(line.split()) > 1] == []


@pytest.mark.slow
def test_the_command(cli):
    status, output, _ = cli("table", "seed", "--format", "csv", "--only", "writes")
    rows = {row["surface"]: row for row in csv.DictReader(io.StringIO(output))}
    assert (status, rows["project"]["execute"], rows["project"]["plan"]) == (0, "yes", "no")
    assert json.loads(cli("table", "seed", "--json")[1])["tables"][0]["name"] == "writes"
    assert "What may be written" in cli("table", "seed")[1]
    assert cli("table", "seed", "--only", "write")[0] == 2
