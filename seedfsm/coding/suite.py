"""Running tests. A suite that executes nothing, cannot start or runs out of time has failed."""

import codecs
import itertools
import os
import posixpath
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from seedfsm.coding import process, runners
from seedfsm.coding.runners import Tally
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.core.text import one_line

ALL, EACH = "{tests}", "{test}"  # in a command: all of the test files, or one for each run
_NAMED_AS_A_TEST = re.compile(r"(^|[._-])(test|spec)s?[._-]", re.IGNORECASE)
_DATA = re.compile(r"\.(jsonl?|md|txt|toml|ini|cfg|log|ya?ml|snap|xml|csv|env)$")
_COMMENT = re.compile(rb"^\s*(#|//).*", re.MULTILINE)
_LAUNCHER = "SEEDFSM_BIN"
_KINDS = {"pytest": "pytest", "bats": "bats", "bash": "scripts", "sh": "scripts"}


@frozen
class Invocation:
    """One command. `cwd` and `files` are from the project; a `script` is itself the test."""

    command: tuple[str, ...]
    cwd: str = ""
    files: tuple[str, ...] = ()
    script: bool = False

    def __str__(self) -> str:
        return one_line(" ".join(self.command))

    @property
    def runner(self) -> str:
        """The command less its files and options."""
        words = itertools.takewhile(
            lambda w: w == "--test" or not re.search(r"^-|\.", w), self.command[1:]
        )
        return one_line(" ".join([self.command[0], *words]))


def runnable(atlas: Atlas, plugin: str, files: Iterable[str]) -> dict[str, str]:
    """Those of the files that are run as the plugin's tests, each with its kind."""
    kinds = tables(atlas.spec).suite.kinds().items()
    return {
        path: kind
        for path in _test_files(atlas, plugin, files)
        for kind, patterns in kinds
        if atlas.matches(patterns, atlas.locate(path).inner or path)
    }


def has_tests(atlas: Atlas, plugin: str, files: Iterable[str]) -> bool:
    return bool(atlas.declared(plugin).command or runnable(atlas, plugin, files))


def invocations(atlas: Atlas, plugin: str, files: Collection[str], root: Path) -> list[Invocation]:
    """The plugin's own command, and the usual one for each kind of test that it leaves out."""
    tests, own = runnable(atlas, plugin, files), words_of(atlas.declared(plugin).command)
    if not own:
        return list(_usual(atlas, plugin, tests, files, root))
    runner = runners.runner_of(own)
    kind = _KINDS.get(runner.word, "javascript") if runner else EACH in own and _KINDS.get(own[0])
    taken = tuple(path for path in tests if not kind or tests[path] == kind)
    taken = taken or (() if kind else tuple(_named_as_tests(atlas, plugin, files)))
    rest = _usual(atlas, plugin, {p: k for p, k in tests.items() if p not in taken}, files, root)
    if EACH in own:
        mine = [Invocation(_filled(own, EACH, [p]), "", (p,), script=not runner) for p in taken]
    elif ALL in own:
        mine = [Invocation(_filled(own, ALL, taken), "", taken)] if taken else []
    else:
        mine = [Invocation(own, "", taken)]
    return [*mine, *rest]


def words_of(command: Sequence[str]) -> tuple[str, ...]:
    """A command is a list of words, or one line. A line that needs a shell is given to one."""
    if len(command) != 1:
        return tuple(command)
    try:
        needs_shell = re.search(r"[|&;<>()$`*?\n]|^\s*\w+=", command[0])
        return ("sh", "-c", command[0]) if needs_shell else tuple(shlex.split(command[0]))
    except ValueError:  # the shell says what is wrong with the quotes
        return ("sh", "-c", command[0])


def project_words(atlas: Atlas) -> tuple[str, ...]:
    """The command that tests the whole project, if the spec has one."""
    return words_of(tables(atlas.spec).suite.project)


def cannot_start(invocation: Invocation, root: Path, environ: Mapping[str, str]) -> str | None:
    """Why a command could not start, if its program is missing."""
    program = invocation.command[0]
    wanted = str(root / invocation.cwd / program) if "/" in program else program
    if shutil.which(wanted, path=_with_own_programs(environ, root, invocation)["PATH"]):
        return None
    return f"{one_line(program)} is not installed in the project's environment or on PATH"


