"""The language server, as a real process that an editor talks to."""

import json
import queue
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from seedfsm.cli.lsp import diagnose
from tests.clients.claude import CLIENT, run_claude_print
from tests.clients.process import fresh_home, launcher, system_path
from tests.clients.script import tool

PLUGIN = Path(__file__).parents[2] / "docs/lsp-plugin"
SEED = 'extends = "seed"\n'
TDD = 'extends = "tdd"\n'  # the quickest to verify


class Editor:
    def __init__(self, server):
        self.server, self.inbox = server, queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
        assert self.inbox.get(timeout=30)["result"]["serverInfo"]["name"] == "seedfsm"
        self.send("initialized", {})

    def _listen(self):
        while header := self.server.stdout.readline():
            while self.server.stdout.readline().strip():
                pass
            self.inbox.put(json.loads(self.server.stdout.read(int(header.split(b":")[1]))))

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.server.stdin.flush()

    def tell(self, what, path, more=None, **fields):
        document = {"uri": path.as_uri(), "version": 1, **fields}
        self.send(f"textDocument/{what}", {"textDocument": document, **(more or {})})

    def diagnostics(self, path):
        news = self.inbox.get(timeout=30)["params"]
        assert news.get("uri") == path.as_uri(), news
        return [(each["range"]["start"]["line"], each["message"]) for each in news["diagnostics"]]


