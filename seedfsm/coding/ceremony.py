"""The lock's work: birth, tests, commit and revert. Each can be run again after a crash."""

from collections.abc import Callable

from seedfsm.coding import landing
from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes, differences, overlay
from seedfsm.coding.lock_facts import ACTIONS, FACTS
from seedfsm.coding.locked import PluginFiles, hidden_state
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.tables import tables, test_timeout
from seedfsm.coding.vault import EXECUTABLE, FILE, Files
from seedfsm.core.state import pending_work
from seedfsm.core.text import listing
from seedfsm.engine.teach import fill
from seedfsm.errors import WorkspaceError
lazy from seedfsm.coding import suite

__all__ = ["ACTIONS", "FACTS", "WORK", "restore", "seal_after_lock"]

_BIRTH, _HIDDEN = "birth-", "hidden-"  # what the vault keeps for a lock


def stamp_and_commit_template(context: ProjectContext) -> str:
    project, plugin = context.project, PluginFiles.locked(context)
    if (directory := context.atlas.directory(plugin.name)) is None:
        raise WorkspaceError(f"{plugin.name} has no directory for the template")
    names = {"plugin": plugin.name, "directory": directory}
    stamped = {}
    for path, text in tables(context.spec).template.items():
        name, body = (fill(each, context.spec, context.state, names) for each in (path, text))
        mode = EXECUTABLE if body.startswith("#!") else FILE
        stamped[f"{directory}/{name}"] = project.vault.add(mode, f"{body}\n".encode())
    project.tree.put_back(stamped)
    # If git turns this commit down, the close makes up for it.
    project.vault.keep_first(plugin.key(_BIRTH), stamped)
    context.details["outcome"] = landing.commit(plugin, "Create", stamped)
    # Taken from the disk again, because a git hook may have reformatted the template.
    project.seal.renew(context, project.tree.scan(stamped, context.atlas.is_guarded))
    context.details["directory"] = directory
    return "born"


def run_tests(context: ProjectContext) -> str:
    project, plugin = context.project, PluginFiles.locked(context)
    tested = plugin.tested()
    _return_to(plugin, tested)  # a run that crashed may have left changes
    _note_hidden_state(plugin)
    run = suite.run_plugin(
        context.atlas,
        plugin.name,
        {**overlay(plugin.seal, plugin.unsealed(tested)), **tested},
        project.site.root,
        suite.test_environment(project.git.environ, project.site.bin),
        test_timeout(context.spec),
        project.progress,
        context.is_wanted,
    )
    if not context.is_wanted():  # the lock was discarded, and the files are the revert's now
        return "tests_failed"
    _return_to(plugin, tested)
    _also_say(context, "put_back", _save_hidden_state(plugin))
    if run.not_run:
        context.evidence["not_run"] = run.not_run
        _also_say(context, "put_back", f"Not run: {listing(run.not_run)}.")
    context.evidence["tree"] = context.lock("tested")
    _report(context, run)
    return "tests_failed" if run.failures else "tests_passed"


def run_project_tests(context: ProjectContext) -> str:
    """Unlike a plugin's, these count as failing only if a test really failed."""
    project = context.project
    if not (command := suite.project_words(context.atlas)):
        raise WorkspaceError("the spec names no suite.project command")
    environ = suite.test_environment(project.git.environ, project.site.bin)
    timeout = test_timeout(context.spec)
    run = suite.SuiteRun(project.site.root, environ, timeout, project.progress, context.is_wanted)
    tally = run.invoke(suite.Invocation(command))
    # A new test may import what is not written yet. An old one that cannot be loaded shows only
    # that the environment is broken.
    changed = project.git.dirty() if tally.unloaded else {}
    is_new = any(suite.is_same(path, file) for path in changed for file in tally.unloaded)
    if tally.passed and not run.failures:
        trigger = "tests_passed"
    elif run.failures and (tally.failed or is_new):
        trigger = "tests_failed"
    else:
        trigger = "tests_broken"
        run.failures.append(
            "Only test files with no uncommitted change failed, and by not loading."
            if tally.unloaded
            else "No test failed, and the run did not pass."
            if run.failures
            else "No test was executed."
        )
    _report(context, run)
    return trigger


def commit_and_seal_tested_tree(context: ProjectContext) -> str:
    project, plugin = context.project, PluginFiles.locked(context)
    tested = plugin.tested()
    born = {path: tested.get(path) for path in project.vault.first(plugin.key(_BIRTH))}
    change = {**born, **plugin.change(tested)}
    if not _drifted(plugin, tested):
        unstaged = landing.unstage(context, plugin.staged_drafts())
        is_reviewed = not suite.has_tests(context.atlas, plugin.name, {**plugin.seal, **tested})
        outcome = landing.commit(plugin, "Update", change, is_reviewed=is_reviewed)
        context.details["outcome"] = outcome + unstaged
    if _drifted(plugin, tested):
        context.evidence.pop("commit", None)
        if commit := landing.landed(context):
            # A git hook has put untested content into the commit, which must not stand.
            project.git.undo_commit(commit)
        project.git.unstage(landing.dirty(plugin))
        return "changed_again"
    if ignored := plugin.ignored():
        said = f"git ignores {listing(ignored)}, which is neither sealed nor committed."
        _also_say(context, "outcome", said)
    project.seal.renew(context, plugin.unsealed(tested))
    return "sealed"


