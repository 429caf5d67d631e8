"""The client. Every tool call pays for what it imports, so it imports only what is built in.

The wired hook loads this file by itself, outside its package and before `site`.
"""

import _socket
import marshal
import posix
import sys

SOCKET = "resident.sock"  # in `<common git directory>/seedfsm`
SWITCH = b"SEEDFSM_RESIDENT"
PATIENCE = 3.0  # seconds
MAX_BODY = 4_000_000  # bytes; more would stay in the resident's memory
MAX_EVENT = 128_000_000  # bytes
COMMITTED = b"."  # follows the receipt, which ends in a digest
ENCODING = sys.getfilesystemencoding()
# `python` and `python3` of one directory are the same.
INSTALLATION = (sys.executable.rpartition("/")[0], sys.version, __file__, ENCODING)

# The caller's directory, where the search for its project begins, its environment, the command's
# words, and its input.
Request = tuple[str, str, dict[bytes, bytes], tuple[str, ...], bytes]
# A reply, then the length and the digest that the journal has if the reply stands.
Receipt = tuple[str, int, str]


def main(command: str, subject: str, project_variable: str = "") -> None:
    body, environ = sys.stdin.buffer.read(MAX_EVENT + 1), posix.environ
    start = environ.get(project_variable.encode(), b"").decode(ENCODING, "surrogateescape")
    request = (".", start or ".", environ, (command, subject), body)
    reply = ask(request)
    if not isinstance(reply, str):
        import site

        sys.path.pop()
        site.main()
        from seedfsm.resident.requests import hook

        reply = hook(request, reply)
    sys.stdout.write(reply)
    sys.stdout.flush()
    posix._exit(0)  # an orderly exit would take a tenth of the whole time


def ask(request: Request) -> str | Receipt | None:
    """The reply; or a receipt, if the resident may have committed; or None, if it has not."""
    cwd, start, environ, words, body = request
    if environ.get(SWITCH) == b"0" or len(body) > MAX_BODY:
        return None
    try:
        cwd, start = (posix.getcwd() if path == "." else path for path in (cwd, start))
        connection = connect(_home_of(start))
    except OSError:
        return None
    received = _exchange(connection, (INSTALLATION, (cwd, start, environ, words, body)))
    try:
        receipt: Receipt = marshal.loads(received)
    except EOFError, ValueError:
        return None
    return receipt[0] if received.endswith(COMMITTED) else receipt


def connect(home: str) -> _socket.socket:
    """A socket's name is short, so it is given from inside its directory."""
    back = posix.open(".", posix.O_RDONLY)
    try:
        posix.chdir(home)
        if not is_private(posix.stat(".")) or posix.lstat(SOCKET).st_uid != posix.geteuid():
            raise PermissionError(f"another user could have made the socket in {home}")
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(PATIENCE)
            connection.connect(SOCKET)
        except OSError:
            connection.close()
            raise
        return connection
    finally:
        posix.fchdir(back)
        posix.close(back)


def is_private(directory: posix.stat_result) -> bool:
    return directory.st_uid == posix.geteuid() and not directory.st_mode & 0o077


def peer(connection: _socket.socket) -> int:
    """The id of the process at the other end; 0 if it is in a namespace that is hidden from us."""
    if sys.platform == "linux":
        return connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED)
    return connection.getsockopt(0, 2)  # macOS: SOL_LOCAL, LOCAL_PEERPID


def _exchange(connection: _socket.socket, message: tuple[tuple[str, ...], Request]) -> bytes:
    received = b""
    try:
        try:
            connection.sendall(marshal.dumps(message))
            connection.shutdown(_socket.SHUT_WR)
            while part := connection.recv(65536):
                received += part
        except TimeoutError:
            # From here on it can send no receipt, and so commit nothing that we do not know of.
            connection.shutdown(_socket.SHUT_RDWR)
            while part := connection.recv(65536):
                received += part
            if process := peer(connection):
                posix.kill(process, 9)  # it may be holding the store
    except OSError:
        pass
    connection.close()
    return received


def _home_of(directory: str) -> str:
    """A guess that needs no imports. The resident finds the project properly, or declines."""
    while directory:
        git = f"{directory}/.git"
        if linked := _named_in(git, directory):
            git = _named_in(f"{linked}/commondir", linked) or linked
        if posix.access(f"{git}/seedfsm", posix.F_OK):
            return f"{git}/seedfsm"
        directory = directory.rpartition("/")[0]
    raise FileNotFoundError("no store")


def _named_in(file: str, base: str) -> str:
    """The directory that one of git's link files names. Empty if there is no such file."""
    try:
        with open(file, "rb", buffering=0) as link:
            target = link.read().decode(ENCODING, "surrogateescape")
    except IsADirectoryError, FileNotFoundError:
        return ""
    target = target.removeprefix("gitdir:").strip()
    return target if target.startswith("/") else f"{base}/{target}"
