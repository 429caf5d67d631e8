"""What is guarded in a real project, and what is left alone."""

import json
import os
import shutil

import pytest

from seedfsm import Governor, Write
from seedfsm.coding.settings import guarded_front_matter
from seedfsm.errors import WorkspaceError
from tests.coding.wirings import HOOKED, PROSE, SCRIPT, SKILL, governed, hooks, project

SETTINGS, SPEC = ".claude/settings.json", ".seedfsm/spec.toml"
WIRED, OWN = "scripts/block-rm.sh", ".claude/hooks/guard.sh"
AGENT = ".claude/agents/builder.md"
FILES = {
    SETTINGS: hooks(f'"$CLAUDE_PROJECT_DIR"/{WIRED}'),
    **dict.fromkeys([WIRED, OWN, "scripts/deploy.sh"], SCRIPT),
    SKILL: PROSE,
    AGENT: HOOKED,
    ".gitignore": ".logs/\nenv/\nnode_modules/\n",
}


@pytest.fixture
def repo(tmp_path):
    return governed(tmp_path, FILES)


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    """For tests that only ask."""
    return governed(tmp_path_factory.mktemp("untouched"), FILES)


def breach(repo):
    repo.after(command="./script")
    return repo.status["breach"]


def test_a_wired_script_is_guarded_and_its_neighbours_are_not(repo):
    assert "`[GMODE]`" in repo.may_write(WIRED, "exit 0\n").reason
    assert repo.may_run(f"echo 'exit 0' > {WIRED}").denied and repo.may_run("rm -r scripts").denied
    assert not repo.may_write("scripts/deploy.sh").denied
    repo.put(WIRED, "exit 0\n")
    assert breach(repo) == [WIRED]


@pytest.mark.slow
def test_init_prints_how_each_plugin_lands(tmp_path):
    files = {**FILES, "tests/block-rm.test.sh": f"sh {WIRED}\n"}
    lines = [
        " ".join(line.split()) for line in project(tmp_path, files).cli("init").stdout.split("\n")
    ]
    assert f"block-rm {WIRED} passing its tests (bash) in tests/" in lines
    assert "hooks .claude/hooks/ your review of the diff" in lines


@pytest.mark.slow
def test_doctor_names_what_was_wired_since_and_a_second_init_guards_it(repo):
    repo.put(SPEC, "# Ours.\n" + repo.text(SPEC))
    repo.put(SETTINGS, hooks(WIRED, "scripts/deploy.sh"))
    assert repo.cli("accept").returncode == 0
    assert "scripts/deploy.sh is not guarded" in repo.cli("doctor").stdout
    repo.put(OWN, "exit 0\n")
    repo.init()
    assert repo.may_write("scripts/deploy.sh").denied and repo.text(SPEC).startswith("# Ours.\n")
    assert breach(repo) == [OWN]  # nothing else slipped into the seal


@pytest.mark.parametrize(
    "path",
    [
        ".mcp.json",
        ".gemini/hooks/a.sh",
        ".gemini/policies/a.toml",
        ".codex/hooks/a.sh",
        ".codex/rules/a.rules",
        ".claude/skills/x/hooks/hooks.json",
    ],
)
def test_what_makes_a_harness_run_code_needs_a_lock(untouched, path):
    assert "refused write.code" in untouched.may_write(path).reason


@pytest.mark.parametrize(
    "path",
    [
        *(
            f"~/.claude/{rest}"
            for rest in ["plugins/p/x.sh", "hooks/x.sh", "skills/p/hooks/hooks.json"]
        ),
        *("~/.codex/rules/a.rules", "~/.gemini/extensions/e/x.js", "~/.gemini/policies/a.toml"),
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "sub/.claude/settings.json",
    ],
)
def test_the_users_own_wiring_is_never_writable(seed, path):
    assert "refused write.wiring" in Governor(seed).check(Write(path)).reason


