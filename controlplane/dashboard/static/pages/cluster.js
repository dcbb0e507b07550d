import { get, list, path } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { amount, count, plural, secondsOf, span } from "../lib/format.js";
import { ago, at, card, countLink, facts, state, table, tags, tile, workloadsLink } from "../parts/basics.js";
import { atPendingLimit, clusterNotices, freeCPUs, freeMemory } from "../parts/clusters.js";
import { noticeList } from "../parts/notices.js";
import { scalingCharts, windowPicker } from "../parts/scaling.js";

export function clusterPage({ name }) {
  const element = h("div.page");
  const charts = scalingCharts();
  return {
    element,
    async load() {
      const [cluster, decisions] = await Promise.all([get(path`clusters/${name}`), list(path`clusters/${name}/decisions`, { limit: 60 })]);
      return { cluster, decisions, points: await charts.load([cluster]) };
    },
    draw({ cluster, decisions, points }) {
      update(element,
        h("div.title", h("h1", cluster.name), state(cluster.state), tags(cluster.labels), windowPicker()),
        noticeList(clusterNotices(cluster)),
        tiles(cluster),
        charts.element,
        h("div.columns", card("Cluster", clusterFacts(cluster)), card("Scaler", scalerFacts(cluster.scaler, decisions[0]?.inputs))),
        card("Latest changes of size", decisionTable(decisions)));
      charts.draw(points);
    },
  };
}

function tiles(cluster) {
  const { name, report } = cluster;
  const unplaced = report.unplacedFor ? `; the oldest for ${span(secondsOf(report.unplacedFor))}` : "";
  return h("div.tiles", { "data-key": "tiles" },
    tile("Running", countLink(cluster.running, { cluster: name, state: "running" }), workloadsLink({ cluster: name }, "all of its workloads")),
    tile("Claimed", countLink(cluster.claimed, { cluster: name, state: "claimed" }), "not yet started"),
    tile("Pending pods", count(report.pendingPods), `limit ${report.maxPendingPods}${unplaced}`, atPendingLimit(cluster) && "warn"),
    tile("Consumers", count(cluster.consumers), `${count(report.supply)} with room now`),
    tile("Kept warm", count(report.placeholders), "placeholder pods"));
}

const clusterFacts = (cluster) => facts({
  "Last contact": ago(cluster.lastContact),
  Nodes: cluster.lastContact && (cluster.report.readsNodes ? count(cluster.report.nodes) : "its agent may not read them"),
  CPUs: freeCPUs(cluster),
  "Memory, GiB": freeMemory(cluster),
  Queues: cluster.queues?.join(", ") || "all",
  Logs: cluster.sharesLogs ? "shared" : "kept in the cluster",
  Agent: cluster.agentVersion,
  "Drain deadline": at(cluster.drainDeadline),
});

const scalerFacts = (settings, inputs) => facts({
  Signal: settings.signal === "latency" ? `latency within ${settings.targetLatency}` : `${settings.signal}, ${settings.target} for each consumer`,
  Bounds: `${count(settings.min)} to ${plural(settings.max, "consumer")}`,
  "Burst capacity": settings.burstCapacity,
  Cooldown: settings.cooldown,
  Arrivals: inputs && `${amount(inputs.arrivalRate * 60)} a minute`,
  "A workload takes": inputs?.consumerRate > 0 && span(1 / inputs.consumerRate),
  "A node starts in": inputs && span(inputs.nodeStartupSeconds),
  Headroom: inputs && `${count(inputs.headroom * 100)}%`,
});

function decisionTable(decisions) {
  const changed = (d, index) => d.consumers !== decisions[index + 1]?.consumers || d.reason !== decisions[index + 1].reason;
  return table([
    { title: "Time", cell: (d) => at(d.at) },
    { title: "Consumers", kind: "number", cell: (d) => count(d.consumers) },
    { title: "Busy", kind: "number minor", cell: (d) => count(d.inputs.busy) },
    { title: "Waiting", kind: "number minor", cell: (d) => amount(d.inputs.depth) },
    { title: "Forecast", kind: "number minor", cell: (d) => amount(d.inputs.forecast) },
    { title: "Latency", kind: "number minor", cell: (d) => span(d.inputs.queueLatencySeconds) },
    { title: "Why", kind: "prose", cell: (d) => d.message },
  ], decisions.filter(changed).slice(0, 12), (d) => d.at, "The scaler has not sized this cluster yet.");
}
