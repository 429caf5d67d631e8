"""The work of the lock: birth, tests, commit and revert. Each can be run again after a crash."""

import hashlib
from collections.abc import Callable, Mapping

from attrs import frozen

from seedfsm.coding.files import Changes, WorkTree, differences, inside, overlay
from seedfsm.coding.history import History
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.seal import Seal, only_sealed, sealed_paths, watched_paths
from seedfsm.coding.site import Site
from seedfsm.coding.suite import SuiteRun, test_environment
from seedfsm.coding.tables import tables, test_timeout
from seedfsm.coding.vault import EXECUTABLE, FILE, Files, blob_of
from seedfsm.core.text import listing, one_line
from seedfsm.engine.context import Context
from seedfsm.engine.teach import fill
from seedfsm.errors import WorkspaceError


def locked_directory(context: Context) -> str:
    if directory := context.atlas.directory(context.lock("plugin")):
        return directory
    raise WorkspaceError("this work needs `lock.plugin` to name a plugin")


@frozen
class Ceremony:
    site: Site
    tree: WorkTree
    seal: Seal
    environ: Mapping[str, str]
    progress: Callable[[str], None]

    @property
    def git(self) -> History:
        return History(self.site.root, self.environ)

    def stamp_and_commit_template(self, context: Context) -> str:
        directory = locked_directory(context)
        names = {"plugin": context.lock("plugin"), "directory": directory}
        stamped = {}
        for path, text in tables(context.spec).template.items():
            name, body = (fill(each, context.spec, context.state, names) for each in (path, text))
            mode = EXECUTABLE if body.startswith("#!") else FILE
            stamped[f"{directory}/{name}"] = self.tree.vault.add(mode, f"{body}\n".encode())
        self.tree.put_back(stamped)
        self._commit(context, "Create", stamped)
        # Taken from the disk again, because a git hook may have reformatted the template.
        self.seal.renew(context, self.tree.scan(stamped, sealed_paths(context.atlas)))
        context.details["directory"] = directory
        return "born"

    def run_tests(self, context: Context) -> str:
        directory, tested = locked_directory(context), self._tested(context)
        self._return_to(context, tested)  # a run that crashed may have left changes
        run = self._suite_run(context, directory)
        run.plugin(context.atlas, (path.removeprefix(directory + "/") for path in tested))
        self._return_to(context, tested)
        context.evidence["tree"] = context.lock("tested")
        return _conclude(context, run)

    def run_project_tests(self, context: Context) -> str:
        """Unlike a plugin's, these must really run to count as failing."""
        if not (command := tables(context.spec).suite.project):
            raise WorkspaceError("the spec names no suite.project command")
        run = self._suite_run(context, "")
        status = run.command(command)
        trigger = _conclude(context, run)
        return trigger if status in (0, 1) else "tests_broken"

    def commit_and_seal_tested_tree(self, context: Context) -> str:
        tested = self._tested(context)
        if not self._drifted(context, tested):
            unstaged = self._unstage(self.drafts(context))
            self._commit(context, "Update", tested)
            context.details["outcome"] = f"{context.details['outcome']}{unstaged}"
        if self._drifted(context, tested):
            context.evidence.pop("commit", None)
            if commit := self._landed(context):
                # A git hook has put untested content into the commit, which must not stand.
                self.git.undo_commit(commit)
            self.git.unstage(self._dirty(context))
            return "changed_again"
        self.seal.renew(context, self.seal.with_plugin(context, locked_directory(context), tested))
        return "sealed"

    def save_and_revert(self, context: Context) -> str:
        directory = locked_directory(context)
        sealed = inside(self.seal.files(context), directory)
        found = self.tree.scan([directory], sealed_paths(context.atlas))
        saved = self.tree.save(found, strict=False)
        readable = {path: entry for path, entry in saved.items() if entry and entry != UNREADABLE}
        # After a crash the disk no longer shows all that is being reverted; the vault does.
        reverted = differences(self.tree.vault.keep_first(_lock_key(context), readable), sealed)
        self.seal.taint(context, reverted)
        self.seal.taint(context, differences(found, sealed))
        wanted = {path: sealed.get(path) for path in [*reverted, *differences(sealed, found)]}
        said = self._unstage({p: e for p, e in self.drafts(context).items() if p not in wanted})
        self.restore(context, wanted, overlay({}, reverted))
        moved = self.git.head() != context.lock("checkpoint_ref")
        if moved and (behind := self._dirty(context).keys() & wanted.keys()):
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

    def restore(self, context: Context, wanted: Changes, displaced: Files | None = None) -> None:
        """`displaced` is what the paths held when this was first attempted, if that is known."""
        unstaged = self._unstage(wanted)  # first: once the files are back, nothing asks
        first = self.tree.vault.keep_displaced(displaced) if displaced else None
        last = self.tree.put_back(wanted)
        saved = first or last
        said = f"What it displaced is saved: `seedfsm recover {saved} DIR`." if saved else ""
        if last and displaced and self.tree.vault.find(last).items() - displaced.items():
            said += f" What else was in the way is saved as {last}."
        context.details["recovery"] = said + unstaged
        context.evidence |= {"paths": list(wanted), "saved": saved}

    def keep_uncommitted(self, context: Context, replaced: Changes) -> None:
        """Save the sealed versions that were never committed: the seal was their last copy."""
        sealed = self.seal.files(context)
        blobs = {path: blob_of(sealed[path]) for path in replaced if path in sealed}
        if lost := {path: sealed[path] for path in self.git.uncommitted(blobs)}:
            context.evidence["saved"] = saved = self.tree.vault.keep_displaced(lost)
            context.details["recovery"] = (
                f"What was sealed and never committed is saved: `seedfsm recover {saved} DIR`."
            )

    def drafts(self, context: Context) -> Changes:
        """The sealed entry of each file of the plugin that has a draft staged. Left there, the
        draft would go into somebody's next commit untested."""
        keep, sealed = sealed_paths(context.atlas), self.seal.files(context)
        return {p: sealed.get(p) for p in self.git.drafts(locked_directory(context)) if keep(p)}

    def _unstage(self, sealed: Changes) -> str:
        """Returns what there is to tell. A sealed version stays staged: a merge may have put it
        there, and would be committed without it."""
        try:
            staged = self.git.staged(sealed)
            paths = {
                p for p, entry in sealed.items() if not entry or staged.get(p) != blob_of(entry)
            }
            versions = self.git.only_staged(paths)
        except WorkspaceError as error:
            return f" The files could not be unstaged: {error}"
        said = ""
        if files := {path: self.tree.vault.add(FILE, data) for path, data in versions.items()}:
            said = f" What was only staged is saved as {self.tree.vault.keep_displaced(files)}."
        if failure := self.git.unstage(paths):
            said += f" The files could not be unstaged: {failure}"
        return said

    def _tested(self, context: Context) -> Files:
        return self.tree.vault.files(context.lock("tested"))

    def _drifted(self, context: Context, tested: Files) -> Changes:
        found = self.tree.scan([locked_directory(context)], watched_paths(context.atlas))
        return differences(tested, found)

    def _return_to(self, context: Context, tested: Files) -> None:
        drifted = self._drifted(context, tested)
        if drifted and (saved := self.tree.put_back(drifted)):
            context.evidence["saved"] = saved
            context.details["put_back"] = (
                f"{listing(drifted)} changed while the tests ran, and that was undone."
                f" It is saved: `seedfsm recover {saved} DIR`."
            )

    def _suite_run(self, context: Context, directory: str) -> SuiteRun:
        environ = test_environment(self.git.environ, self.site.bin)
        return SuiteRun(
            self.site.root / directory, environ, test_timeout(context.spec), self.progress
        )

    def _dirty(self, context: Context) -> dict[str, str]:
        keep, git = watched_paths(context.atlas), self.git
        return {
            path: code
            for path, code in git.dirty(locked_directory(context)).items()
            if keep(path) and not git.submodule(f"{path}/.")
        }

    def _landed(self, context: Context) -> str | None:
        """The commit that this work made, be it in an attempt that crashed."""
        commit = self.git.head_with(_lock_trailer(context))
        return commit if commit != context.lock("checkpoint_ref") else None

    def _commit(self, context: Context, verb: str, files: Files) -> None:
        """Commit the plugin if git will, and say what came of it."""
        git, dirty, said = self.git, self._dirty(context), []
        refusal = None
        if dirty and self._landed(context):
            git.unstage(dirty)  # git was stopped between moving HEAD and writing the index
            dirty = self._dirty(context)
        if dirty:
            refusal = git.commit(dirty, _message(context, verb), test_timeout(context.spec))
        if commit := git.head() if dirty and not refusal else self._landed(context):
            context.evidence["commit"] = commit
            said.append(f"Committed as {commit:.7}.")
        elif refusal:
            said.append(f"It is sealed, but {listing(dirty)} is left to commit, because: {refusal}")
        if ignored := sorted(git.would_ignore(only_sealed(context.atlas, files))):
            said.append(f"Sealed but left to commit, because git ignores it: {listing(ignored)}.")
        changed = self.seal.with_plugin(context, locked_directory(context), files)
        if nested := sorted(set(map(git.submodule, changed)) - {""}):
            said.append(f"Sealed but left to commit in its own repository: {listing(nested)}.")
        context.details["outcome"] = " ".join(said) or "It is sealed; git had nothing to commit."


def _conclude(context: Context, run: SuiteRun) -> str:
    context.evidence |= {"commands": run.commands, "runners": run.runners}
    context.details["failures"] = "\n".join(run.failures)
    return "tests_failed" if run.failures else "tests_passed"


def _message(context: Context, verb: str) -> str:
    plugin, job = one_line(context.lock("plugin")), context.state.job
    body = f'For the job "{one_line(str(job.get("name")))}".\n\n' if job else ""
    trailers = f"Seedfsm-Job: {job['id'] if job else 'none'}\n{_lock_trailer(context)}"
    return f"{verb} plugin {plugin}\n\n{body}{trailers}\n"


def _lock_trailer(context: Context) -> str:
    return f"Seedfsm-Lock: {one_line(context.lock('plugin'))} {context.lock('id')}"


def _lock_key(context: Context) -> str:
    """An id alone can come again, once `repair` has had to shorten the journal."""
    identity = [context.lock(name) for name in ("plugin", "id", "opened", "checkpoint_ref")]
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
