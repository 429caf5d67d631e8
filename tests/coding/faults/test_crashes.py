"""SIGKILL at each boundary of each operation."""

import os
import re
import signal
import time

import pytest

from seedfsm.coding.vetting import note_verified
from tests.coding.faults.bench import LONG, Bench, start
from tests.coding.faults.killing import killed_at
from tests.coding.faults.scenes import DOOMED, SCENES, Picture, Stage
from tests.repo import BETTER, BROKEN, CHECK, GOOD, HOOK, TEST


def points(boundaries):
    """Saving one object or note is much like saving the next, so by default few are tried."""
    alike = r"/vault[/.]|/activity/|commits\.stamp"
    saves = [n for n, name in enumerate(boundaries) if re.search(alike, name)]
    skipped = set() if LONG else set(saves) - {*saves[:2], *saves[2::7], *saves[-2:]}
    return [n for n in range(len(boundaries)) if n not in skipped]


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_a_kill_at_any_boundary_is_finished_or_undone(bench, scene, tmp_path, record_property):
    stage = Stage(bench, scene, tmp_path / "spare")
    reference = {entry["event"] for entry in bench.journal if "commit" in entry.get("evidence", {})}
    stage.reset()
    boundaries = killed_at(None, stage.act, bench.root)
    record_property("crash points", len(points(boundaries)))
    for point in points(boundaries):
        print("killed before", boundaries[point])
        stage.reset()
        assert killed_at(point, stage.act, bench.root) is None
        begun, told = stage.assert_recovers()

        commits = {
            e["event"]: e["evidence"]["commit"]
            for e in bench.journal
            if "commit" in e.get("evidence", {})
        }
        assert commits.keys() == reference
        assert all(commit == bench.git("rev-parse", "HEAD") for commit in commits.values())
        if stage.written == DOOMED:
            assert DOOMED in bench.displaced().values()
        if stage.written == DOOMED and begun.startswith(("by_force", "reverting")):
            named = set(re.findall(r"seedfsm recover (\w+) DIR", told.context))
            assert [bench.displaced()[id_] for id_ in named] == [DOOMED]
    bench.assert_healthy()


@pytest.mark.slow
def test_a_kill_at_any_boundary_of_init_is_finished_by_the_next(tmp_path, record_property):
    bench = Bench.create(tmp_path / "project")
    bench.put(".claude/settings.local.json", '{"model": "mine"}\n')
    saved = bench.copy_to(tmp_path / "spare")
    boundaries = killed_at(None, bench.init, bench.root)
    reference, spec = Picture.of(bench), bench.governor.spec
    record_property("crash points", len(points(boundaries)))
    for point in points(boundaries):
        print("killed before", boundaries[point])
        saved.copy_to(bench.root)
        assert killed_at(point, bench.init, bench.root) is None
        if not LONG:
            note_verified(spec, bench.project.site)  # which spares exploring it each time
        assert bench.may_write(HOOK).denied
        written = {path for path in bench.files() if path.startswith(".seedfsm/")}
        assert written in (set(), {p for p in reference.files if p.startswith(".seedfsm/")})
        bench.init()
        assert Picture.of(bench) == reference
        bench.assert_sound()
    bench.assert_healthy()


@pytest.mark.slow
def test_a_kill_at_any_boundary_of_a_second_init_leaves_no_breach(bench, tmp_path, record_property):
    saved = bench.copy_to(tmp_path / "spare")  # the bench has moved, so its wiring must change
    boundaries = killed_at(None, bench.init, bench.root)
    reference = Picture.of(bench)
    record_property("crash points", len(points(boundaries)))
    for point in points(boundaries):
        print("killed before", boundaries[point])
        saved.copy_to(bench.root)
        assert killed_at(point, bench.init, bench.root) is None
        bench.init()
        assert bench.status["breach"] == []
        assert bench.files().keys() == reference.files.keys()
        assert str(bench.root) in bench.text(".claude/settings.local.json")
        bench.assert_sound()


@pytest.mark.slow
def test_what_an_interrupted_revert_undid_cannot_return_as_history(bench, tmp_path):
    bench.unlock()
    bench.write(HOOK, BROKEN)
    saved = bench.copy_to(tmp_path / "spare")
    saved.copy_to(bench.root)  # a copy's refs look as if they had moved, which adds boundaries
    boundaries = killed_at(None, lambda: bench.fire("discard_lock"), bench.root)
    saved.copy_to(bench.root)
    assert boundaries[-2] == "before COMMIT"
    killed_at(len(boundaries) - 2, lambda: bench.fire("discard_lock"), bench.root)
    assert bench.text(HOOK) == GOOD
    bench.after()
    bench.put(HOOK, BROKEN)
    bench.commit("Slip it in")
    bench.prompt()
    assert bench.status["breach"] == [HOOK]


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_while_it_hangs(bench, fifo):
    """The script holds the FIFO open, so it reads as ended only when all of its processes have."""
    os.mkfifo(fifo)
    wait = start(lambda: bench.fire("close_lock"))
    with open(fifo, "rb", buffering=0) as pipe:
        fifo.unlink()
        os.kill(wait.pid, signal.SIGKILL)
        wait()
        os.set_blocking(pipe.fileno(), False)
        wait_for(lambda: pipe.read(1) == b"")


def hanging(fifo):
    return f"if [ -p '{fifo}' ]; then trap '' TERM; exec 3>'{fifo}'; sleep 30 & sleep 30; fi\n"


def test_tests_do_not_outlive_the_process_that_ran_them(bench, tmp_path):
    bench.unlock()
    bench.approve(f"[TEST-LOCK] {TEST}")
    bench.write(TEST, f"echo junk > hooks/junk.sh\n{hanging(tmp_path / 'fifo')}{CHECK}")
    kill_while_it_hangs(bench, tmp_path / "fifo")

    told = bench.after()
    assert "run_tests had been interrupted" in told.notice
    assert bench.status["lock"] is None
    assert bench.committed() == [TEST]
    assert bench.git("status", "--porcelain") == ""


def test_a_commit_does_not_outlive_it_either_and_leaves_no_lock(bench, tmp_path):
    bench.git_hook("pre-commit", hanging(tmp_path / "fifo"))
    bench.unlock()
    bench.write(HOOK, BETTER)
    kill_while_it_hangs(bench, tmp_path / "fifo")
    assert list(bench.root.glob(".git/*.lock")) == []

    assert "Committed as" in bench.prompt().context
    assert bench.git("log", "--format=%s", "-2") == "Update plugin a\nAdd the rules"


@pytest.mark.slow
def test_an_edit_made_between_a_crash_and_its_recovery_is_saved_and_named(bench, tmp_path):
    bench.unlock()
    bench.approve(f"[TEST-LOCK] {TEST}")
    bench.write(TEST, hanging(tmp_path / "fifo") + CHECK)
    kill_while_it_hangs(bench, tmp_path / "fifo")
    bench.put(HOOK, BETTER)

    told = bench.after()
    assert bench.text(HOOK) == GOOD
    assert bench.recovered(told.notice, HOOK) == BETTER
