"""A picture as a Mermaid flowchart. Mermaid's state diagrams cannot style an arrow."""

import itertools
import re
from collections.abc import Iterable, Iterator

from seedfsm.render.picture import BOLD, INK, ITALIC, PAINT, Box, Label, Picture

_HEAD = """\
---
config:
  flowchart: {wrappingWidth: 400, nodeSpacing: 30, rankSpacing: 50}
---
flowchart TB
"""
_BRACKETS = {
    "machine": "()",
    "state": "()",
    "any": "()",
    "back": "()",
    "gate": "{{}}",
    "interlock": "[]",
    "note": "[]",
}
_LINKS = {"agent": "-->", "operator": "==>", "system": "-.->", "condition": "--o"}
# A label is read as Mermaid, then as Markdown, then as HTML. These mean something to one of them.
_SPECIAL = re.compile(r"""["#$%&*:;<>\\`{|}~@]|(?<![^\W_])[_.+-]|[_.](?![^\W_])|(?<=\])\(""")


def mermaid(picture: Picture) -> str:
    # Mermaid breaks a cycle at the arrow that it meets last.
    arrows = sorted(picture.arrows, key=lambda arrow: ("main", "side", "back").index(arrow.course))
    # And it starts at the first box. Coming from another machine it would start at a gate.
    boxes = sorted(picture.boxes, key=lambda box: not _is_gated(box))
    lines = [line for box in (*boxes, *picture.notes) for line in _box(box)]
    if caption := [*picture.caption, *picture.key()]:
        lines.append(f"key[{_label(caption)}]:::key")
    colours: dict[str, list[str]] = {}
    for number, arrow in enumerate(arrows):
        label = f"|{_label(arrow.lines)}|" if arrow.lines else ""
        lines.append(f"{arrow.source} {_LINKS[arrow.stroke]}{label} {arrow.to}")
        colour = PAINT["marked"][1] if arrow.marked else INK[arrow.stroke]
        colours.setdefault(colour, []).append(str(number))
    lines += [f"{above} ~~~ {below}" for above, below in _props(picture, bool(caption))]
    lines += [f"linkStyle {','.join(each)} stroke:{colour}" for colour, each in colours.items()]
    every = [*picture.walk(), *picture.notes]
    for shape, (fill, border) in PAINT.items():
        if ids := [b.id for b in every if shape == ("marked" if b.marked else b.shape)]:
            extra = {"marked": ",stroke-width:3px", "any": _DASHED, "back": _DASHED}.get(shape, "")
            lines.append(
                f"classDef is_{shape} fill:{fill},stroke:{border},color:{INK['name']}{extra}"
            )
            lines.append(f"class {','.join(ids)} is_{shape}")
    lines.append("classDef key fill:none,stroke:none")
    return _HEAD + "".join(f"  {line}\n" for line in lines)


_DASHED = ",stroke-dasharray:4 3"


def _props(picture: Picture, keyed: bool) -> Iterator[tuple[str, str]]:
    yield from picture.props()
    # Older Mermaid lets a parent's arrow leave by the side, where its label lands on a border.
    boxes = {box.id: box for box in picture.walk()}
    for arrow in picture.arrows:
        if boxes[arrow.source].children and arrow.course != "back":
            yield boxes[arrow.source].states()[-1], boxes[arrow.to].states()[0]
    footer = ["key"] * keyed + [note.id for note in picture.notes]
    if picture.boxes:
        lowest = max(reversed(picture.boxes), key=_is_gated)
        drawn = [box for box in picture.walk() if box.shape in ("state", "back")]
        under = [box for box in drawn if box in lowest.walk()] or drawn
        footer.insert(0, (under or [lowest])[-1].id)
    yield from itertools.pairwise(footer)


def _is_gated(box: Box) -> bool:
    return any(child.shape == "gate" for child in box.children)


def _box(box: Box) -> Iterator[str]:
    if box.children:
        yield f"subgraph {box.id}[{_label(box.lines, _room(box))}]"
        yield "  direction TB"
        yield from (f"  {line}" for child in box.children for line in _box(child))
        yield "end"
    else:
        brackets = _BRACKETS[box.shape]
        half = len(brackets) // 2
        yield f"{box.id}{brackets[:half]}{_label(box.lines)}{brackets[half:]}"


def _room(box: Box) -> str:
    """Spaces that push a parent's name clear of the arrows. A word joiner keeps them in."""
    return "#8195;" * (len(box.lines[0].text) * 5 // 4) + "#8288;" if box.shape == "parent" else ""


def _label(lines: Iterable[Label], after: str = "") -> str:
    return '"' + "<br>".join(map(_span, lines)) + after + '"'


def _span(line: Label) -> str:
    text = _SPECIAL.sub(lambda found: f"#{ord(found[0])};", line.text)
    tag = "b" if line.style in BOLD else "i" if line.style in ITALIC else None
    return f"<{tag}>{text}</{tag}>" if tag else text
