"""A large project against one a tenth of its size, and a lock against the same work by git."""

import itertools
import statistics

from seedfsm import Fire, open_project
from tests.benchmarks.hooks import ROUNDS, calls, wired
from tests.benchmarks.projects import project
from tests.benchmarks.timing import Row, medians, milliseconds
from tests.repo import BODY, GOOD, HOOK

LARGE = {"entries": 1_000_000, "jobs": 1_000, "files": 20_000, "commits": 5_000}
SIZE = "1,000,000 entries, 1,000 jobs, 20,000 files and 5,000 commits"
LOCKS = 7  # fewer than the drift at which a lock is refused


def rows():
    tenth = {name: count // 10 for name, count in LARGE.items()}
    with project(**LARGE) as large, project(**tenth) as small:
        for name in calls(large):
            took = medians({"large": wired(large, name), "small": wired(small, name)}, ROUNDS)
            what = f"PreToolUse, {name}, with {SIZE}, against a tenth"
            yield Row(what, took["large"], took["small"], "ms", at_most=1.2)
        large.approve("[JOB-APPROVE-PLUGIN]")
        yield from _locks(large)


def _locks(repo):
    """We work on plugin `a`, and git on its twin `b`. Neither runs the tests."""
    governor = open_project(repo.root, work={"run_tests": lambda _: "tests_passed"})
    twin = ".claude/plugins/b"

    def open_lock():
        request = governor.request("[PLUGIN-LOCK] a" + BODY).request
        assert governor.resolve(request.id, request.approve)

    def close_lock():
        assert "Committed" in governor.handle(Fire("close_lock")).to_agent

    def git_opens():
        repo.git("rev-parse", "HEAD")
        last = repo.git("log", "-1", "--format=%H", "--", f"{twin}/docs/evolution.md")
        repo.git("log", "--oneline", f"{last}..HEAD", "--", twin)

    def git_closes():
        repo.git("add", "-A", "--", twin)
        repo.git("commit", "-q", "--only", "-m", "Update", "--", twin)

    def timed(number):
        opening = milliseconds(open_lock), milliseconds(git_opens)
        repo.put(HOOK, f"# {number}\n{GOOD}")
        repo.put(f"{twin}/README.md", f"{number}\n")
        return *opening, milliseconds(close_lock), milliseconds(git_closes)

    took = map(statistics.median, zip(*map(timed, range(LOCKS)), strict=True))
    for what in ("Opening", "Closing"):
        yield Row(f"{what} a lock there, against git", *itertools.islice(took, 2), "ms", at_most=3)
