"""The test runners that seedfsm knows: how to find one, and how to learn what it executed."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from attrs import frozen

# Programs that pass the rest of their arguments on to the runner that they name.
_LAUNCHERS = re.compile(r"python[\d.]*|env|npx|bunx|uvx?|poetry|pdm|pipenv")
_IMPORTS = {"node:test": "node", "vitest": "vitest", "@jest/globals": "jest", "bun:test": "bun"}
_DECLARES_TESTS = re.compile(r"\b(describe|it|test)(\.\w+)*\s*[(`]")
_SAYS_NONE = re.compile(
    r"\b(ran|running) 0 tests|\b0 (passing|examples|runs)\b|[#ℹ] pass 0\b|^1\.\.0\b"
    r"|\bno tests? (ran|found|files|to run|executed)|\b\d+ (skipped|deselected)\b",
    re.IGNORECASE | re.MULTILINE,
)
_SAYS_SOME = re.compile(
    r"\b[1-9]\d* (pass|passed|passing|failed|failing)\b|\b(pass|fail|ran) [1-9]|passed: +[1-9]"
    r"|^ok\s(?!.*(no tests to run|# skip))|^(not ok|--- FAIL)",
    re.IGNORECASE | re.MULTILINE,
)
_SAYS_FAILED = re.compile(r"\b[1-9]\d* (failed|failing)\b")

COMMANDS = {
    "pytest": ("pytest", "-q"),
    "bats": ("bats",),
    "node": ("node", "--test"),
    "vitest": ("vitest", "run"),
    "jest": ("jest",),
    "mocha": ("mocha",),
    "bun": ("bun", "test"),
}


@frozen
class Tally:
    """The files in which a test passed, in which one failed, and that could not be loaded."""

    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    unloaded: frozenset[str] = frozenset()


@frozen
class Runner:
    """`flags` make it write `{report}`, which `read` turns into each file with an outcome."""

    word: str  # after which the flags go
    flags: tuple[str, ...]
    read: Callable[[Path], Iterator[tuple[str, str]]]
    ending: str = ""  # of a report that is written by a child, which may outlive the runner

    def is_written(self, report: Path) -> bool:
        return not (self.ending and report.exists()) or self.ending in _text(report)

    def reporting(self, command: Sequence[str], report: Path) -> list[str]:
        at = [os.path.basename(word) for word in command].index(self.word) + 1
        flags = (flag.format(report=report, directory=report.parent) for flag in self.flags)
        return [*command[:at], *flags, *command[at:]]

    def tally(self, report: Path) -> Tally:
        try:
            outcomes = list(self.read(report))
        except OSError, ValueError, KeyError, ElementTree.ParseError:
            return Tally()
        kinds = ("passed", "failed", "unloaded")
        return Tally(*(frozenset(file for file, was in outcomes if was == k) for k in kinds))


def _junit(report: Path) -> Iterator[tuple[str, str]]:
    for case in ElementTree.parse(report).iter("testcase"):
        file, error = case.get("file") or case.get("classname", ""), case.find("error")
        has_failed = case.find("failure") is not None or error is not None
        # node reports a file that declares no test, or cannot be loaded, as a test of that name.
        is_file = bool(name := case.get("name")) and f"/{file}".endswith(
            f"/{name}".replace("//", "/")
        )
        if is_file or (error is not None and error.get("message") == "collection failure"):
            yield from [(file, "unloaded")] * has_failed
        elif case.find("skipped") is None:
            yield file, "failed" if has_failed else "passed"


def _jest_json(report: Path) -> Iterator[tuple[str, str]]:
    for file in json.loads(report.read_bytes())["testResults"]:
        yield from ((file["name"], test["status"]) for test in file["assertionResults"])
        is_empty = re.search("No test suite found|at least one test", file.get("message") or "")
        if file["status"] == "failed" and not file["assertionResults"] and not is_empty:
            yield file["name"], "unloaded"


_NODE_REPORTERS = (
    *("--test-reporter=spec", "--test-reporter-destination=stdout"),
    *("--test-reporter=junit", "--test-reporter-destination={report}"),
)
_VITEST_REPORTERS = ("--reporter=default", "--reporter=json", "--outputFile.json={report}")
_BATS_REPORTER = ("--report-formatter", "junit", "--output", "{directory}")
_RUNNERS = (
    Runner("pytest", ("--junitxml={report}", "-o", "junit_family=xunit1"), _junit),
    Runner("bats", _BATS_REPORTER, _junit, "</testsuites>"),
    Runner("vitest", _VITEST_REPORTERS, _jest_json),
    Runner("jest", ("--json", "--outputFile={report}"), _jest_json),
)
_NODE = Runner("--test", _NODE_REPORTERS, _junit)


def runner_of(command: Sequence[str]) -> Runner | None:
    """None for a command such as `make test`, of which only the output is known."""
    words = [os.path.basename(word) for word in command]
    if words[0] == "node":
        has_reporter = any(word.startswith("--test-reporter") for word in command)
        return _NODE if "--test" in words and not has_reporter else None
    named = words if _LAUNCHERS.fullmatch(words[0]) else words[:1]
    return next((runner for runner in _RUNNERS if runner.word in named), None)


def says_nothing_ran(output: str) -> bool:
    return bool(_SAYS_NONE.search(output)) and not _SAYS_SOME.search(output)


def says_a_test_failed(output: str) -> bool:
    return bool(_SAYS_FAILED.search(output))


def javascript_runner(root: Path, path: str) -> str | None:
    """The runner that a test file imports, else its package's. None for a plain script."""
    text = _text(root / path)
    for module, runner in _IMPORTS.items():
        if re.search(rf"""(from|import|require)[\s(]*["']{re.escape(module)}["']""", text):
            return runner
    return package_runner(root / package_of(root, path)) if _DECLARES_TESTS.search(text) else None


def package_of(root: Path, path: str) -> str:
    """The nearest directory above a file whose package.json names a runner, else the project."""
    parents = Path(path).parents[:-1]
    return next((str(parent) for parent in parents if package_runner(root / parent)), "")


def package_runner(directory: Path) -> str | None:
    """The runner that `npm test` starts, else the one that the package depends on."""
    try:
        package: Any = json.loads(_text(directory / "package.json"))
        script = str(package.get("scripts", {}).get("test", ""))
        needed = {*package.get("dependencies", ()), *package.get("devDependencies", ())}
    except ValueError, AttributeError, TypeError, RecursionError:
        return None
    if found := re.search(
        r"\b(vitest|jest|mocha|bats)\b|\b(node)\b.* --test\b|\b(bun) test", script
    ):
        return found[found.lastindex or 0]
    return next((runner for runner in ("vitest", "jest", "mocha") if runner in needed), None)


def own_programs(root: Path, directory: str) -> list[str]:
    """Where the project's environments keep their programs, the nearest first.

    A worktree inside the project has none of its own, so the search goes on above it.
    """
    start = root / directory
    inside = [start, *(parent for parent in start.parents if parent.is_relative_to(root))]
    above = [parent for parent in root.parents if (parent / ".git").exists()][:1]
    names = (".venv/bin", "venv/bin", "node_modules/.bin")
    return [str(d / name) for d in (*inside, *above) for name in names if (d / name).is_dir()]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
