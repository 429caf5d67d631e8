"""Arranges tokens into a tree. tree-sitter parses an outline with `w` for each simple command."""

from functools import cache

lazy import tree_sitter
lazy import tree_sitter_bash

from seedfsm.coding.shell.syntax import (
    Branching,
    Chain,
    Command,
    Function,
    Loop,
    Node,
    Pipeline,
    Redirected,
    Sequence,
    Subshell,
    Token,
    Unparsed,
    literal,
)

MAX_DEPTH = 24
# tree-sitter takes quadratic time over a long pipeline, and to recover from errors.
MAX_OUTLINE = 10_000
MAX_STAGES = 64

_CLOSERS = (")", "}", "fi", "done", "esac")
_JOINED = ("list", "pipeline", "redirected_statement")
_NOTHING = Sequence()


class _MisparseError(Exception):
    """The tree is not one that the tokens can have."""


def unparsed(tokens: list[Token]) -> Unparsed:
    return Unparsed(tuple(token for token in tokens if isinstance(token, Command)))


def arrange(tokens: list[Token]) -> Node:
    if len(tokens) == 1 and isinstance(tokens[0], Command):
        return tokens[0]
    try:
        return _Skeleton(tokens).tree()
    except _MisparseError:
        return unparsed(tokens)


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


class _Skeleton:
    def __init__(self, tokens: list[Token]) -> None:
        if len(tokens) > MAX_OUTLINE:
            raise _MisparseError
        self.text = bytearray()
        self.unplaced: dict[int, Command] = {}
        self.depth = stages = 0
        for previous, token in zip([None, *tokens], tokens, strict=False):
            if isinstance(token, Command):
                self.text += b">w " if previous in _CLOSERS and not token.words else b"w "
                self.unplaced[len(self.text) - 1] = token
            else:
                self.text += token.encode() + b" "
                stages = 0 if token == ";" else stages + (token in ("|", "|&"))
                if stages > MAX_STAGES:
                    raise _MisparseError

    def tree(self) -> Node:
        root = tree_sitter.Parser(_language()).parse(bytes(self.text) + b"\n").root_node
        if root.has_error:
            raise _MisparseError
        tree = self._block(root.children)
        # Whatever tree-sitter took for something else than a command is left over.
        if self.unplaced:
            raise _MisparseError
        return tree

    def _take(self, node: tree_sitter.Node | None) -> Command:
        if node is None or node.end_byte not in self.unplaced:
            raise _MisparseError
        return self.unplaced.pop(node.end_byte)

    def _block(self, nodes: list[tree_sitter.Node]) -> Node:
        steps: list[Node] = []
        for node in nodes:
            if node.is_named:
                steps.append(self._statement(node))
            elif node.type == "&" and steps:
                steps[-1] = Subshell(steps[-1])
        return steps[0] if len(steps) == 1 else Sequence(tuple(steps))

    def _statement(self, node: tree_sitter.Node) -> Node:
        if node.type == "command":
            return self._take(node)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _MisparseError
        statement = self._chain([node]) if node.type in _JOINED else self._compound(node)
        self.depth -= 1
        return statement

    def _compound(self, node: tree_sitter.Node) -> Node:
        children = node.children
        match node.type:
            case "compound_statement" | "do_group" | "else_clause" | "elif_clause":
                return self._block(children)
            case "subshell":
                return Subshell(self._block(children))
            case "while_statement":
                return Loop(self._block(children))
            case "if_statement":
                then = [child.type for child in children].index("then")
                body = [c for c in children[then:] if not c.type.endswith("_clause")]
                others = [self._statement(c) for c in children if c.type.endswith("_clause")]
                if children[-2].type != "else_clause":
                    others.append(_NOTHING)
                branches = Branching((self._block(body), *others))
                return Sequence((self._block(children[:then]), branches))
            case "for_statement":
                head = self._take(node.child_by_field_name("variable"))
                listed = node.child_by_field_name("value")
                values = tuple(self._take(listed).words) if listed else ()
                name = literal(head.words[0]) if len(head.words) == 1 else ""
                loop = Loop(self._statement(children[-1]), name, values)
                return loop if name else Sequence((head, loop))
            case "case_statement":
                subject = self._evaluated(node.child_by_field_name("value"))
                items = [self._statement(c) for c in children if c.type == "case_item"]
                return Sequence((subject, Branching((*items, _NOTHING))))
            case "case_item":
                patterns = [self._evaluated(p) for p in node.children_by_field_name("value")]
                body = children[[child.type for child in children].index(")") :]
                return Sequence((*patterns, self._block(body)))
            case "function_definition":
                words = self._take(node.child_by_field_name("name")).words
                if len(words) == 1:
                    return Function(literal(words[0]), self._chain(node.named_children[1:]))
        raise _MisparseError

    def _evaluated(self, node: tree_sitter.Node | None) -> Command:
        """Words that are expanded but not run."""
        return Command([(":",), *self._take(node).words])

    def _chain(self, nodes: list[tree_sitter.Node]) -> Node:
        """Regroup pipes, `&&`, `||` and redirects, whose precedence tree-sitter gets wrong."""
        links: list[tuple[str, list[Node]]] = [("", [])]
        stack = nodes[::-1]
        while stack:
            node, stages = stack.pop(), links[-1][1]
            if node.type in _JOINED:
                stack += node.children[::-1]
            elif node.type in ("&&", "||"):
                links.append((node.type, []))
            elif node.type == "file_redirect":
                body = stages.pop() if stages else _NOTHING
                stages.append(Redirected(body, self._take(node).redirects))
            elif node.is_named:
                stages.append(self._statement(node))
        (_, first), *rest = [(op, s[0] if len(s) == 1 else Pipeline(tuple(s))) for op, s in links]
        return Chain(first, tuple(rest)) if rest else first
