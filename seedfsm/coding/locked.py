"""A plugin's files: on disk, as they are sealed, and what a lock has changed."""

import functools
import hashlib

from attrs import frozen

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes, WorkTree, differences, overlay
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.settings import is_equivalent
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import LINK, Files
from seedfsm.errors import WorkspaceError


def hidden_state(atlas: Atlas, tree: WorkTree, plugin: str, sealed: Files) -> Files:
    """A plugin's private files, in the directories that hold sealed ones."""

    def keep(path: str) -> bool:
        if path.endswith("/"):
            return any(each.startswith(path) for each in sealed)
        return atlas.is_private(atlas.locate(path))

    return tree.scan(atlas.roots(plugin), keep)


@frozen(eq=False)
class PluginFiles:
    context: ProjectContext
    name: str

    @classmethod
    def locked(cls, context: ProjectContext) -> PluginFiles:
        if not context.atlas.roots(context.lock("plugin")):
            raise WorkspaceError("this work needs `lock.plugin` to name a plugin")
        return cls(context, context.lock("plugin"))

    @classmethod
    def concerned(cls, context: ProjectContext) -> PluginFiles:
        """The plugin that the event names, else the locked one."""
        return cls(context, str(context.facts["plugin"] or context.lock("plugin")))

    @functools.cached_property
    def roots(self) -> list[str]:
        return self.context.atlas.roots(self.name)

    @functools.cached_property
    def seal(self) -> Files:
        """Of the whole project."""
        return self.context.project.seal.files(self.context)

    @functools.cached_property
    def sealed(self) -> Files:
        return self.context.atlas.files_of(self.name, self.seal)

    def on_disk(self, also: Files = frozendict()) -> Files:
        """The paths in `also` are looked for even if git has come to ignore them."""
        known = {**self.seal, **also} if also else self.seal
        return self.context.project.watch.plugin(self.context.atlas, known, self.name)

    def snapshot(self) -> Files:
        return overlay({}, self.context.project.tree.save(self.on_disk()))

    def tested(self) -> Files:
        return self.context.project.vault.files(self.context.lock("tested"))

    def guarded(self, files: Files) -> Files:
        return {path: e for path, e in files.items() if self.context.atlas.is_guarded(path)}

    def before(self) -> Files:
        """What the lock's change is measured from: the seal, and the prose as the lock found it."""
        context = self.context
        opened = context.project.vault.files(context.lock("opened"))
        prose = {
            path: entry
            for path, entry in opened.items()
            if not context.atlas.is_guarded(path) or self.differs_in_prose(path, entry)
        }
        return {**self.sealed, **prose}

    def change(self, files: Files) -> Changes:
        return differences(files, self.before())

    def unsealed(self, files: Files) -> Changes:
        """The changes that make the plugin's seal these files."""
        return differences(self.guarded(files), self.sealed)

    def differs_in_prose(self, path: str, entry: str | None) -> bool:
        """Whether a version of a file with front matter has the sealed one's guarded keys."""
        atlas, entries = self.context.atlas, (self.sealed.get(path), entry)
        if not atlas.locate(path).front_matter:
            return False
        if any(each and each.startswith((LINK, UNREADABLE)) for each in entries):
            return False
        old, new = (self.context.project.vault.data(each) if each else b"" for each in entries)
        return is_equivalent(atlas, path, old, new)

    def staged_drafts(self) -> Changes:
        """The sealed entry of each guarded file that has a draft staged. Left there, the draft
        would go into somebody's next commit untested."""
        atlas, git = self.context.atlas, self.context.project.git
        drafts = git.drafts(*self.roots)
        own = (path for path in drafts if atlas.owner(path) == self.name)
        return {path: self.sealed.get(path) for path in own if atlas.is_guarded(path)}

    def ignored(self) -> list[str]:
        """What lies in the plugin and is left out only because git ignores it."""
        atlas, files = self.context.atlas, self.on_disk()
        return [
            path
            for path in self.context.project.git.ignored(*self.roots)
            if atlas.owner(f"{path}any" if path.endswith("/") else path) == self.name
            and not (atlas.is_unwatched(path) or atlas.is_private(atlas.locate(path)))
            and not any(each.startswith(path) for each in files)
        ]

    def key(self, purpose: str = "") -> str:
        """Names this lock in the vault. An id alone can come again, once `repair` has had to
        shorten the journal."""
        parts = ("plugin", "id") if purpose else ("plugin", "id", "opened", "checkpoint_ref")
        identity = [self.context.lock(name) for name in parts]
        return purpose + hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
