"""A pytest test made from a spec."""

from collections.abc import Callable, Iterable
from random import Random

import hypothesis
from hypothesis import strategies as st

from seedfsm.check import Bounds
from seedfsm.check.model import Model
from seedfsm.engine.events import Event
from seedfsm.errors import InputError
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.testing.integration import Comparison, Connect
from seedfsm.testing.invariants import Referee
from seedfsm.testing.moves import BOUNDS, walks
from seedfsm.testing.repertoire import Repertoire
from seedfsm.testing.scripted import Tools, Turn
from seedfsm.testing.shrinking import shrink


def stateful_test(
    spec: SpecSource,
    connect: Connect | None = None,
    *,
    runs: int = 50,
    steps: int = 40,
    seed: int | None = None,
    bounds: Bounds = BOUNDS,
    events: Iterable[Event] = (),
    root: str = "/project",
    tools: Tools | None = None,
) -> Callable[[], None]:
    """A test that takes random walks through the spec and checks its invariants.

    With `connect`, it also plays calls, triggers and questions to your integration, which must
    do as a bare `Governor` does. `events` adds to those; `root` and `tools` are the governor's.
    """
    if runs < 1 or steps < 1:
        raise InputError(f"runs and steps must be at least 1, not {runs} and {steps}")
    extra = tuple(events)

    def test() -> None:
        __tracebackhide__ = True
        loaded = as_spec(spec)
        if not loaded.invariants and connect is None:
            raise InputError("the spec has no invariants; they belong in tests/invariants.toml")
        referee = Referee(Model(loaded, bounds))
        moves = _find(walks(referee.model, st.just(steps)), referee.violation, runs, seed)
        if moves is not None and (found := referee.violation(shrink(moves, referee.violation))):
            raise AssertionError(found.explain(loaded.name))
        if connect is None:
            return

        both, repertoire = Comparison(loaded, connect, root, tools or {}), Repertoire(loaded, extra)

        def script(number: int) -> list[Turn]:
            return both.script(repertoire, Random(number), steps)

        number = _find(st.integers(0), lambda n: both.disagreement(script(n)), runs, seed)
        if number is not None:
            turns = script(number)
            trace = both.disagreement(shrink(turns, both.disagreement, Turn.plainer))
            raise AssertionError(trace or "the integration failed once, and not when run again")

    return test


def _find[T](
    strategy: st.SearchStrategy[T], fails: Callable[[T], object], runs: int, seed: int | None
) -> T | None:
    """The first example that fails. The rest are not tried, so a flaky failure counts too."""
    found: list[T] = []

    @hypothesis.settings(
        max_examples=runs,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def search(example: T) -> None:
        if not found and fails(example):
            found.append(example)

    (search if seed is None else hypothesis.seed(seed)(search))()
    return found[0] if found else None
