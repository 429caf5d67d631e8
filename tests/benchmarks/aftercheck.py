"""What the check after a call in a closed phase adds to the call, against one `git status`."""

import itertools
import subprocess

from seedfsm import Done, Fire, Run
from tests.benchmarks.projects import project
from tests.benchmarks.timing import Row, medians

ROUNDS = 40


def rows():
    for files in (200, 20_000):
        yield _row(files)


def _row(files):
    with project(files=files, commits=10) as repo:
        governor, ids = repo.governor, map(str, itertools.count())
        assert governor.handle(Fire("advance"))  # to verify, where the project is closed
        for number in range(10):
            repo.put(f"src/d{number}/f{number}.py", "changed\n")

        def call(command):
            id_ = next(ids)
            assert governor.handle(Run(command, id=id_))
            assert not governor.handle(Done(command, id=id_)).to_operator

        def status():
            subprocess.run(["git", "status"], cwd=repo.root, check=True, capture_output=True)

        actions = {"checked": lambda: call("make"), "reader": lambda: call("ls"), "git": status}
        took = medians(actions, ROUNDS)
    what = f"The check after a call, with {files:,} files, against `git status`"
    return Row(what, took["checked"] - took["reader"], took["git"], "ms", at_most=1.5)
