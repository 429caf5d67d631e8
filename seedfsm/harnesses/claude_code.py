"""Claude Code: its hook payloads, its replies and its wiring."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from seedfsm.coding.events import DropHooks, Edit, Read, Write
from seedfsm.coding.settings import ill_typed
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.events import Event
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.command import hook_command
from seedfsm.harnesses.harness import (
    COMMON_MOMENTS,
    LIFECYCLE,
    Harness,
    Json,
    Moment,
    field,
    hook_timeout,
    questions_in,
)
from seedfsm.spec.resolved import Spec

ASK = "AskUserQuestion"
WRITERS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
SHELLS = ("Bash", "Monitor", "PowerShell")
_MAX_CONTEXT = 9800  # characters; from 10,000 on, the model gets only a preview


class ClaudeCode(Harness):
    name = "claude-code"
    settings = ".claude/settings.local.json"
    project_variable = "CLAUDE_PROJECT_DIR"
    command = f"exec {hook_command(name, project_variable)}"  # which saves the shell a fork
    moments = COMMON_MOMENTS | frozendict(
        PreSkillShellCommand=Moment.BEFORE,
        PostToolUseFailure=Moment.AFTER,
        ConfigChange=Moment.SETTINGS,
    )
    shells, asker = SHELLS, ASK
    machine_text = re.compile(
        r"\s*<(task-notification|system-reminder|teammate-message|local-command-\w+)[ >]"
    )

    def call(self, tool: str, given: Json, common: Json) -> Event:
        if tool in WRITERS:
            return Write(field(given, WRITERS[tool], str), _content(given), **common)
        if tool == "Read":
            return Read(field(given, "file_path", str), **common)
        if tool == "Monitor" and "command" not in given:
            return events.Call(tool, given, **common)
        return super().call(tool, given, common)

    def answer(self, payload: Json) -> tuple[str, object]:
        response = field(payload, "tool_response", dict)
        text, *others = questions_in(response)
        answers = response.get("answers")
        # A dialog that timed out reports what was selected, though nobody submitted it.
        submitted = isinstance(answers, dict) and "afkTimeoutMs" not in response and not others
        return text, response["answers"].get(text) if submitted else None

    def prepare(
        self, event: Event, payload: Json, site: Site, environ: Mapping[str, str]
    ) -> Event | None:
        if isinstance(event, events.SessionStart) and (script := environ.get("CLAUDE_ENV_FILE")):
            with open(script, "a") as file:
                file.write(f'\nexport PATH={shlex.quote(str(site.bin))}:"$PATH"\n')
        if isinstance(event, DropHooks):
            return event if self._drops_hooks(site, str(payload.get("file_path"))) else None
        return event

    def context(self, moment: Moment | None, text: str) -> str:
        return _capped(text)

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
            **{name: [{"hooks": [handler]}] for name in self.names(*LIFECYCLE)},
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


def _content(given: Json) -> str | Edit | None:
    match given:
        case {"content": str() as content}:
            return content
        case {"old_string": str() as old, "new_string": str() as new}:
            return Edit(old, new, given.get("replace_all") is True)
    return None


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
