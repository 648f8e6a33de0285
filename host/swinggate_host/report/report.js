// A report's source: all its data are in the page.

const sections = JSON.parse(byId("data").textContent);

// The range that was asked for. An end that was not given is that of the data.
function wholeSpan() {
  const times = sections.flatMap(({ signals, gauges, inventories }) => [
    ...[...signals, ...gauges].flatMap((signal) => Object.values(signal.series).flatMap((series) => series.span ?? [])),
    ...[...signals, ...inventories].flatMap(({ gaps }) => [gaps.shaded[0]?.[0], gaps.shaded.at(-1)?.[0]]),
    ...inventories.flatMap((inventory) => [inventory.ends.at(-1), signals.length ? inventory.ends[0] : inventorySpans(inventory)[0]?.[0]]),
  ]).filter((time) => time !== undefined);
  const [start, end] = sections[0].span, [first, last] = [Math.min(...times), Math.max(...times)];
  const [from, to] = [start ?? first, end ?? last];
  if (from < to) return [from, to];
  return start !== null ? [start, start + HOUR] : end !== null ? [end - HOUR, end] : times.length ? [from - SECOND, from + SECOND] : [0, SECOND];
}

const whole = wholeSpan();
const source = {
  whenThinned: "The figures count everything.",
  zoomed() {
    byId("reset").disabled = String(view) === String(whole);
    redrawPlots();
  },
  reset: () => zoom(whole),
  chosenChanged: () => showTogether(sections),
  zoneChanged() {},
};

function overviewCard({ name, signals }, cards) {
  const rows = signals.map((signal, at) => {
    const deviation = signal.deviation > 0 && `${measure(signal.deviation)} ${signal.unit}`;
    return [linkTo(cards[at], signal.name), signal.samples, signal.kept, deviation, worstError(signal), signal.gaps.count, togetherBox(name, signal.signal)];
  });
  const used = (_, at) => rows.some((row) => row[at] || row[at] === 0);
  const headings = ["Signal", "Samples", "Points", "Deviation", "Worst error", "Gaps", "Together"];
  return card(head("Signals", [count(signals.length)]), table(headings.filter(used), rows.map((row) => row.filter(used)), (at) => at > 0));
}

function sectionNodes(section) {
  const shown = (make) => (content) => {
    const made = make(content.name);
    made.show([content]);
    return made;
  };
  const [cards, inventories] = [section.signals, section.inventories].map((contents) => contents.map(shown(signalCard)));
  const many = cards.length > 4;
  return [
    sections.length > 1 && element("h2", "", section.name),
    factsCard(section),
    ...warningCards(section),
    cards.length > 2 && overviewCard(section, cards),
    section === sections[0] && together.node,
    ...(many ? [...inventories, ...cards] : [...cards, ...inventories]).map(({ node }) => node),
    element("h2", "", "Health"),
    ...section.gauges.map(shown((name) => new PlotCard(name))).map(({ node }) => node),
    ...section.tables.map(tableCard),
  ].filter(Boolean);
}

source.reset();
Promise.all(sections.map(unpackSection)).then(() => main.append(...sections.flatMap(sectionNodes)));
