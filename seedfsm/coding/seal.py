"""The seal: what the guarded files should be, and how they differ from that."""

import contextlib
import functools
from typing import NamedTuple

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.facts import path_facts
from seedfsm.coding.files import (
    Changes,
    WorkTree,
    differences,
    overlay,
)
from seedfsm.coding.provenance.edits import ABSENT, Version, version
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.settings import is_equivalent
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import FILE, LINK, Files
from seedfsm.coding.watch import Watch
from seedfsm.core.evaluate import View, function
from seedfsm.errors import StoreError


def without_lost_rules(changes: Changes) -> dict[str, str | None]:
    """The sealed rules stay in force where their files are gone."""
    return {p: e for p, e in changes.items() if e or not p.startswith(f"{SPEC_DIRECTORY}/")}


class Differences(NamedTuple):
    uncovered: Changes
    covered: Changes  # by the open lock
    prose: Changes  # of a file in which only the front matter is guarded


class Seal:
    def __init__(self, tree: WorkTree, watch: Watch) -> None:
        self.tree, self.vault, self.watch = tree, tree.vault, watch
        self._files = functools.lru_cache(maxsize=2)(
            lambda atlas, seal: {
                p: e for p, e in tree.vault.files(seal).items() if atlas.is_guarded(p)
            }
        )

    def files(self, context: ProjectContext) -> Files:
        return self._files(context.atlas, context.kept.seal)

    def on_disk(self, atlas: Atlas, sealed: Files = frozendict()) -> Files:
        return self.watch.guarded(atlas, sealed)

    def expected(self, context: ProjectContext) -> Files:
        frozen = self._frozen(context)
        return overlay(self.files(context), frozen) if frozen else self.files(context)

    def compare(self, context: ProjectContext) -> Differences:
        """How the disk differs. Each version that no lock covers is saved in the vault."""
        expected = self.expected(context)
        on_disk = self.on_disk(context.atlas, expected)
        found = differences(on_disk, expected)
        if context.kept.rules_away and SPEC_FILE not in on_disk:
            found = without_lost_rules(found)
        covered = {path: entry for path, entry in found.items() if _is_covered(context, path)}
        saved = self.tree.save({p: e for p, e in found.items() if p not in covered}, strict=False)
        alike = {p: e for p, e in saved.items() if self._is_alike(context, p, expected.get(p), e)}
        return Differences(
            {path: entry for path, entry in saved.items() if path not in alike},
            covered,
            {path: e for path, e in alike.items() if context.atlas.locate(path).front_matter},
        )

    def version(self, entry: str | None) -> Version:
        """One that cannot be read, from the disk or from the vault, is like no other."""
        if entry and entry != UNREADABLE:
            with contextlib.suppress(StoreError):
                return version(entry.partition(" ")[0], self.vault.data(entry))
        return version(FILE, b"\0" + entry.encode()) if entry else ABSENT

    def renew(self, context: ProjectContext, changes: Changes) -> None:
        """Seal changes that have been approved, by a close or by the operator."""
        changes, sealed = self.tree.save(changes), self.files(context)
        with context.judge() as judge:
            judge.commits.versions(judge.commits.head, changes)  # one process for them all
            for path, entry in changes.items():
                judge.approve(path, self.version(sealed.get(path)), self.version(entry))
        cleared = {f"{entry} {path}" for path, entry in changes.items()}
        context.keep(tainted=tuple(mark for mark in context.kept.tainted if mark not in cleared))
        self.adopt(context, changes)

    def adopt(self, context: ProjectContext, changes: Changes) -> None:
        """Seal changes that need no approval. Rules that are new say afresh what is watched."""
        before = context.atlas
        frozen = {path: e for path, e in self._frozen(context).items() if path not in changes}
        context.keep(frozen={context.lock("id"): frozen} if frozen else {})
        self.replace(context, changes)
        if context.atlas.spec is not before.spec:
            self.rescope(context, before)
        context.evidence["paths"] = list(changes)

    def rescope(self, context: ProjectContext, old: Atlas | None) -> None:
        """`old` is None for a seal that release 0.1.0 made."""
        sealed = self.vault.files(context.kept.seal)
        if changes := self.watch.rescoped(old, context.atlas, sealed):
            context.keep(seal=self.vault.keep_seal(overlay(sealed, self.tree.save(changes))))
            context.evidence["seal"] = context.kept.seal

    def replace(self, context: ProjectContext, changes: Changes) -> None:
        context.keep(seal=self.vault.keep_seal(overlay(self.files(context), changes)))
        context.evidence["seal"] = context.kept.seal

    def freeze(self, context: ProjectContext, path: str) -> None:
        entry = self.tree.snapshot([path], context.atlas.is_guarded).get(path)
        context.keep(frozen={context.lock("id"): {**self._frozen(context), path: entry}})

    def taint(self, context: ProjectContext, changes: Changes) -> None:
        """Note that these versions are unapproved, by whatever route they come back."""
        sealed = self.files(context)
        with context.judge() as judge:
            judge.commits.versions(judge.commits.head, changes)
            for path, entry in changes.items():
                judge.reject(path, self.version(sealed.get(path)), self.version(entry))

    def _frozen(self, context: ProjectContext) -> Changes:
        return context.kept.frozen.get(context.lock("id"), {})

    def _is_alike(self, context: ProjectContext, path: str, *entries: str | None) -> bool:
        atlas = context.atlas
        is_partly_guarded = atlas.settings_name(path) or atlas.locate(path).front_matter
        if not is_partly_guarded or any(
            entry and entry.startswith((LINK, UNREADABLE)) for entry in entries
        ):
            return False
        sealed, now = (self.vault.data(entry) if entry else b"" for entry in entries)
        return is_equivalent(atlas, path, sealed, now)


def _is_covered(context: ProjectContext, path: str) -> bool:
    """A lock covers what its holder may write. Interlocks say when, not what, and are not asked."""
    location = context.atlas.guarded(path)
    permit = context.spec.events.get(f"write.{location.surface}")
    if permit is None or not context.lock("holder"):
        return False
    facts = {"session": context.lock("holder"), **path_facts(context.atlas, location)}
    view = View.of(context.state, dict.fromkeys(context.spec.facts) | facts)
    return all(function(check.test)(view) for check in permit.checks)
