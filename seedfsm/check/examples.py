"""Examples pin what happens before a step, where the proof does not look."""

from collections.abc import Iterator

from attrs import asdict, fields_dict

from seedfsm.check.domain import domain_of
from seedfsm.check.report import Violation
from seedfsm.spec.model import Examples
from seedfsm.spec.resolved import Spec
lazy from seedfsm.core import fact_examples


def count_examples(spec: Spec) -> int:
    tables = asdict(spec.examples, recurse=False)
    of_domain = (tables[name] for name in tables.keys() - fields_dict(Examples).keys())
    return sum(map(len, [*spec.examples.facts.values(), *of_domain]))


def failed_examples(spec: Spec) -> Iterator[Violation]:
    yield from failed_facts(spec)
    domain = domain_of(spec)
    for table, key, expected, found in domain.tried_examples(spec) if domain else ():
        if found != expected:
            message = f"{key!r} should give {expected!r}, and gives {found!r}"
            yield Violation(f"examples.{table}", "example", message)


def failed_facts(spec: Spec) -> Iterator[Violation]:
    for fact, message in fact_examples.failures(spec) if spec.examples.facts else ():
        yield Violation(f"examples.facts.{fact}", "example", message)
