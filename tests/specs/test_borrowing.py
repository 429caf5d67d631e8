"""A spec that extends nothing can still use parts of a bundled one, and its voice."""

import pytest

from seedfsm import SpecError, load_spec

OWN = """
include = ["%s"]
machines.m.states = ["only"]
layout.plugins.".seedfsm" = "seedfsm"
surfaces.rules = { paths = "{plugin}/**", sealed = true }
permits.write.rules = "false"
"""


def load(folder, part="seed:shell.toml", voice=None):
    (folder / "mine.toml").write_text(OWN % part)
    if voice is not None:
        (folder / "voice.toml").write_text(voice)
    return load_spec(folder / "mine.toml")


def test_a_bundled_part_is_included_in_a_governed_project(ungoverned, tmp_path):
    assert load(tmp_path).document.shell == load_spec("seed").document.shell
    ungoverned.init(str(tmp_path / "mine.toml"))
    assert ungoverned.may_run("sed -i s/a/b/ .seedfsm/spec.toml").denied
    assert not ungoverned.may_run("sed s/a/b/ .seedfsm/spec.toml").denied


@pytest.mark.parametrize(
    ("part", "nearest"),
    [("sede:shell.toml", "seed"), ("seed:shel.toml", "shell.toml"), ("seed:../tdd/spec.toml", "")],
)
def test_an_unknown_part_is_named(tmp_path, part, nearest):
    with pytest.raises(SpecError, match=rf"mine.toml: include: unknown .*nearest is '{nearest}"):
        load(tmp_path, part)


def test_a_voice_extends_that_of_another_spec(tmp_path):
    spec = load(
        tmp_path, voice='extends = "seed"\nbriefing = false\nrefusals.too_short.do = "More."'
    )
    lesson, seeds = (each.voice.refusals["too_short"] for each in (spec, load_spec("seed")))
    assert (lesson.why, lesson.do, spec.voice_problems) == (seeds.why, "More.", ())


@pytest.mark.parametrize(("name", "cause"), [("sede", "no such file"), ("mine.toml", "circular")])
def test_a_voice_that_extends_nothing_real_is_left_out(tmp_path, name, cause):
    [problem] = load(tmp_path, voice=f'extends = "{name}"').voice_problems
    assert cause in problem.message
