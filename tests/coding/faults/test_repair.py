"""Damage of each kind is refused, and `seedfsm repair` mends it without granting anything."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from attrs import evolve

from seedfsm.cli import main
from seedfsm.coding.project import Project
from seedfsm.coding.repair import damaged_site, repair
from seedfsm.engine.events import Stop
from seedfsm.errors import SeedError
from seedfsm.spec import sources
from tests.coding.faults.bench import LONG, contents, settle
from tests.coding.faults.killing import killed_at
from tests.repo import BETTER, BODY, BROKEN, GOOD, HOOK, OTHER_HOOK


def replayed(state):
    """The journal holds no prompt, so a job that is rebuilt from it has no name."""
    return evolve(state, jobs={"1": {**state.jobs["1"], "name": None}})


@pytest.fixture(scope="module")
def _busy(_original, tmp_path_factory):
    bench = _original.copy_to(tmp_path_factory.mktemp("busy") / "project")
    bench.go_to("execute").unlock()
    bench.write(HOOK, BROKEN)
    assert bench.fire("discard_lock")
    bench.unlock()
    bench.write(HOOK, BETTER)
    assert not bench.ask("[GMODE]" + BODY, "waiting").denied
    return bench


@pytest.fixture
def busy(_busy, tmp_path):
    """An approved job, displaced work, an open lock with an edit, and a waiting question."""
    return _busy.copy_to(tmp_path.resolve() / "project")


def mended(bench, **options):
    report = repair(damaged_site(bench.root), os.environ, **options)
    bench.assert_healthy()
    return report


def sql(bench, statement):
    with closing(sqlite3.connect(bench.store / "state.db")) as connection, connection:
        connection.execute(statement)


def rewrite(bench, change):
    path = bench.store / "state.db"
    path.write_bytes(change(path.read_bytes()))


def object_file(bench, entry):
    id_ = entry[-40:]
    return bench.store / "vault/objects" / id_[:2] / id_[2:]


def assert_refused(bench):
    reply = bench.may_write(HOOK)
    assert reply.denied
    assert "`seedfsm repair`" in reply.reason
    with pytest.raises(SeedError, match="`seedfsm repair`"):
        bench.init()


@pytest.mark.slow
def test_a_healthy_store_is_left_alone(busy):
    before = contents(busy.store)
    done = busy.cli("repair", "--seal-spec", cwd="src")
    assert (done.returncode, done.stdout) == (0, "The store is healthy; nothing was changed.\n")
    assert contents(busy.store) == before


def test_a_project_without_a_store_is_sent_to_init(ungoverned):
    done = ungoverned.cli("repair")
    assert done.returncode == 2
    assert "seedfsm init" in done.stderr


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE snapshot SET json = substr(json, 1, 200)",
        "UPDATE snapshot SET json = x'ff00'",
        "DELETE FROM snapshot",
        "DROP TABLE snapshot",
    ],
)
def test_a_lost_snapshot_is_rebuilt_from_the_journal(busy, _busy, statement):
    sql(busy, statement)
    assert_refused(busy)
    report = mended(busy)
    assert "question" in report.lost[0] and "names that jobs took" in report.lost[0]
    state = _busy.governor.state  # no text of a prompt is in the journal
    assert busy.governor.state == replayed(state)
    busy.answer("[GMODE]" + BODY, "Enter gmode", "waiting")
    assert busy.status["phase"] == "execute"
    assert busy.fire("close_lock")
    assert busy.committed() == [HOOK]


def test_a_snapshot_that_the_journal_does_not_lead_to_gives_way(busy):
    sql(busy, """UPDATE snapshot SET json = replace(json, '"execute"', '"condense"')""")
    assert busy.status["phase"] == "condense"
    mended(busy)
    assert busy.status["phase"] == "execute"


@pytest.mark.parametrize(
    "statement", ["DELETE FROM journal WHERE seq = 6", "DROP TABLE journal", "DELETE FROM head"]
)
def test_a_broken_journal_is_cut_and_the_state_stays(busy, _busy, statement):
    sql(busy, statement)
    report = mended(busy)
    assert "whatever the journal held after entry" in report.lost[0]
    assert busy.governor.state == _busy.governor.state
    assert busy.journal[-1]["event"] == "repair"


def test_an_old_state_does_not_bring_its_grants_back(busy):
    busy.fire("discard_lock")
    sql(busy, f"DELETE FROM journal WHERE seq > {len(busy.journal) - 2}")
    sql(busy, "DELETE FROM snapshot")
    report = mended(busy)
    status = busy.status
    assert (status["phase"], status["lock"], status["job"]) == ("idle", None, None)
    [job] = status["jobs"]
    assert (job["status"], job["plugin_lock_approval"]) == ("active", False)
    assert "every flag lowered" in report.lost[-1]


DESTRUCTIONS = {
    "missing": lambda bench: (bench.store / "state.db").unlink(),
    "empty": lambda bench: rewrite(bench, lambda _: b""),
    "header": lambda bench: rewrite(bench, lambda data: b"x" * 100 + data[100:]),
    "truncated": lambda bench: rewrite(bench, lambda data: data[:5000]),
}


@pytest.mark.parametrize("kind", DESTRUCTIONS)
def test_a_destroyed_store_starts_again_from_the_seal(busy, _busy, kind):
    DESTRUCTIONS[kind](busy)
    damaged, vault = contents(busy.store).get("state.db"), contents(busy.store / "vault")
    assert_refused(busy)
    busy.commit("The edit matches HEAD, and is still not history")
    report = mended(busy)

    assert contents(busy.store / "vault").items() >= vault.items()
    assert (report.kept and Path(report.kept, "state.db").read_bytes()) == damaged
    busy.prompt()
    assert report.breach == busy.status["breach"] == [HOOK]
    assert busy.status["lock"] is None
    assert busy.project.sealed()[1] == _busy.project.sealed()[1]
    assert busy.text(HOOK) == BETTER


def test_reverted_work_is_still_not_history_after_a_repair(busy):
    busy.fire("discard_lock")
    settle()
    DESTRUCTIONS["missing"](busy)
    mended(busy)
    busy.put(HOOK, BROKEN)
    busy.commit("Slip it in")
    busy.prompt()
    assert busy.status["breach"] == [HOOK]


def test_a_process_that_holds_the_old_database_does_the_new_one_no_harm(busy):
    old = Project(busy.project.site)
    assert old.governor().handle(Stop(session="another"))
    (busy.store / "state.db").unlink()  # its write-ahead log stays behind
    repair(busy.project.site, os.environ)
    busy.prompt()
    assert old.governor().state["job"] == "1"
    old.store.close()
    busy.assert_healthy()


def test_a_repair_waits_for_work_that_is_running(busy):
    sql(busy, "DELETE FROM snapshot")
    with busy.project.store.claim(), pytest.raises(SeedError, match="in use"):
        mended(busy)
    assert mended(busy).found


@pytest.mark.slow
def test_the_command_says_what_was_lost(busy):
    DESTRUCTIONS["header"](busy)
    done = busy.cli("repair")
    assert done.returncode == 0
    for words in ["not a database", "lost    the state", "kept    /", f"from the seal: {HOOK}"]:
        assert words in done.stdout
    assert json.loads(busy.cli("repair", "--json").stdout)["found"] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(300 if LONG else 12))
def test_a_scribble_anywhere_in_the_database_is_mended(busy, _busy, seed):
    dice, size = random.Random(seed), (busy.store / "state.db").stat().st_size
    at = dice.randrange(1 if seed % 2 else 0, size // 4096) * 4096 + dice.choice([0, 100, 3800])
    rewrite(busy, lambda data: data[:at] + dice.randbytes(40) + data[at + 40 :])
    report, state = mended(busy), _busy.governor.state
    if any("names that jobs took" in loss for loss in report.lost):
        state = replayed(state)
    assert busy.project.sealed()[1] == _busy.project.sealed()[1]
    assert busy.governor.state == state or busy.status["lock"] is None


@pytest.mark.slow
def test_a_repair_that_is_killed_can_be_run_again(busy, _busy, tmp_path, record_property):
    sql(busy, "DELETE FROM snapshot")
    saved = busy.copy_to(tmp_path / "spare")

    def run():
        repair(busy.project.site, os.environ)

    boundaries = killed_at(None, run, busy.root)
    record_property("crash points", len(boundaries))
    for point in range(len(boundaries)):
        saved.copy_to(busy.root)
        assert killed_at(point, run, busy.root) is None
        run()
        assert busy.governor.state == replayed(_busy.governor.state) or busy.status["breach"] == [
            HOOK
        ]
        busy.assert_sound()


def test_damaged_objects_are_found_again_on_disk_and_in_history(busy, _busy):
    for path in busy.store.glob("vault/objects/??/*"):
        if path not in {
            object_file(busy, e) for e in _busy.project.vault.find(*_busy.displaced()).values()
        }:
            path.write_bytes(path.read_bytes()[:-5])
    busy.put(HOOK, GOOD)
    assert_refused(busy)
    report = mended(busy)
    assert (report.kept, report.breach) == (None, [])
    assert [line for line in report.lost if "displaced" not in line] == []
    assert busy.governor.state == _busy.governor.state


def test_a_revert_waits_for_the_sealed_file_that_it_needs(busy, _busy):
    sealed = _busy.project.sealed()[1]
    shutil.copy(object_file(busy, sealed[".claude/settings.json"]), object_file(busy, sealed[HOOK]))
    assert "`seedfsm repair`" in busy.fire("discard_lock").reason
    assert busy.text(HOOK) == BETTER
    busy.put(OTHER_HOOK, BROKEN)  # now only git has the sealed text
    assert mended(busy).lost == []
    busy.prompt()
    assert busy.text(HOOK) == GOOD


def test_a_missing_vault_is_rebuilt_if_the_disk_matches_the_seal(bench):
    shutil.rmtree(bench.store / "vault")
    assert bench.may_write("src/a.py").denied
    assert mended(bench).lost == []
    assert bench.status["breach"] == []


def test_a_sealed_file_that_is_lost_for_good_is_not_replaced_by_what_is_on_disk(bench):
    bench.put(HOOK, BETTER)
    assert bench.cli("accept").returncode == 0
    object_file(bench, bench.project.sealed()[1][HOOK]).unlink()
    bench.put(HOOK, BROKEN)
    report = mended(bench)
    assert (report.lost, report.breach) == ([f"of the seal: {HOOK}"], [HOOK])


def test_a_damaged_copy_is_not_trusted_when_work_is_displaced(busy):
    object_file(busy, busy.project.vault.add("100644", BETTER.encode())).write_bytes(b"")
    assert busy.recovered(busy.fire("discard_lock").to_agent, HOOK) == BETTER


def test_lost_work_is_named_and_hides_no_other(busy):
    [saved] = busy.displaced()
    object_file(busy, busy.project.vault.find(saved)[HOOK]).unlink()
    assert f"{HOOK} (damaged)" in busy.cli("recover").stdout
    assert mended(busy).lost == [f"of the displaced work {saved}: {HOOK}"]


@pytest.fixture
def upgrade(monkeypatch, tmp_path):
    """Change the bundled seed, as a later release might."""
    folder = Path(shutil.copytree(sources.bundled()["seed"].parent, tmp_path / "seed"))

    def change(old, new):
        for file in folder.rglob("*.toml"):
            file.write_text(file.read_text().replace(old, new))
        monkeypatch.setattr(sources, "bundled", lambda: {"seed": folder / "spec.toml"})

    return change


def test_the_state_survives_a_change_of_the_bundled_spec(busy, _busy, upgrade):
    state = _busy.governor.state
    upgrade(
        "[machines.plugin_lock_approval]",
        '[machines.mood]\nstates = ["calm"]\n[machines.plugin_lock_approval]',
    )
    assert not busy.may_write(HOOK).denied
    assert busy.governor.state.values == {**state.values, "mood": "calm"}
    assert busy.governor.state.jobs == state.jobs
    busy.answer("[GMODE]" + BODY, "Enter gmode", "waiting")
    assert (busy.status["phase"], busy.committed()) == ("gmode", [HOOK])
    busy.assert_healthy()


def test_a_state_that_the_bundled_spec_has_dropped_is_given_up(busy, upgrade):
    upgrade("editing", "changing")
    assert busy.may_write(HOOK).denied
    report = mended(busy)
    assert "lacks the current state" in report.found[0]
    assert (busy.status["lock"], report.breach) == (None, [HOOK])


@pytest.mark.slow
def test_a_sealed_spec_that_no_longer_loads_is_replaced_only_when_asked(bench, tmp_path, upgrade):
    own = 'extends = "seed"\n[settings]\ndrift_threshold = 10\n'
    bench.put(".seedfsm/spec.toml", own)
    assert bench.cli("accept").returncode == 0
    upgrade("drift_threshold", "drift_limit")
    bench = bench.copy_to(tmp_path / "reopened")
    assert_refused(bench)
    with pytest.raises(SeedError, match="--seal-spec"):
        mended(bench)
    with pytest.raises(SeedError, match="drift_threshold"):
        mended(bench, seal_spec=True)

    bench.put(".seedfsm/spec.toml", own.replace("threshold", "limit"))
    bench.put(HOOK, BROKEN)
    report = mended(bench, seal_spec=True)
    assert (report.sealed, report.breach) == ([".seedfsm/spec.toml"], [HOOK])


NEWER = {
    "database": "PRAGMA user_version = 2",
    "snapshot": """UPDATE snapshot SET json = replace(json, '"format":', '"format":9')""",
}


@pytest.mark.parametrize("part", NEWER)
def test_a_newer_store_is_refused_and_not_touched(busy, part, monkeypatch, capsys):
    sql(busy, NEWER[part])
    before = contents(busy.root)
    monkeypatch.chdir(busy.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    commands = ["init", "uninstall", "status", "accept", "recover", "repair", "replay", "doctor"]
    for command in map(str.split, [*commands, "fire close_lock", "ask [GMODE]"]):
        assert main(command) == 1, command
        assert "Upgrade seedfsm" in "".join(capsys.readouterr()), command
    assert "Upgrade seedfsm" in busy.may_write(HOOK).reason
    settle()
    (busy.store / "resident.lock").unlink(missing_ok=True)  # `doctor` asks if one is running
    assert contents(busy.root) == before
