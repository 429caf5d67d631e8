"""A real project as a `World`: the built-in facts, actions and work, each under its name."""

from collections.abc import Callable, Mapping
from typing import Any

from seedfsm.coding.ceremony import Ceremony, locked_directory
from seedfsm.coding.disk import Disk
from seedfsm.coding.files import Changes, inside, overlay
from seedfsm.coding.real_disk import RealDisk
from seedfsm.coding.rules import Rules
from seedfsm.coding.seal import watched_paths
from seedfsm.coding.site import SPEC_DIRECTORY
from seedfsm.coding.suite import test_files
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import Files
from seedfsm.coding.world import World
from seedfsm.core.state import adapt
from seedfsm.core.text import one_line, printable, shorten
from seedfsm.engine.context import Context
from seedfsm.errors import InputError, StoreError
from seedfsm.spec.resolved import Spec

_COMMITS_SHOWN = 20
_HISTORY_SHOWN = 6500  # characters: with the commits, within what a harness passes on whole
_NOTES_SHOWN = 30


class Workspace(World):
    """`vet` raises InputError for a spec that may not come into force."""

    def __init__(self, ceremony: Ceremony, rules: Rules, vet: Callable[[Spec], None]) -> None:
        self._ceremony, self._rules, self._vet = ceremony, rules, vet
        self._tree, self._seal, self._root = ceremony.tree, ceremony.seal, ceremony.site.root
        self.facts = {
            "plugin_exists": self._plugin_exists,
            "has_tests": self._has_tests,
            "drift": lambda c: len(self._commits(c, max(c.spec.limits("drift"), default=0) + 1)),
            "head": lambda _: ceremony.git.head(),
            "tree": self._snapshot,
            "changed": self._changed,
            "spec_sound": self._spec_sound,
        }
        self.actions = {
            "show_history": self._show_history,
            "freeze_previous_test": self._freeze_previous_test,
            "list_pending_jobs": self._list_pending_jobs,
            "seal": self._seal_breach,
            "save_and_restore": self._save_and_restore,
        }
        self.work = {
            "stamp_and_commit_template": ceremony.stamp_and_commit_template,
            "run_tests": ceremony.run_tests,
            "run_project_tests": ceremony.run_project_tests,
            "commit_and_seal_tested_tree": ceremony.commit_and_seal_tested_tree,
            "save_and_revert": ceremony.save_and_revert,
        }

    def atlas(self, memory: Mapping[str, Any]) -> Atlas:
        if "seal" not in memory:
            raise StoreError("The store has no seal yet. The operator runs `seedfsm init` again.")
        return self._rules.in_force(memory["seal"], self._ceremony.environ)

    def disk(self, atlas: Atlas) -> Disk:
        return RealDisk(atlas)

    def differences(self, context: Context) -> Changes:
        return self._seal.uncovered(context)

    def from_history(self, context: Context, changes: Changes) -> set[str]:
        paths = self._seal.untainted(context, changes)
        return self._ceremony.git.matching_head(paths) if paths else set()

    def taint(self, context: Context) -> None:
        self._seal.taint(context, context.memory["breach"])

    def _directory(self, context: Context) -> str | None:
        """Of the plugin that the event names, else of the locked one."""
        return context.atlas.directory(str(context.facts["plugin"] or context.lock("plugin")))

    def _files(self, context: Context, directory: str | None) -> Files:
        return self._tree.scan([directory] if directory else [], watched_paths(context.atlas))

    def _plugin_exists(self, context: Context) -> bool:
        directory = self._directory(context)
        return directory is not None and (self._root / directory).is_dir()

    def _has_tests(self, context: Context) -> bool:
        directory = self._directory(context)
        files = (path.removeprefix(f"{directory}/") for path in self._files(context, directory))
        return any(test_files(context.atlas, files))

    def _commits(self, context: Context, most: int) -> list[str]:
        directory, history = self._directory(context), tables(context.spec).layout.history
        if directory is None or history is None:
            return []
        return self._ceremony.git.commits_since(f"{directory}/{history}", directory, most)

    def _snapshot(self, context: Context) -> str:
        files = self._tree.save(self._files(context, self._directory(context)))
        return self._tree.vault.add_tree(overlay({}, files))

    def _changed(self, context: Context) -> bool:
        if not context.lock("plugin"):
            return False
        directory = locked_directory(context)
        files = self._files(context, directory)
        opened = self._tree.vault.files(context.lock("opened"))
        return files != opened or bool(
            self._seal.with_plugin(context, directory, files) or self._ceremony.drafts(context)
        )

    def _spec_sound(self, context: Context) -> bool:
        """Judges the spec that the seal would hold next, so that no unverified mixture can form."""
        sealed = self._seal.files(context)
        coming = overlay(sealed, context.memory.get("breach", {}))
        if context.lock("tested") and not context.memory.get("breach"):
            tested = self._tree.vault.files(context.lock("tested"))
            coming = overlay(
                coming, self._seal.with_plugin(context, locked_directory(context), tested)
            )
        try:
            if inside(coming, SPEC_DIRECTORY) != inside(sealed, SPEC_DIRECTORY):
                spec = self._rules.load(coming)
                adapt(spec, context.state)
                self._vet(spec)
        except InputError as error:
            context.details["spec_problem"] = shorten(printable(str(error)), 4000)
            return False
        return True

    def _show_history(self, context: Context) -> None:
        path = f"{locked_directory(context)}/{tables(context.spec).layout.history}"
        text = RealDisk(context.atlas).text(str(self._root / path)).strip()
        commits = [shorten(one_line(line), 90) for line in self._commits(context, _COMMITS_SHOWN)]
        parts = [f"{path}:\n{shorten(text, _HISTORY_SHOWN)}" if text else f"It has no {path}."]
        if commits:
            parts.append("Commits that it does not tell of yet:\n" + "\n".join(commits))
        if self._ceremony.git.hides_history(path):
            parts.append(
                "This clone is shallow: older commits are neither shown nor counted as drift."
            )
        if not self._has_tests(context):
            parts.insert(0, "It has no tests yet, and no change can land until it has one.")
        context.details["history"] = "\n".join(parts)

    def _freeze_previous_test(self, context: Context) -> None:
        if previous := context.before.values.get("lock.test"):
            self._seal.freeze(context, str(previous))

    def _list_pending_jobs(self, context: Context) -> None:
        layout, disk = tables(context.spec).layout, RealDisk(context.atlas)
        paths = self._ceremony.git.named(layout.notes)
        paths += self._tree.scan(context.atlas.guarded_roots(), watched_paths(context.atlas))
        notes = sorted({path for path in paths if context.atlas.matches(layout.notes, path)})
        lines = [
            f"{one_line(path)}: {shorten(one_line(line.strip()), 200)}"
            for path in notes
            for line in disk.text(str(self._root / path)).splitlines()
            if layout.marker and layout.marker in line
        ]
        context.details["pending_jobs"] = "\n".join(lines[:_NOTES_SHOWN])

    def _seal_breach(self, context: Context) -> None:
        if context.facts["from_history"]:
            self._ceremony.keep_uncommitted(context, context.memory["breach"])
        self._seal.renew(context, context.memory["breach"])
        context.memory["breach"] = {}

    def _save_and_restore(self, context: Context) -> None:
        expected = self._seal.expected(context)
        self._ceremony.restore(context, {p: expected.get(p) for p in context.memory["breach"]})
