"""The review page: one HTML file that fetches nothing.

Each section has a module of its own. `script` hands the spec to the three scripts.
"""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib import metadata, resources
from string.templatelib import Template

import tomlkit

from seedfsm.check import Report
from seedfsm.core.text import counted, printable
from seedfsm.render import summary
from seedfsm.render.page import changes, grids, guarantees, rules, tour
from seedfsm.render.page.markup import Concern, Markup, html
from seedfsm.render.page.script import script_data
from seedfsm.render.prose import short_name
from seedfsm.spec.resolved import Spec

_SCRIPTS = ("step.js", "walk.js", "page.js")


def page(spec: Spec, checked: Report) -> str:
    script = "\n".join(map(_asset, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    rulings = summary.rulings(spec)
    inheritances = changes.compare(spec)
    concerns = [
        *rules.concerns(rulings),
        *changes.concerns(inheritances),
        *guarantees.concerns(checked),
    ]
    title = f"{short_name(spec)}: what the agent may do"
    return html(t"""\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>{Markup(_asset("page.css"))}</style>
<header>
<h1>{title}</h1>
<p>{spec.document.description} <span class="note">Digest {spec.digest()}</span></p>
{_verdict(checked, concerns)}
<nav><a href="#rules">The rules</a> <a href="#changes">Changes</a>
<a href="#guarantees">Guarantees</a> <a href="#sign-off">Sign-off</a> <a href="#try">Try it</a>
<a href="#tables">Tables</a></nav>
</header>
<main>
<section id="rules" class="prose"><h2>What the agent may and may not do</h2>
{rules.section(spec, rulings)}</section>
<section id="changes" class="prose"><h2>What differs from the parent spec</h2>
{changes.section(spec, inheritances)}</section>
<section id="guarantees" class="prose"><h2>What is guaranteed</h2>
{guarantees.section(spec, checked)}</section>
<section id="sign-off" class="prose"><h2>What you sign</h2>
<p>The spec with the digest <code>{spec.digest()}</code>, as checked by seedfsm
<code>{metadata.version("seedfsm")}</code>.
Any change to its rules or invariants changes the digest.</p>
<p id="signature">Name, date and signature: ______________________________________________</p>
</section>
<section id="try"><h2>The machines<span class="screen">, to try out</span></h2>
{tour.section(spec)}</section>
<section id="tables"><h2>The spec in tables</h2>
{grids.section(spec)}
<details id="source"><summary>The whole spec, merged from all its files</summary>
<pre>{_source(spec)}</pre></details></section>
</main>
<script type="application/json" id="spec">{Markup(script_data(spec, checked.violations))}</script>
<script>{Markup(script)}</script>
</html>
""")


def _verdict(checked: Report, concerns: Sequence[Concern]) -> Template:
    if not concerns:
        proved = counted(len(checked.invariants), "invariant")
        return t"""<p id="verdict" class="good">Every promise is proved: {proved}.</p>"""
    tone = "bad" if any(tone == "bad" for tone, _ in concerns) else "doubt"
    items = (t"<li>{words}</li>" for _, words in concerns)
    return t'''<div id="verdict" class="{tone}"><b>Before you sign</b><ul>{items}</ul></div>'''


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _source(spec: Spec) -> Markup:
    text = f"{tomlkit.dumps(spec.source)}\n# Invariants\n\n{tomlkit.dumps(spec.invariants_source)}"
    return Markup(escape(printable(text), quote=False))
