"""One name for each class, and a public API that can be typed against."""

import ast
import inspect
import typing
from collections import Counter
from pathlib import Path

import seedfsm


def test_no_two_classes_share_a_name():
    files = Path(seedfsm.__file__).parent.rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def classes_in(hint):
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    own = [hint] if isinstance(hint, type) and hint.__module__.startswith("seedfsm") else []
    return own + [each for part in parts for each in classes_in(part)]


def test_what_the_governors_signatures_use_is_exported():
    members = vars(seedfsm.Governor).items()
    methods = [getattr(each, "fget", each) for name, each in members if not name.startswith("_")]
    hints = (hint for each in methods for hint in inspect.get_annotations(each).values())
    used = {each.__name__ for hint in hints for each in classes_in(hint)}
    assert "Status" in used and used <= set(seedfsm.__all__)
