"""How a hook's payload becomes an event, and a verdict its reply.

The three clients report the same moments of a session under different names. The mapping is here;
each client's module holds its names, its file tools and the ways in which it differs.
"""

import importlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, ClassVar

from attrs import asdict, frozen

from seedfsm.coding.events import Done, DropHooks, Run
from seedfsm.coding.site import Site
from seedfsm.coding.tables import test_timeout
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.spec.resolved import Spec

Json = dict[str, Any]

NAMES = ("claude-code", "codex", "gemini")
FAILURE = "failure"  # the cause when an event cannot be judged. It would hold a turn for ever.
SPECIFIC = "hookSpecificOutput"
_MARGIN = 120  # seconds, for waiting on the store and for git


class Moment(Enum):
    BEFORE = auto()  # a tool call
    AFTER = auto()
    PROMPT = auto()
    START = auto()  # of the session
    END = auto()
    STOP = auto()  # the agent wants to end its turn
    SETTINGS = auto()  # changed settings are about to be loaded


_PLAIN = {
    Moment.START: events.SessionStart,
    Moment.END: events.SessionEnd,
    Moment.STOP: events.Stop,
    Moment.SETTINGS: DropHooks,
}
LIFECYCLE = (Moment.PROMPT, *_PLAIN)
_TAKE_CONTEXT = (Moment.BEFORE, Moment.AFTER, Moment.PROMPT, Moment.START)
COMMON_MOMENTS = frozendict(  # as Claude Code names them, and Codex after it
    PreToolUse=Moment.BEFORE,
    PostToolUse=Moment.AFTER,
    UserPromptSubmit=Moment.PROMPT,
    SessionStart=Moment.START,
    SessionEnd=Moment.END,
    Stop=Moment.STOP,
)


@frozen(kw_only=True)
class Amended(Verdict):
    """A call that may go ahead, but with this input in place of the agent's."""

    tool_input: Json

    @classmethod
    def of(cls, verdict: Verdict, tool_input: Json) -> Amended:
        return cls(**asdict(verdict, recurse=False), tool_input=tool_input)


