// How a cluster's figures are shown, in the list and on its own page.

import { h } from "../lib/dom.js";
import { amount, count } from "../lib/format.js";
import { ago, clusterLink, countLink, meter, state, table, tags } from "./basics.js";

const gibibyte = 2 ** 30;

function room(free, total, unit) {
  return total > 0 && meter(total - free, total, `${amount(Math.max(0, free) / unit)} free of ${amount(total / unit)}`);
}

export const freeCPUs = ({ report }) => room(report.freeMilliCPU, report.milliCPU, 1000);
export const freeMemory = ({ report }) => room(report.freeMemoryBytes, report.memoryBytes, gibibyte);

export const atPendingLimit = ({ report }) => report.maxPendingPods > 0 && report.pendingPods >= report.maxPendingPods;

function pendingPods(cluster) {
  const { pendingPods, maxPendingPods } = cluster.report;
  return maxPendingPods > 0 && meter(pendingPods, maxPendingPods, `${pendingPods} of ${maxPendingPods}`, atPendingLimit(cluster) && "warn");
}

export const clusterTable = (clusters) =>
  table([
    { title: "Cluster", cell: (c) => clusterLink(c.name) },
    { title: "State", cell: (c) => state(c.state) },
    { title: "Labels", kind: "wide minor", cell: (c) => tags(c.labels) },
    { title: "Nodes", kind: "number minor", cell: (c) => c.report.readsNodes && count(c.report.nodes) },
    { title: "CPUs", cell: freeCPUs },
    { title: "Memory, GiB", kind: "minor", cell: freeMemory },
    { title: "Pending pods", cell: pendingPods },
    { title: "Claimed", kind: "number minor", cell: (c) => countLink(c.claimed, { cluster: c.name, state: "claimed" }) },
    { title: "Running", kind: "number", cell: (c) => countLink(c.running, { cluster: c.name, state: "running" }) },
    { title: "Consumers", kind: "number", cell: (c) => count(c.consumers) },
    { title: "Last contact", kind: "number", cell: (c) => ago(c.lastContact) },
  ], clusters, (c) => c.name, ["No cluster is registered. Add one with ", h("code", "towline cluster create NAME"), "."]);

/** What someone should know of a cluster, each as {tone, subject, text}. */
export function clusterNotices(cluster) {
  const notice = (tone, text) => ({ tone, subject: clusterLink(cluster.name), text });
  const down = ["silent", "lost", "suspended"].includes(cluster.state);
  return [
    ...(cluster.message ? [notice(down ? "bad" : "idle", cluster.message)] : []),
    ...(cluster.report.notices ?? []).map((text) => notice("warn", text)),
  ];
}
