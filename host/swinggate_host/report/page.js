// Builds the page. Names and labels enter it only as text nodes. A plot is drawn only while it is near the screen.

const sections = JSON.parse(document.getElementById("data").textContent);
const plots = new Map();
const whole = wholeSpan();
let view = whole;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const count = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 3 });
const measure = (number) => String(Number(number.toPrecision(4)));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function duration(microseconds) {
  const units = [["days", 864e8], ["hours", 36e8], ["minutes", 6e7], ["s", 1e6]];
  const [unit, size] = units.find(([, size]) => microseconds >= 2 * size) ?? ["ms", 1e3];
  return `${Number((microseconds / size).toPrecision(3))} ${unit}`;
}

function wholeSpan() {
  const times = sections.flatMap(({ signals, gauges, inventories }) => [
    ...[...signals, ...gauges].flatMap((signal) => Object.values(signal.series).flatMap((series) => series.span ?? [])),
    ...inventories.flatMap((inventory) => inventory.ends),
  ]);
  if (!times.length) return [0, 1e6];
  let [from, to] = [Math.min, Math.max].map((pick) => times.reduce((a, b) => pick(a, b)));
  if (!sections.some((section) => section.signals.length)) {
    for (const inventory of sections.flatMap((section) => section.inventories)) from = Math.min(from, inventorySpans(inventory)[0]?.[0] ?? from);
  }
  const [start, end] = sections[0].span;
  [from, to] = [Math.max(from, start ?? from), Math.min(to, end ?? to)];
  return from < to ? [from, to] : [from - 1e6, from + 1e6];
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) plots.get(target).near = isIntersecting;
  refresh();
}, { rootMargin: "300px" });

function plot(height, figure) {
  const node = element("div", "plot");
  node.style.height = `${height}px`;
  plots.set(node, { figure });
  watcher.observe(node);
  return node;
}

async function refresh() {
  const ends = view.map((time) => stamp(time).slice(0, view[1] - view[0] < 1e7 ? -3 : -7));
  document.getElementById("range").textContent = `${ends.join(" to ")} UTC · ${duration(view[1] - view[0])}`;
  document.getElementById("reset").disabled = view === whole;
  for (const [node, state] of plots) {
    if (!state.near || state.drawn === view) continue;
    const shown = (state.drawn = view);
    const figure = await state.figure(shown, Math.max(100, node.clientWidth - 112));
    if (state.drawn !== shown) continue;
    await draw(node, figure, shown);
    if (state.listening) continue;
    state.listening = true;
    node.on("plotly_doubleclick", () => zoom(whole));
    node.on("plotly_relayout", () => zoom(node.layout.xaxis.range.map(timeOf)));
  }
}

function zoom(span) {
  view = span[1] - span[0] >= 1000 ? span : [span[0], span[0] + 1000];
  return refresh();
}

function redraw() {
  for (const state of plots.values()) state.drawn = null;
  refresh();
}

function swatch(colour, text) {
  const box = element("span", "swatch");
  box.style.background = colour;
  return element("span", "", box, text);
}

function card(title, figures, ...body) {
  const parts = figures.filter(Boolean).flatMap((figure, at) => (at ? [" · ", figure] : [figure]));
  return element("section", "card", element("div", "head", element("h3", "", title), element("span", "figures", ...parts)), ...body);
}

// `numeric(column)` says which columns line up on the right.
function table(headings, rows, numeric) {
  const cell = (tag) => (value, at) => element(tag, numeric(at) ? "number" : "", typeof value === "number" ? count(value) : value);
  const lines = rows.map((row) => element("tr", "", ...row.map(cell("td"))));
  return element("div", "scroll", element("table", "", element("tr", "", ...headings.map(cell("th"))), ...lines));
}

function worstError({ max_error, deviation }, before = "") {
  if (max_error == null || !deviation) return "";
  const missed = max_error > deviation;
  const remark = missed ? `, ${(max_error / deviation).toFixed(2)} times the deviation` : "";
  return element("span", missed ? "alert" : "", before + measure(max_error) + remark);
}

