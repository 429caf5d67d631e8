"""Random events, most of them illegal, against a model of `seed` that is written from its prose.

The model reads no spec and calls nothing of seedfsm's. Each of its methods returns whether the
event is allowed, and changes the model only if the rules say that something changes.
"""

import copy
import itertools
from collections import Counter
from types import SimpleNamespace

import pytest
from attrs import define, evolve, field
from hypothesis import HealthCheck, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from seedfsm.coding.events import Done, Read, Run, Write
from seedfsm.coding.for_engine import Sketch
from seedfsm.coding.surfaces import Atlas
from seedfsm.core.state import pending_work
from seedfsm.engine import events
from seedfsm.engine.governor import Governor
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.spec.loader import load_spec

CYCLE = ["observe", "plan", "execute", "verify", "condense"]
MOVES = {
    "advance": dict(itertools.pairwise(["idle", *CYCLE, "idle"])),
    "retest": {"plan": "verify"},
    "back_to_observe": dict.fromkeys(["plan", "execute", "verify"], "observe"),
    "back_to_plan": dict.fromkeys(["execute", "verify"], "plan"),
    "back_to_execute": {"verify": "execute"},
    "bail": {"observe": "idle"},
}
QUESTIONS = {  # the floor in words, and the approving answer
    "[GMODE]": (100, "Enter gmode"),
    "[JOB-APPROVE-CREATION]": (30, "Approve job creation"),
    "[JOB-APPROVE-PLUGIN]": (30, "Approve plugin access"),
    "[PLUGIN-LOCK]": (100, "Unlock plugin"),
    "[TEST-LOCK]": (100, "Unlock test"),
    "[JOB-COMPLETE]": (100, "Approve completion"),
}
A, B = ".claude/plugins/a/", ".claude/plugins/b/"
INSIDE = {
    "data.json": "hidden",
    "CLAUDE.md": "notes",
    "docs/evolution.md": "notes",
    "tests/test_x.py": "test",
    "conftest.py": "test",
    "README.md": "soft",
    "hooks/run.sh": "code",
}
PATHS = {
    **{A + path: (surface, "a") for path, surface in INSIDE.items()},
    **{B + path: (surface, "b") for path, surface in INSIDE.items()},
    f"src/../{A}hooks/run.sh": ("code", "a"),
    ".claude/plugins/loose.sh": ("code", None),
    f".claude/worktrees/w/{A}hooks/run.sh": ("never", "a"),
    ".claude/settings.json": ("never", None),
    ".git/config": ("never", None),
    "AGENTS.md": ("notes", None),
    ".claude/agents/x.md": ("soft", None),
    "src/app.py": ("project", None),
    ".claude/worktrees/w/app.py": ("project", None),
    "/elsewhere/x": ("outside", None),
}
COMMANDS = {
    f"cat {A}hooks/run.sh": "reads",
    "python -c 'print(1)'": "inline",
    "git commit -m x": "commits",
    "git pull": "rewrites",
    "seedfsm fire restore": "fires",
    "seedfsm accept": "operates",
    "./build": "other",
}


@define
class Job:
    status: str
    approved: bool = False
    cycle: int = 0


@define
class Lock:
    plugin: str
    holder: str
    number: int
    test: str | None = None
    warned: bool = False


