"""Every other command and call, once on a large input and once on a small one."""

import json

from seedfsm import Fire, Prompt, Run, Stop, Write
from tests.benchmarks.commands import SEEDFSM
from tests.benchmarks.projects import project
from tests.benchmarks.timing import Row, medians, milliseconds, process
from tests.repo import BETTER, BODY, HOOK

LARGE = {"plugins": 50, "entries": 100_000, "jobs": 1_000, "files": 20_000, "commits": 5_000}
IN_A_PROJECT = (
    *("status", "status --json", "log", "log --json", "replay", "doctor", "recover"),
    *("audit .claude/settings.local.json", "accept", "init", "repair", "uninstall"),
)
ON_A_SPEC = ("verify {}", "diagram {}", "table {}", "report {} -o ../page.html", "diff {0} {0}")


def rows():
    with project(**LARGE) as large, project() as small:
        calls = [_calls(large), _calls(small)]
        for name in calls[0]:
            took = medians({"large": calls[0][name], "small": calls[1][name]}, 5)
            yield Row(f"{name}, large against small", *took.values(), "ms")
        for words in IN_A_PROJECT:
            took = (_once(repo, words) for repo in (large, small))
            yield Row(f"`{words}`, large against small", *took, "ms")
        for words in ON_A_SPEC:
            took = (_once(small, words.format(spec)) for spec in ("seed", "tdd"))
            yield Row(f"`{words.split()[0]}`, seed against tdd", *took, "ms")


def _calls(repo):
    governor = repo.governor
    return {
        "`check(Write)`": lambda: governor.check(Write(HOOK)),
        "`handle(Run)` of `rm -r src`": lambda: governor.handle(Run("rm -r src")),
        "`handle(Run)` of `rm -r .claude`": lambda: governor.handle(Run("rm -r .claude")),
        "`handle(Prompt)`": lambda: governor.handle(Prompt("Go on")),
        "`handle(Stop)`": lambda: governor.handle(Stop()),
        "`handle(Fire)` there and back": lambda: [
            governor.handle(Fire(trigger)) for trigger in ("advance", "back_to_execute")
        ],
        "`request`": lambda: governor.request("[GMODE]" + BODY),
        "`status`": governor.status,
        "`briefing`": governor.briefing,
        "`snapshot`": lambda: json.dumps(governor.snapshot()),
        "`open_project` and a first event": lambda: repo.governor.handle(Stop()),
    }


def _once(repo, words):
    if words == "accept":
        repo.put(HOOK, BETTER)
    return milliseconds(process([SEEDFSM, *words.split()], repo.root, SEEDFSM_RESIDENT="0"))
