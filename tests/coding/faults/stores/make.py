"""Archive a small project with a store of today's format.

Run `python -m tests.coding.faults.stores.make` once for each new format.
An archive that has been released is never made again.
"""

import tarfile
import tempfile
from pathlib import Path

from seedfsm import init_project
from seedfsm.store.sqlite import FORMAT
from tests.coding.faults.bench import Bench, settle
from tests.repo import BETTER, BODY, BROKEN, HOOK

KEPT = [".claude", ".seedfsm", "src", ".git/seedfsm/state.db", ".git/seedfsm/vault"]


def make(root, archive):
    bench = Bench.create(root)
    init_project(root)  # with no harness, whose wiring would name this machine's paths
    bench.go_to("condense")
    assert bench.fire("create_job", "Later work")
    bench.unlock()
    bench.write(HOOK, BROKEN)
    assert bench.fire("discard_lock")
    bench.unlock()
    bench.write(HOOK, BETTER)
    assert not bench.ask("[GMODE]" + BODY, "waiting").denied
    settle()
    with tarfile.open(archive, "x:xz") as tar:
        for path in KEPT:
            tar.add(root / path, path, filter=_anonymous)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch, "project"), Path(__file__).with_name(f"format-{FORMAT}.tar.xz"))
