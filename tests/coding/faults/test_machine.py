"""Edits, scripts, closes, pulls and crashes in any order, against a model of the project."""

import itertools

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.coding.faults.bench import LONG
from tests.coding.faults.killing import killed_at
from tests.repo import BODY, BROKEN, GOOD, HOOK, OTHER_HOOK

EXTRA, PULLED = ".claude/plugins/a/lib/extra.sh", ".claude/plugins/b/pulled.sh"
OWN = (HOOK, EXTRA)
PATHS = (*OWN, OTHER_HOOK, PULLED)
crashes = st.none() | st.integers(0, 45)


class Project(RuleBasedStateMachine):
    """The lock is always on `a`. `disk` and `sealed` hold each path's text, or None."""

    def __init__(self, bench, upstream):
        super().__init__()
        self.bench, self.upstream = bench, upstream
        self.sealed = dict.fromkeys(PATHS) | {HOOK: GOOD, OTHER_HOOK: GOOD}
        self.disk = dict(self.sealed)
        self.is_open = False
        self.displaced = set()
        self.serial = itertools.count()

    @property
    def breach(self):
        changed = {path for path in PATHS if self.disk[path] != self.sealed[path]}
        return sorted(changed - set(OWN) if self.is_open else changed)

    def attempt(self, act, crash, is_done):
        """If a kill leaves the act undone, the agent repeats it."""
        if crash is not None:
            killed_at(crash, act, self.bench.root)
            self.bench.after(command="true")
            if is_done():
                return
        act()

    def last(self, event):
        return [entry["seq"] for entry in self.bench.journal if entry["event"] == event]

    def fire(self, trigger, crash):
        before = self.last(trigger)
        self.attempt(lambda: self.bench.fire(trigger), crash, lambda: self.last(trigger) != before)

    def put(self, path, works):
        self.disk[path] = f"# {next(self.serial)}\n{GOOD if works else BROKEN}"
        self.bench.put(path, self.disk[path])

    def put_back(self, paths):
        for path in paths:
            if self.disk[path] not in (None, self.sealed[path]):
                self.displaced.add((path, self.disk[path]))
            self.disk[path] = self.sealed[path]

    @precondition(lambda self: not self.is_open and not self.breach)
    @rule(crash=st.none() | st.integers(0, 2), works=st.booleans())
    def unlock_and_edit(self, crash, works):
        bench, text, call = self.bench, "[PLUGIN-LOCK] a" + BODY, f"ask{next(self.serial)}"
        if bench.ask(text, call).denied:  # for drift
            bench.put(".claude/plugins/a/docs/evolution.md", call)
            bench.git("commit", "-m", "Tell the story", ".claude/plugins/a/docs/evolution.md")
            assert not bench.ask(text, call).denied
        self.attempt(lambda: bench.answer(text, "Unlock plugin", call), crash, lambda: False)
        self.is_open = True
        self.edit(HOOK, works)

    @rule(path=st.sampled_from(PATHS), works=st.booleans())
    def edit(self, path, works):
        allowed = self.is_open and path in OWN and not self.breach
        assert self.bench.may_write(path).denied != allowed
        if allowed:
            self.put(path, works)
            self.bench.after("Write")

    @precondition(lambda self: not self.breach)
    @rule(path=st.sampled_from(PATHS), works=st.none() | st.booleans())
    def script(self, path, works):
        if works is None:
            self.disk[path] = None
            (self.bench.root / path).unlink(missing_ok=True)
        else:
            self.put(path, works)
        self.bench.after(command="./script")

    @precondition(lambda self: self.is_open)
    @rule(crash=crashes)
    def close(self, crash):
        self.fire("close_lock", crash)
        if not self.breach and (self.disk[HOOK] or "").endswith(GOOD):
            self.sealed |= {path: self.disk[path] for path in OWN}
            self.is_open = False
            assert self.bench.git("status", "--porcelain") == ""

    @precondition(lambda self: self.is_open and not self.breach)
    @rule(crash=crashes)
    def leave(self, crash):
        self.attempt(lambda: self.bench.may_write("src/a.py"), crash, lambda: False)
        if (self.disk[HOOK] or "").endswith(GOOD):
            self.sealed |= {path: self.disk[path] for path in OWN}
        self.put_back(OWN)
        self.is_open = False

    @precondition(lambda self: self.is_open and not self.breach)
    @rule(crash=crashes)
    def discard(self, crash):
        self.fire("discard_lock", crash)
        self.put_back(OWN)
        self.is_open = False

    @precondition(lambda self: self.breach)
    @rule(crash=crashes)
    def restore(self, crash):
        self.fire("restore", crash)
        self.put_back(self.breach)

    @precondition(lambda self: not self.is_open and not self.breach)
    @rule(crash=crashes)
    def pull(self, crash):
        self.disk[PULLED] = self.sealed[PULLED] = text = f"# {next(self.serial)}\n"
        self.upstream.put(PULLED, text)
        self.upstream.commit("Upstream")
        self.bench.git("pull", "-q", "--no-rebase", "--no-edit", str(self.upstream.root), "main")
        if crash is not None:
            killed_at(crash, lambda: self.bench.after(command="git pull"), self.bench.root)
        self.bench.prompt()

    @invariant()
    def the_project_is_as_the_model_says(self):
        bench, status = self.bench, self.bench.status
        assert (bool(status["lock"]), status["breach"]) == (self.is_open, self.breach)
        files, sealed = bench.files(), bench.project.sealed()[1]
        assert {path: files.get(path) and files[path].decode() for path in PATHS} == self.disk
        texts = {
            path: bench.project.vault.data(sealed[path]).decode()
            for path in PATHS
            if path in sealed
        }
        assert {path: texts.get(path) for path in PATHS} == self.sealed

    def teardown(self):
        saved = {item for files in self.bench.displaced().values() for item in files.items()}
        assert self.displaced <= saved
        self.bench.assert_sound()


@pytest.mark.slow
def test_any_mixture_keeps_the_seal_and_the_work(bench, tmp_path):
    bench.approve("[GMODE]")
    saved = bench.copy_to(tmp_path / "spare")
    run_state_machine_as_test(
        lambda: Project(saved.copy_to(bench.root), saved.copy_to(tmp_path / "upstream")),
        settings=settings(
            max_examples=60 if LONG else 8,
            stateful_step_count=40 if LONG else 20,
            derandomize=not LONG,
            database=None,
            phases=list(Phase) if LONG else [Phase.generate],  # shrinking takes many minutes
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
