"""The section that says what the agent may and may not do."""

from collections.abc import Iterator, Mapping, Sequence
from string.templatelib import Template

from seedfsm.render import summary
from seedfsm.render.page.markup import Concern, quoted
from seedfsm.render.prose import Passage, label
from seedfsm.render.summary import Ruling, Rulings, Way
from seedfsm.spec.resolved import Spec

_TONES = {"allowed": "good", "at times": "doubt", "on approval": "doubt", "never": "bad"}


def concerns(rulings: Rulings) -> Iterator[Concern]:
    for each in (ruling for _, own in rulings for ruling in own if ruling.deed.guarded):
        if each.answer in ("allowed", "at times"):
            title = each.deed.title
            yield "bad", t"With nobody's approval, the agent may {title[0].lower()}{title[1:]}."


def section(spec: Spec, rulings: Rulings) -> Iterator[Template]:
    for chapter, own in rulings:
        yield t"<h3>{chapter.heading}</h3><p>{chapter.introduction}</p>"
        yield from (_entry(spec, each) for each in own)
        yield from _lists(chapter.lists)
    for heading, sentences in summary.provisions(spec).items():
        if sentences:
            yield t"<h3>{heading}</h3>"
        for name, text in sentences.items():
            anchor = f"{heading.split()[0].rstrip(':').lower()}-{name}"
            passage = Passage(text) if isinstance(text, str) else text
            yield t"""<div class="entry" id="{anchor}"><b>{name}.</b> {passage.text}
{_bullets(passage)}</div>"""


def _bullets(passage: Passage) -> Iterator[Template]:
    for lead, items in passage.lists.items():
        if items:
            shown = (t"<li>{i if isinstance(i, str) else _bullets(i)}</li>" for i in items)
            yield t"<div>{lead}:<ul>{shown}</ul></div>"


def _entry(spec: Spec, ruling: Ruling) -> Template:
    deed, badge = ruling.deed, t'<span class="badge {_TONES[ruling.answer]}">{ruling.answer}</span>'
    unless = " Unless an interlock holds." * bool(ruling.interlocks and not ruling.sentences)
    said = ruling.sentences or (unless if ruling.answer != "never" else "")
    title = deed.title + ", with the exceptions listed below" * deed.has_exceptions
    heading = t"{badge} <b>{title}.</b> {said}"
    if not (more := list(_particulars(spec, ruling))):
        return t'<p class="entry" data-event="{deed.event}">{heading}</p>'
    unfolded = "open" * (deed.guarded and ruling.answer != "never")
    return t"""<details class="entry" data-event="{deed.event}" {unfolded}>
<summary>{heading}</summary>{more}</details>"""


def _particulars(spec: Spec, ruling: Ruling) -> Iterator[Template]:
    for number, way in enumerate(ruling.ways):
        lead = "Or" if number else "Shortest way there"
        yield t'<div class="way">{lead}: {_way(spec, way)}</div>'
    if ruling.voice:
        yield t'<p class="voice told">{quoted(ruling.voice)}</p>'
    for fact in ruling.computed:
        yield t'<p class="note">{fact} is <code>{spec.computed[fact].shown()}</code></p>'
    if ruling.interlocks:
        links = (t'<a href="#interlocks-{name}">{name}</a>' for name in ruling.interlocks)
        yield t'<p class="note">Interlocks that apply: {links}</p>'
    yield from _lists(ruling.deed.covers)


def _way(spec: Spec, way: Way) -> Template:
    def move(event: str, facts: str) -> Template:
        needed = f"({facts})" * bool(facts)
        return t'<li class="{spec.events[event].by}">{f"{label(spec, event)} {needed}"}</li>'

    return t"<ol>{(move(*each) for each in way)}</ol>"


def _lists(lists: Mapping[str, Sequence[str]]) -> Iterator[Template]:
    for lead, items in lists.items():
        if items:
            yield t'<p class="note">{lead}: {(t"<code>{item}</code>" for item in items)}</p>'
