"""From a `Document` to a `Spec`: every name is looked up and every expression is checked."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve

from seedfsm.spec import names
from seedfsm.spec.domain import Domain
from seedfsm.spec.durations import seconds
from seedfsm.spec.expressions import BOOL, Scope
from seedfsm.spec.model import (
    ComputedFact,
    Document,
    Invariants,
    InvariantTable,
    Question,
    RowTable,
    Trigger,
    Voice,
)
from seedfsm.spec.problems import Key, Problems, unknown
from seedfsm.spec.resolve_data import DataResolver
from seedfsm.spec.resolved import (
    Actor,
    Approval,
    Check,
    EventType,
    Interlock,
    Invariant,
    Machine,
    Row,
    Spec,
)
from seedfsm.spec.terms import Const, Guard, Logic, Not, Ref, Term
from seedfsm.spec.tools import MOMENTS, OTHER, Toolbox

_FORMS = ("always", "when", "then", "after", "between", "can_reach", "initially", "never_refused")


class Resolver:
    """Holds the names that a spec declares, and the problems that have been found so far."""

    def __init__(self, document: Document, domain: Domain) -> None:
        self.document, self.domain = document, domain
        self.problems = Problems()
        self.facts = names.fact_types(
            {**document.facts, **domain.implied_facts(document)}, self.problems
        )
        self.machines = {
            name: names.outline(name, table, self.problems)
            for name, table in document.machines.items()
        }
        self.tools = Toolbox.of(document)
        self.tool_events = self.tools.events()
        self.triggers = dict(self._triggers())
        self.permits = {
            g: each for g, each in document.permits.items() if g not in self.tool_events
        }
        permits = [f"{group}.{name}" for group, each in self.permits.items() for name in each]
        self.approved = {f"approved.{name}": BOOL for name in document.approvals}
        present = names.fact_names(self.facts) | names.state_names(
            self.machines, "", "state", "job"
        )
        moving = (
            names.job_names(self.machines, "target", "target")
            | names.state_names(self.machines, "next.", "next", "next_job")
            | names.event_names([*self.triggers, *permits], self.tool_events)
        )
        settings = names.setting_names(document)
        target = names.job_names(self.machines, "target", "target")

        self.used = {f"settings.{name}" for name in domain.settings}
        wide = Scope(present | moving | settings, document.guards, used=set())
        # A broken guard is reported where it is defined, and not again wherever it is used.
        guards = {
            name: text if self.problems.parsed(("guards", name), wide.condition, text) else "true"
            for name, text in document.guards.items()
        }
        self.rows = Scope(present | target | settings, guards, used=self.used)
        self.interlocks = Scope(present | moving | settings, guards, used=self.used)
        self.states = Scope(names.state_names(self.machines, "", "state", "job"))
        effects = frozenset([*document.effects, *document.triggers.system])  # a `first` counts too
        approved = names.fact_names(self.approved)
        self.steps = Scope(present | moving | approved, effects=effects, counters=True)

    def spec(self, name: str, source: Mapping[str, Any]) -> Spec:
        self._check_names()
        self.problems += self.domain.problems(self.document)
        self.problems += self.tools.problems(self.document)
        for setting in self.domain.settings:
            value = self.document.settings.get(setting, 1)
            if type(value) is not int or value < 1:
                self.problems.report(
                    ("settings", setting), f"expected a number above 0, found {value!r}"
                )
        stored = [key for each in self.machines.values() for key in (each.name, *each.variables)]
        for old, new in self.document.renamed.items():
            if old in stored:
                self.problems.report(("renamed", old), "is still the name of a machine or variable")
            elif new and new not in stored:
                self.problems.report(("renamed", old), unknown("machine or variable", new, stored))
        data = DataResolver(self.document, self.problems, self.used)
        events = {name: self._event(name, *rest) for name, rest in self.triggers.items()}
        return Spec(
            name,
            source,
            self.document,
            self.facts | self.approved,
            events | {each.name: each for each in (*self._permits(), *self._calls())},
            {name: self._machine(machine) for name, machine in self.machines.items()},
            tuple(self._interlocks()),
            self.domain,
            {each.name: each for each in self._approvals()},
            dict(data.computed(self.facts)),
            dict(data.memory(self.tool_events)),
        )

    def invariants(self, invariants: Invariants) -> tuple[Invariant, ...]:
        return tuple(self._invariant(name, each) for name, each in invariants.invariants.items())

    def briefing(self, voice: Voice) -> tuple[Check, ...]:
        scope = evolve(self.rows, used=set())
        return tuple(
            Check(line.say, test)
            for name, line in voice.briefing.items()
            if (
                test := self.problems.parsed(("briefing", name, "when"), scope.condition, line.when)
            )
        )

    def _condition(self, key: Key, scope: Scope, text: str) -> Term:
        return self.problems.parsed(key, scope.condition, text) or Const(False)

    def _check_names(self) -> None:
        shared, per_job = {*names.RESERVED, *["approved"] * bool(self.approved)}, {"id"}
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
        # `transitions` keeps a machine's place in an attribute called `state`.
        taken = {*self.document.permits, *self.tool_events, "state"}
        for by, table, triggers in groups:
            for name, trigger in triggers.items():
                names.check_name(name, taken, (*table, name), self.problems)
                taken.add(name)
                yield name, (by, trigger, (*table, name))

    def _event(self, name: str, by: Actor, trigger: Trigger, key: Key) -> EventType:
        self.problems.look_up((*key, "arg"), "fact", trigger.arg, self.facts)
        if not any(name in table.on for table in self.document.machines.values()):
            self.problems.report(key, "no machine has a row for it, so it would do nothing")
        event = EventType(name, "trigger", by, trigger.target, trigger.arg, trigger.description)
        given = self.facts.get(trigger.arg or "")
        if trigger.optional and not (given and given.kind == "text"):
            self.problems.report(
                (*key, "optional"), "needs an `arg` that is a fact of the type text"
            )
        if isinstance(self.document.facts.get(trigger.arg or ""), ComputedFact):
            self.problems.report((*key, "arg"), "is a computed fact, which no argument can supply")
        event = evolve(event, optional=trigger.optional, row_keys=(name,))
        return self._question(event, trigger, key) if isinstance(trigger, Question) else event

    def _question(self, event: EventType, question: Question, key: Key) -> EventType:
        others = [q.prefix for q in self.document.questions.values() if q is not question]
        prefix = question.prefix.casefold()
        if not prefix.strip() or any(prefix.startswith(other.casefold()) for other in others):
            self.problems.report(
                (*key, "prefix"), "is empty or starts with another question's prefix"
            )
        if question.min_words < 0:
            self.problems.report(
                (*key, "min_words"), f"expected 0 or more, found {question.min_words}"
            )
        labels = [question.reject, question.approve, *question.also]
        if len(set(labels)) < len(labels) or not all(labels):
            self.problems.report(key, "its labels must differ, and none may be empty")
        about = self.problems.parsed((*key, "about"), self.rows.value, question.about or "none")
        cautions = tuple(
            Check(each.say, self._condition((*key, "cautions", index), self.rows, each.when))
            for index, each in enumerate(question.cautions)
        )
        return evolve(event, kind="question", about=about or Const(None), cautions=cautions)

    def _permits(self) -> Iterator[EventType]:
        for group, permits in self.permits.items():
            for name in permits:
                key = ("permits", group, name)
                names.check_name(group, (), key, self.problems)
                names.check_name(name, (), key, self.problems)
                by: Actor = "system" if group == "session" else "agent"
                yield EventType(f"{group}.{name}", "permit", by, checks=self._checks(group, name))

    def _checks(self, group: str, name: str) -> tuple[Check, ...]:
        """A permit's condition, split at `and` so that a refusal can cite the guard that failed."""
        text = self.document.permits[group][name]
        test = self._condition(("permits", group, name), self.rows, text)
        parts = test.parts if isinstance(test, Logic) and test.operator == "and" else [test]
        return tuple(Check(p.name if isinstance(p, Guard) else f"{group}.{name}", p) for p in parts)

    def _calls(self) -> Iterator[EventType]:
        if not self.tool_events:
            return
        if "result" in self.document.permits:
            self.problems.report(
                ("permits", "result"), "a result has happened, and is never refused"
            )
        permits = {name: self._checks("call", name) for name in self.document.permits["call"]}
        for tool, groups in self.tools.groups_of.items():
            # A group's condition is the more general one, so it is the first to be cited.
            needed = [name for name in (*groups, tool) if name in permits] or [OTHER]
            checks = tuple(check for name in needed for check in permits[name])
            call, result = (self.tools.row_keys(moment, tool) for moment in MOMENTS)
            yield EventType(call[0], "call", "agent", checks=checks, row_keys=call)
            yield EventType(result[0], "result", "system", row_keys=result)

    def _approvals(self) -> Iterator[Approval]:
        for name, table in self.document.approvals.items():
            key = ("approvals", name)
            names.check_name(name, (), key, self.problems)
            if table.people < 1:
                self.problems.report((*key, "people"), f"expected 1 or more, found {table.people}")
            if table.role == "":
                self.problems.report((*key, "role"), "is empty; leave it out to let anyone approve")
            when = self._condition((*key, "when"), self.interlocks, table.when)
            expires = self.problems.parsed((*key, "expires"), seconds, table.expires)
            yield Approval(name, when, table.role, table.people, expires, table.description)

    def _effects(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.document.effects.items() if kind in kinds]

    def _machine(self, machine: Machine) -> Machine:
        key = ("machines", machine.name)
        for state, work in machine.table.work.items():
            self.problems.look_up((*key, "work", state), "work", work, self._effects("work"))
        rows, known = {}, [*self.triggers, *self.tool_events]
        for trigger, tables in machine.table.on.items():
            self.problems.look_up((*key, "on", trigger), "trigger", trigger, known)
            rows[trigger] = tuple(self._row(machine, trigger, *each) for each in enumerate(tables))
        return evolve(machine, rows=rows)

    def _row(self, machine: Machine, trigger: str, index: int, table: RowTable) -> Row:
        key = ("machines", machine.name, "on", trigger, index)
        for effect in table.do:
            self.problems.look_up((*key, "do"), "effect", effect, self.document.effects)
            if effect in self._effects("work"):
                self.problems.report(
                    (*key, "do"), f"{effect!r} is work: give it a state, under `work`"
                )
            if effect in self._effects("refusal") and trigger in self.tool_events:
                self.problems.report(
                    (*key, "do"), f"{effect!r} is a refusal, which only a trigger can have"
                )
        question = self.document.questions.get(trigger)
        if table.approve is not None and (not question or table.approve in ("", question.reject)):
            self.problems.report(
                (*key, "approve"), "only relabels the approving option of a question"
            )
        checks = [Check(text, self._condition((*key, "if"), self.rows, text)) for text in table.if_]
        writable = frozenset(self._variables())
        changes = self.problems.parsed(
            (*key, "set"), lambda t: self.rows.assignments(t, writable), table.set
        )
        after = self.problems.parsed((*key, "after"), seconds, table.after)
        return Row(machine.name, trigger, index, table, tuple(checks), changes or (), after)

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
            self.problems.look_up((*key, "first"), "system trigger", interlock.first, system)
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
            case ["when", ("then" | "after" | "between") as second]:
                when, then = (term(form, self.steps) for form in given)
                kind: Any = "step" if second == "then" else second
                return evolve(invariant, kind=kind, when=when, then=then, text=text)
            case ["never_refused" as form]:
                return evolve(invariant, kind=form, then=Not(term(form, self.steps)), text=text)
        alone = "`always`, `can_reach`, `initially` or `never_refused`"
        self.problems.report(key, f"expected {alone}, or `when` with `then`, `after` or `between`")
        return invariant
