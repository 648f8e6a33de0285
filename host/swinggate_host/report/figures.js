// Figures. Each has `height(frame)`, `draw(frame)` for its axes and traces, and `read(time)` for the tooltip.
// The cursor stops at the rows of its `stops`: by time alone, if it `isFlat`.
// A frame has the `span` of time, and the plot's size in pixels.

const PALETTE = ["#7b8ca0", "#e69f00", "#0b79c9", "#cc5f9b", "#009e73", "#d55e00", "#56b4e9", "#7c5cc4", "#a3a31d", "#8c5a3c"];
const MOST_LANES = 16;
const labelColours = new Map();

const ink = (name) => `var(--${name})`;
const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);
const count = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 3 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const measure = (number, digits = 4) => String(Number(number.toPrecision(digits)));
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// A label has one colour all over the page.
function colourOf(label) {
  if (["raised", "true"].includes(label)) return ink(label === "raised" ? "alert" : "kept");
  if (["clear", "false"].includes(label)) return PALETTE[0];
  if (!labelColours.has(label)) labelColours.set(label, PALETTE[labelColours.size % PALETTE.length]);
  return labelColours.get(label);
}

// What holds these lines within the span, with their bands. A point beyond it counts only as far as its line is seen.
function valueRange(lines, [from, to]) {
  let low = Infinity, high = -Infinity;
  for (const { series, rows, steps } of lines) {
    for (const row of rows) {
      if (row === null) continue;
      const time = series.times[row], half = series.deviations[row] ?? 0;
      const value = time < from || time > to ? lineAt(series, time < from ? from : to, steps) : series.values[row];
      if (value !== undefined) [low, high] = [Math.min(low, value - half), Math.max(high, value + half)];
    }
  }
  const room = (high - low) * 0.06 || Math.abs(high) / 100 || 1;
  return low <= high ? [low - room, high + room] : [0, 1];
}

const lineIn = (series, { span, columns }, steps) => ({ series, steps, ...visibleRows(series, span, columns) });

function lineTraces(name, { series, rows, count, steps }, frame, axis, colour, { width = 1, size = 0 }) {
  // A row with a gap on both sides has no line, so it always needs its dot.
  const alone = (at) => rows[at] !== null && (rows[at - 1] ?? null) === null && (rows[at + 1] ?? null) === null;
  const marked = size > 0 && count <= frame.pixels / 4;
  const dotted = rows.filter((row, at) => row !== null && !series.held[row] && (marked || alone(at)));
  const column = (values, chosen) => chosen.map((row) => (row === null ? null : values[row]));
  const through = (chosen) => ({ axis, colour, x: column(series.times, chosen), y: column(series.values, chosen) });
  return [
    { name, shape: steps ? "steps" : "line", width, ...through(rows) },
    { name: `${name} dots`, shape: "dots", width: marked ? size : 3, ...through(dotted) },
  ];
}

const areaTrace = (name, outline, axis, colour, more) => ({ name, shape: "area", axis, colour, ...outline, ...more });

// The outlines of rectangles, each given as [from, to, low, high]. Each is left open on an upright side, for `cutTo`.
const boxes = (each) => ({
  x: each.flatMap(([from, to]) => [from, to, to, from, null]),
  y: each.flatMap(([, , low = 0, high = 1]) => [low, low, high, high, null]),
});

// Before the first that is known of a plot and after the last, but for the moment that the next value takes to come.
function unknownStretches(plot, [from, to]) {
  const known = [...(plot.series?.points.span ?? []), ...(plot.ends ? inventorySpans(plot).flat() : [])];
  known.push(...plot.gaps.shaded.flatMap(([start, end]) => [start, end ?? Infinity]));
  if (!known.length) return [[from, to]];
  const ends = [[from, Math.min(to, ...known)], [Math.max(from, ...known), to]];
  return ends.filter(([start, end]) => end - start > Math.min(10 * SECOND, (to - from) / 4) && end - start > (to - from) / 200);
}

// A gap has an edge, so that the shortest shows.
function shadeTraces(plot, { span, columns }) {
  const shade = (name, stretches, width) => areaTrace(name, boxes(visibleStretches(stretches, span, columns)), WHOLE_HEIGHT, ink(name), { width });
  return plot.is_gauge || plot.is_sketch ? [] : [shade("unknown", unknownStretches(plot, span), 0), shade("gap", plot.gaps.shaded, 2)];
}

// The gaps at a time, in words. One that is narrower than `reach` is found from beside it.
function gapsAt(plot, time, reach = 0) {
  const holds = ([start, end]) => (time > start && time < (end ?? Infinity)) || (end - start <= reach && Math.abs(time - start) <= reach);
  return plot.gaps.shaded.filter((gap) => holds([gap[0], gap[1] ?? Infinity])).slice(0, 3).map(([start, end, reason, points, many]) => [
    `${many > 1 ? counted(many, "gap") : "gap"}: ${reason}`,
    end === null ? `since ${stamp(start)}` : `${duration(end - start)} from ${stamp(start)}`,
    points && `${counted(points, "point")} lost`,
  ].filter(Boolean).join(", "));
}

