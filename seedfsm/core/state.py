"""Where every machine stands. A state is plain data and is never changed in place."""

from collections.abc import Iterator, Mapping

from attrs import frozen

from seedfsm.errors import InputError
from seedfsm.spec.resolved import Chart, Spec
from seedfsm.spec.terms import Value

Record = Mapping[str, Value]


@frozen
class State:
    """`values` holds each machine's leaf under its name, variables such as "lock.plugin", and
    under "job" the id of the focused job. `jobs` holds the same for each job, and its "id"."""

    values: Record
    jobs: Mapping[str, Record]

    def __getitem__(self, key: str) -> Value:
        return self.values[key]

    @property
    def job(self) -> Record | None:
        """The focused job."""
        return self.jobs.get(str(self.values["job"]))


def blank(chart: Chart) -> dict[str, Value]:
    """A machine at its start."""
    empty: Mapping[str, Value] = {"bool": False, "counter": 0}
    variables = {key: empty.get(type_.kind) for key, type_ in chart.variables.items()}
    return {chart.name: chart.leaves[0], **variables}


def _start(spec: Spec, per_job: bool) -> dict[str, Value]:
    charts = [chart for chart in spec.charts.values() if chart.per_job == per_job]
    return {key: value for chart in charts for key, value in blank(chart).items()}


def initial_state(spec: Spec) -> State:
    return State({"job": None, **_start(spec, per_job=False)}, {})


def unborn_job(spec: Spec) -> dict[str, Value]:
    return {"id": None, **_start(spec, per_job=True)}


def pending_work(spec: Spec, state: State) -> str | None:
    """The work that a machine is waiting for, if any."""
    for chart in spec.charts.values():
        if chart.work and (work := chart.work.get(str(state.values[chart.name]))):
            return work
    return None


def adapt(spec: Spec, state: State) -> State:
    """The state under another spec. New machines start; nothing that is stored is dropped."""
    job = unborn_job(spec)
    jobs = {id_: {**job, **record} for id_, record in state.jobs.items()}
    adapted = State({**initial_state(spec).values, **state.values}, jobs)
    for chart, leaf in _leaves(spec, adapted):
        if leaf is not None and leaf not in chart.leaves:
            raise InputError(f"the spec lacks the current state: {chart.name} is in {leaf!r}")
    return adapted


def _leaves(spec: Spec, state: State) -> Iterator[tuple[Chart, Value]]:
    for chart in spec.charts.values():
        for record in state.jobs.values() if chart.per_job else [state.values]:
            yield chart, record[chart.name]
            yield chart, record.get(chart.back)
