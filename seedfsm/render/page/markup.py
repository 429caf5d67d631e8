"""HTML from templates, in which all that is interpolated stays text unless it is `Markup`."""

import re
from collections.abc import Iterable
from html import escape
from string.templatelib import Template
from typing import Literal

from seedfsm.core.text import one_line

Concern = tuple[Literal["bad", "doubt"], Template]  # a reason not to sign the page unread


class Markup(str):
    """HTML that is safe as it is."""


def html(template: Template) -> Markup:
    return Markup("".join(p if isinstance(p, str) else _spelled(p.value) for p in template))


def quoted(text: str) -> Markup:
    """A sentence of the spec's, in which backticks mark code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", _spelled(text)))


def _spelled(value: object) -> str:
    match value:
        case Markup():
            return value
        case Template():
            return html(value)
        case str():
            return escape(one_line(" ".join(value.split())))
        case Iterable():
            return "\n".join(map(_spelled, value))
    return "" if value is None else _spelled(str(value))
