"""A project that can be put back as it was, children to break it in, and what must then hold."""

import functools
import gc
import os
import pickle
import shutil
import traceback

from seedfsm.coding.install import site_for
from seedfsm.coding.project import Project
from seedfsm.coding.repair import repair
from seedfsm.engine.replay import export, replay
from tests.repo import Repo

LONG = os.environ.get("SEEDFSM_LONG_TESTS") == "1"
_project = functools.lru_cache(maxsize=4)(Project)


class Bench(Repo):
    """It keeps its project open, as a resident process does, which spares loading the spec."""

    @property
    def project(self):
        return _project(site_for(self.root))

    @property
    def governor(self):
        return self.project.governor()

    @property
    def store(self):
        return self.root / ".git/seedfsm"

    @classmethod
    def governed(cls, root):
        bench = cls.create(root)
        bench.init().commit("Add the rules")
        return bench

    def copy_to(self, root):
        settle()
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(self.root, root, symlinks=True, ignore=shutil.ignore_patterns("*.sample"))
        return Bench(root)

    def git_hook(self, name, script):
        self.put(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.root / ".git/hooks" / name).chmod(0o755)

    def files(self):
        return contents(self.root, skip=".git")

    def displaced(self):
        """The text of each file of each id that `seedfsm recover` lists."""
        vault = self.project.vault
        return {
            id_: {path: vault.data(entry).decode() for path, entry in vault.find(id_).items()}
            for id_ in vault.displaced()
        }

    def keeps(self, path, text):
        on_disk = (self.root / path).is_file() and self.text(path) == text
        return on_disk or any(files.get(path) == text for files in self.displaced().values())

    def assert_sound(self):
        assert list(replay(export(self.project.store))) == []

    def assert_healthy(self):
        """More than `assert_sound`: SQLite's own check, and every object that the vault needs."""
        self.assert_sound()
        assert repair(self.project.site, os.environ).found == []


def contents(directory, skip=None):
    found = {}
    for parent, directories, names in os.walk(directory):
        directories[:] = [name for name in directories if name != skip]
        for path in (os.path.join(parent, name) for name in names):
            with open(path, "rb") as file:
                found[os.path.relpath(path, directory)] = file.read()
    return found


def start(function):
    """Run a function in a forked child. Returns a function that waits for its result.

    That result is None if the child was killed.
    """
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            gc.disable()  # a collection would copy the whole heap
            try:
                outcome = None, function()
            except BaseException:
                outcome = traceback.format_exc(), None
            with open(writing, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writing)

    def wait():
        with open(reading, "rb") as pipe:
            data = pipe.read()
        os.waitpid(pid, 0)
        error, result = pickle.loads(data) if data else (None, None)
        assert error is None, error
        return result

    wait.pid = pid
    return wait


def in_child(function):
    return start(function)()


def settle():
    """Close this process's connections, as every fork does, so that files can be swapped."""
    in_child(lambda: None)
