"""A picture in Graphviz's language, and drawn by Graphviz."""

import hashlib
import html
import itertools
import subprocess
from collections.abc import Iterable, Iterator

from seedfsm.errors import SeedError
from seedfsm.render.picture import BOLD, INK, ITALIC, PAINT, Arrow, Box, Label, Picture

TIMEOUT = 60
_STACKED = 4  # machines that are one box each, in one column
MISSING = (
    "Graphviz's `dot` is not on PATH. Install it with `apt install graphviz` or `brew install "
    "graphviz`; `seedfsm diagram --format mermaid` does without it."
)
_SHAPES = {
    "state": 'shape=box, style="rounded,filled"',
    "machine": 'shape=box, style="rounded,filled"',
    "any": 'shape=box, style="rounded,filled,dashed"',
    "back": 'shape=box, style="rounded,filled,dashed"',
    "gate": "shape=hexagon, style=filled, margin=0",
    "interlock": "shape=box, style=filled",
}
_CLUSTER = 'style="rounded,filled", labeljust=l, margin=18'
_LABEL = 'shape=box, penwidth=0, width=0, height=0, margin="0.02,0.02"'
_STROKES = {
    "agent": "penwidth=1.2",
    "operator": "penwidth=2.8",
    "system": "penwidth=1.2, style=dashed",
    "condition": "penwidth=1.6, arrowhead=odot, arrowtail=odot, arrowsize=1.1",
}


class GraphvizError(SeedError):
    """Graphviz is missing, or could not draw."""


def dot(picture: Picture) -> str:
    layout = _Arrangement(picture)
    lines = [
        'graph [compound=true, newrank=true, bgcolor="white", pad=0.25, nodesep=0.3, ranksep=0.32]',
        f'graph [fontname="Arial", label={_footer(picture)}]',
        'node [fontname="Arial", margin="0.16,0.07", penwidth=1.3]',
        "edge [arrowsize=0.8]",
        *layout.inside(None, picture.boxes),
        *layout.edges(),
    ]
    return "digraph seedfsm {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def stamp(source: str) -> str:
    """Names the DOT that an SVG was drawn from. The rest of an SVG varies with Graphviz."""
    return f"<!-- seedfsm {hashlib.sha256(source.encode()).hexdigest()[:16]} -->"


def svg(source: str) -> str:
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=source.encode(), capture_output=True, timeout=TIMEOUT
        )
    except FileNotFoundError:
        raise GraphvizError(MISSING) from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GraphvizError(f"Graphviz could not draw the diagram: {error}") from None
    _, start, rest = done.stdout.decode(errors="replace").partition("<svg")
    if done.returncode or not start:
        cause = done.stderr.decode(errors="replace").strip()
        raise GraphvizError(f"Graphviz could not draw the diagram: {cause}")
    return f"{start}{rest}{stamp(source)}\n"


