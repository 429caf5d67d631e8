"""What a project stores beside the state of its machines."""

from collections.abc import Mapping

from attrs import field, frozen


@frozen
class Unseen:
    """A call under way that may write to a closed project without showing it."""

    session: str
    call: str | None
    since: int  # in nanoseconds, by the clock that stamps the files
    moves_tree: bool = False  # it was also allowed to move HEAD with git


@frozen
class Kept:
    """A file's version is its entry in the vault, or None if the file is absent."""

    seal: str = ""  # the vault tree of every guarded file
    # By the id of the present lock: the tests that were edited under it and then frozen again.
    frozen: Mapping[str, Mapping[str, str | None]] = field(factory=dict)
    breach: Mapping[str, str | None] = field(factory=dict)  # each file that differs, as found
    incoming: bool = False  # to restore the breach would take away someone else's commit
    refs: str | None = None  # their state at the last comparison; None before the first
    head: str = ""  # the commit at HEAD when the files last matched the seal
    last_head: str = ""  # HEAD at the last comparison, be there a breach or not
    inherited: bool = False  # the seal is another worktree's, and has yet to be compared here
    rules_away: bool = False  # HEAD is from before `init`, so the sealed spec is not on disk
    tainted: tuple[str, ...] = ()  # the versions that release 0.1.0 found in a breach or a revert
    unseen: tuple[Unseen, ...] = ()
