"""How a change to a governed project's rules comes into force."""

import json

import pytest

from tests.repo import BODY, HOOK

SPEC = ".seedfsm/spec.toml"


@pytest.mark.slow
def test_a_mapped_tool_is_wired_by_a_second_init(repo):
    def matcher():
        hooks = json.loads(repo.text(".claude/settings.local.json"))["hooks"]
        return hooks["PreToolUse"][0]["matcher"]

    repo.put(SPEC, repo.text(SPEC) + 'tools.mcp__files__save.writes = "path"\n')
    assert repo.cli("accept").returncode == 0
    assert repo.init() and "mcp__files__save" in matcher()
    assert repo.before("mcp__files__save", path=HOOK).denied and not repo.status["breach"]


def test_a_voice_is_in_force_at_once(repo):
    repo.put(".seedfsm/voice.toml", 'refusals.admission.why = "Not now."\n')
    assert "WHY: Not now." in repo.ask("[PLUGIN-LOCK] a" + BODY).reason


@pytest.mark.slow
def test_the_agent_changes_gate_under_its_lock(ungoverned):
    repo = ungoverned.init("gate")
    repo.unlock("seedfsm")
    repo.write(SPEC, repo.text(SPEC) + "settings.drift_threshold = 3\n")
    assert repo.governor.spec.document.settings["drift_threshold"] == 10
    assert repo.fire("close_lock")
    assert repo.governor.spec.document.settings["drift_threshold"] == 3
