"""Which scripts a harness's configuration runs. Nothing is executed to find out."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

# Keys whose value is a command, in the settings of one harness or another.
_COMMAND_KEYS = {
    *("command", "bash", "notify", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"),
    *("gcpAuthRefresh", "otelHeadersHelper", "headersHelper", "discoveryCommand", "callCommand"),
}
_SERVER_KEYS = ("mcpServers", "mcp_servers", "lspServers")
_OWN = re.compile(r"seedfsm\b.*\bhook\W+(claude-code|codex|gemini)|/seedfsm/bin/")
# Words that pass control to a later word of the same command.
_RUNS_THE_NEXT = re.compile(
    r"(ba|z|da|k|fi)?sh|python[\d.]*|py|node|bunx?|deno|tsx|ts-node|npx|pnpm|yarn|uvx?|pipx|poetry"
    r"|pdm|ruby|bundle|perl|php|lua|pwsh|go|run|exec|env|source|\.|time|timeout|nohup|nice|xargs"
    r"|command|sudo|mise|if|then|elif|else|do|while|until|!|\{|[\d.]+[smh]?"
)
_SCRIPT = re.compile(r"\.((ba|z)?sh|fish|py|[cm]?[jt]s|rb|pl|php|lua|go|ps1|cmd|bat)$")
_EXPANSION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\$\{(?:[^{}]|\{[^{}]*\})*\}|\$\w+|`[^`]*`"
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_SOME_DIRECTORY = re.compile(rf"""(?:{_EXPANSION})(?=["']?(?:/|\s*(?:&&|;)))""")
_SOMEWHERE = "\ue000"  # stands for a directory that a variable names; it means nothing to a shell
_IMPORT = re.compile(
    r"""(?:from|import|require(?:_relative)?)[\s(]*["'](\.{1,2}/[^"'\n]+)["']"""
    r"|^\s*(?:from|import)\s+\.?([\w.]+)(?:\s+import\s+(\w+))?",
    re.MULTILINE,
)
_MODULE_ENDINGS = ("", ".py", "/__init__.py", ".js", ".mjs", ".cjs", ".ts", ".rb", "/index.js")
_MAX_TEXT = 200_000  # characters of a script that are read
_MAX_NESTING = 5  # of `sh -c` and `npm run`


@frozen
class WiredScript:
    """A script, by the path that the wiring gives: from the project, or else absolute."""

    path: str
    source: str  # the file that wires it
    is_server: bool = False


def wired_by(
    root: Path, source: str, config: Any, bases: Sequence[str], home: str
) -> Iterator[WiredScript]:
    """`bases` are the directories from which a relative path or a variable may start."""
    for command, is_server in _commands(config, False):
        if not _OWN.search(command):
            for path in _Reader(root, home).scripts(command, list(bases)):
                yield WiredScript(path, source, is_server)


def loaded_by(root: Path, script: str, home: str) -> Iterator[str]:
    """The files that a script sources, runs or imports by a path of its own."""
    text, here = read_text(root / script), posixpath.dirname(script)
    if re.search(r"\.(ba|z)?sh$", script) or re.match(r"#!.*sh\b", text):
        for line in text.replace("\\\n", " ").splitlines():
            found = _Reader(root, home).scripts(line, [here, ""])
            yield from (path for path in found if (root / path).is_file())
        return
    for relative, module, name in _IMPORT.findall(text):
        package = module.replace(".", "/")
        for stem in (
            [relative, relative.removesuffix(".js")] if relative else [package, f"{package}/{name}"]
        ):
            paths = (
                posixpath.normpath(posixpath.join(here, stem + end)) for end in _MODULE_ENDINGS
            )
            yield from (path for path in paths if os.path.isfile(root / path))


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_TEXT)
    except OSError:
        return ""


def _commands(value: Any, is_server: bool) -> Iterator[tuple[str, bool]]:
    if isinstance(value, list):
        for each in value:
            yield from _commands(each, is_server)
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if key not in _COMMAND_KEYS or isinstance(inner, dict):
            yield from _commands(inner, is_server or key in _SERVER_KEYS)
        elif isinstance(inner, list):
            yield shlex.join(map(str, inner)), is_server
        elif isinstance(arguments := value.get("args"), list):
            yield shlex.join(map(str, [inner, *arguments])), is_server
        else:
            yield str(inner), is_server


