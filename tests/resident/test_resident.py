import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

import seedfsm
from seedfsm.coding.install import init
from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.harnesses.wiring import Hooks
from seedfsm.resident import lifetime, stub
from seedfsm.resident.server import Server
from tests.programs import need
from tests.repo import BETTER, HOOK, OTHER_HOOK, TEST, Repo
from tests.resident.transports import COMMAND, ON, mortal, ready, resident, site, until, wired

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these read /proc")


@pytest.fixture
def warm(repo):
    repo.transport = wired
    with resident(repo):
        yield repo


def refusal(repo):
    given = {"tool_name": "Write", "tool_input": {"file_path": HOOK}}
    return json.dumps(repo.payload("PreToolUse", **given)).encode()


def ask(repo, *words, body=None, **variables):
    """Only the resident can answer this."""
    environ = {os.fsencode(k): os.fsencode(v) for k, v in (os.environ | ON | variables).items()}
    root, words = str(repo.root), words or ("hook", "claude-code")
    return stub.ask((root, root, environ, words, body or refusal(repo)))


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.slow
def test_the_first_event_starts_it_even_at_a_deep_path_with_spaces(tmp_path):
    repo = Repo.create(tmp_path / ("a deep path " * 15) / "it's here").init()
    try:
        # This returns only when nothing holds the hook's output open.
        assert '"deny"' in wired(repo, refusal(repo), SECRET="swordfish")
        process = until(lambda: lifetime.process_id(site(repo)))
        assert '"deny"' in ask(repo)
        assert b"swordfish" not in Path(f"/proc/{process}/environ").read_bytes()
        assert (lifetime.home_of(site(repo)) / stub.SOCKET).stat().st_mode & 0o077 == 0
        assert repo.may_run("rm .git/seedfsm/resident.sock").denied
        assert repo.cli("uninstall").returncode == 0
        assert not (lifetime.home_of(site(repo)) / stub.SOCKET).exists()
        until(lambda: has_ended(process))
    finally:
        lifetime.stop(site(repo))


@pytest.mark.slow
def test_neither_the_agents_commands_nor_a_hook_that_is_switched_off_start_it(repo):
    assert repo.cli("status", env=os.environ | ON).returncode == 0
    assert '"deny"' in wired(repo, refusal(repo), SEEDFSM_RESIDENT="0")
    assert not (lifetime.home_of(site(repo)) / stub.SOCKET).exists()


@pytest.mark.slow
def test_a_warm_call_loads_no_library(warm):
    warm.prompt()
    for words, said in [(["fire", "advance"], "observe"), (["status"], "observe")]:
        python = Path(sys.executable).with_name("python3")  # under whichever name
        command = [python, "-X", "importtime", "-m", "seedfsm", *words]
        done = subprocess.run(
            command, cwd=warm.root / "src", env=os.environ | ON, capture_output=True, text=True
        )
        assert said in done.stdout
        assert "argparse" in done.stderr and "sqlite3" not in done.stderr
    timed = COMMAND.replace(" -S ", " -S -X importtime ")
    done = subprocess.run(
        timed,
        shell=True,
        cwd=warm.root,
        env=os.environ | ON,
        input=refusal(warm),
        capture_output=True,
    )
    assert b'"deny"' in done.stdout
    assert done.stderr.endswith(b" stub\n")
    mistyped = warm.cli("fire", "advanc", env=os.environ | ON)
    assert mistyped.returncode == 2 and "the nearest is 'advance'" in mistyped.stderr
    assert ask(warm, SEEDFSM_RESIDENT="0") is None


@pytest.mark.slow
def test_it_is_only_a_cache(warm):
    assert json.loads(ask(warm, "status"))["phase"] == "idle"
    Repo(warm.root).go_to("plan")
    assert json.loads(ask(warm, "status"))["phase"] == "plan"