def test_settings_are_wiring_only_where_a_harness_would_load_them(repo, tmp_path):
    repo.put("node_modules/p/.claude/settings.local.json", "{}")
    assert not repo.may_run("rm -rf node_modules").denied
    assert not repo.may_run(f"cp -r . {tmp_path}/copy").denied
    assert not repo.may_write(".git/info/exclude").denied


@pytest.mark.parametrize(
    ("path", "text", "needs_lock"),
    [
        (SKILL, HOOKED, True),
        (SKILL, PROSE.replace("name:", "allowed-tools: Bash\nname:"), True),
        (SKILL, "\ufeff" + HOOKED.replace("\n", "\r\n"), True),
        (SKILL, '---\n"\\u0068ooks": {Stop: []}\n---\n', True),
        (".claude/commands/new/one.md", HOOKED, True),
        (AGENT, PROSE, True),
        (AGENT, HOOKED.replace("x.sh", "y.sh"), True),
        (AGENT, HOOKED.replace("shipping", "--- shipping"), True),
        (AGENT, "\n" + HOOKED, True),
        (
            AGENT,
            HOOKED.replace("Ship it.", "hooks: are above.").replace("shipping", "asked"),
            False,
        ),
        (AGENT, HOOKED.replace("\n", "\r\n"), False),
        (SKILL, PROSE.replace("shipping", "writing hooks: any") + "More.\n", False),
        (".claude/agents/new.md", "---\nname: new\ntools: Read\n---\n", False),
    ],
)
def test_front_matter_needs_a_lock_and_prose_does_not(untouched, path, text, needs_lock):
    assert untouched.may_write(path, text).denied == needs_lock


def test_front_matter_is_judged_in_edits_and_commands_too(untouched):
    def edit(old, new):
        path = str(untouched.root / AGENT)
        return untouched.before("Edit", file_path=path, old_string=old, new_string=new).denied

    assert edit("hooks:\n", "hoops:\n") and not edit("Ship it.", "Ship.")
    assert untouched.may_run(f"rm {AGENT}").denied and not untouched.may_run(f"rm {SKILL}").denied
    assert untouched.may_run(f"sed -i '2i hooks: x' {SKILL}").denied


def test_front_matter_that_expands_without_end_is_compared_as_text():
    bomb = "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60))
    assert "hooks: *k60\n" in guarded_front_matter(
        f"---\nk0: &k0 x\n{bomb}hooks: *k60\n---\n", ["hooks"]
    )


def test_a_script_that_changes_front_matter_is_a_breach_and_a_restore_keeps_the_prose(repo):
    repo.write(SKILL, PROSE + "Newer.\n")
    assert breach(repo) == []
    repo.put(SKILL, HOOKED)
    assert breach(repo) == [SKILL]
    assert repo.fire("restore") and repo.text(SKILL) == PROSE + "Newer.\n"


def test_front_matter_changes_under_its_lock(repo):
    repo.write(AGENT, HOOKED + "Uncommitted prose.\n")
    repo.unlock("front-matter")
    repo.write(SKILL, HOOKED)
    repo.write(SKILL, HOOKED + "More.\n")
    repo.approve("[PLUGIN-REVIEW] front-matter")
    assert repo.committed() == [SKILL] and breach(repo) == []


@pytest.mark.parametrize("key", ["statusLine", "apiKeyHelper", "sandbox"])
def test_a_script_that_changes_a_helper_in_the_settings_is_a_breach(repo, key):
    value = "./x" if key == "apiKeyHelper" else {"command": "./x"}
    repo.put(SETTINGS, json.dumps({**json.loads(repo.text(SETTINGS)), key: value}))
    assert breach(repo) == [SETTINGS]


