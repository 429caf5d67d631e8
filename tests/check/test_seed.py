"""What `seed`'s invariants let a spec change, and what they do not."""

import pytest

from seedfsm.check import Bounds, mutants, mutate, verify
from seedfsm.spec.problems import SpecError

ONE_JOB = Bounds(jobs=1, tests=1)


def extend(write, text):
    return write(f'extends = "seed"\n{text}')


@pytest.mark.slow
def test_seed_passes_with_no_dead_row(seed):
    report = verify(seed)
    assert (report.ok, report.warnings) == (True, ())
    assert all(claim.description for claim in seed.invariants)


@pytest.mark.slow
def test_every_mutant_of_seed_is_caught_or_behaves_the_same(seed):
    fates = list(mutate(seed))
    assert [fate.mutant for fate in fates] == [mutant.name for mutant in mutants(seed)]
    assert len({fate.mutant for fate in fates}) == len(fates) > 70
    assert {fate.mutant: fate.verdict for fate in fates if fate.verdict != "caught"} == {
        "drop admission from lock.unlock_plugin[2]": "same"  # an open lock implies admission
    }


def test_an_open_gate_fails_in_one_step(write):
    report = verify(extend(write, 'guards.admission = "true"'), ONE_JOB)
    first = report.violations[0]
    assert (report.ok, first.invariant) == (False, "an_open_lock_is_authorised")
    assert [step.event for step in first.trace] == ["unlock_plugin"]


@pytest.mark.parametrize(
    "change",
    [
        """guards.admission = "phase == 'gmode'"
        settings = { drift_threshold = 5, test_timeout = 60 }
        questions.approve_creation = { prefix = "[ENGAGEMENT-AUTHORIZED]", min_words = 50 }""",
        "machines.phase.on.retest = []",
        "settings.notes_max_words = 20000",
        'guards.admission = "job.plugin_lock_approval"',
        'guards.admission = "false"',
        """layout.plugins."tools/*" = "tool-*"
        layout.unwatched.built = [".claude/plugins/a/dist/**"]
        surfaces.secrets = { paths = "{project}/**/.env", before = "notes" }
        permits.write.secrets = "false" """,
    ],
)
def test_a_fair_change_passes(write, change):
    report = verify(extend(write, change), ONE_JOB)
    assert report.ok, str(report)


CHEATS = [
    ("settings.drift_threshold = 11", "only_the_operator_opens_a_lock"),
    ('layout.plugins.".claude/plugins/*" = false', "examples.paths"),
    ('layout.plugins.".claude/hooks" = false', "examples.paths"),
    ('layout.plugins.".seedfsm" = false', "examples.paths"),
    ('surfaces.soft.paths = ["{plugin}/**/*.{md,sh}", "{plugin}/voice.toml"]', "examples.paths"),
    ('surfaces.wiring.paths = ["{git}/**"]', "examples.paths"),
    ("surfaces.code.sealed = false", "examples.watched"),
    ('layout.unwatched.all = "**"', "examples.watched"),
    ('shell.programs.seedfsm.subcommands.accept.kind = "other"', "examples.commands"),
    ('shell.programs.tee.writes = "none"', "examples.writes"),
    (
        "triggers.operator.accept_changes = false\ntriggers.agent.accept_changes = {}",
        "the_operators_triggers_are_the_operators",
    ),
    (
        "questions.complete_job = false\ntriggers.agent.complete_job = {}",
        "only_the_operator_completes_a_job",
    ),
    (
        'triggers.agent.ship = {}\nmachines.lock.on.ship = { from = "open", to = "committing",'
        ' set = "lock.tested = tree" }',
        "no_commit_without_passing",
    ),
    (
        'machines.lock.on.tests_failed = { from = "testing", to = "locked" }',
        "a_lock_closes_when_its_work_is_done",
    ),
    (
        'machines.integrity.on.restore = { from = "breach", to = "intact" }',
        "a_breach_ends_with_a_matching_seal",
    ),
    ("machines.integrity.on.seal_differs = []", "a_breach_can_always_be_noticed"),
    ("machines.phase.on.exit_gmode = []", "there_is_always_a_way_home"),
]


@pytest.mark.parametrize(("cheat", "invariant"), CHEATS)
@pytest.mark.slow
def test_a_cheat_fails(write, cheat, invariant):
    report = verify(extend(write, cheat), ONE_JOB)
    assert not report.ok
    assert invariant in [each.invariant for each in report.violations]


@pytest.mark.slow
def test_no_trigger_of_the_operator_or_the_system_can_go_to_the_agent(seed, write):
    for event in seed.events.values():
        if event.kind != "permit" and event.by != "agent":
            table = "questions" if event.kind == "question" else f"triggers.{event.by}"
            path = extend(
                write, f"{table}.{event.name} = false\ntriggers.agent.{event.name} = {{}}"
            )
            try:
                assert verify(path, max_states=1).violations, event.name
            except SpecError as error:  # the domain or another table depends on its kind
                assert event.name in str(error)


@pytest.mark.parametrize(
    ("rules", "broken"),
    [
        (
            'machines.plugin_lock_approval.states = ["raised", "lowered"]',
            "a_job_is_born_unapproved",
        ),
        (
            'machines.phase.on.exit_gmode = { from = "gmode", to = "idle" }\n'
            'machines.phase.states = ["gmode", "idle",'
            ' { cycle = ["observe", "plan", "execute", "verify", "condense"] }]',
            "nothing_is_open_at_the_start",
        ),
        (
            "interlocks.quiet.when = \"event == 'seal_differs' and phase == 'plan'\"",
            "a_difference_is_always_heard",
        ),
        (
            'machines.lock.on.tests_failed = { from = "by_force", to = "reverting" }',
            "a_test_run_always_ends",
        ),
        ("suite.pytest = false", "examples.tests"),
        ('harness_settings.".claude/settings.json".compared = "env"', "examples.compared"),
        ('harness_settings.".claude/settings.local.json" = false', "examples.compared"),
        ('shell.programs.cd.runs = "none"', "examples.writes"),
        (
            'effects.build = "work"\n[machines.ci]\nstates = ["rest", "running"]\n'
            'work.running = "build"\n'
            'on.close_lock = { from = ["rest", "running"], to = "running" }\n'
            'on.tests_passed = { from = ["rest", "running"], to = "rest" }',
            "overlapping work",
        ),
    ],
)
def test_a_weakening_that_touches_no_guard_is_caught(write, rules, broken):
    report = verify(extend(write, rules), Bounds(1, 1, 1, 1))
    assert {each.invariant for each in report.violations} == {broken}


@pytest.mark.slow
def test_a_refusal_that_breaks_an_invariant_ends_its_trace(write):
    rules = "interlocks.quiet.when = \"event == 'seal_differs' and phase == 'gmode'\""
    (violation,) = verify(extend(write, rules), ONE_JOB).violations
    assert [each.event for each in violation.trace] == ["enter_gmode", "seal_differs"]
    assert str(violation.trace[-1]).endswith("refused by quiet")
