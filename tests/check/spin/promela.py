"""A spec as a Promela model, written to make SPIN fast.

One process loops over the triggers. Each is an `atomic` block that is entered only from states
where it has a row, chooses only the facts that it reads, and takes its step in a `d_step` on hidden
temporaries. So SPIN stores the states of the spec and no others. What cannot move the state does
not branch: permits, and facts that only invariants read, are unrolled into assertions.

A result has one block for each set of facts that it may lack: its rows stumble on those, and
invariants see each value that they could have had. An invariant about order has a flag
in the state, which says that its earlier step is owed.
"""

import itertools
import re

from attrs import evolve

from seedfsm.spec.terms import Binary, Const, Logic, Performs, Ref, walk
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
    plain,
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


def interruptions(table):
    """The leaves of each top-level state that some row leaves by `@back`."""
    rows = [row for rows in table.on.values() for row in rows if row.to == "@back"]
    left = {leaf for row in rows for name in row.from_ for leaf in subtree(table.states, name)}
    return [leaves([top]) for top in table.states if left & set(leaves([top]))]


def facts_in(*codes):
    return sorted(set(re.findall(r"\bf_(\w+)", " ".join(map(str, codes)))))


def expressions(row):
    return [*(check.test for check in row.checks), *(each.value for each in row.assignments)]


def block(lines):
    return ";\n".join(lines) or "skip"


def only_if(test, lines):
    if isinstance(test, int):
        return lines if test else []
    return [f"if\n:: {test} ->\n{block(lines)}\n:: else\nfi"]


def fail_once(index, test):
    flag = f"broken_{index}"
    return only_if(every([test, f"!{flag}"]), [f"{flag} = 1", f"assert(!{flag})"])


def one_of(name, values):
    return "if " + " ".join(f":: {name} = {value}" for value in values) + " fi"


