"""What lies outside the state machines. This one has no disk; `Workspace` has a real project."""

from collections.abc import Iterable, Mapping
from typing import Any

from seedfsm.core.context import Action, Context, Fact, Work
from seedfsm.core.disk import Disk
from seedfsm.core.surfaces import Atlas
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec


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

    def require(self, spec: Spec, effects: Iterable[str]) -> None:
        """A step is not taken if nobody could do what follows from it."""
        for name in effects:
            kind = spec.document.effects[name]
            if kind in ("action", "work") and name not in (
                self.work if kind == "work" else self.actions
            ):
                argument = "work" if kind == "work" else "effects"
                raise InputError(f"the spec needs a function for {name!r}: pass it in `{argument}`")

    def atlas(self, memory: Mapping[str, Any]) -> Atlas:
        """The spec in force, laid over the project."""
        return self._atlas

    def disk(self, atlas: Atlas) -> Disk:
        return Disk()

    def differences(self, context: Context) -> Mapping[str, str | None]:
        """The guarded files that are not as they should be."""
        return {}

    def from_history(self, context: Context, changes: Mapping[str, str | None]) -> set[str]:
        """Those of the differences that git history can account for."""
        return set()

    def taint(self, context: Context) -> None:
        """Note that the files of the breach can never count as history."""
