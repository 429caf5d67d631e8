"""The wired hook as a whole process, against one line of bash and jq. `sh` starts both."""

import shlex
import sys

from tests.benchmarks.projects import event, project
from tests.benchmarks.timing import Row, medians, process
from tests.repo import HOOK
from tests.resident.transports import COMMAND

ROUNDS = 101
PIPELINE = "git log --oneline | grep -i fix | head -5 > src/fixes.txt"
_LINE = """jq -r '.tool_input.file_path // .tool_input.command' | grep -q /plugins/ && exit 2; :"""
JQ = "exec " + shlex.join(["bash", "-c", _LINE])
NOTHING = "exec " + shlex.join([sys.executable, "-IS", "-c", "import posix; posix._exit(0)"])


def calls(repo):
    """Each call's tool and input, and whether both hooks refuse it."""
    return {
        "Write allowed": ("Write", {"file_path": f"{repo.root}/src/b.py", "content": "x"}, False),
        "Write refused": ("Write", {"file_path": f"{repo.root}/{HOOK}", "content": "x"}, True),
        "Bash pipeline": ("Bash", {"command": PIPELINE}, False),
    }


def wired(repo, name, **variables):
    tool, given, refused = calls(repo)[name]
    data = event(repo, "PreToolUse", tool, **given)
    return process(COMMAND, repo.root, data, prints=b'"deny"' if refused else None, **variables)


def rows():
    with project(plugins=50) as repo:
        for name, (tool, given, refused) in calls(repo).items():
            data = event(repo, "PreToolUse", tool, **given)
            peer = process(JQ, repo.root, data, status=2 * refused)
            yield _row(f"PreToolUse, {name}", wired(repo, name), peer, at_most=0.5)
        done = event(repo, "PostToolUse", "Bash", command=PIPELINE)
        after = process(COMMAND, repo.root, done, prints=None)
        yield _row("PostToolUse, 50 plugins of 40 files", after, peer, at_most=1)
        yield _row("Python that does nothing", process(NOTHING, repo.root, data), peer)
        cold = wired(repo, "Write allowed", SEEDFSM_RESIDENT="0")
        yield _row("PreToolUse with no resident", cold, peer, rounds=9)


def _row(what, ours, peer, at_most=None, rounds=ROUNDS):
    took = medians({"ours": ours, "peer": peer}, rounds)
    return Row(f"{what}, against bash + jq", took["ours"], took["peer"], "ms", at_most)
