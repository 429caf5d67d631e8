"""What lies outside the state machines. This one has no disk; `Workspace` has a real project."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from seedfsm.coding.disk import Disk
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.engine.context import Action, Context, Fact, Work
from seedfsm.errors import InputError
from seedfsm.spec.resolved import BACK, Spec


class World:
    """Every plugin exists and has no history. Nothing is assumed to pass: there is no work."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self.facts: dict[str, Fact] = {
            "plugin_exists": lambda _: True,
            "has_tests": lambda _: True,
            "drift": lambda _: 0,
            "head": lambda _: None,
            "tree": lambda _: None,
            "changed": lambda _: True,
            "spec_sound": lambda _: True,
        }
        self.actions: dict[str, Action] = dict.fromkeys(
            ["show_history", "freeze_previous_test", "list_pending_jobs"], lambda _: None
        )
        self.work: dict[str, Work] = {}

    def extended(
        self, facts: Mapping[str, Fact], actions: Mapping[str, Action], work: Mapping[str, Work]
    ) -> World:
        """A copy that has these functions too, in place of any with the same names."""
        world = copy.copy(self)
        world.facts = {**self.facts, **facts}
        world.actions = {**self.actions, **actions}
        world.work = {**self.work, **work}
        return world

    def require(self, spec: Spec, effects: Iterable[str]) -> None:
        """A step is not taken if nobody could do what follows from it, to the end."""
        for name in effects:
            kind = spec.document.effects[name]
            if kind == "action" and name not in self.actions:
                raise InputError(f"the spec needs a function for {name!r}: pass it in `effects`")
            if kind == "work" and (missing := self._missing_work(spec, name)):
                raise InputError(f"the spec needs functions in `work`: {'; '.join(missing)}")

    def _missing_work(self, spec: Spec, first: str) -> list[str]:
        """Of this work and of all that it can lead to."""
        if all(name in self.work for c in spec.machines.values() for name in c.work.values()):
            return []
        missing, ahead = [], [first]
        for name in ahead:
            endings = list(_endings(spec, name))
            ahead += [
                then for then in dict.fromkeys(t for _, t in endings) if then and then not in ahead
            ]
            if name not in self.work:
                triggers = " or ".join(dict.fromkeys(repr(trigger) for trigger, _ in endings))
                missing.append(f"{name!r}, which returns {triggers}")
        return missing

    def atlas(self, memory: Mapping[str, Any]) -> Atlas:
        """The spec in force, laid over the project."""
        return self._atlas

    def disk(self, atlas: Atlas) -> Disk:
        return _Outline(atlas)

    def differences(self, context: Context) -> Mapping[str, str | None]:
        """The guarded files that are not as they should be."""
        return {}

    def from_history(self, context: Context, changes: Mapping[str, str | None]) -> set[str]:
        """Those of the differences that git history can account for."""
        return set()

    def taint(self, context: Context) -> None:
        """Note that the files of the breach can never count as history."""


class _Outline(Disk):
    """All that the layout says must be there, so that removing its parent is a write to it."""

    def __init__(self, atlas: Atlas) -> None:
        guarded = [f"{root}/*" for root in atlas.guarded_roots()]
        guarded += tables(atlas.spec).harness_settings
        self._files = [f"{atlas.places.project}/{path}" for path in guarded]

    def is_directory(self, path: str) -> bool:
        return bool(self.files_under(path))

    def files_under(self, directory: str) -> list[str]:
        inside = self.resolve(directory).rstrip("/") + "/"
        return [path for path in self._files if path.startswith(inside)]


def _endings(spec: Spec, work: str) -> Iterator[tuple[str, str | None]]:
    """Each trigger that can end a piece of work, with the work that then follows."""
    from seedfsm.core.hierarchy import edges  # slow to import

    for chart in spec.machines.values():
        for trigger in chart.rows if work in chart.work.values() else ():
            for edge in edges(chart, trigger):
                if chart.work.get(edge.source) == work:
                    yield trigger, None if edge.row.table.to == BACK else chart.work.get(edge.to)
