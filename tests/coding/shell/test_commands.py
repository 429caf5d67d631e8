import os
import subprocess
import sys

import pytest

from tests.coding.shell.commands import GUARDED, HOOK, OPERATOR, ORDINARY, A

CASES = ORDINARY + GUARDED


def name(case):
    return case.command[:70]


def snapshot(top):
    return {
        str(path): (status.st_mode, status.st_ino, status.st_mtime_ns, status.st_size)
        for path in top.rglob("*")
        if path.is_symlink() or not path.is_dir()
        for status in [path.lstat()]
    }


@pytest.mark.parametrize("case", CASES, ids=name)
def test_classes_and_writes(case, read, root, home):
    analysis = read(case.command)
    expected = {os.path.normpath(root / path.replace("~", str(home))) for path in case.writes}
    assert {os.path.normpath(path) for path in analysis.writes} == expected
    assert analysis.classes == case.classes


@pytest.mark.skipif(sys.platform != "linux", reason="the commands use GNU options")
@pytest.mark.parametrize("case", [case for case in CASES if case.real], ids=name)
def test_bash_changes_the_files_that_were_predicted(case, read, root, home, tmp_path):
    predicted = {os.path.normpath(path) for path in read(case.command).writes}
    # Old and distinct times, so that even `cp -a` leaves a trace.
    for age, path in enumerate(snapshot(tmp_path)):
        os.utime(path, (age, age))
    before = snapshot(tmp_path)
    subprocess.run(
        ["bash", "-c", case.command],
        cwd=root,
        env={"PATH": os.defpath, "HOME": str(home)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=20,
    )
    after = snapshot(tmp_path)
    files = before.keys() | after.keys()
    assert {path for path in files if before.get(path) != after.get(path)} == predicted & files


@pytest.mark.parametrize("command", OPERATOR)
def test_operator_commands_however_spelled(command, read):
    assert "operator" in read(command).classes


def test_dots_are_left_for_the_caller_to_resolve(read, root):
    assert read("touch src/../x").writes == (f"{root}/src/../x",)


def test_removing_a_link_leaves_its_directory_alone(read, root):
    (root / "link").symlink_to(A)
    assert read("rm link").writes == (f"{root}/link",)


def test_a_link_with_a_trailing_slash_means_its_directory(read, root):
    (root / "link").symlink_to(A)
    assert f"{root}/link/{HOOK.removeprefix(A + '/')}" in read("rm -r link/").writes


def test_a_quoted_glob_is_a_plain_name(read, root):
    assert read("rm 'src/*'").writes == (f"{root}/src/*",)


def test_global_git_configuration_is_in_the_home_directory(read, home):
    assert read("git config --global core.pager x").writes == (f"{home}/.gitconfig",)


def test_a_link_named_like_a_cache_hides_no_removal(read, root):
    (root / "__pycache__").symlink_to(A)
    assert read("rm __pycache__/data.json").writes == (f"{root}/__pycache__/data.json",)


@pytest.mark.parametrize(
    ("command", "is_ours"),
    [
        ("git -C ../other checkout v2", False),
        ("cd ../other && git commit -m x && git clean -fdx", False),
        ('cd "$(mktemp -d)" && git pull', False),
        ("git -C ../linked checkout v2", True),
        ("git -C ../other -C ../app/src checkout v2", True),
        ("git -C ../other --work-tree ../app checkout v2", True),
        ("cd ../other; GIT_DIR=../app/.git git checkout v2", True),
        ('git -C "$somewhere" checkout v2', True),
    ],
)
def test_git_has_its_class_only_in_the_projects_repository(read, root, command, is_ours):
    (root.parent / "other/.git").mkdir(parents=True)
    (root.parent / "linked").mkdir()
    (root.parent / "linked/.git").write_text(f"gitdir: {root}/.git/worktrees/linked\n")
    assert any(name.startswith("git_") for name in read(command).classes) == is_ours


def test_the_main_worktree_is_the_same_repository_as_a_linked_one(read, root):
    (root.parent / "main/.git").mkdir(parents=True)
    (root / ".git").rmdir()
    (root / ".git").write_text(f"gitdir: {root.parent}/main/.git/worktrees/app\n")
    assert read("git -C ../main checkout v2").classes == {"git_rewrite"}
