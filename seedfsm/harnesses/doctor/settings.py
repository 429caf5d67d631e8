"""The ways in which each harness drops hooks that are rightly wired, mostly without a word."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from seedfsm.audit import Concern, audit
from seedfsm.audit.node import TYPE_NAMES
from seedfsm.coding.settings import ill_typed
from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.doctor.checks import Check, ok, problem, warning
from seedfsm.harnesses.harness import Harness, Json

_CLAUDE_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_GEMINI_SYSTEM = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_CODEX_SYSTEM = ("config.toml", "managed_config.toml", "requirements.toml")
_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+")|//[^\n]*+|/\*.*?(?:\*/|\Z)', re.DOTALL)


@frozen
class _Start:
    """An agent that is about to be started."""

    wired: Path
    site: Site
    directory: Path
    environ: Mapping[str, str]

    def home(self, variable: str, default: str = "") -> Path:
        return Path(self.environ.get(variable) or Path(self.environ.get("HOME", "/"), default))

    def project_files(self, *names: str) -> list[Path]:
        return [base / name for base in (self.site.root, self.directory) for name in names]


def examine(
    harness: Harness, site: Site, directory: Path, environ: Mapping[str, str]
) -> list[Check]:
    start = _Start(site.root / harness.settings, site, directory, environ)
    ways = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    checks = list(ways[harness.name](start))
    if site.root != site.top:
        message = f"Started above {site.root}, the agent loads no hooks."
        checks.append(warning("start", message, f"Start it in {site.root}."))
    return checks or [ok("settings", "nothing turns the hooks off")]


def _claude_code(start: _Start) -> Iterator[Check]:
    managed = [
        path
        for base in map(Path, _CLAUDE_MANAGED)
        for path in (base / "managed-settings.json", *base.glob("managed-settings.d/*.json"))
    ]
    own = start.project_files(".claude/settings.json", ".claude/settings.local.json")
    user = start.home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    yield from _switched([*managed, user, *own], {"disableAllHooks": True})
    yield from _switched(managed, {"allowManagedHooksOnly": True})
    # A handler that is ill-typed costs only itself.
    yield from _ill_typed(start.wired, spared=re.compile(r": hooks\.\w+\["))
    for key, kind in ill_typed(".claude/", _read(start.wired)).items():
        message = f"{start.wired}: {key} should be {TYPE_NAMES[kind]}, or the file is dropped."
        yield problem("settings", message, "Mend that value.")
    for variable in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        if start.environ.get(variable, "").lower() in ("1", "true"):
            yield problem("disabled", f"{variable} is set, which skips hooks.", "Unset it.")
    if start.directory != start.site.root:
        message = "Started in a subdirectory, Claude Code leaves out the root's settings.json."
        yield warning("start", message, f"Start it in {start.site.root}.")


def _codex(start: _Start) -> Iterator[Check]:
    user = start.home("CODEX_HOME", ".codex") / "config.toml"
    files = [*(Path("/etc/codex", name) for name in _CODEX_SYSTEM), user]
    off = {"features.hooks": False, "features.codex_hooks": False, "allow_managed_hooks_only": True}
    yield from _switched([*files, *start.project_files(".codex/config.toml")], off)
    site, wired = start.site, start.wired
    if site.git_directory != site.common_directory:
        main = site.common_directory.parent / site.root.relative_to(site.top)
        wired = main / wired.relative_to(site.root)
        if not any(wiring.handlers(_read(wired))):
            message = f"In a linked worktree Codex reads {wired}, which lacks the hooks."
            yield problem("worktree", message, f"Run `seedfsm init --harness codex` in {main} too.")
    yield from _ill_typed(wired)
    for key in sorted(_read(wired).keys() - {"hooks", "description"}):
        message = f"{wired} has the unknown key {key!r}, so Codex drops the whole file."
        yield problem("settings", message, "Remove it.")

    repair = f"Start `codex` in {start.site.root}; trust the folder, then the hooks (/hooks)."
    if not user.exists():
        yield warning(
            "trust", "Codex has not run yet. It skips hooks until you trust them.", repair
        )
        return
    config = _read(user)
    folders = (site.root, site.top, site.common_directory.parent)
    levels = [_at(config, "projects", str(folder), "trust_level") for folder in folders]
    if next(filter(None, levels), None) != "trusted":
        yield problem("trust", "Codex does not trust this folder, so it loads no hooks.", repair)
    elif skipped := list(_untrusted(wired, _at(config, "hooks", "state"))):
        message = f"Codex skips the hook for {', '.join(skipped)}: new, changed or turned off."
        yield problem("trust", message, repair)


def _untrusted(path: Path, states: object) -> Iterator[str]:
    """Codex files its trust under a hook's position, with a digest of its definition."""
    settings = _read(path)
    for event, matcher, handler in wiring.handlers(settings):
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
        group, index = next(
            (number, group["hooks"].index(handler))
            for number, group in enumerate(settings["hooks"][event])
            if isinstance(_at(group, "hooks"), list) and handler in group["hooks"]
        )
        defined = {"event_name": name, "hooks": [{"async": False} | handler]}
        defined |= {"matcher": matcher} if matcher else {}
        text = json.dumps(defined, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
        state = _at(states, f"{path}:{name}:{group}:{index}")
        if _at(state, "trusted_hash") != digest or _at(state, "enabled") is False:
            yield event


def _gemini(start: _Start) -> Iterator[Check]:
    environ, home = start.environ, start.home("GEMINI_CLI_HOME") / ".gemini"
    named = (environ.get(f"GEMINI_CLI_SYSTEM_{kind}_PATH") for kind in ("SETTINGS", "DEFAULTS"))
    names = ("settings.json", "system-defaults.json")
    system = [*map(Path, filter(None, named)), *(Path(d, n) for d in _GEMINI_SYSTEM for n in names)]
    outer = [*system, home / "settings.json"]
    yield from _switched([*outer, start.wired], {"hooksConfig.enabled": False})
    for path in (*outer, start.wired):
        disabled = _at(_read(path), "hooksConfig", "disabled")
        if isinstance(disabled, list) and "seedfsm" in disabled:
            yield problem(
                "disabled", f"{path} lists seedfsm in hooksConfig.disabled.", "Remove it."
            )

    variable = environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    rules = _read(
        Path(environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / "trustedFolders.json")
    )
    level = _folder_trust(rules, start.site.root)
    asks = all(
        _at(_read(path), "security", "folderTrust", "enabled") is not False for path in outer
    )
    repair = f"Start `gemini` in {start.site.root} and trust the folder (/permissions)."
    if variable == "false" or environ.get("GEMINI_RESTRICTED_MODE") == "true":
        repair = "Unset GEMINI_CLI_TRUST_WORKSPACE and GEMINI_RESTRICTED_MODE."
        yield problem("trust", "The environment forbids trust, so Gemini loads no hooks.", repair)
    elif variable != "true" and asks and level == "DO_NOT_TRUST":
        yield problem("trust", "Gemini distrusts this folder, so it loads no hooks.", repair)
    elif variable != "true" and asks and level is None:
        message = "Gemini has yet to trust this folder. With --skip-trust it loads no hooks."
        yield warning("trust", message, repair)
    if start.directory != start.site.root:
        message = "Started in a subdirectory such as this one, Gemini loads no hooks."
        yield warning("start", message, f"Start it in {start.site.root}.")


def _folder_trust(rules: Json, root: Path) -> Any:
    """The longest rule that covers a folder decides."""
    for path in sorted(rules, key=len, reverse=True):
        folder = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if root.is_relative_to(folder.resolve()):
            return rules[path]
    return None


def _switched(paths: Iterable[Path], switches: Mapping[str, bool]) -> Iterator[Check]:
    for path in dict.fromkeys(paths):
        for key, off in switches.items():
            value = _at(_read(path), *key.split("."))
            if value is not None and bool(value) is off:
                message = f"{key} in {path} turns the hooks off."
                yield problem("disabled", message, "Remove that setting.")


def _ill_typed(path: Path, spared: re.Pattern[str] | None = None) -> Iterator[Check]:
    try:
        findings = audit(path).warnings
    except InputError:
        return  # the check of the wiring says so
    for finding in findings:
        is_spared = spared and spared.search(finding.source)
        if finding.concern is Concern.MALFORMED and "drop" in finding.message and not is_spared:
            yield problem("settings", f"{finding.source} {finding.message}.", "Mend that value.")


def _read(path: Path) -> Json:
    """A file that cannot be read sets nothing. Gemini's may hold comments."""
    try:
        data = path.read_bytes() if path.is_file() else b""
        is_json = path.suffix == ".json"
        return wiring.parse(path, _STRING_OR_COMMENT.sub(rb"\1", data) if is_json else data)
    except InputError, OSError:
        return {}


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
