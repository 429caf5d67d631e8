"""A checker with no tricks, to hold the real one to: whole states, plain `step`, no memory."""

from seedfsm.core.choices import branches, domains
from seedfsm.core.evaluate import NO_JOB, View, function
from seedfsm.core.state import State, initial_state, unborn_job
from seedfsm.core.step import step
from seedfsm.spec.terms import Performs, walk

# Uses what `seed` does not: names held by jobs, `target`, choices, a project's counter.
DESKS = """
[facts]
session = "session"
file    = "file?"
mood    = ["calm", "cross"]
size    = "count"
[triggers.agent]
hire  = { target = "new" }
visit = { target = "arg" }
claim = { target = "arg" }
leave = {}
quit  = {}
shout = {}
[triggers.system]
hush = {}
[machines.desk]
per    = "job"
states = ["unborn", "free", "taken", "gone"]
vars   = { owner = "session", paper = "file" }
[machines.desk.on]
hire  = { from = "unborn", to = "free" }
visit = { from = ["free", "taken"], set = "job = target" }
claim.from = "free"
claim.to   = "taken"
claim.if   = "size < 3"
claim.set  = "target.owner = session; target.paper = file"
leave = { from = ["free", "taken"], set = "job = none" }
quit  = { from = "taken", to = "gone", if = "job.owner == session" }
[machines.room]
states = ["quiet", "loud"]
vars   = { who = "session", tone = ["calm", "cross"], shouts = "counter" }
[machines.room.on]
shout.from = "quiet"
shout.to   = "loud"
shout.set  = "room.who = session; room.tone = mood; room.shouts += 1"
hush  = { from = "loud", to = "quiet" }
[permits.call]
other = "false"
desk = "job.owner == session and job.paper == file"
[interlocks.noise]
when  = "room == 'loud' and next.job.desk == 'taken' and next.job.owner != room.who"
first = "hush"
"""


def frozen(spec, state):
    """A state that can be hashed, with its counters back at 0."""
    variables = [each for chart in spec.machines.values() for each in chart.variables.items()]
    counters = {key for key, type_ in variables if type_.kind == "counter"}
    return tuple(
        tuple(sorted((key, 0 if key in counters else value) for key, value in record.items()))
        for record in (state.values, *state.jobs.values())
    )


def thawed(key):
    values, *jobs = map(dict, key)
    return State(values, {job["id"]: job for job in jobs})


def events(spec, bounds, state):
    for event in spec.events.values():
        if event.target == "arg":
            yield from ((event, job) for job in state.jobs)
        elif event.target != "new" or len(state.jobs) < bounds.jobs:
            yield event, None


def broken_steps(spec, state, event, job, facts):
    """The step, and the invariants that it breaks."""
    result = step(spec, state, event.name, facts, job)
    after, unborn = result.state, unborn_job(spec)
    new = {**unborn, "id": str(len(state.jobs) + 1)}
    target = {"new": new, "arg": state.jobs.get(job)}.get(event.target, state.job or NO_JOB)
    broken = ["overlapping rows"] * bool(result.refusal and result.refusal.kind == "overlap")
    for claim in spec.invariants:
        if claim.kind != ("never_refused" if result.refusal else "step"):
            continue
        if result.first and Performs(result.first) not in [*walk(claim.when), *walk(claim.then)]:
            continue
        pairs = [(state.job or NO_JOB, after.job or NO_JOB)]
        if claim.each_job:
            pairs = [(state.jobs.get(id_, new), record) for id_, record in after.jobs.items()]
        label = {"name": event.name, "by": event.by}
        effects = [result.first] if result.first else result.effects
        when, then = compiled(spec, claim)
        for old, young in pairs:
            view = View(state.values, old, facts, target, after.values, young, label, effects)
            if when(view) and not then(view):
                broken.append(claim.name)
    return result, broken


def compiled(spec, claim):
    if (key := ("plain", claim.name)) not in spec.compiled:
        spec.compiled[key] = function(claim.when), function(claim.then)
    return spec.compiled[key]


def check(spec, bounds):
    """The number of states, and the length of the shortest trace for each broken invariant."""
    choices, start = domains(spec, bounds.extent(spec).names()), frozen(spec, initial_state(spec))
    queue, depth, edges, shortest = [start], {start: 0}, {}, {}
    for key in queue:
        state, edges[key] = thawed(key), set()
        for event, job in events(spec, bounds, state):

            def run(facts, state=state, event=event, job=job):
                return broken_steps(spec, state, event, job, facts)

            for _, (result, broken) in branches(run, choices, {}):
                for name in broken:
                    shortest.setdefault(name, depth[key] + 1)
                if result.state is not state:
                    edges[key].add(successor := frozen(spec, result.state))
                    if successor not in depth:
                        depth[successor] = depth[key] + 1
                        queue.append(successor)
    for claim in spec.invariants:
        judged = {start: set()} if claim.kind == "initially" else edges
        of_states = claim.kind not in ("step", "never_refused")
        if of_states and (bad := list(_lacking(spec, bounds, claim, judged))):
            shortest[claim.name] = min(map(depth.get, bad))
    return len(queue), shortest


def _lacking(spec, bounds, claim, edges):
    test = compiled(spec, claim)[1]
    for job in bounds.extent(spec).names()["job"] if claim.each_job else [None]:
        states = {key: state for key in edges if job in (None, *(state := thawed(key)).jobs)}
        good = {
            key
            for key, state in states.items()
            if test(View(state.values, state.jobs[job] if job else state.job or NO_JOB, {}))
        }
        while claim.kind == "can_reach" and (more := {k for k in states if edges[k] & good} - good):
            good |= more
        yield from states.keys() - good
