"""Phases, jobs and questions, through the hook."""

import pytest

from tests.repo import BODY, HOOK

PHASES = ["idle", "observe", "plan", "execute", "verify", "condense"]


def test_a_prompt_starts_one_job_and_briefs_the_agent(repo):
    reply = repo.prompt("Fix the parser\nwith a secret")
    repo.prompt("And another thing")
    assert [(job["name"], job["status"]) for job in repo.status["jobs"]] == [
        ("Fix the parser", "active")
    ]
    assert "Phase idle" in reply.context and "seedfsm fire advance" in reply.context
    assert "secret" not in str(repo.journal)


def test_a_session_starts_with_the_rules_and_where_things_stand(repo):
    context = repo.go_to("plan").hook("SessionStart", source="compact").context
    assert "written in execute" in context and "Phase plan" in context and "Do the work" in context


def test_the_cycle_counts_and_bail_gives_it_back(repo):
    assert repo.fire("advance").cause == "job_focused"
    repo.go_to("observe")
    assert repo.status["job"]["cycle"] == 1
    assert repo.fire("bail")
    assert (repo.status["phase"], repo.status["job"]["cycle"]) == ("idle", 0)


@pytest.mark.parametrize("phase", PHASES)
def test_gmode_returns_to_the_phase_it_interrupted(repo, phase):
    repo.go_to(phase).approve("[GMODE]")
    assert repo.status["phase"] == "gmode"
    assert repo.fire("exit_gmode")
    assert repo.status["phase"] == phase


def test_the_gate_names_both_routes_and_suggests_only_what_works(repo):
    reason = repo.ask("[PLUGIN-LOCK] a" + BODY).reason
    why, advice = reason.split("WHAT TO DO:")
    assert "admission" in why and "[GMODE]" in why and "[JOB-APPROVE-PLUGIN]" in why
    assert "[GMODE]" in advice and "[JOB-APPROVE" not in advice and "EXPECTED STATE:" in advice
    assert (
        "[JOB-APPROVE-PLUGIN]"
        in repo.go_to("plan").ask("[PLUGIN-LOCK] a" + BODY).reason.split("WHAT TO DO:")[1]
    )


@pytest.mark.slow
def test_an_approved_job_opens_the_gate_only_while_it_is_focused(repo):
    repo.go_to("condense").approve("[JOB-APPROVE-CREATION] Harden the guard")
    first, second = repo.status["jobs"]
    assert (second["name"], second["status"], second["plugin_lock_approval"]) == (
        "Harden the guard",
        "pending",
        True,
    )
    assert repo.status["job"] == first and repo.ask("[PLUGIN-LOCK] a" + BODY).denied
    repo.approve("[JOB-COMPLETE]")
    assert not repo.fire("focus_job", "1") and not repo.fire("focus_job", "9")
    assert repo.fire("focus_job", "2")
    assert not repo.ask("[PLUGIN-LOCK] a" + BODY).denied
    assert repo.fire("park_job")
    assert repo.ask("[PLUGIN-LOCK] a" + BODY).denied


def test_redirect_creates_nothing(repo):
    text = "[JOB-APPROVE-CREATION] x" + BODY
    options = repo.go_to("condense").ask(text, "c").options
    assert [option["label"] for option in options] == ["Reject", "Approve job creation", "Redirect"]
    assert "rescope" in repo.answer(text, "Redirect", "c").context
    assert len(repo.status["jobs"]) == 1


def test_condense_lists_pending_jobs_from_ignored_notes_too(repo):
    repo.put(".gitignore", "/AGENTS.md\n")
    repo.go_to("verify").write("src/CLAUDE.md", "intro\n- [PENDING-JOB] tidy a\n")
    repo.write("AGENTS.md", "[PENDING-JOB] tidy b\n")
    assert "[PENDING-JOB]" in repo.ask("[JOB-APPROVE-CREATION] x" + BODY).reason
    told = repo.fire("advance").to_agent
    assert (
        "src/CLAUDE.md: - [PENDING-JOB] tidy a" in told and "tidy b" in told and "intro" not in told
    )


@pytest.mark.parametrize(
    "trigger", ["enter_gmode", "approve_plugin", "human_prompt", "accept_changes", "tests_passed"]
)
def test_only_the_agents_triggers_can_be_fired(repo, trigger):
    before = repo.go_to("plan").governor.state
    assert repo.fire(trigger).cause == "not_the_agents"
    assert repo.governor.state == before


def test_the_floor_is_exact_and_says_what_to_cover(repo):
    assert "cannot wait" in repo.ask("[GMODE] " + "word " * 99).reason
    assert not repo.ask("[GMODE] " + "word " * 100).denied
    assert repo.status["phase"] == "idle"


def test_a_question_of_the_wrong_form_is_refused_with_its_cause(repo):
    ceremony, plain = {"question": "[GMODE]" + BODY}, {"question": "Tea?"}
    filled = repo.before("AskUserQuestion", questions=[ceremony], answers={"x": "Enter gmode"})
    assert "answers_filled_in" in filled.reason
    assert "not_alone" in repo.before("AskUserQuestion", questions=[plain, ceremony]).reason
    assert "from_subagent" in repo.other("s1", agent_id="x").ask("[GMODE]" + BODY).reason
    assert repo.before("AskUserQuestion", questions=[plain, plain]).raw == {}


@pytest.mark.parametrize(
    "name", ["../x", "a/hooks", "..", ".", "$(reboot)", "venv", "x" * 300, '"a b"']
)
def test_a_plugin_name_is_one_harmless_segment(repo, name):
    repo.approve("[GMODE]")
    assert repo.ask(f"[PLUGIN-LOCK] {name}" + BODY).denied


