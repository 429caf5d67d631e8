"""Whole specs with invariants, made up from a source of random choices."""

import tomli_w

from seedfsm.spec.problems import SpecError
from tests.spec.files import load

FACTS = {
    "ok": "bool",
    "env": ["staging", "prod"],
    "who": "name",
    "level": {"int": [1, 3]},
    "size": "count",
    "large": {"type": "bool", "from": "args.amount > 100"},
}
# `plan` and `login` supply a fact as their argument. Nothing else does unless the host is asked.
TRIGGERS = {
    "plan": ("agent", {"arg": "env"}),
    "login": ("agent", {"arg": "who"}),
    "deploy": ("agent", {}),
    "grant": ("operator", {}),
    "reset": ("system", {}),
}
CALLS = ["call.read", "call.send", "call.pay"]
TOOL_KEYS = [*CALLS, "call.outward", "result.read", "result.pay"]
VARIABLES = {
    "flag": "bool",
    "n": {"int": [0, 2]},
    "low": {"int": [-1, 1]},
    "site": FACTS["env"],
    "p": "name",
    "q": "name",
}


def some_spec(random):
    """The spec and its text. Choices that do not load are made again."""
    while True:
        author = Author(random)
        rules, invariants = author.rules(), author.invariants()
        files = {"tests/invariants.toml": tomli_w.dumps({"invariants": invariants})}
        try:
            spec = load(text := tomli_w.dumps(rules), files)
        except SpecError:
            continue
        return spec, f"{text}\n{files['tests/invariants.toml']}"


