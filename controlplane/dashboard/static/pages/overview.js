import { list } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, plural, span, sum } from "../lib/format.js";
import { card, cardWith, countLink, tile, workloadsLink } from "../parts/basics.js";
import { atPendingLimit, clusterNotices, clusterTable } from "../parts/clusters.js";
import { noticeList } from "../parts/notices.js";
import { queuedLink, queueNotices } from "../parts/queues.js";
import { scalingCharts, windowPicker } from "../parts/scaling.js";
import { workloadTable } from "../parts/workloads.js";

export function overviewPage() {
  const element = h("div.page");
  const charts = scalingCharts();
  return {
    element,
    async load() {
      const [clusters, queues, failures] = await Promise.all([list("clusters"), list("queues"), list("workloads", { state: "failed", limit: 5 })]);
      return { clusters, queues, failures, points: await charts.load(clusters) };
    },
    draw({ clusters, queues, failures, points }) {
      update(element,
        h("div.title", h("h1", "Overview"), windowPicker()),
        noticeList([...clusters.flatMap(clusterNotices), ...queues.flatMap(queueNotices)]),
        tiles(clusters, queues, points.at(-1)),
        charts.element,
        card("Clusters", clusterTable(clusters)),
        cardWith("Recent failures", workloadsLink({ state: "failed" }, "All failures"), workloadTable(failures, "Nothing has failed.")));
      charts.draw(points);
    },
  };
}

function tiles(clusters, queues, { latency = 0, target }) {
  const ready = clusters.filter((c) => c.state === "ready");
  const full = ready.filter(atPendingLimit).length;
  const troubled = clusters.some((c) => ["silent", "lost", "suspended"].includes(c.state));
  return h("div.tiles", { "data-key": "tiles" },
    tile("Queue latency", span(latency), target && `target ${span(target)}`, latency > target && "warn"),
    tile("Queued", queuedLink(queues), `in ${plural(queues.filter((q) => q.counts.queued).length, "queue")}`),
    tile("Claimed", countLink(sum(clusters, (c) => c.claimed), { state: "claimed" }), "not yet started"),
    tile("Running", countLink(sum(clusters, (c) => c.running), { state: "running" }), plural(sum(ready, (c) => c.consumers), "consumer")),
    tile("Pending pods", count(sum(ready, (c) => c.report.pendingPods)), full ? `${plural(full, "cluster")} at the limit` : "no cluster at its limit"),
    tile("Clusters ready", `${ready.length} of ${clusters.length}`, plural(sum(ready, (c) => c.report.nodes), "node"), troubled && "bad"));
}
