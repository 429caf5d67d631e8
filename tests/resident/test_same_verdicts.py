"""Warm, cold or killed in mid-event, the wired command says and journals what the library does."""

import re

import pytest

from tests.repo import BETTER, BODY, HOOK, OTHER_HOOK, Repo
from tests.resident.transports import MOMENTS, transport

LOCK = "[PLUGIN-LOCK] a" + BODY


def play(root, send):
    """A prompt, a refusal, an approval, a breach, and a safe-lock that tests and commits."""
    repo = Repo.create(root).init()
    repo.commit("Add the rules")
    repo.approve("[GMODE]")
    wired = repo.other(repo.session)
    wired.transport = send
    replies = [wired.prompt(), wired.may_write(HOOK)]
    label = repo.ask(LOCK, "asked").options[1]["label"]
    replies.append(wired.answer(LOCK, label, "asked"))
    repo.write(HOOK, BETTER)
    sealed = repo.text(OTHER_HOOK)
    repo.put(OTHER_HOOK, BETTER)
    replies.append(wired.after(command="./script"))
    repo.put(OTHER_HOOK, sealed)
    replies.append(wired.may_write("src/a.py"))
    assert [reply.denied for reply in replies] == [False, True, False, False, False]
    assert repo.committed() == [HOOK]
    said = [re.sub(r"\b[0-9a-f]{7}\b", "COMMIT", str(reply.raw)) for reply in replies]
    return said, [(entry["event"], entry["verdict"]) for entry in repo.journal]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return play(tmp_path_factory.mktemp("library"), None)


@pytest.mark.parametrize("way", ["warm", "cold", *MOMENTS])
@pytest.mark.slow
def test_a_ceremony(way, expected, tmp_path):
    with transport(way) as send:
        assert play(tmp_path, send) == expected