@define
class Model:
    phase: str = "idle"
    interrupted: str | None = None
    jobs: list = field(factory=list)
    focus: int | None = None
    lock: Lock | None = None
    locks: int = 0
    breach: bool = False
    plugins: frozenset = frozenset("ab")
    commits: int = 0
    reverts: int = 0
    # The world.
    changed: bool = True
    passing: bool = True
    drift: int = 0

    @property
    def job(self):
        return None if self.focus is None else self.jobs[self.focus]

    def clone(self):
        return evolve(self, jobs=[*map(copy.copy, self.jobs)], lock=copy.copy(self.lock))

    def holds(self, who):
        return self.lock is not None and self.lock.holder == who

    def locked_out(self, who):
        return self.lock is not None and self.lock.holder != who

    def safe_lock(self):
        if self.lock and self.changed:
            self.commits += self.passing
            self.reverts += not self.passing
        self.lock = None

    def go(self, phase, focus):
        if (phase, focus) != (self.phase, self.focus):
            self.safe_lock()
        self.phase, self.focus = phase, focus
        return True

    def prompt(self, who, human):
        if human and self.job is None:
            self.focus = len(self.jobs)
            self.jobs.append(Job("active"))
        return True

    def fire(self, who, trigger, argument=None):
        if self.locked_out(who) or self.breach != (trigger == "restore"):
            return False
        match trigger, self.phase:
            case _, phase if phase in MOVES.get(trigger, ()) and self.job:
                self.job.cycle += (phase == "idle") - (trigger == "bail")
                return self.go(MOVES[trigger][phase], self.focus)
            case "exit_gmode", "gmode":
                return self.go(self.interrupted, self.focus)
            case "create_job", "condense":
                self.jobs.append(Job("pending"))
            case "focus_job", "idle" if (at := int(argument) - 1) < len(self.jobs):
                if self.jobs[at].status == "completed":
                    return False
                self.jobs[at].status = "active"
                return self.go("idle", at)
            case "park_job", "idle" if self.job:
                return self.go("idle", None)
            case "close_lock", _ if self.lock and (self.passing or not self.changed):
                self.safe_lock()
            case "discard_lock", _ if self.lock:
                self.lock, self.reverts = None, self.reverts + 1
            case "restore", _:
                self.breach = False
            case _:
                return False
        return True

    def grant(self, who, prefix, name):
        """The approving answer to a question."""
        if self.breach:
            return False
        match prefix:
            case "[GMODE]" if self.phase != "gmode" and not self.locked_out(who):
                self.interrupted = self.phase
                return self.go("gmode", self.focus)
            case "[JOB-APPROVE-CREATION]" if self.phase == "condense":
                self.jobs.append(Job("pending", approved=True))
            case "[JOB-APPROVE-PLUGIN]" if self.phase in CYCLE and not self.job.approved:
                self.job.approved = True
            case "[JOB-COMPLETE]" if self.phase == "condense" and not self.locked_out(who):
                self.job.status = "completed"
                return self.go("idle", None)
            case "[PLUGIN-LOCK]" if self.phase == "gmode" or (self.job and self.job.approved):
                return self.unlock(who, name)
            case "[TEST-LOCK]" if self.holds(who) and PATHS[name] == ("test", self.lock.plugin):
                self.lock.test = name
            case _:
                return False
        return True

    def unlock(self, who, name):
        if self.locked_out(who) and self.lock.plugin == name:
            self.lock.holder, self.lock.warned = who, False
        elif self.lock or "/" in name or (name in self.plugins and self.drift >= 10):
            return False
        else:
            self.plugins, self.locks = self.plugins | {name}, self.locks + 1
            self.lock = Lock(name, who, self.locks)
        return True

    def about(self, prefix, name):
        """What must be the same at the asking and at the answer."""
        return {
            "[JOB-APPROVE-PLUGIN]": self.focus,
            "[JOB-COMPLETE]": self.focus,
            "[PLUGIN-LOCK]": name in self.plugins,
            "[TEST-LOCK]": self.lock and self.lock.number,
        }.get(prefix)

    def write(self, who, path, subagent=False, words=0):
        surface, plugin = PATHS[path]
        own = self.holds(who) and plugin == self.lock.plugin
        writable = {
            "notes": (own or self.phase != "idle") and not ("evolution" in path and words > 2000),
            "test": own and self.lock.test == path,
            "soft": own or self.phase in ("condense", "gmode"),
            "code": own,
            "project": self.phase in ("execute", "gmode"),
            "outside": True,
        }.get(surface)
        if self.breach or not writable or (self.holds(who) and plugin and not own):
            return False
        if self.holds(who) and not own and surface in ("project", "soft"):
            if subagent:
                return False
            self.safe_lock()
        return True

    def read(self, who, path):
        return PATHS[path][0] != "hidden"

    def run(self, who, command):
        return {
            "reads": True,
            "inline": not self.breach
            and (self.holds(who) or self.phase in ("execute", "verify", "gmode")),
            "commits": not self.breach and not self.lock,
            "rewrites": not self.lock and self.phase in ("idle", "execute", "gmode"),
            "fires": not self.locked_out(who),
            "operates": False,
            "other": not self.breach,
        }[COMMANDS[command]]

    def stop(self, who):
        if self.holds(who):
            self.lock.warned = not self.lock.warned
        return not (self.holds(who) and self.lock.warned)

    def end(self, who):
        if self.holds(who):
            self.safe_lock()
        return True

    def accept(self, who):
        was, self.breach = self.breach, False
        return was