@pytest.mark.slow
def test_it_sees_an_edit_of_the_same_size_whose_mtime_was_put_back(warm):
    path = warm.root / HOOK
    before = path.stat()
    assert not warm.after(command="ls").notice
    path.write_text("echo no\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    warm.put(".claude/plugins/b/hooks/new.sh", "")
    assert path.stat().st_size == before.st_size
    notice = warm.after(command="ls").notice
    assert HOOK in notice and "new.sh" in notice
    assert ask(warm, "fire", "restore", "") is None  # it writes to the project, so it is declined
    assert path.read_text() == "echo no\n"


def test_each_event_is_judged_with_its_callers_environment(warm, tmp_path):
    given = {"tool_name": "Write", "tool_input": {"file_path": f"{tmp_path}/c/settings.json"}}
    body = json.dumps(warm.payload("PreToolUse", **given)).encode()
    assert '"deny"' in ask(warm, body=body, CLAUDE_CONFIG_DIR=f"{tmp_path}/c")
    assert ask(warm, body=body) == ""


@pytest.mark.slow
def test_tests_run_in_the_caller_and_hold_up_no_other_event(ungoverned, tmp_path):
    repo, started, go = ungoverned, tmp_path / "started", tmp_path / "go"
    repo.put(TEST, 'touch "$MARK"; until [ -e "$GO" ]; do sleep 0.02; done\n')
    repo.init().commit("Add the rules")
    repo.unlock()
    repo.write(HOOK, BETTER)
    environ = os.environ | ON | {"MARK": str(started), "GO": str(go)}
    with resident(repo), ThreadPoolExecutor() as pool:
        closing = pool.submit(repo.cli, "fire", "close_lock", env=environ)
        try:
            until(started.exists)
            assert '"deny"' in ask(repo)
        finally:
            go.touch()
        assert closing.result().returncode == 0
    assert repo.committed() == [HOOK]


@pytest.mark.slow
def test_events_at_the_same_time_are_each_journaled_once(warm):
    before = len(warm.journal)
    with ThreadPoolExecutor(6) as pool:
        assert all(reply.denied for reply in pool.map(warm.may_write, [OTHER_HOOK] * 24))
    assert len(warm.journal) == before + 24


@pytest.mark.parametrize("moment", ["judged", "replied"])
@pytest.mark.slow
def test_one_that_is_stuck_while_it_holds_the_store_is_killed(repo, moment):
    before = len(repo.journal)
    impatient = COMMAND.replace("import stub;", "import stub; stub.PATIENCE = 1;")
    with mortal(repo, signal.SIGSTOP, moment) as deaths:
        assert '"deny"' in wired(repo, refusal(repo), impatient)
        assert deaths.readline() == b"killed\n"
    assert len(repo.journal) == before + 1


@pytest.mark.slow
def test_one_that_was_killed_is_replaced(warm):
    process = ready(warm)
    os.kill(process, signal.SIGKILL)
    until(lambda: has_ended(process))
    assert warm.may_write(HOOK).denied
    assert until(lambda: lifetime.process_id(site(warm))) != process


@pytest.mark.slow
def test_it_ends_when_the_project_moves_and_the_command_still_works(repo, tmp_path):
    process = ready(repo)
    moved = Repo(repo.root.rename(tmp_path / "moved"))
    try:
        until(lambda: has_ended(process))
        assert "write.code" in wired(moved, refusal(moved))
        process = until(lambda: lifetime.process_id(site(moved)))
        shutil.rmtree(site(moved).store)
        until(lambda: has_ended(process))
        assert "seedfsm init" in wired(moved, refusal(moved))
    finally:
        lifetime.stop(site(moved))


@pytest.mark.slow
def test_it_ends_when_the_database_is_lost(warm):
    process = ready(warm)
    assert not warm.may_run("ls").denied
    site(warm).database.unlink()
    assert "seedfsm repair" in warm.may_run("ls").reason
    until(lambda: has_ended(process))
    assert not (lifetime.home_of(site(warm)) / stub.SOCKET).exists()


@pytest.mark.slow
def test_it_serves_a_linked_worktree_with_that_ones_state(warm):
    warm.git("worktree", "add", "-q", "../tree")
    tree = Repo(warm.root.with_name("tree")).go_to("plan")
    phases = [json.loads(ask(each, "status"))["phase"] for each in (warm, tree)]
    assert phases == ["idle", "plan"]


def test_it_ends_when_idle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(stub.SOCKET)
        Server(door, tmp_path).serve(idle=0)
    assert not (tmp_path / stub.SOCKET).exists()


@pytest.mark.slow
def test_it_serves_only_its_own_installation_and_ends_when_that_changes(repo, tmp_path):
    package, other = Path(seedfsm.__file__).parent, tmp_path / "venv"
    venv.create(other, symlinks=True)
    [libraries] = other.glob("lib/*/site-packages")
    shutil.copytree(package, libraries / "seedfsm")
    (libraries / "more.pth").write_text(str(Path(attrs.__file__).parents[1]))
    command = COMMAND.replace(str(package), f"{libraries}/seedfsm")
    command = command.replace(sys.executable, f"{other}/bin/python")
    try:
        assert '"deny"' in wired(repo, refusal(repo), command)
        process = until(lambda: lifetime.process_id(site(repo)))
        assert ask(repo) is None
        assert not has_ended(process)
        (libraries / "seedfsm/specs/seed/phases.toml").write_text("")
        until(lambda: has_ended(process))
    finally:
        lifetime.stop(site(repo))


@pytest.mark.slow
def test_a_socket_where_others_can_write_is_not_trusted(warm):
    assert ask(warm)
    home = lifetime.home_of(site(warm))
    home.chmod(0o777)
    assert ask(warm) is None
    assert warm.may_write(HOOK).denied
    home.chmod(0o700)


@pytest.mark.slow
def test_a_caller_in_a_sandbox_is_left_to_itself(warm):
    unshare = [need("unshare"), "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    command = [*unshare, sys.executable, "-X", "importtime", "-m", "seedfsm", "status"]
    done = subprocess.run(command, cwd=warm.root, env=os.environ | ON, capture_output=True)
    assert b"Phase idle" in done.stdout and b"sqlite3" in done.stderr


@pytest.mark.slow
def test_one_resident_serves_the_projects_of_a_repository_and_a_worktree_has_its_own(warm):
    inner, linked = Repo(warm.root / "src"), Repo(warm.root.parent / "linked")
    warm.git("worktree", "add", "--quiet", "--detach", str(linked.root))
    linked.init().go_to("plan")
    init(site(inner), "seed", Hooks(HARNESS), os.environ)
    inner.go_to("observe")
    with resident(linked):
        phases = [json.loads(ask(each, "status"))["phase"] for each in (warm, inner, linked)]
    assert phases == ["idle", "observe", "plan"]


@pytest.mark.slow
def test_the_command_that_the_first_release_wired_still_works(warm):
    loader = "import sys; sys.path.append(sys.argv[1]); import stub; stub.main(*sys.argv[2:])"
    folder = Path(seedfsm.__file__).parent / "resident"
    command = (
        f"exec {sys.executable} -E -P -S -c '{loader}' {folder} hook claude-code CLAUDE_PROJECT_DIR"
    )
    for resident_on in "01":
        assert "write.code" in wired(warm, refusal(warm), command, SEEDFSM_RESIDENT=resident_on)
