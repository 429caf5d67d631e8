"""An agent that is about to be started, and the settings files that its harness would read."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.harness import Harness, Json

_CLAUDE_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_GEMINI_SYSTEM = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+")|//[^\n]*+|/\*.*?(?:\*/|\Z)', re.DOTALL)


@frozen
class Start:
    """Each list of files is in the order in which they override one another."""

    harness: Harness
    site: Site
    directory: Path
    environ: Mapping[str, str]

    @property
    def wired(self) -> Path:
        return wiring.wired_site(self.harness, self.site).root / self.harness.settings

    @property
    def path(self) -> str:
        return self.environ.get("PATH", os.defpath)

    def home(self, variable: str, default: str = "") -> Path:
        return Path(self.environ.get(variable) or Path(self.environ.get("HOME", "/"), default))

    def claude_managed(self) -> list[Path]:
        return [
            path
            for base in map(Path, _CLAUDE_MANAGED)
            for path in (base / "managed-settings.json", *base.glob("managed-settings.d/*.json"))
        ]

    def claude_files(self) -> list[Path]:
        user = self.home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
        shared, local = map(self._own, (self.harness.shared_settings, self.harness.settings))
        return [user, *shared, self.wired, *local, *self.claude_managed()]

    def codex_user(self) -> Path:
        return self.home("CODEX_HOME", ".codex") / "config.toml"

    def codex_files(self) -> list[Path]:
        system, *managed = (
            Path("/etc/codex", name)
            for name in ("config.toml", "managed_config.toml", "requirements.toml")
        )
        return [system, self.codex_user(), *self._own(self.harness.servers), *managed]

    def gemini_home(self) -> Path:
        return self.home("GEMINI_CLI_HOME") / ".gemini"

    def gemini_files(self) -> list[Path]:
        def system(kind: str, name: str) -> list[Path]:
            named = self.environ.get(f"GEMINI_CLI_SYSTEM_{kind}_PATH")
            return [Path(named)] if named else [Path(base, name) for base in _GEMINI_SYSTEM]

        return [
            *system("DEFAULTS", "system-defaults.json"),
            self.gemini_home() / "settings.json",
            self.wired,
            *system("SETTINGS", "settings.json"),
        ]

    def _own(self, name: str) -> list[Path]:
        return [self.site.root / name, self.directory / name]


def read(path: Path) -> Json:
    """A file that cannot be read sets nothing. Gemini's may hold comments."""
    try:
        data = path.read_bytes() if path.is_file() else b""
        is_json = path.suffix == ".json"
        return wiring.parse(path, _STRING_OR_COMMENT.sub(rb"\1", data) if is_json else data)
    except InputError, OSError:
        return {}


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
