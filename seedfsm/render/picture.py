"""A diagram as boxes and arrows, before it is spelled as Mermaid or DOT."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import frozen

from seedfsm.core.text import one_line
from seedfsm.spec.resolved import Actor

Shape = Literal["state", "parent", "machine", "any", "back", "gate", "interlock", "note"]
Stroke = Actor | Literal["condition"]

# Who fires a trigger shows in its line and its type as well, so colour is never the only sign.
INK = {
    "name": "#0f172a",
    "detail": "#57606a",
    "agent": "#1d4ed8",
    "operator": "#b45309",
    "system": "#475569",
    "condition": "#7e22ce",
}
BOLD, ITALIC = ("name", "operator"), ("system",)
PAINT: dict[Shape | Literal["marked"], tuple[str, str]] = {  # fill and border
    "state": ("#ffffff", "#334155"),
    "parent": ("#e8eef7", "#94a3b8"),
    "machine": ("#f6f8fb", "#cbd5e1"),
    "any": ("#f8fafc", "#94a3b8"),
    "back": ("#ffffff", "#94a3b8"),
    "gate": ("#f3e8ff", "#7e22ce"),
    "interlock": ("#fff1f2", "#be123c"),
    "note": ("#fffbeb", "#b45309"),
    "marked": ("#dcfce7", "#15803d"),
}
KEY: dict[Stroke, str] = {
    "agent": "──▸ the agent fires",
    "operator": "━━▸ the operator approves",
    "system": "╌╌▸ seedfsm fires",
    "condition": "──○ condition",
}


@frozen
class Label:
    text: str
    style: Stroke | Literal["name", "detail"] = "detail"


@frozen
class Box:
    id: str
    shape: Shape
    lines: tuple[Label, ...]
    children: tuple[Box, ...] = ()
    marked: bool = False

    def walk(self) -> Iterator[Box]:
        yield self
        for child in self.children:
            yield from child.walk()

    def states(self) -> list[str]:
        """The ids of the states inside it, or its own."""
        return [box.id for box in self.walk() if box.shape == "state"] or [self.id]


@frozen
class Arrow:
    """`course` steers the layout: "main" is kept straight, and "back" runs against the flow."""

    source: str
    to: str
    stroke: Stroke
    lines: tuple[Label, ...] = ()
    course: Literal["main", "side", "back"] = "side"
    marked: bool = False


@frozen
class Picture:
    """`notes` stand below the drawing, and hold the rules that are no arrow."""

    caption: tuple[Label, ...]
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    notes: tuple[Box, ...] = ()

    def walk(self) -> Iterator[Box]:
        for box in self.boxes:
            yield from box.walk()

    def props(self) -> Iterator[tuple[str, str]]:
        """Unseen links. Left loose, "any state" floats to the top and stretches its parent."""
        for box in self.walk():
            if box.children and (loose := box.children[0]).shape == "any":
                ends = {arrow.to for arrow in self.arrows if arrow.source == loose.id}
                inner = box.states()
                targets = [each.states()[0] for each in box.walk() if each.id in ends]
                if place := min(map(inner.index, targets), default=len(inner)):
                    yield inner[place - 1], loose.id

    def key(self) -> Sequence[Label]:
        """What the strokes in this picture mean."""
        used = {arrow.stroke for arrow in self.arrows}
        return [Label(text, stroke) for stroke, text in KEY.items() if stroke in used]


def details(text: str, width: int = 28) -> tuple[Label, ...]:
    """Free text as short lines of small print."""
    plain = one_line(" ".join(text.split()))
    lines = textwrap.wrap(plain, width, break_long_words=False, break_on_hyphens=False)
    return tuple(map(Label, lines))
