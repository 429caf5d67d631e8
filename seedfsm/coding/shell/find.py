"""The expression language of `find`: which files reach which action."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile

import attrs

from seedfsm.coding.shell.files import Footprint, absolute
from seedfsm.coding.shell.syntax import UNTOLD

MAX_TERMS = 200

_RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
_PRINTING = ("-print", "-print0")
_TO_FILE = ("-fprint", "-fprint0", "-fprintf", "-fls")
_BARE_AND_TRUE = {*_PRINTING, "-a", "-delete", "-depth", "-ls", "-mount", "-prune", "-xdev"}
_BARE = {*_BARE_AND_TRUE, "-o", "-empty", "-executable", "-false", "-quit", "-readable", "-true"}
_TRUE = {*_BARE_AND_TRUE, "-maxdepth", "-mindepth", "-printf"}
_SYNONYMS = {"-not": "!", "-or": "-o", "-and": "-a", "-wholename": "-path"}


@attrs.frozen(eq=False)
class Term:
    name: str
    arguments: tuple[str, ...] = ()

    @property
    def runs(self) -> bool:
        return self.name in _RUNNING

    @property
    def writes(self) -> bool:
        return self.name in _TO_FILE and bool(self.arguments)


class Find:
    def __init__(self, arguments: list[str], cwd: str, files: Footprint) -> None:
        self._cwd, self._files = cwd, files
        arguments = [argument for argument in arguments if argument not in ("-H", "-L", "-P")]
        starts = list(takewhile(lambda a: not a.startswith(("-", "(", "!")), arguments))
        self._starts = starts or ["."]
        self.terms = list(_terms(arguments[len(starts) :]))
        if not any(t.runs or t.name in (*_PRINTING, "-delete", "-printf") for t in self.terms):
            self.terms = [Term("("), *self.terms, Term(")"), Term("-print")]

    def printed(self) -> str:
        if any(term.runs or term.name in ("-printf", "-ls") for term in self.terms):
            return UNTOLD
        printing = [term for term in self.terms if term.name in _PRINTING]
        return "\n".join(path for term in printing[:4] for path in self.reaching(term))

    def reaching(self, action: Term) -> list[str]:
        """The paths that surely reach an action, and an untold one if others may."""
        if len(self.terms) > MAX_TERMS:
            return [UNTOLD]
        found: dict[str, None] = {}
        least, most = self._depth("-mindepth", 0), self._depth("-maxdepth", 1 << 20)
        for start in self._starts:
            pruned = "\n"
            for path, depth, is_directory in self._entries(start):
                if least <= depth <= most and not path.startswith(pruned):
                    for term, surely in self._reached(path, is_directory):
                        if term is action:
                            found[path if surely else UNTOLD] = None
                        elif term.name == "-prune" and surely:
                            pruned = path.rstrip("/") + "/"
        # The listing may be a sample, or the files may be made earlier in the same command.
        return list(found) or self._likely(action)

    def _likely(self, action: Term) -> list[str]:
        """What stands for files that were not seen: the pattern that their names must match."""
        before = self.terms[: self.terms.index(action)]
        patterns = [term.arguments[0] for term in before if term.name == "-name"]
        if not patterns or any(term.name in ("!", "-o", ",") for term in before):
            return [UNTOLD]
        return [posixpath.join(start, patterns[0]) for start in self._starts]

    def _depth(self, option: str, default: int) -> int:
        values = [value for term in self.terms if term.name == option for value in term.arguments]
        return int(values[0][:9]) if values and values[0].isdecimal() else default

    def _entries(self, start: str) -> Iterator[tuple[str, int, bool]]:
        top = absolute(start, self._cwd)
        yield start, 0, self._files.is_directory(top)
        seen = set()
        for name in self._files.inside(top):
            segments = name.split("/")
            # A listing also names the guarded directories whose files it leaves out, like `.git`.
            whole = posixpath.join(top, name)
            is_directory = self._files.is_directory(whole) and not self._files.is_link(whole)
            for depth in range(1, len(segments) + 1):
                path = posixpath.join(start, *segments[:depth])
                if path not in seen:
                    seen.add(path)
                    yield path, depth, depth < len(segments) or is_directory

    def _reached(self, path: str, is_directory: bool) -> Iterator[tuple[Term, bool]]:
        """Evaluate left to right in three values: 0 is no, 1 is perhaps and 2 is yes."""
        groups: list[tuple[int, int, int, bool]] = []
        entered, earlier, current, negated = 2, 0, 2, False
        for term in self.terms:
            live = min(entered, 2 - earlier, current)
            if term.name == "!":
                negated = not negated
            elif term.name == "-o":
                earlier, current = max(earlier, current), 2
            elif term.name == "(":
                groups.append((entered, earlier, current, negated))
                entered, earlier, current, negated = live, 0, 2, False
            else:
                if term.name == ")" and groups:
                    value = max(earlier, current)
                    entered, earlier, current, negated = groups.pop()
                else:
                    value = _test(term, path, is_directory)
                    if live:
                        yield term, live == 2
                current, negated = min(current, 2 - value if negated else value), False


def _terms(arguments: list[str]) -> Iterator[Term]:
    rest = iter(arguments)
    for argument in rest:
        name = _SYNONYMS.get(argument, argument)
        if name in _RUNNING:
            yield Term(name, tuple(takewhile(lambda word: word not in (";", "+"), rest)))
        elif name in _BARE or not name.startswith("-"):
            yield Term(name)
        else:
            yield Term(name, (next(rest, ""),))


def _test(term: Term, path: str, is_directory: bool) -> int:
    if term.name in _TRUE:
        return 2
    pattern = term.arguments[0] if term.arguments else UNTOLD
    if UNTOLD in pattern or len(pattern) > 255:
        return 1
    if term.name == "-type" and pattern in ("d", "f"):
        return 2 * (is_directory == (pattern == "d"))
    if term.name in ("-name", "-iname", "-path", "-ipath"):
        text = posixpath.basename(path.rstrip("/")) if term.name.endswith("name") else path
        if term.name.startswith("-i"):
            text, pattern = text.lower(), pattern.lower()
        return 2 * fnmatchcase(text, pattern)
    return 1