@pytest.mark.slow
def test_an_editor_is_told_of_its_buffer_as_it_changes(tmp_path):
    path = tmp_path / "my rules é.toml"
    path.write_text(SEED)
    command = [sys.executable, "-m", "seedfsm", "lsp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            editor = Editor(server)
            other = tmp_path / "pyproject.toml"
            editor.tell("didOpen", other, languageId="toml", text="[tool.x]\nextends = 'y'\n")
            text = SEED + "\n[guards]\nadmission = \"phase == 'gmod'\"\n"
            editor.tell("didOpen", path, languageId="toml", text=text)
            [(line, message)] = editor.diagnostics(path)
            assert line == 3 and "the nearest is 'gmode'" in message

            span = {"start": {"line": 3, "character": 13}, "end": {"line": 3, "character": 28}}
            editor.tell("didChange", path, {"contentChanges": [{"range": span, "text": "true"}]})
            found = editor.diagnostics(path)
            assert {line for line, _ in found} == {3}
            assert "an_open_lock_is_authorised" in found[0][1]
            assert "1. operator: unlock_plugin" in found[0][1]

            editor.tell("didChange", path, {"contentChanges": [{"text": SEED}]})
            assert editor.diagnostics(path) == []
            editor.tell("didChange", path, {"contentChanges": [{"text": SEED + "x = 1"}]})
            assert len(editor.diagnostics(path)) == 1
            editor.tell("didClose", path)
            assert editor.diagnostics(path) == []

            editor.send("shutdown", None, id=2)
            assert editor.inbox.get(timeout=30)["id"] == 2
            editor.send("exit", None)
            assert server.wait(30) == 0
        finally:
            server.kill()


def places(folder, files):
    found = diagnose({folder / name: text.encode() for name, text in files.items()})
    return {
        (str(path.relative_to(folder)), each.range.start.line + 1, each.severity.name): each.message
        for path, diagnostics in found.items()
        for each in diagnostics
    }


ROWS = """
[machines.stage.on]
advance = [
  { from = "red", to = "must_fail" },  # as before
  { from = "green", to = "%s" },
  { from = "refactor", to = "must_still_pass" },
]
"""
TABLES = """
[[machines.stage.on.tidy]]
from = "red"
to = "must_pass"
[[machines.stage.on.tidy]]
from = "green"
to = "nowhere"
"""


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (TDD + "\n[guards\n", 3, "Expected ']'"),
        ('\nextends = "tdd\n', 2, "Illegal character"),
        (TDD + "\nx = [\n", 3, "end of document"),
        ('# mine\nextends = "sede"\n', 2, "the nearest is 'seed'"),
        (TDD + "[questions.reopen_tests]\n\nmin_word = 3\n", 4, "the nearest is 'min_words'"),
        ("\ufeff" + (TDD + '\n[permits]\n"write".code = 1\n').replace("\n", "\r\n"), 4, "text"),
        (TDD + ROWS % "nowhere", 6, "unknown state"),
        (TDD + TABLES, 8, "unknown state"),
        (TDD + '[machines.stage.on.tidy]\nfrom = "red"\nto = "nowhere"\n', 4, "unknown state"),
        (TDD + ROWS % "refactor", 6, "refactor_follows_a_passing_run"),
        (TDD + '[permits.write]\nprose = "false"\ncode = "true"\n', 4, "never_allowed"),
        (TDD + "\n[interlocks]\nbusy = false\n", 3, "nothing_happens_while_the_tests_run"),
        (TDD + '\n[layout.unwatched]\nall = "**"\n', 3, "examples.watched"),
        (SEED + "[settings]\ntest_timeout = 9\ndrift_threshold = 20\n", 4, "opens_a_lock"),
        (TDD + "x = " + "[" * 5000 + "]" * 5000, 1, ""),
        (TDD + "#" * 1_000_001, 1, "larger than the limit"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_a_problem_is_shown_on_its_line(tmp_path, text, line, words):
    [(place, message)] = places(tmp_path, {"mine.toml": text}).items()
    assert place == ("mine.toml", line, "Error")
    assert words in message


def test_parts_and_side_files_are_judged_with_their_spec(tmp_path):
    (tmp_path / "spec.toml").write_text(TDD + 'include = ["part.toml"]\n')
    rows = '\n\nmachines.stage.on.tidy = { from = "red", to = "must_pass", if = "false" }\n'
    files = {
        "part.toml": rows,
        "voice.toml": '[refusals.busy]\nwhi = "x"\n',
        "tests/invariants.toml": "\n[invariants.ever_red]\nalways = \"stage == 'red'\"\n"
        '[examples.paths]\n"a.py" = "prose"\n',
        "Cargo.toml": "[package]\ninclude = 1\n",
    }
    assert places(tmp_path, files).keys() == {
        ("part.toml", 3, "Warning"),
        ("voice.toml", 2, "Warning"),
        ("tests/invariants.toml", 2, "Error"),
        ("tests/invariants.toml", 5, "Error"),
    }


def test_without_the_extra_it_says_what_to_install():
    code = "import sys, seedfsm.cli; sys.modules['pygls'] = None; sys.exit(seedfsm.cli.main())"
    done = subprocess.run([sys.executable, "-c", code, "lsp"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[lsp]'" in done.stderr and "Traceback" not in done.stderr


def validate(plugin):
    with fresh_home() as home:
        client = launcher(str(CLIENT), home, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
        command = [client, "plugin", "validate", plugin]
        return subprocess.run(command, cwd=home, env={}, capture_output=True, text=True, timeout=60)


def test_claude_code_accepts_the_plugin_and_not_a_misspelt_one(tmp_path):
    assert "Validation passed" in validate(PLUGIN).stdout
    manifest = shutil.copytree(PLUGIN, tmp_path / "misspelt") / ".claude-plugin/plugin.json"
    manifest.write_text(manifest.read_text().replace("extensionToLanguage", "extensions"))
    assert validate(tmp_path / "misspelt").returncode == 1


def test_the_audit_finds_one_diagnosing_server_and_no_concern(ungoverned):
    report = json.loads(ungoverned.cli("audit", PLUGIN, "--json").stdout)
    [server] = report["mechanisms"]
    assert (server["posture"], server["action"]) == ("diagnose", "seedfsm lsp")
    assert server["warnings"] == report["warnings"] == []


@pytest.mark.slow
def test_claude_code_passes_a_violation_on_to_the_model(ungoverned):
    def script():
        text = TDD + 'permits.write.code = "true"\n'
        result = yield tool("Write", file_path=ungoverned.root / "mine.toml", content=text)
        for _ in range(60):
            if "some_things_are_never_allowed" in result.context:
                break
            result = yield tool("Bash", command="sleep 0.3")
        assert "some_things_are_never_allowed" in result.context
        yield "Done."

    path = {"PATH": f"{Path(sys.executable).parent}:{system_path()}"}
    run_claude_print(ungoverned.root, script, arguments=["--plugin-dir", str(PLUGIN)], env=path)


def test_a_broken_rule_on_a_tool_is_shown_where_it_is_written(tmp_path):
    rules = """groups.spend = ["refund"]
facts.large = { type = "bool", from = "args.amount > 1000" }
[permits.call]
spend = "true"
other = "not large"
"""
    invariants = """invariants.small = { when = "event == 'call.refund'", then = "not large" }
examples.facts.large = { args.amount = 101, gives = true }
"""
    spec, stated = tmp_path / "spec.toml", tmp_path / "tests/invariants.toml"
    found = diagnose({spec: rules.encode(), stated: invariants.encode()})
    lines = {path: sorted(each.range.start.line for each in found[path]) for path in found}
    assert lines == {spec: [1, 3], stated: [0, 1]}
