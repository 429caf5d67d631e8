"""Codex CLI: its hook payloads, its replies and its wiring."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from attrs import evolve

from seedfsm.coding.events import Batch, Run, Write
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.command import hook_command
from seedfsm.harnesses.harness import (
    COMMON_MOMENTS,
    LIFECYCLE,
    Amended,
    Harness,
    Json,
    answers_in,
    field,
    hook_timeout,
    matcher,
    question,
    questions_in,
)
from seedfsm.harnesses.patch import parse_patch
from seedfsm.spec.resolved import Spec

SHELL, PATCH, ASK = "Bash", "apply_patch", "request_user_input"
ASK_LATER = "request_user_input_async"  # its answer arrives as prompt text, which proves nothing
_PATCH_PROGRAMS = (PATCH, "applypatch")
_MAX_TEXT = 1_000_000  # characters of a file that are read to learn its new text
_SESSION_END = 3  # seconds: Codex allows no more


class Codex(Harness):
    name = "codex"
    settings = ".codex/hooks.json"
    project_variable = "PWD"  # an event's `cwd` is wherever the model sends that one command
    next_steps = (
        "Start `codex` here and trust the folder, then the hooks (/hooks): until then it skips"
        " them. `seedfsm doctor` checks both.",
    )
    moments = COMMON_MOMENTS
    shells, asker = (SHELL,), ASK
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

    def prepare(
        self, event: Event, payload: Json, site: Site, environ: Mapping[str, str]
    ) -> Event | None:
        if isinstance(event, Run) and any(p in event.command for p in _PATCH_PROGRAMS):
            writes = _patched_in_shell(event, site, environ)
            return Batch.of(event, (*writes, Run(event.command)))
        return event

    def is_slow(self, payload: Json) -> bool:
        match payload:
            case {"hook_event_name": "PreToolUse", "tool_input": {"command": str(command)}}:
                return payload.get("tool_name") == SHELL and "seedfsm" in command
        return False

    def conclude(
        self,
        event: Event,
        payload: Json,
        verdict: Verdict,
        site: Site,
        environ: Mapping[str, str],
    ) -> Verdict:
        verdict = mailbox.hinted(super().conclude(event, payload, verdict, site, environ))
        tool = payload.get("tool_name")
        if verdict.request and tool == ASK_LATER:
            reason = f"{ASK_LATER} cannot carry an approval. {mailbox.filed(verdict.request)}"
            return evolve(verdict, allowed=False, reason=reason)
        relays = verdict.allowed and self.is_slow(payload)
        if relays and (command := _relayed(event, payload, site, environ)):
            return Amended.of(verdict, {"command": command})
        return verdict

    def amendment(self, given: Json) -> Json:
        # Codex takes new input only with "allow", and still applies its sandbox and prompts.
        return {"permissionDecision": "allow", "updatedInput": given}

    def choices(self, request: events.Request) -> Json:
        return {"options": super().choices(request)["options"]}

    def wiring(self, site: Site, spec: Spec) -> Json:
        command = hook_command(self.name, self.project_variable)
        closed = {"type": "command", "command": command, "timeout": hook_timeout(spec)}
        # Status 2, which a missing script gives, would block the operator's prompt.
        handler = closed | {"command": f"{command} || exit 1"}
        tools = [SHELL, PATCH, ASK, *tables(spec).tools]
        hooks = {
            "PreToolUse": [
                {
                    "matcher": matcher([*tools, ASK_LATER]),
                    "hooks": [closed | {"onFailure": "block"}],
                }
            ],
            "PostToolUse": [{"matcher": matcher(tools, "mcp__.*"), "hooks": [handler]}],
            **{n: [{"hooks": [handler]}] for n in self.names(*LIFECYCLE)},
            "SessionEnd": [{"hooks": [handler | {"timeout": _SESSION_END}]}],
        }
        return {"hooks": hooks}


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
    from seedfsm.coding.shell.scanner import parse
    from seedfsm.coding.shell.syntax import UNTOLD
    from seedfsm.harnesses.calls import invocations  # the shell parser is slow to import

    tree = parse(event.command)
    for call in invocations(tree, _PATCH_PROGRAMS.__contains__, event.cwd, site, environ):
        patch = call.arguments[0] if call.arguments else call.stdin or UNTOLD
        writes = [] if patch == UNTOLD else list(_writes(patch, call.cwd))
        if not writes or any(UNTOLD in write.path for write in writes):
            raise InputError("the files of this patch cannot be told; use the apply_patch tool")
        yield from writes


def _relayed(event: Event, payload: Json, site: Site, environ: Mapping[str, str]) -> str | None:
    from seedfsm.harnesses.mentions import Mentions
    from seedfsm.harnesses.relay import Relay

    if (mentions := Mentions.of(payload["tool_input"]["command"])) is None:
        return None
    key = f"{event.session} {payload.get('turn_id')} {event.id or os.urandom(8).hex()}"
    launchers = dict.fromkeys(mentions.calls(), shlex.quote(str(site.bin / "seedfsm")))
    return mentions.replaced(launchers | Relay(site, event, key, environ).receipts(mentions))


HARNESS = Codex()