class Author:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.has_tools = self.chance(0.6)
        self.triggers = ["plan", *self.some([*TRIGGERS][1:], 1, 3)]
        self.machines = {
            name: (
                ["s0", "s1", "s2"][: self.pick([1, 2, 2, 3])],
                self.pick([[], ["flag"], ["n"], ["n"], ["low", "site"], ["p", "q"], ["p", "q"]]),
            )
            for name in ["a", "b", "c"][: self.pick([1, 2, 3, 3])]
        }
        # More than one pair of names would only make the search slow.
        for name in [name for name, (_, held) in self.machines.items() if "p" in held][1:]:
            self.machines[name] = self.machines[name][0], []
        self.events, self.guards = [], []
        self.is_loose = self.chance(0.5)  # its machines have little to do with each other

    def chance(self, share):
        return self.random.randrange(100) < share * 100

    def some(self, items, least, most):
        pool = list(items)
        count = min(len(pool), self.random.randint(least, most))
        return [pool.pop(self.random.randrange(len(pool))) for _ in range(count)]

    def of_state(self, prefix="", machine=None):
        name = machine or self.pick(list(self.machines))
        (states, held), m = self.machines[name], prefix + name
        atoms = {
            "flag": [f"{m}.flag"],
            "n": [f"{m}.n < 2", f"{m}.n == 0", f"{m}.n <= 1"],
            "low": [f"{m}.low >= 0"],
            "site": [f"{m}.site == 'prod'"],
            "p": [f"{m}.p == none", f"{m}.p == {m}.q"],
            "q": [f"({m}.p != none and {m}.q != none and {m}.p != {m}.q)"],
        }
        choices = [f"{m} == '{self.pick(states)}'", *(a for key in held for a in atoms[key])]
        return self.pick(choices)

    def of_facts(self, event):
        atoms = [
            "ok",
            "env == 'prod'",
            "env != 'prod'",
            "env == 'staging'",
            "level > 1",
            "size < 2",
        ]
        atoms += ["env != 'prod'"] * 2
        atoms += ["large"] * 3 * (event.startswith(("call", "result")))
        for name, (_, held) in self.machines.items():
            atoms += [f"who == {name}.p", f"who in [{name}.p, {name}.q]"] * 2 * ("p" in held)
        return self.pick(atoms)

    def condition(self, *makers):
        def literal():
            return "not " * self.chance(0.25) + f"({self.pick(makers)()})"

        return (
            f"{literal()} {self.pick(['and', 'or'])} {literal()}" if self.chance(0.3) else literal()
        )

    def guard(self, event, machine=None):
        own = machine if self.chance(0.95 if self.is_loose else 0.7) else None
        text = self.condition(lambda: self.of_state("", own), lambda: self.of_facts(event))
        self.guards.append((event, text))
        return text

    def row(self, name, event, sources):
        states, held = self.machines[name]
        row = {"from": sources}
        if self.chance(0.6):
            row["to"] = self.pick(states)
        if self.chance(0.45):
            row["if"] = [self.guard(event, name)]
        values = {
            "flag": ["= true", "= ok", "= false"],
            "n": ["+= 1", "+= 1", "= 0"],
            "low": ["-= 1", "= 1"],
            "site": ["= env"],
            "p": ["= who"],
            "q": ["= who", f"= {name}.p"],
        }
        if held and self.chance(0.8):
            keys = self.some(held, 1, 2)
            row["set"] = "; ".join(f"{name}.{key} {self.pick(values[key])}" for key in keys)
            if ".n += 1" in row["set"] and self.chance(0.8):
                row["if"] = [*row.get("if", ()), f"{name}.n < 2"]
        if self.chance(0.15):
            row["do"] = "note"
        return row

    def rules(self):
        machines, triggers = {}, {"agent": {}, "operator": {}, "system": {}}
        for name, (states, held) in self.machines.items():
            on = {}
            shared = [*self.triggers, *TOOL_KEYS * self.has_tools]
            own = [f"{name}_up", f"{name}_down"] if self.is_loose else []
            for event in [*own, *self.some(shared, *((0, 1) if own else (2, 4)))]:
                sources = [states] if self.chance(0.5) else [[s] for s in self.some(states, 1, 2)]
                sources += [states] * self.chance(0.04)
                on[event] = [self.row(name, event, each) for each in sources]
                if event not in TOOL_KEYS:
                    by, table = TRIGGERS.get(event, ("agent", {}))
                    triggers[by][event] = table
            if len(states) > 1 and self.chance(0.3):
                after = self.pick(["1m", "5m"])
                on[f"expire_{name}"] = [{**self.row(name, "", [states[-1]]), "after": after}]
                triggers["system"][f"expire_{name}"] = {}
            machines[name] = {"states": states, "vars": {k: VARIABLES[k] for k in held}, "on": on}
        self.events = [name for each in triggers.values() for name in each]
        large = FACTS["large"] | ({"otherwise": True} if self.chance(0.3) else {})
        rules = {
            "facts": FACTS | {"large": large},
            "effects": {"note": "words"},
            "triggers": triggers,
        }
        if self.has_tools:
            self.events += TOOL_KEYS
            rules["groups"] = {"outward": ["send", "pay"]}
            permits = {e[5:]: self.guard(e) if self.chance(0.5) else "true" for e in CALLS}
            rules["permits"] = {"call": {**permits, "other": "false"}}
            if self.chance(0.5):
                rules["approvals"] = {"boss": {"when": "event == 'call.pay' and large"}}
                self.guards.append(("call.pay", "approved.boss or not large"))
        if self.chance(0.3):
            when = (
                f"event == '{self.pick(self.events)}' and {self.of_state(self.pick(['', 'next.']))}"
            )
            first = {"first": "reset"} if "reset" in self.events and self.chance(0.6) else {}
            rules["interlocks"] = {"bar": {"when": when, **first}}
        return {**rules, "machines": machines}

    def step(self):
        """A condition that picks out some steps."""
        event = self.pick(self.events)
        if self.chance(0.25):
            name = self.pick(list(self.machines))
            return f"next.{name} != {name}" if self.chance(0.8) else "'note' in effects"
        more = self.pick([self.of_state, self.of_state, lambda: self.of_facts(event)])
        return f"event == '{event}'" + f" and {more()}" * self.chance(0.5)

    def invariant(self):
        """Many are close to a guard of the spec, or nearly all would fail."""
        forms = ["always", "guard", "guard", "then", "then", "then", "after", "between"]
        pairs = [name for name, (_, held) in self.machines.items() if "p" in held]
        match self.pick([*forms, "can_reach", "never_refused", "initially", "names"]):
            case "names" if pairs:
                p, q = f"{pairs[0]}.p", f"{pairs[0]}.q"
                when = f"event == '{self.pick(self.events)}' and {p} != none and {q} != none"
                return {"when": f"{when} and {p} != {q}", "then": f"who in [{p}, {q}]"}
            case "always" | "can_reach" | "initially" as form:
                return {form: self.condition(self.of_state)}
            case "guard" if guards := [each for each in self.guards if each[0]]:
                event, text = self.pick(guards)
                text = text.replace("env != 'prod'", "env == 'staging'")
                return {"when": f"event == '{event}'", "then": text}
            case "after" | "between" as form:
                return {"when": self.step(), form: self.step()}
            case "never_refused":
                return {
                    "never_refused": f"event == '{self.pick(self.events)}' and {self.of_state()}"
                }
        makers = self.of_state, lambda: self.of_state("next."), lambda: self.of_facts("")
        return {"when": self.step(), "then": self.condition(*makers)}

    def invariants(self):
        return {f"i{number}": self.invariant() for number in range(10)}