class Project(Sketch):
    """The world that the real governor sees. It counts the work that it is asked to do."""

    def __init__(self, spec):
        super().__init__(Atlas(spec))
        self.now = now = SimpleNamespace(changed=True, passing=True, drift=0, tampered={})
        self.done, plugins = Counter(), set("ab")
        self.facts |= {
            "changed": lambda _: now.changed,
            "drift": lambda _: now.drift,
            "plugin_exists": lambda context: context.facts["plugin"] in plugins,
        }
        self.actions |= {
            "note_breach": lambda _: None,
            "seal": lambda _: now.tampered.clear(),
            "save_and_restore": lambda _: now.tampered.clear(),
        }
        self.work = {
            "stamp_and_commit_template": lambda c: plugins.add(c.lock("plugin")) or "born",
            "run_tests": lambda _: "tests_passed" if now.passing else "tests_failed",
            "commit_and_seal_tested_tree": lambda _: self.done.update(["commits"]) or "sealed",
            "save_and_revert": lambda _: self.done.update(["reverts"]) or "reverted",
        }

    def observe(self, context, moment):
        routine = moment is Moment.ARRIVAL and isinstance(
            context.event, events.Act | events.SessionEnd
        )
        breach = context.state["integrity"] == "breach"
        if pending_work(context.spec, context.state) or (routine and not breach):
            return
        if not self.now.tampered:
            yield Attempt("seal_matches")
        elif not breach:
            yield Attempt("seal_differs", {"from_history": False})


FIRED = [
    *((trigger,) for trigger in [*MOVES, "exit_gmode", "park_job", "close_lock", "discard_lock"]),
    *(("focus_job", number) for number in "123"),
    ("create_job", "later"),
    ("restore",),
]
NOT_THE_AGENTS = [("enter_gmode",), ("approve_plugin",), ("safe_lock",), ("accept_changes",)]
ASKED = [
    *((prefix, "") for prefix in ["[GMODE]", "[JOB-APPROVE-PLUGIN]", "[JOB-COMPLETE]"]),
    ("[JOB-APPROVE-CREATION]", "later"),
    *(("[PLUGIN-LOCK]", name) for name in ["a", "b", "new", "../x"]),
    *(("[TEST-LOCK]", A + name) for name in ["tests/test_x.py", "conftest.py"]),
    ("[TEST-LOCK]", B + "tests/test_x.py"),
    ("[TEST-LOCK]", A + "hooks/run.sh"),
]
FLAWS = [{"short": 1}, {"prefilled": True}, {"subagent": True}, {"beside": ("And this?",)}]
WRONG_ANSWERS = [None, "", "Reject", "Redirect", "yes", True, "unlock plugin", ["Enter gmode"]]


