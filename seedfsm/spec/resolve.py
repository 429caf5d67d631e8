"""From a `Document` to a `Spec`: every name is looked up and every expression is checked."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from attrs import evolve

from seedfsm.spec import names
from seedfsm.spec.domain import Domain
from seedfsm.spec.expressions import ExpressionError, Scope
from seedfsm.spec.model import (
    Document,
    Invariants,
    InvariantTable,
    Question,
    RowTable,
    Trigger,
    Voice,
)
from seedfsm.spec.problems import Key, Problem, unknown
from seedfsm.spec.resolved import Actor, Check, EventType, Interlock, Invariant, Machine, Row, Spec
from seedfsm.spec.terms import Const, Guard, Logic, Not, Ref, Term

_FORMS = ("always", "when", "then", "can_reach", "initially", "never_refused")


class Resolver:
    """Collects problems instead of stopping at one, so that an author sees them all."""

    def __init__(self, document: Document, domain: Domain) -> None:
        self.document, self.domain = document, domain
        self.problems: list[Problem] = []
        self.facts = names.fact_types(
            {**document.facts, **domain.implied_facts(document)}, self.problems
        )
        self.machines = {
            name: names.outline(name, table, self.problems)
            for name, table in document.machines.items()
        }
        self.triggers = dict(self._triggers())
        permits = [f"{group}.{name}" for group, each in document.permits.items() for name in each]
        present = names.fact_names(self.facts) | names.state_names(
            self.machines, "", "state", "job"
        )
        moving = (
            names.job_names(self.machines, "target", "target")
            | names.state_names(self.machines, "next.", "next", "next_job")
            | names.event_names([*self.triggers, *permits])
        )
        settings = names.setting_names(document)
        target = names.job_names(self.machines, "target", "target")

        self.used = {f"settings.{name}" for name in domain.settings}
        wide = Scope(present | moving | settings, document.guards, used=set())
        # A broken guard is reported where it is defined, and not again wherever it is used.
        guards = {
            name: text if self._try(("guards", name), wide.condition, text) else "true"
            for name, text in document.guards.items()
        }
        self.rows = Scope(present | target | settings, guards, used=self.used)
        self.interlocks = Scope(present | moving | settings, guards, used=self.used)
        self.states = Scope(names.state_names(self.machines, "", "state", "job"))
        effects = frozenset([*document.effects, *document.triggers.system])  # a `first` counts too
        self.steps = Scope(present | moving, effects=effects, counters=True)

    def spec(self, name: str, source: Mapping[str, Any]) -> Spec:
        self._check_names()
        self.problems += self.domain.problems(self.document)
        for setting in self.domain.settings:
            value = self.document.settings.get(setting, 1)
            if type(value) is not int or value < 1:
                self._report(("settings", setting), f"expected a number above 0, found {value!r}")
        events = {name: self._event(name, *rest) for name, rest in self.triggers.items()}
        return Spec(
            name,
            source,
            self.document,
            self.facts,
            events | {permit.name: permit for permit in self._permits()},
            {name: self._machine(machine) for name, machine in self.machines.items()},
            tuple(self._interlocks()),
            self.domain,
        )

    def invariants(self, invariants: Invariants) -> tuple[Invariant, ...]:
        return tuple(self._invariant(name, each) for name, each in invariants.invariants.items())

    def briefing(self, voice: Voice) -> tuple[Check, ...]:
        scope = evolve(self.rows, used=set())
        return tuple(
            Check(line.say, test)
            for name, line in voice.briefing.items()
            if (test := self._try(("briefing", name, "when"), scope.condition, line.when))
        )

    def _report(self, key: Key, message: str) -> None:
        self.problems.append(Problem(key, message))

    def _try[T](self, key: Key, parse: Callable[[str], T], text: str) -> T | None:
        try:
            return parse(text)
        except ExpressionError as error:
            self._report(key, str(error))
            return None

    def _condition(self, key: Key, scope: Scope, text: str) -> Term:
        return self._try(key, scope.condition, text) or Const(False)

    def _known(self, key: Key, kind: str, name: str | None, known: Collection[str]) -> None:
        if name is not None and name not in known:
            self._report(key, unknown(kind, name, known))

    def _check_names(self) -> None:
        shared, per_job = set(names.RESERVED), {"id"}
        for table, declared in [("facts", self.facts), ("guards", self.document.guards)]:
            for name in declared:
                names.check_name(name, shared, (table, name), self.problems)
                shared.add(name)
        for machine in self.machines.values():
            taken = per_job if machine.per_job else shared
            for name in [machine.name, *(machine.table.vars if machine.per_job else ())]:
                names.check_name(name, taken, ("machines", machine.name), self.problems)
                taken.add(name)

    def _triggers(self) -> Iterator[tuple[str, tuple[Actor, Trigger, Key]]]:
        groups: list[tuple[Actor, Key, Mapping[str, Trigger]]] = [
            ("agent", ("triggers", "agent"), self.document.triggers.agent),
            ("operator", ("questions",), self.document.questions),
            ("operator", ("triggers", "operator"), self.document.triggers.operator),
            ("system", ("triggers", "system"), self.document.triggers.system),
        ]
        taken = {*self.document.permits, "state"}  # `transitions` keeps a machine's place there
        for by, table, triggers in groups:
            for name, trigger in triggers.items():
                names.check_name(name, taken, (*table, name), self.problems)
                taken.add(name)
                yield name, (by, trigger, (*table, name))

    def _event(self, name: str, by: Actor, trigger: Trigger, key: Key) -> EventType:
        self._known((*key, "arg"), "fact", trigger.arg, self.facts)
        if not any(name in table.on for table in self.document.machines.values()):
            self._report(key, "no machine has a row for it, so it would do nothing")
        event = EventType(name, "trigger", by, trigger.target, trigger.arg, trigger.description)
        return self._question(event, trigger, key) if isinstance(trigger, Question) else event

    def _question(self, event: EventType, question: Question, key: Key) -> EventType:
        others = [q.prefix for q in self.document.questions.values() if q is not question]
        prefix = question.prefix.casefold()
        if not prefix.strip() or any(prefix.startswith(other.casefold()) for other in others):
            self._report((*key, "prefix"), "is empty or starts with another question's prefix")
        if question.min_words < 0:
            self._report((*key, "min_words"), f"expected 0 or more, found {question.min_words}")
        labels = [question.reject, question.approve, *question.also]
        if len(set(labels)) < len(labels) or not all(labels):
            self._report(key, "its labels must differ, and none may be empty")
        about = self._try((*key, "about"), self.rows.value, question.about or "none")
        cautions = tuple(
            Check(each.say, self._condition((*key, "cautions", index), self.rows, each.when))
            for index, each in enumerate(question.cautions)
        )
        return evolve(event, kind="question", about=about or Const(None), cautions=cautions)

    def _permits(self) -> Iterator[EventType]:
        for group, permits in self.document.permits.items():
            for name, text in permits.items():
                key, event = ("permits", group, name), f"{group}.{name}"
                names.check_name(group, (), key, self.problems)
                names.check_name(name, (), key, self.problems)
                test = self._condition(key, self.rows, text)
                parts = test.parts if isinstance(test, Logic) and test.operator == "and" else [test]
                checks = tuple(Check(p.name if isinstance(p, Guard) else event, p) for p in parts)
                by: Actor = "system" if group == "session" else "agent"
                yield EventType(event, "permit", by, checks=checks)

    def _effects(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.document.effects.items() if kind in kinds]

    def _machine(self, machine: Machine) -> Machine:
        key = ("machines", machine.name)
        for state, work in machine.table.work.items():
            self._known((*key, "work", state), "work", work, self._effects("work"))
        rows = {}
        for trigger, tables in machine.table.on.items():
            self._known((*key, "on", trigger), "trigger", trigger, self.triggers)
            rows[trigger] = tuple(self._row(machine, trigger, *each) for each in enumerate(tables))
        return evolve(machine, rows=rows)

    def _row(self, machine: Machine, trigger: str, index: int, table: RowTable) -> Row:
        key = ("machines", machine.name, "on", trigger, index)
        for effect in table.do:
            self._known((*key, "do"), "effect", effect, self.document.effects)
            if effect in self._effects("work"):
                self._report((*key, "do"), f"{effect!r} is work: give it a state, under `work`")
        question = self.document.questions.get(trigger)
        if table.approve is not None and (not question or table.approve in ("", question.reject)):
            self._report((*key, "approve"), "only relabels the approving option of a question")
        checks = [Check(text, self._condition((*key, "if"), self.rows, text)) for text in table.if_]
        writable = frozenset(self._variables())
        changes = self._try((*key, "set"), lambda t: self.rows.assignments(t, writable), table.set)
        return Row(machine.name, trigger, index, table, tuple(checks), changes or ())

    def _variables(self) -> Iterator[Ref]:
        yield Ref("job", "id")
        for machine in self.machines.values():
            for key in machine.variables.keys() - {machine.back}:
                if machine.per_job:
                    yield from (Ref("job", key), Ref("target", key))
                else:
                    yield Ref("state", key)

    def _interlocks(self) -> Iterator[Interlock]:
        for name, interlock in self.document.interlocks.items():
            key = ("interlocks", name)
            system = self.document.triggers.system
            self._known((*key, "first"), "system trigger", interlock.first, system)
            when = self._condition((*key, "when"), self.interlocks, interlock.when)
            yield Interlock(name, when, interlock.first)

    def _invariant(self, name: str, table: InvariantTable) -> Invariant:
        key, true = ("invariants", name), Const(True)
        given = {form: text for form in _FORMS if (text := getattr(table, form)) is not None}

        def term(form: str, scope: Scope) -> Term:
            return self._condition((*key, form), scope, given[form])

        invariant = Invariant(name, "always", true, true, bool(table.each), "", table.description)
        text = " ".join(f"{form.replace('_', ' ')} {text}" for form, text in given.items())
        match list(given):
            case [("always" | "can_reach" | "initially") as form]:
                return evolve(invariant, kind=form, then=term(form, self.states), text=text)
            case ["when", "then"]:
                when, then = (term(form, self.steps) for form in given)
                return evolve(invariant, kind="step", when=when, then=then, text=text)
            case ["never_refused" as form]:
                return evolve(invariant, kind=form, then=Not(term(form, self.steps)), text=text)
        forms = "`always`, or `when` with `then`, or `can_reach`, `initially` or `never_refused`"
        self._report(key, f"expected {forms}")
        return invariant
