"""Finding the tests that a project already has, for its plugins and for itself."""

import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from seedfsm.coding import runners
from seedfsm.coding.git import Git
from seedfsm.coding.globs import literal
from seedfsm.coding.suite import ALL, EACH
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.wired import read_text

type Words = tuple[str, ...]

_CANDIDATES = ("**/*test*", "**/*.spec.*", "**/*.bats")
_AFFIXES = re.compile(r"^test[-_]|[._-](test|spec)$")
_DATA = (".json", ".md", ".toml", ".yaml", ".yml", ".txt")
_FOR_HOOKS = re.compile(r"(.*[._-])?hooks?([._-]tests?)?")
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt")
_BY_MANIFEST = {"go.mod": ("go", "test", "./..."), "Cargo.toml": ("cargo", "test")}


def find_tests(
    atlas: Atlas, git: Git, plugins: Mapping[str, Collection[str]], wired: Collection[str]
) -> dict[str, tuple[Words, Words]]:
    """For each plugin that has tests that the surfaces miss: their globs, and their command."""
    kinds = tables(atlas.spec).suite.kinds().items()
    candidates = {
        path: kind
        for path in sorted(set(git.named(_CANDIDATES)))
        for kind, patterns in kinds
        if atlas.matches(patterns, path)
        and not atlas.is_unwatched(path)
        and atlas.owner(path) is None
    }
    texts = {path: read_text(git.root / path) for path in candidates}
    found = {
        name: [
            *_tests_of(atlas, name, files, texts),
            *(path for path in _tests_among(atlas, git.root, files) if path not in wired),
        ]
        for name, files in plugins.items()
    }
    result = {}
    for name, tests in found.items():
        others = [test for other in found if other != name for test in found[other]]
        globs = dict.fromkeys(_glob(test, name, others) for test in tests)
        all_tests = {p: kind for p, kind in candidates.items() if atlas.matches((*globs,), p)}
        inner = any(p in tests or atlas.is_test(atlas.locate(p)) for p in plugins[name])
        if tests:
            result[name] = (*globs,), () if inner else _command(git.root, all_tests)
    return result


def project_command(git: Git, usual: Words) -> Words | None:
    """The command that tests the whole project, if the usual one is pytest and does not fit."""
    root = git.root
    if usual[0] != "pytest":
        return None
    runner = runners.package_runner(root)
    if runner == "bats" or (not runner and git.named(["**/*.bats"]) and not _is_python(git)):
        folders = {posixpath.dirname(path) or "." for path in git.named(["**/*.bats"])}
        return ("bats", *sorted(folders))
    if runner:
        return runners.COMMANDS[runner]
    if _is_python(git):
        return None
    if (root / "package.json").is_file():
        has_script = re.search(r'"test"\s*:\s*"(?!echo)', read_text(root / "package.json"))
        return ("npm", "test") if has_script else runners.COMMANDS["node"]
    return next((words for name, words in _BY_MANIFEST.items() if (root / name).is_file()), None)


def _is_python(git: Git) -> bool:
    return any((git.root / name).is_file() for name in _PYTHON_PROJECT)


def _tests_of(
    atlas: Atlas, name: str, files: Collection[str], texts: Mapping[str, str]
) -> list[str]:
    """Those that are named or filed for the plugin; failing that, those that use its scripts."""
    scripts = [p for p in files if not p.endswith(_DATA) and not atlas.is_test(atlas.locate(p))]
    if not scripts:
        return []
    directory = atlas.directory(name)
    paths = [*scripts, *([directory] if directory and "/" in directory else [])]
    by_path = re.compile("|".join(_path_pattern(path) for path in paths))
    by_name = re.compile("|".join(_path_pattern(posixpath.basename(path)) for path in scripts))
    stems = {_stem(path): path for path in scripts}

    def is_for_it(test: str) -> bool:
        text, is_filed = texts[test], _folder(test, name) is not None
        if script := stems.get(_stem(test)):
            is_beside = posixpath.dirname(test) == posixpath.dirname(script)
            module = _path_pattern(script.rpartition(".")[0])
            if is_filed or is_beside or by_name.search(text) or re.search(module, text):
                return True
        is_called_so = "hook" in posixpath.basename(test).lower()
        return bool(
            ((is_filed or is_called_so) and by_path.search(text))
            or (is_filed and by_name.search(text))
        )

    by_script = re.compile("|".join(map(_path_pattern, scripts)))
    return list(filter(is_for_it, texts)) or [
        t for t, text in texts.items() if by_script.search(text)
    ]


def _tests_among(atlas: Atlas, root: Path, files: Collection[str]) -> list[str]:
    """A plugin's own scripts that are named like tests, and that use another of its scripts."""
    code = [p for p in files if not (p.endswith(_DATA) or atlas.is_test(atlas.locate(p)))]
    named = [p for p in code if atlas.matches(tables(atlas.spec).suite.scripts, p)]
    others = [_path_pattern(posixpath.basename(path)) for path in code if path not in named]
    return [
        path
        for path in named
        if not atlas.is_named(path) and any(re.search(p, read_text(root / path)) for p in others)
    ]


def _path_pattern(path: str) -> str:
    """A path, also where a program puts it together from its parts."""
    return (
        r"(?<![\w-])" + r"""[/.,"'\s]{1,8}""".join(map(re.escape, path.split("/"))) + r"(?![\w-])"
    )


def _stem(path: str) -> str:
    return _AFFIXES.sub("", PurePosixPath(path).stem.lower()).replace("_", "-")


def _folder(test: str, plugin: str) -> str | None:
    """The directory above a test that is named for the plugin or for hooks, such as tests/hooks."""
    parts = PurePosixPath(test).parts[:-1]
    for depth, part in enumerate(parts, 1):
        is_among_tests = any(re.search("test|spec", each) for each in parts[:depth])
        if is_among_tests and (part == plugin or _FOR_HOOKS.fullmatch(part)):
            return "/".join(parts[:depth])
    return None


def _glob(test: str, plugin: str, others: Collection[str]) -> str:
    """A directory that holds only this plugin's tests is taken whole, with its helpers."""
    folder = _folder(test, plugin)
    is_shared = any(other.startswith(f"{folder}/") for other in others)
    return f"{literal(folder)}/**" if folder and not is_shared else literal(test)


def _command(root: Path, tests: Mapping[str, str]) -> Words:
    """One command for all of them. Where there is none, each kind is left to its usual runner."""

    def words(path: str) -> Words:
        kind = tests[path]
        runner = runners.javascript_runner(root, path) if kind == "javascript" else kind
        if runner is None or (kind == "javascript" and runners.package_of(root, path)):
            return ()
        return ("bash", EACH) if kind == "scripts" else (*runners.COMMANDS[runner], ALL)

    commands = set(map(words, tests))
    return commands.pop() if len(commands) == 1 else ()
