"""The boxes below a diagram: interlocks, approvals, budgets, order, groups and data."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from seedfsm.render.conditions import approvals, obstacles
from seedfsm.render.picture import Box, Label, Shape, details
from seedfsm.render.prose import approvers, budgets, limits, promise
from seedfsm.spec.resolved import Machine, Spec
from seedfsm.spec.terms import Ref, walk

_WIDTH = 72
MAX_SPELLED_OUT = 3  # interlocks; more than that go by name alone


def machine_notes(spec: Spec, machine: Machine) -> tuple[Box, ...]:
    """What bears on the machine's events, and the interlocks that read its state."""
    events = [event for event in spec.events.values() if machine.keys_for(event)]
    keys = {machine.name, *machine.variables}
    interlocks = {each.name for event in events for each in obstacles(spec, event)}
    for each in spec.interlocks:
        if any(isinstance(part, Ref) and part.key in keys for part in walk(each.when)):
            interlocks.add(each.name)
    waits = {each.name for event in events for each in approvals(spec, event)}
    named = {key.partition(".")[2] for key in machine.rows}
    return _boxes(
        {
            "Interlocks": _interlocks(spec, interlocks),
            "Approvals": [line for name, line in _approvals(spec).items() if name in waits],
            "Budgets": _budgets([machine]),
            "Groups": [line for name, line in _groups(spec).items() if name in named],
        }
    )


def overview_notes(spec: Spec) -> tuple[Box, ...]:
    orders = (each for each in spec.invariants if each.kind in ("after", "between"))
    return _boxes(
        {
            "Interlocks": _interlocks(spec, spec.document.interlocks),
            "Approvals": _approvals(spec).values(),
            "Budgets": ["; ".join(_budgets(spec.machines.values()))],
            "Order": [promise(spec, each) for each in orders],
            "Groups": _groups(spec).values(),
            "Memory": [
                f"{name}, from {', '.join(on for each in ways for on in each.on)}"
                for name, ways in spec.memory.items()
            ],
            "Computed facts": [", ".join(spec.computed)],
        }
    )


def _boxes(notes: Mapping[str, Iterable[str]]) -> tuple[Box, ...]:
    boxes = []
    for title, entries in notes.items():
        if lines := [*details(f"• {entry}", _WIDTH) for entry in entries if entry]:
            shape: Shape = "interlock" if title == "Interlocks" else "note"
            boxes.append(Box(f"n-{title.split()[0]}", shape, (Label(title, "name"), *lines)))
    return tuple(boxes)


def _interlocks(spec: Spec, names: Collection[str]) -> list[str]:
    outcomes = defaultdict(list)
    for name, each in spec.document.interlocks.items():
        if name in names:
            cause = name if len(names) > MAX_SPELLED_OUT else f"{name} ({each.when})"
            outcomes[f"{each.first} fires first" if each.first else "refused"].append(cause)
    return [f"{outcome} on: {', '.join(causes)}" for outcome, causes in outcomes.items()]


def _approvals(spec: Spec) -> dict[str, str]:
    return {
        name: f"{name}: {approvers(spec.approvals[name])}, if {each.when}"
        + f"; expires after {each.expires}" * bool(each.expires)
        for name, each in spec.document.approvals.items()
    }


def _budgets(machines: Iterable[Machine]) -> list[str]:
    return [f"{key}: {limits(type_)}" for key, type_ in budgets(machines).items()]


def _groups(spec: Spec) -> dict[str, str]:
    return {name: f"{name}: {', '.join(tools)}" for name, tools in spec.document.groups.items()}
