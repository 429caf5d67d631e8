"""The demo's stage: a repository, and an agent whose calls go through the real hook."""

import itertools
import json
import os
import shlex
import shutil
import subprocess
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen
from termcolor import colored

from seedfsm.coding.install import PROGRAM
from seedfsm.errors import WorkspaceError
from seedfsm.harnesses.claude_code import ASK, HARNESS
from seedfsm.harnesses.hook import respond

_ALL = 99


@frozen
class Stage:
    root: Path
    environ: Mapping[str, str]
    _calls: Iterator[int] = field(factory=itertools.count, init=False)

    @classmethod
    def build(cls, root: Path, files: Mapping[str, str]) -> Stage:
        # Nothing of the user's may reach the demo: not their git hooks, nor a session's project.
        environ = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(root.parent)}
        stage = cls(root, environ | {"GIT_CONFIG_NOSYSTEM": "1", "SEEDFSM_RESIDENT": "0"})
        for path, text in files.items():
            stage._put(path, text)
        for command in [
            ("git", "init"),
            ("git", "config", "user.name", "Demo"),
            ("git", "config", "user.email", "demo@example.com"),
            (*PROGRAM, "init"),
            ("git", "add", "."),
            ("git", "commit", "-m", "Begin"),
        ]:
            if (done := stage._run(*command)).returncode:
                raise WorkspaceError(f"the demo cannot be set up: {done.stdout}")
        return stage

    def scene(self, title: str) -> None:
        print("\n" + colored(title, attrs=["bold"]))

    def prompt(self, text: str) -> None:
        _say("operator", text)
        _show(self._hook("UserPromptSubmit", prompt=text).get("additionalContext", ""), 1)

    def write(self, path: str, text: str) -> str:
        """Returns what the hook told the agent."""
        _say("agent", f"Write {path}: {text.strip()}")
        call = {"tool_name": "Write", "tool_input": {"file_path": str(self.root / path)}}
        reply = self._hook("PreToolUse", **call)
        if not _refused(reply, _ALL):
            self._put(path, text)
            self._hook("PostToolUse", **call)
        told: str = reply.get("additionalContext", "")
        _show(told, _ALL)
        return told

    def ask(self, opening: str, body: str, lines: int = _ALL) -> None:
        _say("agent", f"asks {opening} …")
        text = opening + body
        call = {"tool_name": ASK, "tool_use_id": str(next(self._calls))}
        reply = self._hook("PreToolUse", tool_input={"questions": [{"question": text}]}, **call)
        if not _refused(reply, lines):
            labels = [each["label"] for each in reply["updatedInput"]["questions"][0]["options"]]
            _say("operator", f"picks {labels[1]!r} from {' / '.join(labels)}")
            response = reply["updatedInput"] | {"answers": {text: labels[1]}}
            told = self._hook("PostToolUse", tool_input=response, tool_response=response, **call)
            _show(told.get("additionalContext", ""), lines)

    def command(self, *arguments: str, lines: int = _ALL, quiet: bool = False) -> None:
        _say("agent", shlex.join(["seedfsm", *arguments]))
        _show(self._run(*PROGRAM, *arguments).stdout, 0 if quiet else lines)

    def shell(self, *command: str) -> None:
        _say("operator", shlex.join(command))
        _show(self._run(*command).stdout, _ALL)

    def _hook(self, name: str, **fields: object) -> dict[str, Any]:
        payload = {"hook_event_name": name, "session_id": "demo", "cwd": str(self.root), **fields}
        output = respond(HARNESS, json.dumps(payload).encode(), self.environ, str(self.root))
        reply: dict[str, Any] = json.loads(output or "{}").get("hookSpecificOutput", {})
        return reply

    def _put(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environ,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def _say(who: str, what: str) -> None:
    print(colored(f"{who:>8}", "cyan" if who == "agent" else "magenta"), what)


def _refused(reply: Mapping[str, Any], lines: int) -> bool:
    _show(reply.get("permissionDecisionReason", ""), lines)
    return "permissionDecision" in reply


def _show(text: str, lines: int) -> None:
    width = max(40, min(shutil.get_terminal_size((110, 24)).columns, 120) - 11)
    for line in list(filter(None, text.splitlines()))[:lines]:
        for part in textwrap.wrap(line, width, subsequent_indent="  ", break_on_hyphens=False):
            print(
                f"{'|':>10}", colored(part, "red") if line.startswith("seedfsm refused") else part
            )
