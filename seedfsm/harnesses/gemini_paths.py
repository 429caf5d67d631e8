"""Where a path given to one of Gemini's file tools leads. Gemini corrects it after the hook."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from seedfsm.coding.git import Git
from seedfsm.core.text import listing
from seedfsm.errors import InputError

_DECODINGS = 3  # the most that one call goes through


def named(path: str, cwd: str) -> str:
    """The absolute path. `..` is taken by name, before any link, and `~` means nothing."""
    return os.path.normpath(os.path.join(cwd, _without_at(path, cwd)))


def found(path: str, cwd: str, environ: Mapping[str, str]) -> str:
    """What `replace` edits: failing the file that is named, the one whose path ends like it."""
    direct, ending = named(path, cwd), _without_at(path, cwd)
    if os.path.isabs(ending) or any(map(os.path.exists, spellings(direct))):
        return direct
    files = Git(Path(cwd), environ).named([f"**/{glob.escape(os.path.basename(direct))}"])
    paths = sorted({os.path.join(cwd, file) for file in files})
    matches = [each for each in paths if each.endswith(ending) and os.path.isfile(each)]
    if len(matches) > 1:
        raise InputError(f"{path!r:.80} could mean {listing(matches)}; give the whole path")
    return matches[0] if matches else direct


def spellings(path: str) -> list[str]:
    """The path, and what it becomes each time that Gemini decodes `%xx` in it."""
    paths = [path]
    for _ in range(_DECODINGS):
        paths.append(os.path.normpath(unquote(paths[-1])))
    return list(dict.fromkeys(paths))


def _without_at(path: str, cwd: str) -> str:
    """Models copy the `@` by which a user mentions a file. It stays if a name really has it."""
    path = path.replace("\0", "")
    bare = path[1:].lstrip("/\\")
    if not path.startswith("@") or not bare or os.path.exists(os.path.join(cwd, path)):
        return path
    first = path.replace("\\", "/").partition("/")[0]
    return path if first != "@" and os.path.exists(os.path.join(cwd, first)) else bare
