"""A diff as Markdown, for a comment on a pull request."""

from collections.abc import Iterator, Mapping

from seedfsm.check.diff import Change, Diff
from seedfsm.check.diff.change import Kind
from seedfsm.core.text import one_line, shorten
from seedfsm.render.formats import markdown_table, markdown_text

HEADINGS: Mapping[Kind, str] = {
    "permitted": "Newly permitted",
    "weakened": "Invariants dropped or changed",
    "refused": "Newly refused",
    "changed": "Other changes",
}
MAX_CELL = 300
_INDIRECT = "only because an earlier step now leads to another state"


def comment(found: Diff) -> str:
    return "\n\n".join(_blocks(found)) + "\n"


def _blocks(found: Diff) -> Iterator[str]:
    yield f"## From {markdown_text(found.old)} to {markdown_text(found.new)}"
    groups = {heading: found.of(kind) for kind, heading in HEADINGS.items() if found.of(kind)}
    if not found.complete:
        yield "**Incomplete:** the search stopped at its limit, so there may be more."
    elif not groups:
        yield "No change."
    for heading, changes in groups.items():
        yield f"### {heading} ({len(changes)})"
        direct = [each for each in changes if each.trace and not each.indirect]
        yield from (block for change in direct for block in _traced(change))
        rows = [
            [shorten(cell, MAX_CELL) for cell in (each.topic, each.subject, each.old, each.new)]
            for each in changes
            if not each.trace
        ]
        if rows:
            yield markdown_table(["what", "which", "before", "now"], rows)
        if indirect := [each for each in changes if each.indirect]:
            yield f"<details><summary>{len(indirect)} {_INDIRECT}</summary>"
            yield from (block for change in indirect for block in _traced(change))
            yield "</details>"
    yield f"Compared in {found.states:,} states ({found.bounds})."


def _traced(change: Change) -> Iterator[str]:
    where = "; ".join(f"{name} is {' or '.join(leaves)}" for name, leaves in change.where.items())
    yield f"**{markdown_text(change.subject)}**" + markdown_text(f", when {where}") * bool(where)
    yield f"- Before: {markdown_text(change.old)}\n- Now: {markdown_text(change.new)}"
    # Each line starts with its number, so none can close the fence.
    steps = (f"{number}. {one_line(str(each))}" for number, each in enumerate(change.trace, 1))
    yield "\n".join(["```text", *steps, "```"])
