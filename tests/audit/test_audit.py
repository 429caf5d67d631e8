import argparse
import copy
import json
import os
import re
from pathlib import Path

import pytest

from seedfsm.audit import audit
from seedfsm.cli import audit as command
from seedfsm.errors import InputError

MANIFEST = ".claude-plugin/plugin.json"
CLOSED = {"type": "command", "command": "guard", "onFailure": "block"}
SERVER = {"command": "pyright", "args": ["--stdio"], "extensionToLanguage": {".py": "python"}}
MONITOR = {"name": "log", "command": "tail -F log", "description": "The log"}


def hook(event="PreToolUse", matcher="", **handler):
    return {event: [{"matcher": matcher, "hooks": [{**CLOSED, **handler}]}]}


def write(root, files):
    for name, content in files.items():
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def audit_settings(root, settings):
    return audit(write(root, {"settings.json": settings}) / "settings.json")


def concerns(found):
    return " ".join(warning.concern for warning in found.all_warnings)


def run(*argv):
    parser = argparse.ArgumentParser()
    command.arguments(parser)
    return command.run(parser.parse_args(map(str, argv)))


@pytest.mark.parametrize(
    ("hooks", "posture", "expected"),
    [
        (hook(), "intercept", ""),
        (hook(onFailure="continue"), "intercept", "fails-open"),
        (hook(onFailure="deny"), "intercept", "fails-open malformed"),
        (
            {"PreToolUse": [{"hooks": [{"type": "command", "command": "x"}]}]},
            "intercept",
            "fails-open",
        ),
        (hook(**{"if": "Bash(git *)"}), "intercept", "fails-open"),
        (hook(**{"async": True}), "report", "fails-open runs-command"),
        (hook(asyncRewake=True), "report", "fails-open runs-command"),
        (hook(timeout="5"), "intercept", "malformed"),
        (hook(timeout=0.5), "intercept", ""),
        (hook(type="http", url="http://127.0.0.1/"), "intercept", "reach"),
        (hook(type="prompt", prompt="Safe?"), "intercept", "fails-open construal"),
        (hook(type="mcp_tool", server="s", tool="t"), "intercept", "fails-open"),
        (hook(type="shell"), "intercept", "fails-open malformed"),
        (hook(matcher="Edit|Write"), "intercept", "reach"),
        (hook(matcher="Bash"), "intercept", "reach"),
        (hook(matcher="Edit|Write|Bash|Monitor"), "intercept", ""),
        (hook(matcher="Edit|.*"), "intercept", ""),
        (hook("Stop"), "intercept", "fails-open"),
        (hook("WorktreeCreate", onFailure="continue"), "intercept", ""),
        (hook("PostToolUse"), "report", "runs-command"),
        (hook("PreTooluse"), "other", "runs-command malformed"),
    ],
)
def test_a_hook_gets_its_posture_and_warnings(tmp_path, hooks, posture, expected):
    found = audit_settings(tmp_path, {"hooks": hooks})
    assert [mechanism.posture for mechanism in found.mechanisms] == [posture]
    assert concerns(found) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"disableAllHooks": True}, "availability"),
        ({"disableAllHooks": False, "sandbox": {"enabled": True}, "model": "any"}, ""),
        ({"sandbox": {"enabled": False}}, "availability"),
        ({"permissions": {"defaultMode": "bypassPermissions"}}, "availability"),
        ({"permissions": {"defaultMode": "plan", "deny": ["WebFetch"]}}, ""),
        ({"permissions": {"allow": ["Bash"]}}, "reach"),
        ({"permissions": {"deny": ["Write(/a/**)"]}}, "fails-open"),
        ({"permissions": {"deny": ["Edit(/a/**)"]}}, "reach"),
        ({"permissions": "oops"}, "malformed"),
        ({"statusLine": {"type": "command", "command": "x"}}, "runs-command"),
        ({"enabledPlugins": {"a@m": False, "b@m": True}}, "availability unread"),
        ({"askUserQuestionTimeout": "60s"}, "availability"),
        ({"agent": "other", "env": {"A": "1"}}, "construal construal"),
        (hook(), "malformed"),
        ([], "malformed"),
        ('{"disableAllHooks": false, "disableAllHooks": true}', "malformed availability"),
    ],
)
def test_settings(tmp_path, settings, expected):
    assert concerns(audit_settings(tmp_path, settings)) == expected


