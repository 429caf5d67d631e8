"""An operator and their agent, a teammate, and the remote that they share."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

from attrs import define

from seedfsm.coding.site import Site
from seedfsm.harnesses.hook import _project
from tests.repo import HOOK, OTHER_HOOK, Repo

SLOTS = 6
_calls = itertools.count(1)


def hook(**slots):
    """A hook that passes its test, with lines far enough apart for git to merge edits to them."""
    lines = (f"# {n}: {slots.get(f's{n}', 'empty')}\n#\n# ({n})\n#\n" for n in range(SLOTS))
    return "".join(lines) + "echo ok\n"


def edited(text, slot, word):
    return re.sub(rf"(?m)^# {slot}: .*$", f"# {slot}: {word}", text)


def sed(slot, word, path=HOOK):
    return f"sed -i.old 's/^# {slot}: .*/# {slot}: {word}/' {path} && rm {path}.old"


class Checkout(Repo):
    def shell(self, command):
        """Run a command that no hook hears of: a person's, or the inside of a script."""
        return subprocess.run(
            ["bash", "-c", command], cwd=self.root, capture_output=True, text=True
        )

    def call(self, command, really=None, response=None):
        """Run a command between its hooks. Returns the refusal, or the reply of the second."""
        call = f"team{next(_calls)}"
        if (reply := self.before("Bash", call, command=command)).denied:
            return reply
        self.shell(really or command)
        given = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call}
        return self.hook("PostToolUse", tool_response=response or {}, **given)

    def script(self, command):
        """A call whose writes the shell analysis cannot see."""
        reply = self.call("./do-it.sh", command)
        assert not reply.denied, reply.reason
        return reply

    def stop(self, tasks=()):
        return self.hook("Stop", background_tasks=list(tasks))

    def edit(self, slot, word, path=HOOK):
        self.put(path, edited(self.text(path), slot, word))

    def land(self, slot, word, path=HOOK):
        """The whole ceremony."""
        self.unlock(Path(path).parts[2])
        self.write(path, edited(self.text(path), slot, word))
        closed = self.fire("close_lock")
        assert closed, closed.reason

    @property
    def project(self):
        """The hook's own, so that the spec is not loaded again for each question."""
        return _project(Site.require(self.root))

    @property
    def governor(self):
        return self.project.governor()

    def sealed(self, path=HOOK):
        project = self.project
        entry = project.sealed()[1].get(path)
        return entry and project.vault.data(entry).decode()

    @property
    def breach(self):
        return self.status["breach"]

    def worktree(self, path, *how, session="w"):
        self.git("worktree", "add", "-q", *how, path)
        return Checkout((self.root / path).resolve(), session)


@define
class Team:
    ours: Checkout
    theirs: Checkout

    @classmethod
    def create(cls, directory, spec="gate"):
        ours = Checkout.create(directory / "ours", commit=False)
        for path in (HOOK, OTHER_HOOK):
            ours.put(path, hook())
        ours.commit("Begin")
        ours.git("tag", "before-init")
        ours.git("clone", "-q", "--bare", ".", "../origin.git")
        ours.git("remote", "add", "origin", "../origin.git")
        ours.init(spec).commit("Add the rules")
        ours.git("push", "-qu", "origin", "main")
        ours.git("clone", "-q", "../origin.git", "../theirs")
        theirs = Checkout(ours.root.parent / "theirs")
        theirs.git("remote", "set-url", "origin", "../origin.git")
        theirs.git("config", "user.name", "Teammate")
        theirs.git("config", "user.email", "teammate@example.com")
        for each in (ours, theirs):
            for setting in ("core.editor true", "maintenance.auto false", "pull.rebase false"):
                each.git("config", *setting.split())
        ours.hook("SessionStart")
        return cls(ours, theirs)

    def copy(self, directory):
        shutil.copytree(self.ours.root.parent, directory, symlinks=True)
        return Team(*(Checkout(directory.resolve() / name) for name in ("ours", "theirs")))

    def publish(self, slot, word, path=HOOK):
        """The teammate changes a hook, and pushes."""
        self.theirs.git("pull", "-q")
        self.theirs.edit(slot, word, path)
        self.theirs.commit(f"Set {slot} to {word}")
        self.theirs.git("push", "-q")
