"""The operator's commands, in a project and on a service's store."""

import json
import shlex
import sys

import pytest

from seedfsm import Call, Governors
from tests.repo import BETTER, BODY, BROKEN, HOOK
from tests.store import postgres
from tests.store.conftest import BANK, server, shared_url  # noqa: F401
from tests.store.test_keyed import sql

REFUND = Call("refund", {"amount": 30})


@pytest.fixture
def bank(shared_url):  # noqa: F811
    with Governors(BANK, shared_url) as governors:
        governors["a"].handle(Call("pay", {}))
        yield governors, f"--store {shlex.quote(shared_url)}"


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    return repo


def events_in(log):
    return [line.split()[3].rstrip(":") for line in log.splitlines()]


def test_status_in_a_terminal_gives_the_operators_next_command(project, cli):
    assert cli("status", "").out.startswith("Nothing waits for you.\n")
    request = project.governor.request("[GMODE] to mend a typo" + BODY).request
    shown = cli("status", "").out
    assert shown.startswith(f"Waiting for you\n  Question {request.id}: [GMODE] to mend a typo")
    assert f"`seedfsm approve {request.id}`" in shown and "seedfsm approve" not in cli("status").out
    assert cli(f"approve {request.id}", "2\n").status == 0

    project.run("python3 -c \"open('.claude/plugins/a/hooks/' + 'new.sh', 'w')\"")
    shown = cli("status", "").out
    assert "new.sh" in shown and "`seedfsm accept`" in shown and "seedfsm approve" not in shown


@pytest.mark.slow
def test_the_log_shows_what_happened_and_json_stays_whole(project, cli):
    project.go_to("observe").may_write(HOOK)
    project.run("ls")
    project.unlock()
    for text in (BROKEN, BETTER):
        project.write(HOOK, text)
        project.fire("close_lock")
    log = cli("log").out
    events = events_in(log)
    assert {"advance", "ask.unlock_plugin", "unlock_plugin", "tests_failed", "sealed"} <= {*events}
    assert events.count("write.code") == 1 and not {"done", "spec", "run.read_only"} & {*events}
    assert "phase → observe" in log and "1 test command, 1 failed" in log
    assert any("sealed" in line and HOOK in line for line in log.splitlines())
    assert f"commit {project.git('rev-parse', 'HEAD')[:10]}" in log

    everything = [entry["event"] for entry in project.journal]
    assert events_in(cli("log --all").out) == everything
    assert [entry["event"] for entry in json.loads(cli("log --json").out)["entries"]] == everything
    assert cli("log -n 5").out.splitlines() == log.splitlines()[-5:] and not cli("log -n 0").out


@pytest.mark.slow
def test_a_signal_in_a_project_is_the_operators_alone(ungoverned, cli, monkeypatch, tmp_path):
    (tmp_path / "paused.toml").write_text(
        'extends = "gate"\ntriggers.operator.pause = {}\n[machines.pace]\n'
        'states = ["going", "paused"]\non.pause = { from = "going", to = "paused" }\n'
    )
    project = ungoverned.init(tmp_path / "paused.toml")
    monkeypatch.chdir(project.root)
    assert "`seedfsm signal pause`" in cli("status", "").out
    assert project.may_run("seedfsm signal pause").denied
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        assert cli("signal pause").status == 1
    assert [cli(f"signal {name}").status for name in ("tests_passed", "unlock_plugin")] == [2, 2]
    assert [cli("signal pause").status for _ in range(2)] == [0, 1]
    assert project.status["machines"]["pace"] == "paused"


def test_two_people_approve_in_their_role(bank, cli):
    governors, store = bank
    request = governors["a"].handle(REFUND).request
    [listed] = json.loads(cli(f"status {store} --json").out)["waiting"]
    assert (listed["key"], listed["id"]) == ("a", request.id)
    for shown in (cli(f"status {store}").out, cli(f"status {store} --key a").out):
        assert f"`seedfsm approve {request.id} --role supervisor --store " in shown
        assert postgres.PASSWORD not in shown

    approve = f"approve {request.id} {store} --key a"
    assert "terminal" in cli(f"{approve} --role supervisor").err
    assert "role supervisor" in cli(f"{approve} --role clerk", "2\n").err
    for _ in range(2):
        shown = cli(f"{approve} --role supervisor --by u1", "2\n").out
        assert "30" in shown and "still waits" in shown
    assert not governors["a"].check(REFUND)
    assert cli(f"{approve} --role supervisor --by u2", "2\n").out.endswith("Approved.\n")
    assert [governors["a"].handle(REFUND).allowed for _ in range(2)] == [True, False]
    log = cli(f"log {store} --key a").out
    assert "waits for approval" in log and "by u1" in log
    assert "by u2" in log and "allowed call.refund" in log
    assert cli(f"replay {store}").status == 0


