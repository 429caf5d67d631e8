"""Diagrams are read back from what Graphviz and Mermaid make of them."""

import html
import itertools
import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from seedfsm.check import verify
from seedfsm.render import diagram
from seedfsm.spec.loader import load_spec
from seedfsm.spec.sources import bundled
from tests.programs import need
from tests.render.conftest import AWKWARD, SHOP

SPECS = {name: load_spec(name) for name in bundled()}
# A machine that one spec takes over from another unchanged is drawn once.
DRAWINGS = {
    diagram(spec, machine): pytest.param(spec, machine, id=f"{name}-{machine or 'overview'}")
    for name, spec in SPECS.items()
    for machine in [None, *spec.machines]
}
MACHINES = [each for each in DRAWINGS.values() if each.values[1]]

RENDER = """async (source) => {
  document.body.replaceChildren();
  const { svg } = await mermaid.render("drawing", source);
  document.body.innerHTML = svg;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const lines = (each) => {
    const text = each?.querySelector("text");
    const spans = !text ? [] : text.children.length ? [...text.children] : [text];
    // Mermaid wraps a long label after a hyphen.
    return spans.map((span) => span.textContent).join("\\n").replaceAll("-\\n", "-").split("\\n")
      .filter(Boolean);
  };
  const edges = all(".edge:not(.edge-thickness-invisible)").map((each) => [
    each.dataset.ast,
    each.getAttribute("class") + (each.querySelector("circle") ? " circle" : ""),
    lines(document.querySelector(`.edgeLabel[data-id="${each.dataset.id}"]`)),
  ]);
  const labels = all(".edgeLabel, .node, .cluster-label")
    .map((each) => [each.textContent, each.getBoundingClientRect().toJSON()]);
  const points = all(".edge:not(.edge-thickness-invisible) path").flatMap((path) =>
    Array.from({ length: path.getTotalLength() }, (_, at) =>
      path.getPointAtLength(at).matrixTransform(path.getScreenCTM())));
  const crossed = all("text.cluster-label").filter((title) => {
    const { left, top, bottom } = title.getBoundingClientRect();
    const letters = title.textContent.replace(/[\\s\\u2060]+$/, "").length;
    const right = left + title.getSubStringLength(0, letters) * title.getScreenCTM().a;
    return points.some(({ x, y }) => x > left - 2 && x < right + 2 && y > top && y < bottom);
  }).map((title) => title.textContent);
  const boxes = all(".node").map((each) => [each.dataset.id, lines(each)]);
  return { edges, labels, crossed, boxes };
}"""


def lines_of(markup):
    return [html.unescape(re.sub("<[^>]*>", "", each)) for each in markup.split("</tr>")[:-1]]


