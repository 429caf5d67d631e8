"""Refusals and briefings in the words of the spec's voice."""

import re
import shlex
from collections.abc import Mapping

from seedfsm.core.evaluate import View, function
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State
from seedfsm.core.text import one_line
from seedfsm.engine.moves import Offer, offers
from seedfsm.spec.model import Lesson
from seedfsm.spec.resolved import Spec

Details = Mapping[str, object]

_FIELD = re.compile(r"\{([\w.]+)\}")
_PLAIN = Lesson("{event} is not legal now.")


def fill(template: str, spec: Spec, state: State, details: Details) -> str:
    """Replace `{lock.plugin}`, `{job.name}`, `{settings.x}`, `{questions.x}` and any detail."""

    def value(field: re.Match[str]) -> str:
        group, _, key = field[1].partition(".")
        if field[1] in details:
            return str(details[field[1]])
        if group == "questions" and key in spec.document.questions:
            return spec.document.questions[key].prefix
        groups: Mapping[str, Record] = {"job": state.job or {}, "settings": spec.document.settings}
        found = groups[group].get(key) if key and group in groups else state.values.get(field[1])
        return "" if found is None else one_line(str(found))

    return _FIELD.sub(value, template).strip()


def lesson_for(spec: Spec, event: str, refusal: Refusal) -> Lesson:
    """The most specific words that the voice has."""
    keys = (f"{event}/{refusal.name}", refusal.name, event, event.partition(".")[0], "default")
    return next((spec.voice.refusals[key] for key in keys if key in spec.voice.refusals), _PLAIN)


def suggestions(
    spec: Spec, state: State, event: str, refusal: Refusal, facts: Record
) -> list[Offer]:
    """The lesson's moves that are legal now; if it has none, every legal move."""
    wanted = lesson_for(spec, event, refusal).try_
    if wanted == ():
        return []
    return offers(spec, state, facts, wanted or ()) or offers(spec, state, facts)


def explain(
    spec: Spec, state: State, event: str, refusal: Refusal, facts: Record, details: Details
) -> str:
    """A refusal in three parts."""
    lesson = lesson_for(spec, event, refusal)
    details = {"event": event, "cause": refusal.name, **details}
    moves = suggestions(spec, state, event, refusal, facts)
    advice = fill(lesson.do, spec, state, details)
    if not advice and not moves:
        advice = "No move helps from here. Tell the operator."
    subject = f" {details['subject']}" if details.get("subject") else ""
    expected = fill(lesson.expect, spec, state, details) or "One that allows it."
    return "\n".join(
        [
            f"seedfsm refused {event}{subject} [{refusal.kind}: {refusal.name}]",
            f"WHY: {fill(lesson.why, spec, state, details)}",
            f"WHAT TO DO: {advice}".rstrip(),
            *(f"- {spell(spec, move)}{_purpose(spec, move)}" for move in moves),
            f"EXPECTED STATE: {expected} Now: {' '.join(situation(spec, state, facts))}",
        ]
    )


def situation(spec: Spec, state: State, facts: Record) -> list[str]:
    view = View.of(state, facts)
    lines = [
        fill(line.name, spec, state, {}) for line in spec.briefing if function(line.test)(view)
    ]
    return lines or [f"{name} is {state[name]}." for name in spec.machines if name in state.values]


def briefing(spec: Spec, state: State, facts: Record) -> str:
    """Where things stand, and what may happen next."""
    moves = "; ".join(spell(spec, move) for move in offers(spec, state, facts)) or "none"
    return f"seedfsm: {' '.join(situation(spec, state, facts))}\nNext moves: {moves}"


def spell(spec: Spec, offer: Offer) -> str:
    """A move as the agent makes it."""
    event = spec.events[offer.event]
    argument = "" if event.arg is None else f" <{event.arg}>"
    if offer.argument is not None:
        argument = f" {shlex.quote(one_line(offer.argument))}"
    if question := spec.document.questions.get(offer.event):
        floor = f" ({question.min_words}+ words)" if question.min_words else ""
        return f"ask `{question.prefix}{argument}`{floor}"
    return f"run `seedfsm fire {event.name}{argument}`"


def _purpose(spec: Spec, offer: Offer) -> str:
    description = spec.events[offer.event].description
    return f": {description}" if description else ""
