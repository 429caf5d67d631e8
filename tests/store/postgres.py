"""A real PostgreSQL server on loopback, in a temporary directory."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.programs import need

PASSWORD = "correct-horse"


class Server:
    def __init__(self, directory, settings):
        debians = Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")
        newest = max(debians, key=lambda path: float(path.parts[-3]), default="pg_ctl")
        self._pg_ctl = need(str(newest))
        self._directory = directory
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._numbers = itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (directory / "password").write_text(PASSWORD)
        if self._user:
            for path in (directory, directory / "password"):
                shutil.chown(path, self._user)
        self._control("init", "-o", "-U seedfsm -A scram-sha-256 --pwfile password -E UTF8 -N")
        with (directory / "data/postgresql.conf").open("a") as file:
            file.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\n")
            file.write(f"unix_socket_directories = ''\n{settings}\n")

    def start(self):
        self._control("start", "-l", "log")

    def stop(self, mode="immediate"):
        """By default as in a crash: the next start recovers from the write-ahead log."""
        self._control("stop", "-m", mode)

    @contextlib.contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_url(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        url = f"postgresql://seedfsm:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        schema = f"s{next(self._numbers)}"
        sql(url, f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    def _control(self, *arguments):
        done = subprocess.run(
            [self._pg_ctl, "-D", "data", *arguments],
            cwd=self._directory,
            user=self._user,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def running(settings=""):
    # pytest's own directories are closed to the postgres user.
    with tempfile.TemporaryDirectory(prefix="seedfsm-postgres-") as directory:
        server = Server(Path(directory), settings)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def sql(url, query, *values):
    with psycopg.connect(url, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None
