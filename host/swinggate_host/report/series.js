// Series: unpacking them, and choosing the rows to draw. Times are microseconds since 1970.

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

// Plotly reads a number as local time, and text as it stands.
function stamp(time) {
  const rest = ((Math.round(time) % 1000) + 1000) % 1000;
  const text = new Date((Math.round(time) - rest) / 1000).toISOString();
  return text.slice(0, -1).replace("T", " ") + String(rest).padStart(3, "0");
}

function timeOf(text) {
  const [, whole, fraction] = /^([^.]*)(\.\d+)?$/.exec(text);
  const full = whole + "0000-01-01 00:00:00".slice(whole.length);
  return Date.parse(full.replace(" ", "T") + "Z") * 1000 + Number(fraction ?? 0) * 1e6;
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

// Each gap in the view, as [from, to]. Those that would touch on the screen are joined.
function visibleGaps({ times, runs }, [from, to], columns) {
  const gaps = [];
  for (let row = 1; row < times.length; row++) {
    const [start, end] = [times[row - 1], times[row]];
    if (runs[row] === runs[row - 1] || end <= start || end < from || start > to) continue;
    const last = gaps.at(-1);
    if (last && start >= last[1] && start - last[1] < (to - from) / columns) last[1] = end;
    else gaps.push([start, end]);
  }
  return gaps;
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
      const [time, half] = [stamp(times[row]), deviations[row]];
      if (steps || corners.at(-1)?.[2] !== half) corners.push([stamp(times[previous]), middle(previous), half]);
      corners.push([time, middle(steps ? previous : row), half]);
    }
    previous = row;
  }
  return { x, y };
}
