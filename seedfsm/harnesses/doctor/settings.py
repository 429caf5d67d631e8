"""The ways in which each harness drops hooks that are rightly wired, mostly without a word."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from seedfsm.audit import Concern, audit
from seedfsm.audit.node import TYPE_NAMES
from seedfsm.coding import process
from seedfsm.coding.settings import ill_typed
from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.claude_code import too_old
from seedfsm.harnesses.command import SERVER
from seedfsm.harnesses.doctor.checks import Diagnosis, ok, problem, warning
from seedfsm.harnesses.doctor.start import Start, at, read
from seedfsm.harnesses.harness import Harness, Json

_VERSION_WAIT = 30  # seconds


def examine(
    harness: Harness, site: Site, directory: Path, environ: Mapping[str, str]
) -> list[Diagnosis]:
    start = Start(harness, site, directory, environ)
    ways = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    checks = list(ways[harness.name](start))
    if site.root != site.top:
        message = f"Started above {site.root}, the agent loads no hooks."
        checks.append(warning("start", message, f"Start it in {site.root}."))
    return checks or [ok("settings", "nothing turns the hooks off")]


def _claude_code(start: Start) -> Iterator[Diagnosis]:
    managed = start.claude_managed()
    yield from _switched(start.claude_files(), {"disableAllHooks": True})
    yield from _switched(managed, {"allowManagedHooksOnly": True})
    # A handler that is ill-typed costs only itself.
    yield from _ill_typed(start.wired, spared=re.compile(r": hooks\.\w+\["))
    for key, kind in ill_typed(".claude/", read(start.wired)).items():
        message = f"{start.wired}: {key} should be {TYPE_NAMES[kind]}, or the file is dropped."
        yield problem("settings", message, "Mend that value.")
    if program := shutil.which("claude", path=start.path):
        said = process.run([program, "--version"], Path("/"), start.environ, _VERSION_WAIT).output
        if message := too_old(said):
            yield problem("version", message, "Update Claude Code.")
    for path in dict.fromkeys(start.claude_files()):
        yield from _listed(path, "disabledMcpjsonServers")
    for variable in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        if start.environ.get(variable, "").lower() in ("1", "true"):
            yield problem("disabled", f"{variable} is set, which skips hooks.", "Unset it.")
    if start.directory != start.site.root:
        message = "Started in a subdirectory, Claude Code leaves out the root's settings.json."
        yield warning("start", message, f"Start it in {start.site.root}.")


def _codex(start: Start) -> Iterator[Diagnosis]:
    user = start.codex_user()
    off = {"features.hooks": False, "features.codex_hooks": False, "allow_managed_hooks_only": True}
    yield from _switched(start.codex_files(), off)
    site, wired = start.site, start.wired
    if site.git_directory != site.common_directory:
        main = site.common_directory.parent / site.root.relative_to(site.top)
        wired = main / wired.relative_to(site.root)
        if not any(wiring.handlers(read(wired))):
            message = f"In a linked worktree Codex reads {wired}, which lacks the hooks."
            yield problem("worktree", message, f"Run `seedfsm init --harness codex` in {main} too.")
    yield from _ill_typed(wired)
    for key in sorted(read(wired).keys() - {"hooks", "description"}):
        message = f"{wired} has the unknown key {key!r}, so Codex drops the whole file."
        yield problem("settings", message, "Remove it.")

    repair = f"Start `codex` in {start.site.root}; trust the folder, then the hooks (/hooks)."
    if not user.exists():
        yield warning(
            "trust", "Codex has not run yet. It skips hooks until you trust them.", repair
        )
        return
    config = read(user)
    folders = (site.root, site.top, site.common_directory.parent)
    levels = [at(config, "projects", str(folder), "trust_level") for folder in folders]
    if next(filter(None, levels), None) != "trusted":
        yield problem("trust", "Codex does not trust this folder, so it loads no hooks.", repair)
    elif skipped := list(_untrusted(wired, at(config, "hooks", "state"))):
        message = f"Codex skips the hook for {', '.join(skipped)}: new, changed or turned off."
        yield problem("trust", message, repair)


def _untrusted(path: Path, states: object) -> Iterator[str]:
    """Codex files its trust under a hook's position, with a digest of its definition."""
    settings = read(path)
    for event, matcher, handler in wiring.handlers(settings):
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
        group, index = next(
            (number, group["hooks"].index(handler))
            for number, group in enumerate(settings["hooks"][event])
            if isinstance(at(group, "hooks"), list) and handler in group["hooks"]
        )
        defined = {"event_name": name, "hooks": [{"async": False} | handler]}
        defined |= {"matcher": matcher} if matcher else {}
        text = json.dumps(defined, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
        state = at(states, f"{path}:{name}:{group}:{index}")
        if at(state, "trusted_hash") != digest or at(state, "enabled") is False:
            yield event


def _gemini(start: Start) -> Iterator[Diagnosis]:
    environ, home = start.environ, start.gemini_home()
    outer = [path for path in start.gemini_files() if path != start.wired]
    yield from _switched(start.gemini_files(), {"hooksConfig.enabled": False})
    for path in start.gemini_files():
        yield from _listed(path, "hooksConfig.disabled")
        yield from _listed(path, "mcp.excluded")

    variable = environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    rules = read(
        Path(environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / "trustedFolders.json")
    )
    level = _folder_trust(rules, start.site.root)
    asks = all(at(read(path), "security", "folderTrust", "enabled") is not False for path in outer)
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


def _switched(paths: Iterable[Path], switches: Mapping[str, bool]) -> Iterator[Diagnosis]:
    for path in dict.fromkeys(paths):
        for key, off in switches.items():
            value = at(read(path), *key.split("."))
            if value is not None and bool(value) is off:
                message = f"{key} in {path} turns the hooks off."
                yield problem("disabled", message, "Remove that setting.")


def _listed(path: Path, key: str) -> Iterator[Diagnosis]:
    names = at(read(path), *key.split("."))
    if isinstance(names, list) and SERVER in names:
        yield problem("disabled", f"{path} lists seedfsm in {key}.", "Remove it.")


def _ill_typed(path: Path, spared: re.Pattern[str] | None = None) -> Iterator[Diagnosis]:
    try:
        findings = audit(path).warnings
    except InputError:
        return  # the check of the wiring says so
    for finding in findings:
        is_spared = spared and spared.search(finding.source)
        if finding.concern is Concern.MALFORMED and "drop" in finding.message and not is_spared:
            yield problem("settings", f"{finding.source} {finding.message}.", "Mend that value.")
