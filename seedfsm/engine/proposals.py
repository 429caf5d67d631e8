"""From the text of a question to the trigger that it proposes."""

import re

from attrs import frozen

from seedfsm.core.text import count_words, one_line, shorten
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import EventType, Spec

MAX_NAME = 80
_EMPHASIS = "*_`~"
_LEADING = re.compile(rf"[\s\ufeff\u200b#>{_EMPHASIS}]*")
_PUNCTUATION = ":,;.?：，。"
_QUOTED = re.compile(r"""[*_]*(?:"([^"]*)"|'([^']*)'|`+([^`]*)`+|“([^”]*)”|‘([^’]*)’)[*_]*""")
_EMPHASISED = re.compile(r"(\*+|_+)(.+)\1")


@frozen
class Proposal:
    trigger: str
    argument: str | None
    words: int


def parse_question(spec: Spec, text: str) -> Proposal | None:
    """None if the text starts with no prefix of the spec."""
    opening = _LEADING.sub("", text, count=1)
    closing = "".join(c for c in reversed(text[: len(text) - len(opening)]) if c in _EMPHASIS)
    for trigger, question in spec.document.questions.items():
        size = len(question.prefix)
        if opening[:size].casefold() == question.prefix.casefold():
            rest = _without_closing(opening[size:], closing) if closing else opening[size:]
            argument, body = _split(spec, spec.events[trigger], rest.lstrip("*~:"))
            return Proposal(trigger, argument, count_words(body))
    return None


def compose(spec: Spec, trigger: str, argument: str | None, reason: str) -> str:
    """The text of the question that proposes this trigger, which its prefix may stand for."""
    by_prefix = {question.prefix: name for name, question in spec.document.questions.items()}
    trigger = by_prefix.get(trigger, trigger)
    if trigger not in spec.document.questions:
        raise InputError(unknown("question", trigger, spec.document.questions))
    prefix = spec.document.questions[trigger].prefix
    for named in [f" {argument}", *(f" {q}{argument}{q}" for q in "\"'`")] if argument else [""]:
        proposal = parse_question(spec, text := f"{prefix}{named}\n{reason}")
        if proposal and proposal.argument == (argument or None):
            return text
    raise InputError(f"{trigger} cannot be asked with the argument {argument!r:.60}")


def title(text: str) -> str:
    """A name made of the first line of some text."""
    return shorten(one_line(text.strip().partition("\n")[0].strip()[: 2 * MAX_NAME]), MAX_NAME)


def _without_closing(text: str, marks: str) -> str:
    """Emphasis that opens before the prefix closes straight after it, or after the name."""
    if text.startswith(marks[0]):
        return text.lstrip(_EMPHASIS)
    line, newline, body = text.partition("\n")
    ending = re.compile(rf"{re.escape(marks[:8])}(?=[\s{_PUNCTUATION}]|$)")
    return ending.sub("", line, count=1) + newline + body


def _split(spec: Spec, event: EventType, text: str) -> tuple[str | None, str]:
    """The argument stands on the first line: quoted, or one word, or a whole short line of text."""
    if event.arg is None and event.target != "arg":
        return None, text
    line, newline, body = text.partition("\n")
    line = line.strip().removeprefix(":").lstrip()
    is_text = event.arg is not None and spec.facts[event.arg].kind == "text"
    if quoted := _QUOTED.match(line[:1000]):
        name, rest = quoted[quoted.lastindex or 0], line[quoted.end() :]
    elif is_text and newline and len(line) <= MAX_NAME:
        name, rest = line, ""
    else:
        name, rest = [*line.split(None, 1), "", ""][:2]
        name = name.rstrip(_PUNCTUATION)
        if len(name) < 1000 and (emphasised := _EMPHASISED.fullmatch(name)):
            name = emphasised[2]
    return (title(name) if is_text else name) or None, f"{rest}\n{body}"
