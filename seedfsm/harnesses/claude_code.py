"""Claude Code: its hook payloads, its replies and its wiring."""

import hashlib
import re
import shlex
from pathlib import Path

from attrs import evolve

from seedfsm.coding.events import DropHooks, Edit, Read, Write
from seedfsm.coding.files import replace_file
from seedfsm.coding.settings import ill_typed
from seedfsm.coding.site import Site
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox, sandbox, wiring
from seedfsm.harnesses.command import HOOK_TOOL, SERVER, hook_command, server_command
from seedfsm.harnesses.harness import (
    COMMON_OCCASIONS,
    LIFECYCLE,
    Arrival,
    Harness,
    Json,
    Occasion,
    Setup,
    field,
    questions_in,
)

ASK = "AskUserQuestion"
WRITERS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
SHELLS = ("Bash", "Monitor", "PowerShell")
READERS = {"Read": "file_path", "Grep": "path"}
WEB = ("WebFetch", "WebSearch")
SCHEDULERS = ("CronCreate", "ScheduleWakeup")
# What a hook over MCP is sent: it gets only the fields that it names.
_CALL_FIELDS = (
    "hook_event_name",
    "session_id",
    "agent_id",
    "cwd",
    "tool_name",
    "tool_input",
    "tool_use_id",
)
OVER_MCP: Json = {
    "type": "mcp_tool",
    "server": SERVER,
    "tool": HOOK_TOOL,
    "input": {name: f"${{{name}}}" for name in _CALL_FIELDS},
    "onFailure": "block",
}
_WAKEUPS = ("schedule_wakeup", "loop_wakeup")
OLDEST = (2, 1, 295)  # before it, a hook that hangs lets the call through
_SESSION_END = 60  # seconds: the client waits no longer
_MAX_CONTEXT = 9800  # characters; from 10,000 on, the model gets only a preview


