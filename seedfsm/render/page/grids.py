"""Tables as HTML. A refusal in a cell is a button, which asks the script to explain it."""

from collections.abc import Iterator, Mapping, Sequence
from string.templatelib import Template

from attrs import frozen

from seedfsm.render.formats import Table
from seedfsm.render.page.markup import Markup, html
from seedfsm.render.tables import (
    ALWAYS,
    NEVER,
    REFUSED,
    alike,
    deciding_machine,
    permit_groups,
    tables,
)
from seedfsm.spec.resolved import Spec

# The room that a table needs, in characters. The style stacks it where it has less.
_SIZES = {"narrow": 42, "medium": 74, "wide": 104, "vast": 138}
_SHORT = 24  # a word of up to this length is never broken


@frozen
class _Axes:
    """The event of each row, and the machine whose leaves the columns are."""

    events: Mapping[str, str]
    machine: str


def section(spec: Spec) -> Iterator[Template]:
    deciding = deciding_machine(spec)
    # A machine may have the name of another table, so the first column tells them apart.
    axes = {
        (name, first): _Axes(
            {row: each.name for row, each in events.items()}, deciding.name if deciding else ""
        )
        for (name, _, first), events in permit_groups(spec).items()
    }
    for name, machine in spec.machines.items():
        axes[name, "trigger"] = _Axes(
            {row: each[0].name for row, each in alike(spec, machine).items()}, name
        )
    yield t'<p class="screen">Choose a “{NEVER}” or a “{REFUSED}” to see why, and the way on.</p>'
    for table in tables(spec):
        if table.title != "Invariants":  # they have a section of their own
            yield t"""<section id="t-{table.name}"><h3>{table.title}</h3>
<p class="note">{table.note}</p>{grid(table, axes.get((table.name, table.columns[0])))}</section>"""


def grid(table: Table, axes: _Axes | None = None) -> Template:
    head = (t'<th scope="col" class="{_look(c)}">{_breakable(c)}</th>' for c in table.columns)
    rows = (_row(table.columns, row, axes) for row in table.rows)
    columns = zip(table.columns, *table.rows, strict=True)
    needed = sum(min(max(map(_longest_word, cells)), _SHORT) + 2.5 for cells in columns)
    size = next((name for name, most in _SIZES.items() if needed <= most), "huge")
    return t"""<div class="table {size}"><table><thead><tr>{head}</tr></thead>
<tbody>{rows}</tbody></table></div>"""


def _row(columns: Sequence[str], row: Sequence[str], axes: _Axes | None) -> Template:
    first, *rest = row
    cells = (_cell(first, *each, axes) for each in zip(columns[1:], rest, strict=True))
    return t'<tr><th scope="row" class="{_look(first)}">{_breakable(first)}</th>{cells}</tr>'


def _cell(row: str, column: str, text: str, axes: _Axes | None) -> Template:
    tone, content = "", _breakable(text)
    if axes and row in axes.events:
        tone = "yes" if text == ALWAYS else "maybe" if text.startswith("if ") else ""
        if text in (NEVER, REFUSED):
            content = html(t"""<button data-event="{axes.events[row]}" data-machine="{axes.machine}"
data-leaf="{column}" aria-label="no: why not {row} in {column}?">{text}</button>""")
    return t'<td class="{tone} {_look(text)}" data-column="{column}">{content}</td>'


def _breakable(text: str) -> Markup:
    """A name may be wrapped after an underscore."""
    return Markup(html(t"{text}").replace("_", "_<wbr>"))


def _longest_word(text: str) -> int:
    return max(map(len, text.replace("_", "_ ").split()), default=0)


def _look(text: str) -> str:
    return "long" if _longest_word(text) > _SHORT else ""
