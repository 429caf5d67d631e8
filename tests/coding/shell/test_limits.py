import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedfsm.coding.disk import Disk
from seedfsm.coding.shell import analyse
from seedfsm.coding.shell.scanner import MAX_CHARACTERS, MAX_TOKENS
from seedfsm.errors import InputError
from tests.coding.shell.commands import GUARDED, ORDINARY

COMMANDS = st.sampled_from([case.command for case in ORDINARY + GUARDED])
SYNTAX = (
    "; ;; & && | || ( ) (( )) { } [[ ]] $( $(( ${ ` ' \" \\ $' < > >> >& <( << <<- <<< EOF # = ~ * "
    "{a,b} {1..3} $x $@ x= x=( f() if then elif else fi for in do done while case esac function ! "
    "time cd eval bash -c xargs -I find -exec {} -o rm cp mv ln git sed -i -- - / .. \0 \ud800 é"
)
PIECES = st.sampled_from([*SYNTAX.split(" "), "\n"])
TEXTS = st.one_of(
    st.text(st.characters()),
    st.lists(st.tuples(PIECES, st.sampled_from(["", " ", " "])).map("".join)).map("".join),
    st.builds(
        lambda a, at, b: a[:at] + b + a[at:], COMMANDS, st.integers(0, 80), PIECES | COMMANDS
    ),
)


class StrictDisk(Disk):
    """Fails on a path that the operating system would not take."""

    def is_directory(self, path):
        check(path)
        return False

    def glob(self, pattern):
        check(pattern)
        return ()


def check(path):
    assert path.startswith("/")
    assert b"\0" not in path.encode(errors="surrogateescape")


def timed(command, shell, seconds=5):
    start = time.process_time()
    analysis = analyse(command, "/p", shell, StrictDisk(), "/h")
    assert time.process_time() - start < seconds
    return analysis


@settings(max_examples=500, deadline=None)
@given(TEXTS)
@pytest.mark.slow
def test_no_text_raises_or_hangs(shell, text):
    analysis = timed(text, shell)
    assert analysis.classes
    assert analysis.classes <= shell.classes()
    for path in analysis.writes:
        check(path)


@pytest.mark.parametrize("quote", ["", "'"])
def test_a_megabyte_heredoc_is_ordinary(shell, quote):
    body = 'a line (with "quotes") and $HOME > x\n' * 30_000
    analysis = timed(f"cat > f <<{quote}EOF{quote}\n{body}EOF\nrm g", shell)
    assert analysis.writes == ("/p/f", "/p/g")
    assert shell.opaque not in analysis.classes


@pytest.mark.parametrize("command", ["x" * (MAX_CHARACTERS + 1), "x " * MAX_TOKENS], ids=len)
def test_a_command_past_the_limit_is_bad_input(shell, command):
    with pytest.raises(InputError, match="the command"):
        timed(command, shell)


EXCESSIVE = {
    "substitutions": "echo " + "$(" * 2000 + ")" * 2000,
    "expansions": "echo " + "${a:-" * 2000 + "}" * 2000,
    "subshells": "( " * 2000 + "ls" + " )" * 2000,
    "evals": "eval " * 2000 + "ls",
    "wrappers": "env " * 2000 + "ls",
    "xargs": "xargs " * 40 + "rm",
    "pipeline": "ls | " * 4000 + "ls",
    "script": "ls; " * 10_000 + "ls",
    "errors": ") " * 4000,
    "braces": "touch " + "{a,b}" * 200,
    "range": "touch {1..999999999}",
    "loops": "for i in {1..99}; do " * 6 + "touch $i; " + "done; " * 5 + "done",
    "doubling": "x=ab; " + "x=$x$x; " * 200 + "touch $x",
    "functions": "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}; " for n in range(40)) + "f0",
}


@pytest.mark.parametrize("name", EXCESSIVE)
def test_excess_is_opaque_and_hides_no_later_write(shell, name):
    analysis = timed(EXCESSIVE[name] + "\nrm guarded", shell)
    assert shell.opaque in analysis.classes
    assert "/p/guarded" in analysis.writes


def test_many_branches_hide_no_later_write(shell):
    branches = "".join(f"test -f {n} && v{n}=1\n" for n in range(100))
    assert timed(f"f=x; cd d\n{branches}rm $f", shell).writes == ("/p/d/x", "/p/x")
