// Runs the tables that core/plan.py compiles, in the order of core/step.py. The browser tests
// compare the two. A spec can have too many states for the page to hold a list of them.
"use strict";

const spec = JSON.parse(document.getElementById("spec").textContent);
const events = new Map(spec.events.map((event) => [event.name, event]));
const NO_JOB = Object.freeze(Object.create(null));
const MAX_BRANCHES = 2000;

const OPERATORS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
};

function evaluate([kind, ...parts], view) {
  const [left, right] = parts;
  switch (kind) {
    case "const":
      return left;
    case "facts":
      return view.fact(left);
    case "ref":
      return view[left][right] ?? null;
    case "not":
      return !evaluate(left, view);
    case "and":
      return parts.every((part) => evaluate(part, view));
    case "or":
      return parts.some((part) => evaluate(part, view));
    case "in":
      return right.includes(evaluate(left, view));
    case "==":
      return evaluate(left, view) === evaluate(right, view);
    default:
      return OPERATORS[kind](evaluate(left, view) ?? 0, evaluate(right, view) ?? 0);
  }
}

// Tests and refusals are places in `spec.pool`, since many events share them.
const holds = (test, view) => evaluate(spec.pool[test].term, view);
const failed = (tests, view) => tests.find((test) => !holds(test, view));
const focused = (state) => state.jobs[state.values.job] ?? NO_JOB;

function step(state, event, fact, job) {
  const view = { state: state.values, job: focused(state), next: state.values, fact };
  view.target = view.next_job = view.job;
  if (event.target === "new") {
    view.target = { ...spec.unborn, id: String(Object.keys(state.jobs).length + 1) };
  } else if (event.target === "arg") {
    view.target = state.jobs[job];
  }
  return (event.kind === "result" ? observe : judge)(state, event, view);
}

function judge(state, event, view) {
  const refused = (refusal) => ({ state, refusal, effects: [] });
  let refusal = failed(event.tests, view);
  const cells = [];
  for (const column of event.columns) {
    if (refusal !== undefined) break;
    const chosen = choose(column, view);
    refusal = chosen.refusal;
    cells.push([column, chosen.cell]);
  }
  if (refusal !== undefined) return refused(failed(event.early, view) ?? refusal);

  const result = apply(state, view, cells);
  refusal = failed(event.refusing, view);
  if (refusal !== undefined) return refused(refusal);
  const deferring = event.deferring.find((test) => holds(test, view));
  if (deferring !== undefined) return { state, first: spec.pool[deferring].name, effects: [] };
  refusal = failed([...cells.flatMap(([, cell]) => cell.ranges), ...event.approvals], view);
  return refusal === undefined ? result : refused(refusal);
}

function observe(state, event, view) {
  const cells = event.columns
    .map((column) => [column, choose(column, view).cell])
    .filter(([, cell]) => cell && failed(cell.ranges, view) === undefined);
  return apply(state, view, cells);
}

function choose(column, view) {
  const record = column.perJob ? view.target : view.state;
  let chosen,
    refusal = column.absent,
    furthest = -1;
  for (const cell of column.cells) {
    if (cell.leaf !== record[column.name] || (cell.back && cell.back !== record[column.back]))
      continue;
    const passed = cell.tests.findIndex((test) => !holds(test, view));
    if (passed < 0 && chosen) return { refusal: column.overlap };
    if (passed < 0) chosen = cell;
    else if (passed > furthest) [refusal, furthest] = [cell.tests[passed], passed];
  }
  return chosen ? { cell: chosen } : { refusal };
}

function apply(state, view, cells) {
  if (!cells.length) return { state, effects: [] };
  const values = { ...state.values },
    edited = {};
  const edit = (job) => (job === NO_JOB ? {} : (edited[job.id] ??= { ...job }));
  for (const [column, cell] of cells) {
    for (const [source, key, term] of cell.assignments) {
      (source === "state" ? values : edit(view[source]))[key] = evaluate(term, view);
    }
    Object.assign(column.perJob ? edit(view.target) : values, cell.changes);
  }
  if (values.job !== null && !state.jobs[values.job]) edit(view.target);
  const next = { values, jobs: { ...state.jobs, ...edited } };
  Object.assign(view, { next: values, next_job: focused(next) });
  return { state: next, effects: cells.flatMap(([, cell]) => cell.effects) };
}

// The values to try for a fact. Names are interchangeable, so one that is not in use stands for all.
function choices(state, name) {
  const { values, names } = spec.facts[name];
  if (!names) return values;
  const held = spec.holders[names].map((key) => state.values[key] ?? focused(state)[key]);
  const used = [...new Set(held.filter(Boolean))];
  const unused = spec.names[names].filter((each) => !used.includes(each));
  return [...used, ...unused.slice(0, 1), ...values];
}

// An event's outcome for each way of filling in the facts that it reads and `known` lacks.
function outcomes(state, event, known, job) {
  const found = [],
    untried = [known];
  while (untried.length && found.length < MAX_BRANCHES) {
    const facts = { ...untried.pop() };
    const fact = (name) => {
      if (!Object.hasOwn(facts, name)) {
        const [first, ...others] = choices(state, name);
        untried.push(...others.toReversed().map((other) => ({ ...facts, [name]: other })));
        facts[name] = first;
      }
      return facts[name];
    };
    found.push({ event, job, facts, ...step(state, event, fact, job) });
  }
  return found;
}

function attempts(state, event, known) {
  const jobs = event.target === "arg" ? Object.keys(state.jobs) : [undefined];
  return jobs.flatMap((job) => outcomes(state, event, known, job));
}

const isAccepted = (outcome) => outcome.refusal === undefined && !outcome.first;

function pendingWork(state) {
  return spec.machines
    .map(({ name, work }) => work.find(([leaf]) => leaf === state.values[name]))
    .find(Boolean)?.[1];
}
