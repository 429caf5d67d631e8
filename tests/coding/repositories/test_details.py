"""What is particular to one set-up."""

import os
import shutil
import subprocess

import pytest

from seedfsm.coding import scan
from seedfsm.errors import InputError
from tests.coding.faults.bench import contents
from tests.coding.repositories import setups
from tests.coding.repositories.setups import A, Bench
from tests.repo import BETTER, BODY, BROKEN, GOOD, HOOK


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve() / "project"


def close(repo, files):
    repo.unlock()
    for path, text in files.items():
        repo.write(path, text)
    return repo.fire("close_lock")


@pytest.mark.parametrize("ending", [f"git add {HOOK}", "exit 0", "exit 1"])
@pytest.mark.parametrize("born", [True, False])
def test_what_a_git_hook_reformats_is_tested_before_it_lands(root, ending, born):
    script = f"grep -q formatted {HOOK} && exit 0; echo '# formatted' >> {HOOK}; {ending}"
    repo = Bench.create(root, commit=born)
    repo.git_hook("../../.githooks/pre-commit", script)
    repo.git("config", "core.hooksPath", ".githooks")
    before = repo.git("log", "--oneline", check=False)
    assert "changed after its tests ran" in close(repo.init(), {HOOK: BETTER}).reason
    assert repo.git("log", "--oneline", check=False) == before
    assert repo.fire("close_lock")
    assert repo.git("show", f"HEAD:{HOOK}") == BETTER + "# formatted"
    assert repo.git("status", "--porcelain", "--", HOOK) == ""


def test_git_hooks_see_what_they_see_when_the_operator_commits(root):
    repo = Bench.governed(root)
    seen = root.with_name("seen")
    variables = "env | grep -v ^GIT_AUTHOR_DATE | sed 's/-[0-9]*.lock//' | sort"
    staged = "git diff --cached --name-only -- '*.sh'"
    repo.git_hook("pre-commit", f"exec > '{seen}'; {variables}; {staged}")
    repo.put(HOOK, "# mine\n" + GOOD)
    subprocess.run(["git", "commit", "-m", "Mine", HOOK], cwd=root, env=os.environ, check=True)
    own = seen.read_text()
    seen.unlink()
    repo.prompt()
    assert close(repo, {HOOK: BETTER})
    assert seen.read_text() == own
    assert own.endswith(HOOK + "\n")


def test_git_variables_of_the_caller_do_not_mislead_a_close(root, monkeypatch):
    repo = Bench.governed(root)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_INDEX_FILE", str(root.with_name("elsewhere")))
        patch.setenv("GIT_LITERAL_PATHSPECS", "1")
        assert "Committed as" in close(repo, {HOOK: BETTER}).to_agent
    assert repo.git("status", "--porcelain") == ""


ODD = {
    "a name.sh": b"echo\n",
    "café ☕.sh": b"echo\n",
    "[x]*?.sh": b"echo\n",
    ":(top) -n\n.sh": b"echo\n",
    os.fsdecode(b"latin-\xe9.sh"): b"echo\n",
    "image.bin": bytes(range(256)) * 9 + b"\r\n",
    "empty": b"",
}


@pytest.mark.slow
def test_odd_names_binaries_links_and_modes_land_and_come_back(root):
    repo, plugin = Bench.governed(root), root / A
    repo.unlock()
    for name, data in ODD.items():
        repo.put(f"{A}/{name}", data)
    (plugin / "hooks/guard.sh").chmod(0o755)
    (plugin / "link").symlink_to("../../../src/a.py")
    assert "Committed as" in repo.fire("close_lock").to_agent
    assert repo.git("status", "--porcelain") == ""
    passed = repo.files()

    repo.unlock()
    for name in ODD:
        repo.put(f"{A}/{name}", b"\0changed")
    (plugin / "hooks/guard.sh").chmod(0o644)
    (plugin / "link").unlink()
    repo.put(f"{A}/link", "now a file\n")
    (plugin / "empty").unlink()
    (plugin / "empty").symlink_to(root / "src/a.py")
    assert repo.fire("discard_lock")
    assert (repo.files(), repo.git("status", "--porcelain")) == (passed, "")

    [saved], out = repo.displaced(), root.with_name("out")
    assert repo.cli("recover", saved, out).returncode == 0
    assert (out / A / "café ☕.sh").read_bytes() == b"\0changed"
    assert (out / A / "empty").readlink() == root / "src/a.py"


def test_a_version_that_was_only_staged_is_saved_too(root):
    repo = Bench.governed(root)
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.git("add", HOOK)
    repo.write(HOOK, BROKEN)
    told = repo.fire("discard_lock").to_agent
    named = [files[HOOK] for id_, files in repo.displaced().items() if id_ in told]
    assert sorted(named) == [BETTER, BROKEN]
    assert repo.git("status", "--porcelain") == ""


def test_a_directory_where_a_sealed_file_belongs_is_saved_whole(root):
    repo = Bench.governed(root)
    repo.unlock()
    (root / HOOK).unlink()
    written = {f"{HOOK}/CLAUDE.md": "a note\n", f"{HOOK}/deep/run.log": "a log\n"}
    for path, text in written.items():
        repo.put(path, text)
    assert repo.fire("discard_lock")
    assert repo.text(HOOK) == GOOD
    assert written in repo.displaced().values()


