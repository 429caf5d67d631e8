"""The facts that follow from a path or a plugin's name."""

from seedfsm.coding.surfaces import Atlas, Location
from seedfsm.coding.tables import tables
from seedfsm.spec.terms import Value


def plugin_facts(atlas: Atlas, plugin: str | None) -> dict[str, Value]:
    facts: dict[str, Value] = {"plugin": plugin}
    for family, patterns in tables(atlas.spec).layout.families.items():
        directory = plugin and atlas.directory(plugin)
        facts[family] = bool(directory and atlas.matches(patterns, directory))
    return facts


def path_facts(atlas: Atlas, location: Location) -> dict[str, Value]:
    own: dict[str, Value] = {"file": location.path, "is_test": atlas.is_test(location)}
    return own | plugin_facts(atlas, location.plugin)
