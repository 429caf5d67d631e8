"""A real git repository with the plugins `a` and `b`, and an agent that works in it."""

import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from attrs import define, evolve, field, frozen

from seedfsm.coding.install import init, site_for
from seedfsm.coding.project import open_project
from seedfsm.engine.events import Fire
from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.harnesses.hook import respond
from seedfsm.harnesses.wiring import Hooks

BODY = "\n" + "word " * 100
HOOK = ".claude/plugins/a/hooks/guard.sh"
TEST = ".claude/plugins/a/tests/test-guard.sh"
OTHER_HOOK = ".claude/plugins/b/hooks/guard.sh"
GOOD, BETTER, BROKEN = "echo ok\n", "# tidied\necho ok\n", "echo no\n"
CHECK = '[ "$(bash "$(dirname "$0")/../hooks/guard.sh")" = ok ] || { echo not ok; exit 1; }\n'
_calls = itertools.count(1)


@frozen
class Reply:
    raw: dict

    @property
    def specific(self):
        return self.raw.get("hookSpecificOutput", {})

    @property
    def denied(self):
        blocked = self.raw.get("decision") == "block"
        return blocked or self.specific.get("permissionDecision") == "deny"

    @property
    def reason(self):
        return self.specific.get("permissionDecisionReason") or self.raw.get("reason", "")

    @property
    def context(self):
        return self.specific.get("additionalContext", "")

    @property
    def notice(self):
        return self.raw.get("systemMessage", "")

    @property
    def options(self):
        return self.specific["updatedInput"]["questions"][0]["options"]


@define
class Repo:
    """`transport` turns an event's bytes into the hook's output; by default in this process."""

    root: Path
    session: str = "s1"
    transport: object = None
    extra: dict = field(factory=dict)

    @classmethod
    def create(cls, root, commit=True):
        root.mkdir(parents=True, exist_ok=True)
        repo = cls(root.resolve())
        repo.git("init", "-q", "-b", "main")
        repo.git("config", "user.name", "Operator")
        repo.git("config", "user.email", "operator@example.com")
        repo.populate()
        if commit:
            repo.commit("Begin")
        return repo

    def populate(self):
        for plugin in "ab":
            self.put(f".claude/plugins/{plugin}/hooks/guard.sh", GOOD)
            self.put(f".claude/plugins/{plugin}/tests/test-guard.sh", CHECK)
            self.put(f".claude/plugins/{plugin}/docs/evolution.md", f"The story of {plugin}.\n")
            self.put(f".claude/plugins/{plugin}/data.json", "{}\n")
        self.put(".claude/settings.json", "{}\n")
        self.put("src/a.py", "x = 1\n")

    def init(self, spec="seed"):
        init(site_for(self.root), spec, Hooks(HARNESS), os.environ)
        return self

    def other(self, session="s2", **extra):
        return evolve(self, session=session, extra=extra)

    # The operator's side

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def text(self, path):
        return (self.root / path).read_text()

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.rstrip()

    def commit(self, message, *paths):
        self.git("add", "-A", "--", *(paths or ["."]))
        self.git("commit", "-q", "-m", message)

    def committed(self, revision="HEAD"):
        return self.git("show", "--name-only", "--format=", revision).splitlines()

    def cli(self, *arguments, cwd="", **options):
        command = [sys.executable, "-m", "seedfsm", *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.root / cwd, capture_output=True, text=True, **options
        )

    @property
    def governor(self):
        return open_project(self.root)

    @property
    def status(self):
        return self.governor.status()

    @property
    def journal(self):
        return list(self.governor.journal())

    def recovered(self, message, path):
        """A file's text, as the `seedfsm recover` command in a message writes it out."""
        saved = re.search(r"seedfsm recover (\w+) DIR", message)[1]
        target = self.root.parent / f"recovered-{next(_calls)}"
        assert self.cli("recover", saved, target).returncode == 0
        return (target / path).read_text()

    # The agent's side, as Claude Code reports it

    def payload(self, name, **fields):
        common = {"session_id": self.session, "cwd": str(self.root), "hook_event_name": name}
        return common | self.extra | fields

    def send(self, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        if self.transport:
            output = self.transport(self, data)
        else:
            output = respond(HARNESS, data, os.environ, str(self.root))
        assert '"allow"' not in output
        return Reply(json.loads(output or "{}"))

    def hook(self, name, **fields):
        return self.send(self.payload(name, **fields))

    def before(self, tool, call=None, **given):
        call = call or f"call{next(_calls)}"
        return self.hook("PreToolUse", tool_name=tool, tool_input=given, tool_use_id=call)

    def after(self, tool="Bash", call=None, **given):
        named = {"tool_use_id": call} if call else {}
        return self.hook("PostToolUse", tool_name=tool, tool_input=given, tool_response={}, **named)

    def may_write(self, path, text="x"):
        return self.before("Write", file_path=str(self.root / path), content=text)

    def may_run(self, command):
        return self.before("Bash", command=command)

    def write(self, path, text):
        call = f"call{next(_calls)}"
        reply = self.before("Write", call, file_path=str(self.root / path), content=text)
        assert not reply.denied, reply.reason
        self.put(path, text)
        self.after("Write", call, file_path=str(self.root / path))
        return reply

    def run(self, command):
        """Really run a command between its two hooks. Returns the reply of the second."""
        call = f"call{next(_calls)}"
        reply = self.before("Bash", call, command=command)
        assert not reply.denied, reply.reason
        subprocess.run(["bash", "-ec", command], cwd=self.root, check=True, capture_output=True)
        return self.after("Bash", call, command=command)

    def prompt(self, text="Do the work"):
        return self.hook("UserPromptSubmit", prompt=text)

    def ask(self, text, call=None):
        return self.before("AskUserQuestion", call, questions=[{"question": text, "options": []}])

    def answer_payload(self, text, label, call, **more):
        response = {"questions": [{"question": text}], "answers": {text: label}} | more
        given = {"tool_name": "AskUserQuestion", "tool_input": response, "tool_use_id": call}
        return self.payload("PostToolUse", tool_response=response, **given)

    def answer(self, text, label, call, **more):
        return self.send(self.answer_payload(text, label, call, **more))

    def approve(self, opening):
        call = f"call{next(_calls)}"
        asked = self.ask(opening + BODY, call)
        assert not asked.denied, asked.reason
        return self.answer(opening + BODY, asked.options[1]["label"], call)

    def fire(self, trigger, argument=None):
        return self.governor.handle(Fire(trigger, argument))

    def go_to(self, phase):
        self.prompt()
        while self.governor.state["phase"] != phase:
            assert self.fire("advance")
        return self

    def unlock(self, plugin="a"):
        """Through the job's flag in a cycle, else through gmode."""
        status = self.status
        if status["phase"] == "idle":
            self.approve("[GMODE]")
        elif status["phase"] != "gmode" and not status["job"]["plugin_lock_approval"]:
            self.approve("[JOB-APPROVE-PLUGIN]")
        reply = self.approve(f"[PLUGIN-LOCK] {plugin}")
        assert self.status["lock"]["plugin"] == plugin, reply
        return reply
