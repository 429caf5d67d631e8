"""The operations that a fault can interrupt. Each scene prepares a project and returns its act.

An act can be repeated, as an agent would repeat it on finding that it had been undone.
"""

from attrs import frozen

from seedfsm.errors import SeedError
from tests.repo import BETTER, BODY, BROKEN, HOOK, OTHER_HOOK

ADDED = ".claude/plugins/a/lib/added.sh"
DOOMED = {HOOK: BROKEN, ADDED: "echo added\n"}


def _asked(bench, opening):
    bench.approve("[GMODE]")
    label = bench.ask(opening + BODY, "asked").options[1]["label"]
    return lambda: bench.answer(opening + BODY, label, "asked")


def _edited(bench, files):
    bench.unlock()
    for path, text in files.items():
        bench.write(path, text)


def _fires(bench, trigger):
    def act():
        try:
            return bench.fire(trigger)
        except SeedError as error:
            return error

    return act


def opening(bench):
    return _asked(bench, "[PLUGIN-LOCK] a"), {}


def birth(bench):
    return _asked(bench, "[PLUGIN-LOCK] c"), {}


def closing(bench):
    _edited(bench, written := {HOOK: BETTER, ADDED: "echo added\n"})
    return _fires(bench, "close_lock"), written


def closing_under_a_reformatting_hook(bench):
    bench.git_hook(
        "pre-commit", f"grep -q formatted {HOOK} || echo '# formatted' >> {HOOK}; git add {HOOK}"
    )
    _edited(bench, {HOOK: BETTER})
    return _fires(bench, "close_lock"), {}


def discarding(bench):
    _edited(bench, DOOMED)
    bench.git("add", HOOK, ADDED)
    return _fires(bench, "discard_lock"), DOOMED


def reverting_by_force(bench):
    _edited(bench, DOOMED)
    return lambda: bench.may_write("src/a.py"), DOOMED


def restoring(bench):
    for path, text in DOOMED.items():
        bench.put(path, text)
    (bench.root / OTHER_HOOK).unlink()
    bench.git("add", HOOK, ADDED)
    bench.after(command="./script")
    return _fires(bench, "restore"), DOOMED


SCENES = [
    opening,
    birth,
    closing,
    closing_under_a_reformatting_hook,
    discarding,
    reverting_by_force,
    restoring,
]


@frozen
class Picture:
    """All that an operator could see of a project, less the ids that depend on the clock."""

    machines: dict
    jobs: dict
    files: dict
    sealed: dict
    commits: str
    git_status: str

    @classmethod
    def of(cls, bench):
        state = bench.governor.state
        names = ["phase", "lock", "lock.plugin", "lock.holder", "lock.test", "integrity"]
        return cls(
            {name: state[name] for name in names},
            dict(state.jobs),
            bench.files(),
            dict(bench.project.sealed()[1]),
            bench.git("log", "--format=%s %T"),
            bench.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=all"),
        )


class Stage:
    """A scene, with how things look before its act and after an act that nothing disturbs."""

    def __init__(self, bench, scene, spare):
        self.bench = bench
        self.act, self.written = scene(bench)
        self.before = Picture.of(bench)
        self._saved = bench.copy_to(spare)
        self.act()
        self.after = Picture.of(bench)
        assert self.after != self.before

    def reset(self):
        self._saved.copy_to(self.bench.root)

    def assert_recovers(self):
        """The next event finishes the act or finds it undone, and then a repeat finishes it."""
        bench = self.bench
        begun = bench.governor.state["lock"]
        told = bench.hook("SessionStart", source="resume")
        if (now := Picture.of(bench)) != self.after:
            assert (now.machines, now.jobs) == (self.before.machines, self.before.jobs)
            assert (now.sealed, now.commits) == (self.before.sealed, self.before.commits)
            self.act()
            now = Picture.of(bench)
        assert now == self.after
        assert all(bench.keeps(path, text) for path, text in self.written.items())
        bench.assert_sound()
        return begun, told
