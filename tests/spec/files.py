"""Specs that exist only in memory."""

from pathlib import Path

import pytest

from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import SpecError

SEED = 'extends = "seed"\n'
DOOR = """
[facts]
key = "bool"
[triggers.agent]
push = {}
[machines.door]
states = ["shut", "ajar"]
on.push = { from = "shut", to = "ajar", if = "key" }
"""


def load(text, others=None, stored=False):
    """Load `text` as /specs/spec.toml, with other files named from that directory."""
    files = {Path("/specs", name): data for name, data in (others or {}).items()}
    files[Path("/specs/spec.toml")] = text

    def read(path):
        data = files.get(path)
        return data.encode() if isinstance(data, str) else data

    return load_spec("/specs/spec.toml", read=read, stored=stored)


def problems(text, others=None):
    with pytest.raises(SpecError) as caught:
        load(text, others)
    return [str(problem) for problem in caught.value.problems]
