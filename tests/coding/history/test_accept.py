"""In a terminal, `seedfsm accept` shows the change first and seals exactly that."""

import io

import pytest

from seedfsm.cli import main
from tests.coding.history.team import hook
from tests.repo import HOOK, OTHER_HOOK

SPEC = ".seedfsm/spec.toml"


@pytest.fixture
def accept(ours, monkeypatch, capsys):
    monkeypatch.chdir(ours.root)

    def run(typed, meanwhile=lambda: None):
        """The status, what was printed before the answer, and what after it."""
        shown = []

        class Terminal(io.StringIO):
            def isatty(self):
                return True

            def readline(self):
                shown.append(capsys.readouterr().out)
                meanwhile()
                return typed

        monkeypatch.setattr("sys.stdin", Terminal())
        status = main(["accept"])
        return status, "".join(shown), "".join(capsys.readouterr())

    return run


def test_the_diff_comes_before_the_seal(ours, accept):
    ours.edit(2, "mine")
    sealed = []
    status, shown, after = accept("y\n", lambda: sealed.append(ours.sealed()))
    assert "+# 2: mine" in shown and (status, after) == (0, f"sealed {HOOK} (changed)\n")
    assert (sealed, ours.sealed()) == ([hook()], hook(s2="mine"))


@pytest.mark.parametrize("typed", ["\n", "no\n", ""])
def test_anything_but_yes_seals_nothing(ours, accept, typed):
    ours.edit(2, "mine")
    assert accept(typed)[0] == 1 and ours.sealed() == hook()


@pytest.mark.parametrize("path", [HOOK, OTHER_HOOK])
def test_a_change_while_the_operator_reads_is_not_sealed(ours, accept, path):
    ours.edit(2, "mine")
    status, _, after = accept("y\n", lambda: ours.edit(4, "late", path))
    assert status != 0 and "changed after they were shown" in after
    assert ours.sealed() == ours.sealed(OTHER_HOOK) == hook()
    assert "+# 4: late" in accept("y\n")[1] and ours.breach == []


def test_nothing_is_asked_if_nothing_can_be_sealed(ours, accept):
    assert accept("y\n")[:2] == (0, "")
    ours.put(SPEC, "not toml")
    status, shown, after = accept("y\n")
    assert (status, shown) == (1, "") and "cannot be sealed" in after


def test_what_new_rules_bring_under_the_seal_is_shown_too(ours, accept):
    ours.put("tools/c/hook.sh", "echo new\n")
    ours.put(SPEC, 'extends = "gate"\n[layout.plugins]\n"tools/*" = "*"\n')
    status, shown, _ = accept("y\n")
    assert status == 0 and "+echo new" in shown and ours.sealed("tools/c/hook.sh")
