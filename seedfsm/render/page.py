"""The review page: one HTML file that fetches nothing."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from html import escape

from attrs import evolve

from seedfsm.check import Report
from seedfsm.core.text import one_line
from seedfsm.render.assets import SCRIPT, STYLE
from seedfsm.render.dot import GraphvizError, dot, svg
from seedfsm.render.machine import Marks, box_id, machine_picture
from seedfsm.render.overview import overview_picture
from seedfsm.render.tables import ALWAYS, NEVER, REFUSED, Table, tables
from seedfsm.render.walk import Walk, walk
from seedfsm.spec.resolved import Spec

_TONES = {ALWAYS: "yes", "holds": "yes", NEVER: "no", REFUSED: "no", "FAILS": "fails"}


def page(spec: Spec, checked: Report) -> str:
    steps, every = walk(spec), [_with_results(table, checked) for table in tables(spec)]
    digest = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    links = (f'<a href="#t-{t.name}">{t.name}</a>' for t in every if "." not in t.name)
    failures = (f"<pre>{escape(each.explain(spec.name))}</pre>" for each in checked.violations)
    warnings = (f'<p class="note">Warning: {_text(each)}</p>' for each in checked.warnings)
    return f"""\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{_text(spec.name)}: what the agent may do</title>
<style>{STYLE}</style>
<header>
<h1>{_text(spec.name)}: what the agent may do</h1>
<p>{_text(spec.document.description)}</p>
<p id="verdict" class="{"yes" if checked.ok else "fails"}">{_text(checked.summary)}</p>
{"".join([*failures, *warnings])}
<nav>{" ".join(links)}</nav>
</header>
<main>
<div id="tour">
<div id="pictures">{"".join(_figures(spec))}</div>
<section id="walk">
<h2>Try it</h2>
<noscript>Stepping through the states needs JavaScript.</noscript>
<dl id="where" aria-live="polite"></dl>
<p><button id="undo">Undo</button> <button id="restart">Start again</button></p>
<div id="moves"></div>
<h3>Permits in this state</h3><ul id="permits"></ul>
<details><summary>Refused triggers</summary><ul id="refused"></ul></details>
<details open><summary>Steps taken</summary><ol id="taken"></ol></details>
<p class="note">{_scope(steps)}</p>
</section>
</div>
{"".join(map(_table, every))}
</main>
<script type="application/json" id="steps">{_data(spec, steps)}</script>
<script>{SCRIPT}</script>
</html>
"""


def _text(text: str) -> str:
    return escape(one_line(" ".join(text.split())))


def _figures(spec: Spec) -> Iterator[str]:
    pictures = [("overview", overview_picture(spec, Marks()))]
    pictures += [(name, machine_picture(spec, name, Marks())) for name in spec.machines]
    try:
        drawn = [(name, svg(dot(picture))) for name, picture in pictures]
    except GraphvizError as error:
        yield f'<p class="note">This page has no diagrams. {_text(str(error))}</p>'
        return
    yield '<div id="tabs"></div>'
    for name, drawing in drawn:
        # A state is in several drawings, and an id may stand only once in a page.
        body = drawing.replace("<g id=", "<g data-box=")
        yield f'<figure aria-label="{name}">{body}</figure>'


def _scope(steps: Walk) -> str:
    cut = "" if steps.complete else " That is the limit: moves that lead further are disabled."
    return (
        f"These {len(steps.states):,} states were computed by seedfsm in a small world "
        f"({steps.bounds}). Each move stands for all the facts that lead to its result.{cut}"
    )


def _data(spec: Spec, steps: Walk) -> str:
    boxes: Mapping[str, object] = {
        name: {
            leaf: [box_id(name, state) for state, inner in chart.within.items() if leaf in inner]
            for leaf in chart.leaves
        }
        for name, chart in spec.machines.items()
    }
    data = {"states": steps.states, "pool": steps.pool, "boxes": list(boxes.items())}
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _with_results(table: Table, checked: Report) -> Table:
    if table.title != "Invariants":
        return table
    failed = {violation.invariant for violation in checked.violations}
    unfailed = "holds" if checked.complete else "undecided"
    rows = tuple((name, "FAILS" if name in failed else unfailed, text) for name, text in table.rows)
    note = f"Checked in {checked.states:,} states, with {checked.bounds}."
    return evolve(table, note=note, columns=("invariant", "result", "states"), rows=rows)


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{_text(column)}</th>' for column in table.columns)
    rows = "".join(
        f'<tr><th scope="row">{_text(first)}</th>{"".join(map(_cell, rest))}</tr>\n'
        for first, *rest in table.rows
    )
    return (
        f'<section id="t-{table.name}"><h2>{_text(table.title)}</h2>'
        f'<p class="note">{_text(table.note)}</p><div class="scroll" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table></div></section>\n"
    )


def _cell(text: str) -> str:
    tone = _TONES.get(text, "maybe" if text.startswith("if ") else None)
    return f'<td class="{tone}">{_text(text)}</td>' if tone else f"<td>{_text(text)}</td>"
