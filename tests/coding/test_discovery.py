"""What `init` finds by following the wiring."""

import json
import os
import tomllib

import pytest

from seedfsm import load_spec
from seedfsm.coding.discovery import discover
from seedfsm.coding.git import Git
from seedfsm.coding.scaffold import amended
from seedfsm.coding.surfaces import Atlas, Places
from seedfsm.coding.tables import tables
from seedfsm.coding.wired import wired_by
from tests.coding.wirings import SCRIPT, hooks, project

SETTINGS = ".claude/settings.json"
MANIFEST = '{"name": "kit"}'


def found(tmp_path, spec, files, links=()):
    """The tables that `init` would add."""
    repo = project(tmp_path, files, links)
    atlas = Atlas(spec, Places(str(repo.root), str(tmp_path / "home")))
    discovery = discover(atlas, Git(repo.root, os.environ))
    assert discover(discovery.atlas, discovery.git).unguarded == {}
    return tomllib.loads(amended("", tables(spec), discovery.document))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    root = tmp_path_factory.mktemp("scripts")
    for path in ["s/a.sh", "s/b.py", "s/c.js", "s/bare", "s/with space.sh", "src/app.py"]:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(SCRIPT)
    (root / "package.json").write_text('{"scripts": {"guard": "node s/c.js"}}')
    return root


@pytest.mark.parametrize(
    ("command", "wired"),
    [
        ('"$CLAUDE_PROJECT_DIR"/s/a.sh', "s/a.sh"),
        ('bash "${CLAUDE_PROJECT_DIR:-.}/s/a.sh" --strict', "s/a.sh"),
        ('"$(git rev-parse --show-toplevel)/s/bare"', "s/bare"),
        ("./s/a.sh >> logs/out.sh 2>&1", "s/a.sh"),
        ('cd "$CLAUDE_PROJECT_DIR/s" && python3 b.py', "s/b.py"),
        ("uv run --with requests --quiet $CLAUDE_PROJECT_DIR/s/b.py", "s/b.py"),
        ("python -m s.b", "s/b.py"),
        ("DEBUG=1 timeout 5 npx -y tsx s/c.js", "s/c.js"),
        ("sh -c 'cat | node s/c.js'", "s/c.js"),
        ("npm run --silent guard", "s/c.js"),
        ("if [ -x s/a.sh ]; then s/a.sh; fi; out=$(python3 s/b.py)", "s/a.sh s/b.py"),
        ("# it's a comment\n. s/a.sh", "s/a.sh"),
        ("s/a.sh b.py", "s/a.sh s/b.py"),
        ("$CLAUDE_PROJECT_DIR/s/missing.sh", "s/missing.sh"),
        ("$HOME/bin/x.sh", "/home/me/bin/x.sh"),
        ("ruff check src/app.py; cat package.json; npx eslint s/c.js", ""),
        ("npx some-guard@latest", ""),
        ("echo 'unclosed", ""),
    ],
)
def test_a_command_wires_what_it_runs_and_not_what_it_names(scripts, command, wired):
    each = wired_by(scripts, SETTINGS, json.loads(hooks(command)), [""], "/home/me")
    assert sorted({one.path for one in each}) == wired.split()


def test_a_command_may_come_as_a_program_and_its_arguments(scripts):
    config = {"command": "bash", "args": ["${CLAUDE_PROJECT_DIR}/s/with space.sh"]}
    assert [each.path for each in wired_by(scripts, "", config, [""], "/")] == ["s/with space.sh"]


def test_of_a_mixed_directory_the_wired_files_and_what_they_load_are_guarded(tmp_path, seed):
    files = {
        SETTINGS: hooks("scripts/block-rm.sh", apiKeyHelper="python3 scripts/key.py"),
        "scripts/block-rm.sh": '#!/bin/bash\nsource "$(dirname "$0")/lib.sh"\n',
        "scripts/key.py": "import json\nfrom vault import token\nimport src.a\n",
        **dict.fromkeys(["scripts/lib.sh", "scripts/vault.py", "scripts/deploy.sh"], SCRIPT),
    }
    assert found(tmp_path, seed, files)["plugins"] == {
        "block-rm": {"files": ["scripts/block-rm.sh", "scripts/lib.sh"]},
        "key": {"files": ["scripts/key.py", "scripts/vault.py"]},
    }


def test_a_directory_made_for_hooks_is_guarded_whole_for_any_harness(tmp_path, seed):
    agent = "---\nhooks:\n  Stop:\n  - hooks:\n    - command: >-\n        sh ci/stop.sh\n---\n"
    files = {
        SETTINGS: json.dumps({"statusLine": {"command": "sh .claude/status_lines/v2.sh"}}),
        ".codex/hooks.json": hooks("tools/agent-hooks/pre/x.sh"),
        ".gemini/settings.json": hooks("node src/hooks/guard.js"),
        ".claude/agents/builder.md": agent,
        **dict.fromkeys([".claude/status_lines/v2.sh", "tools/agent-hooks/pre/x.sh"], SCRIPT),
        **dict.fromkeys(["src/hooks/guard.js", "src/hooks/useUser.js", "ci/stop.sh"], SCRIPT),
    }
    assert found(tmp_path, seed, files)["plugins"] == {
        "status_lines": {"directory": ".claude/status_lines"},
        "agent-hooks": {"directory": "tools/agent-hooks"},
        "guard": {"files": ["src/hooks/guard.js"]},
        "stop": {"files": ["ci/stop.sh"]},
    }


