"""A spec as a Promela model, written to make SPIN fast.

One process loops over the triggers. Each is an `atomic` block that is entered only from states
where it has a row, chooses only the facts that it reads, and takes its step in a `d_step` on hidden
temporaries. So SPIN stores the states of the spec and no others. What cannot move the state does
not branch: permits, and facts that only invariants read, are unrolled into assertions.
"""

import itertools
import re

from attrs import evolve

from seedfsm.spec.terms import Binary, Const, Performs, Ref, walk
from tests.check.spin.expressions import (
    FALSE,
    NONE,
    OPERATORS,
    TRUE,
    Codes,
    Context,
    binary,
    choose,
    every,
    negate,
    some,
    variable,
)


def leaves(nodes):
    return [leaf for node in nodes for leaf in leaves(node.children) or [node.name]]


def subtree(nodes, name):
    """The leaves of the state called `name`."""
    return [
        leaf
        for node in nodes
        for leaf in (leaves([node]) if node.name == name else subtree(node.children, name))
    ]


def interruptions(machine):
    """The leaves of each top-level state that some row leaves by `@back`."""
    rows = [row for rows in machine.on.values() for row in rows if row.to == "@back"]
    left = {leaf for row in rows for name in row.from_ for leaf in subtree(machine.states, name)}
    return [leaves([top]) for top in machine.states if left & set(leaves([top]))]


def facts_in(*codes):
    return sorted(set(re.findall(r"\bf_(\w+)", " ".join(map(str, codes)))))


def block(lines):
    return ";\n".join(lines) or "skip"


def only_if(test, lines):
    if isinstance(test, int):
        return lines if test else []
    return [f"if\n:: {test} ->\n{block(lines)}\n:: else\nfi"]


def one_of(name, values):
    return "if " + " ".join(f":: {name} = {value}" for value in values) + " fi"


