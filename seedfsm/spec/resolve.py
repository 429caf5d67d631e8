"""From a `Document` to a `Spec`: every name is looked up and every expression is checked."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from attrs import evolve

from seedfsm.spec import names
from seedfsm.spec.expressions import ExpressionError, Scope
from seedfsm.spec.model import Document, Invariant, Invariants, Question, Row, Trigger, Voice
from seedfsm.spec.paths import check_paths, ordered_surfaces
from seedfsm.spec.problems import Key, Problem, unknown
from seedfsm.spec.resolved import Actor, Barrier, Chart, Check, Claim, EventType, Rule, Spec
from seedfsm.spec.terms import Const, Guard, Logic, Not, Read, Term

T = TypeVar("T")
ENGINE_SETTINGS = {"test_timeout": 300}
_FORMS = ("always", "when", "then", "can_reach", "initially", "never_refused")


class Resolver:
    """Collects problems instead of stopping at one, so that an author sees them all."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.problems: list[Problem] = []
        self.facts = names.fact_types(document, self.problems)
        self.charts = {
            name: names.outline(name, machine, self.problems)
            for name, machine in document.machines.items()
        }
        self.triggers = dict(self._triggers())
        permits = [f"{group}.{name}" for group, each in document.permits.items() for name in each]
        present = names.fact_names(self.facts) | names.state_names(self.charts, "", "state", "job")
        moving = (
            names.job_names(self.charts, "target", "target")
            | names.state_names(self.charts, "next.", "next", "next_job")
            | names.event_names([*self.triggers, *permits])
        )
        settings = names.setting_names(document)
        target = names.job_names(self.charts, "target", "target")

        self.used = {f"settings.{name}" for name in ENGINE_SETTINGS}
        wide = Scope(present | moving | settings, document.guards, used=set())
        # A broken guard is reported where it is defined, and not again wherever it is used.
        guards = {
            name: text if self._try(("guards", name), wide.condition, text) else "true"
            for name, text in document.guards.items()
        }
        self.rows = Scope(present | target | settings, guards, used=self.used)
        self.interlocks = Scope(present | moving | settings, guards, used=self.used)
        self.states = Scope(names.state_names(self.charts, "", "state", "job"))
        effects = frozenset([*document.effects, *document.triggers.system])  # a `first` counts too
        self.steps = Scope(present | moving, effects=effects, counters=True)

    def spec(self, name: str, source: Mapping[str, Any]) -> Spec:
        self._check_names()
        check_paths(self.document, self.problems)
        for setting in ENGINE_SETTINGS:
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
            {name: self._chart(chart) for name, chart in self.charts.items()},
            tuple(self._barriers()),
            ordered_surfaces(self.document, self.problems),
        )

    def claims(self, invariants: Invariants) -> tuple[Claim, ...]:
        return tuple(self._claim(name, each) for name, each in invariants.invariants.items())

    def briefing(self, voice: Voice) -> tuple[Check, ...]:
        scope = evolve(self.rows, used=set())
        return tuple(
            Check(line.say, test)
            for name, line in voice.briefing.items()
            if (test := self._try(("briefing", name, "when"), scope.condition, line.when))
        )

    def _report(self, key: Key, message: str) -> None:
        self.problems.append(Problem(key, message))

    def _try(self, key: Key, parse: Callable[[str], T], text: str) -> T | None:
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
        for chart in self.charts.values():
            taken = per_job if chart.per_job else shared
            for name in [chart.name, *(chart.machine.vars if chart.per_job else ())]:
                names.check_name(name, taken, ("machines", chart.name), self.problems)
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
        if not any(name in machine.on for machine in self.document.machines.values()):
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

    def _chart(self, chart: Chart) -> Chart:
        key = ("machines", chart.name)
        for state, work in chart.machine.work.items():
            self._known((*key, "work", state), "work", work, self._effects("work"))
        rules = {}
        for trigger, rows in chart.machine.on.items():
            self._known((*key, "on", trigger), "trigger", trigger, self.triggers)
            rules[trigger] = tuple(self._rule(chart, trigger, *each) for each in enumerate(rows))
        return evolve(chart, rules=rules)

    def _rule(self, chart: Chart, trigger: str, index: int, row: Row) -> Rule:
        key = ("machines", chart.name, "on", trigger, index)
        for effect in row.do:
            self._known((*key, "do"), "effect", effect, self.document.effects)
            if effect in self._effects("work"):
                self._report((*key, "do"), f"{effect!r} is work: give it a state, under `work`")
        question = self.document.questions.get(trigger)
        if row.approve is not None and (not question or row.approve in ("", question.reject)):
            self._report((*key, "approve"), "only relabels the approving option of a question")
        checks = [Check(text, self._condition((*key, "if"), self.rows, text)) for text in row.if_]
        writable = frozenset(self._variables())
        changes = self._try((*key, "set"), lambda t: self.rows.assignments(t, writable), row.set)
        return Rule(chart.name, trigger, index, row, tuple(checks), changes or ())

    def _variables(self) -> Iterator[Read]:
        yield Read("job", "id")
        for chart in self.charts.values():
            for key in chart.variables.keys() - {chart.back}:
                if chart.per_job:
                    yield from (Read("job", key), Read("target", key))
                else:
                    yield Read("state", key)

    def _barriers(self) -> Iterator[Barrier]:
        for name, interlock in self.document.interlocks.items():
            key = ("interlocks", name)
            system = self.document.triggers.system
            self._known((*key, "first"), "system trigger", interlock.first, system)
            when = self._condition((*key, "when"), self.interlocks, interlock.when)
            yield Barrier(name, when, interlock.first)

    def _claim(self, name: str, invariant: Invariant) -> Claim:
        key, true = ("invariants", name), Const(True)
        given = {form: text for form in _FORMS if (text := getattr(invariant, form)) is not None}

        def term(form: str, scope: Scope) -> Term:
            return self._condition((*key, form), scope, given[form])

        claim = Claim(name, "always", true, true, bool(invariant.each), "", invariant.description)
        text = " ".join(f"{form.replace('_', ' ')} {text}" for form, text in given.items())
        match list(given):
            case [("always" | "can_reach" | "initially") as form]:
                return evolve(claim, kind=form, then=term(form, self.states), text=text)
            case ["when", "then"]:
                when, then = (term(form, self.steps) for form in given)
                return evolve(claim, kind="step", when=when, then=then, text=text)
            case ["never_refused" as form]:
                return evolve(claim, kind=form, then=Not(term(form, self.steps)), text=text)
        forms = "`always`, or `when` with `then`, or `can_reach`, `initially` or `never_refused`"
        self._report(key, f"expected {forms}")
        return claim
