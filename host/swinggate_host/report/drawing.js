// Draws a figure's axes and traces as SVG, with D3.
//
// An axis has a `range` of values, from bottom to top, and the `part` of the plot's height that it covers, from the top.
// It is on the "left" or "right" `side`, or "above" its grid lines, or on none. `ticks` are [value, label] if not round.
// A trace has a `name`, a `shape` (line, steps, area or dots), an `axis`, and `x` and `y`, in which a null ends a run.

const MARGIN = { top: 6, bottom: 36 };
const LETTER = 6.6; // pixels
const WHOLE_HEIGHT = { range: [0, 1] };

function heightScale({ range, part = [0, 1] }, { height }) {
  const [top, bottom] = part.map(d3.interpolateNumber(MARGIN.top, height - MARGIN.bottom));
  return d3.scaleLinear(range, [bottom, top]);
}

function drawFigure(node, { axes, traces }, frame) {
  const x = d3.scaleLinear(frame.span, [frame.left, frame.left + frame.pixels]);
  const svg = d3.select(node).attr("width", frame.width).attr("height", frame.height);
  node.replaceChildren();
  drawTimeAxis(svg.append("g").attr("class", "time"), x, frame);
  for (const axis of axes) if (axis.side) drawValueAxis(svg.append("g").attr("class", `axis ${axis.side}`), axis, frame);
  for (const trace of traces) drawTrace(svg.append("g").attr("class", "trace").attr("data-name", trace.name), trace, x, heightScale(trace.axis, frame));
}

function drawTimeAxis(group, x, { span, pixels, width, height }) {
  const labels = new Map(timeTicks(span, pixels)), bottom = height - MARGIN.bottom;
  const fits = (time) => labels.get(time).every((line) => x(time) + (line.length * LETTER) / 2 <= width);
  group.attr("transform", `translate(0,${bottom})`)
    .call(d3.axisBottom(x).tickValues([...labels.keys()]).tickFormat("").tickSizeInner(MARGIN.top - bottom).tickSizeOuter(0).tickPadding(5))
    .selectAll(".tick text").filter(fits)
    .selectAll("tspan").data((time) => labels.get(time)).join("tspan")
    .attr("x", 0).attr("dy", (_, at) => (at ? "1.3em" : "0.8em")).text((line) => line);
}

// Round values, written in full unless an exponent saves much.
function roundTicks(y) {
  const [bottom, top] = y.range(), many = Math.max(2, (bottom - top) / 40), values = y.ticks(many);
  const [full, short] = ["f", "~e"].map((kind) => values.map((value) => [value, value ? y.tickFormat(many, kind)(value) : "0"]));
  return longestLabel(full) > Math.max(7, longestLabel(short)) ? short : full;
}

const longestLabel = (ticks) => Math.max(0, ...ticks.map(([, label]) => label.length));

function drawValueAxis(group, axis, frame) {
  const { side, title, colour } = axis, y = heightScale(axis, frame), ticks = axis.ticks ?? roundTicks(y), labels = new Map(ticks);
  const isRight = side === "right", hasTitle = title && !frame.isNarrow, room = frame.left - (hasTitle ? 26 : 6);
  const drawn = (isRight ? d3.axisRight : d3.axisLeft)(y).tickValues([...labels.keys()]).tickFormat((value) => labels.get(value));
  group.attr("transform", `translate(${frame.left + isRight * frame.pixels},0)`).style("color", colour)
    .call(drawn.tickSize(isRight ? 0 : -frame.pixels).tickPadding(5)).select(".domain").remove();
  const texts = group.selectAll(".tick text"), widest = longestLabel(ticks) * LETTER;
  if (side === "above") texts.attr("text-anchor", "start").attr("x", 0).attr("y", -14);
  else if (widest > room) texts.attr("font-size", `${room / widest}em`);
  if (!hasTitle) return;
  const place = `translate(${(isRight ? 1 : -1) * (Math.min(widest, room) + 17)},${d3.mean(y.range())}) rotate(-90)`;
  group.append("text").attr("transform", place).attr("dy", "0.32em").attr("text-anchor", "middle").attr("fill", "currentColor").text(title);
}

function drawTrace(group, { shape, colour, width = 0, edge = colour, ...trace }, x, y) {
  const points = d3.zip(trace.x, trace.y), [from, to] = x.domain();
  if (shape === "dots") {
    group.style("fill", colour).selectAll("circle").data(points.filter(([time]) => time >= from && time <= to)).join("circle")
      .attr("cx", ([time]) => x(time)).attr("cy", ([, value]) => y(value)).attr("r", width / 2);
    return;
  }
  const line = d3.line(([time]) => x(time), ([, value]) => y(value)).defined(([time]) => time !== null).digits(1);
  const isArea = shape === "area", shown = cutTo([from, to], shape === "steps" ? withCorners(points) : points);
  group.append("path").attr("d", line.curve(isArea ? d3.curveLinearClosed : d3.curveLinear)(shown))
    .style("fill", isArea ? colour : "none").style("stroke", edge).style("stroke-width", `${width}px`);
}

function withCorners(points) {
  return points.flatMap(([time, value], at) => {
    const [before, was] = points[at - 1] ?? [null];
    return time === null || before === null ? [[time, value]] : [[time, was], [time, value]];
  });
}

// A line or an outline, ended where it crosses the span's ends. A browser misplaces one that runs millions of pixels off.
function cutTo([from, to], points) {
  const kept = [];
  points.forEach(([time, value], at) => {
    const [before, was] = points[at - 1] ?? [null];
    if (time !== null && before !== null) {
      for (const end of before < time ? [from, to] : [to, from]) {
        if ((before - end) * (time - end) < 0) kept.push([end, was + ((value - was) * (end - before)) / (time - before)]);
      }
    }
    if (time === null || (time >= from && time <= to)) kept.push([time, value]);
  });
  return kept;
}
