"""Comparing a harness's settings files by what bears on enforcement."""

import json
import tomllib
from typing import Any

from seedfsm.coding.tables import SettingsFile

# Claude Code drops a whole file, hooks and all, for one value of the wrong type.
_CLAUDE_TYPES = {
    str: ("model", "outputStyle", "language", "apiKeyHelper"),
    bool: ("includeCoAuthoredBy", "alwaysThinkingEnabled", "enableAllProjectMcpServers"),
    int: ("cleanupPeriodDays",),
    list: ("enabledMcpjsonServers", "disabledMcpjsonServers"),
    dict: ("attribution", "sandbox", "statusLine"),
}


def parse_settings(name: str, data: bytes) -> dict[str, Any]:
    """Raises ValueError. An empty file holds no settings."""
    text = data.decode("utf-8-sig")
    try:
        settings = (
            tomllib.loads(text) if name.endswith(".toml") else json.loads(text.strip() or "{}")
        )
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(settings, dict):
        raise ValueError("expected an object at the top")
    return settings


def ill_typed(name: str, settings: dict[str, Any]) -> dict[str, type]:
    """Common keys that seedfsm does not read and whose type is wrong, with the right one."""
    types = _CLAUDE_TYPES if name.startswith(".claude/") else {}
    wanted = {key: kind for kind, keys in types.items() for key in keys if key in settings}
    return {key: kind for key, kind in wanted.items() if type(settings[key]) is not kind}


def enforces_the_same(name: str, keys: SettingsFile, sealed: bytes, now: bytes) -> bool:
    try:
        old, new = parse_settings(name, sealed), parse_settings(name, now)
        if ill_typed(name, new).keys() - ill_typed(name, old).keys():
            return False
        return all(_at(old, key) == _at(new, key) for key in keys.compared) and all(
            rule in _rules(new, key) for key in keys.may_grow for rule in _rules(old, key)
        )
    except ValueError:
        return False


def _at(settings: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        if not isinstance(settings, dict):
            raise ValueError(f"{dotted} is ill-typed, which makes a harness drop the whole file")
        settings = settings.get(key, {})
    return settings


def _rules(settings: Any, dotted: str) -> list[Any]:
    if not isinstance(rules := _at(settings, dotted) or [], list):
        raise ValueError(f"{dotted} is not a list")
    return rules