def test_a_project_that_is_a_plugin_is_guarded_in_part_with_its_tests(tmp_path, seed):
    files = {
        ".claude-plugin/plugin.json": MANIFEST,
        "hooks/hooks.json": hooks(
            '"${CLAUDE_PLUGIN_ROOT}/hooks/run" start', "${CLAUDE_PLUGIN_ROOT}/bin/x.sh"
        ),
        **dict.fromkeys(["hooks/run", "hooks/start", "bin/x.sh", "tests/other/test-b.sh"], SCRIPT),
        "tests/hooks/test-start.sh": "sh hooks/start\n",
        "tests/fixtures/p/.claude-plugin/plugin.json": MANIFEST,
        "packs/extra/.claude-plugin/plugin.json": MANIFEST,
    }
    plugins = found(tmp_path, seed, files)["plugins"]
    assert plugins.pop("kit") == {
        "directory": "hooks",
        "files": [".claude-plugin/plugin.json"],
        "front_matter": ["skills/**/SKILL.md", "{agents,commands}/**/*.md"],
        "tests": ["tests/hooks/**"],
        "command": ["bash", "{test}"],
    }
    assert plugins == {"extra": {"directory": "packs/extra"}, "x": {"files": ["bin/x.sh"]}}


@pytest.mark.parametrize(
    ("test", "text", "command"),
    [
        ("tests/test_guard.py", "from scripts.guard import x", "pytest -q {tests}"),
        ("test/guard.bats", "run scripts/guard.sh", "bats {tests}"),
        ("scripts/guard.test.mjs", "import test from 'node:test'", "node --test {tests}"),
        (
            "spec/rules.test.ts",
            "import {it} from 'vitest' // scripts/guard.sh",
            "vitest run {tests}",
        ),
        ("scripts/guard.spec.js", "it('a', () => {})", "jest {tests}"),
    ],
)
def test_tests_are_found_anywhere_with_their_runner(tmp_path, seed, test, text, command):
    files = {
        SETTINGS: hooks("scripts/guard.sh"),
        "scripts/guard.sh": SCRIPT,
        "package.json": '{"devDependencies": {"jest": "*"}}',
        "tests/hooks/useUser.test.js": "it('renders', () => {})",
        test: text,
    }
    guard = found(tmp_path, seed, files)["plugins"]["guard"]
    assert (guard["tests"], guard["command"]) == ([test], command.split())


def test_a_wired_file_is_code_even_if_it_is_ignored_or_named_like_a_test(tmp_path, seed):
    wired = [".claude/hooks/test_on_save.py", ".claude/hooks/own.local.sh"]
    files = {SETTINGS: hooks(*wired), ".gitignore": "*.local.sh\n", **dict.fromkeys(wired, SCRIPT)}
    assert found(tmp_path, seed, files)["plugins"]["hooks"]["files"] == wired


def test_a_script_named_like_a_test_is_one_only_if_it_tries_a_hook(tmp_path, seed):
    files = {
        ".claude/hooks/guard.sh": SCRIPT,
        ".claude/hooks/test-on-save.sh": "npm test\n",
        ".claude/hooks/test-guard.sh": "sh guard.sh\n",
    }
    assert found(tmp_path, seed, files)["plugins"] == {
        "hooks": {"tests": [".claude/hooks/test-guard.sh"]}
    }


def test_a_subdirectorys_own_settings_and_skills_are_followed(tmp_path, seed):
    files = {
        "web/.claude/settings.json": hooks("$CLAUDE_PROJECT_DIR/bin/lint.sh"),
        "web/bin/lint.sh": SCRIPT,
        "web/.claude/skills/a/SKILL.md": "",
    }
    plugins = found(tmp_path, seed, files)["plugins"]
    assert plugins["lint"] == {"files": ["web/bin/lint.sh"]}
    assert "web/.claude/skills/**/SKILL.md" in plugins["front-matter"]["front_matter"]


def test_links_and_scripts_outside_the_project_are_noted(tmp_path, seed):
    files = {".agents/settings.json": hooks("~/bin/x.sh"), "tools/h/a.sh": SCRIPT}
    links = {SETTINGS: "../.agents/settings.json", ".claude/hooks": "../tools/h"}
    assert found(tmp_path, seed, files, links)["layout"] == {
        "links": {SETTINGS: ".agents/settings.json", ".claude/hooks": "tools/h"},
        "external": ["~/bin/x.sh"],
    }


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"hooks": 3}', '{"command": ["a\\u0000"]}', "[" * 9999]
)
def test_settings_that_make_no_sense_wire_nothing(tmp_path, seed, text):
    assert (
        found(tmp_path, seed, {SETTINGS: text}, {".claude/hooks": "hooks"}).get("plugins") is None
    )


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": '{"scripts": {"test": "vitest"}}', "tools/test_x.py": ""}, "vitest run"),
        ({"package.json": '{"scripts": {"test": "node --test"}}'}, "node --test"),
        ({"test/a.bats": ""}, "bats test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pyproject.toml": ""}, ""),
    ],
)
def test_tdd_finds_the_projects_runner(tmp_path, files, command):
    suite = found(tmp_path, load_spec("tdd"), files).get("suite", {})
    assert suite.get("project", []) == command.split()
