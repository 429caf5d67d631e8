"""The machines in one picture, with what ties them together.

A guard that asks for a state of another machine becomes a gate: the rows that it guards pass
through it, and each such state is wired to it. The rows of a trigger that interlocks fire `first`
pass through a box that lists those interlocks, and an interlock that refuses one trigger alone
stands before its gate.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypeGuard

from attrs import evolve, frozen

from seedfsm.render.conditions import actor, wording
from seedfsm.render.machine import Marks, Sheet, Stretch, leaf_of
from seedfsm.render.notes import overview_notes
from seedfsm.render.picture import Arrow, Box, Label, Picture, details
from seedfsm.spec.resolved import Check, Interlock, Spec
from seedfsm.spec.terms import Among, Const, Guard, Logic, Not, Ref, Term, specialise

MAX_UNFOLDED = 12  # leaves in all machines together

Part = Box | Arrow


def overview_picture(spec: Spec, marks: Marks) -> Picture:
    crowded = sum(len(machine.leaves) for machine in spec.machines.values()) > MAX_UNFOLDED
    sheets = {name: Sheet(spec, machine, marks, crowded) for name, machine in spec.machines.items()}
    parts = {name: list(_Circuit(sheet, sheets).parts()) for name, sheet in sheets.items()}
    wired = {part.source for each in parts.values() for part in each if _is_wire(part)}
    boxes: list[Box] = []
    arrows, apart = [], []
    for name, sheet in sheets.items():
        states, ties = sheet.boxes(), [part for part in parts[name] if isinstance(part, Box)]
        if crowded and boxes and not ties and wired.isdisjoint(box.id for box in states):
            apart.append(_summary(sheet))
        else:
            boxes.append(
                Box(f"m-{name}", "machine", (Label(sheet.title, "name"),), (*states, *ties))
            )
            arrows += [part for part in parts[name] if isinstance(part, Arrow)]
    if len(sheets) == 1:  # a frame around the only machine would say nothing
        boxes = list(boxes[0].children)
    return Picture(
        details(spec.document.description, 80),
        (*boxes, *apart),
        tuple(arrows),
        overview_notes(spec),
    )


def _is_wire(part: Part) -> TypeGuard[Arrow]:
    return isinstance(part, Arrow) and part.stroke == "condition"


def _summary(sheet: Sheet) -> Box:
    """A machine that no gate reads, as one box."""
    here = sheet.marks.state and leaf_of(sheet.machine, sheet.marks.state)
    lines = [Label(sheet.title, "name"), *map(Label, sheet.machine.leaves)]
    lines += [Label(f"▶ now in {here}", "name")] if here else []
    return Box(f"m-{sheet.machine.name}", "machine", tuple(lines), marked=bool(here))


@frozen
class _Circuit:
    """One machine's arrows, gates and interlocks."""

    sheet: Sheet
    sheets: Mapping[str, Sheet]

    def parts(self) -> Iterator[Part]:
        sheet, firsts = self.sheet, {interlock.first for interlock in self.sheet.spec.interlocks}
        plain: list[Stretch] = []
        gated: dict[tuple[str, tuple[Check, ...]], list[Stretch]] = defaultdict(list)
        forced: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
        for each in sheet.stretches():
            foreign = tuple(check for check in each.row.checks if any(self._sources(check.test)))
            if each.to is not None and each.row.trigger in firsts:
                forced[each.source, each.row.trigger].append(each)
            elif each.to is not None and foreign:
                gated[each.source, foreign].append(each)
            else:
                plain.append(each)
        for number, ((_, checks), rows) in enumerate(gated.items(), 1):
            yield from self._gate(sheet.id(f"{number}-gate"), checks, rows)
        for number, ((_, trigger), rows) in enumerate(forced.items(), 1):
            yield from self._interlock(sheet.id(f"{number}-first"), trigger, rows)
        yield from sheet.arrows(plain)

    def _gate(self, id_: str, checks: tuple[Check, ...], rows: list[Stretch]) -> Iterator[Part]:
        test = checks[0].test if len(checks) == 1 else Logic("and", tuple(c.test for c in checks))
        name = test.name if isinstance(test, Guard) else ""
        while isinstance(test, Guard):
            test = test.body
        sign, arms = (test.operator, test.parts) if isinstance(test, Logic) else ("if", (test,))
        local = " ".join(f"{sign} {wording(arm)}" for arm in arms if not any(self._sources(arm)))
        yield Box(id_, "gate", (Label(sign.upper(), "name"), *details(name), *details(local)))
        entries = [way for way in self._through(id_, rows, named=True) if way.to == id_]
        stop = id_
        for interlock in self._vetoes({each.row.trigger for each in rows}):
            yield from self._veto(f"{id_}-{interlock.name}", interlock, rows[0].row.trigger)
            yield Arrow(f"{id_}-{interlock.name}", stop, entries[0].stroke, course="main")
            stop = f"{id_}-{interlock.name}"
        yield from (evolve(way, to=stop) for way in entries)
        yield from (way for way in self._through(id_, rows, named=True) if way.to != id_)
        for arm in arms:
            # A bare state needs no words: the wire starts at it.
            bare = isinstance(arm, Among) and self._is_whole(arm)
            for source in dict.fromkeys(self._sources(arm)):
                yield Arrow(source, id_, "condition", () if bare else details(wording(arm)), "back")

    def _vetoes(self, triggers: set[str]) -> Iterator[Interlock]:
        spec = self.sheet.spec
        for interlock in spec.interlocks:
            live = {
                name
                for name, event in spec.events.items()
                if specialise(interlock.when, name, event.by) != Const(False)
            }
            if interlock.first is None and len(live) == 1 and live == triggers:
                yield interlock

    def _veto(self, id_: str, interlock: Interlock, trigger: str) -> Iterator[Part]:
        when = specialise(interlock.when, trigger, self.sheet.spec.events[trigger].by)
        lines = (
            Label(interlock.name, "name"),
            Label("refuses if:", "system"),
            *details(wording(when)),
        )
        yield Box(id_, "interlock", lines)
        for source in dict.fromkeys(self._sources(when, wanted=False)):
            yield Arrow(source, id_, "condition", course="back")

    def _interlock(self, id_: str, trigger: str, rows: list[Stretch]) -> Iterator[Part]:
        causes = (each.name for each in self.sheet.spec.interlocks if each.first == trigger)
        lines = (Label(cause.replace("_", " ")) for cause in causes)
        yield Box(
            id_, "interlock", (Label(trigger, "name"), Label("fires first on:", "system"), *lines)
        )
        yield from self._through(id_, rows, named=False)

    def _through(self, id_: str, rows: list[Stretch], named: bool) -> Iterator[Arrow]:
        """Rows from one state, led through a box. A folded sheet names them on the way in."""
        sheet = self.sheet
        ways = list(sheet.arrows(rows))
        for source, by in dict.fromkeys((way.source, way.stroke) for way in ways):
            own = [each for each in rows if actor(sheet.spec, each.row) == by]
            taken = any(row.steps for row in own)
            label = sheet.label(own) if sheet.folded and (named or taken) else ()
            yield Arrow(source, id_, by, label, "main", taken)
        for way in ways:
            yield evolve(way, source=id_, lines=() if sheet.folded else way.lines)

    def _sources(self, term: Term, wanted: bool = True) -> Iterator[str]:
        """The boxes of the states of other machines that help to give a term the wanted value."""
        match term:
            case Guard(_, body):
                yield from self._sources(body, wanted)
            case Not(body):
                yield from self._sources(body, not wanted)
            case Logic(_, parts):
                yield from (source for part in parts for source in self._sources(part, wanted))
            case Among(Ref("state" | "job" | "target", name), leaves) if name in self.sheets:
                if (other := self.sheets[name]) is not self.sheet and wanted:
                    named = (leaf for leaf in other.machine.leaves if leaf in leaves)
                    yield from (other.id(other.shown(leaf)) for leaf in named)

    def _is_whole(self, test: Among) -> bool:
        """Whether the boxes that stand for the test's states hold no other state."""
        if not isinstance(test.item, Ref) or test.item.key not in self.sheets:
            return False
        other = self.sheets[test.item.key]
        return all(
            other.machine.within[other.shown(str(leaf))] <= test.values for leaf in test.values
        )
