"""Playing the same events to an integration and to a bare governor, and comparing the two."""

from collections.abc import Callable, Iterable, Iterator
from random import Random

from attrs import astuple, frozen

from seedfsm.core.text import one_line
from seedfsm.engine.events import Answer, Ask, Event, Result, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.spec.resolved import Spec
from seedfsm.testing.repertoire import Repertoire
from seedfsm.testing.scripted import Scripted, Tools, Turn

# Has the integration try an event. Did it go ahead? None leaves the event to the governor.
Attempt = Callable[[Event], bool | Verdict | None]
Connect = Callable[[Governor], Attempt]  # builds a fresh integration on this governor


@frozen
class Comparison:
    spec: Spec
    connect: Connect
    root: str
    tools: Tools

    def script(self, repertoire: Repertoire, random: Random, size: int) -> list[Turn]:
        scripted, turns = self._scripted(), []
        for _ in range(size):
            turns.append(turn := repertoire.turn(random, scripted))
            scripted.begin(turn)
            for event in turn.events:
                scripted.governor.handle(event)
        return turns

    def disagreement(self, turns: Iterable[Turn]) -> str | None:
        """The trace up to the first difference, if there is one."""
        bare, theirs = self._scripted(), self._scripted()
        attempt, lines = self.connect(theirs.governor), list[str]()
        for turn in turns:
            for event in turn.events:
                bare.begin(turn)
                theirs.begin(turn)
                verdict = bare.governor.handle(event)
                lines.append(f"  {len(lines) + 1}. {_line(event, turn, verdict, bare.endings)}")
                if (went_ahead := attempt(event)) is None:
                    went_ahead = theirs.governor.handle(event)
                if fault := next(_faults(verdict, bool(went_ahead), bare, theirs), None):
                    return "\n".join(map(one_line, [f"FAILED {fault}", *lines]))
        return None

    def _scripted(self) -> Scripted:
        return Scripted(self.spec, self.root, self.tools)


def _faults(verdict: Verdict, went_ahead: bool, bare: Scripted, theirs: Scripted) -> Iterator[str]:
    if went_ahead and not verdict:
        yield "the integration went ahead with the last step, which the spec refuses"
    if verdict and not went_ahead:
        yield "the integration refused the last step, which the spec allows"
    expected, found = bare.position(), theirs.position()
    for key in expected | found:
        if (ours := expected.get(key)) != found.get(key):
            yield f"after the last step {key} should be {ours!r}, and is {found.get(key)!r}"


def _line(event: Event, turn: Turn, verdict: Verdict, endings: list[str]) -> str:
    own = list(astuple(event, recurse=False, filter=lambda field, _: not field.kw_only))
    match event:
        case Ask(text):
            own = [text.partition("\n")[0]]
        case Answer(_, answer):
            own = [answer]
        case Result(_, failed=True):
            own = [*own, "failed"]
    shown = ", ".join(repr(value) for value in own if value not in (None, "", {}))
    given = "".join(f" with {name}={value}" for name, value in turn.facts.items())
    given += f" at {turn.elapsed:,g} s" if turn.elapsed else ""
    outcome = "allowed" if verdict else f"refused by {verdict.cause}"
    steps = ", ".join(filter(None, [verdict.first, *endings, outcome]))
    return f"{event.session}: {type(event).__name__}({shown}){given} -> {steps}"
