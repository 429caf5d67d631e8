import csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.evaluate import View, function
from seedfsm.core.state import State, initial_state
from seedfsm.core.step import step
from seedfsm.render import table
from seedfsm.render.conditions import wording
from seedfsm.render.tables import UNLESS
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolve import Resolver
from seedfsm.spec.sources import bundled
from tests.render.conftest import AWKWARD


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


def test_the_command(cli):
    status, output, _ = cli("table", "seed", "--format", "csv", "--only", "writes")
    rows = {row["surface"]: row for row in csv.DictReader(io.StringIO(output))}
    assert (status, rows["project"]["execute"], rows["project"]["plan"]) == (0, "yes", "no")
    assert json.loads(cli("table", "seed", "--json")[1])["tables"][0]["name"] == "writes"
    assert "What may be written" in cli("table", "seed")[1]
    assert cli("table", "seed", "--only", "write")[0] == 2
