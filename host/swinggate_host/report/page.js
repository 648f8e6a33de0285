// What a report and the live page share: the range in view, the controls, and signals plotted together.
// A `source` feeds the page. It has `zoomed()`, `reset()`, `chosenChanged()`, `zoneChanged()` and `whenThinned`;
// and `whileSketching()`, if it gives sketches.

const SHORTEST_VIEW = 1000, LONGEST_VIEW = 36500 * DAY;
const TOGETHER_COLOURS = [2, 1, 4, 3, 5, 7, 6, 8, 9, 0].map((at) => PALETTE[at]);
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const chosen = new Set(); // the signals plotted together, each as JSON of its gateway and name
const together = new PlotCard("Together");
let view = [0, SECOND];

function setView([from, to]) {
  view = [Math.round(from), Math.round(from + Math.min(LONGEST_VIEW, Math.max(SHORTEST_VIEW, to - from)))];
  const [start, end] = view.map((time) => stamp(time, view[1] - view[0] < 10 * SECOND ? 3 : 0));
  const until = start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end;
  byId("range").textContent = `${start} to ${until} ${zone} · ${duration(view[1] - view[0])}`;
  if (!byId("times").contains(document.activeElement)) ["from", "to"].forEach((id, at) => (byId(id).value = stamp(view[at], 0).replace(" ", "T")));
}

function zoom(span) {
  setView(span);
  source.zoomed();
}

const scale = (factor, about = (view[0] + view[1]) / 2) => zoom(view.map((time) => about + (time - about) * factor));
const pan = (direction) => zoom(view.map((time) => time + (direction * (view[1] - view[0])) / 2));

function setZone(name) {
  byId("zone").value = zone = name;
  for (const node of document.querySelectorAll("time")) node.textContent = stamp(node.time);
  setView(view);
  redrawPlots();
}

// Any of several parts of names, between commas or else spaces. A star stands for anything.
function applyFilter() {
  const written = byId("filter").value, escaped = (part) => part.trim().replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  const wanted = new RegExp(written.split(written.includes(",") ? "," : " ").map(escaped).filter(Boolean).join("|"), "i");
  for (const node of document.querySelectorAll("[data-signal]")) node.hidden = !wanted.test(node.dataset.signal);
}

function signalCard(name) {
  const made = new PlotCard(name);
  made.node.dataset.signal = name;
  return made;
}

function togetherBox(gateway, name) {
  const key = JSON.stringify([gateway, name]);
  const box = Object.assign(element("input"), { type: "checkbox", checked: chosen.has(key), ariaLabel: `Plot ${name} with others` });
  box.addEventListener("change", () => {
    box.checked ? chosen.add(key) : chosen.delete(key);
    source.chosenChanged();
  });
  return box;
}

function showTogether(sections, span) {
  const found = [...chosen].map((key) => JSON.parse(key)).flatMap(([gateway, name]) => {
    const own = sections.find((section) => section.name === gateway)?.signals ?? [];
    return own.filter((signal) => signal.signal === name).map((signal) => ({ ...signal, gateway }));
  });
  const isMixed = found.some(({ gateway }) => gateway !== found[0].gateway);
  const signals = found.map((signal, at) => {
    return { ...signal, title: isMixed ? `${signal.gateway}/${signal.name}` : signal.name, colour: TOGETHER_COLOURS[at % TOGETHER_COLOURS.length] };
  });
  const keys = element("span", "legend", ...signals.map(({ title, unit, colour }) => swatch(colour, unit ? `${title} (${unit})` : title)));
  together.node.hidden = !signals.length;
  together.show(signals.length ? [{ name: "Together" }] : [], span, () => [head("Together", [], keys), togetherFigure(signals), remark()]);
  drawPlots();
}

together.node.hidden = true;
byId("zone").append(...[...new Set(["UTC", OWN_ZONE])].map((name) => new Option(name)));
byId("zone").addEventListener("change", ({ target }) => (setZone(target.value), source.zoneChanged()));
byId("filter").addEventListener("input", applyFilter);
byId("times").addEventListener("submit", (event) => {
  event.preventDefault();
  const span = ["from", "to"].map((id) => fromWall(byId(id).valueAsNumber * 1000)).sort((a, b) => a - b);
  zoom(span);
});
const buttons = { earlier: () => pan(-1), later: () => pan(1), wider: () => scale(2), closer: () => scale(0.5), reset: () => source.reset() };
for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
addEventListener("resize", redrawPlots);
addEventListener("beforeprint", () => {
  for (const plot of allPlots()) if (plot.node.clientWidth) plot.draw(PRINT_WIDTH);
});
addEventListener("afterprint", redrawPlots);
