"""Every release opens the stores of the releases before it."""

import tarfile
from pathlib import Path

import pytest

from seedfsm.store.sqlite import FORMAT
from tests.coding.faults.bench import Bench
from tests.repo import BETTER, BODY, BROKEN, HOOK


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.slow
def test_an_archived_store_opens_whole(version, tmp_path):
    bench = Bench.create(tmp_path / "project")
    with tarfile.open(Path(__file__).with_name("stores") / f"format-{version}.tar.xz") as tar:
        tar.extractall(bench.root, filter="data")
    bench.assert_healthy()

    status = bench.status
    assert (status["phase"], status["lock"]["plugin"], status["breach"]) == ("condense", "a", [])
    jobs = [(job["name"], job["status"], job["plugin_lock_approval"]) for job in status["jobs"]]
    assert jobs == [("Do the work", "active", True), ("Later work", "pending", False)]
    assert list(bench.displaced().values()) == [{HOOK: BROKEN}]

    bench.answer("[GMODE]" + BODY, "Enter gmode", "waiting")
    assert (bench.status["phase"], bench.status["lock"]) == ("gmode", None)
    assert bench.git("show", f"HEAD:{HOOK}") == BETTER.strip()
    bench.assert_healthy()
