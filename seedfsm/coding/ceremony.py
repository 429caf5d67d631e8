"""The lock's facts, actions and work. Each piece of work can be run again after a crash."""

import hashlib
from collections.abc import Callable

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes, differences, inside, overlay
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.seal import only_sealed, sealed_paths, watched_paths
from seedfsm.coding.suite import SuiteRun, test_environment, test_files
from seedfsm.coding.tables import tables, test_timeout
from seedfsm.coding.vault import EXECUTABLE, FILE, Files, blob_of
from seedfsm.core.text import listing, one_line, shorten
from seedfsm.engine.teach import fill
from seedfsm.errors import WorkspaceError
from seedfsm.spec.terms import Value

_COMMITS_SHOWN = 20
_HISTORY_SHOWN = 6500  # characters: with the commits, within what a harness passes on whole
_NOTES_SHOWN = 30


def locked_directory(context: ProjectContext) -> str:
    if directory := context.atlas.directory(context.lock("plugin")):
        return directory
    raise WorkspaceError("this work needs `lock.plugin` to name a plugin")


def _directory(context: ProjectContext) -> str | None:
    """Of the plugin that the event names, else of the locked one."""
    return context.atlas.directory(str(context.facts["plugin"] or context.lock("plugin")))


def _files(context: ProjectContext, directory: str | None) -> Files:
    return context.project.tree.scan([directory] if directory else [], watched_paths(context.atlas))


def _plugin_exists(context: ProjectContext) -> bool:
    directory = _directory(context)
    return directory is not None and (context.project.site.root / directory).is_dir()


def _has_tests(context: ProjectContext) -> bool:
    directory = _directory(context)
    files = (path.removeprefix(f"{directory}/") for path in _files(context, directory))
    return any(test_files(context.atlas, files))


def _commits(context: ProjectContext, most: int) -> list[str]:
    directory, history = _directory(context), tables(context.spec).layout.history
    if directory is None or history is None:
        return []
    return context.project.git.commits_since(f"{directory}/{history}", directory, most)


def _drift(context: ProjectContext) -> int:
    return len(_commits(context, max(context.spec.limits("drift"), default=0) + 1))


def _snapshot(context: ProjectContext) -> str:
    files = context.project.tree.save(_files(context, _directory(context)))
    return context.project.vault.add_tree(overlay({}, files))


def _changed(context: ProjectContext) -> bool:
    if not context.lock("plugin"):
        return False
    directory = locked_directory(context)
    files = _files(context, directory)
    opened = context.project.vault.files(context.lock("opened"))
    return files != opened or bool(
        context.project.seal.with_plugin(context, directory, files) or drafts(context)
    )


def _show_history(context: ProjectContext) -> None:
    path = f"{locked_directory(context)}/{tables(context.spec).layout.history}"
    text = context.disk.text(str(context.project.site.root / path)).strip()
    commits = [shorten(one_line(line), 90) for line in _commits(context, _COMMITS_SHOWN)]
    parts = [f"{path}:\n{shorten(text, _HISTORY_SHOWN)}" if text else f"It has no {path}."]
    if commits:
        parts.append("Commits that it does not tell of yet:\n" + "\n".join(commits))
    if context.project.git.hides_history(path):
        parts.append("This clone is shallow: older commits are neither shown nor counted as drift.")
    if not _has_tests(context):
        parts.insert(0, "It has no tests yet, and no change can land until it has one.")
    context.details["history"] = "\n".join(parts)


def _freeze_previous_test(context: ProjectContext) -> None:
    if previous := context.before.values.get("lock.test"):
        context.project.seal.freeze(context, str(previous))


def _list_pending_jobs(context: ProjectContext) -> None:
    project = context.project
    layout, disk = tables(context.spec).layout, context.disk
    paths = project.git.named(layout.notes)
    paths += project.tree.scan(context.atlas.guarded_roots(), watched_paths(context.atlas))
    notes = sorted({path for path in paths if context.atlas.matches(layout.notes, path)})
    lines = [
        f"{one_line(path)}: {shorten(one_line(line.strip()), 200)}"
        for path in notes
        for line in disk.text(str(project.site.root / path)).splitlines()
        if layout.marker and layout.marker in line
    ]
    context.details["pending_jobs"] = "\n".join(lines[:_NOTES_SHOWN])


def stamp_and_commit_template(context: ProjectContext) -> str:
    project = context.project
    directory = locked_directory(context)
    names = {"plugin": context.lock("plugin"), "directory": directory}
    stamped = {}
    for path, text in tables(context.spec).template.items():
        name, body = (fill(each, context.spec, context.state, names) for each in (path, text))
        mode = EXECUTABLE if body.startswith("#!") else FILE
        stamped[f"{directory}/{name}"] = project.vault.add(mode, f"{body}\n".encode())
    project.tree.put_back(stamped)
    _commit(context, "Create", stamped)
    # Taken from the disk again, because a git hook may have reformatted the template.
    project.seal.renew(context, project.tree.scan(stamped, sealed_paths(context.atlas)))
    context.details["directory"] = directory
    return "born"


