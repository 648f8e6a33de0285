// Cards. Names and labels enter the page only as text nodes.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function swatch(colour, text) {
  const box = element("span", "swatch");
  box.style.background = colour;
  return element("span", "key", box, text);
}

function meter(share, colour) {
  const node = element("div", "meter");
  Object.assign(node.style, { width: percent(share), background: colour });
  return node;
}

function head(title, figures = [], ...more) {
  const parts = figures.filter(Boolean).flatMap((figure, at) => (at ? [" · ", figure] : [figure]));
  return element("div", "head", element("h3", "", title), element("span", "figures", ...parts), ...more);
}

const card = (...parts) => element("section", "card", ...parts);
const remark = (...parts) => element("p", "remark", ...parts.map(cell));

// A time is kept beside its text, which a change of zone rewrites.
function cell(value) {
  if (value?.time !== undefined) return Object.assign(element("time", "", stamp(value.time)), { time: value.time });
  return typeof value === "number" ? count(value) : value;
}

// `numeric(column)` says which columns line up on the right.
function table(headings, rows, numeric) {
  const line = (tag, row) => element("tr", "", ...row.map((value, at) => element(tag, numeric(at) ? "number" : "", cell(value))));
  const body = element("tbody", "", ...rows.map((row) => line("td", row)));
  return element("div", "scroll", element("table", "", element("thead", "", line("th", headings)), body));
}

function worstError({ max_error, deviation }, before = "") {
  if (max_error == null || !deviation) return "";
  const over = max_error > deviation ? `, over the deviation (${measure(max_error / deviation, 3)} times)` : "";
  return element("span", over && "alert", before + measure(max_error) + over);
}

function legend(content) {
  const gaps = content.gaps.count > 0 && (content.lacks_gaps ? "over " : "") + counted(content.gaps.count, "gap");
  const keys = [["sample", content.series?.samples && "samples"], ["kept", content.widest > 0 && "kept"], ["band", content.widest > 0 && "deviation"], ["gap", gaps]];
  return element("span", "legend", ...keys.filter(([, text]) => text).map(([name, text]) => swatch(ink(name), text)));
}

// What goes above a signal's plot, its figure, and what goes below.
function signalParts(signal) {
  const { deviation, widest, unit } = signal;
  const slice = Math.max(signal.summarised ?? 0, ...Object.values(signal.series).map((each) => each.slice));
  const figures = signal.is_gauge ? [unit] : [
    signal.samples ? `${count(signal.kept)} of ${counted(signal.samples, "sample")} kept` : !signal.summarised && !signal.is_sketch && counted(signal.kept, "point"),
    deviation > 0 ? `${signal.door} door, ±${measure(deviation)} ${unit}` : unit,
    widest > deviation && element("span", "alert", `widened up to ±${measure(widest)}`),
    worstError(signal, "worst error "),
    signal.bad > 0 && `${count(signal.bad)} bad`,
    signal.inside_min_interval > 0 && `${count(signal.inside_min_interval)} exempt, inside min_interval`,
  ];
  const thinned = slice > 0 && `Thinned to the first, last, lowest and highest value in each ${duration(slice)}. ${source.whenThinned}`;
  return [head(signal.name, figures, legend(signal)), (signal.labels ? labelFigure : numberFigure)(signal), remark(signal.is_sketch ? source.whileSketching() : thinned)];
}

function inventoryParts(inventory) {
  const total = sum(inventory.totals), scarce = inventory.categories.filter((category) => category.scarce).length;
  const rows = inventory.categories.map(({ name, bars, scarce }) => {
    const share = sum(bars) / (total || 1);
    return [swatch(colourOf(name), name), sum(bars), percent(share), meter(share, colourOf(name)), scarce && element("span", "badge", "under-represented")];
  });
  const figures = [
    `${count(total)} ${inventory.unit} in ${counted(inventory.reports, "report")}`,
    scarce > 0 && `${scarce} ${scarce === 1 ? "category has" : "categories have"} under half of an even share`,
  ];
  const headings = ["Category", inventory.unit.replace(/./, (first) => first.toUpperCase()), "Share", "", ""];
  const isDrawn = inventory.ends.length !== 1 || inventory.gaps.count > 0;
  return [head(inventory.name, figures, legend(inventory)), isDrawn && inventoryFigure(inventory), rows.length ? table(headings, rows, (at) => at === 1 || at === 2) : remark()];
}

// Replaces a part of the page only if it has changed, so that it keeps its scrolling, its selection and its focus.
function fill(node, ...parts) {
  const fresh = parts.filter(Boolean);
  fresh.forEach((part, at) => {
    const old = node.children[at];
    if (old?.isEqualNode(part)) return;
    const scrolled = old?.querySelector(".scroll") ?? old, [left, top] = [scrolled?.scrollLeft, scrolled?.scrollTop];
    old ? old.replaceWith(part) : node.append(part);
    (part.querySelector(".scroll") ?? part).scrollTo(left, top);
  });
  while (node.children.length > fresh.length) node.lastChild.remove();
}

// A card with a plot for each of some contents: one signal's, which has several if a deploy changed its unit.
class PlotCard {
  constructor(name) {
    this.node = card();
    this.name = name;
    this.parts = new Map();
    this.wait("");
  }

  wait(why) {
    this.show([]);
    this.node.replaceChildren(element("div", "waiting", head(this.name), remark(why)));
  }

  show(contents, span, partsOf = (content) => (content.series ? signalParts : inventoryParts)(content)) {
    const names = contents.map((content) => content.name);
    if (!names.length || String(names) !== String([...this.parts.keys()])) {
      for (const { plot } of this.parts.values()) plot.remove();
      this.parts = new Map(names.map((name) => [name, { above: element("div"), plot: new Plot(name), below: element("div") }]));
      this.node.replaceChildren(...[...this.parts.values()].flatMap(({ above, plot, below }) => [above, plot.node, below]));
    }
    for (const content of contents) {
      const { above, plot, below } = this.parts.get(content.name), [heading, figure, footing] = partsOf(content);
      fill(above, heading), fill(below, footing);
      if (figure) plot.show({ ...figure, gaps: content.gaps?.shaded }, span);
      else plot.node.remove();
    }
    this.node.classList.toggle("inventory", contents.some((content) => content.categories));
  }
}

function factsCard({ facts, alerts }) {
  const fact = ([name, text]) => element("div", alerts.includes(name) && "alert", element("dt", "", name), element("dd", "", text));
  return element("dl", "facts", ...Object.entries(facts).map(fact));
}

function tableCard({ title, headings, rows, remark: parts }) {
  const numeric = (at) => rows.some((row) => typeof row[at] === "number");
  return card(head(title), rows.length > 0 && table(headings, rows, numeric), remark(...parts));
}

const warningCards = (section) => section.warnings.map((warning) => element("p", "card warning", warning));

// It shows the card even if the filter hides it.
function linkTo(target, text) {
  const link = Object.assign(element("a", "", text), { href: "#" });
  link.addEventListener("click", (event) => {
    event.preventDefault();
    target.node.hidden = false;
    target.node.scrollIntoView();
    target.node.querySelector(".plot")?.focus({ preventScroll: true });
  });
  return link;
}
