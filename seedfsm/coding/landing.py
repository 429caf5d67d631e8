"""Committing a lock's change, and taking drafts out of git's index."""

import re

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes
from seedfsm.coding.locked import PluginFiles
from seedfsm.coding.tables import test_timeout
from seedfsm.coding.vault import FILE, blob_of
from seedfsm.core.text import listing, one_line
from seedfsm.errors import WorkspaceError

_OWN_TRAILER = re.compile(r"^\s*(Seedfsm-)", re.IGNORECASE | re.MULTILINE)


def commit(plugin: PluginFiles, verb: str, change: Changes, *, is_reviewed: bool = False) -> str:
    """Commit these paths and no others, if git will. Returns what came of it."""
    context, said = plugin.context, []
    git, refusal = context.project.git, None
    with git.revealing(change):
        uncommitted = dirty(plugin)
        if uncommitted.keys() & change.keys() and landed(context):
            # git was stopped between moving HEAD and writing the index.
            git.unstage(uncommitted.keys() & change.keys())
            uncommitted = dirty(plugin)
        own = {path: code for path, code in uncommitted.items() if path in change}
        if stopped := git.interrupted():
            # A commit here would take the place of the one that git is waiting to make.
            git.stage({*own, *git.unmerged(uncommitted)})
            return f"It is sealed and staged. Go on with `git {stopped} --continue`."
        if own:
            refusal = git.commit(
                own, _message(context, verb, is_reviewed), test_timeout(context.spec)
            )
    if made := git.head() if own and not refusal else landed(context):
        context.evidence["commit"] = made
        said.append(f"Committed as {made:.7}.")
    elif refusal:
        said.append(f"It is sealed, but {listing(own)} is left to commit, because: {refusal}")
    if ignored := sorted(git.would_ignore(path for path, entry in change.items() if entry)):
        said.append(f"Sealed but left to commit, because git ignores it: {listing(ignored)}.")
    if nested := sorted(set(map(git.submodule, change)) - {""}):
        said.append(f"Sealed but left to commit in its own repository: {listing(nested)}.")
    said = said or ["It is sealed; git had nothing to commit."]
    if others := sorted(uncommitted.keys() - change.keys()):
        said.append(f"Left uncommitted, as it was before the lock: {listing(others)}.")
    return " ".join(said)


def dirty(plugin: PluginFiles) -> dict[str, str]:
    """The plugin's files that differ from HEAD or the index, each with git's status."""
    atlas, git = plugin.context.atlas, plugin.context.project.git
    return {
        path: code
        for path, code in git.dirty(*plugin.roots).items()
        if atlas.owner(path) == plugin.name
        and not (atlas.is_private(atlas.locate(path)) or git.submodule(f"{path}/."))
        and not (code == "??" and atlas.is_unwatched(path) and not atlas.is_named(path))
    }


def landed(context: ProjectContext) -> str | None:
    """The commit that this lock's work made, be it in an attempt that crashed."""
    made = context.project.git.head_with(_lock_trailer(context))
    return made if made != context.lock("checkpoint_ref") else None


def unstage(context: ProjectContext, sealed: Changes) -> str:
    """Returns what there is to tell. A sealed version stays staged: a merge may have put it
    there, and would be committed without it."""
    project = context.project
    try:
        staged = project.git.staged(sealed)
        paths = {p for p, entry in sealed.items() if not entry or staged.get(p) != blob_of(entry)}
        paths -= project.git.unmerged(paths)  # a reset would mark the conflict as resolved
        versions = project.git.only_staged(paths)
    except WorkspaceError as error:
        return f" The files could not be unstaged: {error}"
    said = ""
    if files := {path: project.vault.add(FILE, data) for path, data in versions.items()}:
        said = f" What was only staged is saved as {project.vault.keep_displaced(files)}."
    if failure := project.git.unstage(paths):
        said += f" The files could not be unstaged: {failure}"
    return said


def _message(context: ProjectContext, verb: str, is_reviewed: bool) -> str:
    """The agent's own. A line of it that looks like one of seedfsm's trailers is quoted."""
    lines = context.lock("message").strip().splitlines()
    given = _OWN_TRAILER.sub(r"> \1", "\n".join(one_line(line.expandtabs()) for line in lines))
    text = given or f"{verb} plugin {one_line(context.lock('plugin'))}"
    job = context.state.job
    # Trailers such as Co-Authored-By count only in the last paragraph, so they stay in it.
    has_trailers = re.search(r"\n\n([\w-]+: .*(\n|$))+\Z", text)
    gap = "\n" if has_trailers else "\n\n"
    trailers = [f"Seedfsm-Job: {job['id'] if job else 'none'}", _lock_trailer(context)]
    trailers += ["Seedfsm-Landed: review"] if is_reviewed else []
    return text + gap + "\n".join(trailers) + "\n"


def _lock_trailer(context: ProjectContext) -> str:
    return f"Seedfsm-Lock: {one_line(context.lock('plugin'))} {context.lock('id')}"