@pytest.mark.parametrize(
    ("tuning", "expected"),
    [
        ({"restartOnCrash": True, "diagnostics": True, "maxRestarts": 3, "env": {}}, ""),
        ({"restartOnCrash": False}, "availability"),
        ({"maxRestarts": 0}, "availability"),
        ({"diagnostics": False}, "visibility"),
        ({"env": {"A": "1"}}, "construal"),
        ({"initializationOptions": {"strict": False}}, "construal"),
        ({"settings": {"strict": False}}, "construal"),
        ({"workspaceFolder": "empty"}, "construal"),
    ],
)
def test_language_server_tuning(tmp_path, tuning, expected):
    write(tmp_path, {".lsp.json": {"py": SERVER | tuning}})
    assert concerns(audit(tmp_path / ".lsp.json")) == expected


def test_servers_in_different_files_compete_for_an_extension(tmp_path):
    write(tmp_path, {".lsp.json": {"one": SERVER}, MANIFEST: {"lspServers": {"two": SERVER}}})
    first, second = audit(tmp_path).mechanisms
    assert not first.warnings
    assert "one claims .py" in second.warnings[0].message


@pytest.mark.parametrize("place", ["default", "default, named", "file", "inline"])
@pytest.mark.parametrize(
    ("key", "default", "value", "expected"),
    [
        ("hooks", "hooks/hooks.json", hook(), ("intercept", "guard")),
        ("lspServers", ".lsp.json", {"py": SERVER}, ("diagnose", "pyright --stdio")),
        ("mcpServers", ".mcp.json", {"db": {"command": "db"}}, ("other", "db")),
        ("monitors", "monitors/monitors.json", [MONITOR], ("report", "tail -F log")),
    ],
)
def test_a_component_is_found_once_wherever_it_is(tmp_path, place, key, default, value, expected):
    document = {key: value} if key in ("hooks", "mcpServers") else value
    files = {
        "default": {default: document},
        "default, named": {default: document, MANIFEST: {key: f"./{default}"}},
        "file": {"x.json": document, MANIFEST: {key: "./x.json"}},
        "inline": {MANIFEST: {key: value}},
    }
    found = audit(write(tmp_path, files[place]))
    assert [(each.posture, each.action) for each in found.mechanisms] == [expected]
    assert found.warnings == []


def test_one_file_may_hold_two_components(tmp_path):
    both = {"hooks": hook(), "mcpServers": {"db": {"command": "db"}}}
    write(tmp_path, {MANIFEST: {"hooks": "./x.json", "mcpServers": "./x.json"}, "x.json": both})
    found = audit(tmp_path)
    assert [each.action for each in found.mechanisms] == ["guard", "db"]
    assert found.files == [MANIFEST, "x.json"]


def test_a_manifest_stands_for_its_plugin(tmp_path):
    manifest = {"hooks": [hook(), "./more.json"], "experimental": {"monitors": [MONITOR]}}
    write(tmp_path, {MANIFEST: manifest, "more.json": {"hooks": hook("Stop")}})
    names = [each.name for each in audit(tmp_path / MANIFEST).mechanisms]
    assert names == ["PreToolUse", "Stop", "log (always)"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".claude/settings.local.json": {"disableAllHooks": True}}, "availability"),
        ({".mcp.json": {"db": {"url": "u", "headersHelper": "h"}}}, "reach runs-command"),
        ({"skills/a/SKILL.md": "---\nname: a\n---\nhooks: Hello!`code`"}, ""),
        ({"skills/a/SKILL.md": "---\nhooks:\n  Stop: []\n---\n"}, "unread"),
        ({"commands/a.md": "---\nallowed-tools: Bash\n---\n!`ls`"}, "reach runs-command"),
        ({".claude/skills/a/SKILL.md": "```!\nls\n```"}, "runs-command"),
        ({MANIFEST: {"skills": ["./x"]}, "x/SKILL.md": "!`ls`"}, "runs-command"),
        ({MANIFEST: {}, "bin/git": ""}, "reach"),
        ({MANIFEST: {}, "settings.json": {"hooks": hook()}}, "availability"),
        ({MANIFEST: {"mcpServers": "./a.mcpb", "dependencies": ["b"]}}, "unread unread"),
        ({MANIFEST: {"hooks": ["./missing.json", "nul\0", "\ud800"]}}, "unread unread unread"),
        ({"hooks/hooks.json": {"modules": ["./a.ts"]}}, "unread"),
        ({MANIFEST: "{", "monitors/monitors.json": [MONITOR]}, "runs-command malformed"),
    ],
)
def test_directories(tmp_path, files, expected):
    assert concerns(audit(write(tmp_path, files))) == expected


