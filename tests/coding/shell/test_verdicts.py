"""Everyday commands whose verdict depends on the phase and the lock."""

import re

import pytest

from tests.repo import HOOK, OTHER_HOOK

A = ".claude/plugins/a"


def refused(repo, *commands):
    return [command for command in commands if repo.may_run(command).denied]


@pytest.mark.slow
def test_the_holder_works_on_its_plugin_as_a_whole(repo):
    repo.go_to("plan").unlock()
    repo.approve("[TEST-LOCK] tests/unit/test_x.py")
    assert not refused(
        repo,
        f"git restore {HOOK}",
        f"git checkout HEAD -- {HOOK}",
        f"cd {A} && ruff format .",
        f'echo x > "{A}/$(date +%s).sh"',
        f"mkdir -p {A}/tests/unit && touch {A}/tests/unit/test_x.py",
    )
    beyond = [f"git restore {OTHER_HOOK}", "git restore .", "git restore '*.sh'", f"rm -r {A}"]
    assert refused(repo, *beyond) == beyond


def test_idle_may_put_back_the_tree_but_write_no_file(repo):
    named = "git restore src/a.py"
    assert refused(repo, "git restore .", "git checkout -- .", named) == [named]


def test_caches_may_be_removed_even_from_a_plugin_but_not_written(repo):
    repo.go_to("execute").put(f"{A}/__pycache__/x.pyc", "")
    sweeps = "find . -name '*.pyc' -delete", "find . -name __pycache__ -type d -exec rm -rf {} +"
    plant = f"cp src/a.py {A}/__pycache__/x.pyc"
    assert refused(repo, *sweeps, plant) == [plant]


def test_find_does_not_take_the_git_directory_for_a_file(repo):
    repo.go_to("execute").put("README", "a")
    command = "find . -maxdepth 1 -type f %s -exec sed -i s/a/b/ {} +"
    assert ".mcp.json" in repo.may_run(command % "").reason  # which it does rewrite
    assert not refused(repo, command % "! -name .mcp.json")


def test_observe_refuses_the_writers_that_the_table_knows(repo):
    commands = [
        "mv $(cat pair)",
        "xargs --arg-file f rm",
        "flock /tmp/L -c 'rm f'",
        "stdbuf --output L rm f",
        "env - rm f",
        "bash +x -c 'rm f'",
        "tar -cf /tmp/x.tar --remove-files f",
        "zip -m /tmp/x.zip f",
        "curl --trace f https://example.com",
        "sed -I '' s/a/b/ f",
        "sed --in-pl s/a/b/ f",
        "sed -n 'w f' src/a.py",
        "sort --outp=f src/a.py",
        "git blame --output=f src/a.py",
        "git grep -Orm x",
        "pwsh -Command 'Set-Content src/app.py x'",
    ]
    assert refused(repo.go_to("observe"), *commands) == commands


def test_observe_allows_what_leaves_the_project_alone(repo):
    assert not refused(
        repo.go_to("observe"),
        "git rebase --help",
        "wget --version",
        "git sparse-checkout list",
        "git reset HEAD f",
        "ls -d !(*.py)",
        'd=$(mktemp -d); git log > "$d/h"',
        'git diff > "$TMPDIR/d"',
        "git diff > /tmp/d-$$.patch",
    )


def test_a_new_directory_is_judged_as_its_file(repo):
    repo.go_to("condense")
    soft, project = (f"mkdir -p {d} && touch {d}/x.md" for d in (".claude/agents", "lib"))
    assert refused(repo, soft, project) == [project]


def test_git_in_another_repository_is_not_the_projects(repo, tmp_path):
    repo.git("init", "-q", tmp_path / "other")
    own = "git checkout v2"
    assert refused(repo.go_to("observe"), f"git -C {tmp_path}/other checkout v2", own) == [own]


def test_a_breach_admits_no_reader_that_is_told_to_write(repo):
    repo.go_to("execute").may_run("make")
    repo.put(HOOK, "changed\n")
    repo.after(command="make")
    writers = ["sed -n 'w /tmp/f' x", "sort --outp=/tmp/f", "git grep -Orm x", "rg --pre rm x"]
    assert refused(repo, "sed -n 1p x", "sort x", "git grep x", *writers) == writers


def test_settings_that_no_harness_loads_are_ordinary_files(repo, tmp_path):
    repo.go_to("execute").put("node_modules/x/.claude/settings.local.json", "{}")
    assert not refused(repo, "rm -rf node_modules", f"cp -r . {tmp_path}/copy")


@pytest.mark.parametrize("command", ["git clean -fdx", "git stash -a"])
def test_a_sweep_is_refused_and_the_forms_named_instead_spare_the_wiring(repo, command):
    repo.go_to("execute")
    forms = re.findall("`(git [^`]*)`", repo.may_run(command).reason)
    assert len(forms) == 3
    for form in forms:
        repo.run(form)
        assert (repo.root / ".claude/settings.local.json").exists()


def test_git_may_be_configured_but_not_to_run_code(ungoverned):
    repo = ungoverned.init("gate")
    harmless = "git config user.name X", "echo build >> .git/info/exclude"
    keys = ["core.hooksPath x", "alias.st '!x'", "--global core.pager x", "include.path x"]
    code = [f"git config {key}" for key in keys]
    assert refused(repo, *harmless, *code) == code


def test_plans_and_a_subagents_memory_may_be_written(repo):
    assert not repo.go_to("plan").may_write(".claude/plans/x.md").denied
    subagent = repo.go_to("execute").other(repo.session, agent_id="a1")
    assert not subagent.may_write(".claude/agent-memory/reviewer/MEMORY.md").denied
