// The charts of queue latency and of consumers, with the choice of how far back they go.

import { list, now, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { amount, secondsOf, span } from "../lib/format.js";
import { pointsOf } from "../lib/history.js";
import { currentRoute, hrefWith } from "../lib/route.js";
import { chart } from "./chart.js";

const windows = ["15m", "1h", "6h", "24h"];
/** However many clusters there are, about this many histories are read each second. */
const readsPerSecond = 4;

const chosenWindow = () => windows.find((name) => name === currentRoute().query.get("window")) ?? "1h";

export const windowPicker = () =>
  h("nav.segments", { "aria-label": "Time shown" },
    windows.map((name) => h("a", { href: hrefWith({ window: name }), "aria-current": name === chosenWindow() && "true" }, name)));

export function scalingCharts() {
  const charts = [
    chart({
      title: "Queue latency",
      format: span,
      steps: [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400],
      series: [{ field: "latency", title: "Latency", area: true }, { field: "target", title: "Target" }],
    }),
    chart({
      title: "Consumers",
      format: amount,
      series: [
        { field: "demand", title: "Demand", area: true },
        { field: "forecast", title: "Forecast" },
        { field: "consumers", title: "Consumers" },
      ],
    }),
  ];
  let last = {};

  return {
    element: h("div.columns", { "data-key": "charts" }, charts.map(({ element }) => element)),

    /** Returns the points to draw. */
    async load(clusters) {
      const window = chosenWindow();
      if (last.window !== window || now() - last.at > (1000 * clusters.length) / readsPerSecond) {
        const histories = await Promise.all(clusters.map(async (cluster) => ({
          cluster,
          decisions: await list(path`clusters/${cluster.name}/decisions`, { limit: 1000 }),
        })));
        last = { window, at: now(), points: pointsOf(histories, now(), secondsOf(window)) };
      }
      return last.points;
    },

    draw: (points) => charts.forEach(({ draw }) => draw(points)),
  };
}
