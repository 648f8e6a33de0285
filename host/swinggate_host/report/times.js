// Times are microseconds since 1970. They are shown in UTC or in the viewer's zone.

const SECOND = 1e6, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const TICK_STEPS = [
  ...[10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((many) => many * unit)),
  ...[1, 2, 3, 6, 12].map((many) => many * HOUR),
  ...[1, 2, 4, 7, 14].map((many) => many * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600, 6000].map((many) => many * MONTH),
];
let zone = "UTC";

const offsetAt = (time) => (zone === "UTC" ? 0 : Math.round(-new Date(time / 1000).getTimezoneOffset() * MINUTE));

// When the zone's clocks read this.
const fromWall = (wall) => wall - offsetAt(wall - offsetAt(wall));

// As 2026-03-01 08:00:00, with so many decimals, or else with those that it needs.
function stamp(time, decimals) {
  const wall = Math.round(time) + offsetAt(time), rest = ((wall % SECOND) + SECOND) % SECOND;
  const fraction = String(rest).padStart(6, "0").slice(0, decimals ?? (rest % 1000 ? 6 : rest ? 3 : 0));
  return new Date((wall - rest) / 1000).toISOString().slice(0, 19).replace("T", " ") + (fraction && `.${fraction}`);
}

const decimalsFor = (step) => Math.min(6, Math.max(0, 6 - Math.floor(Math.log10(step))));

function duration(microseconds) {
  const units = [["days", 2 * DAY, DAY], ["h", 2 * HOUR, HOUR], ["min", 2 * MINUTE, MINUTE], ["s", SECOND, SECOND]];
  const [unit, , size] = units.find(([, least]) => microseconds >= least) ?? ["ms", 0, 1e3];
  return `${Number((microseconds / size).toPrecision(3))} ${unit}`;
}

// Round times, each with the lines of its label, far enough apart that the labels are whole.
function timeTicks([from, to], pixels) {
  const room = (step) => (step >= SECOND ? 78 : 110);
  const step = TICK_STEPS.find((each) => (each / (to - from)) * pixels >= room(each)) ?? TICK_STEPS.at(-1);
  const offset = offsetAt(from), times = [];
  if (step >= MONTH) {
    const months = Math.round(step / MONTH), first = new Date((from + offset) / 1000);
    const at = (month) => fromWall(Date.UTC(1970, month) * 1000);
    const start = Math.floor(((first.getUTCFullYear() - 1970) * 12 + first.getUTCMonth()) / months) * months;
    for (let month = start; at(month) <= to; month += months) times.push(at(month));
  } else {
    for (let wall = Math.floor((from + offset) / step) * step; wall <= to + offset + HOUR * (step > HOUR); wall += step) {
      times.push(step > HOUR ? fromWall(wall) : wall - offset);
    }
  }
  let lastDay;
  return times.filter((time) => time >= from && time <= to).map((time) => {
    const [day, clock] = stamp(time, decimalsFor(step)).split(" "), isNewDay = day !== lastDay;
    lastDay = day;
    if (step >= DAY) return [time, [step >= MONTH ? day.slice(0, 7) : day]];
    return [time, [step >= MINUTE ? clock.slice(0, 5) : clock, ...(isNewDay ? [day] : [])]];
  });
}
