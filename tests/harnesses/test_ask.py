"""`seedfsm ask`, and `seedfsm approve` on a real terminal."""

import os
import subprocess
import sys

import pytest

from tests.harnesses.agents import approve
from tests.repo import BODY

GMODE = "[GMODE]" + BODY


def file(repo, text=GMODE):
    return repo.governor.request(text, repo.session).request.id


@pytest.mark.slow
def test_the_lock_goes_to_the_session_whose_hook_judged_the_command(repo):
    repo.approve("[GMODE]")
    repo.other("s2").may_run("seedfsm ask ...")
    assert repo.cli("ask", "[PLUGIN-LOCK] a" + BODY, cwd="src").returncode == 0
    assert repo.status["lock"] is None
    status, shown = approve(repo, "2\n")
    assert status == 0 and "1. Reject" in shown and "2. Unlock plugin" in shown
    assert repo.status["lock"]["holder"] == "s2"
    assert "The story of a." not in repo.after(command="ls").context
    assert "The story of a." in repo.other("s2").after(command="ls").context
    assert "The story of a." not in repo.other("s2").after(command="ls").context


def test_a_diff_to_review_is_shown_line_by_line(ungoverned):
    ungoverned.put(".claude/hooks/hook.sh", "old\n")
    ungoverned.commit("Add a hook")
    repo = ungoverned.init()
    repo.unlock("hooks")
    repo.write(".claude/hooks/hook.sh", "new\n")
    assert repo.cli("ask", "[PLUGIN-REVIEW] hooks").returncode == 0
    status, shown = approve(repo, "2\n")
    assert status == 0 and {"  | -old", "  | +new"} <= set(shown.splitlines())


def test_the_harnesss_variable_names_the_session(repo):
    repo.may_run("seedfsm ask ...")
    repo.other("s2").may_run("ls")
    inherited = os.environ | {"CLAUDE_CODE_SESSION_ID": "outer", "CODEX_SESSION_ID": "s1"}
    repo.cli("ask", "-", env=inherited, input="\ufeff" + GMODE.replace("\n", "\r\n"))
    assert [(r.session, r.text) for r in repo.governor.requests] == [("s1", GMODE)]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["[GMODE] please"], 1, "too_short"),
        (["May I?"], 2, "[PLUGIN-LOCK]"),
        (["[GMODE] " + "x" * 100_000], 1, "too_long"),
        (["--outcome", "../7"], 2, "no question '../7'"),
    ],
)
def test_what_cannot_be_asked(repo, arguments, status, cause):
    done = repo.cli("ask", *arguments)
    assert done.returncode == status and cause in done.stderr and not repo.governor.requests


@pytest.mark.slow
def test_approve_needs_the_operators_terminal(repo):
    file(repo)
    piped = repo.cli("approve", input="2\n")
    assert piped.returncode == 1 and "own terminal" in piped.stderr
    status, shown = approve(repo, "2\n", env={"GEMINI_CLI_IN_SHELL": "1"})
    assert status == 1 and "own terminal" in shown
    assert repo.status["phase"] == "idle" and repo.governor.requests


@pytest.mark.parametrize(("keys", "said"), [("\n", "Reject"), ("yes, later\n", "yes, later")])
@pytest.mark.slow
def test_anything_but_the_approving_option_rejects(repo, keys, said):
    id_ = file(repo)
    assert approve(repo, keys)[0] == 1
    assert repo.status["phase"] == "idle" and not repo.governor.requests
    outcome = repo.cli("ask", "--outcome", id_)
    assert outcome.returncode == 1 and f"(enter_gmode): {said}" in outcome.stdout


def test_the_agents_text_stays_text(repo):
    file(repo, GMODE + "\x1b[2J\u202e\r\n2. Reject: Nothing changes.")
    status, shown = approve(repo, "\x04")
    assert "\\x1b[2J\\u202e" in shown and "\x1b" not in shown and "\n  | 2. Reject" in shown
    assert status == 1 and repo.governor.requests


@pytest.mark.slow
def test_an_id_picks_the_question_and_the_rules_are_checked_again(repo):
    first, second = file(repo), file(repo, GMODE + " again")
    status, shown = approve(repo, "", "99")
    assert status == 2 and f"waiting: {first}, {second}" in shown
    assert approve(repo, "enter gmode\n", first)[0] == 0
    status, shown = approve(repo, "2\n", second)
    assert status == 1 and "seedfsm refused enter_gmode" in shown


@pytest.mark.slow
def test_the_agent_can_wait_for_the_answer(repo):
    command = [sys.executable, "-m", "seedfsm", "ask", "--wait", GMODE]
    with subprocess.Popen(command, cwd=repo.root, stdout=subprocess.PIPE, text=True) as asking:
        assert "is filed" in asking.stdout.readline()
        approve(repo, "2\n")
        assert "Phase gmode" in asking.stdout.read()
    assert asking.returncode == 0
