"""The seal: what the guarded files should be, and how they differ from that."""

import functools
from collections.abc import Callable, Iterable

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.facts import path_facts
from seedfsm.coding.files import (
    Changes,
    WorkTree,
    differences,
    inside,
    overlay,
)
from seedfsm.coding.scan import UNREADABLE, Keep
from seedfsm.coding.settings import is_equivalent
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import LINK, Files
from seedfsm.coding.watch import Watch
from seedfsm.core.evaluate import View, function

_REMEMBERED = 100_000  # paths


@functools.lru_cache(maxsize=8)
def sealed_paths(atlas: Atlas) -> Keep:
    settings = tables(atlas.spec).harness_settings
    return _keep(atlas, lambda path: path in settings or atlas.is_sealed(atlas.locate(path)))


@functools.lru_cache(maxsize=8)
def watched_paths(atlas: Atlas) -> Keep:
    """What a lock tests and commits: the sealed files, and the notes and docs beside them."""
    return _keep(atlas, lambda p: not (atlas.is_unwatched(p) or atlas.is_private(atlas.locate(p))))


def _keep(atlas: Atlas, keep_file: Callable[[str], bool]) -> Keep:
    @functools.lru_cache(maxsize=_REMEMBERED)
    def keep(path: str) -> bool:
        return not atlas.is_unwatched(path) if path.endswith("/") else keep_file(path)

    return keep


def only_sealed(atlas: Atlas, files: Files) -> Files:
    return {path: entry for path, entry in files.items() if atlas.is_guarded(path)}


class Seal:
    def __init__(self, tree: WorkTree, watch: Watch) -> None:
        self.tree, self.vault, self._watch = tree, tree.vault, watch
        self._files = functools.lru_cache(maxsize=2)(
            lambda atlas, seal: only_sealed(atlas, tree.vault.files(seal))
        )

    def files(self, context: ProjectContext) -> Files:
        return self._files(context.atlas, context.kept.seal)

    def on_disk(self, atlas: Atlas, sealed: Files = frozendict()) -> Files:
        return self._watch.guarded(atlas, sealed)

    def expected(self, context: ProjectContext) -> Files:
        frozen = self._frozen(context)
        return overlay(self.files(context), frozen) if frozen else self.files(context)

    def uncovered(self, context: ProjectContext) -> Changes:
        """The differences that no open lock covers. Each version found is saved in the vault."""
        expected = self.expected(context)
        found = differences(self.on_disk(context.atlas, expected), expected)
        saved = self.tree.save(
            {path: entry for path, entry in found.items() if not _is_covered(context, path)},
            strict=False,
        )
        return {
            path: entry
            for path, entry in saved.items()
            if not self._same_settings(context, path, expected.get(path), entry)
        }

    def with_plugin(self, context: ProjectContext, directory: str, files: Files) -> Changes:
        """The changes that make one plugin's seal these files."""
        return differences(
            only_sealed(context.atlas, files), inside(self.files(context), directory)
        )

    def renew(self, context: ProjectContext, changes: Changes) -> None:
        changes = self.tree.save(changes)
        frozen = {path: e for path, e in self._frozen(context).items() if path not in changes}
        # A version that passed its tests, or that the operator kept, is tainted no longer.
        cleared = set(_marks(changes))
        context.keep(
            seal=self.vault.keep_seal(overlay(self.files(context), changes)),
            frozen={context.lock("id"): frozen} if frozen else {},
            tainted=tuple(mark for mark in context.kept.tainted if mark not in cleared),
        )
        context.evidence |= {"seal": context.kept.seal, "paths": list(changes)}

    def freeze(self, context: ProjectContext, path: str) -> None:
        entry = self.tree.snapshot([path], context.atlas.is_guarded).get(path)
        context.keep(frozen={context.lock("id"): {**self._frozen(context), path: entry}})

    def taint(self, context: ProjectContext, changes: Changes) -> None:
        context.keep(tainted=tuple(sorted({*context.kept.tainted, *_marks(changes)})))

    def untainted(self, context: ProjectContext, changes: Changes) -> list[str]:
        tainted = set(context.kept.tainted)
        return [p for p, mark in zip(changes, _marks(changes), strict=True) if mark not in tainted]

    def _frozen(self, context: ProjectContext) -> Changes:
        return context.kept.frozen.get(context.lock("id"), {})

    def _same_settings(self, context: ProjectContext, path: str, *entries: str | None) -> bool:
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


def _marks(changes: Changes) -> Iterable[str]:
    return (f"{entry} {path}" for path, entry in changes.items())