@frozen
class _Reader:
    """A lenient reading of a shell command: it finds what is run, and not what is only named."""

    root: Path
    home: str

    def scripts(self, command: str, bases: list[str], depth: int = 0) -> Iterator[str]:
        if depth > _MAX_NESTING:
            return
        command = _HOME.sub("~", command[:_MAX_TEXT]).replace("${/}", "/")
        command = _SOME_DIRECTORY.sub(_SOMEWHERE, command)
        for inner in re.findall(r"\$\(([^()]*)\)", command):
            yield from self.scripts(inner, bases, depth + 1)
        for words in _simple_commands(command):
            if words[0] == "cd":
                bases = [*self._places(words[-1], bases), *bases][:8]
            else:
                yield from self._run_by(words, bases, depth)

    def _run_by(self, words: list[str], bases: list[str], depth: int) -> Iterator[str]:
        for at, word in enumerate(words):
            before, name = words[at - 1] if at else "", posixpath.basename(word)
            if assigned := re.fullmatch(r"\w+=(.*)", word, re.DOTALL):
                yield from self._existing(assigned[1], bases)
            elif re.fullmatch(r"-[a-z]*c", before):
                yield from self.scripts(word, bases, depth + 1)
                return
            elif before == "-m":
                for ending in (".py", "/__main__.py"):
                    yield from self._existing(word.replace(".", "/") + ending, bases)
                return
            elif before in ("--directory", "--cwd", "--project", "-C"):
                bases = [*self._places(word, bases), *bases]
            elif name in ("npm", "pnpm", "yarn", "bun") and (script := self._npm(words[at + 1 :])):
                yield from self.scripts(script, [""], depth + 1)
                return
            elif word.startswith("-") or _RUNS_THE_NEXT.fullmatch(name):
                continue
            elif found := self._program(word, bases, is_argument=at > 0):
                yield found
                # A wrapper is often given the script that does the work.
                for argument in words[at + 1 :]:
                    yield from self._existing(argument, [posixpath.dirname(found), *bases])
                return
            elif not before.startswith("-"):
                return

    def _program(self, word: str, bases: list[str], is_argument: bool) -> str | None:
        """A script that is missing counts too, since whoever creates it has it run."""
        places = self._places(word, bases) if is_argument or "/" in word else []
        for path in places:
            if os.path.isfile(self.root / path):
                is_run = self._is_script(path) or not (
                    posixpath.isabs(path) or "." in posixpath.basename(path)
                )
                return path if is_run else None
        is_plain = "/" in word and _SCRIPT.search(word) and not re.search(r"[$*?`\n]", word)
        return places[0] if places and is_plain else None

    def _existing(self, word: str, bases: list[str]) -> list[str]:
        return [path for path in self._places(word, bases) if self._is_script(path)][:1]

    def _is_script(self, path: str) -> bool:
        file = self.root / path
        return os.path.isfile(file) and bool(
            _SCRIPT.search(path) or read_text(file).startswith("#!")
        )

    def _places(self, word: str, bases: list[str]) -> list[str]:
        if "\0" in word:
            return []
        if word.startswith("~/"):
            word = self.home + word[1:]
        rest = word.rpartition(_SOMEWHERE)[2].lstrip("/") if _SOMEWHERE in word else word
        paths = (os.path.normpath(self.root / base / rest) for base in bases)
        return list(dict.fromkeys(path.removeprefix(f"{self.root}/") for path in paths))

    def _npm(self, arguments: list[str]) -> str | None:
        names = [word for word in arguments if word != "run" and not word.startswith("-")]
        try:
            return str(json.loads(read_text(self.root / "package.json"))["scripts"][names[0]])
        except ValueError, LookupError, TypeError, RecursionError:
            return None


def _simple_commands(command: str) -> Iterator[list[str]]:
    """The words of each, without the files that it redirects to."""
    uncommented = re.sub(r"(?m)^\s*#.*", "", command.replace("\\\n", " "))
    lexer = shlex.shlex(uncommented, posix=True, punctuation_chars="();&|<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # a quote is left open
        tokens = re.findall(r"""[();&|<>\n]+|[^\s();&|<>"']+""", uncommented)
    words: list[str] = []
    for before, token in zip(["", *tokens], [*tokens, ";"], strict=True):
        if re.fullmatch(r"[();&|\n]+", token):
            yield from [words] if words else []
            words = []
        elif not any(re.fullmatch(r"[&|]?[<>]+[&|]?", each) for each in (before, token)):
            words.append(token)
