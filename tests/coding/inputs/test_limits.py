"""Past each limit the real command refuses, within a cap on its memory and CPU time."""

import json
import os
import re
import resource

import pytest

from seedfsm.coding import permits, scan
from seedfsm.coding.shell import grammar, scanner
from seedfsm.engine import questions
from seedfsm.resident.stub import MAX_EVENT
from seedfsm.spec import expressions, sources
from tests.repo import Reply, Repo

MEMORY, SECONDS = 600 * 2**20, 10
HUGE = ".claude/plugins/a/huge.bin"


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def capped(repo, *arguments, **options):
    done = repo.cli(*arguments, preexec_fn=_cap, **options)
    assert done.returncode in (0, 1, 2)
    assert "Traceback" not in done.stderr
    return done


def hook(repo, **options):
    return Reply(json.loads(capped(repo, "hook", "claude-code", **options).stdout or "{}"))


def call(repo, tool, **given):
    payload = repo.payload("PreToolUse", tool_name=tool, tool_input=given)
    return hook(repo, input=json.dumps(payload))


@pytest.fixture(scope="module")
def observing(tmp_path_factory):
    return Repo.create(tmp_path_factory.mktemp("limits") / "project").init().go_to("observe")


@pytest.mark.slow
def test_an_endless_event(observing):
    with open("/dev/zero") as endless:
        assert f"{MAX_EVENT:,} bytes" in hook(observing, stdin=endless).reason


def test_a_deeply_nested_event(observing):
    assert "the event is not JSON" in hook(observing, input='{"a":' * 1_000_000).reason


@pytest.mark.slow
def test_a_write_of_twenty_megabytes_is_ordinary(observing):
    assert call(observing, "Write", file_path="CLAUDE.md", content="word " * 4_000_000).raw == {}


def test_a_long_path(observing):
    reply = call(observing, "Write", file_path="a/" * permits.MAX_PATH, content="")
    assert f"{permits.MAX_PATH} characters" in reply.reason


COMMANDS = {
    "characters": ("x" * (scanner.MAX_CHARACTERS + 1), f"{scanner.MAX_CHARACTERS:,}"),
    "words": ("x " * (scanner.MAX_TOKENS + 1), f"{scanner.MAX_TOKENS:,}"),
    "subshells": ("( " * (grammar.MAX_DEPTH + 1) + "ls" + " )" * (grammar.MAX_DEPTH + 1), "inline"),
    "substitutions": ("echo $(" * 10_000 + "ls" + ")" * 10_000, "inline"),
    "wrappers": ("eval " * 10_000 + "ls", "inline"),
}


@pytest.mark.parametrize("past", COMMANDS)
@pytest.mark.slow
def test_a_long_or_deep_command(observing, past):
    command, cause = COMMANDS[past]
    assert cause in call(observing, "Bash", command=command).reason


def test_a_long_question(observing):
    question = {"question": "[GMODE] " + "word " * questions.MAX_LENGTH, "options": []}
    reply = call(observing, "AskUserQuestion", questions=[question])
    assert reply.denied
    assert f"{questions.MAX_LENGTH:,} characters" in reply.reason


def _guard(text):
    return f'extends = "seed"\n[guards]\nadmission = "{text}"\n'


_DOUBLING = "".join(f'g{n} = "g{n + 1} or g{n + 1}"\n' for n in range(30))
SPECS = {
    "nesting": ("a" + ".a" * sources.MAX_NESTING * 2 + " = 1", f"{sources.MAX_NESTING} levels"),
    "dotted key": ("a" + ".a" * (sources.MAX_BYTES // 4) + " = 1", "nested too deeply"),
    "extends": ('extends = "big.toml"', f"{sources.MAX_DEPTH} deep"),
    "length": (_guard("true or " * expressions.MAX_LENGTH + "true"), "4,?000"),
    "depth": (_guard("not " * 500 + "true"), f"{expressions.MAX_DEPTH}"),
    "terms": (_guard("g0") + _DOUBLING + 'g30 = "subagent"', "2,?000"),
}


@pytest.mark.parametrize("past", SPECS)
def test_a_deep_spec_or_expression(observing, past):
    text, cause = SPECS[past]
    observing.put("big.toml", text)
    done = capped(observing, "verify", "big.toml")
    assert done.returncode == 2
    assert re.search(cause, done.stderr)


def _sparse(repo, path):
    repo.put(path, "")
    os.truncate(repo.root / path, 10 * MEMORY)


def test_a_huge_spec(observing):
    _sparse(observing, "big.toml")
    assert f"{sources.MAX_BYTES:,} bytes" in capped(observing, "verify", "big.toml").stderr


@pytest.mark.parametrize("command", ["accept", "fire close_lock"])
@pytest.mark.slow
def test_a_huge_file_is_not_sealed(repo, command):
    if "lock" in command:
        repo.unlock()
    _sparse(repo, HUGE)
    done = capped(repo, *command.split())
    assert done.returncode
    assert f"{HUGE} is over the limit of {scan.MAX_BYTES:,} bytes" in done.stdout + done.stderr


@pytest.mark.parametrize("trigger", ["restore", "discard_lock"])
def test_a_huge_file_leaves_nobody_stuck(repo, trigger):
    if "lock" in trigger:
        repo.unlock()
    _sparse(repo, HUGE)
    assert capped(repo, "fire", trigger).returncode == 0
    assert (repo.status["lock"], repo.status["breach"]) == (None, [])
    assert not (repo.root / HUGE).exists()