@frozen
class SuiteRun:
    """One run. `failures` is for the agent; the rest is what a reviewer needs to repeat it."""

    root: Path
    environ: Mapping[str, str]
    timeout: int
    progress: Callable[[str], None]
    is_wanted: Callable[[], bool] = lambda: True
    commands: list[dict[str, object]] = field(factory=list, init=False)
    runners: dict[str, str] = field(factory=dict, init=False)
    failures: list[str] = field(factory=list, init=False)
    not_run: list[str] = field(factory=list, init=False)
    _started: float = field(factory=time.monotonic, init=False)

    def invoke(self, invocation: Invocation) -> Tally:
        """A command that reports no files is tallied under the name ""."""
        if problem := cannot_start(invocation, self.root, self.environ):
            self.commands.append({"command": list(invocation.command), "exit": None})
            self.failures.append(f"FAILED {invocation} (cannot start: {problem})")
            return Tally()
        source = _bytes(self.root / invocation.files[0]) if invocation.script else b"?"
        if invocation.command[0] == "bash" and _is_misread(source):
            self.failures.append(
                f"FAILED {one_line(invocation.command[-1])}: bash misreads a byte-order mark or"
                " CRLF; save it as plain UTF-8 with LF."
            )
            return Tally()
        if not _COMMENT.sub(b"", source).strip():
            return Tally()
        if runner := runners.runner_of(invocation.command):
            with tempfile.TemporaryDirectory() as scratch:
                report = Path(scratch, "report.xml")
                command = runner.reporting(invocation.command, report)
                self._run(invocation, command, lambda: runner.is_written(report))
                return runner.tally(report)
        outcome = self._run(invocation, invocation.command)
        files = frozenset(invocation.files or [""])
        if not invocation.script and runners.says_nothing_ran(outcome.output):
            return Tally()
        if outcome.status == 1 or (outcome.status and runners.says_a_test_failed(outcome.output)):
            return Tally(failed=files)
        return Tally(passed=files) if outcome.status == 0 else Tally()

    def _run(
        self,
        invocation: Invocation,
        command: Sequence[str],
        is_complete: Callable[[], bool] = lambda: True,
    ) -> process.Exit:
        self.progress(f"running {invocation}")
        cwd = self.root / invocation.cwd
        environ = _with_own_programs(self.environ, self.root, invocation)
        program = invocation.command[0]
        if program not in self.runners and program in ("bash", *runners.COMMANDS):
            version = process.run([program, "--version"], Path("/"), environ, self.timeout)
            self.runners[program] = version.output.partition("\n")[0]
        if invocation.script:
            # A script finds its neighbours by its own path, even after it has changed directory.
            script = self.root / invocation.files[0]
            command = [str(script) if cwd / word == script else word for word in command]
        left = self.timeout - (time.monotonic() - self._started)
        outcome = process.run(command, cwd, environ, left, self.is_wanted, is_complete)
        self.commands.append({"command": list(invocation.command), "exit": outcome.status})
        if outcome.status != 0:
            status = f"exit status {outcome.status}"
            if outcome.status is None:
                status = f"did not finish; the limit is {self.timeout} s"
            self.failures.append(f"FAILED {invocation} ({status})\n{outcome.output}".strip())
        return outcome


def run_plugin(
    atlas: Atlas,
    plugin: str,
    files: Iterable[str],
    root: Path,
    environ: Mapping[str, str],
    timeout: int,
    progress: Callable[[str], None],
    is_wanted: Callable[[], bool] = lambda: True,
) -> SuiteRun:
    """Run a plugin's tests in the checkout at `root`. `files` are paths from there."""
    files, run = list(files), SuiteRun(root, environ, timeout, progress, is_wanted)
    executed: set[str] = set()
    has_run, planned = False, invocations(atlas, plugin, files, root)
    for invocation in planned:
        failures, tally = len(run.failures), run.invoke(invocation)
        if invocation.script and len(run.failures) > failures:
            executed.update(invocation.files)  # its failure names it
        reported = tally.passed | tally.failed | tally.unloaded
        has_run = has_run or bool(reported)
        executed.update(p for p in invocation.files if any(is_same(p, r) for r in reported))
    if atlas.declared(plugin).tests and not _test_files(atlas, plugin, files):
        run.failures.append("No test was executed: no file matches the plugin's `tests`.")
    elif not has_run and not run.failures:
        run.failures.append(f"FAILED: no test was executed. {what_counts(atlas)}")
    expected = {*runnable(atlas, plugin, files), *_named_as_tests(atlas, plugin, files)}
    scripts, own = tables(atlas.spec).suite.scripts, atlas.files_of(plugin, dict.fromkeys(files))
    expected |= {path for path in own if atlas.matches(scripts, path) and not atlas.is_named(path)}
    # Of a command such as `make test` nobody can say which files it left out.
    if all(each.script or runners.runner_of(each.command) for each in planned):
        run.not_run.extend(sorted(expected - executed))
    return run


