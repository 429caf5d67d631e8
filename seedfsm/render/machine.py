"""One machine as a picture. Each row is drawn where it is declared, so a parent's is drawn once."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from seedfsm.check import TraceStep
from seedfsm.core.hierarchy import edges
from seedfsm.core.state import State
from seedfsm.render.conditions import actor
from seedfsm.render.notes import machine_notes
from seedfsm.render.picture import Arrow, Box, Label, Picture, Stroke, details
from seedfsm.render.prose import budgets, label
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

    row: Row
    source: str
    to: str | None
    steps: tuple[int, ...]  # the places in the marked path at which it was taken


def box_id(machine: str, name: str) -> str:
    # The prefix keeps names such as `end` from being read as Mermaid's keywords.
    return f"s-{machine}-{name}"


def leaf_of(machine: Machine, state: State) -> str | None:
    """Where a machine stands. For a job's machine that is where the focused job stands."""
    record = state.job if machine.per_job else state.values
    return None if record is None else str(record[machine.name])


def machine_picture(spec: Spec, name: str, marks: Marks) -> Picture:
    sheet = Sheet(spec, spec.machines[name], marks)
    caption = (Label(sheet.title, "name"), *details(sheet.machine.table.description, 60))
    arrows = sheet.arrows(sheet.stretches())
    return Picture(caption, sheet.boxes(), tuple(arrows), machine_notes(spec, sheet.machine))


@frozen
class Sheet:
    """Draws one machine. Folded, it has only the top-level states and the moves between them."""

    spec: Spec
    machine: Machine
    marks: Marks
    folded: bool = False

    @property
    def title(self) -> str:
        return self.machine.name + " (per job)" * self.machine.per_job

    def id(self, name: str) -> str:
        return box_id(self.machine.name, name)

    def shown(self, state: str) -> str:
        """The state whose box stands for this one."""
        within = self.machine.within
        tops = (top.name for top in self.machine.table.states if within[state] <= within[top.name])
        return next(tops) if self.folded else state

    def stretches(self) -> Iterator[Stretch]:
        for rows in self.machine.rows.values():
            for row in rows:
                for declared in row.table.from_:
                    source, to = self.shown(declared), row.table.to
                    if to is not None and to != BACK:
                        to = self.shown(to)
                    stays = to == source and (self.folded or source in self.machine.leaves)
                    yield Stretch(row, source, None if stays else to, self._steps(row, declared))

    def boxes(self) -> tuple[Box, ...]:
        return tuple(box for node in self.machine.table.states for box in self._boxes(node))

    def arrows(self, stretches: Iterable[Stretch]) -> Iterator[Arrow]:
        """Rows that share their ends and their actor share an arrow."""
        bundles: dict[tuple[str, str, Stroke], list[Stretch]] = defaultdict(list)
        for each in stretches:
            if each.to is not None:
                bundles[each.source, each.to, actor(self.spec, each.row)].append(each)
        for (source, to, by), bundle in bundles.items():
            yield Arrow(
                self.id(f"{source}-any" if self._turns_inward(bundle[0]) else source),
                self.id(f"{self._interrupt(source)}-back" if to == BACK else to),
                by,
                self.label(bundle),
                self._course(source, to),
                any(each.steps for each in bundle),
            )

    def label(self, bundle: Sequence[Stretch], sign: str = "") -> tuple[Label, ...]:
        entries: dict[tuple[str, Stroke, tuple[Label, ...]], set[int]] = defaultdict(set)
        for each in bundle:
            entry = label(self.spec, each.row.trigger), actor(self.spec, each.row)
            entries[*entry, tuple(self._small_print(each.row))].update(each.steps)
        lines: list[Label] = []
        for (name, by, small_print), steps in entries.items():
            numbers = "".join(f"({number}) " for number in sorted(steps))
            lines += [Label(sign + numbers + name, by), *small_print]
        return tuple(lines)

    def _small_print(self, row: Row) -> Iterator[Label]:
        if row.after:
            yield Label(f"after {row.table.after}")
        if not self.folded:
            yield from _guards(row.table.if_)
            counted = budgets(self.spec.machines.values())
            if any(each.place.key in counted for each in row.assignments):
                yield from details(f"sets {row.table.set}", 36)

    def _steps(self, row: Row, declared: str) -> tuple[int, ...]:
        return tuple(
            number
            for number, visit in enumerate(self.marks.path, 1)
            if row in visit.result.rows
            and (self.machine.per_job or visit.before[row.machine] in self.machine.within[declared])
        )

    def _boxes(self, node: StateNode) -> Iterator[Box]:
        name, machine = node.name, self.machine
        own = [each for each in self.stretches() if each.source == name]
        staying = [each for each in own if each.to is None and (each.steps or not self.folded)]
        rows = self.label(staying, "↻ ")
        work = machine.work.get(name)
        does = () if self.folded or work is None else (Label(f"runs {work}"),)
        if node.children and not self.folded:
            children = [box for child in node.children for box in self._boxes(child)]
            if rows or any(map(self._turns_inward, own)):
                children.insert(0, Box(self.id(f"{name}-any"), "any", (Label("any state"), *rows)))
            yield Box(self.id(name), "parent", (Label(name, "name"),), tuple(children))
        else:
            here = leaf_of(machine, self.marks.state) if self.marks.state else None
            marked = here in machine.within[name]
            inner = ", ".join(child.name for child in node.children)
            lines = (
                Label(name, "name"),
                *details("start" if machine.leaves[0] in machine.within[name] else ""),
                *details(inner, 24),
                *does,
                *rows,
                *([Label(f"▶ now in {here}" if node.children else "▶ now", "name")] * marked),
            )
            yield Box(self.id(name), "state", lines, marked=marked)
        if node in machine.table.states and name in machine.interrupts.values():
            yield Box(
                self.id(f"{name}-back"), "back", (Label("back to where"), Label("it came from"))
            )

    def _interrupt(self, state: str) -> str:
        return self.machine.interrupts[min(self.machine.within[state])]

    def _turns_inward(self, stretch: Stretch) -> bool:
        """No layout engine draws an arrow from a box to its own inside; "any state" stands in."""
        within = self.machine.within
        inner = within.get(stretch.to or "")
        return inner is not None and inner <= within[stretch.source]

    def _course(self, source: str, to: str) -> Literal["main", "side", "back"]:
        within = self.machine.within
        if to == BACK or within[to] <= within[source]:
            return "side"
        gap = min(map(self._order.index, within[to])) - max(map(self._order.index, within[source]))
        return "main" if gap == 1 else "side" if gap > 0 else "back"

    @functools.cached_property
    def _order(self) -> list[str]:
        """The leaves as they are read: as declared, except that each waits for a way into it."""
        machine = self.machine
        every = (edge for trigger in machine.rows for edge in edges(machine, trigger))
        moves = {(edge.source, edge.to) for edge in every if edge.row.table.to != BACK}
        order: list[str] = []
        while waiting := [leaf for leaf in machine.leaves if leaf not in order]:
            entered = {to for source, to in moves if source in order}
            order.append(next((leaf for leaf in waiting if leaf in entered), waiting[0]))
        return order


def _guards(guards: tuple[str, ...], width: int = 26) -> Iterator[Label]:
    """Guards as a list, broken between one and the next."""
    rows: list[str] = []
    for guard in guards:
        if rows and len(rows[-1]) + len(guard) <= width:
            rows[-1] += f", {guard}"
        else:
            rows[-1:] = [f"{rows[-1]},", guard] if rows else [f"if {guard}"]
    return (line for row in rows for line in details(row, width + 10))
