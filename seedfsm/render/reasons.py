"""Why an event is refused: what the spec requires, and what its voice says."""

import re

from seedfsm.core.plan import Refusal
from seedfsm.core.state import initial_state
from seedfsm.engine import teach
from seedfsm.spec.resolved import Spec

_FIELD = re.compile(r"\{(?!settings\.|questions\.)([\w.]+)\}")


def voiced(spec: Spec, template: str, event: str = "") -> str:
    """A sentence of the voice. A field that only a running governor can fill stands in angle
    quotes. A line that holds nothing else, such as the output of a test, is left out."""
    lines = (line for line in template.splitlines() if _FIELD.sub("", line).strip())
    fields = {name: f"‹{name}›" for name in _FIELD.findall(template)}
    return teach.fill("\n".join(lines), spec, initial_state(spec), fields | {"event": event})


def says(spec: Spec, event: str, refusal: Refusal) -> str:
    """The voice's reason, if the spec has one."""
    lesson = teach.lesson_for(spec, event, refusal)
    return voiced(spec, lesson.why, event) if lesson in spec.voice.refusals.values() else ""
