r"""Cuts text into simple commands, operators and reserved words.

tree-sitter-bash gets words wrong without reporting an error: it splits `$a/$b.x`, joins two
backtick substitutions, reads a line that starts with `\rm` as more arguments, and overlooks
substitutions in heredocs. So quoting and heredocs are settled here, and it sees only the structure.
"""

import re

from seedfsm.coding.shell.grammar import MAX_DEPTH, arrange, unparsed
from seedfsm.coding.shell.syntax import (
    MARK,
    QUOTED,
    STAR,
    UNTOLD,
    Array,
    Command,
    Computed,
    Node,
    Part,
    Redirect,
    Substitution,
    Token,
    Variable,
    Word,
    literal,
)
from seedfsm.errors import InputError

MAX_CHARACTERS = 2_000_000
MAX_TOKENS = 100_000

_LONGEST_ARITHMETIC = 300

_PARENTHESIS = re.compile("[()]")
_NOT_TEXT = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_BLANK = re.compile(r"(?:[ \t]+|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r";;&?|;&|&&|\|[|&]?|&(?!>)|[;()\n]")
_REDIRECT = re.compile(r"([0-9]*+|\{\w++\})(<<<|<<-?|<>|<&|>&|>>|>\||[<>](?!\())|&>>?")
_RESERVED = re.compile(
    r"(?:if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function|coproc"
    r"|time(?: +-p)?(?! +-)|\[\[|[{}!])(?![^\s;&|()<>])"
)
_AFTER_NAME = re.compile(r"(?:in|do|\{)(?![^\s;&|()<>])")
_PLAIN = re.compile(r"""(?:(?![?*+@!]\()[^ \t\n;&|()<>'"\\$`])++|[?*+@!]""")
_EXTENDED_GLOB = re.compile(r"[?*+@!]\((?:[^()$`\n]|\([^()$`\n]*+\))++\)")
_PLAIN_INSIDE = re.compile(r"""[^(){}'"\\$`]+""")
_PLAIN_QUOTED = re.compile(r'[^"\\$`]+')
_TILDE = re.compile(r"(\w++=)?~([\w+-]*+)(?![^\s/;&|()<>])")
_ARRAY = re.compile(r"\w++\+?=\(")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[0-9@*#?$!-])|\{(\w++|@)(?:\[@\]|:?\?[\w ]*+)?\})")
_DEFAULTED = re.compile(r"\$\{(\w++):-")
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def parse(text: str) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the command is longer than {MAX_CHARACTERS:,} characters")
    return _Lexer(_NOT_TEXT.sub(UNTOLD, text)).script()


class _Lexer:
    def __init__(self, text: str, outer: _Lexer | None = None) -> None:
        self.text = text
        self.at = 0
        self.root: _Lexer = outer.root if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.count = 0
        self.broken = False
        self.heredocs: list[Redirect] = []

    def script(self, nested: bool = False) -> Node:
        """Commands up to the end of the text or, if `nested`, the closing parenthesis."""
        tokens: list[Token] = []
        parentheses = cases = 0
        while self._skip_blanks():
            last = tokens[-1] if tokens else None
            naming = len(tokens) > 1 and tokens[-2] in ("for", "case", "function")
            if not isinstance(last, Command) and self._take_arithmetic("(("):
                tokens.append(Command([(":",), (self._computed("(", ")", 2),)]))
            elif match := self._take(_OPERATOR):
                operator = match[0]
                if operator == ")" and nested and not parentheses and not cases:
                    break
                parentheses = max(0, parentheses + (operator == "(") - (operator == ")"))
                if operator == "\n":
                    self._read_heredocs(nested)
                    # A bare newline after a pipeline is what tree-sitter most often overlooks.
                    ends = isinstance(last, Command) or last in ("}", "fi", "done", "esac")
                    if naming or not (ends or (last == ")" and tokens[-2:-1] != ["("])):
                        continue
                    operator = ";" if ends or not cases else "\n"
                tokens.append(operator)
            elif match := self._take_reserved(last, naming):
                cases = max(0, cases + (match[0] == "case") - (match[0] == "esac"))
                if match[0] == "[[":
                    tokens.append(self._test())
                elif match[0] == "do" and naming and isinstance(last, Command):
                    tokens += [";", "do"]
                elif not match[0].startswith(("time", "coproc", "!")):
                    tokens.append("for" if match[0] == "select" else match[0])
            else:
                if not isinstance(last, Command):
                    tokens.append(last := Command())
                self._extend(last)
        else:
            self.root.broken |= nested
        return unparsed(tokens) if self.root.broken else arrange(tokens)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def _take_text(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def _take_arithmetic(self, opener: str) -> bool:
        """`((a) | b)` is two subshells: it is arithmetic only if both parentheses close at once."""
        if not self.text.startswith(opener, self.at):
            return False
        start, unclosed = self.at + len(opener), 1
        for match in _PARENTHESIS.finditer(self.text, start, start + _LONGEST_ARITHMETIC):
            unclosed += 1 if match[0] == "(" else -1
            if not unclosed:
                return self.text.startswith(")", match.end()) and self._take_text(opener)
        return False

    def _take_reserved(self, last: Token | None, naming: bool) -> re.Match[str] | None:
        if isinstance(last, Command):
            return self._take(_AFTER_NAME) if naming else None
        if last in ("for", "case", "function", "in") and not self.text.startswith("esac", self.at):
            return None
        return self._take(_RESERVED)

    def _skip_blanks(self) -> bool:
        """Move to the next token, if there is one."""
        self.root.count += 1
        if self.root.count > MAX_TOKENS:
            raise InputError(f"the command has more than {MAX_TOKENS:,} words and operators")
        self._take(_BLANK)
        return self.at < len(self.text)

    def _extend(self, command: Command) -> None:
        if match := self._take(_REDIRECT):
            self._skip_blanks()
            descriptor, operator = match[1], match[2] or match[0]
            redirect = Redirect(operator, self._word())
            self.root.broken |= not redirect.target
            if operator in ("<<", "<<-") and UNTOLD in literal(redirect.target):
                self.root.broken = True
            elif operator in ("<<", "<<-"):
                self.heredocs.append(redirect)
            if operator != "<" or not descriptor:
                command.redirects.append(redirect)
        elif self.depth < MAX_DEPTH and (match := self._take(_ARRAY)):
            command.words.append((match[0][:-1], Array(self._words_until(")"))))
        else:
            command.words.append(self._word())

    def _test(self) -> Command:
        return Command([("[[",), (Computed(tuple(p for w in self._words_until("]]") for p in w)),)])

    def _words_until(self, end: str) -> tuple[Word, ...]:
        words: list[Word] = []
        while self._skip_blanks():
            if self._take_text(end):
                return tuple(words)
            if word := self._word():
                words.append(word)
            else:
                self.at += 1
        self.root.broken = True
        return tuple(words)

    def _read_heredocs(self, nested: bool) -> None:
        pending, self.heredocs = self.heredocs, []
        for redirect in pending:
            indent = r"\t*+" if redirect.operator == "<<-" else ""
            after = r"(?=$|\))" if nested else "$"
            line = f"^{indent}{re.escape(literal(redirect.target))}{after}"
            end = re.compile(line, re.MULTILINE).search(self.text, self.at)
            body = self.text[self.at : end.start() if end else None]
            self.at = end.end() if end else len(self.text)
            if indent:
                body = re.sub(r"(?m)^\t+", "", body)
            quoted = QUOTED in redirect.target
            redirect.target = (body,) if quoted else tuple(_Lexer(body, self)._quoted(""))

    def _word(self) -> Word:
        parts: list[Part] = []
        if match := self._take(_TILDE):
            name = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(match[2], "~")
            parts += [match[1] or "", Variable(name, quoted=True)]
        while self.at < len(self.text):
            if self._take(_EXTENDED_GLOB):
                parts.append(STAR)  # matches at least what the pattern does
            elif match := self._take(_PLAIN):
                parts.append(match[0].translate(MARK))
            elif self._take_text("<(") or self._take_text(">("):
                parts += ["/dev/fd/", Computed((self._substitution(quoted=True),))]
            elif self.text[self.at] in "'\"\\$`":
                parts += self._special()
            else:
                break
        return tuple(parts)

    def _special(self) -> list[Part]:
        """The quotation, escape or expansion that starts here, outside double quotes."""
        if self._take_text("'"):
            start, end = self.at, self.text.find("'", self.at)
            self.root.broken |= end < 0
            self.at = max(start, end + 1)
            return [QUOTED, self.text[start : max(start, end)]]
        if self._take_text('"') or self._take_text('$"'):
            return [QUOTED, *self._quoted('"')]
        if self._take_text("\\"):
            character = self.text[self.at : self.at + 1]
            self.at += 1
            return [""] if character == "\n" else [QUOTED, character]
        if self.text.startswith("$'", self.at) and (match := self._take(_ANSI)):
            return [QUOTED, _ANSI_ESCAPE.sub(_unescape, match[1])]
        return [self._expansion(quoted=False)]

    def _quoted(self, end: str) -> list[Part]:
        """The inside of double quotes or, with no `end`, a heredoc."""
        parts: list[Part] = []
        while self.at < len(self.text):
            if match := self._take(_PLAIN_QUOTED):
                parts.append(match[0])
            elif self._take_text('"'):
                if end:
                    return parts
                parts.append('"')
            elif self._take_text("\\"):
                character = self.text[self.at : self.at + 1]
                self.at += 1
                if character != "\n":
                    parts.append(character if character in "$`\\" + end else "\\" + character)
            else:
                parts.append(self._expansion(quoted=True))
        self.root.broken |= bool(end)
        return parts

    def _expansion(self, quoted: bool) -> Part:
        if match := self._take(_VARIABLE):
            return Variable(match[1] or match[2], quoted)
        if match := self._take(_DEFAULTED):
            return Variable(match[1], quoted, default=self._computed("{", "}", 1))
        if self._take_arithmetic("$(("):
            return self._computed("(", ")", 2)
        if self._take_text("$("):
            return self._substitution(quoted)
        if self._take_text("${"):
            return self._computed("{", "}", 1)
        if self._take_text("$"):
            return "$"
        if self.depth < MAX_DEPTH and (match := self._take(_BACKTICKS)):
            code = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", match[1])
            return Substitution(_Lexer(code, self).script(), quoted)
        self.root.broken = True
        self.at += 1
        return UNTOLD

    def _substitution(self, quoted: bool) -> Part:
        if self.depth >= MAX_DEPTH:
            self.root.broken = True
            return UNTOLD
        # A heredoc that was opened earlier on this line begins after the substitution has ended.
        waiting, self.heredocs = self.heredocs, []
        self.depth += 1
        body = self.script(nested=True)
        self.depth -= 1
        self.heredocs = waiting + self.heredocs if self.heredocs else waiting
        return Substitution(body, quoted)

    def _computed(self, opener: str, closer: str, unclosed: int) -> Computed:
        parts: list[Part] = []
        self.depth += 1
        while unclosed and self.at < len(self.text) and self.depth <= MAX_DEPTH:
            character = self.text[self.at]
            if character in "(){}":
                unclosed += (character == opener) - (character == closer)
                self.at += 1
            elif not self._take(_PLAIN_INSIDE):
                parts += self._special()
        self.depth -= 1
        self.root.broken |= unclosed > 0
        return Computed(tuple(parts))


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, UNTOLD)
