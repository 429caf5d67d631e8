"""Running tests. A suite that executes nothing, cannot start or runs out of time has failed."""

import codecs
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from attrs import field, frozen

from seedfsm.coding import process
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import Suite, tables
from seedfsm.core.text import one_line


def test_files(atlas: Atlas, files: Iterable[str]) -> tuple[list[str], list[str]]:
    """The scripts and the pytest files among a plugin's files."""
    suite, files = tables(atlas.spec).suite, sorted(files)
    return (
        [path for path in files if atlas.matches(suite.scripts, path)],
        [path for path in files if atlas.matches(suite.pytest, path)],
    )


@frozen
class SuiteRun:
    """One run. `failures` is for the agent; the rest is what a reviewer needs to repeat it."""

    directory: Path
    environ: Mapping[str, str]
    timeout: int
    progress: Callable[[str], None]
    commands: list[dict[str, object]] = field(factory=list, init=False)
    runners: dict[str, str] = field(factory=dict, init=False)
    failures: list[str] = field(factory=list, init=False)
    _started: float = field(factory=time.monotonic, init=False)

    def plugin(self, atlas: Atlas, files: Iterable[str]) -> None:
        files = list(files)
        scripts, modules = test_files(atlas, files)
        if not scripts and not modules:
            suite = tables(atlas.spec).suite
            self.failures.append(
                f"No test was executed: add {' or '.join(suite.scripts + suite.pytest)}."
            )
        for script in scripts:
            if _is_misread(self.directory / script):
                self.failures.append(
                    f"FAILED {one_line(script)}: bash misreads a byte-order mark or CRLF;"
                    " save it as plain UTF-8 with LF."
                )
                continue
            self._version("bash")
            self.command(["bash", script], run_as=["bash", str(self.directory / script)])
        if modules:
            self._pytest(tables(atlas.spec).suite, modules, files)

    def command(self, command: Sequence[str], run_as: Sequence[str] = ()) -> int | None:
        shown = one_line(" ".join(command))
        self.progress(f"running {shown}")
        left = self.timeout - (time.monotonic() - self._started)
        outcome = process.run(run_as or command, self.directory, self.environ, left)
        self.commands.append({"command": list(command), "exit": outcome.status})
        if outcome.status != 0:
            status = f"exit status {outcome.status}"
            if outcome.status is None:
                status = f"did not finish; the limit is {self.timeout} s"
            self.failures.append(f"FAILED {shown} ({status})\n{outcome.output}".strip())
        return outcome.status

    def _pytest(self, suite: Suite, modules: list[str], files: list[str]) -> None:
        # Naming the configuration and both roots makes pytest deaf to all that lies above.
        config = next((name for name in suite.pytest_config if name in files), os.devnull)
        flags = ["-q", "-c", config, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider"]
        command = ["pytest", *flags, *modules]
        self._version("pytest")
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch, "report.xml")
            status = self.command(command, run_as=[*command, f"--junitxml={report}"])
            if status == 0 and not _executed(report):
                self.failures.append("FAILED pytest: no test was executed.")

    def _version(self, runner: str) -> None:
        if runner not in self.runners and shutil.which(runner, path=self.environ.get("PATH")):
            outcome = process.run([runner, "--version"], Path("/"), self.environ, self.timeout)
            self.runners[runner] = outcome.output.partition("\n")[0]


def test_environment(environ: Mapping[str, str], launcher: Path) -> dict[str, str]:
    """The caller's, with this seedfsm first on PATH and the programs installed beside it last."""
    path = [str(launcher), environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    kept = {name: value for name, value in environ.items() if not name.startswith("PYTEST_")}
    return kept | {"PATH": os.pathsep.join(path), "PYTHONDONTWRITEBYTECODE": "1"}


def _is_misread(script: Path) -> bool:
    """Bash would reject a first line such as `set -e`, go on, and let a failing test pass."""
    data = script.read_bytes() if script.is_file() else b""
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return data.startswith(marks) or data.partition(b"\n")[0].endswith(b"\r")


def _executed(report: Path) -> bool:
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return any(case.find("skipped") is None for case in cases)
