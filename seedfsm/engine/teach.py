"""Refusals and briefings in the words of the spec's voice."""

import contextlib
import itertools
import re
import shlex
from collections.abc import Mapping

from seedfsm.core.evaluate import View, function
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State
from seedfsm.core.text import one_line
from seedfsm.engine.moves import Offer, is_the_agents, known_value, offers
from seedfsm.engine.routes import Route, route
from seedfsm.engine.timers import timed_rows
from seedfsm.spec.model import Lesson
from seedfsm.spec.resolved import Spec

Details = Mapping[str, object]

_FIELD = re.compile(r"\{([\w.]+)\}")
_FIRE = re.compile(r"(?:\b([Rr])un )?`seedfsm fire (\w+) ?([^`]*)`")
_PLAIN = Lesson("{event} is not legal now.")
_UNCHANGED = "The same."
# Words for the engine's own refusals, by cause or by kind. A voice may have better ones.
_BUILT_IN = {
    "fact": Lesson(
        "The fact {cause} is not known. {missing}",
        "It is known.",
        "Correct the call or look up what is missing, if you can; else tell the operator.",
        (),
    ),
    "range": Lesson("{cause} would leave its range.", "There is room in that range."),
    "approval": Lesson(
        "This call needs the approval {cause}. It is filed as request {request}.",
        "The request is approved.",
        "Wait for the answer, then make the same call again.",
        (),
    ),
    "no_prefix": Lesson(
        "The question starts with none of the prefixes: {prefixes}.", _UNCHANGED, "Ask again.", ()
    ),
    "not_asked": Lesson("No such request is waiting.", "It waits.", "Ask anew if need be.", ()),
    "not_approved": Lesson("The answer was no.", _UNCHANGED, "Do not try this again unasked.", ()),
    "wrong_role": Lesson("This is for a {role} to answer.", _UNCHANGED, "Wait for one.", ()),
    "no_name": Lesson("Several people must approve.", _UNCHANGED, "Say who answers.", ()),
    "same_person": Lesson("This person has approved.", _UNCHANGED, "Wait for another.", ()),
    "too_long": Lesson("It is over {max_length} characters.", _UNCHANGED, "Shorten it.", ()),
    "too_short": Lesson("It needs {min_words} words.", _UNCHANGED, "Cover {cover}.", ()),
}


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
    voice = spec.voice.refusals
    own = voice.get(f"{event}/{refusal.name}") or voice.get(refusal.name)
    built_in = _BUILT_IN.get(refusal.name if refusal.kind == "form" else refusal.kind)
    general = (voice[key] for key in (event, event.partition(".")[0], "default") if key in voice)
    return own or built_in or next(general, _PLAIN)


def suggestions(
    spec: Spec, state: State, event: str, refusal: Refusal, facts: Record
) -> list[Route]:
    """The shortest route to where the event is allowed, and those that the lesson's moves begin.

    Where no route is known, they are the lesson's moves that are legal now.
    """
    wanted = lesson_for(spec, event, refusal).try_
    if wanted == ():
        return []
    if refusal.name == "not_the_agents" and event in spec.document.questions:
        wanted = wanted or (event,)
    tries = offers(spec, state, facts, wanted or ())
    # Only the agent follows a route, so none is sought for the operator's or the system's trigger.
    is_anothers = event in spec.document.triggers.system or event in spec.document.triggers.operator
    is_judged = refusal.kind in ("guard", "state", "interlock", "range") and event in spec.events
    if is_anothers or not is_judged:
        return [(offer,) for offer in tries]
    actor = {name: known_value(facts, name) for name in ("session", "subagent")}
    known = {**{k: v for k, v in actor.items() if v is not None}, **getattr(facts, "given", facts)}
    best = route(spec, state, event, known)
    # The search hopes for the best of each fact, so the first move is tried on the real ones.
    opening = spec.events[best[0].event] if best else None
    if not best or (
        opening and is_the_agents(opening) and not offers(spec, state, facts, [opening.name])
    ):
        return [(offer,) for offer in tries]
    others = [
        route(spec, state, event, known, each) for each in tries if each.event != best[0].event
    ]
    # A longer route would only lead the agent astray. A shorter one needs the operator.
    return [best, *(each for each in others if each and len(each) <= len(best))]


