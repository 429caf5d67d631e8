"""32 processes, each a session of its own, at one project."""

import random
from collections import Counter

import pytest

from tests.coding.faults.bench import LONG, start
from tests.repo import BODY, GOOD, HOOK, OTHER_HOOK

PROCESSES, EVENTS = 32, 20_000 if LONG else 2_000
CONSEQUENCES = {"safe_lock", "tests_passed", "tests_failed", "sealed", "reverted"}
# A lock that is taken over between a hook's consent and the write makes a real breach.
NO_TAKEOVER = """extends = "seed"
[interlocks.no_takeover]
when = "event == 'unlock_plugin' and lock == 'open'"
"""


class Agent:
    def __init__(self, bench, number):
        self.bench, self.random = bench.other(f"s{number}"), random.Random(number)
        self.sent, self.said, self.written = [], [], []

    def send(self, name, **fields):
        self.sent.append(call := f"{self.bench.session}-{len(self.sent)}")
        reply = self.bench.hook(name, tool_use_id=call, **fields)
        self.said.append(str(reply.raw))
        return reply

    def tool(self, name, tool, **given):
        return self.send(name, tool_name=tool, tool_input=given)

    def write(self, path, text=None):
        allowed = not self.tool("PreToolUse", "Write", file_path=path, content="").denied
        if allowed and text:
            self.bench.put(path, text)
            self.written.append((path, text))
            self.tool("PostToolUse", "Write", file_path=path)
        return allowed

    def ceremony(self):
        plugin, path = self.random.choice([("a", HOOK), ("b", OTHER_HOOK)])
        text = f"[PLUGIN-LOCK] {plugin}{BODY}"
        asked = self.tool("PreToolUse", "AskUserQuestion", questions=[{"question": text}])
        if asked.denied:
            return
        self.sent.append(self.sent[-1])
        self.said.append(str(self.bench.answer(text, "Unlock plugin", self.sent[-1]).raw))
        body = self.random.choice([GOOD, GOOD, "echo no\n"])
        if self.write(path, f"# {self.sent[-1]}\n{body}"):
            self.write("src/a.py")  # the safe-lock closes it, by a commit or a revert

    def run(self):
        others = [
            lambda: self.tool("PreToolUse", "Read", file_path="src/a.py"),
            lambda: self.tool("PreToolUse", "Bash", command="ls src"),
            lambda: self.tool("PostToolUse", "Bash", command="ls src"),
            lambda: self.write("src/a.py"),
            lambda: self.write(".claude/settings.json"),
            lambda: self.send("SessionStart"),
            lambda: self.send("Stop"),
        ]
        while len(self.sent) < EVENTS / PROCESSES:
            self.random.choice([self.ceremony, *others])()
        return self.sent, self.said, self.written


@pytest.mark.slow
def test_many_processes_share_one_lock_and_one_journal(bench, record_property):
    bench.put(".seedfsm/spec.toml", NO_TAKEOVER)
    assert bench.cli("accept").returncode == 0
    bench.approve("[GMODE]")
    bench.may_run("ls")  # loads the shell's grammar once, for every child
    begun = len(bench.journal)

    running = [start(Agent(bench, number).run) for number in range(PROCESSES)]
    sent, said, written = (
        [item for items in column for item in items]
        for column in zip(*[wait() for wait in running], strict=True)
    )
    entries = bench.journal[begun:]

    assert len(sent) >= EVENTS
    assert [text for text in said if "could not judge" in text or "run it again" in text] == []
    own = [entry for entry in entries if entry["event"] not in CONSEQUENCES]
    assert Counter(entry["call"] for entry in own) == Counter(sent)

    allowed = [entry["event"] for entry in entries if entry["verdict"] == "allowed"]
    assert "seal_differs" not in allowed
    turns = [event for event in allowed if event in ("unlock_plugin", "sealed", "reverted")]
    assert turns[::2] == ["unlock_plugin"] * len(written)
    assert "unlock_plugin" not in turns[1::2]
    assert len(turns) == 2 * len(written) > 2
    record_property("closes", len(written))

    history = bench.git("log", "-p")
    assert history.count("Seedfsm-Lock:") == allowed.count("sealed")
    assert all(
        f"+{text.splitlines()[0]}\n" in history or bench.keeps(path, text) for path, text in written
    )
    assert (bench.status["lock"], bench.status["breach"]) == (None, [])
    bench.assert_healthy()
