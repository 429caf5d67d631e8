"""The events that an agent and its operator could send, taken from a spec and its examples."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

from attrs import evolve

from seedfsm.core.choices import domains
from seedfsm.engine import events
from seedfsm.engine.events import Answer, Ask, Call, Event, Fire, Signal
from seedfsm.spec.resolved import EventType, Spec
from seedfsm.testing.calls import calls, happenings, seen_through
from seedfsm.testing.domain import domain_of
from seedfsm.testing.moves import BOUNDS
from seedfsm.testing.scripted import Scripted, Turn, world_facts

_SESSIONS = ("main", "other")
_ANOTHER_SESSION, _UNUSUAL_FACT, _REJECTED, _PAUSE = 0.1, 0.2, 0.15, 0.1  # how often


class Repertoire:
    """`moves` can change the state. `kinds` holds every event, grouped so that none is rare."""

    def __init__(self, spec: Spec, extra: Iterable[Event] = ()) -> None:
        self.spec = spec
        self._domain = domain_of(spec)
        facts = world_facts(spec).items()
        self._facts = [{name: value} for name, values in facts for value in values] or [{}]
        triggers = [e for e in spec.events.values() if e.name in spec.document.triggers.agent]
        questions = [spec.events[name] for name in spec.document.questions]
        prompts = [each.prompt for each in happenings(spec) if each.prompt] or ["a task"]
        durations = [row.after for row in spec.rows()], [a.expires for a in spec.approvals.values()]
        self._pauses = sorted({each for group in durations for each in group if each})
        self.moves: list[Sequence[Event]] = [
            list(map(events.Prompt, prompts)),
            *([Fire(e.name, argument) for argument in self._arguments(e)] for e in triggers),
            *([self._question(e, argument) for argument in self._arguments(e)] for e in questions),
            *calls(spec),
            *(() if self._domain else self._signals()),  # a domain reports these itself
        ]
        kinds: list[Sequence[Event]] = [
            [event for each in self.moves for event in each],
            *(self._domain.events(spec) if self._domain else ()),
            [events.Stop(), events.SessionEnd()],
            list(extra),
        ]
        self.kinds = [kind for kind in kinds if kind]

    def turn(self, random: Random, scripted: Scripted) -> Turn:
        """By turns a move that is legal on `scripted`, and anything at all."""
        facts = random.choice(self._facts) if random.random() < _UNUSUAL_FACT else {}
        session = _SESSIONS[random.random() < _ANOTHER_SESSION]
        pause = random.choice(self._pauses) if self._pauses and random.random() < _PAUSE else 0
        scripted.begin(turn := Turn((), facts, random.randrange(4), scripted.elapsed + pause))
        anything = evolve(random.choice(random.choice(self.kinds)), session=session)
        groups = random.sample(self.moves, len(self.moves)) if random.random() < 0.4 else []
        moves = (evolve(random.choice(group), session=session) for group in groups)
        event = next(filter(scripted.governor.check, moves), anything)
        if isinstance(event, Ask) and (request := scripted.governor.check(event).request):
            label = request.options[0].label if random.random() < _REJECTED else request.approve
            return evolve(turn, events=(event, Answer(event.text, label, session=session)))
        if isinstance(event, Call) and self.spec.tool_event("call", event.tool):
            call = evolve(event, id=event.id or f"call-{random.getrandbits(32):x}")
            sequence = seen_through(self.spec, call, scripted.governor.check(call), random)
            return evolve(turn, events=tuple(sequence))
        return evolve(turn, events=(event,))

    def _signals(self) -> Iterator[list[Signal]]:
        spec, names = self.spec, BOUNDS.extent(self.spec).names()
        timed = {row.trigger for row in spec.rows() if row.after}
        for event in spec.events.values():
            if event.kind == "trigger" and event.by != "agent" and event.name not in timed:
                arg, choices = event.arg, domains(spec, names)
                brought = [{arg: value} for value in choices[arg]] if arg else [{}]
                jobs = names["job"] if event.target == "arg" and names["job"] else [None]
                yield [Signal(event.name, facts, job) for facts in brought for job in jobs]

    def _question(self, event: EventType, argument: str | None) -> Ask:
        question = self.spec.document.questions[event.name]
        head = question.prefix if argument is None else f'{question.prefix} "{argument}"'
        return Ask(f"{head}\n{'why ' * question.min_words}")

    def _arguments(self, event: EventType) -> list[str | None]:
        if event.target == "arg":
            return list(BOUNDS.extent(self.spec).names()["job"]) or ["1"]
        if event.arg is None:
            return [None]
        type_ = self.spec.facts[event.arg]
        limits = self.spec.limits(event.arg) if type_.kind == "count" else ()
        found: dict[str, Iterable[object]] = {
            "bool": ["false", "true"],
            "choice": type_.choices,
            "count": [0, *(max(0, limit + by) for limit in limits for by in (-1, 0, 1))],
            "int": range(type_.low, type_.high + 1),
        }
        known = self._domain.arguments(self.spec, type_.kind) if self._domain else ()
        return [*map(str, known or found.get(type_.kind) or "xyz"), *[None] * event.optional]
