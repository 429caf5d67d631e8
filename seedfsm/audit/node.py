"""A JSON value that knows where it came from. Reading it as the wrong type is a finding."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from attrs import evolve, frozen

from seedfsm.audit.model import Audit, Concern, Hazard, Mechanism, Posture

ABSENT = object()  # Not None: the client rejects a null where it accepts a missing key.
TYPE_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "a number",
    float: "a number",
    type(None): "null",
}


@frozen
class Node:
    audit: Audit
    file: str
    value: Any = ABSENT
    key: str = ""

    @property
    def present(self) -> bool:
        return self.value is not ABSENT

    @property
    def source(self) -> str:
        return f"{self.file}: {self.key}" if self.key else self.file

    def __getitem__(self, name: str) -> Node:
        value = self._as(dict, {}).get(name, ABSENT)
        return evolve(self, value=value, key=f"{self.key}.{name}" if self.key else name)

    def members(self) -> dict[str, Node]:
        return {name: self[name] for name in self._as(dict, {})}

    def elements(self) -> list[Node]:
        return [
            evolve(self, value=value, key=f"{self.key}[{index}]")
            for index, value in enumerate(self._as(list, []))
        ]

    def text(self) -> str:
        return str(self._as(str, ""))

    def flag(self, default: bool = False) -> bool:
        return bool(self._as(bool, default))

    def number(self) -> float | None:
        number: float | None = self._as(float if type(self.value) is float else int, None)
        return number

    def is_object(self) -> bool:
        return self._as(dict, None) is not None

    def required(self) -> Node:
        if not self.present:
            self.warn(Concern.MALFORMED, "is required")
        return self

    def command_line(self) -> str:
        """This object's `command`, with its `args` if it has any."""
        command = self["command"].required().text()
        if not self["args"].present:
            return command
        return shlex.join([command, *(argument.text() for argument in self["args"].elements())])

    def finding(self, concern: Concern, message: str) -> Hazard:
        return Hazard(concern, self.source, message)

    def warn(self, concern: Concern, message: str) -> None:
        finding = self.finding(concern, message)
        # A mistyped object is met once for each key that is read from it.
        if finding not in self.audit.warnings[-10:]:
            self.audit.warnings.append(finding)

    def declare(
        self, posture: Posture, kind: str, name: str, action: str, warnings: Iterable[Hazard] = ()
    ) -> None:
        mechanism = Mechanism(posture, kind, name, action, self.source, tuple(warnings))
        self.audit.mechanisms.append(mechanism)

    def _as(self, expected: type, default: object) -> Any:
        if type(self.value) is expected:
            return self.value
        if self.present:
            found = TYPE_NAMES[type(self.value)]
            if isinstance(self.value, str):
                found = json.dumps(self.value)
            problem = f"should be {TYPE_NAMES[expected]}, not {found}"
            self.warn(Concern.MALFORMED, f"{problem}; the client may drop the whole file")
        return default
