"""A checker with no tricks, to hold the real one to: whole states, plain `step`, no memory."""

from attrs import define

from seedfsm.core.choices import branches, domains
from seedfsm.core.evaluate import NO_JOB, View, function
from seedfsm.core.state import State, initial_state, unborn_job
from seedfsm.core.step import step
from seedfsm.spec.terms import Performs, walk

LACKING = sentinel("LACKING")
FAULTS = {"overlap": "overlapping rows", "range": "out of range"}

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
    variables = [each for machine in spec.machines.values() for each in machine.variables.items()]
    counters = {key for key, type_ in variables if type_.kind == "counter"}
    return tuple(
        tuple(sorted((key, 0 if key in counters else value) for key, value in record.items()))
        for record in (state.values, *state.jobs.values())
    )


def thawed(key):
    values, *jobs = map(dict, key)
    return State(values, {job["id"]: job for job in jobs})


def events(spec, jobs, state):
    for event in spec.events.values():
        if event.target == "arg":
            yield from ((event, job) for job in state.jobs)
        elif event.target != "new" or len(state.jobs) < len(jobs):
            yield event, None


class Given:
    """Facts, less those whose value is `LACKING`."""

    def __init__(self, facts):
        self.facts = facts

    def __getitem__(self, name):
        if self.facts[name] is LACKING:
            raise KeyError(name)
        return self.facts[name]


@define
class Taken:
    """One step, with the facts that it read."""

    spec: object
    before: State
    event: object
    job: str | None
    facts: dict
    result: object

    def views(self, invariant, facts):
        """What an invariant sees of it: once, or once for each job."""
        state, after, event = self.before, self.result.state, self.event
        old, young = state.job or NO_JOB, after.job or NO_JOB
        pairs, target = [(old, young)], state.jobs.get(self.job, old)
        if invariant.each_job or event.target == "new":
            new = {**unborn_job(self.spec), "id": str(len(state.jobs) + 1)}
            target = new if event.target == "new" else target
            if invariant.each_job:
                pairs = [(state.jobs.get(id_, new), each) for id_, each in after.jobs.items()]
        label = {"name": event.name, "by": event.by}
        effects = [self.result.first] if self.result.first else self.result.effects
        return [
            View(state.values, a, facts, target, after.values, b, label, effects) for a, b in pairs
        ]

    def can(self, invariant, test, choices):
        """Whether `test(when, then)` holds for some value of the facts that the step lacked."""
        when, then = compiled(self.spec, invariant)

        def run(facts):
            return any(test(when(view), then(view)) for view in self.views(invariant, facts))

        known = {name: value for name, value in self.facts.items() if value is not LACKING}
        return any(found for _, found in branches(run, choices, known))

    def is_bound_by(self, invariant):
        refusal, first = self.result.refusal, self.result.first
        if invariant.kind != ("never_refused" if refusal else "step"):
            return False
        return not first or Performs(first) in [*walk(invariant.when), *walk(invariant.then)]

    def breaks(self, choices):
        fault = self.result.refusal or self.result.flaw
        if fault and fault.kind in FAULTS:
            yield FAULTS[fault.kind]
        for each in filter(self.is_bound_by, self.spec.invariants):
            if self.can(each, lambda when, then: when and not then, choices):
                yield each.name


def compiled(spec, invariant):
    if (key := ("plain", invariant.name)) not in spec.compiled:
        spec.compiled[key] = function(invariant.when), function(invariant.then)
    return spec.compiled[key]


def steps(spec, state, jobs, choices):
    for event, job in events(spec, jobs, state):
        others = {each.arg for each in spec.events.values()} - {None, event.arg, *spec.domain.facts}
        unsure = [*spec.computed, *(name for name in others if spec.facts[name].kind != "text")]
        lacking = spec.facts if event.kind == "result" else unsure
        lacking = [n for n in lacking if getattr(spec.computed.get(n), "otherwise", None) is None]
        values = {**choices, **{name: [*choices[name], LACKING] for name in lacking}}

        def run(facts, event=event, job=job):
            return step(spec, state, event.name, Given(facts), job)

        for facts, result in branches(run, values, {}):
            yield Taken(spec, state, event, job, facts, result)


def check(spec, bounds, names=None):
    """The number of states, and the length of the shortest trace for each broken invariant.

    To `can_reach`, any step that can happen is a way there. `names` replaces some kinds of name.
    """
    names = {**bounds.extent(spec).names(), **(names or {})}
    choices, start = domains(spec, names), frozen(spec, initial_state(spec))
    queue, depth, edges, shortest = [start], {start: 0}, {}, {}
    for key in queue:
        edges[key] = []
        for taken in steps(spec, thawed(key), names["job"], choices):
            for name in taken.breaks(choices):
                shortest.setdefault(name, depth[key] + 1)
            if taken.result.accepted:
                edges[key].append((taken, successor := frozen(spec, taken.result.state)))
                if successor not in depth:
                    depth[successor] = depth[key] + 1
                    queue.append(successor)
    graph = {key: {successor for _, successor in each} for key, each in edges.items()}
    for each in spec.invariants:
        if each.kind in ("after", "between"):
            shortest |= _out_of_order(each, start, edges, choices)
        elif each.kind not in ("step", "never_refused"):
            judged = {start: set()} if each.kind == "initially" else graph
            if bad := list(_lacking(spec, names["job"], each, judged)):
                shortest[each.name] = min(map(depth.get, bad))
    return len(queue), shortest


def _out_of_order(invariant, start, edges, choices):
    queue = [(start, invariant.kind == "after", 1)]
    seen = {queue[0][:2]}
    for key, is_owed, length in queue:
        for taken, successor in edges[key]:
            is_due = taken.can(invariant, lambda when, _: when, choices)
            if is_owed and is_due:
                return {invariant.name: length}
            stays_owed = is_owed and taken.can(invariant, lambda _, then: not then, choices)
            if (
                node := (successor, stays_owed or (is_due and invariant.kind == "between"))
            ) not in seen:
                seen.add(node)
                queue.append((*node, length + 1))
    return {}


def _lacking(spec, jobs, invariant, edges):
    test = compiled(spec, invariant)[1]
    for job in jobs if invariant.each_job else [None]:
        states = {key: state for key in edges if job in (None, *(state := thawed(key)).jobs)}
        good = {
            key
            for key, state in states.items()
            if test(View(state.values, state.jobs[job] if job else state.job or NO_JOB, {}))
        }
        while invariant.kind == "can_reach" and (
            more := {k for k in states if edges[k] & good} - good
        ):
            good |= more
        yield from states.keys() - good
