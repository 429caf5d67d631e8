"""Terms as Promela expressions. A Python int is a constant, and constants are folded away."""

import operator

from attrs import field, frozen

from seedfsm.spec.terms import Among, Binary, Const, Guard, Logic, Not, Performs, Ref, operands

NONE, FALSE, TRUE = 0, 1, 2  # three codes, since a flag of no job is neither true nor false
NO_NUMBER = -999
OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
}


def negate(code):
    if isinstance(code, int):
        return int(not code)
    return code[1:] if code.startswith("!") else f"!{code}"


def _join(sign, decisive, parts):
    kept = list(dict.fromkeys(part for part in parts if part != 1 - decisive))
    if decisive in kept or any(negate(part) in kept for part in kept):
        return decisive
    if len(kept) > 1:
        return f"({sign.join(kept)})"
    return kept[0] if kept else 1 - decisive


def every(parts):
    return _join(" && ", 0, parts)


def some(parts):
    return _join(" || ", 1, parts)


def binary(sign, left, right):
    if isinstance(left, int) and isinstance(right, int):
        return int(OPERATORS[sign](left, right))
    return 1 if sign == "==" and left == right else f"({left} {sign} {right})"


def choose(test, then, otherwise):
    if isinstance(test, int):
        return then if test else otherwise
    return f"({test} -> {then} : {otherwise})"


def plain(name):
    return name.replace(".", "__")


def variable(key):
    """A prefix keeps a spec's names apart from the keywords of Promela and C."""
    return "v_" + plain(key)


class Codes(dict):
    """A small number for each state, choice and event. Names of a kind are simply 1, 2, ..."""

    def __missing__(self, word):
        return self.setdefault(word, len(self) + TRUE + 1)

    def of(self, value):
        if value is None or isinstance(value, bool):
            return {None: NONE, False: FALSE, True: TRUE}[value]
        return self[value] if isinstance(value, str) else value

    def among(self, code, values):
        return some(binary("==", code, self.of(value)) for value in sorted(values, key=str))


@frozen
class Context:
    """What the names in a term stand for, at one place in the model."""

    codes: Codes
    kinds: dict  # of each variable, by whether it is a job's and by its key
    event: object = None
    facts: dict = field(factory=dict)  # those with a fixed value
    written: frozenset = frozenset()  # the variables that have a next value of their own
    effects: dict = field(factory=dict)
    target: object = "v_job"
    job: object = None  # in place of the focused one
    missing: tuple = ()  # facts that a result lacks

    def stumbles(self, term):
        """That reading the term from left to right comes to a missing fact."""
        if isinstance(term, Ref):
            return int(term.source == "facts" and plain(term.key) in self.missing)
        cases, goes_on = [], 1
        for part in operands(term):
            cases.append(every([goes_on, self.stumbles(part)]))
            if isinstance(term, Logic):
                test = self.test(part)
                goes_on = every([goes_on, test if term.operator == "and" else negate(test)])
        return some(cases)

    def test(self, term):
        match term:
            case Guard(_, body):
                return self.test(body)
            case Not(body):
                return negate(self.test(body))
            case Logic(word, parts):
                return (every if word == "and" else some)(map(self.test, parts))
            case Among(item, values):
                return self.codes.among(self.value(item), values)
            case Performs(effect):
                return self.effects.get(effect, 0)
            case Binary("==", left, right):
                return binary("==", self.value(left, NO_NUMBER), self.value(right, NO_NUMBER))
            case Binary(sign, left, right):
                return binary(sign, self.value(left), self.value(right))
        return binary("==", self.value(term), TRUE)

    def value(self, term, no_number=0):
        match term:
            case Const(value):
                return self.codes.of(value)
            case Ref("event", key):
                return self.codes.of(getattr(self.event, key))
            case Ref("facts", name):
                return self.facts.get(plain(name), f"f_{plain(name)}")
            case Ref("state" | "next" as source, key):
                return self._stored(False, key, source == "next")
            case Ref(source, key):
                job = self.index(source)
                if key == "id":
                    return job
                absent = no_number if self.kinds[True, key] in ("counter", "int") else NONE
                return choose(job, self._stored(True, key, source == "next_job", job), absent)
            case Binary("+" | "-" as sign, left, right):
                return binary(sign, self.value(left), self.value(right))
        return choose(self.test(term), TRUE, FALSE)

    def index(self, source):
        if source == "target":
            return self.target
        return self.job or self._stored(False, "job", source == "next_job")

    def _stored(self, per_job, key, after, job=None):
        name = variable(f"job.{key}" if per_job else key) + (f"[{job} - 1]" if per_job else "")
        if after and (per_job, key) in self.written:
            return f"next_{name}"
        return 0 if self.kinds[per_job, key] in ("text", "counter") else name
