// One plot on the page. Its cursor, its tooltip and zooming, for a pointer and for keys.

const PRINT_WIDTH = 660;
const REACH = 5; // pixels, from the pointer to a point that it picks

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) target.plot.isNear = isIntersecting;
  drawPlots();
}, { rootMargin: "200px" });

const allPlots = () => [...document.querySelectorAll(".plot")].map((node) => node.plot);

// A plot is drawn only while it is near the screen.
function drawPlots() {
  for (const plot of allPlots()) if (plot.isNear && plot.isStale && plot.node.clientWidth) plot.draw();
}

function redrawPlots() {
  for (const plot of allPlots()) plot.isStale = true;
  drawPlots();
}

class Plot {
  constructor(name) {
    this.svg = d3.create("svg").node();
    [this.cursor, this.selection, this.tip] = ["cursor", "selection", "tip"].map((part) => element("div", part));
    this.cursor.hidden = this.selection.hidden = this.tip.hidden = true;
    this.node = Object.assign(element("div", "plot", this.svg, this.cursor, this.selection, this.tip), { plot: this, tabIndex: 0 });
    Object.assign(this.node, { role: "application", ariaLabel: `Plot of ${name}. Arrows read it; plus and minus zoom.` });
    this.tip.role = "status";
    this.node.addEventListener("pointerdown", (event) => this.press(event));
    this.node.addEventListener("pointermove", (event) => this.move(event));
    this.node.addEventListener("pointerup", (event) => this.release(event));
    this.node.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || this.point(null));
    for (const name of ["pointercancel", "blur"]) this.node.addEventListener(name, () => (this.endDrag(), this.point(null)));
    this.node.addEventListener("dblclick", () => source.reset());
    this.node.addEventListener("keydown", (event) => this.key(event));
    watcher.observe(this.node);
  }

  // `span` is the time that the figure's data were fetched for. With none, they serve any view.
  show(figure, span) {
    Object.assign(this, { figure, span, isStale: true });
    this.node.style.height = `${this.frameFor(this.node.clientWidth || innerWidth - 80).height}px`;
  }

  remove() {
    watcher.unobserve(this.node);
  }

  frameFor(width) {
    const isNarrow = width < 560, left = isNarrow ? 56 : 104, right = this.figure.hasRightAxis ? left : 20;
    const pixels = Math.max(50, width - left - right);
    const frame = { span: this.span ?? view, width, left, pixels, isNarrow, columns: Math.ceil(pixels / 2) };
    return { ...frame, height: this.figure.height(frame) };
  }

  draw(width = this.node.clientWidth) {
    if (this.dragFrom !== undefined) return;
    const frame = (this.frame = this.frameFor(width)), [from, to] = frame.span;
    this.drawn = this.figure.draw(frame);
    drawFigure(this.svg, this.drawn, frame);
    this.node.style.height = `${frame.height}px`;
    this.isStale = false;
    this.point(this.time >= from && this.time <= to ? this.time : null);
  }

  get timeAPixel() {
    return (this.frame.span[1] - this.frame.span[0]) / this.frame.pixels;
  }

  timeAt({ clientX }) {
    const { left, pixels, span } = this.frame, x = clientX - this.node.getBoundingClientRect().left - left;
    return span[0] + Math.min(pixels, Math.max(0, x)) * this.timeAPixel;
  }

  xOf(time) {
    return this.frame.left + (time - this.frame.span[0]) / this.timeAPixel;
  }

  // The time of the point beside the pointer, which may be a peak in a crowd; or else its own, as far as it can tell.
  picked(event) {
    const time = this.timeAt(event), y = event.clientY - this.node.getBoundingClientRect().top;
    const yOf = heightScale(this.drawn.axes[0], this.frame);
    for (const series of this.figure.stops) {
      const row = nearestRow(series, (at) => {
        const across = Math.abs(series.times[at] - time) / this.timeAPixel;
        return across > REACH ? Infinity : Math.hypot(across, this.figure.isFlat ? 0 : yOf(series.values[at]) - y);
      });
      if (row >= 0) return series.times[row];
    }
    const unit = 10 ** (6 - decimalsFor(this.timeAPixel));
    return Math.round(time / unit) * unit;
  }

  point(time) {
    this.time = time ?? undefined;
    this.cursor.hidden = this.tip.hidden = this.time === undefined;
    if (this.tip.hidden) return;
    const lines = this.figure.read(time, REACH * this.timeAPixel).filter(Boolean), x = this.xOf(time);
    this.tip.replaceChildren(element("strong", "", stamp(time)), ...(lines.length ? lines : ["no data"]).map((line) => element("div", "", line)));
    this.cursor.style.left = `${x}px`;
    this.tip.style.left = "0";
    this.tip.style.left = `${x + 10 + this.tip.offsetWidth < this.frame.width ? x + 10 : Math.max(0, x - 10 - this.tip.offsetWidth)}px`;
  }

  press(event) {
    if (event.button || !this.frame) return;
    this.node.setPointerCapture(event.pointerId);
    this.dragFrom = this.timeAt(event);
    this.move(event);
  }

  move(event) {
    if (!this.frame) return;
    this.point(this.picked(event));
    if (this.dragFrom === undefined) return;
    const [from, to] = [this.dragFrom, this.timeAt(event)].map((time) => this.xOf(time));
    Object.assign(this.selection.style, { left: `${Math.min(from, to)}px`, width: `${Math.abs(to - from)}px` });
    this.selection.hidden = false;
  }

  release(event) {
    if (this.dragFrom === undefined) return;
    const span = [this.dragFrom, this.timeAt(event)].sort((a, b) => a - b);
    this.endDrag();
    if (span[1] - span[0] > 2 * REACH * this.timeAPixel) zoom(span);
  }

  endDrag() {
    this.dragFrom = undefined;
    this.selection.hidden = true;
  }

  // To the next point in the view, on that side.
  step(direction) {
    const [from, to] = this.frame.span, now = this.time ?? (direction > 0 ? from - 1 : to + 1);
    const ahead = (time) => (time >= from && time <= to && (time - now) * direction > 0 ? Math.abs(time - now) : Infinity);
    const times = this.figure.stops.map((series) => series.times[nearestRow(series, (row) => ahead(series.times[row]))]);
    times.push(...(this.figure.gaps ?? []).map(([start, end]) => Math.round((start + (end ?? to)) / 2)));
    const [next] = times.filter((time) => ahead(time) < Infinity).sort((a, b) => ahead(a) - ahead(b));
    this.point(next ?? this.time);
  }

  key(event) {
    const sideways = (direction) => () => (event.shiftKey ? pan(direction) : this.step(direction));
    const closer = () => scale(0.5, this.time), reset = () => source.reset();
    const action = { ArrowLeft: sideways(-1), ArrowRight: sideways(1), "+": closer, "=": closer, "-": () => scale(2, this.time), 0: reset, Escape: reset }[event.key];
    if (!action || !this.frame || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
