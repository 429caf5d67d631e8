"""SPIN and `verify` find the same number of states and the same broken invariants."""

import pytest

from seedfsm.check import Bounds, mutants, verify
from seedfsm.spec.loader import load_spec
from seedfsm.spec.sources import bundled
from tests.check.spin.search import Result, search
from tests.programs import need
from tests.spec.files import SEED, load

# Each with whether it passes.
MUTANTS = {
    "make guard admission true": False,
    "make guard sealable true": False,
    "drop job_focused from phase.advance[0]": False,
    "open permit write.test": False,
    "switch off interlock breach": False,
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

    def check(spec, bounds):
        report = verify(spec, bounds, reduce=False)
        broken = {each.invariant for each in report.violations if each.kind in ("always", "step")}
        assert report.complete
        assert search(spec, tmp_path, programs, **report.bounds.counts) == Result(
            report.states, broken
        )
        return broken

    return check


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_spec(agree, name):
    assert not agree(load_spec(name), Bounds(jobs=2, plugins=2, tests=2, sessions=2))


@pytest.mark.parametrize("name", MUTANTS)
def test_a_mutant(agree, name):
    [mutant] = [each for each in mutants(load_spec("seed")) if each.name == name]
    assert (not agree(mutant.spec, Bounds())) is MUTANTS[name]


@pytest.mark.parametrize("text", OVERRIDES)
def test_an_override(agree, text):
    assert (not agree(load(SEED + text), Bounds())) is OVERRIDES[text]


def test_an_invariant_about_a_first(agree):
    invariants = """
    [invariants]
    writes = { when = "event == 'write' and 'safe_lock' in effects", then = "subagent" }
    moves = { when = "event == 'bail' and 'safe_lock' in effects", then = "false" }
    holds = { when = "'safe_lock' in effects", then = "next.phase == phase and lock == 'open'" }
    """
    spec = load(SEED, {"tests/invariants.toml": invariants})
    assert agree(spec, Bounds(jobs=1, tests=1)) == {"writes", "moves"}


def test_the_rest_of_the_language(agree):
    spec = load(OTHER, {"tests/invariants.toml": OTHER_INVARIANTS})
    assert agree(spec, Bounds(jobs=3)) == {"fails", "at_four"}
