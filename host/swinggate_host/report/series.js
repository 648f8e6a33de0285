// Series: unpacking them, and choosing the rows to draw.

async function unpack({ length, content }) {
  const text = atob(content);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const all = new Float64Array(await new Response(stream).arrayBuffer());
  const [times, values, runs, deviations, held] = [0, 1, 2, 3, 4].map((at) => all.subarray(at * length, (at + 1) * length));
  for (let row = 1; row < length; row++) times[row] += times[row - 1];
  return { times, values, runs, deviations, held };
}

// Gives each plot of a section its `rows`: its series, unpacked.
async function unpackSection(section) {
  const plots = [...section.signals, ...section.gauges];
  for (const plot of plots) plot.rows = {};
  await Promise.all(plots.flatMap((plot) => Object.entries(plot.series).map(async ([name, each]) => (plot.rows[name] = await unpack(each)))));
  // A sketch misses peaks and gaps, so no line joins its points.
  for (const { is_sketch, rows } of plots) if (is_sketch) rows.points.runs = rows.points.runs.map((_, row) => row);
  return section;
}

// The line's value at a time, or undefined where there is no line.
function lineAt({ times, values, runs }, time, steps) {
  const row = times.findLastIndex((each, at) => each === time || (each < time && times[at + 1] > time && runs[at + 1] === runs[at]));
  if (row < 0 || steps || times[row] === time) return values[row];
  return values[row] + ((values[row + 1] - values[row]) * (time - times[row])) / (times[row + 1] - times[row]);
}

// The row with the least `distance`, or -1 if each is Infinity. The corner that ends a step is no point.
function nearestRow({ times, held }, distance) {
  let best = -1, least = Infinity;
  for (let row = 0; row < times.length; row++) {
    const far = held[row] ? Infinity : distance(row);
    if (far < least) [best, least] = [row, far];
  }
  return best;
}

// The rows whose lines reach into the view: for each column of pixels, the first, last, lowest and highest.
// Null stands where the line breaks. `count` is how many there were to choose from.
function visibleRows({ times, values, runs, deviations }, [from, to], columns) {
  const chosen = [];
  let group = null, count = 0, previous = -1;
  const close = () => {
    if (!group) return;
    for (const row of new Set([group.first, group.low, group.high, group.wide, group.last].sort((a, b) => a - b))) {
      if (previous >= 0 && runs[row] !== runs[previous]) chosen.push(null);
      chosen.push((previous = row));
    }
  };
  for (let row = 0; row < times.length; row++) {
    const next = runs[row + 1] === runs[row] ? row + 1 : row;
    const before = runs[row - 1] === runs[row] ? row - 1 : row;
    if (times[next] < from || times[before] > to) continue;
    count++;
    const column = Math.floor(((times[row] - from) / (to - from)) * columns);
    if (group?.column !== column) {
      close();
      group = { column, first: row, low: row, high: row, wide: row };
    }
    group.last = row;
    if (values[row] < values[group.low]) group.low = row;
    if (values[row] > values[group.high]) group.high = row;
    if (deviations[row] > deviations[group.wide]) group.wide = row;
  }
  close();
  return { rows: chosen, count };
}

// The stretches in the view, cut to it. Those that would touch on the screen are joined.
function visibleStretches(stretches, [from, to], columns) {
  const found = [];
  for (const [first, last] of stretches) {
    const [start, end] = [Math.max(first, from), Math.min(last ?? to, to)], previous = found.at(-1);
    if (end < start) continue;
    if (previous && start >= previous[1] && start - previous[1] < (to - from) / columns) previous[1] = end;
    else found.push([start, end]);
  }
  return found;
}

// One closed outline for each run, a deviation above and below `middle(row)`.
// A point's deviation is that of the line that ends at it, so the band changes width at the point before.
function bandOutline({ times, deviations }, rows, middle, steps) {
  const x = [], y = [];
  let corners = [], previous = null;
  for (const row of [...rows, null]) {
    if (row === null) {
      for (const [time, value, half] of corners) x.push(time), y.push(value + half);
      for (const [time, value, half] of corners.reverse()) x.push(time), y.push(value - half);
      x.push(null), y.push(null);
      corners = [];
    } else if (previous !== null) {
      const [time, half] = [times[row], deviations[row]];
      if (steps || corners.at(-1)?.[2] !== half) corners.push([times[previous], middle(previous), half]);
      corners.push([time, middle(steps ? previous : row), half]);
    }
    previous = row;
  }
  return { x, y };
}
