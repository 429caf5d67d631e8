import re
from pathlib import Path

import attrs
import pytest

from seedfsm.coding.programs import Program, Shell
from seedfsm.errors import SeedError
from seedfsm.spec.loader import load_spec


def extended(shell, **programs):
    return attrs.evolve(shell, programs={**shell.programs, **programs})


def test_the_seed_table_yields_these_classes(shell):
    names = "read_only fire git_record git_commit git_rewrite git_sweep inline_code operator other"
    assert shell.classes() == set(names.split())


def test_a_new_program_is_only_data(shell, read, root):
    tool = Program(kind="deploy", writes="last", options={"--log": "writes", "-n": "value"})
    table = extended(shell, tool=tool)
    analysis = read("sudo tool --log=run.log in out -n 3", table)
    assert analysis.classes == {"deploy"}
    assert analysis.writes == (f"{root}/run.log", f"{root}/out")
    assert "deploy" in table.classes()


def test_like_keeps_the_model_and_adds_to_it(shell, read, root):
    table = extended(shell, copy=Program(like="cp", options={"--log": "writes"}))
    assert read("copy --log l -t src x", table).writes == (f"{root}/l", f"{root}/src/x")


def test_the_manual_example_extends_the_seed_table(read, root, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/shell.md").read_text()
    (tmp_path / "spec.toml").write_text(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[-1])
    table = load_spec(str(tmp_path / "spec.toml")).document.shell
    assert read("mytool -j 2 a", table).writes == ()
    assert read("mytool -j 2 --fix a; rm b", table).writes == (f"{root}/a", f"{root}/b")


def test_the_loader_names_a_misspelt_value(tmp_path):
    (tmp_path / "spec.toml").write_text('extends = "seed"\nshell.programs.x.writes = "lsat"')
    with pytest.raises(SeedError, match="lsat"):
        load_spec(str(tmp_path / "spec.toml"))


def test_class_names_come_from_the_table(read):
    table = Shell(unknown="u", opaque="o", harmless="h")
    assert read("ls > $x", table).classes == {"u", "o"}
    assert read("x=1", table).classes == {"h"}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Program(writes="lsat"), "'lsat' is not one of"),
        (lambda: Program(options={"-o": "output"}), "'output' is not one of"),
        (lambda: Program(when={"i": Program()}), "'i' is not options"),
        (lambda: Program(when={"/(/": Program()}), "no regular expression"),
        (lambda: Shell(programs={"a": Program(like="b")}), "must name a full entry"),
        (lambda: Shell(programs={"a": Program(like="a")}), "must name a full entry"),
        (lambda: Shell(programs={"a": Program(when={"-x": Program(like="a")})}), "whole program"),
    ],
)
def test_an_entry_that_would_do_nothing_is_an_error(build, message):
    with pytest.raises(ValueError, match=message):
        build()
