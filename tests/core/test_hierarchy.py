import pytest
from transitions.extensions.nesting import HierarchicalMachine

from seedfsm.core.hierarchy import edges, hierarchical_machine
from seedfsm.core.step import step
from tests.core.walks import CONDENSE, FACTS, OBSERVE, OPEN, after
from tests.spec.files import SEED, load


def test_a_row_reaches_every_leaf_of_a_parent_and_enters_its_first():
    spec = load(SEED + 'machines.lock.on.born = { from = "open", to = "closing" }', stored=True)
    found = [(edge.source, edge.to) for edge in edges(spec.machines["lock"], "born")]
    assert found == [("editing", "by_request"), ("editing_test", "by_request")]


@pytest.mark.parametrize(
    "events", ["", OBSERVE, CONDENSE, OBSERVE + " enter_gmode", OPEN, OPEN + " close_lock"]
)
@pytest.mark.parametrize("name", ["phase", "lock"])
def test_the_real_machine_moves_as_step_does(seed, name, events):
    state = after(seed, events)
    others = {t for each in seed.machines.values() if each.name != name for t in each.rows}
    for trigger in seed.machines[name].rows.keys() - others:
        result = step(seed, state, trigger, FACTS)
        if result.first or (result.refusal and result.refusal.kind == "interlock"):
            continue
        machine = hierarchical_machine(seed, name, state, FACTS)
        assert isinstance(machine, HierarchicalMachine)
        assert machine.trigger(trigger) is result.accepted, trigger
        assert machine.state.rpartition(".")[2] == result.state[name]


def test_a_jobs_machine_stands_where_the_focused_job_does(seed):
    assert hierarchical_machine(seed, "status", after(seed, "")).state == "unborn"
    assert hierarchical_machine(seed, "status", after(seed, OBSERVE)).state == "unfinished.active"


@pytest.mark.parametrize("word", ["choice", "trigger", "dispatch", "to_idle", "name", "states"])
def test_a_name_that_transitions_also_uses_is_only_a_name(word):
    spec = load(
        f"""
        triggers.agent.{word} = {{}}
        machines.m.states = ["idle", {{ outer = ["{word}"] }}]
        machines.m.on.{word} = {{ from = "idle", to = "outer" }}
        """
    )
    assert after(spec, word)["m"] == word


def test_compiling_leaves_no_warnings_in_the_users_log(seed, caplog):
    assert len(list(edges(seed.machines["phase"], "retest"))) == 1
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
