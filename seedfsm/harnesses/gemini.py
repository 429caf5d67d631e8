"""Gemini CLI: its hook payloads, its replies and its wiring."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from attrs import asdict, evolve

from seedfsm.coding.events import Batch, Done, Edit, Read, Run, Write
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.gemini_paths import found, named, spellings
from seedfsm.harnesses.harness import (
    FAILURE,
    Amended,
    Harness,
    Json,
    answers_in,
    field,
    hook_timeout,
    matcher,
    origin,
    pruned,
    questions_in,
)
from seedfsm.resident.command import hook_command
from seedfsm.spec.resolved import Spec

SHELL, ASK = "run_shell_command", "ask_user"
WRITE, REPLACE, READ, READ_MANY = "write_file", "replace", "read_file", "read_many_files"
REFUSE = "exit 2"  # the one failure that stops a tool
_TAKE_CONTEXT = ("SessionStart", "BeforeAgent", "AfterTool")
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

    def event(self, payload: Json) -> Event | None:
        common = origin(payload)
        tool = payload.get("tool_name")
        match field(payload, "hook_event_name", str):
            case "BeforeTool":
                given = field(payload, "tool_input", dict)
                return _before(field(payload, "tool_name", str), given, common)
            case "AfterTool" if tool == ASK:
                text, *others = questions_in(field(payload, "tool_input", dict))
                answers = answers_in(field(payload, "tool_response", dict).get("llmContent"))
                return events.Answer(text, None if others else answers.get("0"), **common)
            case "AfterTool" if tool == SHELL:
                run = _before(SHELL, field(payload, "tool_input", dict), common)
                return Done(payload["tool_input"]["command"], session=run.session, cwd=run.cwd)
            case "AfterTool":
                return Done(**common)
            case "BeforeAgent":
                prompt = _HOOK_CONTEXT.sub("", field(payload, "prompt", str))
                return events.Prompt(prompt, not prompt.startswith(_OUR_VOICE), **common)
            case "SessionStart":
                return events.SessionStart(**common)
            case "SessionEnd":
                return events.SessionEnd(**common)
            case "AfterAgent":
                return events.Stop(**common)
        return None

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
            case events.Ask() if verdict.request:
                options = [asdict(option) for option in verdict.request.options]
                form = {"type": "choice", "options": options, "multiSelect": False}
                changed = {"questions": [given["questions"][0] | form]}
            case Run() if command := _reachable(event, site):
                changed = {"command": command}
            # Gemini would search again, and might find another file than the one that was judged.
            case Batch((Write(path), *_)) if payload["tool_name"] == REPLACE:
                is_plain = os.path.lexists(os.path.join(event.cwd, given["file_path"]))
                changed = {} if is_plain or not given.get("old_string") else {"file_path": path}
        return Amended.of(verdict, given | changed) if changed else verdict

    def reply(self, payload: Json, verdict: Verdict) -> Json:
        name = payload.get("hook_event_name")
        name = name if isinstance(name, str) else "BeforeTool"
        reply: Json = {"systemMessage": verdict.to_operator}
        specific: Json = {}
        told = f"{verdict.to_agent}\n{verdict.reason}".strip()
        if name == "BeforeTool" and not verdict.allowed:
            reply |= {"decision": "deny", "reason": told}
        elif name == "AfterAgent" and not verdict.allowed and verdict.cause != FAILURE:
            reply |= {"decision": "deny", "reason": _OUR_VOICE + told}
        elif isinstance(verdict, Amended):
            specific = {"tool_input": verdict.tool_input}
        elif told and name in _TAKE_CONTEXT:
            specific = {"additionalContext": told}
        return pruned(
            reply | {"hookSpecificOutput": specific and {"hookEventName": name, **specific}}
        )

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
        others = ("BeforeAgent", "AfterAgent", "SessionStart", "SessionEnd")
        hooks = {
            "BeforeTool": [{"matcher": matcher([*tools, READ, READ_MANY]), "hooks": [closed]}],
            "AfterTool": [{"matcher": matcher(tools, "mcp_.*"), "hooks": [handler]}],
            **{name: [{"hooks": [handler]}] for name in others},
        }
        return {"hooks": hooks}


def _before(tool: str, given: Json, common: Json) -> Event:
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
    if tool == SHELL:
        directory = field(given, "dir_path", str) if given.get("dir_path") else ""
        cwd = os.path.normpath(os.path.join(cwd, directory))
        return Run(field(given, "command", str), session=common["session"], cwd=cwd)
    if tool == ASK:
        first, *others = questions_in(given)
        return events.Ask(first, bool(given.get("answers")), tuple(others), **common)
    return events.Call(tool, given, **common)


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