def what_counts(atlas: Atlas) -> str:
    globs = [
        pattern for patterns in tables(atlas.spec).suite.kinds().values() for pattern in patterns
    ]
    return f"A test file matches {' or '.join(glob.removeprefix('**/') for glob in globs)}."


def is_same(path: str, reported: str) -> bool:
    """Runners name a file from one directory or another, or absolutely."""
    return f"/{path}".endswith(f"/{reported}") or reported.endswith(f"/{path}")


def test_environment(environ: Mapping[str, str], launcher: Path) -> dict[str, str]:
    """The caller's, with this seedfsm first on PATH and the programs installed beside it last."""
    path = [str(launcher), environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    quiet = {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}
    kept = {name: value for name, value in environ.items() if not name.startswith("PYTEST_")}
    return kept | quiet | {"PATH": os.pathsep.join(path), _LAUNCHER: str(launcher)}


def _with_own_programs(
    environ: Mapping[str, str], root: Path, invocation: Invocation
) -> dict[str, str]:
    """The project's programs come before all but seedfsm's launcher."""
    own = runners.own_programs(root, invocation.cwd)
    path = [environ.get(_LAUNCHER), *own, environ.get("PATH", os.defpath)]
    return {**environ, "PATH": os.pathsep.join(filter(None, path))}


def _test_files(atlas: Atlas, plugin: str, files: Iterable[str]) -> list[str]:
    """A test that two plugins list belongs to one of them, and is run for both."""
    listed = atlas.declared(plugin).tests
    return sorted(
        path
        for path in files
        if atlas.is_test(location := atlas.locate(path))
        and (location.plugin == plugin or atlas.matches(listed, path))
    )


def _named_as_tests(atlas: Atlas, plugin: str, files: Iterable[str]) -> list[str]:
    return [
        path
        for path in _test_files(atlas, plugin, files)
        if _NAMED_AS_A_TEST.search(posixpath.basename(path)) and not _DATA.search(path)
    ]


def _usual(
    atlas: Atlas, plugin: str, tests: Mapping[str, str], files: Collection[str], root: Path
) -> Iterator[Invocation]:
    """A test in the plugin's directory runs from there, and any other from the project."""
    directory = atlas.directory(plugin)
    groups: dict[tuple[str, str], list[str]] = {}
    for path, kind in tests.items():
        cwd = directory if directory and path.startswith(directory + "/") else ""
        runner = runners.javascript_runner(root, path) if kind == "javascript" else kind
        if runner is None or kind == "scripts":
            program = "bash" if runner else "node"
            yield Invocation((program, _from(cwd, path)), cwd, (path,), script=True)
            continue
        if runner in ("vitest", "jest", "mocha"):
            cwd = runners.package_of(root, path)
        groups.setdefault((runner, cwd), []).append(path)
    for (runner, cwd), paths in groups.items():
        flags: tuple[str, ...] = ()
        if runner == "pytest":
            flags = ("-p", "no:cacheprovider")
        if runner == "pytest" and cwd:
            # Naming the configuration and both roots makes pytest deaf to all that lies above.
            configs = tables(atlas.spec).suite.pytest_config
            config = next((name for name in configs if f"{cwd}/{name}" in files), os.devnull)
            flags = ("-c", config, "--rootdir=.", "--confcutdir=.", *flags)
        command = (*runners.COMMANDS[runner], *flags, *(_from(cwd, path) for path in paths))
        yield Invocation(command, cwd, tuple(paths))


def _from(cwd: str, path: str) -> str:
    """A file's name as an argument, which no program may take for an option."""
    relative = posixpath.relpath(f"/{path}", f"/{cwd}")
    return f"./{relative}" if relative.startswith("-") else relative


def _filled(command: Sequence[str], mark: str, paths: Sequence[str]) -> tuple[str, ...]:
    names = [_from("", path) for path in paths]
    return tuple(each for word in command for each in (names if word == mark else [word]))


def _bytes(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _is_misread(script: bytes) -> bool:
    """Bash would reject a first line such as `set -e`, go on, and let a failing test pass."""
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return script.startswith(marks) or script.partition(b"\n")[0].endswith(b"\r")
