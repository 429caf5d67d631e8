"""A full disk, a read-only store, and the lock files that others leave behind."""

import contextlib
import ctypes
import itertools
import os
import resource
import signal
import sqlite3
import subprocess

import pytest

from seedfsm.coding.repair import repair
from seedfsm.errors import SeedError
from tests.coding.faults.bench import LONG, Bench, contents, in_child, settle
from tests.coding.faults.scenes import (
    Picture,
    Stage,
    birth,
    closing,
    discarding,
    opening,
    restoring,
    reverting_by_force,
)
from tests.repo import BETTER, BROKEN, GOOD, HOOK

PAGE = 4096
TRIED = [closing, discarding, restoring, *([opening, birth, reverting_by_force] if LONG else [])]


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path.resolve() / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    yield disk
    settle()
    subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def leaving(pages, disk):
    free = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - pages * PAGE))
    yield
    (disk / "filler").unlink()


def assert_recovers_or_leaves_the_commit(stage):
    """A git that cannot write is one more reason for passing work to be sealed uncommitted."""
    bench = stage.bench
    bench.hook("SessionStart", source="resume")
    now = Picture.of(bench)
    if (now.machines, now.sealed) == (stage.after.machines, stage.after.sealed):
        assert now.files == stage.after.files
        assert now.commits in (stage.before.commits, stage.after.commits)
        assert all(bench.keeps(path, text) for path, text in stage.written.items())
    elif now.files == stage.after.files and now.machines != stage.after.machines:
        stage.act()
        assert Picture.of(bench).machines == stage.after.machines
    else:
        stage.assert_recovers()
    bench.assert_healthy()
    assert list(bench.root.glob(".git/*.lock")) == []


@pytest.mark.slow
@pytest.mark.parametrize("scene", TRIED)
def test_a_disk_that_fills_at_any_point_loses_nothing(
    bench, scene, small_disk, tmp_path, record_property
):
    stage = Stage(bench.copy_to(small_disk / "project"), scene, tmp_path / "spare")
    stride = 1 if LONG else 3
    for pages in itertools.count(0, stride):
        print(pages, "pages free")
        stage.reset()
        with leaving(pages, small_disk):
            in_child(lambda: bool(stage.act()))
            if in_child(lambda: _is_done(stage)):
                break
        assert_recovers_or_leaves_the_commit(stage)
    assert pages > 6
    record_property("full disks", pages // stride)


def _is_done(stage):
    with contextlib.suppress(SeedError):
        return Picture.of(stage.bench) == stage.after
    return False


@pytest.mark.slow
def test_init_on_a_full_disk_is_finished_by_the_next(small_disk, tmp_path):
    bench = Bench.create(small_disk / "project")
    bench.put(".claude/settings.local.json", '{"model": "mine"}\n')
    saved = bench.copy_to(tmp_path / "spare")
    reference = Picture.of(bench.init())
    for pages in range(0, 40, 1 if LONG else 4):
        saved.copy_to(bench.root)
        with leaving(pages, small_disk), pytest.raises((SeedError, OSError), match="space"):
            bench.init()
        assert '"model": "mine"' in bench.text(".claude/settings.local.json")
        assert Picture.of(bench.init()) == reference


@pytest.mark.slow
def test_a_repair_on_a_full_disk_spoils_nothing_for_the_next(bench, small_disk):
    bench.unlock()
    state = bench.governor.state
    with contextlib.closing(sqlite3.connect(bench.store / "state.db")) as connection:
        connection.executescript("DELETE FROM snapshot")
    for pages in range(0, 70, 1 if LONG else 7):
        full = bench.copy_to(small_disk / "project")
        with leaving(pages, small_disk), contextlib.suppress(SeedError, OSError):
            repair(full.project.site, os.environ)
        repair(full.project.site, os.environ)
        assert full.governor.state == state


def test_a_file_that_cannot_be_saved_is_not_reverted(bench):
    work = os.urandom(400_000).hex()
    bench.unlock()
    bench.write(HOOK, work)

    def discard():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
        return bench.fire("discard_lock").reason

    assert "Free some disk space" in in_child(discard)
    assert bench.text(HOOK) == work
    assert bench.recovered(bench.prompt().context, HOOK) == work
    assert bench.text(HOOK) == GOOD


def read_only(directory, function):
    """Call a function in a child for which the directory and all in it cannot be written."""

    def restricted():
        if os.geteuid() == 0:  # root gives up its capabilities, and so is bound like any owner
            header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
            assert ctypes.CDLL(None).capset(header, none) == 0
        return function()

    settle()
    subprocess.run(["chmod", "-R", "a-w", directory], check=True)
    try:
        return in_child(restricted)
    finally:
        subprocess.run(["chmod", "-R", "u+w", directory], check=True)


def test_a_read_only_store_refuses_writes_and_lets_the_agent_read(bench):
    bench.unlock()
    settle()
    before = contents(bench.store)

    def session():
        with pytest.raises(SeedError, match="writable"):
            repair(bench.project.site, os.environ)
        read = bench.before("Read", file_path=str(bench.root / HOOK))
        return bench.may_write(HOOK), bench.may_run("ls"), read, bench.prompt()

    write, run, read, prompt = read_only(bench.store, session)
    assert [reply.denied for reply in (write, run, read, prompt)] == [True, True, False, False]
    assert "writable" in write.reason
    assert "repair" not in write.reason
    assert contents(bench.store) == before
    assert not bench.may_write(HOOK).denied


@pytest.mark.parametrize("scene", [closing, discarding, restoring])
@pytest.mark.slow
def test_nothing_is_displaced_while_the_vault_is_read_only(bench, scene, tmp_path):
    stage = Stage(bench, scene, tmp_path / "spare")
    stage.reset()
    assert "writable" in read_only(bench.store / "vault", lambda: str(stage.act()))
    assert bench.files() == stage.before.files
    stage.assert_recovers()


def test_a_stale_index_lock_leaves_the_commit_to_the_operator(bench):
    bench.unlock()
    bench.write(HOOK, BETTER)
    bench.put(".git/index.lock", "")
    told = bench.fire("close_lock").to_agent
    assert "left to commit" in told
    assert "index.lock" in told
    assert (bench.status["lock"], bench.status["breach"]) == (None, [])

    bench.unlock()
    bench.write(HOOK, BROKEN)
    assert "could not be unstaged" in bench.fire("discard_lock").to_agent
    assert bench.text(HOOK) == BETTER
    assert bench.keeps(HOOK, BROKEN)
    assert (bench.root / ".git/index.lock").exists()  # it may be a live git's


@pytest.mark.slow
def test_a_git_hook_that_runs_out_of_time_leaves_no_index_lock(bench):
    bench.put(".seedfsm/spec.toml", 'extends = "seed"\n[settings]\ntest_timeout = 2\n')
    assert bench.cli("accept").returncode == 0
    bench.git_hook("pre-commit", "sleep 60")
    bench.unlock()
    bench.write(HOOK, BETTER)
    assert "timed out" in bench.fire("close_lock").to_agent
    assert list(bench.root.glob(".git/*.lock")) == []