def explain(
    spec: Spec, state: State, event: str, refusal: Refusal, facts: Record, details: Details
) -> str:
    """A refusal in three parts."""
    lesson = lesson_for(spec, event, refusal)
    details = {"event": event, "tool": event, "cause": refusal.name, **details}
    routes = suggestions(spec, state, event, refusal, facts)
    advice = fill(lesson.do, spec, state, details)
    if not advice and not routes:
        advice = "No move helps from here. Tell the operator."
    why = fill(lesson.why, spec, state, details)
    if refusal.kind == "fact" and (missing := str(details.get("missing", ""))) not in why:
        why += f" {missing}"
    subject = f" {details['subject']}" if details.get("subject") else ""
    expected = fill(lesson.expect, spec, state, details) or "One that allows it."
    return "\n".join(
        [
            f"seedfsm refused {event}{subject} [{refusal.kind}: {refusal.name}]",
            f"WHY: {why}",
            f"WHAT TO DO: {advice}".rstrip(),
            *(f"- {_spell_route(spec, each)}" for each in routes),
            f"EXPECTED STATE: {expected} Now: {' '.join(situation(spec, state, facts))}",
        ]
    )


def situation(spec: Spec, state: State, facts: Record) -> list[str]:
    view, lines = View.of(state, facts), []
    for line in spec.briefing:
        with contextlib.suppress(KeyError):  # a line that depends on an unknown fact is not said
            lines += [fill(line.name, spec, state, {})] if function(line.test)(view) else []
    return lines or [f"{name} is {state[name]}." for name in spec.machines if name in state.values]


def briefing(spec: Spec, state: State, facts: Record) -> str:
    """Where things stand, and what may happen next. Empty if the agent has nothing to learn."""
    if not (spec.briefing or any(map(is_the_agents, spec.events.values()))):
        return ""
    moves = "; ".join(spell(spec, move) for move in offers(spec, state, facts)) or "none"
    return f"seedfsm: {' '.join(situation(spec, state, facts))}\nNext moves: {moves}"


def spell(spec: Spec, offer: Offer) -> str:
    """A move as the agent makes it."""
    event = spec.events[offer.event]
    if event.kind == "call":
        return f"call `{one_line(event.name.removeprefix('call.'))}`"
    if event.by == "system":
        return (
            f"wait {next(row.table.after for row in timed_rows(spec) if row.trigger == event.name)}"
        )
    argument = "" if event.arg is None or event.optional else f" <{event.arg}>"
    if offer.argument is not None:
        argument = f" {shlex.quote(one_line(offer.argument))}"
    if question := spec.document.questions.get(offer.event):
        floor = f" ({question.min_words}+ words)" if question.min_words else ""
        return f"ask `{question.prefix}{argument}`{floor}"
    return f"run `seedfsm fire {event.name}{argument}`"


def respelt(text: str, moves: str) -> str:
    """The text for an agent that fires triggers by a "command", by "tools", or over "mcp"."""

    def tool(found: re.Match[str]) -> str:
        verb = {"R": "Call ", "r": "call ", None: ""}[found[1]]
        if moves == "tools":
            return f"{verb}`fire_{found[2]}`" + f" with {found[3]}" * bool(found[3])
        return f"{verb}seedfsm's `fire` with `{found[2]}`" + f" and {found[3]}" * bool(found[3])

    return text if moves == "command" else _FIRE.sub(tool, text)


def _spell_route(spec: Spec, moves: Route) -> str:
    runs = ((spell(spec, move), len(list(run))) for move, run in itertools.groupby(moves))
    steps = ", then ".join(text + f" {count} times" * (count > 1) for text, count in runs)
    description = spec.events[moves[0].event].description if len(moves) == 1 else ""
    return f"{steps}: {description}" if description else steps
