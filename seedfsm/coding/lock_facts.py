"""What the lock's rows ask about a plugin, and what its actions tell the agent."""

import os
from collections.abc import Callable

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import replace_file
from seedfsm.coding.locked import PluginFiles
from seedfsm.coding.tables import tables
from seedfsm.core.text import counted, listing, one_line, shorten
from seedfsm.spec.terms import Value
lazy from seedfsm.coding import suite, unified

_COMMITS_SHOWN = 20
_HISTORY_SHOWN = 6000  # characters: with the commits, within what a harness passes on whole
_NOTES_SHOWN = 30
_DIFF_SHOWN = 1500  # characters, and then lines: what fits in a dialog
_DIFF_LINES = 40
_FILES_SHOWN = 10


def plugin_exists(context: ProjectContext) -> bool:
    atlas, name = context.atlas, PluginFiles.concerned(context).name
    if (directory := atlas.directory(name)) is None or atlas.declared(name).files:
        return bool(atlas.roots(name))
    return (context.project.site.root / directory).is_dir()


def has_tests(context: ProjectContext) -> bool:
    """The seal counts too, so that deleting a plugin's tests does not open the way to a review."""
    plugin = PluginFiles.concerned(context)
    atlas, name = context.atlas, plugin.name
    return suite.has_tests(atlas, name, plugin.seal) or suite.has_tests(
        atlas, name, plugin.on_disk()
    )


def drift(context: ProjectContext) -> int:
    return len(_commits(context, max(context.spec.limits("drift"), default=0) + 1))


def tree(context: ProjectContext) -> str:
    return context.project.vault.add_tree(PluginFiles.concerned(context).snapshot())


def changed(context: ProjectContext) -> bool:
    if not context.lock("opened"):
        return False
    plugin = PluginFiles.locked(context)
    return bool(plugin.change(plugin.on_disk()) or plugin.staged_drafts())


def has_diff(context: ProjectContext) -> bool:
    """Writes the change out. A long one goes into a file that the agent cannot touch."""
    if not context.lock("opened"):
        return False
    project, plugin = context.project, PluginFiles.locked(context)
    files = plugin.snapshot()
    diffs = list(unified.diffs(project.vault, plugin.before(), files))
    text = "\n\n".join(map(str, diffs))
    if len(text) > _DIFF_SHOWN or text.count("\n") > _DIFF_LINES:
        file = project.site.store / "review" / f"{project.vault.add_tree(files):.10}.diff"
        replace_file(file, f"{text}\n".encode(), 0o600)
        summaries = [shorten(each.summary, 110) for each in diffs[:_FILES_SHOWN]]
        where = f"Read the whole change ({counted(len(diffs), 'file')}) in {os.fspath(file)}"
        text = "\n".join([one_line(where), *summaries])
    if ignored := plugin.ignored():
        text += f"\nNot shown, because git ignores it: {shorten(listing(ignored), 200)}"
    context.details["diff"] = text
    return bool(diffs)


def show_history(context: ProjectContext) -> None:
    path, git, parts = _history(context), context.project.git, []
    if path and (text := context.disk.text(str(context.project.site.root / path)).strip()):
        parts.append(f"{path}:\n{shorten(text, _HISTORY_SHOWN)}")
    if commits := [shorten(one_line(line), 90) for line in _commits(context, _COMMITS_SHOWN)]:
        parts.append("Commits that its history does not tell of yet:\n" + "\n".join(commits))
    if path and parts and git.hides_history(path):
        parts.append("This clone is shallow: older commits are neither shown nor counted as drift.")
    if not has_tests(context):
        parts.insert(0, "It has no tests.")
    context.details["history"] = "\n".join(parts)


def freeze_previous_test(context: ProjectContext) -> None:
    if previous := context.before.values.get("lock.test"):
        context.project.seal.freeze(context, str(previous))


def list_pending_jobs(context: ProjectContext) -> None:
    project, atlas, layout = context.project, context.atlas, tables(context.spec).layout
    paths = project.git.named(layout.notes)
    # git does not look inside a plugin that it ignores whole.
    for name in {atlas.owner(path) or "" for path in project.seal.files(context)} - {""}:
        paths += PluginFiles(context, name).on_disk()
    notes = sorted({path for path in paths if atlas.matches(layout.notes, path)})
    lines = [
        f"{one_line(path)}: {shorten(one_line(line.strip()), 200)}"
        for path in notes
        for line in context.disk.text(str(project.site.root / path)).splitlines()
        if layout.marker and layout.marker in line
    ]
    context.details["pending_jobs"] = "\n".join(lines[:_NOTES_SHOWN])


def _history(context: ProjectContext) -> str | None:
    directory = context.atlas.directory(PluginFiles.concerned(context).name)
    history = tables(context.spec).layout.history
    return f"{directory}/{history}" if directory and history else None


def _commits(context: ProjectContext, most: int) -> list[str]:
    """Those since the plugin's history was written. One that never had a history has none."""
    if (path := _history(context)) is None:
        return []
    git, directory = (
        context.project.git,
        context.atlas.directory(PluginFiles.concerned(context).name),
    )
    if not ((context.project.site.root / path).exists() or git.was_ever_committed(path)):
        return []
    return git.commits_since(path, directory or "", most)


FACTS: dict[str, Callable[[ProjectContext], Value]] = {
    "plugin_exists": plugin_exists,
    "has_tests": has_tests,
    "drift": drift,
    "head": lambda context: context.project.git.head(),
    "tree": tree,
    "changed": changed,
    "has_diff": has_diff,
}
ACTIONS: dict[str, Callable[[ProjectContext], object]] = {
    "show_history": show_history,
    "freeze_previous_test": freeze_previous_test,
    "list_pending_jobs": list_pending_jobs,
}
