"""A governed project on disk."""

import copy
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from seedfsm.coding import aftercheck, calls, ceremony, integrity, worktrees
from seedfsm.coding.context import ProjectContext
from seedfsm.coding.declaration import DOMAIN
from seedfsm.coding.files import WorkTree
from seedfsm.coding.for_engine import CodingRuntime
from seedfsm.coding.history import History
from seedfsm.coding.kept import Kept
from seedfsm.coding.provenance.tracker import Provenance
from seedfsm.coding.real_disk import RealDisk
from seedfsm.coding.rules import Rules
from seedfsm.coding.seal import Seal
from seedfsm.coding.site import Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files, Vault
from seedfsm.coding.watch import Watch
from seedfsm.core.text import listing
from seedfsm.engine.decision import Draft
from seedfsm.engine.events import Event
from seedfsm.engine.governor import Governor
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.engine.snapshot import decode
from seedfsm.errors import StoreError
from seedfsm.spec.problems import SpecError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.strict import converter, structure
from seedfsm.store import Ledger, SQLiteStore


class Project(CodingRuntime[ProjectContext]):
    """Holds what is worth keeping between events: open files and caches, never the truth.

    Tests and git run with `environ`, and `progress` hears of each test as it starts.
    """

    slow = integrity.SLOW
    brief = frozenset(
        {"stamp_and_commit_template", "commit_and_seal_tested_tree", "save_and_revert"}
    )
    mend_state = "The operator mends that with `seedfsm repair`."
    reported = frozenset(
        {"seal_differs", "seal_matches", "closed_files_changed"}.union(
            *(reliance.triggers for reliance in DOMAIN.effects.values())
        )
    )
    disk = staticmethod(functools.lru_cache(maxsize=4)(RealDisk))

    def __init__(self, site: Site) -> None:
        self.site = site
        self.environ: Mapping[str, str] = os.environ
        self.progress: Callable[[str], None] = lambda _: None
        self.store = SQLiteStore(site.database)
        self.vault = Vault(site.vault, site.worktree)
        self.provenance = Provenance(site)
        self.tree = WorkTree(site.root, self.vault)
        self.watch = Watch(self.tree, self.git)
        self.seal = Seal(self.tree, self.watch)
        self.rules = Rules(site, self.vault)
        self.facts, self.host_facts = ceremony.FACTS | integrity.FACTS, {}
        self.actions = ceremony.ACTIONS | integrity.ACTIONS
        self.work = ceremony.WORK
        self._latest: tuple[Mapping[str, Any], Kept] = {}, Kept()

    def for_caller(
        self, environ: Mapping[str, str], progress: Callable[[str], None] = lambda _: None
    ) -> Self:
        """The same project and caches, as a process with this environment sees them."""
        project = copy.copy(self)
        project.environ, project.progress = environ, progress
        worktrees.set_up(project)
        return project

    def governor(
        self,
        environ: Mapping[str, str] = os.environ,
        progress: Callable[[str], None] = lambda _: None,
        **extensions: Any,
    ) -> Governor:
        return Governor(self.for_caller(environ, progress), self.store, **extensions)

    @property
    def git(self) -> History:
        return History(self.site.root, self.environ)

    def atlas(self, seal: str) -> Atlas:
        """The spec that a seal holds, laid over the project."""
        return self.rules.in_force(seal, self.environ)

    def sealed(self) -> tuple[Atlas, Files]:
        """The spec in force, and the files as they are sealed."""
        worktrees.set_up(self)
        context = self.open(Event(), decode(self.store.read().snapshot).kept)
        return context.atlas, self.vault.files(context.kept.seal)

    def draft(self, ledger: Ledger, **kept: Any) -> tuple[Draft, ProjectContext]:
        """The start of a change that the operator makes to the store, outside any event."""
        snapshot = decode(ledger.snapshot)
        event = Event(session="operator")
        draft = Draft(self, ledger, snapshot, {**snapshot.kept, **kept}, event, time.time())
        assert isinstance(draft.context, ProjectContext)
        return draft, draft.context

    def spec(self, kept: Callable[[], Mapping[str, Any]]) -> Spec:
        return self.open(Event(), kept()).spec

    def open(self, event: Event, kept: Mapping[str, Any]) -> ProjectContext:
        stored, typed = self._latest
        if kept is not stored and kept != stored:
            self._latest = _, typed = kept, _typed(kept)
        if not typed.seal:
            raise StoreError("The store has no seal yet. The operator runs `seedfsm init` again.")
        atlas = self.atlas(typed.seal)
        return ProjectContext(
            spec=atlas.spec,
            event=event,
            atlas=atlas,
            disk=self.disk(atlas),
            project=self,
            kept=typed,
            stored=kept,
            details={"paths": listing(typed.breach)} if typed.breach else {},
        )

    def keep(self, context: ProjectContext) -> Mapping[str, Any]:
        return context.stored or converter.unstructure(context.kept)

    def observe(self, context: ProjectContext, moment: Moment) -> Iterator[Attempt]:
        yield from aftercheck.observe(context, moment)
        with calls.tracked(context, moment):
            yield from integrity.observe(context, moment)

    def allowed(self, context: ProjectContext, needs: list[Attempt]) -> None:
        calls.begin(context, needs)
        aftercheck.begin(context, needs)

    def status(self, context: ProjectContext) -> Mapping[str, Any]:
        return {**super().status(context), **integrity.status(context)}


def open_project(directory: str | os.PathLike[str], **extensions: Any) -> Governor:
    """The governor of the project at or above a directory, where `seedfsm init` has run.

    Takes the `tools`, `facts`, `effects` and `work` of `Governor`.
    """
    return Project(Site.require(Path(directory))).governor(**extensions)


def _typed(kept: Mapping[str, Any]) -> Kept:
    try:
        return structure(kept, Kept)
    except SpecError as error:
        raise StoreError(
            f"The stored seal is damaged: {error}. The operator rebuilds it with `seedfsm repair`."
        ) from None
