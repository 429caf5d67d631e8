"""`step` on the whole of seed, against two libraries that run only its phases, with one guard."""

from statemachine import State, StateChart
from transitions.extensions import HierarchicalMachine

from seedfsm import Governor, Prompt, step
from tests.benchmarks.timing import Row, medians

ROUNDS, LAPS = 15, 100
CYCLE = ["observe", "plan", "execute", "verify", "condense"]
WALK = [
    *[("advance", "observe"), ("bail", "idle"), ("advance", "observe"), ("advance", "plan")],
    *[("retest", "verify"), ("back_to_plan", "plan"), ("back_to_observe", "observe")],
    *[("advance", "plan"), ("advance", "execute"), ("advance", "verify")],
    *[("back_to_execute", "execute"), ("advance", "verify"), ("advance", "condense")],
    ("advance", "idle"),
]


class Phases(StateChart):
    idle = State(initial=True)

    class cycle(State.Compound):
        observe = State(initial=True)
        plan, execute, verify, condense = State(), State(), State(), State()

    advance = (
        idle.to(cycle.observe, cond="job_focused")
        | cycle.observe.to(cycle.plan)
        | cycle.plan.to(cycle.execute)
        | cycle.execute.to(cycle.verify)
        | cycle.verify.to(cycle.condense)
        | cycle.condense.to(idle)
    )
    retest = cycle.plan.to(cycle.verify)
    back_to_observe = cycle.observe.from_(cycle.plan, cycle.execute, cycle.verify)
    back_to_plan = cycle.plan.from_(cycle.execute, cycle.verify)
    back_to_execute = cycle.verify.to(cycle.execute)
    bail = cycle.observe.to(idle)

    def job_focused(self):
        return True


def _seedfsm():
    governor = Governor("seed")
    governor.handle(Prompt("A job"))
    spec, state, facts = governor.spec, governor.state, {"session": "s", "subagent": False}

    def fire(trigger):
        nonlocal state
        state = step(spec, state, trigger, facts).state

    return fire, lambda: state["phase"]


def _transitions():
    states = ["idle", {"name": "cycle", "children": CYCLE, "initial": CYCLE[0]}]
    machine = HierarchicalMachine(states=states, initial="idle", auto_transitions=False)
    sources = ["idle", *(phase for _, phase in WALK)]
    for source, (trigger, to) in dict.fromkeys(zip(sources, WALK, strict=False)):
        paths = (name if name == "idle" else f"cycle_{name}" for name in (source, to))
        machine.add_transition(trigger, *paths, conditions=[lambda: True] * (source == "idle"))
    return machine.trigger, lambda: machine.state.removeprefix("cycle_")


def _statemachine():
    machine = Phases()
    return machine.send, lambda: (set(machine.configuration_values) - {"cycle"}).pop()


def _laps(fire, phase):
    for trigger, expected in WALK:
        fire(trigger)
        assert phase() == expected
    triggers = [trigger for trigger, _ in WALK] * LAPS
    return lambda: list(map(fire, triggers))


def rows():
    engines = {"ours": _seedfsm, "transitions": _transitions, "python-statemachine": _statemachine}
    took = medians({name: _laps(*make()) for name, make in engines.items()}, ROUNDS)
    rate = {name: 1000 * LAPS * len(WALK) / each for name, each in took.items()}
    for peer, target in [("transitions", 10), ("python-statemachine", 30)]:
        yield Row(f"`step`, against {peer}", rate["ours"], rate[peer], "a second", at_least=target)
