"""The agent's moves as plain typed functions, which any framework can wrap as tools."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

from seedfsm.core.text import word
from seedfsm.engine.arguments import takes_argument
from seedfsm.engine.events import Ask, Event, Fire, Verdict
from seedfsm.errors import InputError
from seedfsm.spec.resolved import EventType, Spec

ASK = "ask_operator"
FIRE = "fire_"
_NOTE = str | None  # an argument that may be left out
_NO_PREFIX = f"Nothing was asked. The question must start with a prefix that {ASK} lists."
_WAITING = "The question waits for the operator. Nothing is granted until they answer."


def functions(spec: Spec, send: Callable[[Event], str]) -> list[Callable[..., str]]:
    """`send` is given the event of each call, and returns what the model is to read."""
    made = []
    for name in spec.document.triggers.agent:
        event = spec.events[name]
        summary = f"Make the move {name}{f': {event.description}' * bool(event.description)}."
        made.append(_function(FIRE + name, summary, _parameters(spec, event), send))
    if spec.document.questions:
        made.append(_function(ASK, _how_to_ask(spec), {"question": str}, send))
    return made


def event_of(tool: str, arguments: Mapping[str, object]) -> Ask | Fire:
    """What a call of one of these functions means."""
    if not isinstance(arguments, Mapping):
        raise InputError(f"the arguments of {tool} must be a mapping, by name")
    if tool == ASK:
        if not isinstance(question := arguments.get("question"), str):
            raise InputError(f"the argument 'question' of {ASK} must be text")
        return Ask(question, moves="tools")
    if len(arguments) > 1:
        raise InputError(f"{tool} takes one argument at most, and was given {len(arguments)}")
    value = next(iter(arguments.values()), None)
    return Fire(tool.removeprefix(FIRE), None if value is None else word(value), moves="tools")


def report(event: Event, verdict: Verdict, briefing: Callable[[], str]) -> str:
    """What the model reads after a move: a refusal, or where things now stand."""
    if not verdict:
        last = verdict.reason
    elif isinstance(event, Ask):
        last = _WAITING if verdict.request else _NO_PREFIX
    else:
        last = briefing()
    return f"{verdict.to_agent}\n{last}".strip()


def _function(
    name: str, docstring: str, parameters: Mapping[str, Any], send: Callable[[Event], str]
) -> Callable[..., str]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [
            inspect.Parameter(
                key,
                kind,
                annotation=type_,
                default=None if type_ == _NOTE else inspect.Parameter.empty,
            )
            for key, type_ in parameters.items()
        ],
        return_annotation=str,
    )

    def function(*values: object, **named: object) -> str:
        return send(event_of(name, signature.bind(*values, **named).arguments))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = docstring
    function.__annotations__ = {**parameters, "return": str}
    function.__dict__["__signature__"] = signature
    return function


def _parameters(spec: Spec, event: EventType) -> dict[str, Any]:
    if event.arg is None:
        return {"job_id": str} if takes_argument(event) else {}
    if event.optional:
        return {event.arg: _NOTE}
    type_ = spec.facts[event.arg]
    if type_.choices:
        return {event.arg: Literal[tuple(type_.choices)]}
    return {event.arg: {"bool": bool, "count": int, "int": int}.get(type_.kind, str)}


def _how_to_ask(spec: Spec) -> str:
    lines = [
        "Ask the operator for what only they can grant. Start the question with one of these"
        " lines, and give your reasons below it.",
        "",
    ]
    for name, question in spec.document.questions.items():
        named = "".join(f" <{key}>" for key in _parameters(spec, spec.events[name]))
        floor = f" ({question.min_words}+ words)" if question.min_words else ""
        lines.append(f"- `{question.prefix}{named}`{floor} to {question.description or name}")
    return "\n".join(lines)
