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


def test_a_sweep_of_caches_must_keep_out_of_plugins(repo):
    repo.go_to("execute").put(f"{A}/__pycache__/x.pyc", "")
    everywhere, beside = (f"find {start} -name '*.pyc' -delete" for start in (".", "src"))
    assert refused(repo, everywhere, beside) == [everywhere]


def test_a_new_directory_is_judged_as_its_file(repo):
    repo.go_to("condense")
    soft, project = (f"mkdir -p {d} && touch {d}/x.md" for d in (".claude/agents", "lib"))
    assert refused(repo, soft, project) == [project]