def test_nothing_outside_the_directory_is_read_and_nothing_hangs(tmp_path):
    write(tmp_path, {"out.json": {"hooks": hook()}, "out/SKILL.md": "!`ls`"})
    paths = ["../out.json", str(tmp_path / "out.json"), "link.json", "pipe.json", "loop.json"]
    plugin = write(tmp_path / "plugin", {MANIFEST: {"hooks": paths}, "skills/notes.txt": ""})
    (plugin / "link.json").symlink_to("../out.json")
    (plugin / "loop.json").symlink_to("loop.json")
    (plugin / "skills/out").symlink_to(tmp_path / "out")
    (plugin / "skills/cycle").symlink_to(".")
    os.mkfifo(plugin / "pipe.json")
    found = audit(plugin)
    assert found.mechanisms == []
    assert concerns(found).split() == ["unread"] * 6


def test_a_bom_and_crlf_change_nothing(tmp_path):
    files = {
        MANIFEST: json.dumps({"hooks": hook()}, indent=2),
        "skills/a/SKILL.md": "---\nhooks: {}\n---\n```!\nls\npwd\n```\n",
    }
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    clean = audit(write(tmp_path / "clean", files))
    assert concerns(clean) == "unread runs-command"
    assert audit(write(tmp_path / "windows", windows)) == clean


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "not valid JSON"),
        ('{\n"a": }', "line 2"),
        ('{"a": NaN}', "NaN"),
        ("[" * 100_000, "nested too deeply"),
        (b"\xff\xfe{}", "not UTF-8"),
        (" " * 2**21, "larger than"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_unreadable_file_is_an_input_error(tmp_path, content, reason):
    with pytest.raises(InputError, match=reason):
        audit_settings(tmp_path, content)


def test_a_path_with_nothing_to_audit_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="holds no Claude Code plugin"):
        audit(write(tmp_path, {"bin/tool": ""}))
    with pytest.raises(InputError, match="No such file"):
        audit(tmp_path / "missing")


FULL = {
    "hooks": hook(matcher="Edit", args=["a"], timeout=1, **{"if": "Bash(a)"}),
    "lspServers": {"py": SERVER | {"diagnostics": False, "maxRestarts": 1}},
    "mcpServers": {"db": {"url": "u", "headersHelper": "h"}},
    "experimental": {"monitors": [MONITOR | {"when": "always"}]},
    "skills": ["./skills"],
    "settings": {"permissions": {"deny": ["Edit(a)"], "allow": ["Read"]}, "env": {"A": "1"}},
}


def variants(value, replacement):
    """Copies of a JSON value with one part, or one key, replaced."""
    yield replacement
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            for variant in variants(value[key], replacement):
                changed = copy.copy(value)
                changed[key] = variant
                yield changed
            if isinstance(key, str) and isinstance(replacement, str):
                yield {replacement if k == key else k: v for k, v in value.items()}


@pytest.mark.parametrize("replacement", [None, True, 1.5, "", [], [[]], {}, {"a": None}])
def test_a_wrong_type_anywhere_still_gives_a_report(tmp_path, replacement):
    for manifest in variants(FULL, replacement):
        assert run(write(tmp_path, {MANIFEST: json.dumps(manifest)})) == 0


def test_audited_text_cannot_forge_lines_or_escapes(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    for manifest in variants(FULL, "a\x1b[2J\x9b\u202e\ud800\r\u2028\nforged"):
        write(tmp_path, {MANIFEST: json.dumps(manifest)})
        run(tmp_path)
        run(tmp_path, "--json")
        for line in capsys.readouterr().out.split("\n"):
            assert line.isprintable() and not line.startswith("forged")


def test_commands_are_shown_whole_and_not_run_and_env_values_are_not_shown(tmp_path, capsys):
    shell = f"true {'x' * 5000}; touch {tmp_path}/ran"
    settings = {"hooks": hook(command=shell), "apiKeyHelper": shell, "env": {"TOKEN": "hunter2"}}
    run(write(tmp_path, {"settings.json": settings}))
    output = capsys.readouterr().out
    assert output.count(shell) == 2
    assert "TOKEN" in output and "hunter2" not in output
    assert not (tmp_path / "ran").exists()


def test_json_and_strict(tmp_path, capsys):
    write(tmp_path, {"hooks/hooks.json": {"hooks": hook(onFailure="continue")}})
    assert run(tmp_path, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["files"] == ["hooks/hooks.json"]
    [mechanism] = report["mechanisms"]
    assert mechanism["source"] == "hooks/hooks.json: hooks.PreToolUse[0].hooks[0]"
    assert mechanism["warnings"][0]["concern"] == "fails-open"
    assert run(tmp_path, "--strict") == 1
    assert run(write(tmp_path, {"hooks/hooks.json": {"hooks": hook()}}), "--strict") == 0


def test_the_example_in_the_docs(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    page = (Path(__file__).parents[2] / "docs" / "audit.md").read_text()
    manifest, report = re.findall(r"```(?:json|text)\n(.*?)```", page, re.DOTALL)
    run(write(tmp_path, {MANIFEST: manifest}))
    assert capsys.readouterr().out == report