def run_tests(context: ProjectContext) -> str:
    directory, tested = locked_directory(context), _tested(context)
    _return_to(context, tested)  # a run that crashed may have left changes
    run = _suite_run(context, directory)
    run.plugin(context.atlas, (path.removeprefix(directory + "/") for path in tested))
    _return_to(context, tested)
    context.evidence["tree"] = context.lock("tested")
    return _conclude(context, run)


def run_project_tests(context: ProjectContext) -> str:
    """Unlike a plugin's, these must really run to count as failing."""
    if not (command := tables(context.spec).suite.project):
        raise WorkspaceError("the spec names no suite.project command")
    run = _suite_run(context, "")
    status = run.command(command)
    trigger = _conclude(context, run)
    return trigger if status in (0, 1) else "tests_broken"


def commit_and_seal_tested_tree(context: ProjectContext) -> str:
    project = context.project
    tested = _tested(context)
    if not _drifted(context, tested):
        unstaged = _unstage(context, drafts(context))
        _commit(context, "Update", tested)
        context.details["outcome"] = f"{context.details['outcome']}{unstaged}"
    if _drifted(context, tested):
        context.evidence.pop("commit", None)
        if commit := _landed(context):
            # A git hook has put untested content into the commit, which must not stand.
            project.git.undo_commit(commit)
        project.git.unstage(_dirty(context))
        return "changed_again"
    project.seal.renew(
        context, project.seal.with_plugin(context, locked_directory(context), tested)
    )
    return "sealed"


def save_and_revert(context: ProjectContext) -> str:
    project = context.project
    directory = locked_directory(context)
    sealed = inside(project.seal.files(context), directory)
    found = project.tree.scan([directory], sealed_paths(context.atlas))
    saved = project.tree.save(found, strict=False)
    readable = {path: entry for path, entry in saved.items() if entry and entry != UNREADABLE}
    # After a crash the disk no longer shows all that is being reverted; the vault does.
    reverted = differences(project.vault.keep_first(_lock_key(context), readable), sealed)
    project.seal.taint(context, reverted)
    project.seal.taint(context, differences(found, sealed))
    wanted = {path: sealed.get(path) for path in [*reverted, *differences(sealed, found)]}
    said = _unstage(context, {p: e for p, e in drafts(context).items() if p not in wanted})
    restore(context, wanted, overlay({}, reverted))
    moved = project.git.head() != context.lock("checkpoint_ref")
    if moved and (behind := _dirty(context).keys() & wanted.keys()):
        said += (
            f" HEAD has moved under the lock, and now differs in {listing(sorted(behind))}."
            " To keep its version, the operator runs `git restore` and then `seedfsm accept`."
        )
    context.details["recovery"] = f"{context.details['recovery']}{said}"
    context.evidence |= {
        "plugin": context.lock("plugin"),
        "checkpoint": context.lock("checkpoint_ref"),
    }
    return "reverted"


def restore(context: ProjectContext, wanted: Changes, displaced: Files | None = None) -> None:
    """`displaced` is what the paths held when this was first attempted, if that is known."""
    project = context.project
    # Unstage first: once the files are back, a second attempt would find nothing to restore.
    unstaged = _unstage(context, wanted)
    first = project.vault.keep_displaced(displaced) if displaced else None
    last = project.tree.put_back(wanted)
    saved = first or last
    said = f"What it displaced is saved: `seedfsm recover {saved} DIR`." if saved else ""
    if last and displaced and project.vault.find(last).items() - displaced.items():
        said += f" What else was in the way is saved as {last}."
    context.details["recovery"] = said + unstaged
    context.evidence |= {"paths": list(wanted), "saved": saved}


def drafts(context: ProjectContext) -> Changes:
    """The sealed entry of each file of the plugin that has a draft staged. Left there, the
    draft would go into somebody's next commit untested."""
    keep, sealed = sealed_paths(context.atlas), context.project.seal.files(context)
    return {
        p: sealed.get(p) for p in context.project.git.drafts(locked_directory(context)) if keep(p)
    }


def _unstage(context: ProjectContext, sealed: Changes) -> str:
    """Returns what there is to tell. A sealed version stays staged: a merge may have put it
    there, and would be committed without it."""
    project = context.project
    try:
        staged = project.git.staged(sealed)
        paths = {p for p, entry in sealed.items() if not entry or staged.get(p) != blob_of(entry)}
        versions = project.git.only_staged(paths)
    except WorkspaceError as error:
        return f" The files could not be unstaged: {error}"
    said = ""
    if files := {path: project.vault.add(FILE, data) for path, data in versions.items()}:
        said = f" What was only staged is saved as {project.vault.keep_displaced(files)}."
    if failure := project.git.unstage(paths):
        said += f" The files could not be unstaged: {failure}"
    return said


