import { h } from "../lib/dom.js";
import { between, shortID } from "../lib/format.js";
import { ago, clipped, state, table, workloadLink } from "./basics.js";

export const isFinal = (workload) => ["succeeded", "failed", "cancelled"].includes(workload.state);

/** The time from when a workload could first start until it did, or ended, or until now. */
export function waited(w) {
  const from = Date.parse(w.notBefore) > Date.parse(w.submittedAt) ? w.notBefore : w.submittedAt;
  return between(from, w.startedAt ?? w.endedAt);
}

export const ran = (w) => w.startedAt && between(w.startedAt, w.endedAt);

export const workloadTable = (workloads, whenEmpty) =>
  table([
    { title: "Name", cell: workloadLink },
    { title: "ID", kind: "minor", cell: (w) => h("code.muted", shortID(w.id)) },
    { title: "State", cell: (w) => state(w.state) },
    { title: "Queue", kind: "minor", cell: (w) => w.queue },
    { title: "Cluster", kind: "minor", cell: (w) => w.cluster },
    { title: "Reason", kind: "wide minor", cell: (w) => w.state !== "succeeded" && clipped(w.message || w.reason) },
    { title: "Waited", kind: "number minor", cell: waited },
    { title: "Ran", kind: "number minor", cell: ran },
    { title: "Submitted", kind: "number", cell: (w) => ago(w.submittedAt) },
  ], workloads, (w) => w.id, whenEmpty);
