"""Comparing settings files and front matter by what bears on enforcement."""

import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

lazy import yaml

from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import SettingsFile, tables

# As lenient as any harness: the block need not start on the first line, nor be closed.
_FRONT_MATTER = re.compile(r"\s*---[^\n]*\n(.*?)(?:^---|\Z)", re.DOTALL | re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(r"^(?=[\w-]+[ \t]*:(?:\s|$))", re.MULTILINE)
_MAX_FRONT_MATTER = 100_000  # characters that are parsed; a longer block is compared as text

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


def is_equivalent(atlas: Atlas, path: str, sealed: bytes, now: bytes) -> bool:
    """Whether two versions of a file differ only in what is not guarded. No file is b""."""
    if name := atlas.settings_name(path):
        return enforces_the_same(name, tables(atlas.spec).harness_settings[name], sealed, now)
    if atlas.locate(path).front_matter:
        table = tables(atlas.spec).front_matter
        old, new = (data.decode("utf-8-sig", "replace") for data in (sealed, now))
        keys = [*table.keys, *(key for key in table.limits if guarded_front_matter(old, [key]))]
        return guarded_front_matter(old, keys) == guarded_front_matter(new, keys)
    return sealed == now


def guarded_front_matter(text: str, keys: Collection[str]) -> dict[str, Any]:
    """The values of the guarded keys. What cannot be parsed and may hold one is kept as text."""
    found = _FRONT_MATTER.match(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    block = found[1] if found else ""
    # Only an escape can spell a key without showing it.
    if "\\" not in block and not any(key in block for key in keys):
        return {}
    # Harnesses accept what YAML does not, such as a colon in a description. So does this, by
    # reading each entry alone.
    entries = [block] if _mapping(block) is not None else _TOP_LEVEL_KEY.split(block)
    guarded: dict[str, Any] = {}
    for entry in entries:
        if (values := _mapping(entry)) is None:
            name, _, rest = entry.partition(":")
            is_plain = re.fullmatch(r"[\w-]+", name) and "\n" not in rest.strip()
            if entry.strip() and (name.strip() in keys or not is_plain):
                guarded[entry] = None
            continue
        for key in values.keys() & {*keys, "<<"}:
            guarded[key] = values[key]
    # A stricter harness drops the keys if the fence is out of place, or dashes come before them.
    if guarded and found:
        is_fenced = found[0].startswith("---\n") and found[0].endswith("\n---")
        cut_off = [key for key in guarded if key not in block.partition("---")[0]]
        guarded["---"] = [is_fenced, sorted(cut_off)]
    return guarded


def _mapping(text: str) -> dict[str, Any] | None:
    """Aliases are refused, since a few of them can stand for a value too large to compare."""
    try:
        if len(text) > _MAX_FRONT_MATTER or any(
            isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.BaseLoader)
        ):
            return None
        values = yaml.load(text, yaml.BaseLoader)  # which makes only text, lists and mappings
    except yaml.YAMLError, RecursionError:
        return None
    return values if isinstance(values, dict) else None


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
