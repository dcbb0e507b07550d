import { list } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { table, tags, workloadsLink } from "../parts/basics.js";

export function queuesPage() {
  const results = h("section.card");
  return {
    element: h("div.page", h("div.title", h("h1", "Queues")), results),
    load: () => list("queues"),
    draw: (queues) => update(results, table([
      { title: "Queue", cell: (q) => h("span.name", workloadsLink({ queue: q.name }, q.name)) },
      { title: "Clusters", kind: "wide minor", cell: (q) => tags(q.clusterSelector) },
    ], queues, (q) => q.name, "No queue has work or settings.")),
  };
}
