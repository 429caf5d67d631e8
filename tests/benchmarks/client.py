"""The time that a PreToolUse hook adds to each call of the real Claude Code.

A call is timed from one request to the scripted model until the next. Sessions with each of our two
hooks, with the peer's and with none take turns. With none, a permission rule does the refusing.
"""

import json
import statistics
import time
from collections import defaultdict

from seedfsm.harnesses.claude_code import OVER_MCP
from tests.benchmarks.hooks import JQ, NOTHING, calls
from tests.benchmarks.projects import project
from tests.benchmarks.timing import Row
from tests.clients import tool
from tests.clients.claude import run_claude_print
from tests.resident.transports import COMMAND

SESSIONS, CALLS = 3, 20


def rows():
    times = defaultdict(list)
    with project() as repo:
        rule = {"permissions": {"deny": [f"Edit(/{repo.root}/.claude/plugins/**)"]}}
        settings = {
            "none": rule,
            "command": _hooked(f"{COMMAND} || exit 2"),
            "mcp": {"hooks": {"PreToolUse": [{"hooks": [OVER_MCP]}]}},
            "peer": _hooked(JQ),
            "floor": rule | _hooked(NOTHING),
        }

        def script(hook):
            for _ in range(CALLS):
                for name, (called, given, refused) in calls(repo).items():
                    (repo.root / "src/b.py").unlink(missing_ok=True)
                    start = time.perf_counter()
                    result = yield tool(called, **given)
                    times[name, hook].append(1000 * (time.perf_counter() - start))
                    assert result.is_error == refused, result
                    assert ("hook error" in result.text) == (
                        refused and hook in ("command", "mcp", "peer")
                    ), result

        for _ in range(SESSIONS):
            for hook, wiring in settings.items():
                only = ["--setting-sources", "user", "--settings", json.dumps(wiring)]
                only += ["--mcp-config", ".mcp.json"] if hook == "mcp" else []
                run_claude_print(repo.root, lambda hook=hook: script(hook), arguments=only)

    def added(name, hook):
        return statistics.median(times[name, hook]) - statistics.median(times[name, "none"])

    what = "Added to a call of Claude Code, {}, against bash + jq"
    for hook, label in [("command", ""), ("mcp", " with `--hook mcp`")]:
        for name in calls(repo):
            ours, peer = added(name, hook), added(name, "peer")
            yield Row(what.format(name + label), ours, peer, "ms", at_most=0.3)
    floor = (added("Write allowed", hook) for hook in ("floor", "peer"))
    yield Row(what.format("Python that does nothing"), *floor, "ms")


def _hooked(command):
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}}
