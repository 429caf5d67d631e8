"""The section with the diagrams, and the frame that the script fills with moves."""

import json
import re
from collections.abc import Iterator
from string.templatelib import Template

from seedfsm.render.dot import GraphvizError, dot, svg
from seedfsm.render.machine import Marks, machine_picture
from seedfsm.render.overview import overview_picture
from seedfsm.render.page.markup import Markup
from seedfsm.render.page.script import names
from seedfsm.spec.resolved import Spec


def section(spec: Spec) -> Template:
    return t"""<noscript><p>Stepping through the states needs JavaScript.</p></noscript>
<div id="tour">
<div id="stage"><dl id="where"></dl><div id="tabs"></div>
<div id="pane" tabindex="0" role="group" aria-label="Diagrams">{_figures(spec)}</div>
<button id="zoom" aria-pressed="false">Full size</button></div>
<div id="walk">
<div id="actor">{_actor(spec)}</div>
<p><button id="undo">Undo</button> <button id="restart">Start again</button></p>
<div id="script" hidden><p id="script-title"></p><button id="next"></button></div>
<div id="news" tabindex="-1" aria-live="polite"></div>
<div id="moves"></div>
<div id="refused"></div>
<h3>Steps taken</h3><ol id="taken"></ol>
</div>
</div>
<dialog id="why"><div id="why-text"></div>
<p><button id="why-close" autofocus>Close</button></p></dialog>"""


def _figures(spec: Spec) -> list[Template]:
    pictures = {"": overview_picture(spec, Marks())}
    pictures |= {name: machine_picture(spec, name, Marks()) for name in spec.machines}
    try:
        return [_figure(name, svg(dot(picture))) for name, picture in pictures.items()]
    except GraphvizError as error:
        return [t'<p class="note">This page has no diagrams. {error}</p>']


def _figure(machine: str, drawing: str) -> Template:
    width = re.findall(r'width="(\d+pt)"', drawing)[0]
    # A state is in several drawings, and an id may stand only once in a page.
    body = re.sub(r"<title>.*?</title>\n|<!--.*?-->\n", "", drawing).replace(
        "<g id=", "<g data-box="
    )
    return t"""<figure data-machine="{machine}" style="--width: {width}">
<figcaption>{machine or "Overview"}</figcaption>{Markup(body)}</figure>"""


def _actor(spec: Spec) -> Iterator[Template]:
    """A choice for each fact that says who is acting."""
    for name, type_ in spec.facts.items():
        if type_.kind == "session" or (name, type_.kind) == ("subagent", "bool"):
            values = (
                {"no": False, "yes": True}
                if type_.kind == "bool"
                else {n: n for n in names(spec)["session"]}
            )
            options = (t'<option value="{json.dumps(v)}">{k}</option>' for k, v in values.items())
            yield t'<label>{name} <select name="{name}">{options}</select></label>'
