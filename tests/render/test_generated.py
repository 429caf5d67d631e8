import pytest

from seedfsm.render import diagram
from seedfsm.render.dot import stamp
from tests.render.generated import DOCS, pages, pictures

STALE = "is stale: run `python -m tests.render.generated`"


@pytest.mark.slow
def test_the_pages_are_fresh():
    for path, text in pages().items():
        fresh = path.is_file() and path.read_text(encoding="utf-8") == text
        assert fresh, f"{path} {STALE}"


def test_the_pictures_are_fresh():
    for path, name in pictures().items():
        wanted = stamp(diagram(name, format="dot"))
        fresh = path.is_file() and wanted in path.read_text(encoding="utf-8")
        assert fresh, f"{path} {STALE}"


def test_nothing_is_left_over():
    assert {*DOCS.glob("specs/*"), *DOCS.glob("diagrams/*")} <= {*pages(), *pictures()}
