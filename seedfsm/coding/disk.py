"""What the core may ask about files. The caller answers, so the core itself does no I/O."""

import posixpath
from collections.abc import Iterable

MAX_PATH = 4096  # characters


class Disk:
    """A disk with nothing on it. `RealDisk` looks at the real one.

    Every path, given or returned, is absolute.
    """

    def resolve(self, path: str) -> str:
        """The path with `..` and symbolic links followed."""
        return posixpath.normpath(path)

    def exists(self, path: str) -> bool:
        return False

    def is_directory(self, path: str) -> bool:
        return False

    def glob(self, pattern: str) -> Iterable[str]:
        """What a shell would expand `pattern` to."""
        return ()

    def files_under(self, directory: str) -> Iterable[str]:
        """The files in a directory, at any depth. Of a huge one: a sample, and all guarded."""
        return ()

    def text(self, path: str) -> str:
        """A file's text, or "" if there is no such file."""
        return ""
