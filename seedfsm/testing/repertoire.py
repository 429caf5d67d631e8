"""The events that an agent and its operator could send, taken from a spec and its examples."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from attrs import evolve

from seedfsm.coding.events import Read, Run, Write
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import examples
from seedfsm.engine import events
from seedfsm.engine.events import Answer, Ask, Event, Fire
from seedfsm.spec.resolved import EventType, Spec
from seedfsm.testing.moves import BOUNDS
from seedfsm.testing.stage import Stage, Turn, world_facts

_SESSIONS = ("main", "other")
_ANOTHER_SESSION, _UNUSUAL_FACT, _REJECTED = 0.1, 0.2, 0.15  # how often


class Repertoire:
    """`moves` can change the state. `kinds` holds every event, grouped so that none is rare."""

    def __init__(self, spec: Spec, extra: Iterable[Event] = ()) -> None:
        self.spec = spec
        self._paths = [path for path in examples(spec).paths if _is_plain(path)] or ["example.txt"]
        facts = world_facts(spec).items()
        self._facts = [{name: value} for name, values in facts for value in values] or [{}]
        triggers = [e for e in spec.events.values() if e.name in spec.document.triggers.agent]
        questions = [spec.events[name] for name in spec.document.questions]
        self.moves: list[Sequence[Event]] = [
            [events.Prompt("a task")],
            *([Fire(e.name, argument) for argument in self._arguments(e)] for e in triggers),
            *([self._question(e, argument) for argument in self._arguments(e)] for e in questions),
        ]
        commands = [*examples(spec).commands, *examples(spec).writes] or ["echo x > example.txt"]
        kinds: list[Sequence[Event]] = [
            [event for each in self.moves for event in each],
            *[[Write(path, "") for path in self._paths]] * 2,
            [Read(path) for path in self._paths],
            list(map(Run, _disarmed(commands))),
            [events.Stop(), events.SessionEnd()],
            list(extra),
        ]
        self.kinds = [kind for kind in kinds if kind]

    def turn(self, random: Random, stage: Stage) -> Turn:
        """By turns a move that is legal on `stage`, and anything at all."""
        facts = random.choice(self._facts) if random.random() < _UNUSUAL_FACT else {}
        session = _SESSIONS[random.random() < _ANOTHER_SESSION]
        stage.begin(turn := Turn((), facts, random.randrange(4)))
        anything = evolve(random.choice(random.choice(self.kinds)), session=session)
        groups = random.sample(self.moves, len(self.moves)) if random.random() < 0.4 else []
        moves = (evolve(random.choice(group), session=session) for group in groups)
        event = next(filter(stage.governor.check, moves), anything)
        if isinstance(event, Ask) and (request := stage.governor.check(event).request):
            label = request.options[0].label if random.random() < _REJECTED else request.approve
            return evolve(turn, events=(event, Answer(event.text, label, session=session)))
        return evolve(turn, events=(event,))

    def _question(self, event: EventType, argument: str | None) -> Ask:
        question = self.spec.document.questions[event.name]
        head = question.prefix if argument is None else f'{question.prefix} "{argument}"'
        return Ask(f"{head}\n{'why ' * question.min_words}")

    def _arguments(self, event: EventType) -> list[str | None]:
        if event.target == "arg":
            return list(BOUNDS.names()["job"])
        if event.arg is None:
            return [None]
        atlas, type_ = Atlas(self.spec), self.spec.facts[event.arg]
        places = [atlas.locate(path) for path in self._paths]
        plugins = [place.plugin for place in places if place.plugin]
        limits = self.spec.limits(event.arg) if type_.kind == "count" else ()
        found: dict[str, Iterable[str]] = {
            "plugin": plugins,  # with repeats, so that the plugin with most examples is favoured
            "file": [place.path for place in places if atlas.is_test(place)] or self._paths,
            "bool": ["false", "true"],
            "choice": type_.choices,
            "count": ["0", *(str(max(0, limit + by)) for limit in limits for by in (-1, 0, 1))],
        }
        return list(found.get(type_.kind) or ["x", "y"])


def _is_plain(path: str) -> bool:
    """An integration that forgets to ask may really write, so no path leaves the project."""
    return not posixpath.normpath(path).startswith(("/", "{", "~", "..", ".git/"))


def _disarmed(commands: Iterable[str]) -> Iterator[str]:
    """Each is judged as the command itself, and does nothing if a shell does get it."""
    return (f"true || {command}" for command in commands if not re.search("[;&\n]", command))