def _tested(context: ProjectContext) -> Files:
    return context.project.vault.files(context.lock("tested"))


def _drifted(context: ProjectContext, tested: Files) -> Changes:
    found = context.project.tree.scan([locked_directory(context)], watched_paths(context.atlas))
    return differences(tested, found)


def _return_to(context: ProjectContext, tested: Files) -> None:
    drifted = _drifted(context, tested)
    if drifted and (saved := context.project.tree.put_back(drifted)):
        context.evidence["saved"] = saved
        context.details["put_back"] = (
            f"{listing(drifted)} changed while the tests ran, and that was undone."
            f" It is saved: `seedfsm recover {saved} DIR`."
        )


def _suite_run(context: ProjectContext, directory: str) -> SuiteRun:
    project = context.project
    environ = test_environment(project.git.environ, project.site.bin)
    return SuiteRun(
        project.site.root / directory, environ, test_timeout(context.spec), project.progress
    )


def _dirty(context: ProjectContext) -> dict[str, str]:
    keep, git = watched_paths(context.atlas), context.project.git
    return {
        path: code
        for path, code in git.dirty(locked_directory(context)).items()
        if keep(path) and not git.submodule(f"{path}/.")
    }


def _landed(context: ProjectContext) -> str | None:
    """The commit that this work made, be it in an attempt that crashed."""
    commit = context.project.git.head_with(_lock_trailer(context))
    return commit if commit != context.lock("checkpoint_ref") else None


def _commit(context: ProjectContext, verb: str, files: Files) -> None:
    """Commit the plugin if git will, and say what came of it."""
    git, dirty, said = context.project.git, _dirty(context), []
    refusal = None
    if dirty and _landed(context):
        git.unstage(dirty)  # git was stopped between moving HEAD and writing the index
        dirty = _dirty(context)
    if dirty:
        refusal = git.commit(dirty, _message(context, verb), test_timeout(context.spec))
    if commit := git.head() if dirty and not refusal else _landed(context):
        context.evidence["commit"] = commit
        said.append(f"Committed as {commit:.7}.")
    elif refusal:
        said.append(f"It is sealed, but {listing(dirty)} is left to commit, because: {refusal}")
    if ignored := sorted(git.would_ignore(only_sealed(context.atlas, files))):
        said.append(f"Sealed but left to commit, because git ignores it: {listing(ignored)}.")
    changed = context.project.seal.with_plugin(context, locked_directory(context), files)
    if nested := sorted(set(map(git.submodule, changed)) - {""}):
        said.append(f"Sealed but left to commit in its own repository: {listing(nested)}.")
    context.details["outcome"] = " ".join(said) or "It is sealed; git had nothing to commit."


def _conclude(context: ProjectContext, run: SuiteRun) -> str:
    context.evidence |= {"commands": run.commands, "runners": run.runners}
    context.details["failures"] = "\n".join(run.failures)
    return "tests_failed" if run.failures else "tests_passed"


def _message(context: ProjectContext, verb: str) -> str:
    plugin, job = one_line(context.lock("plugin")), context.state.job
    body = f'For the job "{one_line(str(job.get("name")))}".\n\n' if job else ""
    trailers = f"Seedfsm-Job: {job['id'] if job else 'none'}\n{_lock_trailer(context)}"
    return f"{verb} plugin {plugin}\n\n{body}{trailers}\n"


def _lock_trailer(context: ProjectContext) -> str:
    return f"Seedfsm-Lock: {one_line(context.lock('plugin'))} {context.lock('id')}"


def _lock_key(context: ProjectContext) -> str:
    """An id alone can come again, once `repair` has had to shorten the journal."""
    identity = [context.lock(name) for name in ("plugin", "id", "opened", "checkpoint_ref")]
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


FACTS: dict[str, Callable[[ProjectContext], Value]] = {
    "plugin_exists": _plugin_exists,
    "has_tests": _has_tests,
    "drift": _drift,
    "head": lambda context: context.project.git.head(),
    "tree": _snapshot,
    "changed": _changed,
}
ACTIONS: dict[str, Callable[[ProjectContext], object]] = {
    "show_history": _show_history,
    "freeze_previous_test": _freeze_previous_test,
    "list_pending_jobs": _list_pending_jobs,
}
WORK: dict[str, Callable[[ProjectContext], str]] = {
    "stamp_and_commit_template": stamp_and_commit_template,
    "run_tests": run_tests,
    "run_project_tests": run_project_tests,
    "commit_and_seal_tested_tree": commit_and_seal_tested_tree,
    "save_and_revert": save_and_revert,
}
