"""One machine as a picture. Each row is drawn where it is declared, so a parent's is drawn once."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from seedfsm.check import TraceStep
from seedfsm.core.hierarchy import edges
from seedfsm.core.state import State
from seedfsm.core.text import one_line
from seedfsm.render.picture import Arrow, Box, Line, Picture, Stroke, details
from seedfsm.spec.model import StateNode
from seedfsm.spec.resolved import BACK, Machine, Row, Spec


@frozen
class Marks:
    """What to point out: the state in which things stand, and the path that led there."""

    state: State | None = None
    path: tuple[TraceStep, ...] = ()


@frozen
class Stretch:
    """A row, from one of the states that it lists. `to` is None if it stays in its box."""

    rule: Row
    source: str
    to: str | None
    steps: tuple[int, ...]  # the places in the marked path at which it was taken


def box_id(machine: str, name: str) -> str:
    # The prefix keeps names such as `end` from being read as Mermaid's keywords.
    return f"s-{machine}-{name}"


def leaf_of(chart: Machine, state: State) -> str | None:
    """Where a machine stands. For a job's machine that is where the focused job stands."""
    record = state.job if chart.per_job else state.values
    return None if record is None else str(record[chart.name])


def machine_picture(spec: Spec, name: str, marks: Marks) -> Picture:
    sheet = Sheet(spec, spec.machines[name], marks)
    caption = (Line(sheet.title, "name"), *details(sheet.chart.table.description, 60))
    arrows = sheet.arrows(sheet.stretches())
    return Picture(caption, sheet.boxes(), tuple(arrows))


@frozen
class Sheet:
    """Draws one machine. Folded, it has only the top-level states and the moves between them."""

    spec: Spec
    chart: Machine
    marks: Marks
    folded: bool = False

    @property
    def title(self) -> str:
        return self.chart.name + " (per job)" * self.chart.per_job

    def id(self, name: str) -> str:
        return box_id(self.chart.name, name)

    def shown(self, state: str) -> str:
        """The state whose box stands for this one."""
        within = self.chart.within
        tops = (top.name for top in self.chart.table.states if within[state] <= within[top.name])
        return next(tops) if self.folded else state

    def stretches(self) -> Iterator[Stretch]:
        for rules in self.chart.rows.values():
            for rule in rules:
                for declared in rule.table.from_:
                    source, to = self.shown(declared), rule.table.to
                    if to is not None and to != BACK:
                        to = self.shown(to)
                    stays = to == source and (self.folded or source in self.chart.leaves)
                    yield Stretch(rule, source, None if stays else to, self._steps(rule, declared))

    def boxes(self) -> tuple[Box, ...]:
        return tuple(box for node in self.chart.table.states for box in self._boxes(node))

    def arrows(self, stretches: Iterable[Stretch]) -> Iterator[Arrow]:
        """Rows that share their ends and their actor share an arrow."""
        bundles: dict[tuple[str, str, Stroke], list[Stretch]] = defaultdict(list)
        for each in stretches:
            if each.to is not None:
                bundles[each.source, each.to, self.spec.events[each.rule.trigger].by].append(each)
        for (source, to, actor), bundle in bundles.items():
            yield Arrow(
                self.id(f"{source}-any" if self._turns_inward(bundle[0]) else source),
                self.id(f"{self._interrupt(source)}-back" if to == BACK else to),
                actor,
                self.label(bundle),
                self._course(source, to),
                any(each.steps for each in bundle),
            )

    def label(self, bundle: Sequence[Stretch], sign: str = "") -> tuple[Line, ...]:
        entries: dict[tuple[str, tuple[str, ...]], set[int]] = defaultdict(set)
        for each in bundle:
            entries[each.rule.trigger, () if self.folded else each.rule.table.if_].update(
                each.steps
            )
        lines: list[Line] = []
        for (trigger, guards), steps in entries.items():
            numbers = "".join(f"({number}) " for number in sorted(steps))
            question = self.spec.document.questions.get(trigger)
            name = one_line(question.prefix) if question else trigger
            lines.append(Line(sign + numbers + name, self.spec.events[trigger].by))
            lines += _guards(guards)
        return tuple(lines)

    def _steps(self, rule: Row, declared: str) -> tuple[int, ...]:
        return tuple(
            number
            for number, visit in enumerate(self.marks.path, 1)
            if rule in visit.result.rows
            and (self.chart.per_job or visit.before[rule.machine] in self.chart.within[declared])
        )

    def _boxes(self, node: StateNode) -> Iterator[Box]:
        name, chart = node.name, self.chart
        own = [each for each in self.stretches() if each.source == name]
        staying = [each for each in own if each.to is None and (each.steps or not self.folded)]
        rows = self.label(staying, "↻ ")
        work = chart.work.get(name)
        does = () if self.folded or work is None else (Line(f"runs {work}"),)
        if node.children and not self.folded:
            children = [box for child in node.children for box in self._boxes(child)]
            if rows or any(map(self._turns_inward, own)):
                children.insert(0, Box(self.id(f"{name}-any"), "any", (Line("any state"), *rows)))
            yield Box(self.id(name), "parent", (Line(name, "name"),), tuple(children))
        else:
            here = leaf_of(chart, self.marks.state) if self.marks.state else None
            marked = here in chart.within[name]
            inner = ", ".join(child.name for child in node.children)
            lines = (
                Line(name, "name"),
                *details("start" if chart.leaves[0] in chart.within[name] else ""),
                *details(inner, 24),
                *does,
                *rows,
                *([Line(f"▶ now in {here}" if node.children else "▶ now", "name")] * marked),
            )
            yield Box(self.id(name), "state", lines, marked=marked)
        if node in chart.table.states and name in chart.interrupts.values():
            yield Box(
                self.id(f"{name}-back"), "back", (Line("back to where"), Line("it came from"))
            )

    def _interrupt(self, state: str) -> str:
        return self.chart.interrupts[min(self.chart.within[state])]

    def _turns_inward(self, stretch: Stretch) -> bool:
        """No layout engine draws an arrow from a box to its own inside; "any state" stands in."""
        within = self.chart.within
        inner = within.get(stretch.to or "")
        return inner is not None and inner <= within[stretch.source]

    def _course(self, source: str, to: str) -> Literal["main", "side", "back"]:
        within = self.chart.within
        if to == BACK or within[to] <= within[source]:
            return "side"
        gap = min(map(self._order.index, within[to])) - max(map(self._order.index, within[source]))
        return "main" if gap == 1 else "side" if gap > 0 else "back"

    @functools.cached_property
    def _order(self) -> list[str]:
        """The leaves as they are read: as declared, except that each waits for a way into it."""
        chart = self.chart
        every = (edge for trigger in chart.rows for edge in edges(chart, trigger))
        moves = {(edge.source, edge.to) for edge in every if edge.row.table.to != BACK}
        order: list[str] = []
        while waiting := [leaf for leaf in chart.leaves if leaf not in order]:
            entered = {to for source, to in moves if source in order}
            order.append(next((leaf for leaf in waiting if leaf in entered), waiting[0]))
        return order


def _guards(guards: tuple[str, ...], width: int = 26) -> Iterator[Line]:
    """Guards as a list, broken between one and the next."""
    rows: list[str] = []
    for guard in guards:
        if rows and len(rows[-1]) + len(guard) <= width:
            rows[-1] += f", {guard}"
        else:
            rows[-1:] = [f"{rows[-1]},", guard] if rows else [f"if {guard}"]
    return (line for row in rows for line in details(row, width + 10))
