// Figures: each function gives Plotly's traces and axes for a span of time.

const PALETTE = ["#7b8ca0", "#e69f00", "#0b79c9", "#cc5f9b", "#009e73", "#d55e00", "#56b4e9", "#7c5cc4", "#a3a31d", "#8c5a3c"];
const MOST_MARKERS = 700;
const MOST_LANES = 16;
const labelColours = new Map();

const ink = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);

// Plotly reads some HTML in its text.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A label has one colour all over the page.
function colourOf(label) {
  if (!labelColours.has(label)) labelColours.set(label, PALETTE[labelColours.size % PALETTE.length]);
  return labelColours.get(label);
}

function valueAxis(title, more) {
  const style = { fixedrange: true, zeroline: false, gridcolor: ink("rule"), exponentformat: "e", automargin: false, ticklabelstandoff: 6 };
  return { ...style, title: { text: plain(title), standoff: 8 }, ...more };
}

function lineTrace(name, series, { rows, count }, colour, { steps, width = 1, size = 0, yaxis = "y" }) {
  // A row with a gap on both sides has no line, so it always needs its marker.
  const alone = (at) => rows[at] !== null && (rows[at - 1] ?? null) === null && (rows[at + 1] ?? null) === null;
  const marked = size > 0 && count <= MOST_MARKERS;
  const sizes = rows.map((row, at) => (series.held[row] ? 0 : marked ? size : alone(at) ? 3 : 0));
  return {
    name, yaxis,
    x: rows.map((row) => (row === null ? null : stamp(series.times[row]))),
    y: rows.map((row) => (row === null ? null : series.values[row])),
    mode: sizes.some(Boolean) ? "lines+markers" : "lines",
    line: { color: colour, width, shape: steps ? "hv" : "linear", simplify: false },
    marker: { color: colour, opacity: 1, line: { width: 0 }, size: sizes },
    hovertemplate: `${name} %{y:.${name === "error" ? 4 : 10}~g}<extra></extra>`,
  };
}

function areaTrace(name, outline, colour, yaxis, edge = 0) {
  const line = { width: edge, color: colour };
  return { name, ...outline, yaxis, mode: "lines", line, fill: "toself", fillcolor: colour, hoverinfo: "skip" };
}

// On an axis of their own, so that they fill the height.
function gapTrace(signal, points, view, columns) {
  const gaps = visibleGaps(points, view, columns);
  if (signal.ends_in_gap && points.times.at(-1) < view[1]) gaps.push([points.times.at(-1), view[1]]);
  const x = gaps.map((gap) => gap.map(stamp)).flatMap(([from, to]) => [from, from, to, to, null]);
  return areaTrace("gaps", { x, y: gaps.flatMap(() => [0, 1, 1, 0, null]) }, ink("gap"), "y3", 2);
}

const GAP_AXIS = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };

function numberFigure(signal, { points, samples, errors }, view, columns) {
  const steps = signal.step;
  const kept = visibleRows(points, view, columns);
  const traces = [gapTrace(signal, points, view, columns)];
  const layout = { yaxis: valueAxis(signal.unit), yaxis3: GAP_AXIS };
  if (signal.widest) {
    traces.push(areaTrace("band", bandOutline(points, kept.rows, (row) => points.values[row], steps), ink("band"), "y"));
  }
  if (samples) {
    const shown = visibleRows(samples, view, columns);
    const size = shown.count < columns / 4 ? 3.5 : 0;
    traces.push(lineTrace("sample", samples, shown, ink("sample"), { steps, size }));
    traces.push(areaTrace("limit", bandOutline(points, kept.rows, () => 0, false), ink("band"), "y2"));
    traces.push(lineTrace("error", errors, visibleRows(errors, view, columns), ink("error"), { size, yaxis: "y2" }));
    layout.yaxis.domain = [0.28, 1];
    const limits = [-signal.deviation, 0, signal.deviation];
    layout.yaxis2 = valueAxis("error", { domain: [0, 0.22], tickvals: limits, tickformat: ".3~g" });
    layout.xaxis = { anchor: "y2" };
  }
  traces.push(lineTrace(signal.door ? "kept" : "value", points, kept, ink("kept"), { steps, width: 1.4, size: signal.gauge ? 0 : 4.5 }));
  return { traces, layout };
}

