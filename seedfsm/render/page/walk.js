// What a governor does around `step`, and the search for the shortest way to a goal.
"use strict";

const MAX_SEARCHED = 4000;

// A position is a state, and the event that waits while the trigger that it tripped is seen through.
const START = { state: spec.start };

// All that can be tried in a position. While work runs, only what ends it is offered.
function options({ state, waiting }, known, among = spec.events) {
  const work = pendingWork(state);
  if (work) {
    return spec.events
      .filter((event) => event.kind === "trigger")
      .flatMap((event) => attempts(state, event, known))
      .filter((each) => isAccepted(each) && pendingWork(each.state) !== work)
      .map((each) => ({ ...each, waiting }));
  }
  if (waiting) {
    // An event trips a trigger once. If it would do so again, it is refused.
    return outcomes(state, waiting.event, waiting.facts, waiting.job).map((each) =>
      each.first ? { ...each, first: undefined, refusal: tripping(each) } : each,
    );
  }
  return among
    .flatMap((event) => attempts(state, event, { ...event.facts, ...known }))
    .flatMap((each) => (each.first ? tripped(each) : [each]));
}

const tripping = ({ event, first }) =>
  event.deferring.find((test) => spec.pool[test].name === first);

function tripped(attempt) {
  return outcomes(attempt.state, events.get(attempt.first), attempt.facts).map((each) =>
    isAccepted(each)
      ? { ...each, event: attempt.event, job: attempt.job, trips: attempt.first, waiting: attempt }
      : { ...attempt, first: undefined, refusal: tripping(attempt) },
  );
}

// Counters and text steer nothing, so they tell no two states apart.
function fingerprint({ state, waiting }) {
  const records = [state.values, ...Object.values(state.jobs)];
  return `${waiting?.event.name} ${records.map((record) => spec.steering.map((key) => record[key]))}`;
}

// Ways are ranked as engine/routes.py ranks them: first those that need no operator, then those that
// ask. Last come those that a refusal cannot suggest, since they depend on what the host fires.
function rank({ event }) {
  return event.kind === "question" ? 1 : event.by === "agent" || event.after ? 0 : 2;
}

const isAtRest = ({ state, waiting }) => !waiting && !pendingWork(state);

// The events that can bear on some machines. The search passes the others by.
function helpers(machines) {
  const needed = new Set(machines),
    found = new Set();
  for (const machine of needed) {
    for (const event of spec.events.filter((each) => each.changes.includes(machine))) {
      found.add(event);
      for (const each of event.reads) needed.add(each);
    }
  }
  return spec.events.filter((event) => found.has(event) && event.kind !== "result");
}

// Each way on from a position: one move, or a call and its result.
function onward(position, among, known) {
  // What is computed from one call says nothing of another, nor one argument of another.
  const lasting = (event) =>
    Object.fromEntries(
      Object.entries(known).filter(([name]) =>
        event.arg && !known[event.arg]
          ? spec.facts[name].names === "session"
          : !spec.facts[name].computed,
      ),
    );
  const moves = isAtRest(position)
    ? among.flatMap((event) => options(position, lasting(event), [event]))
    : options(position, lasting({})).filter(
        ({ event }) => event.by === "system" || !pendingWork(position.state),
      );
  return moves.filter(isAccepted).flatMap((move) => {
    if (move.event.kind !== "call" || move.waiting) return [[move]];
    const result = events.get(move.event.name.replace("call", "result"));
    return attempts(move.state, result, lasting(result)).map((each) =>
      each.state === move.state ? [move] : [move, each],
    );
  });
}

// The best way to a position at which `goal` holds: undefined if the search met its limit, and null
// if there is none.
function search(start, goal, among, known) {
  const first = { position: start, way: [], tier: 0, length: 0 };
  const queue = [first],
    best = new Map([[fingerprint(start), first]]);
  const jobs = Object.keys(start.state.jobs).length + 1;
  const order = (one, other) => one.tier - other.tier || one.length - other.length;
  while (queue.length) {
    const { position, way, tier, length } = queue.shift();
    if (goal(position)) return way;
    if (best.size > MAX_SEARCHED) return undefined;
    for (const moves of onward(position, among, known)) {
      const next = { position: moves.at(-1), way: [...way, ...moves], tier, length };
      // What only sees a move through is no move of its own.
      if (isAtRest(position))
        [next.tier, next.length] = [Math.max(tier, rank(moves[0])), length + 1];
      const print = fingerprint(next.position),
        rival = best.get(print);
      if ((rival && order(rival, next) <= 0) || Object.keys(next.position.state.jobs).length > jobs)
        continue;
      best.set(print, next);
      queue.splice(queue.findLastIndex((each) => order(each, next) <= 0) + 1, 0, next);
    }
  }
  return null;
}

// The best way to where an event is allowed.
function wayTo(position, event, known) {
  const facts = { ...event.facts, ...known };
  const goal = (here) =>
    isAtRest(here) && attempts(here.state, event, facts).some((each) => each.refusal === undefined);
  if (isHopeless(event)) return null;
  const among = helpers(event.reads),
    way = search(position, goal, among, facts);
  // One event that many machines share ties them all in. Then the nearest moves are tried alone.
  const nearest = among.filter((each) => each.changes.some((name) => event.reads.includes(name)));
  return way === undefined ? (search(position, goal, nearest, facts) ?? undefined) : way;
}

const isHopeless = (event) =>
  event.tests.some((test) => String(spec.pool[test].term) === "const,false");
