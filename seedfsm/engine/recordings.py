"""Reading recorded conversations: one `{"id", "messages"}` a line, in OpenAI's chat format."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import IO, Any

from attrs import frozen

from seedfsm.core.values import DataError, decode
from seedfsm.errors import InputError

MAX_LINE = 100_000_000  # bytes
_IGNORED = ("system", "developer")


@frozen(eq=False)
class RecordedCall:
    """`arguments` is None if the model wrote something other than a JSON object."""

    id: str
    tool: str
    arguments: dict[str, Any] | None


@frozen
class RecordedResult:
    call: RecordedCall
    value: object
    failed: bool


@frozen
class Recording:
    """A conversation. A piece of text among its `events` is a prompt from the user."""

    line: int
    id: str | int
    events: tuple[str | RecordedCall | RecordedResult, ...]


def recordings(file: IO[bytes]) -> Iterator[Recording]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), b""), 1):
        try:
            if len(line) > MAX_LINE:
                raise InputError(f"it is longer than {MAX_LINE:,} bytes")
            if text := line.decode("utf-8-sig").strip():
                run = json.loads(text)
                events = tuple(_events(_field(run, "messages", list)))
                yield Recording(number, _field(run, "id", str, int), events)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", error)
            raise InputError(f"line {number}: it is not JSON in UTF-8 ({cause})") from None
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None


def _events(messages: list[Any]) -> Iterator[str | RecordedCall | RecordedResult]:
    # Some models use an id again, even within one message, and results come in the calls' order.
    unanswered: dict[str, deque[RecordedCall]] = defaultdict(deque)
    for number, message in enumerate(messages, 1):
        try:
            role = _field(message, "role", str)
            if role == "user":
                yield _text(_field(message, "content", str, list, type(None)))
            elif role == "assistant":
                if _has_foreign_call(message):
                    raise InputError(
                        "its call is not under `tool_calls`, as OpenAI's format has it"
                    )
                calls = [*map(_call, _field(message, "tool_calls", list, type(None)) or ())]
                unanswered |= {call.id: deque() for call in calls}
                for call in calls:
                    unanswered[call.id].append(call)
                yield from calls
            elif role == "tool":
                if not (waiting := unanswered[id_ := _field(message, "tool_call_id", str)]):
                    raise InputError(f"no call with the id {id_!r:.60} is waiting for a result")
                failed = _field(message, "is_error", bool, type(None))
                yield RecordedResult(waiting.popleft(), _result(message), bool(failed))
            elif role not in _IGNORED:
                raise InputError(f"unknown role {role!r:.60}")
        except InputError as error:
            raise InputError(f"message {number}: {error}") from None


def _has_foreign_call(message: dict[str, Any]) -> bool:
    """Passed over, such a call would make a run look as if it broke no rule."""
    parts = content if isinstance(content := message.get("content"), list) else []
    kinds = (part.get("type") for part in parts if isinstance(part, dict))
    return bool(message.get("function_call")) or "tool_use" in kinds


def _call(call: object) -> RecordedCall:
    function = _field(call, "function", dict)
    arguments = function.get("arguments") or {}
    try:
        arguments = decode(arguments) if isinstance(arguments, str) else arguments
    except DataError:
        arguments = None
    usable = arguments if isinstance(arguments, dict) else None
    return RecordedCall(_field(call, "id", str), _field(function, "name", str), usable)


def _result(message: dict[str, Any]) -> object:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return _text(parts) if parts and all(map(_is_text, parts)) else content


def _text(content: str | list[Any] | None) -> str:
    if isinstance(content, list):
        return "\n".join(_field(part, "text", str) for part in content if _is_text(part))
    return content or ""


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "text"


def _field(record: object, key: str, *types: type) -> Any:
    if not isinstance(record, dict):
        raise InputError(f"expected an object with `{key}`, found {record!r:.60}")
    if type(value := record.get(key)) not in types:
        raise InputError(
            f"`{key}` " + (f"cannot be {value!r:.60}" if key in record else "is missing")
        )
    return value
