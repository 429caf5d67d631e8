"""The section that says what differs from the specs that this one extends."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string.templatelib import Template

from attrs import frozen

from seedfsm.check.diff import Change, Diff, diff
from seedfsm.core.text import counted, listing, shorten
from seedfsm.errors import SeedError
from seedfsm.render.formats import tabled
from seedfsm.render.page.grids import grid
from seedfsm.render.page.markup import Concern
from seedfsm.render.prose import label, series, short_name
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec

MAX_CELL = 400


@frozen
class Inheritance:
    """A spec beside an ancestor. `found` is None if their rules and invariants are the same."""

    parent: Spec
    found: Diff | None


Inheritances = Mapping[str, Inheritance | SeedError]  # an error if it does not load by itself


def compare(spec: Spec) -> Inheritances:
    """With the nearest bundled ancestor, or else the furthest, so that a further `extends` hides
    nothing. Then with the parent, whose own additions the spec may have dropped."""
    if spec.parent is None or _is_bundled(spec):
        return {}
    found: dict[str, Inheritance | SeedError] = {}
    for name in dict.fromkeys([_baseline(spec.parent), spec.parent]):
        try:
            parent = load_spec(name)
        except SeedError as error:
            found[name] = error
        else:
            is_same = parent.digest() == spec.digest()
            found[name] = Inheritance(parent, None if is_same else diff(parent, spec))
    return found


def _is_bundled(spec: Spec) -> bool:
    return spec.name in sources.bundled() and load_spec(spec.name).digest() == spec.digest()


def _baseline(parent: str) -> str:
    if parent in sources.bundled():
        return parent
    try:
        files = [file for file, _ in sources.lineage(sources.File(Path(parent), sources.read_file))]
    except SeedError:
        return parent  # and loading it gives the same error
    bundled = (file.path.parent.name for file in reversed(files) if file.is_bundled)
    return next(bundled, str(files[0].path))


def concerns(inheritances: Inheritances) -> Iterator[Concern]:
    for each in inheritances.values():
        if isinstance(each, SeedError):
            yield "doubt", t'It <a href="#changes">could not be compared</a> with what it extends.'
        elif each.found:
            yield from _concerns(short_name(each.parent), each.found)


def _concerns(parent: str, found: Diff) -> Iterator[Concern]:
    if weakened := [each.subject for each in found.of("weakened")]:
        link = t'<a href="#changes">drops or changes {counted(len(weakened), "guarantee")}</a>'
        yield "bad", t"It {link} of {parent}: {listing(weakened, 4)}."
    if permitted := found.of("permitted"):
        things = counted(len(permitted), "thing")
        yield "doubt", t'It <a href="#changes">permits {things}</a> that {parent} does not.'
    if not found.complete:
        yield "doubt", t"The comparison with {parent} stopped at its limit."


def section(spec: Spec, inheritances: Inheritances) -> Iterator[Template]:
    if spec.parent is None:
        yield t"<p>This spec extends no other.</p>"
    elif not inheritances:
        yield t"""<p>This is {spec.name} as it comes with seedfsm. It is built on {spec.parent};
<code>seedfsm diff {spec.parent} {spec.name}</code> compares the two.</p>"""
    for name, each in inheritances.items():
        if isinstance(each, SeedError):
            yield t"<p>It extends {name}, which does not load by itself: {each}</p>"
        elif each.found is None:
            yield t"<p>It has the same rules and invariants as {short_name(each.parent)}.</p>"
        else:
            yield from _differences(spec, each.parent, each.found)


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
    yield t"<h3>Newly permitted</h3>{_table(spec, found.of('permitted'))}"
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