def test_an_answer_that_needs_the_services_effect_is_given_through_the_app(
    bank, cli, tmp_path, monkeypatch
):
    governors, store = bank
    request = governors["a"].request("[NOTIFY] May I?").request
    refused = cli(f"approve {store} --key a --spec {BANK}", "2\n")
    assert refused.status == 2 and "send_receipt" in refused.err
    assert governors["a"].requests == (request,)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "bank_app.py").write_text(
        "from seedfsm import Governors\n"
        "async def send_receipt(_): print('The receipt is sent.')\n"
        "effects = {'send_receipt': send_receipt}\n"
        f"governors = Governors({str(BANK)!r}, {shlex.split(store)[1]!r}, effects=effects)\n"
    )
    try:
        assert "--app bank_app:governors --key a`" in cli("status --app bank_app:governors").out
        assert "The receipt is sent." in cli("approve --app bank_app:governors --key a", "2\n").out
    finally:
        del sys.modules["bank_app"]
    assert governors.waiting() == []


def test_a_built_in_fact_never_answers_for_the_services_own(cli, tmp_path):
    url, exists = f"sqlite:///{tmp_path}/agents.db", [True]
    with Governors("seed", url, facts={"plugin_exists": lambda _: exists[0]}) as governors:
        governors["a"].request("[GMODE]" + BODY)
        assert cli(f"approve --store {url} --key a", "2\n").status == 0
        request = governors["a"].request("[PLUGIN-LOCK] a" + BODY).request
        exists[0] = False
        assert "[PLUGIN-LOCK] a" in cli(f"status --store {url} --key a").out
        assert "use --app" in cli(f"approve --store {url} --key a", "2\n").err
        assert governors["a"].requests == (request,)


def test_an_answer_is_not_used_up_for_want_of_the_services_fact(cli, tmp_path):
    url, spec = f"sqlite:///{tmp_path}/agents.db", tmp_path / "urgent.toml"
    spec.write_text(
        BANK.read_text().replace('"open", do = "send_receipt"', '"open", if = "urgent"')
    )
    with Governors(spec, url, facts={"urgent": lambda _: True}) as governors:
        request = governors["a"].request("[NOTIFY] May I?").request
        ran = cli(f"approve --store {url} --key a", "2\n")
        assert ran.status and "urgent" in ran.err and governors["a"].requests == (request,)


def test_a_signal_takes_typed_facts(bank, cli):
    governors, store = bank
    assert "`seedfsm signal freeze reason=… --store " in cli(f"status {store} --key a").out
    freeze = f"signal {store} --key a freeze"
    for facts, status, words in [
        ("reason=fraud level=3", 1, "give urgent=VALUE"),
        ("reason=holiday urgent=true level=3", 1, "freeze"),
        ("reason=fraud urgent=yes level=3", 2, "true or false"),
        ("reason=fraud urgent=true level=9", 2, "level"),
        ("reasn=fraud", 2, "the nearest is 'reason'"),
        ("fraud", 2, "FACT=VALUE"),
    ]:
        ran = cli(f"{freeze} {facts}")
        assert ran.status == status and words in ran.err, ran
    assert cli(f"{freeze} reason=fraud urgent=true level=3").out == "freeze was fired.\n"
    assert not governors["a"].handle(Call("pay", {}))
    assert "`seedfsm signal thaw --store " in cli(f"status {store} --key a").out


def test_replay_names_the_conversation_that_was_altered(bank, cli):
    governors, store = bank
    governors["b"].handle(Call("look", {}))
    assert cli(f"replay {store}").out == "4 entries: ok\n"
    sql(shlex.split(store)[1], "UPDATE seedfsm_journal SET entry = replace(entry, 'look', 'pay')")
    ran = cli(f"replay {store}")
    assert ran.status == 1 and ran.out.startswith("b: entry 2: altered")
    assert cli(f"replay {store} --key a").status == 0


def test_a_mistake_is_named_and_stores_nothing(bank, cli, tmp_path):
    governors, store = bank
    for line, words in [
        (f"status {store} --key typo", "no conversation with the key 'typo'"),
        (f"signal thaw {store} --key typo", "no conversation with the key 'typo'"),
        (f"log {store}", "--key"),
        (f"approve {store}", "--key"),
        ("log --key a", "--store"),
        ("status --app no_such_module:governors", "cannot be imported"),
        ("status --app os:sep", "must be a Governors"),
        (f"status --store sqlite:///{tmp_path}/typo.db", "typo.db cannot be used"),
    ]:
        ran = cli(line)
        assert ran.status and words in ran.err, ran
    assert list(governors) == ["a"] and not list(tmp_path.glob("typo*"))
