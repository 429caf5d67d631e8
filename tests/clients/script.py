"""What a script yields, what it gets back, and the player that steps through it."""

import json
import os
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Call:
    """A tool call by the model."""

    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class User:
    """The operator's next prompt. Only `run_claude` takes one, once a turn has ended."""

    text: str


@dataclass(frozen=True)
class Prompt:
    """A call that the client put to the operator, as the operator saw it."""

    tool: str
    input: dict[str, Any]

    @property
    def options(self) -> dict[str, list[str]]:
        """The labels on offer, by question."""
        return {
            question["question"]: [option["label"] for option in question["options"]]
            for question in self.input.get("questions", [])
        }


@dataclass(frozen=True)
class Result:
    """What the client sent the model after its last move."""

    text: str = ""
    is_error: bool = False
    context: str = ""  # Everything but the tool's output: hook context, a Stop reason, a prompt.
    prompts: tuple[Prompt, ...] = ()


@dataclass
class Session:
    """The record of one run."""

    opening: str = ""  # What the model was sent first, with any context from a session's start.
    tools: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # What hooks told the operator.
    messages: list[Any] = field(default_factory=list)  # The Agent SDK's whole stream.
    stdout: str = ""
    stderr: str = ""


Move = Call | User | str
Script = Callable[[], Generator[Move, Result | None]]


def tool(name: str, /, **arguments: Any) -> Call:
    """A call of the named tool. Paths may be given as they are."""
    return Call(name, json.loads(json.dumps(arguments, default=os.fspath)))


class Player:
    """Steps a script from the server's threads, and keeps its failure for the test's thread."""

    def __init__(self, script: Script) -> None:
        self.session = Session()
        self._moves = script()
        self._last: Move | None = None
        self._finished = False
        self._failure: BaseException | None = None
        self._prompts_reported = 0
        self._lock = threading.Lock()

    def reply(self, result: Result, tools: list[str]) -> Call | str:
        """The model's next move. Once the script is over, that is always to end the turn."""
        with self._lock:
            if self._last is None and not self._finished:
                self.session.opening, self.session.tools = result.context, tools
                move = self._advance(None)
            else:
                prompts = tuple(self.session.prompts[self._prompts_reported :])
                self._prompts_reported += len(prompts)
                self.session.results.append(replace(result, prompts=prompts))
                move = self._advance(self.session.results[-1])
            if isinstance(move, User):
                self.fail(AssertionError(f"{move} came before the turn had ended"))
            return move if isinstance(move, Call | str) else "Done."

    def turn_ended(self) -> Move | None:
        """Tell the script that the client let the model stop, and return what it does next."""
        with self._lock:
            if not self._finished and not isinstance(self._last, str):
                self.fail(AssertionError(f"the client stopped early, at {self._last or 'launch'}"))
            return self._advance(None)

    def fail(self, failure: BaseException) -> None:
        self._finished = True
        self._failure = self._failure or failure

    def finish(self) -> Session:
        """Return the record, or raise what went wrong first."""
        if (move := self.turn_ended()) is not None:
            self.fail(AssertionError(f"the client had stopped when the script yielded {move!r}"))
        if self._failure is not None:
            if output := self.session.stdout + self.session.stderr:
                self._failure.add_note(f"The client's output ended:\n{output[-2000:]}")
            raise self._failure
        return self.session

    def _advance(self, result: Result | None) -> Move | None:
        if self._finished:
            return None
        try:
            self._last = self._moves.send(result)
        except StopIteration:
            self._finished = True
        except BaseException as failure:  # pytest.fail and pytest.skip are not Exceptions.
            self.fail(failure)
        else:
            if isinstance(self._last, Move):
                return self._last
            self.fail(TypeError(f"a script cannot yield {self._last!r}"))
        return None