def test_a_restore_does_not_write_through_a_link_above_the_plugins(root):
    repo, elsewhere = Bench.governed(root), root.with_name("elsewhere")
    shutil.move(root / ".claude", elsewhere)
    (root / ".claude").symlink_to(elsewhere)
    repo.put(HOOK, BROKEN)
    before = contents(elsewhere)
    assert repo.fire("restore")
    assert (repo.text(HOOK), contents(elsewhere)) == (GOOD, before)


@pytest.mark.parametrize("trigger", ["discard_lock", "restore"])
def test_a_file_too_large_for_the_vault_is_moved_aside(root, trigger, monkeypatch):
    monkeypatch.setattr(scan, "MAX_BYTES", 50_000)
    repo, big = Bench.governed(root), f"{A}/big.bin"
    if trigger == "discard_lock":
        repo.unlock()
    repo.put(big, "x" * 50_001)
    told = repo.fire(trigger).to_agent
    assert (repo.status["lock"], repo.status["breach"]) == (None, [])
    assert repo.recovered(told, big) == "x" * 50_001


@pytest.mark.parametrize("link", [".claude", ".claude/settings.local.json"])
def test_init_refuses_a_link_that_it_cannot_seal_through_and_changes_nothing(root, link):
    repo = Bench.create(root)
    repo.put(".claude/settings.local.json", "{}")
    (root / link).symlink_to(shutil.move(root / link, root.with_name("elsewhere")))
    before = contents(root.parent)
    with pytest.raises(InputError, match="link out of the project"):
        repo.init()
    assert contents(root.parent) == before


def test_scripts_that_git_checks_out_with_crlf_fail_with_that_cause(root):
    repo = setups.clone(Bench.create(root.with_name("origin")), root, "--config=core.autocrlf=true")
    assert "CRLF" in close(repo.init(), {HOOK: BETTER}).reason


def test_a_shallow_clone_says_that_it_may_hide_drift(root):
    origin = Bench.create(root.with_name("origin"))
    for count in range(10):
        origin.put(HOOK, f"# {count}\n{GOOD}")
        origin.commit(f"Change {count}")
    repo = setups.clone(origin, root, "--depth=2").init()
    assert "This clone is shallow" in repo.unlock().context
    repo.fire("discard_lock")

    repo.put(".claude/plugins/b/docs/evolution.md", "Written afresh.\n")
    repo.commit("Tell the story of b", ".claude/plugins/b")
    assert "shallow" not in repo.unlock("b").context
    repo.fire("discard_lock")

    repo.git("fetch", "-q", "--unshallow")
    assert repo.ask("[PLUGIN-LOCK] a" + BODY).denied


def test_each_worktree_has_a_state_of_its_own(root):
    linked = setups.linked_worktree(root).init()
    main = Bench(root).init()
    linked.unlock()
    assert (main.status["phase"], main.status["lock"]) == ("idle", None)


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (setups.plugin_is_a_submodule, HOOK),
        (setups.claude_is_a_submodule, HOOK),
        (setups.submodule_inside_the_plugin, f"{A}/vendor/lib.sh"),
    ],
)
def test_a_submodule_is_history_only_at_the_commit_that_head_records(root, make, path):
    repo = make(root).init()
    inner = Bench((root / path).parent)
    repo.put(path, "# pulled\n" + GOOD)
    inner.commit("Pull", os.path.basename(path))
    repo.commit("Move the submodule on")
    assert "through git history" in repo.prompt().context

    repo.put(path, BROKEN)
    assert repo.status["breach"] == [path]
    inner.commit("Not recorded above", os.path.basename(path))
    repo.after()
    assert repo.status["breach"] == [path]
    repo.commit("Recorded by the agent")
    repo.after()
    assert repo.status["breach"] == [path]


def test_the_drift_of_a_submodule_is_counted_in_its_own_history(root):
    repo, inner = setups.plugin_is_a_submodule(root), Bench(root / A)
    for count in range(10):
        repo.put(HOOK, f"# {count}\n{GOOD}")
        inner.commit(f"Change {count}")
    repo.init().approve("[GMODE]")
    assert repo.ask("[PLUGIN-LOCK] a" + BODY).denied
    inner.put("docs/evolution.md", "Written afresh.\n")
    inner.commit("Tell the story")
    assert not repo.ask("[PLUGIN-LOCK] a" + BODY).denied


@pytest.mark.parametrize(
    "make", [setups.plugin_found_by_its_manifest, setups.submodule_found_by_its_manifest]
)
def test_a_discovered_plugin_keeps_its_ignored_files_to_itself(root, make):
    repo = make(root)
    repo.put("tools/lint/state/count", "1")
    repo.put("tools/lint/old.tmp", "1")
    repo.init().unlock("lint")
    own = {"tools/lint/state/count": "2", "tools/lint/state/new": "2", "tools/lint/old.tmp": "2"}
    for path, text in own.items():
        repo.put(path, text)
    repo.write("tools/lint/hooks/guard.sh", BROKEN)
    assert repo.fire("discard_lock")
    assert {path: repo.text(path) for path in own} == own

    repo.put("tools/lint/new.tmp", "ignored by git, though it is newer than `init`")
    repo.after()
    assert repo.status["breach"] == []


@pytest.mark.slow
def test_a_project_that_is_renamed_within_its_repository_needs_init_again(root):
    repo = setups.subdirectory(root).init()
    moved = Bench(shutil.move(repo.root, root / "renamed"))
    assert "not in a governed project" in moved.may_write(HOOK).reason
    assert moved.init().status["breach"] == []
