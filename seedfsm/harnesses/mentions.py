"""The places where a shell command runs `seedfsm`, so that another program can be put there.

Neither Codex nor Gemini lets a hook add to the agent's PATH. Each mention is given a number, and
the shell parser then says which of them name a program and which are only text.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from seedfsm.coding.shell import syntax
from seedfsm.coding.shell.scanner import parse

_MENTION = re.compile(
    r"(?<![^\s;&|(])(?:[\w./-]{0,200}bin/)?(?:python[\d.]* -m )?seedfsm(?![^\s;&|)])"
)
_NUMBERED = re.compile("\ue000([0-9]+)\ue000")  # private use: it means nothing to a shell
_MAX_MENTIONS = 500


@attrs.frozen
class Mentions:
    texts: tuple[str, ...]
    numbered: str
    tree: syntax.Node

    @classmethod
    def of(cls, command: str) -> Mentions | None:
        """None if the command does not run seedfsm."""
        texts: list[str] = []

        def number(found: re.Match[str]) -> str:
            texts.append(found[0])
            return f"\ue000{len(texts) - 1}\ue000"

        if "seedfsm" not in command or "\ue000" in command:
            return None
        numbered = _MENTION.sub(number, command, _MAX_MENTIONS)
        mentions = cls(tuple(texts), numbered, parse(numbered))
        return mentions if texts and mentions.calls() else None

    def calls(self) -> dict[int, syntax.Command]:
        numbered = ((call_number(command), command) for command in _commands(self.tree))
        return {number: command for number, command in numbered if number is not None}

    def replaced(self, programs: Mapping[int, str]) -> str:
        """The command, with these programs in place of those mentions."""
        return self.restored(self.numbered, programs)

    def restored(self, text: str, programs: Mapping[int, str] = {}) -> str:
        return _NUMBERED.sub(lambda m: programs.get(int(m[1]), self.texts[int(m[1])]), text)


def is_mention(name: str) -> bool:
    return _NUMBERED.fullmatch(name) is not None


def call_number(node: syntax.Node) -> int | None:
    found = _NUMBERED.fullmatch(word(node, 0))
    return int(found[1]) if found else None


def word(node: syntax.Node, index: int) -> str:
    """A word of a simple command, or ""."""
    words = node.words if isinstance(node, syntax.Command) else []
    return syntax.literal(words[index]) if index < len(words) else ""


def _commands(tree: syntax.Node) -> Iterator[syntax.Command]:
    pending: list[Any] = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, syntax.Command):
            yield part
        if isinstance(part, tuple | list):
            pending += part
        elif attrs.has(type(part)):
            pending += attrs.astuple(part, recurse=False)
