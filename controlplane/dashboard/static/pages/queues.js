import { list } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { countLink, meter, muted, state, table, tags, workloadsLink } from "../parts/basics.js";
import { queuedLink } from "../parts/queues.js";

export function queuesPage() {
  const results = h("section.card");
  return {
    element: h("div.page", h("div.title", h("h1", "Queues")), results),
    load: () => list("queues"),
    draw: (queues) => update(results, table([
      { title: "Queue", cell: (q) => h("span.name", workloadsLink({ queue: q.name }, q.name)) },
      { title: "State", cell: (q) => state(q.paused ? "paused" : "active") },
      { title: "Clusters", kind: "wide minor", cell: (q) => tags(q.clusterSelector) ?? muted("any") },
      { title: "Weight", kind: "number", cell: (q) => count(q.weight) },
      { title: "Queued", kind: "number", cell: (q) => queuedLink([q], { queue: q.name }) },
      { title: "Claimed", kind: "number minor", cell: (q) => countLink(q.counts.claimed, { queue: q.name, state: "claimed" }) },
      { title: "Running", kind: "number", cell: (q) => countLink(q.counts.running, { queue: q.name, state: "running" }) },
      { title: "Limit", kind: "minor", cell: limit },
    ], queues, (q) => q.name, "No queue has work or settings.")),
  };
}

function limit({ maxRunning, counts }) {
  const held = counts.claimed + counts.running;
  return maxRunning && meter(held, maxRunning, `${count(held)} of ${count(maxRunning)}`, held >= maxRunning && "warn");
}
