"""States of `seed`, reached by its own steps."""

from seedfsm.core.state import initial_state
from seedfsm.core.step import step

FACTS = {
    "session": "me",
    "subagent": False,
    "plugin": "a",
    "plugin_exists": True,
    "has_tests": True,
    "drift": 0,
    "file": "tests/test_a.py",
    "is_test": True,
    "words": 0,
    "name": "Fix it",
    "serial": "1",
    "head": "c0ffee",
    "tree": "7ree",
    "changed": True,
    "spec_sound": True,
    "from_history": False,
    "from_operator": False,
    "breached": True,
    "incoming": False,
    "overlaid": False,
    "in_conflict": False,
    "has_diff": True,
}
OBSERVE = "human_prompt advance"
CONDENSE = OBSERVE + " advance" * 4
OPEN = "enter_gmode unlock_plugin"


def after(spec, events, **facts):
    state = initial_state(spec)
    for event in events.split():
        result = step(spec, state, event, FACTS | facts)
        assert result.accepted, (event, result)
        state = result.state
    return state
