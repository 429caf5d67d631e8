"""The work of the lock: birth, tests, commit and revert. Each can be run again after a crash."""

from collections.abc import Callable, Collection, Mapping

from attrs import frozen

from seedfsm.core.context import Context
from seedfsm.core.teach import fill
from seedfsm.core.text import listing, one_line
from seedfsm.errors import WorkspaceError
from seedfsm.spec.resolve import ENGINE_SETTINGS
from seedfsm.spec.resolved import Spec
from seedfsm.workspace.files import Changes, WorkTree, differences, inside
from seedfsm.workspace.git import Git
from seedfsm.workspace.seal import Seal, only_sealed, sealed_paths, watched_paths
from seedfsm.workspace.site import Site
from seedfsm.workspace.suite import SuiteRun, test_environment
from seedfsm.workspace.vault import EXECUTABLE, FILE, Files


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
    def git(self) -> Git:
        return Git(self.site.root, self.environ)

    def stamp_and_commit_template(self, context: Context) -> str:
        directory = locked_directory(context)
        names = {"plugin": context.lock("plugin"), "directory": directory}
        stamped = {}
        for path, text in context.spec.document.template.items():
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
        if not (command := context.spec.document.suite.project):
            raise WorkspaceError("the spec names no suite.project command")
        run = self._suite_run(context, "")
        status = run.command(command)
        trigger = _conclude(context, run)
        return trigger if status in (0, 1) else "tests_broken"

    def commit_and_seal_tested_tree(self, context: Context) -> str:
        tested = self._tested(context)
        if self._drifted(context, tested):
            return "changed_again"
        parent = self.git.head()
        paths = self._commit(context, "Update", tested)
        if self._drifted(context, tested):
            if context.evidence.pop("commit", None):
                # A git hook has put untested content into the commit, which must not stand.
                self.git.undo_commit(parent)
                self.git.unstage(paths)
            return "changed_again"
        self.seal.renew(context, self.seal.with_plugin(context, locked_directory(context), tested))
        return "sealed"

    def save_and_revert(self, context: Context) -> str:
        directory = locked_directory(context)
        sealed = inside(self.seal.files(context), directory)
        found = self.tree.scan([directory], sealed_paths(context.atlas))
        self.seal.taint(context, differences(found, sealed))
        self.restore(context, differences(sealed, found))
        context.evidence |= {
            "plugin": context.lock("plugin"),
            "checkpoint": context.lock("checkpoint_ref"),
        }
        return "reverted"

    def restore(self, context: Context, wanted: Changes) -> None:
        saved = self.tree.put_back(wanted)
        said = f"What it displaced is saved: `seedfsm recover {saved} DIR`." if saved else ""
        if failure := self.git.unstage(wanted):
            said += f" The files could not be unstaged: {failure}"
        context.details["recovery"] = said
        context.evidence |= {"paths": list(wanted), "saved": saved}

    def _tested(self, context: Context) -> Files:
        return self.tree.vault.files(context.lock("tested"))

    def _drifted(self, context: Context, tested: Files) -> Changes:
        found = self.tree.scan([locked_directory(context)], watched_paths(context.atlas))
        return differences(tested, found)

    def _return_to(self, context: Context, tested: Files) -> None:
        if saved := self.tree.put_back(self._drifted(context, tested)):
            context.evidence["saved"] = saved

    def _suite_run(self, context: Context, directory: str) -> SuiteRun:
        environ = test_environment(self.git.environ, self.site.bin)
        return SuiteRun(
            self.site.root / directory, environ, test_timeout(context.spec), self.progress
        )

    def _commit(self, context: Context, verb: str, files: Files) -> Collection[str]:
        """Commit the plugin if git will, and say what came of it. Returns the paths offered."""
        git, directory = self.git, locked_directory(context)
        keep = watched_paths(context.atlas)
        dirty = {path: code for path, code in git.dirty(directory).items() if keep(path)}
        ignored = sorted(git.would_ignore(only_sealed(context.atlas, files)))
        said = []
        if dirty and (
            refusal := git.commit(dirty, _message(context, verb), test_timeout(context.spec))
        ):
            said.append(f"It is sealed, but {listing(dirty)} is left to commit, because: {refusal}")
        elif dirty:
            context.evidence["commit"] = commit = git.head()
            said.append(f"Committed as {commit!s:.7}.")
        if ignored:
            said.append(f"Sealed but left to commit, because git ignores it: {listing(ignored)}.")
        context.details["outcome"] = " ".join(said) or "It is sealed; git had nothing to commit."
        return dirty


def test_timeout(spec: Spec) -> int:
    return int({**ENGINE_SETTINGS, **spec.document.settings}["test_timeout"])


def _conclude(context: Context, run: SuiteRun) -> str:
    context.evidence |= {"commands": run.commands, "runners": run.runners}
    context.details["failures"] = "\n".join(run.failures)
    return "tests_failed" if run.failures else "tests_passed"


def _message(context: Context, verb: str) -> str:
    plugin, job = one_line(context.lock("plugin")), context.state.job
    body = f'For the job "{one_line(str(job.get("name")))}".\n\n' if job else ""
    trailers = (
        f"Seedfsm-Job: {job['id'] if job else 'none'}\nSeedfsm-Lock: {plugin} {context.lock('id')}"
    )
    return f"{verb} plugin {plugin}\n\n{body}{trailers}\n"