def through_graphviz(source):
    """Boxes with their lines, and arrows as (source, to, actor, lines)."""
    done = subprocess.run([need("dot"), "-Tjson0"], input=source, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    graph = json.loads(done.stdout)
    names = [each["name"] for each in graph["objects"]]
    text = {each["name"]: lines_of(each["label"]) for each in graph["objects"]}
    pieces = []
    for edge in graph.get("edges", []):
        if edge.get("style") != "invis":
            ends = [edge.get(f"l{end}") or names[edge[end]] for end in ("tail", "head")]
            ends = [end.removeprefix("cluster-") for end in ends]
            actor = {"2.8": "operator", "1.6": "condition"}.get(edge["penwidth"], "agent")
            pieces.append((ends, edge["dir"], "system" if edge.get("style") else actor))
    arrows = []
    for ends, direction, actor in pieces:
        if direction != "none":
            start, to = ends if direction == "forward" else ends[::-1]
            feeders = [set(e) - {start} for e, d, _ in pieces if d == "none" and start in e]
            if start.startswith("a-"):
                arrows += [(source, to, actor, text[start]) for (source,) in feeders]
            else:
                arrows.append((start, to, actor, []))
    return {name: lines for name, lines in text.items() if name.startswith("s-")}, arrows


def through_mermaid(page, source):
    drawn = page.evaluate(RENDER, source)
    actors = {"circle": "condition", "thickness-thick": "operator", "dotted": "system", "": "agent"}
    arrows = [
        (
            *re.match(r"e:([\w-]+)>([\w-]+)", ends).groups(),
            next(actor for sign, actor in actors.items() if sign in look),
            lines,
        )
        for ends, look, lines in drawn["edges"]
    ]
    return dict(drawn["boxes"]), arrows, drawn["labels"]


def declared_rows(spec, machine):
    rows = set()
    for trigger, each in spec.document.machines[machine].on.items():
        question = spec.document.questions.get(trigger)
        for row in each:
            words = (question.prefix if question else trigger) + f" if {', '.join(row.if_)}" * bool(
                row.if_
            )
            for source in row.from_:
                stays = row.to is None or (
                    row.to == source and source in spec.machines[machine].leaves
                )
                by = None if stays else spec.events[trigger].by
                rows.add((source, None if stays else row.to, by, " ".join(words.split())))
    return rows


def drawn_rows(spec, boxes, arrows):
    names = {*spec.events, *(question.prefix for question in spec.document.questions.values())}

    def state(id_):
        return "@back" if id_.endswith("-back") else id_.split("-")[2]

    def entries(lines):
        marked = (f"\0{line}" if line in names else line for line in lines)
        return [each.strip() for each in " ".join(marked).split("\0")[1:]]

    rows = set()
    for source, to, actor, lines in arrows:
        assert lines[0] in names
        rows |= {(state(source), state(to), actor, each) for each in entries(lines)}
    for id_, lines in boxes.items():
        staying = " ".join(lines).split("↻ ")[1:]
        rows |= {(state(id_), None, None, each.strip()) for each in staying}
    return rows


@pytest.mark.parametrize(("spec", "machine"), MACHINES)
def test_graphviz_draws_every_row_and_nothing_else(spec, machine):
    boxes, arrows = through_graphviz(diagram(spec, machine, "dot"))
    assert drawn_rows(spec, boxes, arrows) == declared_rows(spec, machine)
    leaves = {id_.split("-")[2] for id_ in boxes if id_.count("-") == 2}
    assert leaves == set(spec.machines[machine].leaves)


@pytest.mark.parametrize(("spec", "machine"), DRAWINGS.values())
def test_mermaid_draws_every_row_and_no_label_overlaps(mermaid, spec, machine):
    boxes, arrows, labels = through_mermaid(mermaid, diagram(spec, machine))
    if machine:
        assert drawn_rows(spec, boxes, arrows) == declared_rows(spec, machine)
    assert mermaid.evaluate(RENDER, diagram(spec, machine))["crossed"] == []
    assert len(labels) > len([arrow for arrow in arrows if arrow[3]])
    for (one, a), (two, b) in itertools.combinations(labels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 1, (one, two)


@pytest.mark.parametrize(
    ("name", "machine", "cycle"),
    [
        ("seed", "phase", "idle observe plan execute verify condense gmode"),
        ("tdd", "stage", "red must_fail green must_pass refactor must_still_pass"),
    ],
)
def test_the_main_cycle_reads_downwards(mermaid, name, machine, cycle):
    boxes = [f"s-{machine}-{leaf}" for leaf in cycle.split()]
    mermaid.evaluate(RENDER, diagram(name, machine))
    tops = [mermaid.locator(f'.node[data-id="{box}"]').bounding_box()["y"] for box in boxes]
    assert tops == sorted(set(tops))
    source = diagram(name, machine, "dot")
    plain = subprocess.check_output([need("dot"), "-Tplain"], input=source, text=True)
    heights = [float(re.search(rf'node "{box}" \S+ (\S+)', plain)[1]) for box in boxes]
    assert heights == sorted(set(heights), reverse=True)


def test_the_overview_shows_the_gate_and_the_safe_lock(mermaid, seed):
    for boxes, arrows, *_ in (
        through_graphviz(diagram(seed, format="dot")),
        through_mermaid(mermaid, diagram(seed)),
    ):
        (gate,) = (id_ for id_, lines in boxes.items() if lines == ["OR", "admission"])
        assert {(source, actor) for source, to, actor, _ in arrows if to == gate} == {
            ("s-phase-gmode", "condition"),
            ("s-plugin_lock_approval-raised", "condition"),
            ("s-lock-locked", "operator"),
        }
        ways = {to for source, to, *_ in arrows if source == gate}
        assert ways == {"s-lock-open", "s-lock-birthing"}
        (safe,) = (id_ for id_, lines in boxes.items() if lines[:1] == ["safe_lock"])
        assert "leaving the phase" in boxes[safe]
        assert [source for source, to, *_ in arrows if to == safe] == ["s-lock-open"]


def test_the_overview_follows_the_spec(variant):
    path = variant("[guards]\nadmission = \"phase == 'verify' and not subagent\"")
    boxes, arrows = through_graphviz(diagram(path, format="dot"))
    assert ["AND", "admission", "and not subagent"] in boxes.values()
    wires = [(source, lines) for source, _, actor, lines in arrows if actor == "condition"]
    assert wires == [("s-phase-cycle", ["phase == 'verify'"]), ("s-integrity-intact", [])]


def test_an_interlock_on_one_trigger_stands_before_its_gate(variant):
    when = "event == 'unlock_plugin' and not integrity == 'intact'"
    path = variant(f'[interlocks.tidy]\nwhen = "{when}"')
    boxes, arrows = through_graphviz(diagram(path, format="dot"))
    (veto,) = (id_ for id_, lines in boxes.items() if lines[0] == "tidy")
    assert {a for a, b, *_ in arrows if b == veto} == {"s-lock-locked", "s-integrity-intact"}
    assert [boxes[b][0] for a, b, *_ in arrows if a == veto] == ["OR"]


def test_calls_budgets_time_and_data_are_drawn(mermaid):
    need("dot")
    expected = {
        "purse": [
            "call.spends if purse.spent < 3 sets purse.spent += 1",
            "refused on: frozen_purse (event == 'call.spends' and purse == 'frozen')",
            "supervisor: 2 different people with the role supervisor",
            "purse.spent: 0 to 3",
            "spends: refund, send-voucher",
        ],
        "auth": ["lapse after 15m", "result.find_user"],
        None: ["frozen_purse", "never comes before", "user, from result.find_user", "large, own"],
    }
    for machine, texts in expected.items():
        mermaid.evaluate(RENDER, diagram(SHOP, machine))
        by_graphviz = ElementTree.fromstring(diagram(SHOP, machine, "svg")).itertext()
        for drawn in ("".join(by_graphviz), mermaid.locator("svg").first.text_content()):
            squeezed = "".join(drawn.split())
            assert [text for text in texts if "".join(text.split()) not in squeezed] == []


def test_every_interlock_is_in_the_overview(seed):
    drawn = diagram(seed, format="dot")
    assert [each.name for each in seed.interlocks if each.name not in drawn] == []


def test_awkward_text_stays_text(mermaid, awkward):
    need("dot")
    for machine in (None, "graph"):
        picture = ElementTree.fromstring(diagram(awkward, machine, "svg"))
        assert {each.text for each in picture.findall(".//{*}text")} >= set(AWKWARD)
        mermaid.evaluate(RENDER, diagram(awkward, machine))
        shown = "".join(mermaid.locator("svg").first.text_content().split())
        assert [text for text in AWKWARD if "".join(text.split()) not in shown] == []
        assert mermaid.locator("body script, body img, body a, body math").count() == 0


@pytest.mark.slow
def test_a_counterexample_is_numbered(variant, cli):
    path = variant('[machines.phase.on]\nback_to_plan = { from = "condense", to = "plan" }')
    (violation,) = verify(path).violations
    status, source, _ = cli(
        "diagram", path, "--machine", "phase", "--format", "dot", "--counterexample"
    )
    boxes, arrows = through_graphviz(source)
    steps = {lines[0]: (a, b) for a, b, _, lines in arrows if lines[0].startswith("(")}
    assert status == 0
    assert steps[f"({len(violation.trace)}) back_to_plan"] == ("s-phase-condense", "s-phase-plan")
    assert len(steps) == len(violation.trace) - 1  # the prompt does not move this machine
    assert [id_ for id_, lines in boxes.items() if "▶ now" in lines] == ["s-phase-plan"]
    assert cli("diagram", path, "--counterexample", "other")[0] == 2
    assert "no counterexample" in cli("diagram", "seed", "--counterexample")[2]


def test_the_current_state_is_marked(repo, cli, monkeypatch):
    repo.go_to("plan")
    monkeypatch.chdir(repo.root / "src")
    marked = re.findall("▶ now[^<]*", cli("diagram", "--current")[1])
    assert "▶ now in plan" in marked
    assert "class s-phase-plan is_marked" in cli("diagram", "--current", "--machine", "phase")[1]


@pytest.mark.slow
def test_output_does_not_depend_on_hashing(seed):
    program = "from seedfsm.render import *; s = 'seed'\n"
    program += "print(diagram(s), diagram(s, 'lock', 'dot'), table(s))"
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("name", ["a.mmd", "a.dot", "a.svg", "README.md"])
def test_check_finds_a_stale_diagram(name, tmp_path, cli, variant, monkeypatch):
    form = {"a.dot": "dot", "a.svg": "svg"}.get(name, "mermaid")
    if form == "svg":
        need("dot")
    text = diagram("seed", format=form)
    text = f"# Rules\n\n```mermaid\n{text}```\n" if name == "README.md" else text
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("PATH", "")
    assert cli("diagram", "seed", "--check", tmp_path / name) == (0, "", "")
    changed = variant("[guards]\nadmission = \"phase == 'gmode'\"")
    status, _, errors = cli("diagram", changed, "--check", tmp_path / name)
    assert (status, "stale" in errors) == (1, True)


def test_bad_input_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("diagram", "--machine", "phaze")[::2] == (
        2,
        "seedfsm: unknown machine 'phaze'; the nearest is 'phase'\n",
    )
    assert cli("diagram", "--check", "missing.mmd")[0] == 2
    assert cli("diagram", "--current")[0] == 2
    monkeypatch.setenv("PATH", "")
    status, _, errors = cli("diagram", "--format", "svg")
    assert (status, "apt install graphviz" in errors) == (1, True)
