// The live page's source. It keeps nothing between answers: each is the whole truth for the range in view, so a
// backlog, a clock correction or a prune shows as soon as it is in the store.

const PAUSE = 300; // milliseconds between looks at the store
const SETTLING = 1500, PATIENCE = 15_000;
const WINDOWS = { "1 min": MINUTE, "15 min": 15 * MINUTE, "1 hour": HOUR, "1 day": DAY, "1 week": 7 * DAY, "30 days": 30 * DAY, "1 year": 365 * DAY, All: Infinity };
const METHODS = { delta: "How much it rose", integral: "Its value × hours", "time-on": "Hours on" };
const linked = new URLSearchParams(location.hash.slice(1));
const [tiles, alarms, trouble, body] = ["tiles", "alarms", "trouble", ""].map((name) => element("div", name));
const windowChoice = Object.assign(element("select"), { id: "window", ariaLabel: "The time to follow" });
let state, shown, lastWindow = "1 hour", moves = 0, movedAt = 0;
const complaints = {};

async function ask(path, pairs = [], signal = null) {
  const response = await fetch(`${location.origin}${location.pathname}${path}?${new URLSearchParams(pairs)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const about = (gateway, names, [start, end]) => Object.entries({ gateway, start, end }).concat(names.map((name) => ["signal", name]));
const sectionOf = async (...what) => unpackSection(await (await ask("section", about(...what))).json());

function complain(who, error) {
  const words = ["TypeError", "TimeoutError"].includes(error?.name) ? "The server does not answer, so all that is shown is stale. Trying again." : error?.message;
  complaints[who] = words;
  fill(trouble, ...[...new Set(Object.values(complaints))].map((each) => each && element("p", "card alert", each)));
  if (who === "state") main.classList.toggle("stale", Boolean(error));
}

// Keeps one part of the page fresh. It runs at once when what it `wants` changes, and otherwise when the store or the
// present has moved on: no sooner than `pause`, and resting for `rest` times as long as it last took.
class Job {
  constructor(name, { pause, rest, wants, run }) {
    Object.assign(this, { name, pause, rest, wants, run, due: 0 });
  }

  async poke() {
    if (!state) return;
    const wanted = JSON.stringify([moves, this.wants()]), version = state.version + Math.floor(view[1] / SECOND), began = performance.now();
    if (this.isBusy || (wanted === this.wanted && (version === this.version || began < this.due))) return;
    const started = moves;
    Object.assign(this, { isBusy: true, wanted, version });
    try {
      await this.run(view, () => started === moves);
      complain(this.name);
    } catch (error) {
      this.version = null;
      complain(this.name, error);
    }
    const now = performance.now();
    Object.assign(this, { isBusy: false, due: now + Math.max(this.pause, this.rest * (now - began)) });
    this.poke();
  }
}

// One gateway's cards.
class Board {
  constructor({ name, signals }) {
    Object.assign(this, { name, signals, near: new Set(), gauges: new Map() });
    this.cards = new Map(signals.map((signal) => [signal.name, signalCard(signal.name)]));
    this.watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.near[isIntersecting ? "add" : "delete"](target.dataset.signal);
      plotsJob.poke();
    }, { rootMargin: "200px" });
    for (const { node } of this.cards.values()) this.watcher.observe(node);
    this.values = signals.map(() => element("div"));
    const entries = signals.map((signal, at) => {
      const title = element("div", "", linkTo(this.cards.get(signal.name), signal.name), signal.kind !== "report" && togetherBox(name, signal.name));
      return element("div", "", title, this.values[at]);
    });
    const download = Object.assign(element("button", "", "Download CSV"), { id: "download", onclick: () => this.download() });
    [this.facts, this.health, this.tables] = [element("div"), element("div"), element("div")];
    this.nodes = [
      card(head(name, ["tick signals to plot them together"], download), element("div", "values", ...entries)),
      together.node,
      ...[...this.cards.values()].map(({ node }) => node),
      this.totalsCard(),
      element("h2", "", "Health, in this range"),
      this.facts, this.health, this.tables,
    ].filter(Boolean);
  }

  totalsCard() {
    const rank = (signal) => (signal.is_alarm ? 3 : signal.total ? Object.keys(METHODS).indexOf(signal.total) : 4);
    const offered = this.signals.filter(({ kind }) => ["number", "boolean"].includes(kind)).sort((a, b) => rank(a) - rank(b));
    if (!offered.length) return null;
    const select = (id, ariaLabel, options) => Object.assign(element("select", "", ...options.map((each) => new Option(...each))), { id, ariaLabel });
    const signal = select("total-of", "The signal to total", offered.map(({ name }) => [name, name]));
    const method = select("method", "How to total it", Object.entries(METHODS).map(([name, text]) => [text, name]));
    const usual = () => (method.value = offered[signal.selectedIndex].total ?? "integral");
    usual();
    signal.addEventListener("change", () => (usual(), totalsJob.poke()));
    method.addEventListener("change", () => totalsJob.poke());
    this.totals = { offered, signal, method, days: element("div") };
    return card(head("Daily totals", [], element("span", "legend", signal, method)), this.totals.days);
  }

  showValues({ signals }) {
    signals.forEach(({ latest, kind, unit, is_alarm }, at) => {
      const [value, quality, time] = latest ?? [null, "", null], states = is_alarm ? ["clear", "raised"] : ["false", "true"];
      const text = value === null ? "–" : kind === "boolean" ? states[value] : kind === "text" ? value : `${measure(value, 10)} ${unit}`;
      const mood = quality.includes("stale") ? "old" : is_alarm && value ? "alert" : "";
      const notes = [latest && (time > state.now + MINUTE ? "dated in the future" : `${age(time)} ago`), quality !== "good" && quality.replaceAll("|", ", ").replaceAll("_", " ")];
      fill(this.values[at], element("div", `value ${mood}`, text), remark(notes.filter(Boolean).join(" · ")));
    });
  }

  showPlots(section, names, span) {
    for (const name of names) {
      const own = [...section.signals, ...section.inventories].filter((content) => content.signal === name), target = this.cards.get(name);
      own.length ? target.show(own, span) : target.wait(section.warnings.find((each) => each.startsWith(name)));
      target.node.classList.remove("behind");
    }
    drawPlots();
  }

  showDetails(section, span) {
    fill(this.facts, section.tables.length > 0 && factsCard(section), ...warningCards(section));
    fill(this.tables, ...section.tables.map(tableCard));
    for (const { name } of section.gauges) if (!this.gauges.has(name)) this.gauges.set(name, new PlotCard(name)), this.health.append(this.gauges.get(name).node);
    for (const [name, gauge] of this.gauges) {
      gauge.show(section.gauges.filter((each) => each.name === name), span);
      gauge.node.hidden = !gauge.parts.size;
    }
    for (const node of [this.facts, this.health, this.tables]) node.classList.remove("behind");
    this.showPlots(section, [...this.cards.keys()].filter((name) => !this.near.has(name)), span);
  }

  showTotals({ columns, days }) {
    const { offered, signal, method } = this.totals, { unit } = offered[signal.selectedIndex];
    const hourly = unit.endsWith("/h") ? unit.slice(0, -2) : /^[kM]?(W|VA|var)$/.test(unit) ? `${unit}h` : `${unit} × h`;
    const sumUnit = { delta: unit || "counted", integral: unit ? hourly : "value × h", "time-on": "hours" }[method.value];
    const most = Math.max(...days.map((day) => Math.abs(day[2]))) || 1;
    const rows = days.reverse().map(([time, quality, ...values]) => {
      const note = quality && quality !== "good" && element("span", "badge", quality.replaceAll("|", ", ").replaceAll("_", " "));
      return [stamp(time, 0).slice(0, 10), ...values, meter(Math.abs(values[0]) / most, ink("kept")), note];
    });
    const headings = [`Day, ${zone}`, ...(columns.length > 1 ? columns : [sumUnit]), "", ""];
    const isPartial = days.some(([, quality]) => quality?.includes("partial"));
    fill(this.totals.days, rows.length > 0 && table(headings, rows, (at) => at > 0 && at <= columns.length),
      remark(!rows.length ? "It has no data on these days." : isPartial && "A partial day has a gap, or has not ended."));
  }

  async download() {
    const names = [...this.cards.keys()].filter((name) => !this.cards.get(name).node.hidden), span = view;
    try {
      if (!names.length) throw new Error("The filter leaves no signal to download.");
      const file = await (await ask("download", about(this.name, names.length < this.cards.size ? names : [], span))).blob();
      const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: `${this.name} ${stamp(span[0], 0).replaceAll(":", "")}.csv` });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
      complain("download");
    } catch (error) {
      complain("download", error);
    }
  }

  remove() {
    this.watcher.disconnect();
    for (const each of [...this.cards.values(), ...this.gauges.values()]) each.show([]);
  }
}

const plotsJob = new Job("plots", {
  pause: 0, rest: 1,
  wants: () => [[...(shown?.near ?? [])].sort(), [...chosen]],
  async run(span, isWanted) {
    const board = shown, near = [...(board?.near ?? [])], wanted = new Map(near.length ? [[board.name, near]] : []);
    for (const [gateway, name] of [...chosen].map((key) => JSON.parse(key))) {
      if (state.gateways.some((each) => each.name === gateway)) wanted.set(gateway, [...(wanted.get(gateway) ?? []), name]);
    }
    const sections = await Promise.all([...wanted].map(([gateway, names]) => sectionOf(gateway, names, span)));
    if (!isWanted()) return;
    if (near.length) board.showPlots(sections[0], near, span);
    showTogether(sections, span);
  },
});

// The tables, and the plots that are off the screen, which a printer needs.
const detailsJob = new Job("details", {
  pause: 5000, rest: 10,
  wants: () => state.summarised === 1,
  async run(span, isWanted) {
    const section = shown && (await sectionOf(shown.name, [], span));
    if (section && isWanted()) shown.showDetails(section, span);
  },
});

const totalsJob = new Job("totals", {
  pause: 10_000, rest: 30,
  wants: () => [shown?.totals?.signal.value, shown?.totals?.method.value, zone],
  async run(span, isWanted) {
    if (!shown?.totals) return;
    const wanted = String(this.wants()), { signal, method } = shown.totals;
    const answer = await ask("totals", [...about(shown.name, [signal.value], span), ["method", method.value], ["zone", zone]]);
    const totals = await answer.json();
    if (isWanted() && wanted === String(this.wants())) shown.showTotals(totals);
  },
});

const age = (time) => duration(Math.max(SECOND, Math.round((state.now - time) / SECOND) * SECOND));

function moved() {
  moves++;
  movedAt = performance.now();
  for (const node of shown ? [...[...shown.cards.values()].map((each) => each.node), shown.facts, shown.health, shown.tables] : []) node.classList.add("behind");
  byId("reset").disabled = Boolean(windowChoice.value);
  remember();
  plotsJob.poke();
}

// The address says what is shown, so it can be kept or sent on.
function remember() {
  const range = windowChoice.value ? { last: windowChoice.value } : { from: view[0], to: view[1] };
  const pairs = [...Object.entries({ gateway: shown?.name ?? "", zone, ...range }), ...[...chosen].map((key) => ["with", key])];
  history.replaceState(null, "", `#${new URLSearchParams(pairs)}`);
}

// The window ends now; or, in a store that nothing has fed for a day, with its data. It starts no sooner than those.
function follow() {
  const length = WINDOWS[windowChoice.value];
  if (!length || !state) return;
  const [first, last] = state.span ?? [state.now, state.now];
  const isLive = state.is_collecting || state.gateways.some(({ heard }) => state.now - heard < DAY);
  const end = !isLive ? last + 1 : length === Infinity ? Math.max(last, state.now) : state.now;
  setView([Math.max(end - length, Math.min(first, isLive ? end - MINUTE : end - SHORTEST_VIEW)), end]);
}

const source = {
  whenThinned: "Zoom in for every point.",
  whileSketching: () => `These are only a few of its points, with no peaks or gaps, until the store is summarised (${Math.round(100 * state.summarised)}% done). Short ranges show every point now.`,
  zoomed() {
    windowChoice.value = "";
    moved();
  },
  reset() {
    windowChoice.value = lastWindow;
    follow();
    moved();
  },
  chosenChanged: () => (remember(), plotsJob.poke()),
  zoneChanged: () => (remember(), totalsJob.poke()),
};

function showGateway(name) {
  const gateway = state.gateways.find((each) => each.name === name) ?? state.gateways[0];
  const outline = ({ name, signals }) => JSON.stringify([name, signals.map((signal) => [signal.name, signal.kind, signal.unit])]);
  if (!gateway) return body.replaceChildren(card(remark("No gateway has been heard yet. It will show here when it is.")));
  if (!shown || outline(shown) !== outline(gateway)) {
    shown?.remove();
    shown = new Board(gateway);
    body.replaceChildren(...shown.nodes);
    applyFilter();
    moved();
  }
  shown.showValues(gateway);
}

function alarmsOf(gateway) {
  return gateway.signals.filter(({ is_alarm, latest }) => is_alarm && latest && latest[0] !== 0).map(({ name, latest: [value] }) => {
    const words = value === null ? "cannot tell, since its signal is bad" : gateway.state === "quiet" ? "was raised when last heard" : "is raised";
    return { isRaised: value !== null, text: `Alarm ${name} on ${gateway.name} ${words}` };
  });
}

// A tile stays while its text changes, so that a click is never lost.
function showTiles() {
  while (tiles.children.length > state.gateways.length) tiles.lastChild.remove();
  state.gateways.forEach((gateway, at) => {
    const tile = tiles.children[at] ?? tiles.appendChild(element("button", "tile"));
    const raised = alarmsOf(gateway).filter(({ isRaised }) => isRaised).length;
    const mood = { ok: "good", quiet: "bad", failed: "bad" }[gateway.state] ?? "";
    const facts = [gateway.heard && `Heard ${age(gateway.heard)} ago`, ...Object.entries(gateway.facts).map((pair) => pair.join(" "))];
    fill(
      tile,
      element("div", "head", element("strong", "", gateway.name), element("span", `badge state ${mood}`, gateway.state), raised > 0 && element("span", "badge bad", counted(raised, "alarm"))),
      element("div", "remark", facts.filter(Boolean).join(" · ")),
      ...Object.entries(gateway.failures).map(([adapter, error]) => element("div", "alert", `${adapter}: ${error}`)),
    );
    Object.assign(tile, { ariaPressed: String(gateway.name === shown?.name), onclick: () => (showGateway(gateway.name), showTiles()) });
  });
  const idle = !state.is_collecting && state.gateways.some(({ heard }) => heard) && element("p", "card warning", "No collector is running, so nothing new will come.");
  fill(alarms, idle, ...state.gateways.flatMap(alarmsOf).map(({ isRaised, text }) => element("p", `card ${isRaised ? "alarm" : "warning"}`, text)));
}

async function look() {
  if (document.hidden && state) return setTimeout(look, PAUSE);
  try {
    const isFirst = !state;
    state = await (await ask("state", [], AbortSignal.timeout(PATIENCE))).json();
    if (isFirst && !linked.size && state.gateways.length && !state.gateways.some(({ heard }) => heard)) windowChoice.value = lastWindow = "All";
    follow();
    showGateway(shown?.name ?? linked.get("gateway"));
    showTiles();
    complain("state");
    plotsJob.poke();
    // These wait for the user to stop zooming, so as not to hold up the plots in view.
    if (performance.now() - movedAt > SETTLING) detailsJob.poke(), totalsJob.poke();
  } catch (error) {
    complain("state", error);
  }
  setTimeout(look, PAUSE);
}

windowChoice.append(Object.assign(new Option("Paused", ""), { disabled: true }), ...Object.keys(WINDOWS).map((name) => new Option(name)));
windowChoice.addEventListener("change", () => ((lastWindow = windowChoice.value), source.reset()));
byId("reset").before(windowChoice);
byId("reset").textContent = "Live";
main.append(trouble, alarms, tiles, body);
alarms.role = "alert";
for (const key of linked.getAll("with")) if (/^\["([^"\\]|\\.)*","([^"\\]|\\.)*"\]$/.test(key)) chosen.add(key);
setZone(linked.get("zone") === "UTC" ? "UTC" : OWN_ZONE);
if (Object.hasOwn(WINDOWS, linked.get("last"))) lastWindow = linked.get("last");
const linkedSpan = ["from", "to"].map((end) => Number(linked.get(end) ?? NaN));
windowChoice.value = linkedSpan.every(Number.isSafeInteger) ? "" : lastWindow;
if (!windowChoice.value) setView(linkedSpan);
look();
