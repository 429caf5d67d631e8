"""Tables for a terminal, a Markdown page, a spreadsheet or a script."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Iterable, Sequence

from attrs import asdict, frozen
from tabulate import tabulate

from seedfsm.core.text import one_line

# Markup, and what GitHub makes a mention, a reference, an emoji, a formula or a link of.
_MARKUP = re.compile(r"[\\`*<>&|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+=-]|(?<=\d)[.)](?= )")
_LINKED = re.compile(r"[@#](?=\w)|:(?=//|\w+:)|(?<=www)\.")
_FORMULA = ("=", "+", "-", "@")
MIN_COLUMN = 12


@frozen
class Table:
    """The first cell of each row names the row."""

    name: str
    title: str
    note: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


def tabled(
    name: str, title: str, note: str, columns: Iterable[str], rows: Iterable[Sequence[object]]
) -> Table:
    cells = tuple(tuple(" ".join(str(cell).split()) for cell in row) for row in rows)
    return Table(name, title, note, tuple(columns), cells)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text))
    return _LINKED.sub(lambda found: f"{found[0]}<!-- -->", escaped)


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    # Cells are not padded, so that a changed row is one changed line in a pull request.
    lines = [map(markdown_text, columns), ["---"] * len(columns)]
    lines += [map(markdown_text, row) for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        parts += [f"### {markdown_text(table.title)}", markdown_text(table.note)]
        parts.append(markdown_table(table.columns, table.rows))
    return "\n\n".join(filter(None, parts)) + "\n"


def terminal(tables: Sequence[Table], width: int) -> str:
    parts = []
    for table in tables:
        parts.append("\n".join([table.title, *_wrapped(one_line(table.note), width)]).rstrip())
        rows = [list(map(one_line, row)) for row in table.rows]
        parts.append(_grid(table.columns, rows, width) or _list(table.columns, rows, width))
    return "\n\n".join(parts) + "\n"


def _grid(columns: Sequence[str], rows: list[list[str]], width: int) -> str | None:
    """The widest columns are wrapped first, and only between words. None if it cannot fit."""
    for limit in range(width, MIN_COLUMN - 1, -1):
        cells = [[_wrapped(cell, limit) for cell in row] for row in rows]
        sizes = (
            max(len(name) + 2, *(len(line) for row in cells for line in row[place]))
            for place, name in enumerate(columns)
        )
        if sum(size + 2 for size in sizes) - 2 <= width:
            body = [["\n".join(cell) for cell in row] for row in cells]
            return tabulate(body, columns, disable_numparse=True)
    return None


def _list(columns: Sequence[str], rows: list[list[str]], width: int) -> str:
    """A row as a paragraph, in which columns that say the same share a line."""
    lines = []
    for name, *cells in rows:
        lines.append(name)
        for cell in dict.fromkeys(filter(None, cells)):
            alike = (
                column for column, each in zip(columns[1:], cells, strict=True) if each == cell
            )
            first, *rest = _wrapped(f"{', '.join(alike)}: {cell}", max(width - 6, MIN_COLUMN))
            lines += [f"  {first}", *(f"      {line}" for line in rest)]
    return "\n".join(lines)


def _wrapped(cell: str, width: int) -> list[str]:
    if len(cell) <= width:
        return [cell]
    return textwrap.wrap(cell, width, break_long_words=False, break_on_hyphens=False)


def spreadsheet(tables: Sequence[Table]) -> str:
    """Each table begins with a row of headings. The first column says which table a row is in."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for table in tables:
        writer.writerow(["table", *table.columns])
        for row in table.rows:
            cells = map(one_line, row)
            writer.writerow([table.name, *("'" * c.startswith(_FORMULA) + c for c in cells)])
    return text.getvalue()


def data(tables: Sequence[Table]) -> str:
    return json.dumps({"tables": [asdict(table) for table in tables]}, indent=2) + "\n"