class Harness(ABC):
    name: ClassVar[str]
    settings: ClassVar[str]  # the file that is wired, from the project's root
    next_steps: ClassVar[tuple[str, ...]] = ()  # what is left to do after `init`
    project_variable: ClassVar[str] = ""  # where the harness says that the session began
    moments: ClassVar[Mapping[str, Moment]]  # by the name of the hook event
    shells: ClassVar[tuple[str, ...]]  # the tools that run a `command`
    asker: ClassVar[str]  # the tool that puts a question to the operator
    machine_text: ClassVar[re.Pattern[str]]  # how a prompt that no person typed begins

    def event(self, payload: Json) -> Event | None:
        """None for a payload that means nothing to the rules. Raises InputError."""
        common = self.origin(payload)
        match moment := self.moments.get(field(payload, "hook_event_name", str)):
            case Moment.BEFORE | Moment.AFTER:
                tool, given = field(payload, "tool_name", str), field(payload, "tool_input", dict)
                if moment is Moment.BEFORE:
                    return self.call(tool, given, common)
                if tool == self.asker and "tool_response" in payload:
                    return events.Answer(*self.answer(payload), **common)
                command = given.get("command") if tool in self.shells else None
                return Done(command if isinstance(command, str) else None, **common)
            case Moment.PROMPT:
                text = self.prompt(payload)
                human = not common["subagent"] and not self.machine_text.match(text)
                return events.Prompt(text, human, **common)
        return _PLAIN[moment](**common) if moment else None

    def origin(self, payload: Json) -> Json:
        """The keywords of every event: who sent it, from where, and in which call."""
        return {
            "session": field(payload, "session_id", str),
            "cwd": field(payload, "cwd", str),
            "subagent": "agent_id" in payload,
            "id": str(payload["tool_use_id"]) if "tool_use_id" in payload else None,
        }

    def call(self, tool: str, given: Json, common: Json) -> Event:
        """What a call means. Each client adds its file tools."""
        if tool in self.shells:
            return Run(field(given, "command", str), **common)
        if tool == self.asker:
            return question(given, common)
        return events.Call(tool, given, **common)

    def prompt(self, payload: Json) -> str:
        return field(payload, "prompt", str)

    @abstractmethod
    def answer(self, payload: Json) -> tuple[str, object]:
        """The question, and the label that the operator submitted for it alone, or None."""

    def reply(self, payload: Json, verdict: Verdict) -> Json:
        """Empty for "no objection". `payload` is empty if it could not be read."""
        name = payload.get("hook_event_name")
        # An unreadable event may be a tool call. To any other event this refusal means nothing.
        name = name if isinstance(name, str) else self.names(Moment.BEFORE)[0]
        moment, told = self.moments.get(name), f"{verdict.to_agent}\n{verdict.reason}".strip()
        reply: Json = {}
        if moment is Moment.BEFORE and not verdict.allowed:
            reply, told = self.denial(verdict), verdict.to_agent
        elif moment in (Moment.STOP, Moment.SETTINGS) and not verdict and verdict.cause != FAILURE:
            reply = self.hold(told)
        elif isinstance(verdict, Amended):
            reply = {SPECIFIC: self.amendment(verdict.tool_input)}
        elif verdict.request and moment is Moment.BEFORE:
            asked = payload["tool_input"]["questions"][0] | self.choices(verdict.request)
            reply = {SPECIFIC: self.amendment({"questions": [asked]})}
        context = self.context(moment, told) if moment in _TAKE_CONTEXT else ""
        specific = reply.get(SPECIFIC, {}) | pruned({"additionalContext": context})
        reply[SPECIFIC] = specific and {"hookEventName": name, **specific}
        return pruned({"systemMessage": verdict.to_operator} | reply)

    def denial(self, verdict: Verdict) -> Json:
        reason = verdict.reason
        return {SPECIFIC: {"permissionDecision": "deny", "permissionDecisionReason": reason}}

    def hold(self, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def amendment(self, given: Json) -> Json:
        # Never "allow": that would skip the user's own prompt, and answer in the operator's place.
        return {"updatedInput": given}

    def choices(self, request: events.Request) -> Json:
        return {"options": [asdict(option) for option in request.options], "multiSelect": False}

    def context(self, moment: Moment | None, text: str) -> str:
        """As much of the words for the agent as a reply at this moment can carry."""
        return text

    def names(self, *moments: Moment) -> list[str]:
        return [name for name, moment in self.moments.items() if moment in moments]

    @abstractmethod
    def wiring(self, site: Site, spec: Spec) -> Json:
        """What `init` merges into the settings."""

    def prepare(
        self, event: Event, payload: Json, site: Site, environ: Mapping[str, str]
    ) -> Event | None:
        """Complete an event from what is on disk, or drop it."""
        return event

    def is_slow(self, payload: Json) -> bool:
        """Whether `conclude` may start a process that uses the store, and wait for it."""
        return False

    def conclude(
        self,
        event: Event,
        payload: Json,
        verdict: Verdict,
        site: Site,
        environ: Mapping[str, str],
    ) -> Verdict:
        """Add to the verdict, or amend the call."""
        return mailbox.deliver(site, event, verdict)


def harness_named(name: str) -> Harness:
    module = importlib.import_module(f"seedfsm.harnesses.{name.replace('-', '_')}")
    harness: Harness = module.HARNESS
    return harness


def hook_timeout(spec: Spec) -> int:
    """In seconds. A safe-lock runs the tests, then git's hooks, each within the test time-out."""
    return 2 * test_timeout(spec) + _MARGIN


def matcher(tools: Iterable[str], *patterns: str) -> str:
    """For a harness that searches a tool's name, and does not match it whole."""
    return f"^({'|'.join([*map(re.escape, tools), *patterns])})$"


def question(given: Json, common: Json, key: str = "question") -> events.Ask:
    first, *others = questions_in(given, key)
    prefilled = bool(given.get("answers") or given.get("response"))
    return events.Ask(first, prefilled, tuple(others), **common)


def questions_in(table: Json, key: str = "question") -> list[str]:
    questions = field(table, "questions", list)
    if not questions or not all(isinstance(question, dict) for question in questions):
        raise InputError("the event's 'questions' must list at least one question")
    return [field(question, key, str) for question in questions]


def answers_in(response: object) -> Json:
    """The answers in a response that is JSON text. Any other response holds none."""
    try:
        answers = json.loads(response if isinstance(response, str) else "")["answers"]
    except ValueError, TypeError, KeyError, RecursionError:
        return {}
    return answers if isinstance(answers, dict) else {}


def field[T](table: Json, key: str, kind: type[T]) -> T:
    value = table.get(key)
    if not isinstance(value, kind):
        raise InputError(f"the event's {key!r} must be of type {kind.__name__}, not {value!r:.60}")
    return value


def pruned(reply: Json) -> Json:
    """Without the keys that say nothing."""
    return {key: value for key, value in reply.items() if value}
