"""Repositories as people really have them. Each set-up returns the project to govern."""

import shutil

from attrs import frozen

from tests.coding.faults.bench import Bench
from tests.repo import CHECK, GOOD

A = ".claude/plugins/a"


@frozen
class Setup:
    """`left`: why passing work is not committed. `later` runs after `init`, and may move it."""

    make: object
    left: str = ""
    later: object = None
    plugin: str = A


SETUPS = {}


def setup(**options):
    def register(make):
        SETUPS[make.__name__] = Setup(make, **options)
        return make

    return register


def configured(root, **settings):
    repo = Bench.create(root, commit=False)
    for key, value in settings.items():
        repo.git("config", key.replace("_", "."), value)
    repo.commit("Begin")
    return repo


def clone(origin, root, *flags):
    origin.git("clone", "-q", *flags, origin.root.as_uri(), str(root))
    repo = Bench(root)
    repo.git("config", "user.name", "Operator")
    repo.git("config", "user.email", "operator@example.com")
    return repo


def add_submodule(repo, path, files):
    source = Bench(repo.root.parent / "source")
    for name, text in files.items():
        source.put(name, text)
    source.git("init", "-q")
    source.git("config", "user.name", "Author")
    source.git("config", "user.email", "author@example.com")
    source.commit("Begin the submodule")
    repo.git("rm", "-rq", "--ignore-unmatch", path)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(source.root), path)
    repo.commit("Add the submodule")
    inner = Bench(repo.root / path)
    inner.git("config", "user.name", "Operator")
    inner.git("config", "user.email", "operator@example.com")
    return repo


PLUGIN = {"hooks/guard.sh": GOOD, "tests/test-guard.sh": CHECK, "docs/evolution.md": "Story.\n"}


@setup()
def linked_worktree(root):
    Bench.create(root).git("worktree", "add", "-q", str(root.with_name("linked")))
    return Bench(root.with_name("linked"))


@setup()
def subdirectory(root):
    top, project = Bench.create(root), Bench(root / "My Work/app [é]")
    project.populate()
    top.commit("Add the app")
    return project


@setup()
def detached_head(root):
    (repo := Bench.create(root)).git("checkout", "-q", "--detach")
    return repo


@setup()
def unborn_head(root):
    return Bench.create(root, commit=False)


@setup()
def shallow_clone(root):
    (origin := Bench.create(root.with_name("origin"))).git("commit", "--allow-empty", "-m", "More")
    return clone(origin, root, "--depth=1")


@setup(left="git merge --continue")
def merge_in_progress(root):
    repo = Bench.create(root)
    for command, text in [("switch -c side", "x = 2\n"), ("switch main", "x = 3\n")]:
        repo.git(*command.split())
        repo.put("src/a.py", text)
        repo.commit("Change x")
    repo.git("merge", "side", check=False)
    assert (root / ".git/MERGE_HEAD").exists()
    return repo


@setup()
def autocrlf(root):
    origin = Bench.create(root.with_name("origin"))
    origin.put(".gitattributes", "*.sh eol=lf\n")
    origin.put(f"{A}/table.txt", "one\ntwo\n")
    origin.commit("Add a table")
    repo = clone(origin, root, "--config=core.autocrlf=true")
    assert (root / A / "table.txt").read_bytes() == b"one\r\ntwo\r\n"
    return repo


@setup()
def index_v4(root):
    repo = configured(root, index_version="4")
    repo.put(f"src/{'d' * 200}/long.py", "")
    repo.commit("Add a long path")
    assert (root / ".git/index").read_bytes()[7] == 4
    return repo


@setup()
def split_index(root):
    return configured(root, core_splitIndex="true")


@setup()
def sparse_checkout(root):
    (repo := Bench.create(root)).git(
        "sparse-checkout", "set", "--sparse-index", ".claude", ".seedfsm"
    )
    return repo


@setup()
def sha256(root):
    root.mkdir()
    Bench(root).git("init", "-q", "-b", "main", "--object-format=sha256")
    return Bench.create(root)


@setup()
def no_file_modes(root):
    return configured(root, core_fileMode="false")


@setup()
def unusual_output_settings(root):
    return configured(
        root,
        color_ui="always",
        status_showUntrackedFiles="no",
        status_branch="true",
        log_follow="true",
        log_decorate="full",
    )


def with_hook(repo, script):
    repo.put(".githooks/pre-commit", f"#!/bin/sh\n{script}\n")
    (repo.root / ".githooks/pre-commit").chmod(0o755)
    repo.commit("Add a hook")
    repo.git("config", "core.hooksPath", ".githooks")
    return repo


@setup(left="lint says no")
def failing_hook(root):
    return with_hook(Bench.create(root), "echo lint says no; exit 1")


@setup(left="tell me who you are")
def no_identity(root):
    repo = Bench.create(root)
    repo.git("config", "--remove-section", "user")
    repo.git("config", "user.useConfigOnly", "true")
    return repo


@setup()
def other_work_staged(root):
    repo = Bench.create(root)
    repo.put("src/a.py", "x = 2\n")
    repo.put("src/new.py", "y = 1\n")
    repo.git("add", "src")
    repo.put("src/a.py", "x = 3\n")
    return repo


@setup(left="git ignores it")
def claude_ignored(root):
    repo = Bench.create(root, commit=False)
    repo.put(".gitignore", ".claude/\n")
    repo.commit("Begin")
    return repo


def _move(repo):
    return Bench(shutil.move(repo.root, repo.root.with_name("moved here")))


@setup(later=_move)
def moved_after_init(root):
    return Bench.create(root)


@setup(left="its own repository")
def plugin_is_a_submodule(root):
    return add_submodule(Bench.create(root), A, PLUGIN)


@setup()
def submodule_inside_the_plugin(root):
    return add_submodule(Bench.create(root), f"{A}/vendor", {"lib.sh": "echo lib\n"})


@setup(left="its own repository")
def claude_is_a_submodule(root):
    files = {f"plugins/a/{name}": text for name, text in PLUGIN.items()}
    return add_submodule(Bench.create(root), ".claude", files)


MANIFESTED = PLUGIN | {".claude-plugin/plugin.json": "{}\n", ".gitignore": "state/\n*.tmp\n"}


@setup(plugin="tools/lint")
def plugin_found_by_its_manifest(root):
    repo = Bench.create(root)
    for name, text in MANIFESTED.items():
        repo.put(f"tools/lint/{name}", text)
    repo.commit("Add a plugin")
    return repo


@setup(plugin="tools/lint", left="its own repository")
def submodule_found_by_its_manifest(root):
    return add_submodule(Bench.create(root), "tools/lint", MANIFESTED)
