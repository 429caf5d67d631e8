"""What the coding domain's facts, actions and work are given."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from attrs import define, evolve

from seedfsm.coding.disk import Disk
from seedfsm.coding.kept import Kept
from seedfsm.coding.surfaces import Atlas
from seedfsm.core.state import pending_work
from seedfsm.engine.context import Context
from seedfsm.engine.events import CallEnd, Prompt
lazy from seedfsm.coding.project import Project
lazy from seedfsm.coding.provenance.judge import CommitJudge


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
    refs: str | None = None  # their state, once this event has looked at them
    is_in_doubt: bool = False  # tests or git hooks have just run, or the store had been lost

    def is_quiet(self) -> bool:
        """Whether this event finds the agent between turns, with nothing of its running."""
        event, activity = self.event, self.project.provenance.activity
        if self.is_in_doubt or isinstance(event, CallEnd) or pending_work(self.spec, self.state):
            return False
        # A turn that the operator interrupted has no stop: their next prompt ends it.
        is_new_turn = isinstance(event, Prompt) and event.human
        return activity.is_idle() and (is_new_turn or not activity.in_turn(event.session))

    def judge(self, *, keep: bool = True) -> AbstractContextManager[CommitJudge]:
        project, locked = self.project, bool(self.lock("plugin"))
        return project.provenance.judge(self.atlas, project.environ, self.is_quiet(), locked, keep)

    def keep(self, **changes: Any) -> None:
        """Change fields of `kept`. A new seal brings its spec into force."""
        before, self.kept = self.kept, evolve(self.kept, **changes)
        if self.kept != before:
            self.stored = None
        if self.kept.seal != before.seal:
            self.atlas = self.project.atlas(self.kept.seal)
            self.spec, self.disk = self.atlas.spec, self.project.disk(self.atlas)
