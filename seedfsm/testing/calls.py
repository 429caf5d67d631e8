"""Calls of a spec's tools, with arguments and results from its examples of computed facts."""

from collections.abc import Iterator
from random import Random

from attrs import evolve

from seedfsm.engine.events import Answer, Call, Event, Result, Verdict
from seedfsm.spec.model import Happening
from seedfsm.spec.resolved import Spec

_FAILED, _REJECTED = 0.15, 0.15  # how often


def happenings(spec: Spec) -> list[Happening]:
    examples = (each for of_fact in spec.examples.facts.values() for each in of_fact)
    return [happening for each in examples for happening in (*each.after, each)]


def calls(spec: Spec) -> Iterator[list[Call]]:
    """For each tool, some calls. An example that names no tool lends its arguments to all."""
    seen = [each for each in happenings(spec) if each.args]
    for event in spec.events.values():
        if event.kind == "call":
            tool = event.name.removeprefix("call.")
            arguments = [each.args for each in seen if each.tool == tool]
            arguments = arguments or [each.args for each in seen if not each.tool] or [{}]
            yield [Call(tool, each) for each in arguments]


def seen_through(spec: Spec, call: Call, verdict: Verdict, random: Random) -> Iterator[Event]:
    """The call; if it needs approval, the answers and the call again; and then its result."""
    yield call
    if request := verdict.request:
        roles = (request.role,) if request.role else ()
        answer = Answer(request.text, request.approve, session=call.session, id=call.id)
        if is_rejected := random.random() < _REJECTED:
            answer = evolve(answer, answer=request.options[0].label)
        for number in range(1 if is_rejected else request.people):
            yield evolve(answer, by=f"person {number + 1}", roles=roles)
        yield call
    if verdict or (request and not is_rejected):
        seen = [each for each in happenings(spec) if each.result is not None]
        own = [each.result for each in seen if each.tool == call.tool]
        value = random.choice(own or [each.result for each in seen if not each.tool] or ["done"])
        yield Result(value, session=call.session, id=call.id, failed=random.random() < _FAILED)
