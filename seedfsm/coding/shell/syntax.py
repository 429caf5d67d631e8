"""A command as a tree, reduced to what decides where it writes."""

import attrs

# Stands for text that only running the command would reveal. No argument can hold a real NUL.
UNTOLD = "\0"

# Lone surrogates are not text, so they are free to mark the characters that no quote protects.
STAR, QUERY, BRACKET, OPEN, COMMA, CLOSE, SPLIT, QUOTED = map(chr, range(0xD800, 0xD808))
MARK = str.maketrans("*?[{,}", STAR + QUERY + BRACKET + OPEN + COMMA + CLOSE)
UNMARK = str.maketrans(STAR + QUERY + BRACKET + OPEN + COMMA + CLOSE + SPLIT, "*?[{,} ", QUOTED)


@attrs.frozen
class Variable:
    name: str
    quoted: bool
    default: Computed | None = None


@attrs.frozen
class Substitution:
    body: Node
    quoted: bool


@attrs.frozen
class Computed:
    """An expansion whose value is not followed. The substitutions inside it still run."""

    inner: Word


@attrs.frozen
class Array:
    items: tuple[Word, ...]


type Part = str | Variable | Substitution | Computed | Array
type Word = tuple[Part, ...]


@attrs.define
class Redirect:
    """For a heredoc, `target` is the body, filled in once the scanner has reached it."""

    operator: str
    target: Word


@attrs.define
class Command:
    words: list[Word] = attrs.Factory(list)
    redirects: list[Redirect] = attrs.Factory(list)


@attrs.frozen
class Sequence:
    steps: tuple[Node, ...] = ()


@attrs.frozen
class Chain:
    """Commands joined by `&&` and `||`."""

    first: Node
    rest: tuple[tuple[str, Node], ...]


@attrs.frozen
class Pipeline:
    stages: tuple[Node, ...]


@attrs.frozen
class Subshell:
    body: Node


@attrs.frozen
class Branching:
    branches: tuple[Node, ...]


@attrs.frozen
class Loop:
    """`while`, `until` and a counting `for` have no variable and no values."""

    body: Node
    variable: str = ""
    values: tuple[Word, ...] = ()


@attrs.frozen
class Function:
    name: str
    body: Node


@attrs.frozen
class Redirected:
    body: Node
    redirects: list[Redirect]


@attrs.frozen
class Unparsed:
    """The simple commands found in text whose structure is not known."""

    commands: tuple[Command, ...]


type Node = (
    Command
    | Sequence
    | Chain
    | Pipeline
    | Subshell
    | Branching
    | Loop
    | Function
    | Redirected
    | Unparsed
)

# A string is an operator or a reserved word.
type Token = Command | str


def literal(word: Word) -> str:
    """The word's text without its quotes, with each expansion untold."""
    return "".join(part if isinstance(part, str) else UNTOLD for part in word).translate(UNMARK)
