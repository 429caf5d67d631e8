"""The facts that follow from a path or a plugin's name."""

from seedfsm.coding.surfaces import Atlas, Location
from seedfsm.coding.tables import tables
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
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


def checked(spec: Spec, name: str, value: Value) -> Value:
    """The proof covers the values of a fact's type. Any other could pass a guard by accident."""
    if (declared := spec.facts.get(name)) is None:
        return value
    if declared.kind == "bool":
        fits, wanted = type(value) is bool, "True or False"
    elif declared.kind == "count":
        fits, wanted = type(value) is int and value >= 0, "a whole number from 0 up"
    elif declared.choices:
        fits = isinstance(value, str) and value in declared.choices
        wanted = " or ".join(map(repr, declared.choices))
    else:
        may_lack = declared.optional or declared.kind == "text"
        fits, wanted = isinstance(value, str) or (may_lack and value is None), "text"
    if not fits:
        raise InputError(f"the fact {name!r} must be {wanted}, not {value!r:.60}")
    return value
