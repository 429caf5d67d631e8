"""The table of programs: which arguments each writes or runs, and its class of command.

`docs/shell.md` explains every key and value.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import attrs

CHOICES = {
    "writes": "none all first second rest last paths file",
    "action": "write create remove copy sync move link",
    "runs": "none command shell code eval line first xargs xargs0 find sed "
    "cd pushd popd assign read forget exit",
    "prints": "operands lines stdin cwd top file name written basename dirname",
    "options": "flag value setting writes file target chdir backup script code command replace",
}


def _check_choice(_: object, field: attrs.Attribute[Any], value: Any) -> None:
    choices = CHOICES[field.name].split()
    for word in value.values() if isinstance(value, Mapping) else [value]:
        if word is not None and word not in choices:
            raise ValueError(f"{field.name}: {word!r} is not one of {', '.join(choices)}")


def _check_conditions(_: object, __: object, when: Mapping[str, object]) -> None:
    for condition in when:
        if match := re.fullmatch("(?:first)?/(.*)/", condition):
            try:
                re.compile(match[1])
            except re.error as error:
                raise ValueError(f"when: {condition} is no regular expression: {error}") from None
        elif not re.fullmatch(r"[0-9]+\+|paths|-\S+( \S+)*", condition):
            raise ValueError(
                f"when: {condition!r} is not options, a count like 2+, a /regex/ or `paths`"
            )


@attrs.frozen
class Program:
    """A program, a subcommand, or what changes in one under a condition. None means unset."""

    CHOICES: ClassVar = CHOICES

    like: str | None = None
    kind: str | None = None
    writes: str | None = attrs.field(default=None, validator=_check_choice)
    action: str | None = attrs.field(default=None, validator=_check_choice)
    recursive: bool | None = None
    into_directory: bool | None = None
    file: str | None = None
    runs: str | None = attrs.field(default=None, validator=_check_choice)
    skip: int | None = None
    prints: str | None = attrs.field(default=None, validator=_check_choice)
    dashless: bool | None = None
    options: Mapping[str, str] = attrs.field(factory=dict, validator=_check_choice)
    when: Mapping[str, Program] = attrs.field(factory=dict, validator=_check_conditions)
    subcommands: Mapping[str, Program] = attrs.field(factory=dict)

    @cached_property
    def roles(self) -> Mapping[str, str]:
        """`options`, with one key for each spelling."""
        return {name: role for names, role in self.options.items() for name in names.split()}

    @cached_property
    def spellings(self) -> frozenset[str]:
        """The options that this entry names, with a role or in a condition."""
        named = [name for condition in self.when for name in condition.split()]
        return frozenset(self.roles).union(
            named, *(inner.spellings for inner in self.when.values())
        )

    @cached_property
    def signs(self) -> str:
        """What an option starts with. A shell also takes `+x`."""
        return "-+" if any(name.startswith("+") for name in self.roles) else "-"

    def subcommand(self, name: str) -> Program | None:
        """The entry for a subcommand, on top of the entry `*` that all of them share."""
        own, shared = self.subcommands.get(name), self.subcommands.get("*")
        if not (own and shared):
            return own
        if name not in self._merged:
            self._merged[name] = shared.updated(own)
        merged: Program = self._merged[name]
        return merged

    @cached_property
    def _merged(self) -> dict[str, Any]:
        return {}

    def updated(self, other: Program) -> Program:
        """This entry with whatever `other` sets."""
        changes: dict[str, Any] = {}
        for name, value in attrs.asdict(other, recurse=False).items():
            if isinstance(value, Mapping):
                changes[name] = {**getattr(self, name), **value}
            elif value is not None:
                changes[name] = value
        return attrs.evolve(self, **changes)

    def entries(self) -> Iterator[Program]:
        """This entry and all those inside it."""
        yield self
        for inner in (*self.when.values(), *self.subcommands.values()):
            yield from inner.entries()


attrs.resolve_types(Program)


@attrs.frozen
class Shell:
    """The table, and the names of the classes that the analysis itself needs."""

    unknown: str = "other"
    opaque: str = "inline_code"
    harmless: str = "read_only"
    moving: str | None = None  # the class that fires triggers
    history: str = "git_rewrite"
    beside_history: tuple[str, ...] = ()  # these change no file, so nothing is checked afterwards
    in_repository: tuple[str, ...] = ()  # in another repository, these classes are `unknown`
    help: tuple[str, ...] = ()  # given nothing but one of these, a program is harmless
    settings: tuple[str, ...] = ()  # variables that act like an option whose role is `setting`
    caches: tuple[str, ...] = ()  # globs for the names of what any command may remove
    programs: Mapping[str, Program] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        for name, program in self.programs.items():
            if any(entry.like for entry in program.entries() if entry is not program):
                raise ValueError(f"{name}: only a whole program can be `like` another")
            if program.like is not None:
                model = self.programs.get(program.like)
                if model is None or model.like is not None:
                    raise ValueError(f"{name}: like = {program.like!r} must name a full entry")

    def program(self, name: str) -> Program | None:
        """The entry for a program, with `like` followed."""
        program = self.programs.get(name)
        if program is None or program.like is None:
            return program
        return self.programs[program.like].updated(program)

    @cached_property
    def variables(self) -> Mapping[str, Program]:
        """The entries named `$NAME`, by the variable's name."""
        entries = ((name[1:], self.program(name)) for name in self.programs if name.startswith("$"))
        return {name: program for name, program in entries if program}

    def classes(self) -> frozenset[str]:
        """Every class that a command can have."""
        kinds = {e.kind for program in self.programs.values() for e in program.entries() if e.kind}
        return frozenset({self.unknown, self.opaque, self.harmless, self.history, *kinds})
