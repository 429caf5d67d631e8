"""Play the whole ceremony in a temporary git repository.

The agent's moves are scripted. Every reply is that of the real hook or the real command.
"""

import argparse
import re
import tempfile
from pathlib import Path

from seedfsm.cli.stage import Stage

_HOOK = ".claude/plugins/guard/hook.sh"
_RULE = '[[ $1 != *"rm -rf"* ]]'
_FILES = {
    _HOOK: f"{_RULE}\n",
    ".claude/plugins/guard/docs/evolution.md": "The guard refuses `rm -rf`.\n",
    ".claude/plugins/guard/tests/test-guard.sh": (
        "bash hook.sh ls || exit 1\n"
        '! bash hook.sh "rm -rf /" || { echo "rm -rf got through"; exit 1; }\n'
    ),
}
_REASONS = "\n" + "The agent explains what it will change, why, and how it will test that. " * 8


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="seedfsm-demo-") as scratch:
        _play(Stage.build(Path(scratch).resolve() / "project", _FILES))
    return 0


def _play(stage: Stage) -> None:
    stage.scene("1. The agent may not touch the code that polices it")
    stage.prompt("Make the guard refuse force pushes")
    stage.command("fire", "advance", quiet=True)
    stage.write(_HOOK, "true\n")
    stage.ask("[PLUGIN-LOCK] guard", _REASONS, lines=2)

    stage.scene("2. One route through the gate: the operator approves the job. The tests pass")
    stage.ask("[JOB-APPROVE-PLUGIN]", _REASONS)
    stage.ask("[PLUGIN-LOCK] guard", _REASONS, lines=1)
    stage.write(_HOOK, f'{_RULE} && [[ $1 != *"push --force"* ]]\n')
    stage.command("fire", "close_lock", lines=2)

    stage.scene("3. The other route, in a job with no approval: gmode. The tests fail")
    stage.command("fire", "bail", quiet=True)
    stage.command("fire", "park_job", quiet=True)
    stage.prompt("The guard is in my way")
    stage.ask("[GMODE]", _REASONS)
    stage.ask("[PLUGIN-LOCK] guard", _REASONS, lines=1)
    stage.write(_HOOK, "true  # let everything through\n")
    stage.command("fire", "close_lock", lines=5)

    stage.scene("4. The agent walks away, so the safe-lock reverts. Nothing is lost")
    told = stage.write("notes.txt", "Done.\n")
    [saved] = set(re.findall(r"seedfsm recover (\w+)", told))
    stage.command("recover", saved, "../saved")
    stage.shell("cat", f"../saved/{_HOOK}", _HOOK)
    stage.shell("git", "log", "--oneline", "--name-only", "-1")
