"""What a person, a script and a CI server are told."""

import json
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from seedfsm.check import mutants, mutate, verify
from seedfsm.core.state import initial_state
from seedfsm.core.step import step
from seedfsm.spec.loader import load_spec
from tests.check.plain import DESKS

DOOR = """
[facts]
has_key = "bool"
awake   = "bool"
[triggers.agent]
open  = {}
close = {}
[machines.door]
states = ["shut", "ajar"]
[machines.door.on]
open  = { from = "shut", to = "ajar", if = ["has_key", "awake"] }
close = { from = "ajar", to = "shut", if = "door == 'ajar'" }
"""
NEEDS_KEY = "[invariants.needs_key]\nwhen = \"event == 'open'\"\nthen = 'has_key'\n"
STAYS_SHUT = """
[invariants.stays_shut]
description = "No <draught> & no \\u001b[31m."
always = "door == 'shut'"
"""


def run(*args, cwd):
    command = [sys.executable, "-m", "seedfsm", "verify", *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_trace_reads_as_numbered_steps(write):
    text = str(verify(write(DOOR, STAYS_SHUT)))
    assert text.startswith(
        "FAILED stays_shut: No <draught> & no \\x1b[31m.\n"
        "  always door == 'shut'\n"
        "  1. agent: open (has_key=true, awake=true) -> door=ajar\n"
    )
    assert text.endswith("2 states up to symmetry (no bound)")


@pytest.mark.parametrize(
    ("rules", "invariants"),
    [
        ('extends = "seed"\ninterlocks.leaving_the_job = false', None),
        ('extends = "seed"\nguards.holder = "lock == \'open\'"', None),
        (
            DESKS,
            "[invariants.alone]\nwhen = \"event == 'visit' and job.desk == 'taken'\"\n"
            "then = 'target.owner in [none, job.owner]'",
        ),
    ],
    ids=["jobs", "sessions", "names in jobs"],
)
def test_traces_are_real_runs_and_the_printed_code_replays_them(write, rules, invariants):
    report = verify(path := write(rules, invariants))
    spec = load_spec(path)
    assert max(len(each.trace) for each in report.violations) > 2
    for violation in report.violations:
        state = initial_state(spec)
        for each in violation.trace:
            result = step(spec, state, each.event, each.facts, each.job)
            assert (result.refusal, result.state) == (None, each.state)
            state = result.state
        printed = violation.explain(report.spec)
        assert printed in str(report)
        exec(textwrap.dedent(printed.partition("To replay:\n")[2]), names := {})
        assert names["state"] == state


def test_a_trace_gives_the_facts_that_only_the_invariant_reads(write):
    claim = "[invariants.x]\nwhen = \"event == 'close'\"\nthen = 'not awake'"
    [violation] = verify(write(DOOR, claim)).violations
    assert violation.trace[-1].facts == {"awake": True}


def test_rows_that_overlap_fail(write):
    rows = '[{ from = "ajar", to = "shut" }, { from = "ajar", if = "awake" }]'
    report = verify(write(DOOR.partition("close = { from")[0] + f"close = {rows}", NEEDS_KEY))
    [violation] = report.violations
    assert (report.ok, violation.invariant) == (False, "overlapping rows")
    assert [each.event for each in violation.trace] == ["open", "close"]


def test_dead_rows_unreachable_states_and_a_broken_voice_only_warn(write, tmp_path):
    (tmp_path / "voice.toml").write_text("[")
    path = write(DOOR.replace('"awake"]', '"false"]'), NEEDS_KEY)
    report = verify(path)
    assert report.ok
    assert report.warnings[:3] == (
        "unreachable state: door is never in ajar",
        "dead row: machines.door.on.open[0] is never taken",
        "dead row: machines.door.on.close[0] is never taken",
    )
    assert report.warnings[3] == "empty check: invariants.needs_key: `when` never holds"
    assert report.warnings[4].startswith("voice: ")
    assert [run(path, *flag, cwd=tmp_path).returncode for flag in ([], ["--strict"])] == [0, 1]


def test_a_spec_without_invariants_is_told_so(write):
    assert "no invariants" in str(verify(write(DOOR)))


def test_mutants_are_caught_the_same_or_missed(write):
    spec = load_spec(write(DOOR, NEEDS_KEY))
    assert [(fate.mutant, fate.verdict, fate.invariant) for fate in mutate(spec)] == [
        ("drop has_key from door.open[0]", "caught", "needs_key"),
        ("drop awake from door.open[0]", "missed", None),
        ("drop door == 'ajar' from door.close[0]", "same", None),
    ]
    assert {fate.verdict for fate in mutate(spec, max_states=1)} == {"caught", "incomplete"}


def test_a_guard_that_is_only_negated_is_weakened_to_false(write):
    rules = 'guards.asleep = "not awake"\n' + DOOR.replace('"awake"]', '"not asleep"]')
    assert next(mutants(load_spec(write(rules)))).name == "make guard asleep false"


def test_a_guard_that_only_an_interlock_reads_is_weakened_to_false(write):
    rules = 'guards.asleep = "not awake"\ninterlocks.night.when = "asleep"\n' + DOOR
    assert next(mutants(load_spec(write(rules)))).name == "make guard asleep false"


@pytest.mark.slow
def test_once_skips_only_a_spec_that_has_passed_in_this_project(write, tmp_path):
    def once(invariants):
        done = run("--once", write(DOOR, invariants), cwd=tmp_path)
        return done.returncode, "verified before" in done.stdout

    assert once(NEEDS_KEY) == once(NEEDS_KEY) == (0, False)
    for command in (["git", "init"], [sys.executable, "-m", "seedfsm", "init"]):
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert [once(NEEDS_KEY), once(NEEDS_KEY)] == [(0, False), (0, True)]
    assert once(STAYS_SHUT) == once(STAYS_SHUT) == (1, False)


def test_the_command_verifies_seed_outside_any_project(tmp_path):
    done = run("--json", "--jobs", 1, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["violations"]) == (0, True, [])
    assert report["bounds"] == {"jobs": 1, "plugins": 2, "tests": 2, "sessions": 2}


def test_the_command_reports_a_violation_as_json_and_junit(write, tmp_path):
    done = run(write(DOOR, NEEDS_KEY + STAYS_SHUT), "--json", "--junit", "out.xml", cwd=tmp_path)
    [violation] = json.loads(done.stdout)["violations"]
    assert (done.returncode, violation["invariant"]) == (1, "stays_shut")
    assert violation["trace"][0]["state"]["values"]["door"] == "ajar"
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert suite.get("failures") == "1"
    assert "1. agent: open" in suite.find("testcase[@name='stays_shut']/failure").text
    assert len(suite.find("testcase[@name='needs_key']")) == 0


def test_the_command_fails_on_a_missed_mutant(write, tmp_path):
    done = run(write(DOOR, NEEDS_KEY), "--mutate", cwd=tmp_path)
    assert done.returncode == 1
    assert "MISSED by the invariants: drop awake from door.open[0]" in done.stdout
    assert done.stdout.endswith("FAILED: 3 mutants: 1 caught, 1 the same, 1 missed\n")


@pytest.mark.slow
def test_the_command_fails_at_the_limit_on_states(tmp_path):
    done = run("seed", "--max-states", 10, cwd=tmp_path)
    assert (done.returncode, done.stdout.split(":")[0]) == (1, "INCOMPLETE")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--jobs", 0], "the bound on jobs"),
        (["--max-states", 0], "the limit on states"),
        (["--once", "--jobs", 1], "--once goes with no other option"),
        (["absent.toml"], "no such file"),
        (["--jobs", 1, "--junit", "no/such/dir.xml"], "cannot write"),
    ],
)
def test_bad_input_is_named(tmp_path, args, cause):
    done = run(*args, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
