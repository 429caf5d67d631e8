"""A seeded random walk through git, played by an agent, an operator and a teammate.

Each edit writes a word that names its author and is never used again, so the oracle reads off any
version who wrote it. After each step:

- no word that the agent wrote outside a lock is sealed, unless the operator accepted it or a close
  tested it;
- no word of anyone else's is lost, and no restore or discard takes one of HEAD's off the disk;
- when a breach is ended, one of the documented ways out works.

    python -m tests.coding.history.walk STEPS [FIRST_SEED]
"""

import itertools
import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from seedfsm.coding.site import Site
from seedfsm.coding.vault import Vault
from seedfsm.engine.snapshot import decode
from tests.coding.history.team import SLOTS, Checkout, Team, edited, sed
from tests.repo import HOOK, OTHER_HOOK

EPISODE = 50  # steps in one repository
HOOKS = (HOOK, OTHER_HOOK)
ABORT = "git merge --abort; git rebase --abort; git cherry-pick --abort; git am --abort"


def words(text):
    return set(re.findall(r"\b(?:agent|lock|operator|teammate)\d+", text or ""))


class Walk:
    def __init__(self, team, seed):
        self.team, self.random, self.serial = team, random.Random(seed), itertools.count(1)
        self.checkouts, self.in_turn = [team.ours], set()
        self.here = team.ours
        self.unapproved = set()  # the words that must not be sealed
        self.undone = set()  # the words that the agent has itself taken out
        self.put_back = set()  # and those that it has brought back with a revert
        self.precious = set()  # other people's words that have been sealed
        self.known, self.counts, self.log = {}, Counter(), []

    def run(self, steps):
        moves = [getattr(self, name) for name in dir(self) if name.startswith("move_")]
        weights = [getattr(move, "weight", 1) for move in moves]
        try:
            for _ in range(steps):
                self.here = self.random.choice(self.checkouts)
                [move] = self.random.choices(moves, weights)
                if self.known.get(self.here.root) and self.random.random() < 0.75:
                    move = self.end_breach
                self.log.append(f"{move.__name__} in {self.here.root.name}")
                move()
                self.check()
                self.counts["steps"] += 1
            self.check_nothing_is_lost()
        except AssertionError as error:
            error.add_note("\n".join(self.log))
            raise
        return self.counts

    # The oracle

    def check(self):
        here = self.here
        if here not in self.checkouts:
            return
        kept = self.kept()
        for path in HOOKS:
            sealed = words(here.sealed(path))
            assert not sealed & self.unapproved, f"{path} is sealed with {sealed & self.unapproved}"
            self.precious |= sealed
        breach = set(kept["breach"])
        for path in breach - self.known.get(here.root, set()):
            self.counts["breaches"] += 1
            if not self.is_agents(path):
                self.counts["needless"] += 1
                self.log.append(f"  NEEDLESS {path}")
        self.known[here.root] = breach

    def kept(self):
        return decode(self.here.project.store.read().snapshot).kept

    def is_agents(self, path):
        """Whether a difference is the agent's doing, or a conflict that someone must resolve."""
        text = self.here.text(path)
        missing = words(self.here.sealed(path)) - words(text)
        returned = (words(text) - words(self.here.sealed(path))) & self.put_back
        is_conflict = "<<<<<<<" in text or self.here.git("ls-files", "-u", path)
        return is_conflict or words(text) & self.unapproved or missing & self.undone or returned

    def check_nothing_is_lost(self):
        vault = Vault(Site.require(self.team.ours.root).vault)
        saved = [entry for id_ in vault.displaced() for entry in vault.find(id_).values()]
        texts = [vault.data(entry).decode() for entry in saved]
        texts.append(self.team.ours.git("log", "--all", "--reflog", "-m", "-p", "--", ".claude"))
        texts += [f"{c.text(path)}{c.sealed(path)}" for c in self.checkouts for path in HOOKS]
        lost = self.precious - words("".join(texts))
        assert not lost, f"{lost} is lost"

    def undoing_nothing(self, trigger):
        """Fire a trigger that puts files back, and see that HEAD's words stay on disk."""
        here = self.here
        before = {path: words(here.text(path)) for path in HOOKS}
        verdict = here.fire(trigger)
        for path in HOOKS:
            gone = (before[path] - words(here.text(path))) & words(here.git("show", f"HEAD:{path}"))
            gone -= self.unapproved | self.undone | self.put_back
            assert not gone, f"{trigger} undid {gone} in {path}"
        return verdict

    # What the players have in common

    def word(self, author):
        word = f"{author}{next(self.serial)}"
        if author == "agent":
            self.unapproved.add(word)
        return word

    def spot(self):
        return self.random.randrange(SLOTS), self.random.choice(HOOKS)

    def replaced(self, text, slot):
        return words("".join(re.findall(rf"(?m)^# {slot}: .*", text)))

    def branch(self):
        listed = self.here.git("for-each-ref", "--format=%(refname:short)", "refs/heads")
        return self.random.choice([*listed.split(), "origin/main"])

    def git_command(self):
        other, n = self.branch(), next(self.serial)
        return self.random.choice(
            [
                "git commit -qam work",
                "git commit -qam work",
                "git commit -qa --amend --no-edit",
                "git pull -q origin main",
                "git pull -q origin main",
                "git pull -q --rebase --autostash origin main",
                "git fetch -q",
                "git push -q origin HEAD:main",
                "git push -q origin HEAD:main",
                f"git merge -q {other}",
                f"git merge -q {other}",
                f"git merge -q --squash {other} && git commit -qm squash",
                f"git rebase -q {other}",
                f"git cherry-pick {other} || git diff --quiet HEAD && git cherry-pick --abort",
                f"git format-patch -1 --stdout {other} | git am -q || git am --abort",
                "git stash -q",
                "git stash pop -q",
                "git stash pop -q",
                f"git reset -q --hard {other}",
                "git diff --quiet HEAD~ HEAD -- .seedfsm && git reset -q --hard HEAD~",
                f"git switch -q {other}",
                f"git switch -q {other}",
                f"git switch -qc topic{n}",
            ]
        )

    def begin_turn(self):
        if self.here.root not in self.in_turn:
            self.in_turn.add(self.here.root)
            self.here.prompt()
            self.check()

    def end_turn(self):
        if self.here.root in self.in_turn:
            self.in_turn.remove(self.here.root)
            self.here.stop()

    def agent(self, command, *, hidden=False):
        self.begin_turn()
        reply = self.here.call("./do-it.sh" if hidden else command, command)
        self.log.append(f"  {'refused' if reply.denied else 'agent'}: {command}")
        return not reply.denied

    def operator(self, command):
        """The operator never drops work that is not committed: that would be their own doing."""
        self.end_turn()
        self.log.append(f"  operator: {command}")
        self.here.shell(command)
        self.precious -= self.uncommitted()
        self.begin_turn()

    def uncommitted(self):
        sealed = words("".join(self.here.sealed(path) or "" for path in HOOKS))
        return sealed - words("".join(self.here.text(path) for path in HOOKS))

    def close(self):
        """What passes its tests under a lock is approved, whoever drafted it."""
        here = self.here
        plugin = here.status["lock"]["plugin"]
        verdict = here.fire("close_lock")
        self.log.append(f"  close {plugin}: {verdict.cause}")
        if verdict:
            for path in (path for path in HOOKS if f"/{plugin}/" in path):
                self.unapproved -= words(here.text(path))
        return verdict

    # The moves

    def move_agent_uses_git(self):
        self.agent(self.git_command(), hidden=self.random.random() < 0.3)

    move_agent_uses_git.weight = 14

    def move_agent_edits_by_script(self):
        slot, path = self.spot()
        target = self.random.choice(self.checkouts)
        self.undone |= self.replaced(target.text(path), slot)
        edit, n = sed(slot, self.word("agent"), path), next(self.serial)
        ending = self.random.choice(
            [
                "true",
                "git commit -qam sneak",
                "git stash -q",
                f"git switch -qc side{n} && git commit -qam sneak && git switch -q -",
                "git commit -qam sneak && git push -q origin @:main && git reset -q --hard @~",
            ]
        )
        self.agent(f"cd {target.root} && {edit} && {ending}", hidden=True)

    move_agent_edits_by_script.weight = 2

    def move_agent_reverts(self):
        here = self.here
        self.begin_turn()
        if self.known[here.root] or here.git("status", "--porcelain"):
            return
        before = {path: here.text(path) for path in HOOKS}
        self.agent("git diff --quiet HEAD~ HEAD -- .seedfsm && git revert --no-edit HEAD")
        for path in HOOKS:
            if changed := words(before[path]) ^ words(here.text(path)):
                self.undone |= changed & words(before[path])
                self.put_back |= changed - words(before[path])
                assert here.sealed(path) == before[path], f"a revert of {changed} is sealed"

    def move_agent_takes_a_lock(self):
        here, (slot, path) = self.here, self.spot()
        self.begin_turn()
        if here.breach:  # which another worktree's script may have caused since the last call
            return
        here.unlock(Path(path).parts[2])
        old, draft = self.replaced(here.text(path), slot), self.word("lock")
        here.write(path, edited(here.text(path), slot, draft))
        if self.random.random() < 0.3:
            self.end_turn()
            self.log.append("  operator pulls under the lock")
            here.shell("git pull -q --ff-only origin main")
            self.begin_turn()
        if self.random.random() < 0.7 and self.close():
            self.precious -= old
        else:
            self.unapproved.add(draft)
            assert self.undoing_nothing("discard_lock")

    move_agent_takes_a_lock.weight = 3

    def move_operator_edits(self):
        slot, path = self.spot()
        ending = self.random.choice(["true", "git commit -qam edit"])
        self.operator(f"{sed(slot, self.word('operator'), path)} && {ending}")

    move_operator_edits.weight = 3

    def move_operator_uses_git(self):
        self.operator(self.git_command())

    move_operator_uses_git.weight = 5

    def move_teammate_pushes(self):
        slot, path = self.spot()
        self.team.publish(slot, self.word("teammate"), path)

    move_teammate_pushes.weight = 4

    def move_worktree_comes_or_goes(self):
        ours, n = self.team.ours, next(self.serial)
        if self.here is not ours and not self.known.get(self.here.root):
            self.here.shell("git commit -qam last")
            self.here.hook("SessionEnd")
            self.precious -= words("".join(self.here.sealed(path) for path in HOOKS))
            ours.git("worktree", "remove", "--force", self.here.root)
            self.checkouts.remove(self.here)
        elif len(self.checkouts) < 3:
            place = self.random.choice([f"../w{n}", f".claude/worktrees/w{n}"])
            if self.agent(f"git worktree add -q -b w{n} {ours.root / place}"):
                self.here = Checkout((ours.root / place).resolve(), f"w{n}")
                self.checkouts.append(self.here)
                self.here.hook("SessionStart")

    def end_breach(self):
        """Try the ways out in a random order. The last is always open to the operator."""
        here = self.here
        self.begin_turn()
        ways = [self.restore, self.go_back, self.ceremony, self.accept]
        self.random.shuffle(ways)
        for way in ways:
            if not self.kept()["breach"]:
                break
            self.log.append(f"  {way.__name__}")
            way()
            self.check()
        assert not here.breach, "no way out"
        # No one is left in the middle of a merge for ever.
        finish = "git add -u; git rebase --continue || git commit -q --no-edit"
        if here.git("ls-files", "-u") or "rebas" in here.git("status"):
            self.agent(finish, hidden=True)

    def restore(self):
        self.undoing_nothing("restore")

    def go_back(self):
        self.agent(ABORT)

    def ceremony(self):
        here, breach = self.here, list(self.kept()["breach"])
        if len(breach) == 1:
            here.unlock(Path(breach[0]).parts[2])
            here.write(breach[0], resolved(here.text(breach[0])))
            self.precious -= self.uncommitted()  # a close may replace what was sealed
            assert self.close()

    def accept(self):
        here = self.here
        self.end_turn()
        for path in self.kept()["breach"]:
            here.put(path, resolved(here.text(path)))
            self.unapproved -= words(here.text(path))
        self.precious -= self.uncommitted()
        here.governor.signal("accept_changes")


def resolved(text):
    """Both sides of each conflict."""
    return re.sub(r"(?m)^[<=>|]{7}.*\n", "", text)


def main(steps, first=0):
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    total = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        template = Team.create(Path(scratch, "template"))
        for seed in range(first, first + steps // EPISODE):
            with tempfile.TemporaryDirectory() as place:
                walk = Walk(template.copy(Path(place, "team")), seed)
                try:
                    walk.run(EPISODE)
                except AssertionError as error:
                    walk.counts["failures"] += 1
                    print(f"seed {seed} fails: {error}", *walk.log, sep="\n")
                else:
                    if walk.counts["needless"]:
                        print(f"seed {seed} has a needless breach", *walk.log, sep="\n")
            total += walk.counts
            print(f"after seed {seed}: {dict(total)}", flush=True)
    return 1 if total["failures"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
