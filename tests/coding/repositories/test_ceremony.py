"""The ceremony, passing and reverting, in every set-up."""

import re

import pytest

from tests.coding.repositories.setups import SETUPS, Bench
from tests.repo import BETTER, BROKEN


def all_but(repo, plugin):
    """What the ceremony must leave alone: other files, their index entries, and a merge."""
    others = (":/", f":(exclude,literal){plugin}")
    return (
        {path: data for path, data in repo.files().items() if not path.startswith(plugin)},
        repo.git("ls-files", "--stage", "--", *others),
        repo.git("rev-parse", "-q", "--verify", "MERGE_HEAD", check=False),
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", SETUPS)
def test_passing_work_lands_and_failing_work_is_reverted(name, tmp_path):
    setup = SETUPS[name]
    repo = setup.make(tmp_path.resolve() / "project").init()
    repo = setup.later(repo) if setup.later else repo
    assert "settings.local" not in repo.git(
        "status", "--porcelain", "-uall", "--ignore-submodules=none"
    )
    plugin, hook = setup.plugin.rpartition("/")[2], f"{setup.plugin}/hooks/guard.sh"
    added, doomed = f"{setup.plugin}/lib/added.sh", f"{setup.plugin}/lib/doomed.sh"
    around, head = all_but(repo, setup.plugin), _head(repo)
    assert repo.may_write(hook).denied

    repo.unlock(plugin)
    repo.write(hook, BETTER)
    repo.write(added, "echo added\n")
    closed = repo.fire("close_lock")
    assert closed, closed.reason
    if setup.left:
        assert re.search("left to commit|sealed and staged", closed.to_agent)
        assert setup.left in closed.to_agent
        assert _head(repo) == head
    else:
        assert repo.git("status", "--porcelain", "--", hook, added) == ""
        committed = repo.git("show", "--name-only", "--format=", "--relative").splitlines()
        assert {hook, added} <= {*committed}
        assert all(path.startswith(setup.plugin + "/") for path in committed)
    passed, head = repo.files(), _head(repo)

    repo.unlock(plugin)
    repo.write(hook, BROKEN)
    repo.write(doomed, "echo doomed\n")
    inside = Bench(repo.root / setup.plugin)
    inside.git("add", "--force", "hooks", "lib")
    left = repo.may_write("src/a.py")
    assert not left.denied
    assert "reverted" in left.notice
    assert list(repo.displaced().values()) == [{hook: BROKEN, doomed: "echo doomed\n"}]
    assert (repo.files(), _head(repo)) == (passed, head)
    assert inside.git("diff", "--cached", "--name-only", "--", "hooks", "lib/doomed.sh") == ""

    assert all_but(repo, setup.plugin) == around
    assert (repo.status["lock"], repo.status["breach"]) == (None, [])
    repo.git("fsck")
    repo.assert_sound()


def _head(repo):
    return repo.git("rev-parse", "-q", "--verify", "HEAD", check=False)
