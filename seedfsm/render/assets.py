"""The review page's style and script. The script looks steps up, and knows no rule."""

STYLE = """
body { font: 15px/1.45 system-ui, Arial, sans-serif; color: #0f172a; background: #fff;
  max-width: 1360px; margin: 0 auto; padding: 0 20px 60px; }
h1 { font-size: 26px; margin: 22px 0 0; overflow-wrap: anywhere; }
h2 { font-size: 19px; margin: 34px 0 4px; overflow-wrap: anywhere; }
h3 { font-size: 13px; margin: 12px 0 4px; color: #475569; }
p { margin: 6px 0; overflow-wrap: anywhere; }
pre { background: #fff1f2; padding: 12px; border-radius: 8px; overflow-x: auto; }
nav { display: flex; flex-wrap: wrap; gap: 2px 14px; margin: 10px 0 16px; }
a { color: #1d4ed8; }
.note, small { color: #57606a; font-size: 13px; font-weight: 400; font-style: normal; }
.yes { background: #dcfce7; } .no { color: #6b7280; } .maybe { background: #fef9c3; }
.fails { background: #ffe4e6; font-weight: 700; }
#verdict { padding: 6px 12px; border-radius: 8px; }
#tour { display: grid; grid-template-columns: minmax(0, 1fr) 440px; gap: 24px; align-items: start; }
#pictures { position: sticky; top: 8px; }
#walk { background: #f6f8fb; border: 1px solid #cbd5e1; border-radius: 10px; padding: 12px 16px; }
#walk h2 { margin: 0; }
#tabs, #moves div, #permits { display: flex; flex-wrap: wrap; gap: 6px; }
figure { margin: 8px 0; text-align: center; }
figure svg { max-width: 100%; height: auto; max-height: max(900px, 100vh - 70px); }
.node.now > path { fill: #bbf7d0; stroke: #15803d; stroke-width: 3.5px; }
button { font: inherit; color: inherit; background: #fff; border: 1px solid #94a3b8;
  border-radius: 7px; padding: 4px 10px; cursor: pointer; text-align: left;
  overflow-wrap: anywhere; }
button:hover:enabled { background: #e8eef7; }
button:disabled { opacity: .5; cursor: default; }
button small { display: block; }
#tabs [aria-pressed=true] { background: #0f172a; color: #fff; }
.agent { color: #1d4ed8; border-color: #1d4ed8; }
.operator { color: #b45309; border: 2px solid #b45309; font-weight: 700; }
.system { color: #475569; border-style: dashed; font-style: italic; }
#where { display: grid; grid-template-columns: auto 1fr; gap: 0 12px; margin: 8px 0;
  overflow-wrap: anywhere; }
dt { color: #475569; } dd { margin: 0; font-weight: 700; }
#permits { list-style: none; padding: 0; margin: 0 0 10px; font-size: 13px; gap: 4px; }
#permits li { border: 1px solid #cbd5e1; border-radius: 5px; padding: 0 6px; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; }
th, td { border: 1px solid #dbe1ea; padding: 4px 10px; text-align: left; vertical-align: top; }
th { background: #f6f8fb; }
@media (max-width: 900px) {
  body { padding: 0 12px 40px; }
  #tour { grid-template-columns: minmax(0, 1fr); gap: 8px; }
  #pictures { position: static; }
  figure svg { max-height: none; }
  td { min-width: 5em; }
}
"""

SCRIPT = """
"use strict";
const $ = (id) => document.getElementById(id);
const { states, pool, boxes } = JSON.parse($("steps").textContent);
const machines = new Map(boxes);
const listed = (place) => pool[place].map((item) => pool[item]);
const ACTORS = { agent: "The agent fires", operator: "The operator approves",
  system: "seedfsm fires" };
let path = [{ state: 0 }];

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function show() {
  const [where, moves, targets, verdicts] = states[path.at(-1).state];
  $("where").replaceChildren(...listed(where).flatMap(([name, leaf, more]) => [
    make("dt", "", name), make("dd", "", leaf ?? "no job", " ", make("small", "", more))]));
  const here = listed(where).flatMap(([name, leaf]) => (leaf && machines.get(name)?.[leaf]) || []);
  for (const box of document.querySelectorAll("[data-box]"))
    box.classList.toggle("now", here.includes(box.dataset.box));

  const buttons = listed(moves).map(([by, trigger, label, note, effects], number) => {
    const button = make("button", by, label, make("small", "", note));
    button.dataset.trigger = trigger;
    button.disabled = targets[number] < 0;
    button.onclick = () => go([...path, { state: targets[number], label, note, effects }]);
    return button;
  });
  $("moves").replaceChildren(...Object.entries(ACTORS).flatMap(([by, heading]) => {
    const own = buttons.filter((button) => button.className === by);
    return own.length ? [make("h3", "", heading), make("div", "", ...own)] : [];
  }));

  const answers = (wanted) => listed(verdicts).filter(([kind]) => kind === wanted)
    .map(([, name, answer]) => make("li",
      wanted === "trigger" ? "" : ["yes", "no"].includes(answer) ? answer : "maybe",
      `${name}: ${answer}`));
  $("permits").replaceChildren(...answers("permit"));
  $("refused").replaceChildren(...answers("trigger"));
  $("taken").replaceChildren(...path.slice(1).map(({ label, note, effects }) =>
    make("li", "", label, " ", make("small", "", note, effects && ` (does ${effects})`))));
  $("undo").disabled = $("restart").disabled = path.length === 1;
}

function go(next) {
  path = next;
  show();
  $("moves").querySelector("button:enabled")?.focus({ preventScroll: true });
}

const figures = [...document.querySelectorAll("figure")];
const tabs = figures.map((figure) => {
  const tab = make("button", "", figure.getAttribute("aria-label"));
  tab.onclick = () => figures.forEach((other, number) => {
    other.hidden = other !== figure;
    tabs[number].setAttribute("aria-pressed", other === figure);
  });
  return tab;
});
$("tabs")?.append(...tabs);
tabs[0]?.click();
$("undo").onclick = () => go(path.slice(0, -1));
$("restart").onclick = () => go(path.slice(0, 1));
show();
"""
