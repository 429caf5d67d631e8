import pytest

from seedfsm.coding.disk import Disk
from seedfsm.coding.surfaces import Atlas, Location, Places
from tests.spec.files import DOOR, SEED, load

A = ".claude/plugins/a/"
TREE = ".claude/worktrees/w/"
PLACES = Places("/project", "/home/me", (("{store}", "/project/.git/seedfsm"),))


@pytest.fixture(scope="module")
def atlas(seed):
    return Atlas(seed, PLACES)


@pytest.mark.parametrize(
    ("path", "surface", "plugin"),
    [
        (A + "data.json", "hidden", "a"),
        (".git/seedfsm/state.db", "hidden", None),
        (".git/config", "wiring", None),
        (".claude/settings.local.json", "wiring", None),
        ("/home/me/.claude/settings.json", "wiring", None),
        ("CLAUDE.md", "notes", None),
        (A + "tests/AGENTS.md", "notes", "a"),
        (A + "docs/evolution.md", "notes", "a"),
        (A + "tests/README.md", "test", "a"),
        (A + "lib/conftest.py", "test", "a"),
        (A + "docs/guide.md", "soft", "a"),
        (A + "hooks/voice.xml", "soft", "a"),
        (".claude/agents/x.md", "soft", None),
        (A + "docs/deep/guide.md", "code", "a"),
        (A + ".env", "code", "a"),
        (A + "new\nline é [x].py", "code", "a"),
        (".claude/plugins/loose.sh", "code", None),
        (".claude/hooks/x.sh", "code", "hooks"),
        (".claude/plugins/hooks/x.sh", "code", ".claude:plugins:hooks"),
        (".seedfsm/spec.toml", "code", "seedfsm"),
        (".seedfsm/tests/invariants.toml", "test", "seedfsm"),
        (".seedfsm/voice.toml", "soft", "seedfsm"),
        (".seedfsm2/spec.toml", "project", None),
        ("tests/test_app.py", "project", None),
        (TREE + "app.py", "project", None),
        (TREE + A + "x.py", "nested_worktree_code", "a"),
        (TREE + TREE + A + "tests/x.py", "nested_worktree_code", "a"),
        ("/project2/" + A + "x.py", "outside", None),
    ],
)
def test_a_path_has_the_first_surface_that_matches(atlas, path, surface, plugin):
    location = atlas.locate(path)
    assert (location.path, location.surface, location.plugin) == (path, surface, plugin)


def test_case_is_ignored_where_the_disk_ignores_it(seed, atlas):
    path = "/PROJECT/.Claude/Plugins/a/TESTS/x.py"
    assert atlas.locate(path).surface == "outside"
    assert Atlas(seed, Places(ignore_case=True)).locate(path).surface == "test"


class Linked(Disk):
    def __init__(self, link, target):
        self.link, self.target = link, target

    def resolve(self, path):
        return super().resolve(path.replace(self.link, self.target))


@pytest.mark.parametrize(
    ("path", "disk", "surfaces"),
    [
        (f"/project/src/../{A}x.py", Disk(), ["code"]),
        (f"/project/{A}../../../x.py", Disk(), ["project"]),
        ("/project/x.py", Linked("/project/x.py", f"/project/{A}x.py"), ["code", "project"]),
        (f"/project/{A}x.py", Linked(f"/project/{A}x.py", "/data/x.py"), ["outside", "code"]),
        (f"/project/{A}lib/x.py", Linked(f"/project/{A}lib", "/data"), ["outside", "code"]),
    ],
)
def test_a_write_touches_a_links_target_and_the_link(atlas, path, disk, surfaces):
    assert [location.surface for location in atlas.readings(path, disk)] == surfaces


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "a/b", "a\0", ".claude:plugins:.."])
def test_a_plugins_name_is_one_segment(atlas, name):
    assert atlas.directory(name) is None


def test_a_plugins_name_and_its_directory_lead_to_each_other():
    atlas = Atlas(load(SEED + 'layout.plugins."tools/*" = "tool-*"'))
    for folder in ["tools/x", ".claude/plugins/tool-x", ".claude/plugins/hooks", ".claude/hooks"]:
        assert atlas.directory(atlas.locate(f"{folder}/file").plugin) == folder
    assert set(atlas.guarded_roots()) >= {".claude/plugins", ".claude/hooks", ".seedfsm", "tools"}


@pytest.mark.parametrize(
    ("path", "sealed", "private", "test"),
    [
        (A + "x.py", True, False, False),
        (A + "tests/x.py", True, False, True),
        (A + "__pycache__/x.pyc", False, False, False),
        (A + "data.json", False, True, False),
        ("app.py", False, False, False),
        (TREE + A + "tests/x.py", False, False, False),
    ],
)
def test_what_is_sealed_private_or_a_test(atlas, path, sealed, private, test):
    place = atlas.locate(path)
    assert (atlas.is_sealed(place), atlas.is_private(place), atlas.is_test(place)) == (
        sealed,
        private,
        test,
    )


def test_a_spec_without_surfaces_claims_no_path():
    assert Atlas(load(DOOR)).locate("x") == Location("x", None)
    assert not Atlas(load(DOOR)).matches((), "")


def test_the_plain_disk_is_empty():
    disk = Disk()
    assert not disk.exists("/")
    assert not any(
        [disk.is_directory("/"), disk.glob("/*"), disk.files_under("/"), disk.text("/x")]
    )