function signalCard(signal) {
  const { labels, deviation, widest, series } = signal;
  labels?.forEach(colourOf);
  let unpacked;
  const figure = async (span, columns) => {
    unpacked ??= Promise.all(Object.entries(series).map(async ([name, each]) => [name, await unpack(each)]));
    return (labels ? labelFigure : numberFigure)(signal, Object.fromEntries(await unpacked), span, columns);
  };
  const height = labels ? 46 + 17 * Math.min(labels.length, MOST_LANES) : series.errors ? 290 : signal.gauge ? 130 : 220;
  const slice = Math.max(...Object.values(series).map((each) => each.slice));
  const figures = [
    signal.samples ? `${count(signal.kept)} of ${counted(signal.samples, "sample")} kept` : counted(signal.kept, "point"),
    deviation > 0 && `${signal.door} door, ±${measure(deviation)} ${signal.unit}`,
    widest > deviation && element("span", "alert", `widened up to ±${measure(widest)}`),
    worstError(signal, "worst error "),
    signal.bad > 0 && `${count(signal.bad)} bad`,
    signal.inside_min_interval > 0 && `${count(signal.inside_min_interval)} exempt, inside min_interval`,
  ];
  const node = card(
    signal.name,
    signal.gauge ? [] : figures,
    signal.kept ? plot(height, figure) : element("p", "remark", "It has no good value."),
    element("p", "remark", slice > 0 && `Thinned to the first, last, lowest and highest value in each ${duration(slice)}. The figures count everything.`),
  );
  const keys = [
    series.samples && ["sample", "samples"], widest > 0 && ["kept", "kept"], widest > 0 && ["band", "deviation"],
    signal.gaps > 0 && !signal.gauge && ["gap", counted(signal.gaps, "gap")],
  ];
  node.firstChild.append(element("span", "legend", ...keys.filter(Boolean).map(([name, text]) => swatch(`var(--${name})`, text))));
  return node;
}

function inventoryCard(inventory) {
  const total = sum(inventory.totals);
  const rows = inventory.categories.map(({ name, bars, scarce }) => {
    const [meter, share] = [element("div", "meter"), sum(bars) / (total || 1)];
    Object.assign(meter.style, { width: percent(share), background: colourOf(name) });
    return [swatch(colourOf(name), name), sum(bars), percent(share), meter, scarce && element("span", "badge", "under-represented")];
  });
  const scarce = inventory.categories.filter((category) => category.scarce).length;
  const node = card(
    inventory.name,
    [`${count(total)} ${inventory.unit} in ${counted(inventory.reports, "report")}`, scarce > 0 && `${scarce} ${scarce === 1 ? "category has" : "categories have"} under half of an even share`],
    inventory.ends.length > 1 && plot(130, () => inventoryFigure(inventory)),
    rows.length > 0 && table(["Category", inventory.unit.replace(/./, (first) => first.toUpperCase()), "Share", "", ""], rows, (at) => at === 1 || at === 2),
  );
  node.classList.add("inventory");
  return node;
}

function overviewCard(signals, cards) {
  const rows = signals.map((signal, at) => {
    const link = Object.assign(element("a", "", signal.name), { href: `#${cards[at].id}` });
    const deviation = signal.deviation > 0 && `${measure(signal.deviation)} ${signal.unit}`;
    return [link, signal.samples, signal.kept, deviation, worstError(signal), signal.gaps];
  });
  const used = (_, at) => rows.some((row) => row[at] || row[at] === 0);
  const headings = ["Signal", "Samples", "Points", "Deviation", "Worst error", "Gaps"];
  return card("Signals", [count(signals.length)], table(headings.filter(used), rows.map((row) => row.filter(used)), (at) => at > 0));
}

function sectionNodes(section, number) {
  const cards = section.signals.map((signal, at) => {
    const node = Object.assign(signalCard(signal), { id: `signal-${number}-${at}` });
    node.dataset.signal = signal.name.toLowerCase();
    return node;
  });
  const facts = Object.entries(section.facts).map(([name, text]) => element("div", "", element("dt", "", name), element("dd", "", text)));
  const tables = section.tables.map(({ title, headings, rows, remark }) => {
    const numeric = (at) => rows.some((row) => typeof row[at] === "number");
    return card(title, [], rows.length > 0 && table(headings, rows, numeric), element("p", "remark", remark));
  });
  const many = cards.length > 4;
  const inventories = section.inventories.map(inventoryCard);
  if (many) document.getElementById("filter").hidden = false;
  return [
    sections.length > 1 && element("h2", "", section.name),
    element("dl", "facts", ...facts),
    ...section.warnings.map((warning) => element("p", "card warning", warning)),
    ...(many ? [overviewCard(section.signals, cards), ...inventories, ...cards] : [...cards, ...inventories]),
    element("h2", "", "Health"),
    ...section.gauges.map((gauge) => signalCard({ ...gauge, gauge: true })),
    ...tables,
  ].filter(Boolean);
}

document.querySelector("main").append(...sections.flatMap(sectionNodes));
document.getElementById("reset").addEventListener("click", () => zoom(whole));
document.getElementById("filter").addEventListener("input", ({ target }) => {
  for (const node of document.querySelectorAll("[data-signal]")) node.hidden = !node.dataset.signal.includes(target.value.toLowerCase());
});
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
refresh();