class Model:
    def __init__(self, spec, *, jobs=2, plugins=2, tests=2, sessions=2, names=2):
        self.spec, self.jobs, self.codes = spec, jobs, Codes()
        self.sizes = {"plugin": plugins, "file": tests, "session": sessions, "name": names}
        self.kinds, self.start = {(False, "job"): "job"}, {(False, "job"): NONE}
        self.ranges = {}
        for machine in spec.machines.values():
            self.kinds[machine.per_job, machine.name] = "state"
            self.start[machine.per_job, machine.name] = self.codes[leaves(machine.table.states)[0]]
            for key, type_ in machine.variables.items():
                self.kinds[machine.per_job, key] = type_.kind
                self.start[machine.per_job, key] = FALSE if type_.kind == "bool" else NONE
                if type_.kind == "int":
                    self.ranges[machine.per_job, key] = type_.low, type_.high
                    inside = type_.low <= 0 <= type_.high
                    self.start[machine.per_job, key] = 0 if inside else type_.low
        self.domains = {plain(name): self.domain(name, type_) for name, type_ in spec.facts.items()}
        self.orders = {
            n: i for n, i in enumerate(spec.invariants) if i.kind in ("after", "between")
        }
        self.context = Context(self.codes, self.kinds)
        self.firsts = sorted({interlock.first for interlock in spec.interlocks} - {None})

    def __str__(self):
        events = [e for e in self.spec.events.values() if e.kind != "permit" or self.orders]
        triggers = [
            self.trigger(event, missing) for event in events for missing in self.lacks(event)
        ]
        options = [f"d_step {{\n{block(self.standing_checks())}\n}}", *filter(None, triggers)]
        loop = "\n".join(f":: {option}" for option in options)
        assert len(self.codes) + TRUE < 256, "too many names for a byte"
        return (
            f"{block(self.declarations(loop))};\nactive proctype rules() {{\ndo\n{loop}\nod\n}}\n"
        )

    def lacks(self, event):
        """Each set of facts that the event can go ahead without."""
        rows = [row for each in self.spec.machines.values() for row in each.rows_for(event)]
        terms = [term for row in rows for term in expressions(row) if event.kind == "result"]
        refs = [part for term in terms for part in walk(term) if isinstance(part, Ref)]
        settled = [name for name, each in self.spec.computed.items() if each.otherwise is not None]
        facts = sorted({plain(r.key) for r in refs if r.source == "facts" and r.key not in settled})
        return [each for n in range(len(facts) + 1) for each in itertools.combinations(facts, n)]

    def domain(self, fact, type_):
        if type_.kind in self.sizes:
            return range(0 if type_.optional else 1, self.sizes[type_.kind] + 1)
        if type_.kind == "int":
            return range(type_.low, type_.high + 1)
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
                yield f"{'int' if kind == 'int' else 'byte'} {name} = {self.start[per_job, key]}"
            yield f"hidden {'int' if kind in ('counter', 'int') else 'byte'} next_{name}"
        for fact in facts_in(loop):
            is_small = 0 <= min(self.domains[fact]) <= max(self.domains[fact]) < 256
            yield f"{'byte' if is_small else 'int'} f_{fact}"
        for index, invariant in self.orders.items():
            yield f"byte owed_{index} = {int(invariant.kind == 'after')}"
        yield from (f"hidden byte broken_{index}" for index in range(len(self.spec.invariants) + 1))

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
        for index, invariant in enumerate(self.spec.invariants):
            parts = [*walk(invariant.when), *walk(invariant.then)] if first else []
            if invariant.kind != kind or (first and Performs(first) not in parts):
                continue

            def breaks(here, invariant=invariant):
                cases = [(1, here)]
                if invariant.each_job:
                    ids = range(1, self.jobs + 1)
                    cases = [(binary("<=", job, jobs), evolve(here, job=job)) for job in ids]
                failures = (
                    every([exists, each.test(invariant.when), negate(each.test(invariant.then))])
                    for exists, each in cases
                )
                return every([some(failures), happens(here)])

            free = [fact for fact in facts_in(breaks(context)) if fact not in chosen]
            broken = some(
                breaks(evolve(context, facts=dict(zip(free, values, strict=True))))
                for values in itertools.product(*(self.domains[fact] for fact in free))
            )
            lines += fail_once(index, broken)
        return lines

    def order_checks(self, context):
        lines = []
        for index, invariant in self.orders.items():
            assert not invariant.each_job, "not translated"
            due, earlier = context.test(invariant.when), context.test(invariant.then)
            lines += fail_once(index, every([due, f"owed_{index}"]))
            lines += only_if(earlier, [f"owed_{index} = 0"])
            lines += only_if(due, [f"owed_{index} = 1"]) if invariant.kind == "between" else []
        return lines

    def trips(self, context, first):
        """That the interlocks call for `first`, or with None, that none of them holds."""
        if context.event.kind == "result":
            return int(first is None)
        holding = [
            (interlock.first, context.test(interlock.when)) for interlock in self.spec.interlocks
        ]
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

    def trigger(self, event, missing):
        machines = [machine for machine in self.spec.machines.values() if machine.keys_for(event)]
        written = frozenset(key for machine in machines for key in self.writes(machine, event))
        target = {"focused": "v_job", "new": "(jobs + 1)", "arg": "target"}[event.target]
        context = evolve(self.context, event=event, written=written, target=target, missing=missing)
        context = evolve(context, effects=self.effects(machines, context))

        enabled = [[self.enabled(c, row, context) for row in c.rows_for(event)] for c in machines]
        moving = [binary("==", self.total(rows), 1) for rows in enabled]
        legal = every([*(context.test(check.test) for check in event.checks), *moving])
        legal = 1 if event.kind == "result" else legal
        if legal == 0:
            return None
        moves = [line for machine in machines for line in self.move(machine, context)]
        unbarred = self.trips(context, None)
        spills = some(
            every([self.selected(machine, row, context), negate(self.fits(row, context))])
            for machine in machines
            for row in machine.rows_for(event)
        )
        approved = every(
            some([negate(context.test(each.when)), context.test(Ref("facts", f"approved.{name}"))])
            for name, each in self.spec.approvals.items()
            if event.kind == "call"
        )
        goes_ahead = 1 if event.kind == "result" else every([negate(spills), approved])
        in_order = self.order_checks(context)
        chosen = facts_in(
            legal, unbarred, spills, approved, *moves, *in_order, *context.effects.values()
        )

        jobs, birth = "jobs", []
        if event.target == "new":
            jobs, birth = "next_jobs", [f"next_jobs = jobs + {self.is_born(machines, context)}"]
        cells = [cell for key in sorted(written) for cell in self.cells(*key)]
        accept = [
            *self.assertions("step", context, jobs, chosen),
            *in_order,
            *(f"{cell} = next_{cell}" for cell, kept in cells if kept),
            *["jobs = next_jobs"] * len(birth),
        ]
        copy = [f"next_{cell} = {cell if kept else 0}" for cell, kept in cells]
        deferred = []
        for first in self.firsts:
            still = evolve(context, written=frozenset(), effects={first: 1})
            if checks := self.assertions("step", still, "jobs", chosen, first):
                deferred += only_if(self.trips(context, first), checks)
        accept = [*fail_once(len(self.spec.invariants), spills), *only_if(goes_ahead, accept)]
        body = only_if(legal, [*copy, *moves, *birth, *deferred, *only_if(unbarred, accept)])

        choices = [one_of(f"f_{fact}", self.domains[fact]) for fact in chosen]
        body += [f"f_{fact} = 0" for fact in chosen]
        if event.target == "arg":
            ids = range(1, self.jobs + 1)
            choices.append(f"if {' '.join(f':: {n} <= jobs -> target = {n}' for n in ids)} fi")
            body.append("target = 0")
        entry = self.entry(machines, context)
        if not choices:
            return f"d_step {{ /* {event.name} */\n{entry} ->\n{block(body)}\n}}"
        steps = block([*choices, f"d_step {{\n{block(body)}\n}}"])
        return f"atomic {{ /* {event.name} */\n{entry} ->\n{steps}\n}}"

    def entry(self, machines, context):
        """All that can be decided before any fact is chosen."""
        event = context.event
        room = {"focused": 1, "new": f"(jobs < {self.jobs})", "arg": "(jobs > 0)"}[event.target]
        if event.kind == "result":
            return 1
        early = []
        for machine in machines:
            early.append(
                some(
                    every(test for test in self.conditions(machine, row, context) if known(test))
                    for row in machine.rows_for(event)
                )
            )
        bars = [negate(context.test(each.when)) for each in self.spec.interlocks if not each.first]
        return every([room, *early, *filter(known, bars)])

    @staticmethod
    def total(tests):
        return tests[0] if len(tests) == 1 else f"({' + '.join(map(str, tests))})" if tests else 0

    def conditions(self, machine, row, context):
        source = "target" if machine.per_job else "state"
        origins = {leaf for name in row.table.from_ for leaf in subtree(machine.table.states, name)}
        yield self.codes.among(context.value(Ref(source, machine.name)), origins)
        if row.table.to == "@back":
            yield negate(binary("==", context.value(Ref(source, machine.back)), NONE))
        yield from (context.test(check.test) for check in row.checks)

    def enabled(self, machine, row, context):
        fits = self.fits(row, context) if context.event.kind == "result" else 1
        return every([self.selected(machine, row, context), fits])

    def selected(self, machine, row, context):
        """That the row's conditions hold. On a result, its machine must also be able to tell."""
        holds = every(self.conditions(machine, row, context))
        if context.event.kind != "result":
            return holds
        doubts = [context.stumbles(each.value) for each in row.assignments]
        for other in machine.rows_for(context.event):
            tests = list(self.conditions(machine, other, context))
            guards = Logic("and", tuple(check.test for check in other.checks))
            doubts.append(
                every([*tests[: len(tests) - len(other.checks)], context.stumbles(guards)])
            )
            doubts += [every(tests)] if other is not row else []
        return every([holds, negate(some(doubts))])

    def fits(self, row, context):
        """That the row leaves each int in its range."""
        tests = []
        for each in row.assignments:
            source, value = each.place.source, context.value(each.value)
            if limits := self.ranges.get((source != "state", each.place.key)):
                inside = every([binary(">=", value, limits[0]), binary("<=", value, limits[1])])
                no_job = 0 if source == "state" else binary("==", context.index(source), NONE)
                tests.append(some([no_job, inside]))
        return every(tests)

    def destinations(self, machine, event):
        states = machine.table.states
        for row in machine.rows_for(event):
            if row.table.to is not None:
                back = row.table.to == "@back"
                yield from leaves(states) if back else subtree(states, row.table.to)[:1]

    def writes(self, machine, event):
        keys = {
            (assignment.place.source != "state", assignment.place.key)
            for row in machine.rows_for(event)
            for assignment in row.assignments
        }
        if reached := set(self.destinations(machine, event)):
            cleared = machine.variables if leaves(machine.table.states)[0] in reached else ()
            back = [machine.back] if interruptions(machine.table) else []
            keys |= {(machine.per_job, key) for key in [machine.name, *cleared, *back]}
        return {key for key in keys if self.kinds[key] != "text"}

    def cells(self, per_job, key):
        """A variable's places, and whether they are part of the state."""
        kept = self.kinds[per_job, key] != "counter"
        if per_job:
            return [(f"{variable(f'job.{key}')}[{n}]", kept) for n in range(self.jobs)]
        return [(variable(key), kept)]

    @staticmethod
    def cell(machine, key, context):
        if machine.per_job:
            return f"{variable(f'job.{key}')}[{context.target} - 1]"
        return variable(key)

    def move(self, machine, context):
        states, leaf = machine.table.states, self.cell(machine, machine.name, context)
        back = self.cell(machine, machine.back, context)
        lines = []
        for row in machine.rows_for(context.event):
            body = [line for each in row.assignments for line in self.assign(each, context)]
            if (to := row.table.to) is not None:
                to = back if to == "@back" else self.codes[subtree(states, to)[0]]
                body.append(f"next_{leaf} = {to}")
            lines += only_if(self.enabled(machine, row, context), body) if body else []
        reached = set(self.destinations(machine, context.event))
        if reached and (groups := interruptions(machine.table)):
            before = [self.codes.among(leaf, group) for group in groups]
            after = [self.codes.among(f"next_{leaf}", group) for group in groups]
            stays = some(map(every, zip(before, after, strict=True)))
            lines.append(f"next_{back} = {choose(stays, back, choose(some(after), leaf, NONE))}")
        if (first := leaves(states)[0]) in reached:
            home = every([self.changes(leaf), self.codes.among(f"next_{leaf}", [first])])
            cleared = [
                f"next_{self.cell(machine, key, context)} = {self.start[machine.per_job, key]}"
                for key in machine.variables
                if (machine.per_job, key) in context.written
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

    def is_born(self, machines, context):
        """A new job exists once a row moves it, sets something of it, or focuses it."""
        if any(machine.per_job for machine in machines):
            return 1
        touched = [
            self.enabled(machine, row, context)
            for machine in machines
            for row in machine.rows_for(context.event)
            if any(each.place.source == "target" for each in row.assignments)
        ]
        return some([*touched, binary("==", context.index("next_job"), context.target)])

    def effects(self, machines, context):
        """For each effect, when the step has it: a row says `do`, or a state with work begins."""
        causes = {}
        for machine in machines:
            for row in machine.rows_for(context.event):
                for effect in row.table.do:
                    causes.setdefault(effect, []).append(self.enabled(machine, row, context))
            leaf, reached = variable(machine.name), set(self.destinations(machine, context.event))
            for state, work in machine.table.work.items():
                inside = reached & set(subtree(machine.table.states, state))
                begins = every([self.changes(leaf), self.codes.among(f"next_{leaf}", inside)])
                causes.setdefault(work, []).append(begins)
        return {effect: some(tests) for effect, tests in causes.items()}


def known(code):
    return not re.search(r"\b(f_|next_|target\b)", str(code))
