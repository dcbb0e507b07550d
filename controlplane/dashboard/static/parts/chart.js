// A chart of values over time, read with a pointer or with the arrow keys.

import { h, update } from "../lib/dom.js";
import { clock, minuteOf } from "../lib/format.js";

const height = 168;
const margin = { top: 10, right: 14, bottom: 22, left: 62 };
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60_000);

/**
 * Each of series is {field, title, area}. draw takes points at even times, as in {time, [field]: value}.
 * steps are the distances between grid lines to choose from, before round numbers.
 */
export function chart({ title, series, format, steps = [] }) {
  const legend = h("div.legend");
  const plot = h("svg", { height, tabindex: 0, role: "img", "aria-label": `${title}. The arrow keys read its values.` });
  const element = h("section.card.chart", h("div.card-head", h("h2", title), legend), plot);
  let points = [];
  let width = 0;
  /** The index of the point that is being read, if any. */
  let cursor = null;

  const x = (index) => margin.left + (index / (points.length - 1)) * (width - margin.left - margin.right);

  function render() {
    if (!points.length || !width) return;
    const levels = gridLevels(Math.max(...points.flatMap((point) => series.map(({ field }) => point[field] ?? 0))), steps);
    const y = (value) => height - margin.bottom - (value / levels.at(-1)) * (height - margin.top - margin.bottom);
    const read = points[cursor ?? points.length - 1];
    update(plot,
      h("g", levels.map((level) => [
        h("line.grid", { x1: margin.left, x2: width - margin.right, y1: y(level), y2: y(level) }),
        h("text", { x: margin.left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
      ])),
      h("g", timeTicks(points, width).map(({ time, index }) => h("text", { x: x(index), y: height - 5, "text-anchor": "middle" }, minuteOf(time)))),
      series.map(({ field, area }) => {
        const runs = runsOf(points, field).map((run) => run.map((index) => [x(index).toFixed(1), y(points[index][field]).toFixed(1)]));
        return h("g", { "data-series": field },
          area && h("path.area", { d: runs.map((run) => `M${run[0][0]},${y(0)}L${run.join("L")}V${y(0)}Z`).join("") }),
          h("path.line", { d: runs.map((run) => `M${run.join("L")}h0`).join("") }),
          cursor !== null && field in read && h("circle", { cx: x(cursor), cy: y(read[field]), r: 3 }));
      }),
      cursor !== null && h("line.cursor", { x1: x(cursor), x2: x(cursor), y1: margin.top, y2: y(0) }));
    update(legend,
      cursor !== null && h("time", clock(read.time)),
      series.map(({ field, title }) => h("span", { "data-series": field }, title, " ", h("b", field in read ? format(read[field]) : "–"))));
  }

  function moveTo(index) {
    cursor = index === null ? null : Math.min(points.length - 1, Math.max(0, Math.round(index)));
    render();
  }

  plot.onpointermove = (event) => moveTo((event.clientX - plot.getBoundingClientRect().left - x(0)) / (x(1) - x(0)));
  plot.onpointerleave = plot.onblur = () => moveTo(null);
  plot.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) moveTo((cursor ?? points.length - 1) + step * (event.shiftKey ? 10 : 1));
  };
  new ResizeObserver(([{ contentRect }]) => {
    width = contentRect.width;
    render();
  }).observe(element);

  return {
    element,
    draw(latest) {
      points = latest;
      render();
    },
  };
}

/** Levels from zero to just above the peak, at most five steps apart. */
function gridLevels(peak, steps) {
  const top = Math.max(peak * 1.05, 2);
  const magnitude = Math.max(1, 10 ** Math.floor(Math.log10(top / 5)));
  const step = [...steps, ...[1, 2, 5, 10].map((n) => n * magnitude)].find((size) => size * 5 >= top);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, n) => n * step);
}

/** Round local times, as many as fit, each with its fractional index among the points. */
function timeTicks(points, width) {
  const [from, to] = [points[0].time, points.at(-1).time];
  const step = timeSteps.find((size) => (to - from) / size <= width / 85) ?? timeSteps.at(-1);
  const zone = new Date(to).getTimezoneOffset() * 60_000;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    ticks.push({ time, index: ((time - from) / (to - from)) * (points.length - 1) });
  }
  return ticks;
}

/** The stretches of indexes that have a value. */
function runsOf(points, field) {
  const runs = [];
  points.forEach((point, index) => {
    if (!(field in point)) return;
    if (runs.at(-1)?.at(-1) === index - 1) runs.at(-1).push(index);
    else runs.push([index]);
  });
  return runs;
}
