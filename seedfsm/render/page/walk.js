// What a governor does around `step`, and the search for the shortest way to a goal.
"use strict";

const MAX_SEARCHED = 4000;

// A position is a state, and the event that waits while the trigger that it tripped is seen through.
const START = { state: spec.start };

// All that can be tried in a position. While work runs, only its end can happen.
function options({ state, waiting }, known, among = spec.events) {
  const work = pendingWork(state);
  if (work) {
    return spec.events.filter((event) => event.by === "system" && event.kind === "trigger")
      .flatMap((event) => attempts(state, event, known))
      .filter((each) => isAccepted(each) && pendingWork(each.state) !== work)
      .map((each) => ({ ...each, waiting }));
  }
  if (waiting) {
    // An event trips a trigger once. If it would do so again, it is refused.
    return outcomes(state, waiting.event, waiting.facts, waiting.job).map((each) =>
      each.first ? { ...each, first: undefined, refusal: tripping(each) } : each);
  }
  return among.flatMap((event) => attempts(state, event, { ...event.facts, ...known }))
    .flatMap((each) => (each.first ? tripped(each) : [each]));
}

const tripping = ({ event, first }) => event.deferring.find((test) => spec.pool[test].name === first);

function tripped(attempt) {
  return outcomes(attempt.state, events.get(attempt.first), attempt.facts).map((each) =>
    isAccepted(each)
      ? { ...each, event: attempt.event, job: attempt.job, trips: attempt.first, waiting: attempt }
      : { ...attempt, first: undefined, refusal: tripping(attempt) });
}

// Counters and text steer nothing, so they tell no two states apart.
function fingerprint({ state, waiting }) {
  const steering = (key, value) => (spec.idle.includes(key) ? undefined : value);
  return JSON.stringify([state, waiting?.event.name], steering);
}

// The fewest moves to a position for which `goal` holds: undefined if the search met its limit,
// and null if there is no way. `allowed` lists the events to try.
function search(position, goal, allowed, known) {
  const queue = [{ position, way: [] }], seen = new Set([fingerprint(position)]);
  const jobs = Object.keys(position.state.jobs).length + 1;
  for (const { position: here, way } of queue) {
    if (goal(here)) return way;
    if (seen.size > MAX_SEARCHED) continue;
    for (const move of options(here, known, allowed).filter(isAccepted)) {
      const print = fingerprint(move);
      if (!seen.has(print) && Object.keys(move.state.jobs).length <= jobs) {
        seen.add(print);
        queue.push({ position: move, way: [...way, move] });
      }
    }
  }
  return seen.size > MAX_SEARCHED ? undefined : null;
}

// The shortest way to where an event is allowed, preferring one that needs no operator.
function wayTo(position, event, known) {
  const goal = ({ state, waiting }) => !waiting && !pendingWork(state) &&
    attempts(state, event, { ...event.facts, ...known }).some((each) => each.refusal === undefined);
  const helpers = event.helpers.map((place) => spec.events[place]);
  const facts = { ...event.facts, ...known };
  const own = helpers.filter((each) => each.by === "agent" || each.kind === "result");
  const asked = helpers.filter((each) => own.includes(each) || each.by === "operator");
  let way;
  for (const allowed of [own, asked, helpers]) {
    if ((way = search(position, goal, allowed, facts))) break;
  }
  return way;
}
