"""How a hook's payload becomes an event, and a verdict its reply.

The three clients report the same occasions of a session under different names. The mapping is here;
each client's module holds its names, its file tools and the ways in which it differs.
"""

import contextlib
import functools
import importlib
import json
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, ClassVar

from attrs import asdict, evolve, frozen

from seedfsm.coding.events import Done, DropHooks, Run
from seedfsm.coding.site import Site
from seedfsm.coding.tables import tables, test_timeout
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
from seedfsm.harnesses import command, mailbox
from seedfsm.spec.resolved import Spec

Json = dict[str, Any]

NAMES = ("claude-code", "codex", "gemini")
FAILURE = "failure"  # the cause when an event cannot be judged. It would hold a turn for ever.
SPECIFIC = "hookSpecificOutput"
REFUSE = "exit 2"
_REFUSAL = (
    "{ echo 'The seedfsm hook failed or hung. The operator can run: seedfsm doctor' >&2;"
    f" {REFUSE}; }}"
)
_ABSENT = f"echo {shlex.quote(json.dumps({'systemMessage': command.NOT_INSTALLED}))}"
_RUNS_SEEDFSM = re.compile(r"(?<![\w./-])seedfsm\s+(fire|status|ask|log|doctor)\b")
_WRAPPED = re.compile(r'\s*\{\s*"result"')
_MARGIN = 120  # seconds, for waiting on the store and for git


class Occasion(Enum):
    BEFORE = auto()  # a tool call
    AFTER = auto()
    PROMPT = auto()
    START = auto()  # of the session
    END = auto()
    STOP = auto()  # the agent wants to end its turn
    INTERRUPT = auto()  # the operator cuts the turn short
    SETTINGS = auto()  # changed settings are about to be loaded


_PLAIN: Mapping[Occasion, Callable[..., Event]] = {
    Occasion.START: events.SessionStart,
    Occasion.END: events.SessionEnd,
    Occasion.STOP: events.Stop,
    Occasion.INTERRUPT: functools.partial(Done, interrupted=True),
    Occasion.SETTINGS: DropHooks,
}
LIFECYCLE = (Occasion.PROMPT, *_PLAIN)
_TAKE_CONTEXT = (Occasion.BEFORE, Occasion.AFTER, Occasion.PROMPT, Occasion.START)
COMMON_OCCASIONS = frozendict(  # as Claude Code names them, and Codex after it
    PreToolUse=Occasion.BEFORE,
    PostToolUse=Occasion.AFTER,
    UserPromptSubmit=Occasion.PROMPT,
    SessionStart=Occasion.START,
    SessionEnd=Occasion.END,
    Stop=Occasion.STOP,
    Interrupt=Occasion.INTERRUPT,
)


@frozen(kw_only=True)
class Amended(Verdict):
    """A call that may go ahead, but with this input in place of the agent's."""

    tool_input: Json

    @classmethod
    def of(cls, verdict: Verdict, tool_input: Json) -> Amended:
        return cls(**asdict(verdict, recurse=False), tool_input=tool_input)


@frozen
class Arrival:
    """A payload, with the project that it is about."""

    payload: Json
    site: Site
    environ: Mapping[str, str]
    governor: Governor
    served: bool  # the MCP server is running

    def names(self, tool: str) -> bool:
        """Whether the spec says anything of this very tool."""
        spec = self.governor.spec
        return f"call.{tool}" in spec.events or tool in tables(spec).tools


@frozen
class Setup:
    """What a harness is wired for."""

    site: Site
    spec: Spec
    shared: bool = False  # the settings are to be committed
    over_mcp: bool = False  # the hook before a call goes to the MCP server

    @property
    def timeout(self) -> int:
        return hook_timeout(self.spec)

    @property
    def tools(self) -> list[str]:
        """Those that the spec names, but for the MCP tools that a pattern takes anyway."""
        called = (
            name.partition(".")[2] for name, e in self.spec.events.items() if e.kind == "call"
        )
        named = (name for name in called if name != "other" and not name.startswith("mcp__"))
        return list(dict.fromkeys([*tables(self.spec).tools, *named]))


