"""Diagrams, tables and the review page, all made from a spec.

`machine` and `overview` make a `picture`, which `mermaid` and `dot` spell. `tables` makes what
`formats` spells. `summary` puts the rules into sentences, and `page` joins all three. `comment`
spells a diff. What is particular to a domain comes through `domain`.
"""

from collections.abc import Collection, Sequence

from seedfsm.check import Report, TraceStep, verify
from seedfsm.core.state import State
from seedfsm.errors import InputError
from seedfsm.render import formats
from seedfsm.render.comment import comment
from seedfsm.render.dot import GraphvizError, dot, svg
from seedfsm.render.machine import Marks, machine_picture
from seedfsm.render.mermaid import mermaid
from seedfsm.render.overview import overview_picture
from seedfsm.render.page import page
from seedfsm.render.tables import tables
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.problems import unknown

__all__ = ["GraphvizError", "comment", "diagram", "report", "table"]

DIAGRAM_FORMATS = ("mermaid", "dot", "svg")
TABLE_FORMATS = ("terminal", "markdown", "csv", "json")


def diagram(
    spec: SpecSource,
    machine: str | None = None,
    format: str = "mermaid",
    *,
    state: State | None = None,
    trace: Sequence[TraceStep] = (),
) -> str:
    """One machine, or the overview. It marks `state`, or numbers the steps of `trace`."""
    spec = as_spec(spec)
    _require("format", format, DIAGRAM_FORMATS)
    marks = Marks(state or (trace[-1].state if trace else None), tuple(trace))
    if machine is None:
        picture = overview_picture(spec, marks)
    else:
        _require("machine", machine, spec.machines)
        picture = machine_picture(spec, machine, marks)
    if format == "mermaid":
        return mermaid(picture)
    return svg(dot(picture)) if format == "svg" else dot(picture)


def table(
    spec: SpecSource, format: str = "markdown", *, only: Sequence[str] = (), width: int = 120
) -> str:
    """Every table, or those named in `only`. A terminal's are wrapped to `width` if they can be."""
    _require("format", format, TABLE_FORMATS)
    chosen = tables(as_spec(spec))
    for name in only:
        _require("table", name, [each.name for each in chosen])
    chosen = [each for each in chosen if not only or each.name in only]
    if format == "terminal":
        return formats.terminal(chosen, width)
    return {"markdown": formats.markdown, "csv": formats.spreadsheet, "json": formats.data}[format](
        chosen
    )


def report(spec: SpecSource, checked: Report | None = None) -> str:
    """The review page. `checked` is the result of `verify`, which is run if it is left out."""
    spec = as_spec(spec)
    return page(spec, checked or verify(spec))


def _require(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(unknown(kind, name, known))
