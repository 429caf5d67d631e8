"""The examples that pin what a computed fact gives, since no proof looks inside one."""

from seedfsm.core.memory import Inputs, Memory, compute
from seedfsm.core.operations import time
from seedfsm.core.values import DataError
from seedfsm.spec.model import FactExample, Happening
from seedfsm.spec.resolved import Spec


def failures(spec: Spec) -> list[tuple[str, str]]:
    """For each example that does not hold, its fact and a sentence that says what happened."""
    return [
        (fact, f"example {number} of {fact} {problem}")
        for fact, examples in spec.examples.facts.items()
        for number, example in enumerate(examples, 1)
        if (problem := _problem(spec, fact, example))
    ]


def _problem(spec: Spec, fact: str, example: FactExample) -> str | None:
    try:
        written = example.now or spec.examples.now
        now = None if written is None else float(time(written))
        memory = Memory.holding(spec, {**spec.examples.memory, **example.memory})
    except DataError as error:
        return f"is malformed: {error}"
    for happening in example.after:
        call, result = (spec.tool_event(moment, happening.tool) for moment in ("call", "result"))
        events = [
            call if happening.tool else "prompt",
            None if happening.result is None else result,
        ]
        for event in filter(None, events):
            memory = memory.after(spec, event, _inputs(happening, now))
    expected = "fail" if example.fails else f"give {_written(example.gives)}"
    try:
        value = compute(spec, fact, memory, _inputs(example, now))
    except DataError as error:
        return None if example.fails else f"should {expected}, but it fails: {error}"
    holds = not example.fails and _written(value) == _written(example.gives)
    return None if holds else f"should {expected}, but it gives {_written(value)}"


def _inputs(happening: Happening, now: float | None) -> Inputs:
    return Inputs(happening.tool, happening.args, happening.result, happening.prompt, now)


def _written(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value).lower()
