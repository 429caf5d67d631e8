"""Governed projects of a given size."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

from attrs import evolve

from seedfsm import Fire, Prompt
from seedfsm.engine import journal
from tests.repo import Repo
from tests.resident import transports

STEMS = ("hooks/hook", "lib/part", "scripts/script", "tests/test-")


@contextlib.contextmanager
def project(plugins=2, files=0, commits=0, jobs=0, entries=0):
    """In the phase `execute`, with its resident ready."""
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo.create(Path(folder, "project"))
        repo.git("config", "gc.auto", "0")
        _add_plugins(repo, plugins)
        if commits:
            _add_history(repo, files, commits)
        repo.init().commit("Add the rules")
        governor = repo.governor
        for number in range(jobs - 1):
            governor.handle(Prompt(f"Job number {number}"))
            assert governor.handle(Fire("park_job"))
        repo.go_to("execute")
        _add_entries(repo, entries)
        with transports.resident(repo):
            yield repo


def event(repo, name, tool, **given):
    fields = {"tool_name": tool, "tool_input": given, "tool_use_id": "toolu_1"}
    return json.dumps(repo.payload(name, **fields)).encode()


def _add_plugins(repo, count):
    """Beyond two plugins, each gets 40 guarded files, of which `a` and `b` have two already."""
    if count > 2:
        for name in ["a", "b", *(f"p{number}" for number in range(count - 2))]:
            for number in range(38 if name in "ab" else 40):
                path = f".claude/plugins/{name}/{STEMS[number % 4]}{number}.sh"
                repo.put(path, f"echo {name} {number}\n" * 100)
        repo.commit("Add plugins")


def _add_history(repo, files, commits):
    """None of it touches a plugin, so a plugin's last commit is as far back as it can be."""
    stream = []
    for number in range(commits):
        stream.append(
            f"commit refs/heads/main\ncommitter A <a@example.com> {2e9 + number:.0f} +0000"
        )
        stream.append("data 4\nWork" + ("" if number else "\nfrom refs/heads/main^0"))
        for file in range(number, files, commits):
            text = f"x = {file}\n"
            path = f"src/d{file % 200}/f{file}.py"
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}")
    data = "\n".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.root, input=data, check=True)
    repo.git("reset", "--quiet", "--hard")


def _add_entries(repo, count):
    """Repeats one real entry, properly chained: a million real events would take minutes."""
    repo.may_write("src/a.py")
    store = repo.governor.store
    entry = journal.parse(next(store.entries(store.read().length - 1)))
    del entry["digest"]

    def change(ledger):
        digest, texts = ledger.digest, []
        for seq in range(ledger.length + 1, min(count, ledger.length + 50_000) + 1):
            digest, text = journal.chain(digest, entry | {"seq": seq})
            texts.append(text)
        return evolve(ledger, length=ledger.length + len(texts), digest=digest), texts

    while store.read().length < count:
        store.update(change)
