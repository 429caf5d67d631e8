"""Claude Code: its hook payloads, its replies and its wiring."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from attrs import asdict

from seedfsm.coding.events import Done, DropHooks, Edit, Read, Run, Write
from seedfsm.coding.settings import ill_typed
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.harness import (
    FAILURE,
    Harness,
    Json,
    field,
    hook_timeout,
    origin,
    pruned,
    questions_in,
)
from seedfsm.resident.command import hook_command
from seedfsm.spec.resolved import Spec

ASK = "AskUserQuestion"
WRITERS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
SHELLS = ("Bash", "Monitor", "PowerShell")
_BEFORE = ("PreToolUse", "PreSkillShellCommand")
_LIFECYCLE = ("UserPromptSubmit", "SessionStart", "SessionEnd", "Stop", "ConfigChange")
_TAKE_CONTEXT = (
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "SessionStart",
    "UserPromptSubmit",
)
_MACHINE_TEXT = re.compile(
    r"\s*<(task-notification|system-reminder|teammate-message|local-command-\w+)[ >]"
)
_MAX_CONTEXT = 9800  # characters; from 10,000 on, the model gets only a preview


class ClaudeCode(Harness):
    name = "claude-code"
    settings = ".claude/settings.local.json"
    project_variable = "CLAUDE_PROJECT_DIR"
    command = f"exec {hook_command(name, project_variable)}"  # which saves the shell a fork

    def event(self, payload: Json) -> Event | None:
        common = origin(payload)
        match field(payload, "hook_event_name", str):
            case "PreToolUse" | "PreSkillShellCommand":
                return _before(
                    field(payload, "tool_name", str), field(payload, "tool_input", dict), common
                )
            case "PostToolUse" if payload.get("tool_name") == ASK:
                return _answer(field(payload, "tool_response", dict), common)
            case "PostToolUse" | "PostToolUseFailure":
                command = field(payload, "tool_input", dict).get("command")
                ran = payload.get("tool_name") in SHELLS and isinstance(command, str)
                return Done(command if ran else None, **common)
            case "UserPromptSubmit":
                prompt = field(payload, "prompt", str)
                return events.Prompt(prompt, human=not _MACHINE_TEXT.match(prompt), **common)
            case "SessionStart":
                return events.SessionStart(**common)
            case "SessionEnd":
                return events.SessionEnd(**common)
            case "Stop":
                return events.Stop(**common)
            case "ConfigChange":
                return DropHooks(**common)
        return None

    def prepare(
        self, event: Event, payload: Json, site: Site, environ: Mapping[str, str]
    ) -> Event | None:
        if isinstance(event, events.SessionStart) and (script := environ.get("CLAUDE_ENV_FILE")):
            with open(script, "a") as file:
                file.write(f'\nexport PATH={shlex.quote(str(site.bin))}:"$PATH"\n')
        if isinstance(event, DropHooks):
            return event if self._drops_hooks(site, str(payload.get("file_path"))) else None
        return event

    def reply(self, payload: Json, verdict: Verdict) -> Json:
        # An unreadable event may be a tool call. To any other event this refusal means nothing.
        name = payload.get("hook_event_name")
        name = name if isinstance(name, str) else "PreToolUse"
        reply: Json = {"systemMessage": verdict.to_operator}
        specific: Json = {}
        context = verdict.to_agent
        if name in _BEFORE and not verdict.allowed:
            specific = {"permissionDecision": "deny", "permissionDecisionReason": verdict.reason}
        elif name in ("Stop", "ConfigChange") and not verdict.allowed and verdict.cause != FAILURE:
            reply |= {"decision": "block", "reason": f"{context}\n{verdict.reason}".strip()}
        elif not verdict.allowed:
            context = f"{context}\n{verdict.reason}".strip()
        # Never "allow": that would skip the user's own prompt, and answer in the operator's place.
        if verdict.request:
            specific["updatedInput"] = _with_options(payload["tool_input"], verdict.request)
        if context and name in _TAKE_CONTEXT:
            specific["additionalContext"] = _capped(context)
        return pruned(
            reply | {"hookSpecificOutput": specific and {"hookEventName": name, **specific}}
        )

    def wiring(self, site: Site, spec: Spec) -> Json:
        handler = {"type": "command", "command": self.command, "timeout": hook_timeout(spec)}
        closed = handler | {"onFailure": "block"}
        changers = [*WRITERS, *SHELLS, *map(re.escape, tables(spec).tools)]
        after = [*changers, "Skill", "mcp__.*"]
        hooks = {
            "PreToolUse": [{"matcher": "|".join([*changers, "Read", ASK]), "hooks": [closed]}],
            "PreSkillShellCommand": [{"hooks": [closed]}],
            "PostToolUse": [{"matcher": "|".join([*after, ASK]), "hooks": [handler]}],
            "PostToolUseFailure": [{"matcher": "|".join(after), "hooks": [handler]}],
            # These do not fail closed: the operator's prompt is never blocked.
            **{name: [{"hooks": [handler]}] for name in _LIFECYCLE},
        }
        # A rule that starts with one slash would be read from wherever the client was started.
        files = [
            _rule_path(site.root / ".claude" / name)
            for name in ("settings.json", "settings.local.json")
        ]
        store = f"{_rule_path(site.store)}/**"
        deny = [*(f"Edit({path})" for path in [*files, store]), f"Read({store})"]
        allow = [
            "Bash(seedfsm fire *)",
            "Bash(seedfsm status)",
            "Bash(seedfsm status *)",
            "Bash(seedfsm ask *)",
        ]
        return {"hooks": hooks, "permissions": {"allow": allow, "deny": deny}}

    def _drops_hooks(self, site: Site, changed: str) -> bool:
        if not wiring.is_installed(self, site):
            return False
        try:
            settings = wiring.read(Path(changed)) if changed.endswith(".json") else {}
        except InputError:
            settings = {}  # the client drops a broken file, and with it only that file's hooks
        dropped = changed.endswith(self.settings) and ill_typed(self.settings, settings)
        return bool(settings.get("disableAllHooks") or dropped or wiring.missing(self, site))


def _before(tool: str, given: Json, common: Json) -> Event:
    if tool in WRITERS:
        return Write(field(given, WRITERS[tool], str), _content(given), **common)
    if tool == "Read":
        return Read(field(given, "file_path", str), **common)
    if tool in SHELLS and (tool != "Monitor" or "command" in given):
        return Run(field(given, "command", str), **common)
    if tool == ASK:
        first, *others = questions_in(given)
        prefilled = bool(given.get("answers") or given.get("response"))
        return events.Ask(first, prefilled, tuple(others), **common)
    return events.Call(tool, given, **common)


def _content(given: Json) -> str | Edit | None:
    match given:
        case {"content": str() as content}:
            return content
        case {"old_string": str() as old, "new_string": str() as new}:
            return Edit(old, new, given.get("replace_all") is True)
    return None


def _answer(response: Json, common: Json) -> Event:
    text, *others = questions_in(response)
    answers = response.get("answers")
    # A dialog that timed out reports what was selected, though nobody submitted it.
    submitted = isinstance(answers, dict) and "afkTimeoutMs" not in response and not others
    return events.Answer(text, response["answers"].get(text) if submitted else None, **common)


def _with_options(given: Json, request: events.Request) -> Json:
    options = [asdict(option) for option in request.options]
    return {"questions": [given["questions"][0] | {"options": options, "multiSelect": False}]}


def _capped(text: str) -> str:
    """The client counts UTF-16 units. The end is kept too, since the next moves stand there."""
    units = text.encode("utf-16-le", "replace")
    if len(units) <= 2 * _MAX_CONTEXT:
        return text
    start, end = (
        part.decode("utf-16-le", "ignore")
        for part in (units[: 2 * _MAX_CONTEXT - 5000], units[-4000:])
    )
    return f"{start}\n[…]\n{end}"


def _rule_path(path: Path) -> str:
    return "/" + re.sub(r"([*?\[\]\\])", r"\\\1", str(path))


HARNESS = ClaudeCode()