// A point's own value is given only at its own time. Elsewhere it is the line's.
function valueAt(signal, time) {
  const { points } = signal.rows, row = nearestRow(points, (at) => (points.times[at] === time ? 0 : Infinity));
  const value = row < 0 ? lineAt(points, time, signal.step) : points.values[row];
  if (value === undefined) return signal.is_sketch ? "not read yet" : null;
  if (signal.labels) return signal.labels[value];
  const places = signal.deviation ? Math.min(20, Math.max(0, 1 - Math.floor(Math.log10(signal.deviation)))) : null;
  const shown = row >= 0 || signal.step ? measure(value, 12) : places === null ? measure(value, 7) : value.toFixed(places);
  return `${row < 0 ? "line" : signal.door ? "kept" : "value"} ${shown} ${signal.unit}`.trim();
}

function numberFigure(signal) {
  const { points, samples, errors } = signal.rows, steps = signal.step;
  const draw = (frame) => {
    const kept = lineIn(points, frame, steps), sampled = samples && lineIn(samples, frame, steps), traces = shadeTraces(signal, frame);
    const range = valueRange([kept, sampled].filter(Boolean), frame.span);
    const axis = { range, part: [0, samples ? 0.72 : 1], side: kept.rows.length > 0 && "left", title: signal.unit }, axes = [axis];
    if (signal.widest) traces.push(areaTrace("band", bandOutline(points, kept.rows, (row) => points.values[row], steps), axis, ink("band")));
    if (samples) {
      const missed = lineIn(errors, frame, false), colour = ink(signal.max_error > signal.deviation ? "alert" : "error");
      const worst = missed.rows.reduce((most, row) => Math.max(most, Math.abs(errors.values[row] ?? 0)), signal.deviation);
      const ticks = [-worst, 0, worst].map((value) => [value, d3.format(".3~g")(value)]);
      const below = { range: [-1.15 * worst, 1.15 * worst], part: [0.78, 1], side: "left", title: "error", ticks };
      axes.push(below);
      traces.push(
        ...lineTraces("sample", sampled, frame, axis, ink("sample"), { size: 3.5 }),
        areaTrace("limit", bandOutline(points, kept.rows, () => 0, false), below, ink("band")),
        ...lineTraces("error", missed, frame, below, colour, { size: 3.5 }),
      );
    }
    traces.push(...lineTraces("kept", kept, frame, axis, ink("kept"), { width: 1.4, size: signal.is_gauge ? 0 : 4.5 }));
    return { axes, traces };
  };
  const read = (time, reach) => {
    const exactly = (series, name, digits) => {
      const row = series?.times.indexOf(time) ?? -1;
      return row >= 0 && `${name} ${measure(series.values[row], digits)}`;
    };
    return [valueAt(signal, time), exactly(samples, "sample", 12), exactly(errors, "error", 4), ...gapsAt(signal, time, reach)];
  };
  return { height: () => (errors ? 290 : signal.is_gauge ? 130 : 200), draw, read, stops: [points, samples].filter(Boolean) };
}

// A long label keeps its start, and the part where it first differs from the one most like it.
function shortened(label, labels, letters) {
  if (label.length <= letters) return label;
  const alike = (other) => label.split("").findIndex((letter, at) => letter !== other[at]);
  const from = Math.max(...labels.map(alike)) - 4, head = Math.floor(letters / 3);
  const rest = from < letters - 10 ? label : `${label.slice(0, head)}…${label.slice(from)}`;
  return rest.length <= letters ? rest : `${rest.slice(0, letters - 1)}…`;
}

const labelTicks = (labels, pixels) => labels.slice(0, MOST_LANES).map((label, code) => [code, shortened(label, labels, Math.floor(pixels / LETTER))]);