@pytest.mark.parametrize(
    ("label", "more"),
    [
        ("Reject", {}),
        (".", {}),
        ("enter gmode", {}),
        ("Enter gmode ", {}),
        ("Enter gmode, Reject", {}),
        (["Enter gmode"], {}),
        ("Enter gmode", {"answers": {}}),
        ("Enter gmode", {"answers": {}, "response": "Enter gmode"}),
        ("Enter gmode", {"answers": {"another question": "Enter gmode"}}),
        ("Enter gmode", {"afkTimeoutMs": 60000}),
    ],
)
def test_only_the_exact_label_grants_and_only_at_the_first_answer(repo, label, more):
    text = "[GMODE]" + BODY
    repo.ask(text, "c")
    repo.answer(text, label, "c", **more)
    repo.answer(text, "Enter gmode", "c")
    assert repo.status["phase"] == "idle"


def test_an_answer_must_match_an_admitted_question(repo):
    text = "[GMODE]" + BODY
    repo.answer(text, "Enter gmode", "never asked")
    repo.ask("[GMODE] too short", "short")
    repo.answer("[GMODE] too short", "Enter gmode", "short")
    repo.ask(text, "c")
    repo.answer(text + "more", "Enter gmode", "c")
    repo.answer(text, "Enter gmode", "another call")
    repo.other().answer(text, "Enter gmode", "c")
    assert repo.status["phase"] == "idle"
    repo.answer(text, "Enter gmode", "c")
    assert repo.status["phase"] == "gmode"


def test_replaying_an_answer_or_its_whole_exchange_grants_nothing(repo):
    text = "[GMODE]" + BODY
    repo.ask(text, "c")
    repo.answer(text, "Enter gmode", "c")
    assert repo.fire("exit_gmode")
    repo.answer(text, "Enter gmode", "c")
    assert repo.ask(text, "c").denied
    repo.answer(text, "Enter gmode", "c")
    assert repo.status["phase"] == "idle"


def test_an_answer_is_void_for_another_job(repo):
    text = "[JOB-APPROVE-PLUGIN]" + BODY
    repo.go_to("observe").ask(text, "c")
    assert repo.fire("bail") and repo.fire("park_job")
    repo.go_to("observe").answer(text, "Approve plugin access", "c")
    assert [job["plugin_lock_approval"] for job in repo.status["jobs"]] == [False, False]


def test_the_guard_is_checked_again_on_the_answer(repo):
    text = "[PLUGIN-LOCK] a" + BODY
    repo.approve("[GMODE]")
    repo.ask(text, "c")
    assert repo.fire("exit_gmode")
    assert "admission" in repo.answer(text, "Unlock plugin", "c").context
    assert repo.may_write(HOOK).denied


def test_approval_to_unlock_is_no_approval_to_create(repo):
    text = "[PLUGIN-LOCK] c" + BODY
    (repo.root / ".claude/plugins/c").mkdir()
    repo.approve("[GMODE]")
    assert "no tests" in repo.ask(text, "c").options[1]["description"]
    (repo.root / ".claude/plugins/c").rmdir()
    repo.answer(text, "Unlock plugin", "c")
    assert repo.status["lock"] is None


WRITABLE = {
    "src/a.py": {"execute", "gmode"},
    "CLAUDE.md": {*PHASES[1:], "gmode"},
    ".claude/plugins/a/docs/evolution.md": {*PHASES[1:], "gmode"},
    ".claude/plugins/a/hooks/voice.xml": {"condense", "gmode"},
    ".claude/commands/x.md": {"condense", "gmode"},
    ".seedfsm/voice.toml": {"condense", "gmode"},
    "../elsewhere.txt": {*PHASES, "gmode"},
    HOOK: set(),
    ".claude/plugins/loose.sh": set(),
    ".claude/plugins/a/data.json": set(),
    ".claude/settings.local.json": set(),
    ".git/hooks/pre-commit": set(),
    "src/../.claude/hooks/x.sh": set(),
}


@pytest.mark.parametrize("phase", [*PHASES, "gmode"])
def test_what_each_phase_may_write(repo, phase):
    repo.approve("[GMODE]") if phase == "gmode" else repo.go_to(phase)
    allowed = {path for path in WRITABLE if not repo.may_write(path).denied}
    assert allowed == {path for path, phases in WRITABLE.items() if phase in phases}


def test_a_link_is_judged_by_its_target_and_by_itself(repo):
    (repo.root / "src/in").symlink_to("../.claude/plugins/a/hooks")
    (repo.root / "src/state").symlink_to("../.claude/plugins/a/data.json")
    (repo.root / "src/out").symlink_to(repo.root.parent / "outside")
    assert repo.go_to("plan").may_write("src/out").denied
    repo.go_to("execute")
    assert not repo.may_write("src/out").denied
    assert repo.may_write("src/in/guard.sh").denied
    assert repo.may_write("src/in/../hooks/guard.sh").denied
    assert repo.before("Read", file_path=str(repo.root / "src/state")).denied


def test_a_history_keeps_to_its_word_limit(repo):
    path = ".claude/plugins/a/docs/evolution.md"
    repo.go_to("plan").write(path, "word " * 2000)
    assert "notes_fit" in repo.may_write(path, "word " * 2001).reason
    edit = {"file_path": str(repo.root / path), "old_string": "word"}
    assert repo.before("Edit", new_string="two words", **edit).denied
    assert not repo.before("Edit", new_string="", replace_all=True, **edit).denied
    assert not repo.may_write("CLAUDE.md", "word " * 3000).denied


def test_firing_a_question_is_answered_with_how_to_ask_it(repo):
    assert "- ask `[GMODE]`" in repo.fire("enter_gmode").reason
