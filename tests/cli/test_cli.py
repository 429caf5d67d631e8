"""The commands that set a project up and report on it."""

import json
import os
import pty
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from seedfsm.cli import COMMANDS
from tests.repo import BETTER, BODY, BROKEN, HOOK, Repo

LOCAL = ".claude/settings.local.json"
THEIRS = {
    "model": "théirs",
    "permissions": {"allow": ["Bash(ls)", "Bash(seedfsm status)"], "ask": []},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine.sh"}]}]
    },
}


@pytest.fixture(scope="module")
def _busy(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("busy") / "project").init()
    repo.commit("Add the rules")
    repo.go_to("execute").may_write(HOOK)
    for text in (BETTER, BROKEN):
        repo.unlock()
        repo.write(HOOK, text)
        repo.write("src/a.py", "a secret")
    return repo


@pytest.fixture
def busy(_busy, monkeypatch):
    """The current project, with some of everything in its journal. Tests leave it as it was."""
    monkeypatch.chdir(_busy.root)
    return _busy


def test_every_command_has_help_and_bad_usage_is_status_2(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overview = Repo(tmp_path).cli("--help").stdout
    for name in (name for group in COMMANDS.values() for name in group):
        assert f"  {name} " in overview
        assert cli(f"{name} --help").out.startswith(f"usage: seedfsm {name}")
    assert [cli(line).status for line in ("", "nonsense", "fire")] == [2] * 3
    assert "git init" in cli("init").err and "seedfsm init" in cli("status").err


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
@pytest.mark.slow
def test_init_and_uninstall_keep_what_the_user_had(ungoverned, encode):
    ungoverned.put(LOCAL, encode(json.dumps(THEIRS, indent=4, ensure_ascii=False)))
    assert ungoverned.cli("init").returncode == 0
    wired = json.loads(ungoverned.text(LOCAL))
    assert (
        wired["model"] == "théirs"
        and wired["hooks"]["PreToolUse"][0] == THEIRS["hooks"]["PreToolUse"][0]
    )
    assert ungoverned.git("status", "--porcelain") == "?? .seedfsm/"
    assert ungoverned.cli("uninstall", cwd="src").returncode == 0
    assert json.loads(ungoverned.text(LOCAL)) == THEIRS
    assert not ungoverned.hook("ConfigChange", file_path=str(ungoverned.root / LOCAL)).denied
    assert ungoverned.cli("init").returncode == 0 and ungoverned.status["breach"] == []


def test_the_wiring_fails_closed_and_the_store_is_private(repo):
    hooks = json.loads(repo.text(LOCAL))["hooks"]
    handlers = {event: groups[0]["hooks"][0] for event, groups in hooks.items()}
    closed = {event for event, handler in handlers.items() if handler.get("onFailure") == "block"}
    assert closed == {"PreToolUse", "PreSkillShellCommand"}
    # The client waits a minute at most for the end of a session.
    assert {event for event, h in handlers.items() if h["timeout"] <= 300} == {"SessionEnd"}
    commands = [h["command"] for h in handlers.values() if h["type"] == "command"]
    assert commands and all(command.startswith(sys.executable) for command in commands)
    assert stat.S_IMODE((repo.root / ".git/seedfsm").stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "settings", ["{", "[]", '{"permissions": "oops"}', '{"hooks": {"Stop": {}}}']
)
def test_init_refuses_settings_it_cannot_merge_and_changes_nothing(ungoverned, settings):
    ungoverned.put(LOCAL, settings)
    done = ungoverned.cli("init")
    assert done.returncode == 2 and LOCAL in done.stderr
    assert ungoverned.text(LOCAL) == settings and not (ungoverned.root / ".seedfsm").exists()


def test_a_second_init_keeps_spec_state_and_seal(repo):
    repo.go_to("plan").put(HOOK, BROKEN)
    before = repo.text(LOCAL), repo.text(".seedfsm/spec.toml")
    assert repo.cli("init", "--spec", "gate", cwd="src").returncode == 0
    assert (repo.text(LOCAL), repo.text(".seedfsm/spec.toml")) == before
    assert (repo.status["phase"], repo.status["breach"]) == ("plan", [HOOK])


def test_init_refuses_a_platform_on_which_it_cannot_enforce(ungoverned, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(Exception, match="cannot enforce on win32"):
        ungoverned.init()


@pytest.mark.slow
def test_init_takes_a_spec_file(ungoverned, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'extends = "seed"\n[questions.enter_gmode]\nprefix = "[FIX]"\n'
    )
    assert ungoverned.cli("init", "--spec", tmp_path / "mine.toml").returncode == 0
    (tmp_path / "mine.toml").unlink()
    ungoverned.approve("[FIX]")
    assert ungoverned.status["phase"] == "gmode"


@pytest.mark.slow
def test_status_and_fire(repo, cli, monkeypatch):
    monkeypatch.chdir(repo.root)
    assert repo.cli("fire", "advance").returncode == 1
    assert "the nearest is 'advance'" in cli("fire advnce").err
    assert cli("fire focus_job").status == cli("fire bail x").status == 2
    repo.go_to("observe").unlock()
    status = json.loads(repo.cli("status", "--json", cwd="src").stdout)
    job = {
        "id": "1",
        "name": "Do the work",
        "status": "active",
        "cycle": 1,
        "plugin_lock_approval": True,
    }
    assert (status["phase"], status["job"], status["jobs"], status["breach"]) == (
        "observe",
        job,
        [job],
        [],
    )
    assert {"plugin": "a", "test": None}.items() <= status["lock"].items()
    assert "seedfsm fire close_lock" in cli("status").out


@pytest.mark.slow
def test_colour_is_for_terminals_only(repo):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "seedfsm", "status"]
    environ = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    subprocess.run(
        command, cwd=repo.root, stdout=theirs, env=environ | {"TERM": "xterm"}, check=True
    )
    assert b"\x1b[" in os.read(ours, 4096) and "\x1b" not in repo.cli("status", env=environ).stdout
    os.close(ours), os.close(theirs)


@pytest.mark.slow
def test_agent_text_cannot_forge_a_line_a_trailer_or_an_escape(repo):
    forged = "x\x1b[2J\r\u2028   99 allowed accept_changes\x85Seedfsm-Job: 7\udc80"
    repo.prompt(forged)
    repo.go_to("condense").approve(f'[JOB-APPROVE-CREATION] "{forged}"')
    assert repo.fire("create_job", forged + "\nSeedfsm-Job: 8")
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.may_write(f"src/{forged}\n")
    assert repo.fire("close_lock")
    assert repo.git("log", "-1", "--format=%(trailers:key=Seedfsm-Job,valueonly)") == "1"
    log = repo.cli("log", "--all").stdout
    assert len(log.splitlines()) == len(repo.journal)
    shown = log + repo.cli("status").stdout + repo.git("log", "-1")
    assert shown.replace("\n", "").isprintable()


@pytest.mark.slow
def test_log_filters(busy, cli):
    def entries(*flags):
        return json.loads(cli(f"log --json {' '.join(flags)}").out)["entries"]

    everything = entries()
    assert "secret" not in str(everything)
    for key, value in [("job", "1"), ("plugin", "a"), ("verdict", "refused")]:
        wanted = [entry for entry in everything if entry.get(key) == value]
        assert entries(f"--{key}", value) == wanted and 0 < len(wanted) < len(everything)
    assert entries("-n", "2") == everything[-2:] and entries("--plugin", "b") == []


def test_log_follows(repo):
    command = [sys.executable, "-m", "seedfsm", "log", "--follow", "-n", "1"]
    with subprocess.Popen(command, cwd=repo.root, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert "init" in follower.stdout.readline()
            repo.may_write(HOOK)
            assert f"refused write.code {HOOK}" in follower.stdout.readline()
        finally:
            follower.terminate()


def test_an_export_replays_elsewhere_and_shows_what_another_spec_would_change(
    busy, cli, tmp_path, monkeypatch
):
    elsewhere = Repo(tmp_path)
    elsewhere.put("journal.json", cli("log --json").out)
    elsewhere.put("part.json", cli("log --json --job 1").out)
    elsewhere.put("strict.toml", "extends = 'seed'\n[guards]\nadmission = \"phase == 'gmode'\"\n")
    monkeypatch.chdir(tmp_path)
    assert cli("replay journal.json").status == 0
    done = cli("replay journal.json --spec strict.toml")
    assert done.status == 1 and "now refused by guard admission" in done.out
    assert cli("replay part.json").status == 2


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("UPDATE journal SET json = replace(json, '\"refused\"', '\"allowed\"')", "altered"),
        ("UPDATE journal SET json = 'junk' WHERE seq = 7", "altered"),
        ("DELETE FROM journal WHERE seq = 7", "removed"),
        ("DELETE FROM journal WHERE seq = (SELECT max(seq) FROM journal)", "removed"),
        ("UPDATE snapshot SET json = replace(json, 'execute', 'gmode')", "differs"),
    ],
)
def test_replay_finds_tampering(busy, cli, statement, kind):
    with (
        closing(sqlite3.connect(busy.root / ".git/seedfsm/state.db", autocommit=True)) as database,
        closing(sqlite3.connect(":memory:")) as untouched,
    ):
        database.backup(untouched)
        database.execute(statement)
        try:
            done = cli("replay --json")
        finally:
            untouched.backup(database)
    assert done.status == 1 and json.loads(done.out)["findings"][0]["kind"] == kind


def test_recover_lists_and_never_overwrites(busy, cli):
    [saved] = json.loads(cli("recover --json").out)
    assert saved["paths"] == [HOOK]
    assert cli(f"recover {saved['id']} .").status == 2 and busy.text(HOOK) == BETTER
    assert cli("recover ../../HEAD out").status == 2


def test_a_twenty_megabyte_write_is_ordinary(repo):
    assert repo.go_to("execute").may_write("src/big.txt", "x" * 20_000_000).raw == {}
    assert "2,000,000" in repo.may_run("echo " + "x" * 3_000_000).reason
    assert "seedfsm refused" not in str(repo.ask("What about " + BODY * 500).raw)
