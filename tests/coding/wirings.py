"""Small projects with the shapes that real ones have."""

import json

from tests.repo import Repo

SCRIPT = "#!/bin/sh\necho ok\n"
SKILL = ".claude/skills/deploy/SKILL.md"
PROSE = "---\nname: deploy\ndescription: Use when: shipping\n---\nShip it.\n"
HOOKED = PROSE.replace("---\nShip", "hooks:\n  Stop:\n    - hooks: [{command: ./x.sh}]\n---\nShip")


def hooks(*commands, **more):
    handlers = [{"type": "command", "command": each} for each in commands]
    return json.dumps({"hooks": {"PreToolUse": [{"hooks": handlers}]}, **more})


class Bare(Repo):
    def populate(self):
        self.put("src/a.py", "x = 1\n")


def project(tmp_path, files, links=()):
    """An ungoverned repository in which these files and links are committed."""
    repo = Bare.create(tmp_path / "project", commit=False)
    for path, text in files.items():
        repo.put(path, text)
    for link, target in dict(links).items():
        (repo.root / link).parent.mkdir(parents=True, exist_ok=True)
        (repo.root / link).symlink_to(target)
    repo.commit("Begin")
    return repo


def governed(tmp_path, files, links=(), spec="gate"):
    repo = project(tmp_path, files, links).init(spec)
    repo.commit("Add the rules")
    return repo
