"""The resident's memory over a long session in which no path or command comes twice."""

import os
import subprocess

from seedfsm.resident import lifetime, stub
from tests.benchmarks.projects import event, project
from tests.benchmarks.timing import Row
from tests.resident.transports import site

EVENTS, EARLY = 100_000, 20_000


def rows():
    with project() as repo:
        resident, root, sizes = lifetime.process_id(site(repo)), str(repo.root), {}
        for number in range(1, EVENTS + 1):
            request = (root, root, dict(os.environb), ("hook", "claude-code"), _event(repo, number))
            assert isinstance(stub.ask(request), str)
            if number in (EARLY, EVENTS):
                kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(resident)])
                sizes[number] = int(kilobytes) / 1024
    what = f"The resident's memory after {EVENTS:,} events, against"
    yield Row(f"{what} its limit", sizes[EVENTS], 60, "MB", at_most=1)
    yield Row(f"{what} that after {EARLY:,}", sizes[EVENTS], sizes[EARLY], "MB", at_most=1.05)


def _event(repo, number):
    command = f"grep -r word{number} src | sort > src/found{number}.txt"
    match number % 5:
        case 0:
            return event(repo, "PostToolUse", "Bash", command=command)
        case 1:
            return event(repo, "PreToolUse", "Bash", command=command)
        case 2:
            return event(repo, "PreToolUse", "Read", file_path=f"src/{number}.py")
        case 3:
            return event(repo, "PreToolUse", "Write", file_path=f"src/{number}.py")
    return event(repo, "PreToolUse", "Write", file_path=f".claude/plugins/a/{number}.sh")
