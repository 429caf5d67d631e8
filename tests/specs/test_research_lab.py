import pytest

from tests.repo import BODY

PROTOCOL = "protocols/sleep/protocol.md"
VALIDATOR = "protocols/sleep/tests/test-checklist.sh"
LOCK = "[PROTOCOL-LOCK] protocol-sleep"


@pytest.fixture
def repo(ungoverned):
    ungoverned.put(PROTOCOL, "Obtain consent.\n")
    ungoverned.put(VALIDATOR, "grep -q consent protocol.md\n")
    ungoverned.init("research-lab").commit("Add the rules")
    return ungoverned


@pytest.mark.slow
def test_a_protocol_needs_both_approvals_and_its_checklist(repo):
    repo.go_to("plan")
    assert "[PROTOCOL-LOCK]" in repo.may_write(PROTOCOL).reason
    repo.approve("[JOB-APPROVE-PLUGIN]")
    assert "- ask `[ETHICS-APPROVAL]`" in repo.ask(LOCK + BODY).reason
    repo.approve("[ETHICS-APPROVAL]")
    assert "ethics approval" in repo.prompt().context
    repo.approve(LOCK)

    repo.write(PROTOCOL, "Just begin.\n")
    assert repo.fire("advance")
    assert repo.text(PROTOCOL) == "Obtain consent.\n"

    repo.approve(LOCK)
    repo.write(PROTOCOL, "Obtain written consent.\n")
    assert "[REVIEWER-LOCK]" in repo.may_write(VALIDATOR).reason
    repo.approve("[REVIEWER-LOCK] test-checklist.sh")
    repo.write(VALIDATOR, "grep -q 'written consent' protocol.md\n")
    assert repo.fire("close_lock")
    assert repo.committed() == [PROTOCOL, VALIDATOR]


def test_ethics_approval_alone_opens_nothing(repo):
    repo.go_to("observe").approve("[ETHICS-APPROVAL]")
    reason = repo.ask(LOCK + BODY).reason
    assert "[guard: admission]" in reason and "[INVESTIGATION-PROTOCOL]" in reason


def test_gmode_opens_a_plugin_but_neither_an_old_protocol_nor_a_new_one(repo):
    repo.prompt()
    repo.approve("[GMODE]")
    for lock in (LOCK, "[PROTOCOL-LOCK] protocol-diet"):
        assert "[interlock: ethics]" in repo.ask(lock + BODY).reason
    assert not repo.ask("[PROTOCOL-LOCK] a" + BODY).denied
    repo.approve("[ETHICS-APPROVAL]")
    assert "protocols/diet" in repo.approve("[PROTOCOL-LOCK] protocol-diet").notice
    assert "protocols/diet/docs/evolution.md" in repo.committed()


def test_review_stands_between_verify_and_condense(repo):
    repo.go_to("verify").fire("advance")
    assert "Phase review." in repo.prompt().context
    assert repo.may_write("src/a.py").denied and not repo.may_write("CLAUDE.md").denied
    assert repo.ask("[INVESTIGATION-PROTOCOL] Naps" + BODY).denied
    assert repo.fire("back_to_execute")
    repo.go_to("condense").approve("[INVESTIGATION-PROTOCOL] Naps")
    job = repo.status["jobs"][-1]
    assert (job["name"], job["plugin_lock_approval"], job["ethics_approval"]) == (
        "Naps",
        True,
        False,
    )


def test_a_protocol_changed_unseen_is_a_breach(repo):
    repo.put(PROTOCOL, "Just begin.\n")
    assert PROTOCOL in repo.after(command="./script").notice
