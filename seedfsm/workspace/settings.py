"""Comparing a harness's settings files by what bears on enforcement."""

import json
import tomllib
from typing import Any

from seedfsm.spec.model import SettingsFile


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


def enforces_the_same(name: str, keys: SettingsFile, sealed: bytes, now: bytes) -> bool:
    try:
        old, new = parse_settings(name, sealed), parse_settings(name, now)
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
