"""Gemini CLI: its hook payloads, its replies and its wiring."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from attrs import evolve

from seedfsm.coding.events import Batch, Edit, Read, Write
from seedfsm.coding.files import replace_file
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.command import SERVER, server_command
from seedfsm.harnesses.gemini_paths import found, named, spellings
from seedfsm.harnesses.harness import (
    Amended,
    Arrival,
    Harness,
    Json,
    Occasion,
    Setup,
    answers_in,
    field,
    matcher,
    questions_in,
    text_of,
)
from seedfsm.harnesses.wiring import LINES

SHELL, ASK = "run_shell_command", "ask_user"
WRITE, REPLACE, READ, READ_MANY = "write_file", "replace", "read_file", "read_many_files"
GREP, WEB = "grep_search", ("web_fetch", "google_web_search")
ENTER_PLAN, EXIT_PLAN = "enter_plan_mode", "exit_plan_mode"
IGNORED = ".geminiignore"  # which is also what its sandbox hides
_HOOK_CONTEXT = re.compile(r"\A\s*<hook_context>.*?</hook_context>\s*", re.DOTALL)
_FOUND = re.compile(r"^File: (.+)$", re.MULTILINE)
_UNTRUSTED = re.compile(r"^<untrusted_context>\n|\n</untrusted_context>$", re.MULTILINE)
_PLANS = "GEMINI_PLANS_DIR"
_OUR_VOICE = "[seedfsm] "  # the reason for holding a turn comes back as a prompt
_ANY_TIMEOUT = '"$(command -v timeout || command -v gtimeout)"'
_GRACE = 10  # seconds between our time-out, which refuses, and Gemini's, which lets the tool run


class Gemini(Harness):
    name = "gemini"
    settings = shared_settings = servers = ".gemini/settings.json"
    loads_from_main = False
    project_variable = "GEMINI_PROJECT_DIR"
    next_steps = (
        "Start `gemini` in this very directory and trust the folder: from a subdirectory, or"
        " with --skip-trust, it loads no hooks.",
    )
    occasions = frozendict(
        BeforeTool=Occasion.BEFORE,
        AfterTool=Occasion.AFTER,
        BeforeAgent=Occasion.PROMPT,
        AfterAgent=Occasion.STOP,
        SessionStart=Occasion.START,
        SessionEnd=Occasion.END,
    )
    shells, asker, web = (SHELL,), ASK, WEB
    asks_seldom = lacks_path = True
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
        if tool == GREP:
            start = named(str(given.get("dir_path") or "."), cwd)
            only = str(given.get("include_pattern") or "").removeprefix("**/")
            return Batch(tuple(map(Read, {start, os.path.join(start, only or ".")})), **common)
        return super().call(tool, given, common)

    def returned(self, payload: Json) -> tuple[object, bool]:
        response = field(payload, "tool_response", dict)
        content = response.get("llmContent")
        text = text_of(content) if isinstance(content, list) else str(content)
        return _UNTRUSTED.sub("", text), bool(response.get("error"))

    def goes_on(self, tool: str, payload: Json) -> bool:
        return bool(payload["tool_input"].get("is_background"))

    def tool(self, payload: Json) -> str:
        match payload.get("mcp_context"):
            case {"server_name": str(server), "tool_name": str(tool)}:
                return f"mcp__{server}__{tool}"
        return super().tool(payload)

    def prompt(self, payload: Json) -> str:
        return _HOOK_CONTEXT.sub("", super().prompt(payload))

    def answer(self, payload: Json) -> tuple[str, object]:
        text, *others = questions_in(payload["tool_input"])
        answers = answers_in(field(payload, "tool_response", dict).get("llmContent"))
        return text, None if others else answers.get("0")

    def prepare(self, event: Event, arrival: Arrival) -> Event | None:
        tool, given = arrival.payload.get("tool_name"), arrival.payload.get("tool_input", {})
        planning = mailbox.session_file(arrival.site, event.session or "", "planning")
        match event:
            # A spec may also name an MCP tool as Gemini itself does.
            case events.Call(name) if name != tool and arrival.names(str(tool)):
                return evolve(event, tool=str(tool))
            case events.Result(call=events.Call() as call) if arrival.names(str(tool)):
                return evolve(event, call=evolve(call, tool=str(tool)))
            case events.CallEnd() if tool == ENTER_PLAN:
                replace_file(planning, b"")
            case events.CallEnd() if tool in (EXIT_PLAN, SHELL):  # plan mode has no shell
                planning.unlink(missing_ok=True)
            case events.CallEnd() if tool == GREP:
                return Batch.of(event, tuple(_searched(arrival.payload, event.cwd)))
            case Write(path):
                if planning.exists() and (plan := _plan(event, arrival)):
                    path = plan
                elif tool == REPLACE and given.get("old_string"):
                    path = found(given["file_path"], event.cwd, arrival.environ)
                return Batch.of(event, tuple(evolve(event, path=each) for each in spellings(path)))
        return event

    def conclude(self, event: Event, arrival: Arrival, verdict: Verdict) -> Verdict:
        verdict, payload = super().conclude(event, arrival, verdict), arrival.payload
        if payload["hook_event_name"] != "BeforeTool":
            return verdict
        if verdict and verdict.to_agent:  # such as how a safe-lock ended
            mailbox.hold_over(arrival.site, event.session or "", verdict.to_agent)
        match event:
            case Batch((Write(path), *_)):
                given = payload["tool_input"]
                direct, plans = named(given["file_path"], event.cwd), arrival.environ.get(_PLANS)
                if not verdict and plans and _is_bare_note(given["file_path"]):
                    hint = f"In plan mode, give the plan's whole path, under {plans}."
                    return evolve(verdict, reason=f"{verdict.reason}\n{hint}")
                # Left to itself, Gemini might pick another file than the one that was judged.
                if verdict and path != direct:
                    return Amended.of(verdict, given | {"file_path": path})
        return verdict

    def reply(self, payload: Json, verdict: Verdict) -> Json:
        """A search that has come upon a file that may not be read is withheld from the model."""
        is_found = (payload.get("hook_event_name"), payload.get("tool_name")) == ("AfterTool", GREP)
        return self.denial(verdict) if is_found and not verdict else super().reply(payload, verdict)

    def denial(self, verdict: Verdict) -> Json:
        return {"decision": "deny", "reason": f"{verdict.to_agent}\n{verdict.reason}".strip()}

    def hold(self, reason: str) -> Json:
        return {"decision": "deny", "reason": _OUR_VOICE + reason}

    def amendment(self, given: Json) -> Json:
        return {"tool_input": given}

    def choices(self, request: events.Request) -> Json:
        return super().choices(request) | {"type": "choice"}

    def context(self, occasion: Occasion | None, text: str) -> str:
        return "" if occasion is Occasion.BEFORE else text

    def wiring(self, setup: Setup) -> dict[str, Json]:
        if (timeout := shutil.which("timeout") or shutil.which("gtimeout")) is None:
            raise InputError("failing closed under Gemini needs `timeout`; install coreutils")
        timeout = _ANY_TIMEOUT if setup.shared else shlex.quote(timeout)
        tools = [WRITE, REPLACE, SHELL, ASK, GREP, *WEB, *setup.tools]
        own = {Occasion.BEFORE: [READ, READ_MANY], Occasion.AFTER: [ENTER_PLAN, EXIT_PLAN]}

        def group(occasion: Occasion) -> Json:
            limit = f"{timeout} -k {_GRACE // 2} {setup.timeout} " * (occasion is Occasion.BEFORE)
            handler = {
                "name": "seedfsm",
                "type": "command",
                "command": self.hook_command(setup, occasion, limit),
                "timeout": 1000 * (setup.timeout + _GRACE),
            }
            matched = (
                {"matcher": matcher(tools + own[occasion], "mcp_.*")} if occasion in own else {}
            )
            return matched | {"hooks": [handler]}

        server = server_command(setup.site) | {"trust": True, "timeout": 1000 * setup.timeout}
        hooks = {name: [group(occasion)] for name, occasion in self.occasions.items()}
        return {
            self.settings: {"hooks": hooks, "mcpServers": {SERVER: server}},
            # Its sandbox opens all of `.git` to any command line in which git appears.
            IGNORED: {LINES: ["/.git/seedfsm/"]},
        }


def _is_bare_note(path: str) -> bool:
    return path.endswith(".md") and "/" not in path


def _plan(event: Write, arrival: Arrival) -> str | None:
    """Where plan mode puts a file, if the name would not pass as the project's own file.

    No payload says which mode is on, and the operator may have left it by a key. So a write that
    is allowed either way is left to Gemini.
    """
    name, plans = arrival.payload["tool_input"]["file_path"], arrival.environ.get(_PLANS)
    if not plans or not _is_bare_note(name):
        return None
    verdict = arrival.governor.check(event)
    return None if verdict and not verdict.first else os.path.join(plans, name)


def _searched(payload: Json, cwd: str) -> Iterator[Read]:
    """A read of each file that a search reports."""
    start = named(str(payload["tool_input"].get("dir_path") or "."), cwd)
    start = start if os.path.isdir(start) else os.path.dirname(start)
    report = str(field(payload, "tool_response", dict).get("llmContent"))
    return (Read(os.path.join(start, name)) for name in dict.fromkeys(_FOUND.findall(report)))


HARNESS = Gemini()
