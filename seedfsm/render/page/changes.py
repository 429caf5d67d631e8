"""The section that says what differs from the parent spec."""

from collections.abc import Iterator, Sequence
from string.templatelib import Template

from attrs import frozen

from seedfsm.check.diff import Change, Diff, diff
from seedfsm.core.text import counted, listing, shorten
from seedfsm.errors import SeedError
from seedfsm.render.formats import tabled
from seedfsm.render.page.grids import grid
from seedfsm.render.page.markup import Concern
from seedfsm.render.prose import label, series, short_name
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec

MAX_CELL = 400


@frozen
class Inheritance:
    """A spec beside its parent. `found` is None if their rules and invariants are the same."""

    parent: Spec
    found: Diff | None


def compare(spec: Spec) -> Inheritance | SeedError | None:
    """An error stands for a parent that does not load by itself."""
    if spec.parent is None:
        return None
    try:
        parent = load_spec(spec.parent)
    except SeedError as error:
        return error
    return Inheritance(parent, None if parent.digest() == spec.digest() else diff(parent, spec))


def concerns(inheritance: Inheritance | SeedError | None) -> Iterator[Concern]:
    if isinstance(inheritance, SeedError):
        yield "doubt", t'It <a href="#changes">could not be compared</a> with its parent.'
    elif inheritance and (found := inheritance.found):
        parent = short_name(inheritance.parent)
        if weakened := [each.subject for each in found.of("weakened")]:
            checks = counted(len(weakened), "guarantee")
            link = t'<a href="#changes">drops or changes {checks}</a>'
            yield "bad", t"It {link} of {parent}: {listing(weakened, 4)}."
        if permitted := found.of("permitted"):
            things = counted(len(permitted), "thing")
            yield "doubt", t'It <a href="#permitted">permits {things}</a> that {parent} does not.'
        if not found.complete:
            yield "doubt", t"The comparison with {parent} stopped at its limit."


def section(spec: Spec, inheritance: Inheritance | SeedError | None) -> Iterator[Template]:
    if inheritance is None:
        yield t"<p>This spec extends no other.</p>"
    elif isinstance(inheritance, SeedError):
        yield t"<p>It extends {spec.parent}, which does not load by itself: {inheritance}</p>"
    elif (found := inheritance.found) is None:
        yield t"<p>It has the same rules and invariants as {short_name(inheritance.parent)}.</p>"
    else:
        yield from _differences(spec, inheritance.parent, found)


def _differences(spec: Spec, parent: Spec, found: Diff) -> Iterator[Template]:
    limit = "" if found.complete else "The search stopped at its limit, so there may be more."
    yield t"<p>It extends {short_name(parent)}. {limit}</p>"
    yield t"<h3>Invariants and examples dropped or changed</h3>"
    descriptions = {each.name: each.description for each in parent.invariants}
    for each in found.of("weakened"):
        yield t"""<div class="entry"><p><span class="badge bad">{each.topic}</span>
<b>{each.subject}.</b> {descriptions.get(each.subject)}</p>
<p class="note">Before: <code>{each.old}</code> Now: <code>{each.new}</code></p></div>"""
    if not found.of("weakened"):
        yield t"<p>None.</p>"
    yield t'<h3 id="permitted">Newly permitted</h3>{_table(spec, found.of("permitted"))}'
    rest = {"Newly refused": found.of("refused"), "Other changes": found.of("changed")}
    for heading, changes in rest.items():
        yield t"""<details><summary>{heading} ({len(changes)})</summary>
{_table(spec, changes)}</details>"""


def _table(spec: Spec, changes: Sequence[Change]) -> Template:
    rows = dict.fromkeys(
        (
            label(spec, each.subject) if each.trace else f"{each.topic}: {each.subject}",
            _when(each),
            shorten(each.old, MAX_CELL),
            shorten(each.new, MAX_CELL),
        )
        for each in changes
    )
    return (
        grid(tabled("", "", "", ["what", "when", "before", "now"], rows))
        if rows
        else t"<p>None.</p>"
    )


def _when(change: Change) -> str:
    if change.indirect:
        return "after an earlier step that now leads elsewhere"
    return "; ".join(f"{name} is {series(leaves, 'or')}" for name, leaves in change.where.items())