class Comparison(RuleBasedStateMachine):
    """Hypothesis seeds each run. Left to draw every choice, it repeats itself and stays shallow."""

    def __init__(self, spec, tally):
        super().__init__()
        self.model, self.project, self.tally = Model(), Project(spec), tally
        self.governor = Governor(self.project)
        self.asked, self.waiting = [], {}

    @initialize(random=st.randoms(use_true_random=True))
    def start(self, random):
        self.random, self.pick = random, random.choice

    @rule()
    def move_on_and_try_anything(self):
        self.change_the_world()
        self.move_on(self.someone())
        for _ in range(6):
            self.try_anything(self.someone())

    def someone(self):
        holder = self.model.lock.holder if self.model.lock else "one"
        return self.pick([holder] * 5 + ["one", "two"])

    def change_the_world(self):
        model, now = self.model, self.project.now
        model.changed = now.changed = self.random.random() < 0.8
        model.passing = now.passing = self.random.random() < 0.6
        if not model.lock:  # nothing is committed while one is open
            model.drift = now.drift = self.pick([0, 0, 9, 10])
        if self.random.random() < 0.04:
            now.tampered[".claude/hooks/run.sh"], model.breach = "tampered", True
            self.send(Done(session="one"), "done", True)

    def move_on(self, who):
        """One legal move, with a leaning to those that lead deeper."""
        fires = [each for each in FIRED if self.model.clone().fire(who, *each)]
        fires += [("advance",)] * 6 * (("advance",) in fires and not self.model.lock)
        grants = [each for each in ASKED if self.model.clone().grant(who, *each)]
        move = self.pick([*fires, *grants, None])
        if move in fires:
            self.fire(who, *move)
        elif move in grants:
            self.answer(self.ask(who, *move), approving=True)
        elif self.model.breach and self.pick([True, False]):
            self.send(events.Signal("accept_changes"), "accept", self.model.accept(who))
        else:
            self.send(events.Prompt("Fix it", session=who), "prompt", self.model.prompt(who, True))

    def try_anything(self, who):
        model, pick, path = self.model, self.pick, self.pick(list(PATHS))
        match self.random.choices(range(10), [20, 18, 12, 26, 7, 2, 8, 3, 1, 3])[0]:
            case 0:
                self.fire(who, *pick(FIRED + NOT_THE_AGENTS))
            case 1:
                self.ask(who, *pick(ASKED), **pick([{}] * 8 + FLAWS))
            case 2 if self.asked:
                self.answer(pick(self.asked[-8:]), approving=pick([True, True, False]))
            case 3:
                if model.lock and model.lock.test:
                    path = pick([path, model.lock.test])
                subagent, words = pick([False, False, True]), pick([0, 2000, 2001])
                event = Write(path, "word " * words, session=who, subagent=subagent)
                self.send(event, f"write {PATHS[path][0]}", model.write(who, path, subagent, words))
            case 4:
                command = pick(["echo x > {}", "sed -i s/a/b/ {}", "bash -c 'rm {}'"]).format(path)
                self.send(Run(command, session=who), "shell write", model.write(who, path))
            case 5:
                self.send(Read(path, session=who), "read", model.read(who, path))
            case 6:
                command = pick(list(COMMANDS))
                self.send(Run(command, session=who), command, model.run(who, command))
            case 7:
                self.send(events.Stop(session=who), "stop", model.stop(who))
            case 8 if not model.breach:  # the rules do not say how a safe-lock ends in a breach
                self.send(events.SessionEnd(session=who), "end", model.end(who))
            case 9 if pick([True, False]):
                self.send(events.Signal("accept_changes"), "accept", model.accept(who))
            case _:
                human = pick([True, False])
                event = events.Prompt("Fix it", human, session=who)
                self.send(event, "prompt", model.prompt(who, human))

    def fire(self, who, trigger, argument=None):
        # A dry run runs no tests, so it judges a close as if they passed.
        hopeful = evolve(self.model.clone(), passing=True).fire(who, trigger, argument)
        allowed = self.model.fire(who, trigger, argument)
        self.send(events.Fire(trigger, argument, session=who), trigger, allowed, hopeful)

    def ask(self, who, prefix, name, short=0, **flaw):
        floor, label = QUESTIONS[prefix]
        if prefix == "[PLUGIN-LOCK]" and name not in self.model.plugins:
            label = "Create plugin"
        text, call = f"{prefix} {name}\n" + "why " * (floor - short), str(len(self.asked))
        admitted = not short and not flaw and self.model.clone().grant(who, prefix, name)
        verdict = self.send(events.Ask(text, session=who, id=call, **flaw), "ask", admitted)
        if admitted:
            assert [option.label for option in verdict.request.options][:2] == ["Reject", label]
            self.waiting[call] = self.model.about(prefix, name)
        self.asked.append((events.Answer(text, label, session=who, id=call), prefix, name))
        return self.asked[-1]

    def answer(self, question, approving):
        event, prefix, name = question
        current = self.waiting.pop(event.id, "not waiting") == self.model.about(prefix, name)
        if not approving:
            event = evolve(event, answer=self.pick(WRONG_ANSWERS))
        self.send(
            event, prefix, current and approving and self.model.grant(event.session, prefix, name)
        )

    def send(self, event, kind, allowed, foreseen=None):
        note(f"{event!r:.160} should be {'allowed' if allowed else 'refused'}")
        governor = self.governor
        ledger, before = governor.store.read(), governor.state
        dry = governor.check(event)
        assert governor.store.read() == ledger
        verdict = governor.handle(event)
        assert verdict.allowed == bool(allowed), verdict.reason
        assert dry.allowed == bool(allowed or foreseen)
        if not foreseen:
            assert dry.cause == verdict.cause
        if not allowed and kind != "stop":  # a held turn is remembered, so that the next passes
            assert governor.state == before
        self.compare(governor.state)
        self.tally[kind, verdict.allowed] += 1
        return verdict

    def compare(self, state):
        model, lock = self.model, self.model.lock
        assert state["phase"] == model.phase
        assert state["job"] == (model.job and str(model.focus + 1))
        assert model.jobs == [
            Job(job["status"], job["plugin_lock_approval"] == "raised", job["cycle"])
            for job in state.jobs.values()
        ]
        held = [state[f"lock.{key}"] for key in ("plugin", "holder", "test")]
        assert held == ([lock.plugin, lock.holder, lock.test] if lock else [None] * 3)
        assert (state["integrity"] == "breach") == model.breach
        assert self.project.done == Counter(commits=model.commits, reverts=model.reverts)


