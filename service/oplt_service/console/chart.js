// A line chart, drawn at its real size. The pointer or the arrow keys read off any point.

import { fill, h, svg, update } from "./dom.js";

const HEIGHT = 200;
const MARGIN = { top: 10, right: 12, bottom: 24, left: 44 };

/**
 * `x` has `of(point)`, `say(value)` and perhaps `tick(value)` and `ticks(from, to)`; `y` has `say`
 * and perhaps `max`; each of `series` has a `name` and `of(point)`, which is null for a gap.
 * The reading rests on the last point, or on the one nearest to `x.rest`.
 */
export function lineChart({ title, about, x, y, series, whenEmpty }, signal) {
  const reading = h("div", { class: "reading" });
  const plot = h("div", { class: "plot", role: "slider", tabindex: 0, "aria-label": title });
  const blank = h("div", { class: "blank" });
  const cursor = svg("g", {});
  let points = [];
  let chosen = null; // An x value, so that it stays in place as points arrive.
  let across, up;

  function nearest(value) {
    const distances = points.map((point) => Math.abs(x.of(point) - value));
    return distances.lastIndexOf(Math.min(...distances));
  }

  const index = () => nearest(chosen ?? x.rest ?? x.of(points.at(-1)));

  function draw() {
    plot.hidden = reading.hidden = !points.length;
    blank.hidden = !plot.hidden;
    const width = plot.clientWidth;
    if (!width) return;
    const [from, to] = [x.of(points[0]), x.of(points.at(-1))];
    const top = y.max ?? roundUp(Math.max(...series.flatMap((line) => points.map(line.of))));
    across = scale(from, to, MARGIN.left, width - MARGIN.right);
    up = scale(0, top, HEIGHT - MARGIN.bottom, MARGIN.top);
    const marks = from === to ? [from] : (x.ticks?.(from, to) ?? roundValues(from, to, width / 75));
    fill(plot, svg("svg", { height: HEIGHT, "aria-hidden": "true" },
      [0, 1, 2, 3, 4].map((step) => (top * step) / 4).map((value) => [
        svg("path", { class: "grid", d: `M${MARGIN.left} ${up(value)}H${width - MARGIN.right}` }),
        svg("text", { x: MARGIN.left - 8, y: up(value) + 4, "text-anchor": "end" }, y.say(value)),
      ]),
      marks.map((value) => {
        const anchor = across(value) > width - 30 ? "end" : "middle";
        return svg("text", { x: across(value), y: HEIGHT - 5, "text-anchor": anchor }, (x.tick ?? x.say)(value));
      }),
      series.map((line, number) => svg("path", { class: `line series-${number}`, d: trace(line) })),
      cursor));
    read();
  }

  function trace(line) {
    return points.map((point, place) => {
      if (line.of(point) == null) return "";
      const joined = place > 0 && line.of(points[place - 1]) != null;
      return `${joined ? "L" : "M"}${across(x.of(point)).toFixed(1)} ${up(line.of(point)).toFixed(1)}`;
    }).join("");
  }

  function read() {
    const place = index();
    const point = points[place];
    const left = across(x.of(point));
    const values = series.map((line) => (line.of(point) == null ? "–" : y.say(line.of(point))));
    fill(cursor,
      svg("path", { class: "cursor", d: `M${left} ${MARGIN.top}V${HEIGHT - MARGIN.bottom}` }),
      series.map((line, number) => line.of(point) != null &&
        svg("circle", { class: `series-${number}`, cx: left, cy: up(line.of(point)), r: 3.5 })));
    update(reading,
      series.map((line, number) =>
        h("span", { class: `legend series-${number}` }, `${line.name} `, h("b", {}, values[number]))),
      h("span", { class: "where" }, x.say(x.of(point))));
    plot.ariaValueMax = points.length - 1;
    plot.ariaValueNow = place;
    plot.ariaValueText = [x.say(x.of(point)), ...series.map((line, n) => `${line.name} ${values[n]}`)].join(", ");
  }

  function choose(value) {
    chosen = value;
    if (points.length) read();
  }

  plot.addEventListener("pointermove", (event) => {
    const share = (event.clientX - plot.getBoundingClientRect().left - MARGIN.left) /
      (plot.clientWidth - MARGIN.left - MARGIN.right);
    choose(x.of(points[0]) * (1 - share) + x.of(points.at(-1)) * share);
  });
  plot.addEventListener("pointerleave", () => choose(null));
  plot.addEventListener("keydown", (event) => {
    const place = { ArrowLeft: index() - 1, ArrowRight: index() + 1, Home: 0, End: points.length - 1 }[event.key];
    if (place === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (points[place]) choose(x.of(points[place]));
  });
  const sizes = new ResizeObserver(() => points.length && draw());
  sizes.observe(plot);
  signal.addEventListener("abort", () => sizes.disconnect());
  plot.hidden = true;

  return {
    element: h("section", { class: "card stack chart" },
      h("div", {}, h("h2", {}, title), h("p", { class: "soft" }, about)), reading, plot, blank),
    show(fresh) {
      points = fresh;
      update(blank, h("p", { class: "empty" }, whenEmpty));
      draw();
    },
  };
}

function scale(from, to, start, end) {
  return (value) => (from === to ? end : start + ((value - from) / (to - from)) * (end - start));
}

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * [1, 2, 5, 10].find((factor) => factor * unit >= least);
}

/** The top of an axis whose four steps are whole, round numbers. */
const roundUp = (most) => 4 * roundStep(Math.max(1, most / 4));

function roundValues(from, to, most) {
  const step = roundStep((to - from) / most);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step + 1e-9) - first + 1 }, (_, n) => (first + n) * step);
}
