// Clicks at random, favouring what it has clicked least. It notes all that the page shows at rest.
(turns) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const read = ({ dataset }) => ({ ...dataset, facts: JSON.parse(dataset.facts) });
  const clicks = new Map(),
    log = [];
  let dice = 7;
  const click = (buttons) => {
    const times = (each) => clicks.get(each.textContent) ?? 0;
    const fewest = buttons.filter((each) => times(each) === Math.min(...buttons.map(times)));
    const button = fewest[(dice = (dice * 48271) % 2147483647) % fewest.length];
    clicks.set(button.textContent, times(button) + 1);
    button.click();
    return read(button);
  };
  while (log.length < turns) {
    const buttons = all("#moves button"),
      refused = all("#refused details");
    const ways = refused.map((each, place) =>
      place !== (log.length * 5) % refused.length
        ? undefined
        : wayTo(path.at(-1), events.get(each.dataset.event), actor()),
    );
    const turn = { offered: buttons.map(read), refused: refused.map(read), endings: [] };
    turn.ways = ways.map((way) =>
      way
        ?.filter(
          (move, place) => move.event.kind !== "result" && (!place || isAtRest(way[place - 1])),
        )
        .map((move) => move.event.name),
    );
    const moving = buttons.filter(
      (each) => !each.matches(".permit") || /first/.test(each.textContent),
    );
    turn.chosen = click(moving.filter((each) => !events.get(each.dataset.event).after));
    while (!isAtRest(path.at(-1)) && turn.endings.length < 20) {
      const working = pendingWork(path.at(-1).state);
      turn.endings.push(click(all(working ? "#moves button.system" : "#moves button")));
    }
    log.push({
      ...turn,
      shown: Object.fromEntries(
        all("#where div").map(({ children }) => [
          children[0].textContent,
          children[1].firstChild.textContent,
        ]),
      ),
      state: path.at(-1).state,
    });
  }
  const tables = all("#tables section").map((table) => [
    table.id.slice(2),
    Object.fromEntries(
      [...table.querySelectorAll("tbody tr")].map(({ children: [name, ...cells] }) => [
        name.textContent,
        Object.fromEntries(cells.map((cell) => [cell.dataset.column, cell.textContent])),
      ]),
    ),
  ]);
  return JSON.stringify([log, Object.fromEntries(tables)]);
};