// A lane for each label, drawn for as long as the label held.
function labelFigure(signal, { points }, view, columns) {
  const { rows } = visibleRows(points, view, columns);
  const lanes = signal.labels.length <= MOST_LANES;
  const width = lanes ? 12 : 3;
  const traces = new Map();
  const leastLength = (view[1] - view[0]) / columns;
  for (let at = 0; at < rows.length; at++) {
    if (rows[at] === null) continue;
    const [from, code] = [points.times[rows[at]], points.values[rows[at]]];
    while (points.values[rows[at + 1]] === code) at++;
    const to = Math.max(points.times[rows[at + 1] ?? rows[at]], from + leastLength);
    const color = colourOf(signal.labels[code]);
    if (!traces.has(color)) {
      traces.set(color, { name: "label", x: [], y: [], text: [], mode: "lines", line: { color, width }, hoverinfo: "x+text" });
    }
    const trace = traces.get(color), text = plain(signal.labels[code]);
    trace.x.push(stamp(from), stamp(to), null), trace.y.push(code, code, null), trace.text.push(text, text, "");
  }
  const shortened = (label) => plain(label.length > 15 ? `${label.slice(0, 14)}…` : label);
  const ticks = lanes ? { tickvals: [...signal.labels.keys()], ticktext: signal.labels.map(shortened) } : { visible: false };
  const yaxis = valueAxis("", { range: [signal.labels.length - 0.4, -0.6], ...ticks });
  return { traces: [gapTrace(signal, points, view, columns), ...traces.values()], layout: { yaxis, yaxis3: GAP_AXIS, hovermode: "closest" } };
}

// Each bar spans the time that its reports cover. Where the start is unknown, it is as wide as the usual one.
function inventorySpans({ starts, ends }) {
  const known = ends.map((end, at) => end - (starts[at] ?? end)).filter((width) => width > 0).sort((a, b) => a - b);
  const usual = known[known.length >> 1] ?? 0;
  return ends.map((end, at) => [Math.min(end, starts[at] ?? Math.max(end - usual, ends[at - 1] ?? -Infinity)), end]);
}

function inventoryFigure(inventory) {
  const spans = inventorySpans(inventory);
  const ranked = [...inventory.categories].sort((a, b) => sum(b.bars) - sum(a.bars));
  const rest = new Set(ranked.slice(PALETTE.length));
  const drawn = inventory.categories.filter((category) => !rest.has(category));
  if (rest.size) {
    drawn.push({ name: `${rest.size} more`, colour: ink("rule"), bars: spans.map((_, at) => sum([...rest].map((each) => each.bars[at]))) });
  }
  const shares = drawn.length > 0;
  const traces = (shares ? drawn : [{ name: "Total", bars: inventory.totals }]).map(({ name, bars, colour }) => ({
    type: "bar",
    name: plain(name),
    x: spans.map(([from, to]) => stamp((from + to) / 2)),
    width: spans.map(([from, to]) => (to - from) / 1000),
    y: shares ? bars.map((amount, at) => (amount ? amount / inventory.totals[at] : null)) : bars,
    marker: { color: colour ?? colourOf(name), line: { width: spans.length > 100 ? 0 : 1, color: ink("card") } },
    hovertext: plain(name),
    hoverinfo: "x+y+text",
  }));
  // With bars alone, Plotly puts its ticks no closer than the bars, however far the view is zoomed.
  traces.push({ x: [stamp(spans[0][0])], y: [0], mode: "none", hoverinfo: "skip" });
  const yaxis = shares ? valueAxis("", { range: [0, 1], tickvals: [0.25, 0.5, 0.75], tickformat: ".1~%" }) : valueAxis(inventory.unit);
  return { traces, layout: { barmode: "stack", yaxis } };
}

function draw(node, { traces, layout }, view) {
  const xaxis = {
    type: "date", range: view.map(stamp), gridcolor: ink("rule"), linecolor: ink("rule"), automargin: false,
    showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid", spikecolor: ink("sample"), ...layout.xaxis,
  };
  const common = {
    margin: { l: 104, r: 8, t: 6, b: 36 }, showlegend: false, hovermode: "x",
    hoverlabel: { bgcolor: ink("card"), bordercolor: ink("sample"), font: { color: ink("ink") } },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: ink("muted") },
    width: node.clientWidth, height: node.clientHeight,
  };
  return Plotly.react(node, traces, { ...common, ...layout, xaxis }, { displayModeBar: false, doubleClick: false, showTips: false });
}
