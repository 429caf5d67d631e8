"""Results as JUnit XML, which CI servers display."""

from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from seedfsm.check.mutation import Fate
from seedfsm.check.report import OVERLAP, RANGE, SHARED_RESULT, Report
from seedfsm.core.text import one_line


def junit(report: Report, fates: Iterable[Fate] = (), strict: bool = False) -> str:
    """A test case for each invariant and mutant. With `strict`, warnings are a failure."""
    suite = ElementTree.Element("testsuite", name=f"seedfsm verify {one_line(report.spec)}")
    for group, name, failure in _cases(report, fates, strict):
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=one_line(name))
        if failure:
            ElementTree.SubElement(case, "failure", message=failure.split("\n")[0]).text = failure
        elif group == "invariants" and not report.complete:
            ElementTree.SubElement(case, "skipped", message="the search did not finish")
    for attribute, tag in [("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")]:
        suite.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.SubElement(suite, "system-out").text = str(report)
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _cases(report: Report, fates: Iterable[Fate], strict: bool) -> Iterator[tuple[str, str, str]]:
    """Each case's group, name, and the text of its failure if it failed."""
    failures = {v.invariant: v.explain(report.spec) for v in report.violations}
    examples = [v.explain(report.spec) for v in report.violations if v.kind == "example"]
    for name in (*report.invariants, OVERLAP, SHARED_RESULT, RANGE):
        yield "invariants", name, failures.get(name, "")
    yield "spec", "examples", "\n".join(examples)
    yield "spec", "the search is complete", "" if report.complete else report.summary
    if strict:
        yield "spec", "no warnings", "\n".join(map(one_line, report.warnings))
    for fate in fates:
        yield "mutants", fate.mutant, "" if fate.ok else fate.verdict
