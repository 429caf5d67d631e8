from seedfsm.coding.facts import path_facts
from seedfsm.coding.for_engine import Sketch
from seedfsm.coding.surfaces import Atlas
from seedfsm.engine.events import Event, Verdict
from tests.core.walks import OPEN, after
from tests.spec.files import SEED, load


def test_a_path_gives_its_plugin_its_family_and_whether_it_is_a_test():
    atlas = Atlas(load(SEED + 'layout.families.is_core = ".claude/plugins/core-*"'))
    path = ".claude/plugins/core-a/tests/x.py"
    facts = {"file": path, "is_test": True, "plugin": "core-a", "is_core": True}
    assert path_facts(atlas, atlas.locate(path)) == facts
    for other in (".claude/plugins/a/x.py", "app.py"):
        assert path_facts(atlas, atlas.locate(other))["is_core"] is False


def test_a_context_reads_the_locks_variables_as_text(seed):
    state = after(seed, OPEN)
    context = Sketch(Atlas(seed)).open(Event(), {})
    context.state = state
    assert (context.spec, context.lock("plugin"), context.lock("test")) == (seed, "a", "")


def test_a_verdict_is_true_only_if_it_allows():
    assert Verdict(True) and not Verdict(False)