class _Arrangement:
    """Graphviz lets the labels of edges collide with each other and with borders. So a label is
    a node here, in the innermost box around both ends, and its arrow is two edges."""

    def __init__(self, picture: Picture) -> None:
        self.boxes = {box.id: box for box in picture.walk()}
        self.picture = picture
        # Arrows that say the same and lead to the same place, such as those of one row, merge.
        bundles: dict[object, list[Arrow]] = {}
        for arrow in picture.arrows:
            manner = arrow.to, arrow.stroke, arrow.lines, arrow.marked, arrow.course == "back"
            likeness = manner, self._home(arrow) if arrow.lines else arrow.source
            bundles.setdefault(likeness, []).append(arrow)
        self.bundles = {f"a-{number}": each for number, each in enumerate(bundles.values())}

    def inside(self, parent: str | None, boxes: Iterable[Box]) -> Iterator[str]:
        for box in boxes:
            fill, border = PAINT["marked" if box.marked else box.shape]
            look = f'id="{box.id}", fillcolor="{fill}", color="{border}", label={_title(box)}'
            if box.children:
                yield f'subgraph "cluster-{box.id}" {{'
                place = "b" if box.shape == "parent" else "t"
                yield f"  graph [{_CLUSTER}, labelloc={place}, {look}]"
                yield from (f"  {line}" for line in self.inside(box.id, box.children))
                yield "}"
            else:
                yield f'"{box.id}" [{_SHAPES[box.shape]}, {look}{", penwidth=3" * box.marked}]'
        for id_, (arrow, *_) in self.bundles.items():
            if arrow.lines and self._home(arrow) == parent:
                yield f'"{id_}" [{_LABEL}, label={_table(arrow.lines)}]'

    def edges(self) -> Iterator[str]:
        for id_, bundle in self.bundles.items():
            arrow = min(bundle, key=lambda each: each.course != "main")
            if arrow.lines:
                yield from (self._edge(each, each.source, id_) for each in bundle)
            yield self._edge(arrow, id_ if arrow.lines else arrow.source, arrow.to)
        for above, below in self.picture.props():
            yield f'"{above}" -> "{below}" [style=invis]'
        # Machines that are shown as one box fill the room under the last wire.
        apart = [
            box.id for box in self.picture.boxes if box.shape == "machine" and not box.children
        ]
        drawn = [arrow.source for arrow in self.picture.arrows if arrow.stroke == "condition"]
        for stack in itertools.batched(apart, _STACKED, strict=False):
            for above, below in itertools.pairwise([*drawn[-1:], *stack]):
                yield f'"{above}" -> "{below}" [style=invis, minlen={1 if above in apart else 3}]'

    def _edge(self, arrow: Arrow, tail: str, head: str) -> str:
        colour = PAINT["marked"][1] if arrow.marked else INK[arrow.stroke]
        direction = "none" if head != arrow.to else "back" if arrow.course == "back" else "forward"
        if arrow.course == "back":
            # Written the other way round, it ranks its ends in the order of the main flow.
            tail, head = head, tail
        options = [_STROKES[arrow.stroke], f'color="{colour}"', f"dir={direction}"]
        # The main flow is straight, and a label stays near the state that its arrow leaves.
        near = direction == "none" and arrow.course == "side"
        options.append(f"weight={100 if arrow.course == 'main' else 1 + near}")
        # Graphviz joins nodes only: a parent's arrow starts at a child and is cut at the border.
        for option, end in (("ltail", tail), ("lhead", head)):
            options += [f'{option}="cluster-{end}"'] * (self._nodes(end) != [end])
        return f'"{self._bottom(tail)}" -> "{self._nodes(head)[0]}" [{", ".join(options)}]'

    def _nodes(self, id_: str) -> list[str]:
        return self.boxes[id_].states() if id_ in self.boxes else [id_]

    def _bottom(self, id_: str) -> str:
        """The node that lies lowest in a box: the last that the flow reaches from a node."""
        if id_ not in self.boxes:
            return id_
        entered = {
            arrow.to
            for arrow in self.picture.arrows
            if arrow.course != "back" and not self.boxes[arrow.source].children
        }
        first, *others = self._nodes(id_)
        last = [first, *(node for node in others if node in entered)][-1]
        return dict(self.picture.props()).get(last, last) if last != id_ else last

    def _home(self, arrow: Arrow) -> str | None:
        ends = {arrow.source, arrow.to}
        around = [
            id_
            for id_, box in self.boxes.items()
            if id_ != arrow.source and ends <= {each.id for each in box.walk()}
        ]
        return around[-1] if around else None


def _title(box: Box) -> str:
    """A parent's name stands at the bottom, where fewest arrows cross, with room beside it."""
    if box.shape != "parent":
        return _table(box.lines)
    cells = f'<td>{_span(box.lines[0])}</td><td width="{12 * len(box.lines[0].text)}"></td>'
    return f'<<table border="0" cellspacing="0"><tr>{cells}</tr></table>>'


def _footer(picture: Picture) -> str:
    key = "".join(f"<td>{_span(line)}</td>" for line in picture.key())
    return _table(
        (Label(" "), *picture.caption),
        key and f'<table border="0" cellspacing="8"><tr>{key}</tr></table>',
        *map(_note, picture.notes),
    )


def _note(box: Box) -> str:
    fill, border = PAINT[box.shape]
    rows = "".join(f'<tr><td align="left">{_span(line)}</td></tr>' for line in box.lines)
    look = f'bgcolor="{fill}" color="{border}" cellborder="0" cellspacing="3" cellpadding="0"'
    return f'<table border="0"><tr><td><table {look}>{rows}</table></td></tr></table>'


def _table(lines: Iterable[Label], *more: str) -> str:
    rows = "".join(f"<tr><td>{cell}</td></tr>" for cell in [*map(_span, lines), *more] if cell)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>' if rows else '""'


def _span(line: Label) -> str:
    # Graphviz expands \N and the like even in HTML labels.
    text = html.escape(line.text.replace("\\", "\\\\"), quote=False)
    if line.style in BOLD:
        text = f"<b>{text}</b>"
    elif line.style in ITALIC:
        text = f"<i>{text}</i>"
    size = {"name": 14, "detail": 11}.get(line.style, 12)
    return f'<font point-size="{size}" color="{INK[line.style]}">{text}</font>'