class Harness(ABC):
    name: ClassVar[str]
    settings: ClassVar[str]  # the file that holds the hooks, from the project's root
    shared_settings: ClassVar[str]  # the one that holds them for a team
    servers: ClassVar[str]  # the one that lists MCP servers
    unshared: ClassVar[tuple[str, ...]] = ()  # the wired files that are never committed
    loads_from_main: ClassVar[bool] = True  # a linked worktree gets the main checkout's hooks
    hooks_over_mcp: ClassVar[bool] = False
    next_steps: ClassVar[tuple[str, ...]] = ()  # what is left to do after `init`
    project_variable: ClassVar[str] = ""  # where the harness says that the session began
    git: ClassVar[str] = "git"  # the command that finds the project's repository from a hook
    occasions: ClassVar[Mapping[str, Occasion]]  # by the name of the hook event
    shells: ClassVar[tuple[str, ...]]  # the tools that run a `command`
    asker: ClassVar[str]  # the tool that puts a question to the operator
    asks_seldom: ClassVar[bool] = False  # the agent often lacks that tool
    lacks_path: ClassVar[bool] = False  # a hook cannot add to the PATH of the agent's shell
    web: ClassVar[tuple[str, ...]] = ()  # the tools that reach the web
    machine_text: ClassVar[re.Pattern[str]]  # how a prompt that no person typed begins

    def event(self, payload: Json) -> Event | None:
        """None for a payload that means nothing to the rules. Raises InputError."""
        common = self.origin(payload)
        match occasion := self.occasions.get(field(payload, "hook_event_name", str)):
            case Occasion.BEFORE | Occasion.AFTER:
                tool, given = self.tool(payload), field(payload, "tool_input", dict)
                if occasion is Occasion.BEFORE:
                    return self.call(tool, given, common)
                if tool == self.asker and "tool_response" in payload:
                    return events.Answer(*self.answer(payload), **common)
                return self.end(tool, given, payload, common)
            case Occasion.STOP if isinstance(tasks := payload.get("background_tasks"), list):
                return events.Stop(bool(tasks), **common)
            case Occasion.PROMPT:
                text = self.prompt(payload)
                human = not common["subagent"] and not self.machine_text.match(text)
                return events.Prompt(text, human, **common)
        return _PLAIN[occasion](**common) if occasion else None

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
            return Run(self.command_of(tool, field(given, "command", str)), **common)
        if tool == self.asker:
            return question(given, common)
        return events.Call(tool, given, **common)

    def end(self, tool: str, given: Json, payload: Json, common: Json) -> Event:
        """What the end of a call means."""
        if self.reaches_out(tool):
            return self.result(tool, payload, common)
        if tool not in self.shells or not isinstance(text := given.get("command"), str):
            return Done(**common)
        return Done(self.command_of(tool, text), background=self.goes_on(tool, payload), **common)

    def reaches_out(self, tool: str) -> bool:
        """MCP and web tools always go to the tables of calls. Others do if the spec names them."""
        return tool.startswith("mcp__") or tool in self.web

    def result(self, tool: str, payload: Json, common: Json) -> events.Result:
        value, failed = self.returned(payload)
        call = events.Call(tool, payload["tool_input"], **common)
        return events.Result(_unwrapped(value), failed=failed, call=call, **common)

    def returned(self, payload: Json) -> tuple[object, bool]:
        """What a tool gave, and whether it failed. Of MCP's wrapping, only the content is kept."""
        match response := payload.get("tool_response"):
            case None:
                return payload.get("error"), True
            case {"content": list(blocks)}:
                value = response.get("structuredContent") or text_of(blocks)
                return value, response.get("isError") is True
            case list(blocks):
                return text_of(blocks), False
        return response, False

    def goes_on(self, tool: str, payload: Json) -> bool:
        """Whether a command is left running when its call ends."""
        return False

    def command_of(self, tool: str, command: str) -> str:
        return command

    def tool(self, payload: Json) -> str:
        """An MCP tool is named `mcp__SERVER__TOOL` whatever the client, so one spec serves all."""
        return field(payload, "tool_name", str)

    def prompt(self, payload: Json) -> str:
        return field(payload, "prompt", str)

    @abstractmethod
    def answer(self, payload: Json) -> tuple[str, object]:
        """The question, and the label that the operator submitted for it alone, or None."""

    def reply(self, payload: Json, verdict: Verdict) -> Json:
        """Empty for "no objection". `payload` is empty if it could not be read."""
        name = payload.get("hook_event_name")
        # An unreadable event may be a tool call. To any other event this refusal means nothing.
        name = name if isinstance(name, str) else self.names(Occasion.BEFORE)[0]
        occasion, told = self.occasions.get(name), f"{verdict.to_agent}\n{verdict.reason}".strip()
        reply: Json = {}
        if occasion is Occasion.BEFORE and not verdict.allowed:
            reply, told = self.denial(verdict), verdict.to_agent
        elif (
            occasion in (Occasion.STOP, Occasion.SETTINGS)
            and not verdict
            and verdict.cause != FAILURE
        ):
            reply = self.hold(told)
        elif isinstance(verdict, Amended):
            reply = {SPECIFIC: self.amendment(verdict.tool_input)}
        elif verdict.request and occasion is Occasion.BEFORE:
            asked = payload["tool_input"]["questions"][0] | self.choices(verdict.request)
            reply = {SPECIFIC: self.amendment({"questions": [asked]})}
        context = self.context(occasion, told) if occasion in _TAKE_CONTEXT else ""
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

    def context(self, occasion: Occasion | None, text: str) -> str:
        """As much of the words for the agent as a reply on this occasion can carry."""
        return text

    def names(self, *occasions: Occasion) -> list[str]:
        return [name for name, occasion in self.occasions.items() if occasion in occasions]

    @abstractmethod
    def wiring(self, setup: Setup) -> dict[str, Json]:
        """What `init` merges into each file."""

    def hook_command(self, setup: Setup, occasion: Occasion, wrapper: str = "") -> str:
        """A failure before a call exits with 2, which refuses it in every client and version.

        On any other occasion it exits with 1, since 2 would block the operator's prompt.
        """
        plain = wrapper + command.hook_command(self.name, self.project_variable)
        if setup.shared:
            absent = {
                Occasion.BEFORE: f"echo {shlex.quote(command.NOT_INSTALLED)} >&2; exit 2",
                Occasion.START: _ABSENT,
                Occasion.PROMPT: _ABSENT,
            }.get(occasion, "true")
            plain = command.shared_hook_command(setup.site, self.name, self.git, wrapper, absent)
        return f"{plain} || {_REFUSAL if occasion is Occasion.BEFORE else 'exit 1'}"

    def prepare(self, event: Event, arrival: Arrival) -> Event | None:
        """Complete an event from what is on disk, or drop it."""
        return event

    def conclude(self, event: Event, arrival: Arrival, verdict: Verdict) -> Verdict:
        """Add to the verdict, or amend the call."""
        verdict = mailbox.deliver(arrival.site, event, verdict)
        if isinstance(event, events.SessionStart):
            hint = mailbox.how_to_ask(arrival.served)
            return evolve(verdict, to_agent=mailbox.joined(verdict.to_agent, hint))
        if (request := verdict.request) and not verdict:  # a call that waits for approval
            told = f"seedfsm: a call waits for your approval. Run `seedfsm approve {request.id}`."
            return evolve(
                verdict,
                reason=f"{verdict.reason}\n{mailbox.filed(request, arrival.served)}",
                to_operator=mailbox.joined(verdict.to_operator, told),
            )
        if self.asks_seldom and "- ask `" in verdict.reason:
            return evolve(verdict, reason=f"{verdict.reason}\n{mailbox.how_to_ask(arrival.served)}")
        if self.lacks_path and verdict and arrival.payload.get("tool_name") in self.shells:
            return _with_launcher(event, arrival, verdict)
        return verdict


def _with_launcher(event: Event, arrival: Arrival, verdict: Verdict) -> Verdict:
    """A command that runs `seedfsm` gets it on its PATH, and learns its session."""
    given = arrival.payload["tool_input"]
    if not (isinstance(event, events.Act) and _RUNS_SEEDFSM.search(given["command"])):
        return verdict
    path, session = shlex.quote(str(arrival.site.bin)), shlex.quote(event.session or "")
    exports = f'export PATH={path}:"$PATH" {mailbox.SESSION_VARIABLE}={session}'
    return Amended.of(verdict, given | {"command": f"{exports}; {given['command']}"})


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


def _unwrapped(value: object) -> object:
    """MCP's SDKs put a result that is no object under `result`, and only some clients show that."""
    decoded = value
    if isinstance(value, str) and _WRAPPED.match(value):
        with contextlib.suppress(ValueError, RecursionError):
            decoded = json.loads(value)
    match decoded:
        case {"result": inner, **others} if not others:
            return inner
    return value


def text_of(blocks: list[Any]) -> str:
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return "\n".join(text for text in texts if isinstance(text, str))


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
