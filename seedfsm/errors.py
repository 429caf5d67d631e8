"""The errors that seedfsm raises. A refusal is not one of them: it is an ordinary verdict."""


class SeedError(Exception):
    """Something that the caller can mend. The message names the cause."""


class InputError(SeedError):
    """An event, argument or file is malformed or past a limit."""


class StoreError(SeedError):
    """The store cannot be used. The message gives the repair."""


class WorkspaceError(SeedError):
    """The project, its git repository or its files do not allow what was asked."""
