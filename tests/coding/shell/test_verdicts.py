"""Everyday commands whose verdict depends on the phase and the lock."""

from tests.repo import HOOK, OTHER_HOOK

A = ".claude/plugins/a"


def refused(repo, *commands):
    return [command for command in commands if repo.may_run(command).denied]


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
    assert not refused(repo, "find . -maxdepth 1 -type f -exec sed -i s/a/b/ {} +")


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
