"""SPIN and `verify` find the same number of states and the same broken invariants."""

from pathlib import Path
from random import Random

import pytest
from attrs import evolve

from seedfsm.check import Bounds, mutants, verify
from seedfsm.check.bounds import DEFAULT_BOUNDS
from seedfsm.spec.loader import load_spec
from seedfsm.spec.sources import bundled
from tests.check.generated import some_spec
from tests.check.specs import budgets, shop, spec_of
from tests.check.spin.search import search
from tests.programs import need
from tests.spec.files import SEED, load

CHECKED = ("always", "step", "after", "between", "range")
EXAMPLES = sorted((Path(__file__).parents[3] / "docs/examples").glob("*/spec.toml"))
SMALLER = Bounds(jobs=1, tests=1)
# Each with whether it passes.
MUTANTS = {
    "make guard admission true": False,
    "open permit write.test": False,
    "switch off interlock leaving_the_phase": False,
    "drop admission from lock.unlock_plugin[2]": True,
}
OVERRIDES = {
    "guards.admission = \"phase == 'gmode'\"\nsettings.drift_threshold = 5": True,
    "settings.drift_threshold = 11": False,
    'machines.plugin_lock_approval.on.park_job = { from = "raised", to = "lowered" }': False,
}
# What `seed` does not use: choices, overlapping rows, a job's own variables and `@back`.
OTHER = """
facts = { colour = ["red", "green"], size = "count", who = "name" }
triggers.agent = { add = { target = "new" }, pick = { target = "arg" }, paint = {}, pause = {} }
interlocks.last_is_red.when = "event == 'pick' and job.shade == 'red' and next.job != job"
[machines.task]
per = "job"
states = ["none_yet", { live = ["raw", "painted"] }, { held = ["paused"] }]
vars = { shade = ["red", "green"], painter = "name", big = "bool" }
[machines.task.on]
add = { from = "none_yet", to = "live", set = "target.big = size > 3" }
pick = { from = ["live", "held"], set = "job = target" }
paint = [
  { from = "raw", to = "painted", if = "size <= 5", set = "job.shade = colour; job.painter = who" },
  { from = "live", to = "none_yet", if = ["size >= 5", "colour == 'red'"] },
]
pause = [{ from = "live", to = "held" }, { from = "held", to = "@back" }]
"""
OTHER_INVARIANTS = """
[invariants]
holds = { each = "job", always = "job.task != 'painted' or job.shade != none" }
fails = { each = "job", always = "not job.big or job.task != 'paused'" }
at_five.when = "event == 'paint' and size == 5"
at_five.then = "colour == 'green' or job.task != 'raw'"
at_four = { when = "event == 'paint' and size == 4", then = "colour == 'green'" }
"""


@pytest.fixture
def agree(tmp_path):
    programs = need("spin"), need("gcc")

    def check(spec, bounds=DEFAULT_BOUNDS):
        report = verify(spec, bounds, reduce=False)
        broken = {each.invariant for each in report.violations if each.kind in CHECKED}
        assert report.complete
        # The flags by which SPIN follows order are part of its states, so it counts without them.
        others = tuple(each for each in spec.invariants if each.kind not in ("after", "between"))
        found = search(evolve(spec, invariants=others), tmp_path, programs, **report.bounds.counts)
        assert found.states == report.states
        if others != spec.invariants:
            found = search(spec, tmp_path, programs, **report.bounds.counts)
        assert found.broken == broken
        return broken

    return check


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled())
def test_a_bundled_spec(agree, name):
    assert not agree(load_spec(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", MUTANTS)
def test_a_mutant(agree, name):
    [mutant] = [each for each in mutants(load_spec("seed")) if each.name == name]
    assert (not agree(mutant.spec, SMALLER)) is MUTANTS[name]


@pytest.mark.slow
@pytest.mark.parametrize("text", OVERRIDES)
def test_an_override(agree, text):
    assert (not agree(load(SEED + text), SMALLER)) is OVERRIDES[text]


@pytest.mark.slow
def test_an_invariant_about_a_first(agree):
    invariants = """
    [invariants]
    writes = { when = "event == 'write' and 'safe_lock' in effects", then = "subagent" }
    moves = { when = "event == 'bail' and 'safe_lock' in effects", then = "false" }
    holds = { when = "'safe_lock' in effects", then = "next.phase == phase and lock == 'open'" }
    """
    spec = load(SEED, {"tests/invariants.toml": invariants})
    assert agree(spec, Bounds(jobs=1, tests=1)) == {"writes", "moves"}


@pytest.mark.slow
def test_the_rest_of_the_language(agree):
    spec = load(OTHER, {"tests/invariants.toml": OTHER_INVARIANTS})
    assert agree(spec, Bounds(jobs=3)) == {"fails", "at_four"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "broken"),
    [
        ((), set()),
        (("refunds.made < 3", "refunds.made < 4"), {"out of range"}),
        (("auth == 'known' and own", "own"), {"known", "theirs"}),
        (("refund' and large", "credit' and large"), {"approved"}),
    ],
    ids=["as it is", "a budget", "order", "an approval"],
)
def test_calls_budgets_timers_and_order(agree, edit, broken):
    assert agree(shop(*edit)) == broken


def test_budgets_that_are_searched_apart(agree):
    rules, invariants = budgets(4)
    spec = spec_of(rules, **invariants, few="always = 'b0.spent + b3.spent < 9'")
    assert agree(spec) == {each.invariant for each in verify(spec).violations} == {"few"}


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.parent.name)
def test_an_example(agree, path):
    assert not agree(load_spec(path))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_made_up_spec(agree, seed):
    agree(some_spec(Random(seed))[0])
