"""Draw a spec: the overview, or one machine in full.

Mermaid renders in a pull request and needs nothing. SVG needs Graphviz.
"""

import argparse
import sys
from pathlib import Path

from seedfsm.check import TraceStep, verify
from seedfsm.cli import common
from seedfsm.core.state import adapt
from seedfsm.core.text import one_line
from seedfsm.errors import InputError
from seedfsm.render import DIAGRAM_FORMATS, diagram
from seedfsm.render.dot import stamp
from seedfsm.spec.resolved import Spec

_BY_SUFFIX = {".dot": "dot", ".gv": "dot", ".svg": "svg"}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec", nargs="?", metavar="SPEC", help="a name or a file (default: the project's, or seed)"
    )
    add("--machine", metavar="NAME", help="draw this machine in full, not the overview")
    add("--format", choices=DIAGRAM_FORMATS, help="default: mermaid, or what FILE's name says")
    add("--check", type=Path, metavar="FILE", help="print nothing; exit 1 unless FILE holds it")
    marks = parser.add_mutually_exclusive_group().add_argument
    marks("--current", action="store_true", help="mark the state that the project is in")
    about = "number the steps that violate this invariant (default: the nearest violation)"
    marks("--counterexample", nargs="?", const="", metavar="INVARIANT", help=about)


def run(args: argparse.Namespace) -> int:
    spec = common.chosen_spec(args.spec)
    state = adapt(spec, common.current_project().governor().state) if args.current else None
    trace = () if args.counterexample is None else _counterexample(spec, args.counterexample)
    form = args.format or _BY_SUFFIX.get(args.check.suffix if args.check else "", "mermaid")
    if args.check is None:
        sys.stdout.write(diagram(spec, args.machine, form, state=state, trace=trace))
        return 0
    source = diagram(spec, args.machine, form.replace("svg", "dot"), state=state, trace=trace)
    if _holds(args.check, stamp(source) if form == "svg" else source, form):
        return 0
    print(f"{one_line(str(args.check))} is stale: draw it again", file=sys.stderr)
    return 1


def _holds(file: Path, wanted: str, form: str) -> bool:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if form == "svg":
        return wanted in text
    return text.strip() == wanted.strip() or f"```{form}\n{wanted}```" in text


def _counterexample(spec: Spec, invariant: str) -> tuple[TraceStep, ...]:
    found = {each.invariant: each.trace for each in verify(spec).violations if each.trace}
    if not found:
        raise InputError("no path violates an invariant, so there is no counterexample to draw")
    if invariant and invariant not in found:
        raise InputError(f"no path violates {invariant!r}; paths violate {', '.join(found)}")
    return found[invariant or next(iter(found))]
