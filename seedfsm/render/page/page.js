// The click-through, and the explanation of a refusal in a table.
"use strict";

const $ = (id) => document.getElementById(id);
const HEADINGS = {
  agent: "The agent fires",
  operator: "The operator approves",
  call: "The agent calls",
  permit: "Allowed now",
  result: "A tool returns",
  system: "seedfsm or the host fires",
};

let path = [START];
let playing; // the counterexample that is being played

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const small = (text) => text && make("small", {}, text);
const paragraph = (text, className = "") => text && make("p", { className }, ...quoted(text));

// Backticks mark code.
const quoted = (text) =>
  text.split(/`([^`]+)`/).map((each, place) => (place % 2 ? make("code", {}, each) : each));

// The facts that the reader has chosen: who is acting.
function actor() {
  const fields = [...$("actor").querySelectorAll("select")];
  return Object.fromEntries(fields.map((each) => [each.name, JSON.parse(each.value)]));
}

// Words

function filled(text, { state, facts = {} }) {
  return text.replace(/‹([\w.]+)›/g, (field, key) => {
    const job = key.startsWith("job.") ? focused(state)[key.slice(4)] : undefined;
    return state.values[key] ?? job ?? facts[key] ?? field;
  });
}

function factInWords(name, value) {
  return spec.facts[name].words?.[value ? 0 : 1] ?? `${name}=${value ?? "none"}`;
}

const labelOf = ({ event, job }) => (job ? `${event.label} ${job}` : event.label);

// One option for each distinct result, noted with the facts that decide for that result.
function distinct(all) {
  const resultOf = (each) =>
    JSON.stringify([
      each.refusal,
      each.trips,
      each.effects,
      each.state,
      Object.keys(each.facts).filter((name) => name.startsWith("approved.") && each.facts[name]),
    ]);
  return [...Map.groupBy(all, labelOf).values()].flatMap((group) => {
    const results = Map.groupBy(group, resultOf);
    return [...results.values()].map(([option]) => {
      const others = [...results.values()].filter(([each]) => each !== option).flat();
      const decides = (name) =>
        others.some(
          ({ facts }) =>
            Object.entries(facts).every(([key, value]) =>
              key === name
                ? value !== option.facts[key]
                : !Object.hasOwn(option.facts, key) || value === option.facts[key],
            ) && Object.hasOwn(facts, name),
        );
      const deciding = Object.entries(option.facts).filter(([name]) => decides(name));
      const notes = [
        option.trips && `${option.trips} first`,
        option.event.after,
        ...deciding.map(([name, value]) => factInWords(name, value)),
      ];
      return { ...option, note: notes.filter(Boolean).join(", ") };
    });
  });
}

function reasons(option) {
  const { needs, says } = spec.pool[option.refusal];
  return [paragraph(needs, "needs"), paragraph(says && filled(says, option), "voice")];
}

function wayInWords(way) {
  if (way === undefined)
    return paragraph("This page stopped searching before it found a way to a yes.");
  if (way === null) return paragraph("No sequence of moves leads to a yes.");
  const moves = way.map((move) => make("li", { className: move.event.by }, labelOf(move)));
  return make("div", { className: "way" }, "Shortest way to a yes: ", make("ol", {}, ...moves));
}

// What would allow a refused option: other facts in the same state, or a way to another state.
function remedy(position, option) {
  const { event } = option,
    known = actor();
  const way = wayTo(position, event, known);
  if (way?.length !== 0) return { way, words: wayInWords(way) };
  const kept = wayTo(position, event, option.facts);
  if (kept?.length) return { way: kept, words: wayInWords(kept) };
  const notes = distinct(options(position, known, [event]))
    .filter(isAccepted)
    .map((o) => o.note);
  return { words: paragraph(`It is allowed here with: ${[...new Set(notes)].join("; or ")}.`) };
}

// The click-through

function take(move) {
  const next = [move];
  // A waiting event goes ahead by itself, unless its outcome depends on a fact that is still open.
  if (move.waiting && !pendingWork(move.state)) {
    const retries = distinct(options(move, actor()));
    if (retries.length === 1) next.push(retries[0]);
  }
  return next;
}

function go(next, script) {
  const focus = document.activeElement;
  const wasInside = $("walk").contains(focus);
  const before = path.at(-1).state;
  [path, playing] = [next, script];
  show();
  const moved = spec.machines.find(
    (each) => leafOf(each, before) !== leafOf(each, path.at(-1).state),
  );
  if (moved) select(moved.name);
  reveal();
  // Focus never lands on another move, where a second Enter would fire it.
  if (wasInside && (!focus.isConnected || focus.hidden)) $("news").focus({ preventScroll: true });
}

const leafOf = (machine, state) => (machine.perJob ? focused(state) : state.values)[machine.name];

function show() {
  const position = path.at(-1);
  const all = distinct(options(position, actor()));
  // A retry that is refused is a move too: it ends the wait.
  const offered = (each) =>
    position.waiting ||
    (isAccepted(each) &&
      (each.event.kind !== "result" || fingerprint(each) !== fingerprint(position)));
  showWhere(position.state);
  showMoves(all.filter(offered), pendingWork(position.state));
  showRefused(
    position,
    all.filter((each) => !offered(each) && !isAccepted(each)),
  );
  $("taken").replaceChildren(...path.slice(1).map((move) => make("li", {}, ...told(move))));
  $("news").replaceChildren(
    ...(path.length > 1
      ? [
          ...path.slice(1).slice(path.at(-2).waiting && !pendingWork(path.at(-2).state) ? -2 : -1),
        ].flatMap(told)
      : [paragraph("This is the start. Choose a move.")]),
  );
  for (const id of ["undo", "restart"]) $(id).setAttribute("aria-disabled", path.length === 1);
  showScript();
}

function told(move) {
  const heading = make("p", {}, make("b", {}, labelOf(move)), " ", small(move.note));
  const before = path[path.indexOf(move) - 1].state;
  const seen = { ...move, state: { ...before, values: { ...before.values } } };
  for (const [key, value] of Object.entries(move.state.values))
    seen.state.values[key] = value ?? before.values[key];
  const said = move.effects.map((effect) => {
    const [, words, refuses] = spec.effects.find(([name]) => name === effect);
    return paragraph(filled(words, seen), refuses ? "voice no" : "voice");
  });
  return [heading, ...(move.refusal === undefined ? said : reasons(move))].filter(Boolean);
}

function showWhere(state) {
  const entries = spec.machines.map((machine) => {
    const record = machine.perJob ? focused(state) : state.values;
    const held = machine.variables
      .filter((key) => (record[key] ?? false) !== false)
      .map((key) => `${key.slice(machine.perJob ? 0 : machine.name.length + 1)}=${record[key]}`);
    return make(
      "div",
      {},
      make("dt", {}, machine.name),
      make("dd", {}, leafOf(machine, state) ?? "no job", " ", small(held.join(", "))),
    );
  });
  $("where").replaceChildren(...entries);
  for (const each of document.querySelectorAll("#pane .now")) each.classList.remove("now");
  for (const machine of spec.machines) {
    const leaf = leafOf(machine, state);
    for (const id of machine.boxes.find(([name]) => name === leaf)?.[1] ?? []) {
      for (const box of document.querySelectorAll(`.node[data-box="${id}"]`))
        box.classList.add("now");
    }
    // In the overview, a machine may be a single box with a line for each state.
    const lines = [...document.querySelectorAll(`.node[data-box="m-${machine.name}"] text`)];
    lines
      .slice(1)
      .find((line) => line.textContent === leaf)
      ?.classList.add("now");
  }
}

function tagged(element, { event, job, facts }) {
  Object.assign(element.dataset, {
    event: event.name,
    job: job ?? "",
    facts: JSON.stringify(facts),
  });
  return element;
}

function showMoves(moves, work) {
  const groupOf = ({ event }) => (Object.hasOwn(HEADINGS, event.kind) ? event.kind : event.by);
  const groups = Map.groupBy(moves, groupOf);
  $("moves").replaceChildren(
    ...Object.entries(HEADINGS).flatMap(([group, heading]) => {
      const buttons = (groups.get(group) ?? []).map((move) => {
        const onclick = () => go([...path, ...take(move)]);
        const button = make(
          "button",
          { className: group, title: move.event.about, onclick },
          labelOf(move),
          small(move.note),
        );
        return tagged(button, move);
      });
      const title = work && group === "system" ? `${work} is running. It ends with` : heading;
      return buttons.length ? [make("h3", {}, title), make("div", {}, ...buttons)] : [];
    }),
  );
}

function showRefused(position, refused) {
  const entries = refused
    .filter(({ event }) => event.by !== "system" || event.kind === "permit")
    .map((option) => {
      const entry = make(
        "details",
        {},
        make(
          "summary",
          {},
          make("b", {}, labelOf(option)),
          " ",
          small(option.note || option.event.about),
        ),
        ...reasons(option),
      );
      entry.addEventListener(
        "toggle",
        () => {
          const { way, words } = remedy(position, option);
          const onclick = () => go([...path, ...way]);
          entry.append(words, ...(way ? [make("button", { onclick }, "Take this way")] : []));
        },
        { once: true },
      );
      return tagged(entry, option);
    });
  $("refused").replaceChildren(
    ...(entries.length ? [make("h3", {}, "Refused now, and why"), ...entries] : []),
  );
}

// Counterexamples

function showScript() {
  const next = playing?.steps[path.length - 1];
  $("script").hidden = !playing;
  $("next").hidden = !next;
  if (!playing) return;
  $("script-title").textContent = next
    ? `Breaking ${playing.name}: step ${path.length} of ${playing.steps.length}`
    : `Here ${playing.name} is broken. ${playing.note}`;
  if (next) $("next").replaceChildren(labelOf(played(next)), small(next.note) || "");
}

const played = (step) => ({ ...step, event: events.get(step.event) });

$("next").onclick = () => go([...path, played(playing.steps[path.length - 1])], playing);
for (const button of document.querySelectorAll("[data-play]")) {
  button.onclick = () => {
    go([START], spec.counterexamples[button.dataset.play]);
    $("tour").scrollIntoView();
    $("next").focus({ preventScroll: true });
  };
}

// Diagrams

const figures = [...document.querySelectorAll("#pane figure")];
const tabs = figures.map((figure) => {
  const name = figure.dataset.machine;
  return make("button", { onclick: () => (select(name), reveal()) }, name || "Overview");
});

function select(name) {
  figures.forEach((figure, place) => {
    figure.hidden = figure.dataset.machine !== name;
    tabs[place].setAttribute("aria-pressed", !figure.hidden);
    if (!figure.hidden) $("tabs").scrollLeft = tabs[place].offsetLeft - $("tabs").clientWidth / 2;
  });
}

// Scrolls the pane, and not the page, to the marked state.
function reveal() {
  const box = document.querySelector("#pane figure:not([hidden]) .now")?.getBoundingClientRect();
  if (!box) return;
  const pane = $("pane"),
    frame = pane.getBoundingClientRect();
  pane.scrollLeft += box.left + box.width / 2 - frame.left - frame.width / 2;
  pane.scrollTop += box.top + box.height / 2 - frame.top - frame.height / 2;
}

// A refusal in a table is explained in the nearest state that has the column's leaf.

function explain({ event: name, machine: owner, leaf }) {
  const event = events.get(name),
    known = actor();
  const machine = spec.machines.find((each) => each.name === owner);
  const isThere = ({ state }) => !machine || leafOf(machine, state) === leaf;
  const way = search(START, isThere, helpers([machine?.perJob ? "job" : owner]), known);
  const title = make("h3", {}, machine ? `${event.label}, while ${owner} is ${leaf}` : event.label);
  const position = way && (way.at(-1) ?? START);
  const refused =
    position &&
    attempts(position.state, event, { ...event.facts, ...known }).findLast(
      (each) => each.refusal !== undefined,
    );
  if (!refused)
    return [
      title,
      paragraph("The table rules this out. This page found no state in which to try it."),
    ];
  const onclick = () => {
    $("why").close();
    go([START, ...way]);
    $("tour").scrollIntoView();
    $("news").focus({ preventScroll: true });
  };
  return [
    title,
    ...reasons(refused),
    remedy(position, refused).words,
    make("button", { onclick }, "Go to this state"),
  ];
}

for (const button of document.querySelectorAll("td button")) {
  button.onclick = () => {
    $("why-text").replaceChildren(...explain(button.dataset).filter(Boolean));
    $("why").showModal();
  };
}

// On paper nothing can be unfolded.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open], #walk *, #source)")];
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), {
    once: true,
  });
});

$("tabs").append(...tabs);
$("undo").onclick = () => {
  // A retry that went ahead by itself is undone with the move before it.
  const [, before] = path.slice(-2).toReversed();
  if (before) go(path.slice(0, before.waiting && take(before).length > 1 ? -2 : -1), playing);
};
$("restart").onclick = () => go([START], playing);
$("zoom").onclick = () => {
  $("zoom").setAttribute("aria-pressed", $("pane").classList.toggle("enlarged"));
  reveal();
};
$("actor").onchange = show;
$("why-close").onclick = () => $("why").close();
document.body.classList.add("scripted");
select("");
show();
reveal();