class ClaudeCode(Harness):
    name = "claude-code"
    settings = ".claude/settings.local.json"
    shared_settings = ".claude/settings.json"
    servers = ".mcp.json"
    unshared = (settings,)
    hooks_over_mcp = True
    project_variable = "CLAUDE_PROJECT_DIR"
    git = 'git -C "${CLAUDE_PROJECT_DIR:-.}"'  # the hook's own directory follows the agent's `cd`
    command = hook_command(name, project_variable)
    occasions = COMMON_OCCASIONS | frozendict(
        PreSkillShellCommand=Occasion.BEFORE,
        PostToolUseFailure=Occasion.AFTER,
        ConfigChange=Occasion.SETTINGS,
    )
    shells, asker, web = SHELLS, ASK, WEB
    machine_text = re.compile(
        r"\s*<(task-notification|system-reminder|teammate-message|local-command-\w+)[ >]"
    )

    def call(self, tool: str, given: Json, common: Json) -> Event:
        if tool in WRITERS:
            return Write(field(given, WRITERS[tool], str), _content(given), **common)
        if tool == "Read" or (tool in READERS and READERS[tool] in given):
            return Read(field(given, READERS[tool], str), **common)
        if tool == "Monitor" and "command" not in given:
            return events.Call(tool, given, **common)
        return super().call(tool, given, common)

    def goes_on(self, tool: str, payload: Json) -> bool:
        response = payload.get("tool_response")
        return tool == "Monitor" or (isinstance(response, dict) and "backgroundTaskId" in response)

    def command_of(self, tool: str, command: str) -> str:
        """PowerShell is not bash, so its text is taken as an interpreter's inline code."""
        return shlex.join(["pwsh", "-Command", command]) if tool == "PowerShell" else command

    def answer(self, payload: Json) -> tuple[str, object]:
        response = field(payload, "tool_response", dict)
        text, *others = questions_in(response)
        answers = response.get("answers")
        # A dialog that timed out reports what was selected, though nobody submitted it.
        submitted = isinstance(answers, dict) and "afkTimeoutMs" not in response and not others
        return text, response["answers"].get(text) if submitted else None

    def prepare(self, event: Event, arrival: Arrival) -> Event | None:
        site, payload = arrival.site, arrival.payload
        match event:
            case events.SessionStart() if script := arrival.environ.get("CLAUDE_ENV_FILE"):
                with open(script, "a") as file:
                    file.write(f'\nexport PATH={shlex.quote(str(site.bin))}:"$PATH"\n')
            case DropHooks() if not self._drops_hooks(site, str(payload.get("file_path"))):
                return None
            # A scheduled prompt arrives with no mark, so it is known again by its text.
            case events.Call(tool, {"prompt": str(text)}) if tool in SCHEDULERS:
                replace_file(_scheduled(site, text), b"")
            case events.Prompt(text):
                is_scheduled = payload.get("source") in _WAKEUPS or _scheduled(site, text).exists()
                return evolve(event, human=False) if is_scheduled else event
        return event

    def conclude(self, event: Event, arrival: Arrival, verdict: Verdict) -> Verdict:
        verdict = super().conclude(event, arrival, verdict)
        if isinstance(event, events.SessionStart):
            notice = too_old(arrival.environ.get("AI_AGENT", ""))
            return evolve(verdict, to_operator=mailbox.joined(verdict.to_operator, notice))
        return verdict

    def context(self, occasion: Occasion | None, text: str) -> str:
        return _capped(text)

    def wiring(self, setup: Setup) -> dict[str, Json]:
        site = setup.site
        guarded = list(sandbox.guarded_paths(site, setup.spec))
        allow = [f"Bash(seedfsm {words})" for words in ("fire *", "status", "status *", "ask *")]
        # The sandbox takes "./" from where the session starts, which covers a worktree's copies.
        relative = [f"./{path}" for path in guarded]
        absolute = [*(str(site.root / path) for path in guarded), *sandbox.program_paths()]

        def settings(rules: Json, denied: list[str]) -> Json:
            return {
                "hooks": self._hooks(setup),
                "permissions": {"allow": [*allow, f"mcp__{SERVER}"], **rules},
                "enabledMcpjsonServers": [SERVER],
                "sandbox": {"filesystem": {"denyWrite": denied}},
            }

        # A rule that starts with one slash would be read from wherever the client was started.
        files = [_rule_path(site.root / name) for name in (self.shared_settings, self.settings)]
        store = _rule_path(Path(sandbox.store_path(site)))
        # The sandbox hides what may not be read, so the launcher is left out.
        shared = _rule_path(site.shared)
        secret = [f"{shared}/{name}" for name in ("state.db*", "vault/**", "worktrees/**")]
        deny = [*(f"Edit({p})" for p in [*files, f"{store}/**"]), *(f"Read({p})" for p in secret)]
        # The local file has the hooks even if they are shared: only it is loaded from a
        # subdirectory or on an older branch. The client runs two equal hooks once.
        wanted = {
            self.settings: settings(
                {"deny": deny}, [*relative, *absolute, sandbox.store_path(site)]
            ),
            self.servers: {"mcpServers": {SERVER: server_command(site)}},
        }
        if setup.shared:
            wanted[self.shared_settings] = settings({}, relative)
        return wanted

    def _hooks(self, setup: Setup) -> Json:
        def handler(occasion: Occasion) -> Json:
            command = self.hook_command(setup, occasion)
            timeout = _SESSION_END if occasion is Occasion.END else setup.timeout
            closed = {"onFailure": "block"} if occasion is Occasion.BEFORE else {}
            return {"type": "command", "command": command, "timeout": timeout, **closed}

        def group(tools: list[str], handler: Json) -> Json:
            return {"matcher": "|".join(tools), "hooks": [handler]}

        changers = [*WRITERS, *SHELLS]
        called = ["mcp__.*", *WEB, *map(re.escape, setup.tools)]
        looking = [*READERS, ASK, *SCHEDULERS, *called]
        before = [group([*changers, *looking], handler(Occasion.BEFORE))]
        if setup.over_mcp:
            # With no server these are refused, so reading and asking do not depend on it.
            call = OVER_MCP | {"timeout": setup.timeout}
            others = [tool for tool in looking if tool not in changers]
            before = [group(changers, call), group(others, handler(Occasion.BEFORE))]
        after = [*changers, "Skill", *called]
        return {
            "PreToolUse": before,
            "PreSkillShellCommand": [{"hooks": [handler(Occasion.BEFORE)]}],
            "PostToolUse": [group([*after, ASK], handler(Occasion.AFTER))],
            "PostToolUseFailure": [group(after, handler(Occasion.AFTER))],
            **{n: [{"hooks": [handler(self.occasions[n])]}] for n in self.names(*LIFECYCLE)},
        }

    def _drops_hooks(self, site: Site, changed: str) -> bool:
        if not wiring.is_installed(self, site := wiring.wired_site(self, site)):
            return False
        try:
            settings = wiring.read(Path(changed)) if changed.endswith(".json") else {}
        except InputError:
            settings = {}  # the client drops a broken file, and with it only that file's hooks
        dropped = changed.endswith(self.settings) and ill_typed(self.settings, settings)
        return bool(settings.get("disableAllHooks") or dropped or wiring.missing(self, site))


def too_old(text: str) -> str:
    """A warning, if the text holds the version of a client that cannot fail closed."""
    found = re.search(r"(\d{1,9})[.-](\d{1,9})[.-](\d{1,9})", text)
    if not found or tuple(map(int, found.groups())) >= OLDEST:
        return ""
    return (
        f"Claude Code {'.'.join(found.groups())} lets a call through if seedfsm's hook hangs."
        f" seedfsm needs {'.'.join(map(str, OLDEST))} or newer."
    )


def _scheduled(site: Site, prompt: str) -> Path:
    digest = hashlib.sha256(prompt.strip().encode(errors="replace")).hexdigest()
    return site.store / "scheduled" / digest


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