class Model:
    def __init__(self, spec, *, jobs=2, plugins=2, tests=2, sessions=2, names=2):
        self.spec, self.jobs, self.codes = spec, jobs, Codes()
        self.sizes = {"plugin": plugins, "file": tests, "session": sessions, "name": names}
        self.kinds, self.start = {(False, "job"): "job"}, {(False, "job"): NONE}
        for chart in spec.machines.values():
            self.kinds[chart.per_job, chart.name] = "state"
            self.start[chart.per_job, chart.name] = self.codes[leaves(chart.table.states)[0]]
            for key, type_ in chart.variables.items():
                self.kinds[chart.per_job, key] = type_.kind
                self.start[chart.per_job, key] = FALSE if type_.kind == "bool" else NONE
        self.domains = {name: self.domain(name, type_) for name, type_ in spec.facts.items()}
        self.context = Context(self.codes, self.kinds)
        self.firsts = sorted({barrier.first for barrier in spec.interlocks} - {None})

    def __str__(self):
        triggers = [self.trigger(e) for e in self.spec.events.values() if e.kind != "permit"]
        options = [f"d_step {{\n{block(self.standing_checks())}\n}}", *filter(None, triggers)]
        loop = "\n".join(f":: {option}" for option in options)
        assert len(self.codes) + TRUE < 256, "too many names for a byte"
        return (
            f"{block(self.declarations(loop))};\nactive proctype rules() {{\ndo\n{loop}\nod\n}}\n"
        )

    def domain(self, fact, type_):
        if type_.kind in self.sizes:
            return range(0 if type_.optional else 1, self.sizes[type_.kind] + 1)
        if type_.kind == "count":
            return self.counts(Ref("facts", fact))
        choices = [self.codes[choice] for choice in type_.choices]
        return [FALSE, TRUE] if type_.kind == "bool" else choices or [NONE]

    def counts(self, fact):
        """One number for each way in which the comparisons of a count can come out."""
        parts = [part for term in self.spec.terms() for part in walk(term)]
        tests = [p for p in parts if isinstance(p, Binary) and fact in (p.left, p.right)]
        limits = [side.value for t in tests for side in (t.left, t.right) if side != fact]

        def outcomes(number):
            sides = {fact: Const(number)}
            return tuple(
                OPERATORS[t.operator](*(sides.get(s, s).value for s in (t.left, t.right)))
                for t in tests
            )

        near = sorted({0, *(max(0, limit + by) for limit in limits for by in (-1, 0, 1))})
        return list({outcomes(number): number for number in near}.values())

    def declarations(self, loop):
        yield "byte jobs; byte target; hidden byte next_jobs"
        for (per_job, key), kind in self.kinds.items():
            name = variable(f"job.{key}") + f"[{self.jobs}]" if per_job else variable(key)
            if kind not in ("text", "counter"):
                yield f"byte {name} = {self.start[per_job, key]}"
            yield f"hidden {'int' if kind == 'counter' else 'byte'} next_{name}"
        for fact in facts_in(loop):
            yield f"{'byte' if max(self.domains[fact]) < 256 else 'int'} f_{fact}"
        yield from (f"hidden byte broken_{index}" for index in range(len(self.spec.invariants)))

    # What moves nothing.

    def standing_checks(self):
        lines = self.assertions("always", self.context, "jobs")
        for event in self.spec.events.values():
            if event.kind == "permit":
                for first in (None, *self.firsts):

                    def happens(here, event=event, first=first):
                        legal = [here.test(check.test) for check in event.checks]
                        return every([*legal, self.trips(here, first)])

                    context = evolve(self.context, event=event, effects={first: 1})
                    lines += self.assertions("step", context, "jobs", (), first, happens)
        return lines

    def assertions(self, kind, context, jobs, chosen=(), first=None, happens=lambda _: 1):
        """Each invariant fails once at most, so that one search names all that are broken.

        An event that only trips `first` is judged by the invariants that name that as an effect.
        """
        lines = []
        for index, claim in enumerate(self.spec.invariants):
            parts = [*walk(claim.when), *walk(claim.then)] if first else []
            if claim.kind != kind or (first and Performs(first) not in parts):
                continue

            def breaks(here, claim=claim):
                cases = [(1, here)]
                if claim.each_job:
                    ids = range(1, self.jobs + 1)
                    cases = [(binary("<=", job, jobs), evolve(here, job=job)) for job in ids]
                failures = (
                    every([exists, each.test(claim.when), negate(each.test(claim.then))])
                    for exists, each in cases
                )
                return every([some(failures), happens(here)])

            free = [fact for fact in facts_in(breaks(context)) if fact not in chosen]
            broken = some(
                breaks(evolve(context, facts=dict(zip(free, values, strict=True))))
                for values in itertools.product(*(self.domains[fact] for fact in free))
            )
            flag = f"broken_{index}"
            lines += only_if(every([broken, f"!{flag}"]), [f"{flag} = 1", f"assert(!{flag})"])
        return lines

    def trips(self, context, first):
        """That the interlocks call for `first`, or with None, that none of them holds."""
        holding = [(barrier.first, context.test(barrier.when)) for barrier in self.spec.interlocks]
        if first is None:
            return negate(some(test for _, test in holding))
        outranking, cases = [test for its, test in holding if its is None], []
        for its, test in holding:
            if its == first:
                cases.append(every([test, negate(some(outranking))]))
            elif its is not None:
                outranking.append(test)
        return some(cases)

    # Triggers.

    def trigger(self, event):
        charts = [chart for chart in self.spec.machines.values() if event.name in chart.rows]
        written = frozenset(key for chart in charts for key in self.writes(chart, event))
        target = {"focused": "v_job", "new": "(jobs + 1)", "arg": "target"}[event.target]
        context = evolve(self.context, event=event, written=written, target=target)
        context = evolve(context, effects=self.effects(charts, context))

        enabled = [[self.enabled(c, rule, context) for rule in c.rows[event.name]] for c in charts]
        legal = every(binary("==", self.total(rows), 1) for rows in enabled)
        if legal == 0:
            return None
        moves = [line for chart in charts for line in self.move(chart, context)]
        unbarred = self.trips(context, None)
        chosen = facts_in(legal, unbarred, *moves)

        jobs, birth = "jobs", []
        if event.target == "new":
            jobs, birth = "next_jobs", [f"next_jobs = jobs + {self.is_born(charts, context)}"]
        cells = [cell for key in sorted(written) for cell in self.cells(*key)]
        accept = [
            *self.assertions("step", context, jobs, chosen),
            *(f"{cell} = next_{cell}" for cell, kept in cells if kept),
            *["jobs = next_jobs"] * len(birth),
        ]
        copy = [f"next_{cell} = {cell if kept else 0}" for cell, kept in cells]
        deferred = []
        for first in self.firsts:
            still = evolve(context, written=frozenset(), effects={first: 1})
            if checks := self.assertions("step", still, "jobs", chosen, first):
                deferred += only_if(self.trips(context, first), checks)
        body = only_if(legal, [*copy, *moves, *birth, *deferred, *only_if(unbarred, accept)])

        choices = [one_of(f"f_{fact}", self.domains[fact]) for fact in chosen]
        body += [f"f_{fact} = 0" for fact in chosen]
        if event.target == "arg":
            ids = range(1, self.jobs + 1)
            choices.append(f"if {' '.join(f':: {n} <= jobs -> target = {n}' for n in ids)} fi")
            body.append("target = 0")
        entry = self.entry(charts, context)
        if not choices:
            return f"d_step {{ /* {event.name} */\n{entry} ->\n{block(body)}\n}}"
        steps = block([*choices, f"d_step {{\n{block(body)}\n}}"])
        return f"atomic {{ /* {event.name} */\n{entry} ->\n{steps}\n}}"

    def entry(self, charts, context):
        """All that can be decided before any fact is chosen."""
        event = context.event
        room = {"focused": 1, "new": f"(jobs < {self.jobs})", "arg": "(jobs > 0)"}[event.target]
        early = []
        for chart in charts:
            early.append(
                some(
                    every(test for test in self.conditions(chart, rule, context) if known(test))
                    for rule in chart.rows[event.name]
                )
            )
        bars = [negate(context.test(each.when)) for each in self.spec.interlocks if not each.first]
        return every([room, *early, *filter(known, bars)])

    @staticmethod
    def total(tests):
        return tests[0] if len(tests) == 1 else f"({' + '.join(map(str, tests))})" if tests else 0

    def conditions(self, chart, rule, context):
        source = "target" if chart.per_job else "state"
        origins = {leaf for name in rule.table.from_ for leaf in subtree(chart.table.states, name)}
        yield self.codes.among(context.value(Ref(source, chart.name)), origins)
        if rule.table.to == "@back":
            yield negate(binary("==", context.value(Ref(source, chart.back)), NONE))
        yield from (context.test(check.test) for check in rule.checks)

    def enabled(self, chart, rule, context):
        return every(self.conditions(chart, rule, context))

    def destinations(self, chart, event):
        states = chart.table.states
        for rule in chart.rows[event.name]:
            if rule.table.to is not None:
                back = rule.table.to == "@back"
                yield from leaves(states) if back else subtree(states, rule.table.to)[:1]

    def writes(self, chart, event):
        keys = {
            (assignment.place.source != "state", assignment.place.key)
            for rule in chart.rows[event.name]
            for assignment in rule.assignments
        }
        if reached := set(self.destinations(chart, event)):
            cleared = chart.variables if leaves(chart.table.states)[0] in reached else ()
            back = [chart.back] if interruptions(chart.table) else []
            keys |= {(chart.per_job, key) for key in [chart.name, *cleared, *back]}
        return {key for key in keys if self.kinds[key] != "text"}

    def cells(self, per_job, key):
        """A variable's places, and whether they are part of the state."""
        kept = self.kinds[per_job, key] != "counter"
        if per_job:
            return [(f"{variable(f'job.{key}')}[{n}]", kept) for n in range(self.jobs)]
        return [(variable(key), kept)]

    @staticmethod
    def cell(chart, key, context):
        if chart.per_job:
            return f"{variable(f'job.{key}')}[{context.target} - 1]"
        return variable(key)

    def move(self, chart, context):
        states, leaf = chart.table.states, self.cell(chart, chart.name, context)
        back = self.cell(chart, chart.back, context)
        lines = []
        for rule in chart.rows[context.event.name]:
            body = [line for each in rule.assignments for line in self.assign(each, context)]
            if (to := rule.table.to) is not None:
                to = back if to == "@back" else self.codes[subtree(states, to)[0]]
                body.append(f"next_{leaf} = {to}")
            lines += only_if(self.enabled(chart, rule, context), body) if body else []
        reached = set(self.destinations(chart, context.event))
        if reached and (groups := interruptions(chart.table)):
            before = [self.codes.among(leaf, group) for group in groups]
            after = [self.codes.among(f"next_{leaf}", group) for group in groups]
            stays = some(map(every, zip(before, after, strict=True)))
            lines.append(f"next_{back} = {choose(stays, back, choose(some(after), leaf, NONE))}")
        if (first := leaves(states)[0]) in reached:
            home = every([self.changes(leaf), self.codes.among(f"next_{leaf}", [first])])
            cleared = [
                f"next_{self.cell(chart, key, context)} = {self.start[chart.per_job, key]}"
                for key in chart.variables
                if (chart.per_job, key) in context.written
            ]
            lines += only_if(home, cleared)
        return lines

    @staticmethod
    def changes(leaf):
        return negate(binary("==", f"next_{leaf}", leaf))

    def assign(self, assignment, context):
        source, key = assignment.place.source, assignment.place.key
        if (source != "state", key) not in context.written:
            return []
        value = context.value(assignment.value)
        if source == "state":
            return [f"next_{variable(key)} = {value}"]
        job = context.index(source)
        return only_if(job, [f"next_{variable(f'job.{key}')}[{job} - 1] = {value}"])

    def is_born(self, charts, context):
        """A new job exists once a row moves it, sets something of it, or focuses it."""
        if any(chart.per_job for chart in charts):
            return 1
        touched = [
            self.enabled(chart, rule, context)
            for chart in charts
            for rule in chart.rows[context.event.name]
            if any(each.place.source == "target" for each in rule.assignments)
        ]
        return some([*touched, binary("==", context.index("next_job"), context.target)])

    def effects(self, charts, context):
        """For each effect, when the step has it: a row says `do`, or a state with work begins."""
        causes = {}
        for chart in charts:
            for rule in chart.rows[context.event.name]:
                for effect in rule.table.do:
                    causes.setdefault(effect, []).append(self.enabled(chart, rule, context))
            leaf, reached = variable(chart.name), set(self.destinations(chart, context.event))
            for state, work in chart.table.work.items():
                inside = reached & set(subtree(chart.table.states, state))
                begins = every([self.changes(leaf), self.codes.among(f"next_{leaf}", inside)])
                causes.setdefault(work, []).append(begins)
        return {effect: some(tests) for effect, tests in causes.items()}


def known(code):
    return not re.search(r"\b(f_|next_|target\b)", str(code))
