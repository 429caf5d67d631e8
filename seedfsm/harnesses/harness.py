"""What an adapter for a command-line harness provides."""

import importlib
import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from attrs import asdict, frozen

from seedfsm.coding.site import Site
from seedfsm.coding.tables import test_timeout
from seedfsm.engine.events import Event, Verdict
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox
from seedfsm.spec.resolved import Spec

Json = dict[str, Any]

NAMES = ("claude-code", "codex", "gemini")
# -E and -P keep the environment and the current directory from slipping in another seedfsm.
PROGRAM = (sys.executable, "-E", "-P", "-m", "seedfsm")
FAILURE = "failure"  # the cause when an event cannot be judged. It would hold a turn for ever.
_MARGIN = 120  # seconds, for waiting on the store and for git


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

    @abstractmethod
    def event(self, payload: Json) -> Event | None:
        """None for a payload that means nothing to the rules. Raises InputError."""

    @abstractmethod
    def reply(self, payload: Json, verdict: Verdict) -> Json:
        """Empty for "no objection". `payload` is empty if it could not be read."""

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


def origin(payload: Json) -> Json:
    """The keywords of every event: who sent it, from where, and in which call."""
    return {
        "session": field(payload, "session_id", str),
        "cwd": field(payload, "cwd", str),
        "subagent": "agent_id" in payload,
        "id": str(payload["tool_use_id"]) if "tool_use_id" in payload else None,
    }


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
