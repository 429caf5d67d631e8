"""What the coding domain's facts, actions and work are given."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import define, evolve

from seedfsm.coding.disk import Disk
from seedfsm.coding.kept import Kept
from seedfsm.coding.surfaces import Atlas
from seedfsm.engine.context import Context

if TYPE_CHECKING:
    from seedfsm.coding.project import Project


@define(kw_only=True)
class CodingContext(Context):
    atlas: Atlas
    disk: Disk

    def lock(self, variable: str) -> str:
        """A variable of the machine `lock`, or "" if it is not set."""
        return str(self.state.values.get(f"lock.{variable}") or "")


@define(kw_only=True)
class ProjectContext(CodingContext):
    """In a real project. `stored` is `kept` as JSON data, or None once `kept` has changed."""

    project: Project
    kept: Kept
    stored: Mapping[str, Any] | None

    def keep(self, **changes: Any) -> None:
        """Change fields of `kept`. A new seal brings its spec into force."""
        before, self.kept = self.kept, evolve(self.kept, **changes)
        if self.kept != before:
            self.stored = None
        if self.kept.seal != before.seal:
            self.atlas = self.project.atlas(self.kept.seal)
            self.spec, self.disk = self.atlas.spec, self.project.disk(self.atlas)