// A lane for each label, drawn for as long as the label held. Names too long for the margin go above their lanes.
function labelFigure(signal) {
  const { labels, rows: { points } } = signal, hasLanes = labels.length <= MOST_LANES;
  const isAbove = (frame) => hasLanes && labels.some((label) => label.length * LETTER > frame.left - 8);
  labels.forEach(colourOf);
  const draw = (frame) => {
    const { rows } = lineIn(points, frame), lanes = new Map(), leastLength = (2 * (frame.span[1] - frame.span[0])) / frame.pixels;
    const above = isAbove(frame), range = [labels.length - (above ? 0.7 : 0.4), above ? -0.8 : -0.6];
    const axis = { range, side: hasLanes && (above ? "above" : "left"), ticks: labelTicks(labels, frame.pixels) };
    for (let at = 0; at < rows.length; at++) {
      if (rows[at] === null) continue;
      const [from, code] = [points.times[rows[at]], points.values[rows[at]]];
      while (points.values[rows[at + 1]] === code) at++;
      const to = Math.max(points.times[rows[at + 1] ?? rows[at]], from + leastLength), colour = colourOf(labels[code]);
      if (!lanes.has(colour)) lanes.set(colour, { name: "label", shape: "line", axis, colour, width: hasLanes ? 12 : 3, x: [], y: [] });
      lanes.get(colour).x.push(from, to, null), lanes.get(colour).y.push(code, code, null);
    }
    return { axes: [axis], traces: [...shadeTraces(signal, frame), ...lanes.values()] };
  };
  const height = (frame) => 46 + (isAbove(frame) ? 31 : 17) * Math.max(1, Math.min(labels.length, MOST_LANES));
  return { height, draw, read: (time, reach) => [valueAt(signal, time), ...gapsAt(signal, time, reach)], stops: [points] };
}

// Signals of one unit share a scale. The first two scales are drawn, and the tooltip has every value.
function togetherFigure(signals) {
  const scaleOf = (signal) => (signal.labels || !signal.unit ? signal : signal.unit);
  const scales = [...new Set([...signals].sort((a, b) => !!a.labels - !!b.labels).map(scaleOf))];
  const draw = (frame) => {
    const traces = [];
    const axes = scales.map((scale, at) => {
      const own = signals.filter((signal) => scaleOf(signal) === scale), { labels, unit, colour } = own[0];
      const lines = own.map((signal) => lineIn(signal.rows.points, frame, signal.step)), range = valueRange(lines, frame.span);
      const ticks = labels && labelTicks(labels, frame.left).filter(([code]) => code >= range[0] && code <= range[1]);
      const axis = { range, side: ["left", "right"][at], title: unit, colour: own.length === 1 ? colour : null, ticks };
      traces.push(...own.flatMap((signal, index) => lineTraces("together", lines[index], frame, axis, signal.colour, { width: 1.6 })));
      return axis;
    });
    return { axes, traces };
  };
  const read = (time) => signals.map((signal) => `${signal.title}: ${valueAt(signal, time) ?? gapsAt(signal, time)[0] ?? "no data"}`);
  return { height: () => 300, draw, read, stops: signals.map((signal) => signal.rows.points), isFlat: true, hasRightAxis: scales.length > 1 };
}

// Each bar spans the time that its reports cover. Where the start is unknown, it is as wide as the usual one.
function inventorySpans({ starts, ends }) {
  const known = ends.map((end, at) => end - (starts[at] ?? end)).filter((width) => width > 0).sort((a, b) => a - b);
  const usual = known[known.length >> 1] ?? 0;
  return ends.map((end, at) => [Math.min(end, starts[at] ?? Math.max(end - usual, ends[at - 1] ?? -Infinity)), end]);
}

function inventoryFigure(inventory) {
  const spans = inventorySpans(inventory);
  const rest = new Set([...inventory.categories].sort((a, b) => sum(b.bars) - sum(a.bars)).slice(PALETTE.length));
  const drawn = inventory.categories.filter((category) => !rest.has(category));
  if (rest.size) drawn.push({ name: `${rest.size} more`, isRest: true, bars: spans.map((_, at) => sum([...rest].map((each) => each.bars[at]))) });
  const shares = drawn.length > 0;
  const draw = (frame) => {
    const { totals, unit } = inventory, tops = spans.map(() => 0);
    const axis = shares
      ? { range: [0, 1], side: "left", ticks: [25, 50, 75].map((share) => [share / 100, `${share}%`]) }
      : { range: [0, 1.05 * d3.max(totals) || 1], side: "left", title: unit };
    const bars = (shares ? drawn : [{ name: "Total", bars: totals }]).map(({ name, bars, isRest }) => {
      const stacked = spans.flatMap((span, at) => (bars[at] ? [[...span, tops[at], (tops[at] += bars[at] / (shares ? totals[at] : 1))]] : []));
      const parting = { edge: ink("card"), width: spans.length > frame.pixels / 8 ? 0 : 1 };
      return areaTrace("bars", boxes(stacked), axis, isRest ? ink("rule") : colourOf(name), parting);
    });
    return { axes: [axis], traces: [...bars, ...shadeTraces(inventory, frame)] };
  };
  const read = (time, reach) => {
    const at = spans.findIndex(([from, to]) => time > from && time <= to), total = inventory.totals[at];
    const amounts = drawn.filter(({ bars }) => bars[at]).map(({ name, bars }) => `${name}: ${percent(bars[at] / total)}`);
    return [at >= 0 && `${count(total)} ${inventory.unit} up to ${stamp(spans[at][1])}`, ...amounts, ...gapsAt(inventory, time, reach)];
  };
  return { height: () => 130, draw, read, stops: [{ times: inventory.ends, held: [] }], isFlat: true };
}