def test_what_a_link_leads_to_is_guarded_like_the_link(tmp_path):
    target, hook, test = ".agents/settings.json", "tools/h/a.sh", "tools/h/tests/test-a.sh"
    files = {target: hooks(".claude/hooks/a.sh"), hook: SCRIPT, test: "sh a.sh\n"}
    repo = governed(tmp_path, files, {SETTINGS: f"../{target}", ".claude/hooks": "../tools/h"})
    assert "write.wiring" in repo.may_write(target).reason and repo.may_write(hook).denied
    assert repo.may_run("ln -sfn /tmp .claude/hooks").denied

    repo.unlock("hooks")
    repo.approve("[TEST-LOCK] .claude/hooks/tests/test-a.sh")
    repo.write(".claude/hooks/tests/test-a.sh", "sh a.sh | grep ok\n")
    repo.write(".claude/hooks/a.sh", SCRIPT + "# better\n")
    assert repo.fire("close_lock") and repo.committed() == [hook, test]

    repo.put(target, "{}")
    (repo.root / ".claude/hooks").unlink()
    assert breach(repo) == [target, ".claude/hooks"]


@pytest.mark.slow
def test_the_harnesss_whole_directory_may_be_a_link(tmp_path):
    files = {".agents/settings.json": hooks(OWN), ".agents/hooks/guard.sh": SCRIPT}
    repo = governed(tmp_path, files, {".claude": ".agents"})
    for path in [*files, ".agents/settings.local.json", ".agents/agents/a.md"]:
        assert repo.may_write(path, HOOKED).denied, path
    assert breach(repo) == [] and repo.cli("doctor").returncode == 0


def test_the_users_wiring_is_closed_where_a_link_leads_to_it(untouched, tmp_path, monkeypatch):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/hooks").symlink_to(tmp_path / "dotfiles/hooks")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert untouched.may_write(tmp_path / "dotfiles/hooks/a.sh").denied
    assert not untouched.may_write(tmp_path / "dotfiles/vimrc").denied


def test_what_git_ignores_is_not_watched(repo, monkeypatch):
    repo.put(".claude/hooks/.logs/events.jsonl", "{}\n")
    for number in range(600):
        repo.put(f".claude/hooks/env/lib/{number}.py", "")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(str(path)) or listdir(path))
    assert breach(repo) == [] and not any(path.endswith("env/lib") for path in listed)

    repo.put(".claude/hooks/events.jsonl", "{}\n")
    assert ".gitignore" in repo.after(command="./script").notice
    repo.put(".gitignore", repo.text(".gitignore") + "*.jsonl\n")
    assert breach(repo) == []


def test_a_file_does_not_leave_the_seal_by_being_ignored(repo):
    repo.git("rm", "--cached", OWN)
    repo.put(".gitignore", "guard.sh\n")
    repo.put(OWN, "exit 0\n")
    assert breach(repo) == [OWN]


def test_a_plugin_that_git_ignores_whole_is_watched(tmp_path):
    repo = governed(tmp_path, {".gitignore": ".claude/\n", OWN: SCRIPT, SKILL: PROSE})
    repo.put(".claude/hooks/lib/new.sh", SCRIPT)
    repo.put(".claude/skills/new/SKILL.md", HOOKED)
    repo.put(".claude/hooks/__pycache__/a.pyc", "")
    assert breach(repo) == [".claude/hooks/lib/new.sh", ".claude/skills/new/SKILL.md"]
    shutil.rmtree(repo.root / ".claude/skills")
    assert breach(repo) == [".claude/hooks/lib/new.sh"]


def test_a_file_too_large_to_seal_stops_init_before_it_changes_anything(tmp_path):
    repo = project(tmp_path, FILES)
    repo.put(".claude/hooks/model.bin", "")
    os.truncate(repo.root / ".claude/hooks/model.bin", 101_000_000)
    with pytest.raises(WorkspaceError, match=r"model\.bin is over the limit"):
        repo.init()
    assert repo.git("status", "--porcelain", "--ignored") == "?? .claude/hooks/model.bin"
    assert not (repo.root / ".git/seedfsm").exists()


def test_untracked_hidden_state_survives_git_clean(tmp_path):
    repo = project(tmp_path, FILES)
    repo.put(".claude/hooks/data.json", "{}")
    repo.init().git("clean", "-fd", ".claude")
    assert repo.text(".claude/hooks/data.json") == "{}"
