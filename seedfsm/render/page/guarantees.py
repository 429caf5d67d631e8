"""The section that says what is proved, what fails, and what is not proved."""

from collections.abc import Iterator
from string.templatelib import Template

from attrs import evolve

from seedfsm.check import Report, Violation
from seedfsm.core.text import counted, listing
from seedfsm.render.domain import part
from seedfsm.render.page.markup import Concern
from seedfsm.render.page.script import circumstances
from seedfsm.render.prose import label, promise, series, short_name
from seedfsm.spec.resolved import Invariant, Spec

_TONES = {"proved": "good", "undecided": "doubt", "fails": "bad"}


def concerns(checked: Report) -> Iterator[Concern]:
    if failed := [each.invariant for each in checked.violations]:
        link = t'<a href="#guarantees">fails {counted(len(failed), "check")}</a>'
        yield "bad", t"It {link}: {listing(failed, 4)}."
    if not checked.complete:
        yield "bad", t"The proof stopped at its limit, so nothing is guaranteed."
    for warning in checked.warnings:
        yield "doubt", t"Warning: {warning}"


def section(spec: Spec, checked: Report) -> Iterator[Template]:
    yield t"""<p>An invariant is a promise that the spec makes. seedfsm tried every event in every
state that can be reached, to find one that breaks it.</p>
<p class="note">{evolve(checked, spec=short_name(spec)).summary}</p>"""
    invariants = {each.name: each for each in spec.invariants}
    for number, violation in enumerate(checked.violations):
        about = invariants.pop(violation.invariant, violation)
        yield _entry(spec, about, "fails", _counterexample(spec, violation, number))
    for each in invariants.values():
        yield _entry(spec, each, "proved" if checked.complete else "undecided")
    items = (t"<li>{each}</li>" for each in _unproved(spec, checked))
    yield t'<h3>What is not proved</h3><ul id="unproved">{items}</ul>'


def _entry(spec: Spec, about: Invariant | Violation, result: str, more: object = None) -> Template:
    """`about` is a violation where an example fails, or a check that every spec gets."""
    if isinstance(about, Invariant):
        name, words, formula = about.name, promise(spec, about), about.statement
    else:
        name, words, formula = about.invariant, about.invariant, about.rule
    return t"""<div class="entry" data-invariant="{name}">
<p><span class="badge {_TONES[result]}">{result}</span> {about.description or words}</p>
<p class="note">{name}: <code>{formula}</code></p>{more}</div>"""


def _counterexample(spec: Spec, violation: Violation, number: int) -> Template:
    if not violation.trace:
        return (
            t""
            if violation.kind == "example"
            else t"<p>It fails at the start. {violation.note}</p>"
        )
    steps = (
        t"""<li><span class="{each.by}">{label(spec, each.event)} {each.job}</span>
<small>{circumstances(spec, each)}</small></li>"""
        for each in violation.trace
    )
    return t"""<p>These steps break it:</p><ol>{steps}</ol><p>{violation.note}</p>
<p><button data-play="{number}">Play these steps</button></p>"""


def _unproved(spec: Spec, checked: Report) -> Iterator[str]:
    yield "Anything that no invariant above says, and that a description matches its formula."
    if bounds := checked.bounds.bounded:
        yield f"Anything beyond these bounds: {bounds}."
    if spec.computed:
        yield (
            f"That the computed facts mean what their names say: {series(spec.computed)}. "
            "The proof tries every value of each, and looks neither inside it nor at the memory."
        )
    if any(row.after for row in spec.rows()):
        yield "How long anything takes. The proof lets a timed row fire at any point."
    if spec.approvals:
        yield "Who an approver is. The program that asks them supplies their names and roles."
    yield from part(spec).unproved(spec)
    yield "That the agent's program sends every event to seedfsm, with true facts, and obeys it."
