"""Codex CLI: its hook payloads, its replies and its wiring."""

import os
import re
from collections.abc import Iterator, Mapping

from attrs import evolve

from seedfsm.coding.events import Batch, Run, Write
from seedfsm.coding.site import Site
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.command import SERVER, server_command
from seedfsm.harnesses.harness import (
    COMMON_OCCASIONS,
    Arrival,
    Harness,
    Json,
    Occasion,
    Setup,
    answers_in,
    field,
    matcher,
    question,
    questions_in,
)
from seedfsm.harnesses.patch import parse_patch
lazy from seedfsm.coding.shell import scanner, syntax
lazy from seedfsm.harnesses.calls import invocations

SHELL, PATCH, ASK = "Bash", "apply_patch", "request_user_input"
ASK_LATER = "request_user_input_async"  # its answer arrives as prompt text, which proves nothing
_PATCH_PROGRAMS = (PATCH, "applypatch")
_MAX_TEXT = 1_000_000  # characters of a file that are read to learn its new text
# Codex starts a server with almost no environment. A close needs these for its tests and commit.
_PASSED_ON = (
    "CODEX_HOME",
    "SEEDFSM_RESIDENT",
    "VIRTUAL_ENV",
    "XDG_CONFIG_HOME",
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "GPG_TTY",
)
_SERVER_START = 60  # seconds
_AT_AN_END = 3  # seconds: Codex allows no more


class Codex(Harness):
    name = "codex"
    settings = shared_settings = ".codex/hooks.json"
    servers = ".codex/config.toml"
    project_variable = "PWD"  # an event's `cwd` is wherever the model sends that one command
    next_steps = (
        "Start `codex` here and trust the folder, then the hooks (/hooks): until then it skips"
        " them. `seedfsm doctor` checks both.",
    )
    occasions = COMMON_OCCASIONS
    shells, asker = (SHELL,), ASK
    asks_seldom = lacks_path = True
    machine_text = re.compile(
        r"\s*<(send_user_message_question_reply>|subagent_notification>|hook_prompt)"
    )

    def call(self, tool: str, given: Json, common: Json) -> Event:
        if tool == PATCH:
            return Batch(tuple(_writes(field(given, "command", str), common["cwd"])), **common)
        if tool == ASK_LATER:
            return question(given, common, "title")
        return super().call(tool, given, common)

    def answer(self, payload: Json) -> tuple[str, object]:
        text, *others = questions_in(payload["tool_input"])
        # A label that comes with a note is an answer with conditions, which is no approval.
        match list(answers_in(payload["tool_response"]).values()):
            case [{"answers": [label]}] if not others:
                return text, label
        return text, None

    def prepare(self, event: Event, arrival: Arrival) -> Event | None:
        if isinstance(event, Run) and any(p in event.command for p in _PATCH_PROGRAMS):
            writes = _patched_in_shell(event, arrival.site, arrival.environ)
            return Batch.of(event, (*writes, Run(event.command)))
        return event

    def conclude(self, event: Event, arrival: Arrival, verdict: Verdict) -> Verdict:
        verdict = super().conclude(event, arrival, verdict)
        if verdict.request and arrival.payload.get("tool_name") == ASK_LATER:
            filed = mailbox.filed(verdict.request, arrival.served)
            reason = f"{ASK_LATER} cannot carry an approval. {filed}"
            return evolve(verdict, allowed=False, reason=reason)
        return verdict

    def amendment(self, given: Json) -> Json:
        # Codex takes new input only with "allow", and still applies its sandbox and prompts.
        return {"permissionDecision": "allow", "updatedInput": given}

    def choices(self, request: events.Request) -> Json:
        return {"options": super().choices(request)["options"]}

    def wiring(self, setup: Setup) -> dict[str, Json]:
        def group(occasion: Occasion) -> Json:
            timeout = (
                _AT_AN_END if occasion in (Occasion.END, Occasion.INTERRUPT) else setup.timeout
            )
            command = self.hook_command(setup, occasion)
            handler = {"type": "command", "command": command, "timeout": timeout}
            tools = [SHELL, PATCH, ASK, *setup.tools]
            if occasion is Occasion.BEFORE:
                closed = handler | {"onFailure": "block"}
                return {"matcher": matcher([*tools, ASK_LATER], "mcp__.*"), "hooks": [closed]}
            matched = {"matcher": matcher(tools, "mcp__.*")} if occasion is Occasion.AFTER else {}
            return matched | {"hooks": [handler]}

        server = server_command(setup.site) | {
            "tool_timeout_sec": setup.timeout,
            "startup_timeout_sec": _SERVER_START,
            "default_tools_approval_mode": "approve",
            "env_vars": list(_PASSED_ON),
        }
        return {
            self.settings: {
                "hooks": {n: [group(occasion)] for n, occasion in self.occasions.items()}
            },
            self.servers: {"mcp_servers": {SERVER: server}},
        }


def _writes(patch: str, cwd: str) -> Iterator[Write]:
    def placed(path: str) -> str:
        """Codex takes `..` by name, before any link, and gives `~` no meaning."""
        return os.path.normpath(os.path.join(cwd, path))

    for change in parse_patch(patch):
        before = _text(placed(change.source)) if change.source else ""
        yield Write(placed(change.path), change.result(before))


def _text(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_TEXT)


def _patched_in_shell(event: Run, site: Site, environ: Mapping[str, str]) -> Iterator[Write]:
    """Codex reports only the plainest of these as patches. The rest run as a program."""
    tree = scanner.parse(event.command)
    for call in invocations(tree, _PATCH_PROGRAMS.__contains__, event.cwd, site, environ):
        patch = call.arguments[0] if call.arguments else call.stdin or syntax.UNTOLD
        writes = [] if patch == syntax.UNTOLD else list(_writes(patch, call.cwd))
        if not writes or any(syntax.UNTOLD in write.path for write in writes):
            raise InputError("the files of this patch cannot be told; use the apply_patch tool")
        yield from writes


HARNESS = Codex()
