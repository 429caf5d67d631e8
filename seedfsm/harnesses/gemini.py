"""Gemini CLI: its hook payloads, its replies and its wiring."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from seedfsm.coding.events import Batch, Edit, Read, Run, Write
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.command import hook_command
from seedfsm.harnesses.gemini_paths import found, named, spellings
from seedfsm.harnesses.harness import (
    LIFECYCLE,
    Amended,
    Harness,
    Json,
    Moment,
    answers_in,
    field,
    hook_timeout,
    matcher,
    questions_in,
)
from seedfsm.spec.resolved import Spec

SHELL, ASK = "run_shell_command", "ask_user"
WRITE, REPLACE, READ, READ_MANY = "write_file", "replace", "read_file", "read_many_files"
REFUSE = "exit 2"  # the one failure that stops a tool
_HOOK_CONTEXT = re.compile(r"\A\s*<hook_context>.*?</hook_context>\s*", re.DOTALL)
_OUR_VOICE = "[seedfsm] "  # the reason for holding a turn comes back as a prompt
_GRACE = 10  # seconds between our time-out, which refuses, and Gemini's, which lets the tool run


class Gemini(Harness):
    name = "gemini"
    settings = ".gemini/settings.json"
    project_variable = "GEMINI_PROJECT_DIR"
    next_steps = (
        "Start `gemini` in this very directory and trust the folder: from a subdirectory, or"
        " with --skip-trust, it loads no hooks.",
    )
    moments = frozendict(
        BeforeTool=Moment.BEFORE,
        AfterTool=Moment.AFTER,
        BeforeAgent=Moment.PROMPT,
        AfterAgent=Moment.STOP,
        SessionStart=Moment.START,
        SessionEnd=Moment.END,
    )
    shells, asker = (SHELL,), ASK
    machine_text = re.compile(re.escape(_OUR_VOICE))

    def origin(self, payload: Json) -> Json:
        common = super().origin(payload)
        match payload:
            case {"tool_input": {"dir_path": directory} as given} if directory:
                if payload.get("tool_name") == SHELL:
                    directory = os.path.join(common["cwd"], field(given, "dir_path", str))
                    common["cwd"] = os.path.normpath(directory)
        return common

    def call(self, tool: str, given: Json, common: Json) -> Event:
        cwd = common["cwd"]
        if tool == WRITE:
            path = named(field(given, "file_path", str), cwd)
            return Write(path, field(given, "content", str), **common)
        if tool == REPLACE:
            old, new = field(given, "old_string", str), field(given, "new_string", str)
            edit = Edit(old, new, given.get("allow_multiple") is True)
            return Write(named(field(given, "file_path", str), cwd), edit, **common)
        if tool == READ:
            return Read(spellings(named(field(given, "file_path", str), cwd))[-1], **common)
        if tool == READ_MANY:
            paths = (named(str(path), cwd) for path in field(given, "include", list))
            return Batch(tuple(map(Read, paths)), **common)
        return super().call(tool, given, common)

    def prompt(self, payload: Json) -> str:
        return _HOOK_CONTEXT.sub("", super().prompt(payload))

    def answer(self, payload: Json) -> tuple[str, object]:
        text, *others = questions_in(payload["tool_input"])
        answers = answers_in(field(payload, "tool_response", dict).get("llmContent"))
        return text, None if others else answers.get("0")

    def prepare(
        self, event: Event, payload: Json, site: Site, environ: Mapping[str, str]
    ) -> Event | None:
        if not isinstance(event, Write):
            return event
        path, given = event.path, payload["tool_input"]
        if payload["tool_name"] == REPLACE and given.get("old_string"):
            path = found(given["file_path"], event.cwd, environ)
        writes = tuple(evolve(event, path=spelling) for spelling in spellings(path))
        return Batch.of(event, writes)

    def conclude(
        self,
        event: Event,
        payload: Json,
        verdict: Verdict,
        site: Site,
        environ: Mapping[str, str],
    ) -> Verdict:
        verdict = mailbox.hinted(super().conclude(event, payload, verdict, site, environ))
        if not verdict or payload["hook_event_name"] != "BeforeTool":
            return verdict
        if verdict.to_agent:  # such as how a safe-lock ended
            mailbox.hold_over(site, event.session or "", verdict.to_agent)
        given, changed = payload["tool_input"], dict[str, Any]()
        match event:
            case Run() if command := _reachable(event, site):
                changed = {"command": command}
            # Gemini would search again, and might find another file than the one that was judged.
            case Batch((Write(path), *_)) if payload["tool_name"] == REPLACE:
                is_plain = os.path.lexists(os.path.join(event.cwd, given["file_path"]))
                changed = {} if is_plain or not given.get("old_string") else {"file_path": path}
        return Amended.of(verdict, given | changed) if changed else verdict

    def denial(self, verdict: Verdict) -> Json:
        return {"decision": "deny", "reason": f"{verdict.to_agent}\n{verdict.reason}".strip()}

    def hold(self, reason: str) -> Json:
        return {"decision": "deny", "reason": _OUR_VOICE + reason}

    def amendment(self, given: Json) -> Json:
        return {"tool_input": given}

    def choices(self, request: events.Request) -> Json:
        return super().choices(request) | {"type": "choice"}

    def context(self, moment: Moment | None, text: str) -> str:
        return "" if moment is Moment.BEFORE else text

    def wiring(self, site: Site, spec: Spec) -> Json:
        command, seconds = hook_command(self.name, self.project_variable), hook_timeout(spec)
        if (timeout := shutil.which("timeout") or shutil.which("gtimeout")) is None:
            raise InputError("failing closed under Gemini needs `timeout`; install coreutils")
        why = "The seedfsm hook failed or hung. The operator can run: seedfsm doctor"
        # Any status above 1 would block the operator's prompt.
        handler = {
            "name": "seedfsm",
            "type": "command",
            "command": f"{command} || exit 1",
            "timeout": 1000 * (seconds + _GRACE),
        }
        limited = f"{shlex.quote(timeout)} -k {_GRACE // 2} {seconds} {command}"
        closed = handler | {"command": f"{limited} || {{ echo '{why}' >&2; {REFUSE}; }}"}
        tools = [WRITE, REPLACE, SHELL, ASK, *tables(spec).tools]
        hooks = {
            "BeforeTool": [{"matcher": matcher([*tools, READ, READ_MANY]), "hooks": [closed]}],
            "AfterTool": [{"matcher": matcher(tools, "mcp_.*"), "hooks": [handler]}],
            **{name: [{"hooks": [handler]}] for name in self.names(*LIFECYCLE)},
        }
        return {"hooks": hooks}


def _reachable(event: Run, site: Site) -> str | None:
    """The command with the launcher's path for `seedfsm`, and with the session for `ask`."""
    if "seedfsm" not in event.command:
        return None
    from seedfsm.harnesses.mentions import Mentions, word  # the shell parser is slow to import

    if (mentions := Mentions.of(event.command)) is None:
        return None
    launcher = shlex.quote(str(site.bin / "seedfsm"))
    asking = f"{mailbox.SESSION_VARIABLE}={shlex.quote(event.session or '')} {launcher}"
    calls = mentions.calls().items()
    return mentions.replaced({n: asking if word(c, 1) == "ask" else launcher for n, c in calls})


HARNESS = Gemini()