def save_and_revert(context: ProjectContext) -> str:
    project, plugin = context.project, PluginFiles.locked(context)
    sealed, found = plugin.guarded(plugin.before()), plugin.guarded(plugin.on_disk())
    saved = project.tree.save(found, strict=False)
    readable = {path: entry for path, entry in saved.items() if entry and entry != UNREADABLE}
    # After a crash the disk no longer shows all that is being reverted; the vault does.
    first = project.vault.keep_first(plugin.key(), readable)
    reverted, present = (
        {p: e for p, e in differences(files, sealed).items() if not plugin.differs_in_prose(p, e)}
        for files in (first, overlay({}, saved))
    )
    project.seal.taint(context, reverted)
    project.seal.taint(context, present)
    wanted = {path: sealed.get(path) for path in [*reverted, *present]}
    drafts = {path: e for path, e in plugin.staged_drafts().items() if path not in wanted}
    said = landing.unstage(context, drafts)
    restore(context, wanted, overlay({}, reverted))
    moved = project.git.head() != context.lock("checkpoint_ref")
    if moved and (behind := landing.dirty(plugin).keys() & wanted.keys()):
        said += (
            f" HEAD has moved under the lock, and now differs in {listing(sorted(behind))}."
            " To keep its version, the operator runs `git restore` and then `seedfsm accept`."
        )
    _also_say(context, "recovery", said.strip())
    _also_say(context, "recovery", _save_hidden_state(plugin))  # of a run that was given up
    context.evidence |= {"plugin": plugin.name, "checkpoint": context.lock("checkpoint_ref")}
    return "reverted"


def restore(context: ProjectContext, wanted: Changes, displaced: Files | None = None) -> None:
    """`displaced` is what the paths held when this was first attempted, if that is known."""
    project = context.project
    # Unstage first: once the files are back, a second attempt would find nothing to restore.
    unstaged = landing.unstage(context, wanted)
    first = project.vault.keep_displaced(displaced) if displaced else None
    last = project.tree.put_back(wanted)
    saved = first or last
    said = f"What it displaced is saved: `seedfsm recover {saved} DIR`." if saved else ""
    if last and displaced and project.vault.find(last).items() - displaced.items():
        said += f" What else was in the way is saved as {last}."
    context.details["recovery"] = said + unstaged
    context.evidence |= {"paths": list(wanted), "saved": saved}


def seal_after_lock(context: ProjectContext) -> Changes:
    """What landing now would change in the seal: the disk under review, else what was tested."""
    if not context.lock("opened"):
        return {}
    plugin = PluginFiles.locked(context)
    is_closing = context.lock("tested") and pending_work(context.spec, context.state)
    return plugin.unsealed(plugin.tested() if is_closing else plugin.snapshot())


def _drifted(plugin: PluginFiles, tested: Files) -> Changes:
    return differences(tested, plugin.on_disk(also=tested))


def _return_to(plugin: PluginFiles, tested: Files) -> None:
    context, drifted = plugin.context, _drifted(plugin, tested)
    if drifted and (saved := context.project.tree.put_back(drifted)):
        context.evidence["saved"] = saved
        context.details["put_back"] = (
            f"{listing(drifted)} changed while the tests ran, and that was undone."
            f" It is saved: `seedfsm recover {saved} DIR`."
        )


def _hidden_state(plugin: PluginFiles) -> Files:
    atlas, tree = plugin.context.atlas, plugin.context.project.tree
    saved = tree.save(hidden_state(atlas, tree, plugin.name, plugin.sealed), strict=False)
    return {path: entry for path, entry in saved.items() if entry and entry != UNREADABLE}


def _note_hidden_state(plugin: PluginFiles) -> None:
    if state := _hidden_state(plugin):
        plugin.context.project.vault.keep_first(plugin.key(_HIDDEN), state)


def _save_hidden_state(plugin: PluginFiles) -> str:
    """It is not put back, because a live hook may be what changed it."""
    vault, key, said = plugin.context.project.vault, plugin.key(_HIDDEN), ""
    if before := vault.first(key):
        now = _hidden_state(plugin)
        if lost := {path: entry for path, entry in before.items() if now.get(path) != entry}:
            said = (
                f"{listing(lost)} changed while the tests ran. What it held before is saved:"
                f" `seedfsm recover {vault.keep_displaced(lost)} DIR`."
            )
        vault.forget_first(key)
    return said


def _also_say(context: ProjectContext, detail: str, text: str) -> None:
    context.details[detail] = f"{context.details.get(detail, '')} {text}".strip()


def _report(context: ProjectContext, run: suite.SuiteRun) -> None:
    context.evidence |= {"commands": run.commands, "runners": run.runners}
    context.details["failures"] = "\n".join(run.failures)


WORK: dict[str, Callable[[ProjectContext], str]] = {
    "stamp_and_commit_template": stamp_and_commit_template,
    "run_tests": run_tests,
    "run_project_tests": run_project_tests,
    "commit_and_seal_tested_tree": commit_and_seal_tested_tree,
    "save_and_revert": save_and_revert,
}