def compare(spec, runs):
    tally = Counter()
    quick = settings(
        max_examples=runs,
        stateful_step_count=50,
        derandomize=True,
        database=None,
        deadline=None,
        phases=["generate"],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Comparison(spec, tally), settings=quick)
    return tally


@pytest.fixture(autouse=True)
def _no_routes(monkeypatch):
    """The model predicts verdicts, not advice, and searching for routes would take minutes."""
    monkeypatch.setattr("seedfsm.engine.teach.route", lambda *_: None)


@pytest.mark.slow
def test_the_governor_agrees_with_the_model():
    tally = compare(load_spec("seed"), runs=35)
    refused = sum(count for (_, allowed), count in tally.items() if not allowed)
    assert refused > 0.5 * tally.total() > 1000
    surfaces = [f"write {surface}" for surface in ("notes", "test", "soft", "code", "project")]
    for kind in [*(each[0] for each in FIRED), *QUESTIONS, *surfaces, "stop", "accept"]:
        assert tally[kind, True] and tally[kind, False], kind


@pytest.mark.parametrize(
    "override", ['guards.admission = "true"', "interlocks.leaving_the_phase = false"]
)
def test_the_model_tells_a_weakened_spec_from_seed(tmp_path, override):
    (tmp_path / "spec.toml").write_text(f'extends = "seed"\n{override}')
    with pytest.raises(AssertionError):
        compare(load_spec(tmp_path / "spec.toml"), runs=5)
