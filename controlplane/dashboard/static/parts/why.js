import { h } from "../lib/dom.js";
import { count, secondsOf, span } from "../lib/format.js";
import { card, facts, muted, table } from "./basics.js";

/** The API stops counting places here. */
const mostCounted = 10_000;

export function whyCard({ place, lately, clusters = [] }, clusterName) {
  const within = (duration) => span(secondsOf(duration));
  return Boolean(place || lately || clusters.length) && card("Why it waits",
    facts({
      "Place in line": place && count(place) + (place >= mostCounted ? "+" : ""),
      Lately: lately && `Of the last ${count(lately.count)} like it, half started within ${within(lately.median)} and 95% within ${within(lately.p95)}.`,
    }),
    clusters.length > 0 && table([
      { title: "Cluster", cell: (c) => clusterName(c.cluster) },
      { title: "Why not there", kind: "prose", cell: (c) => h("bdi", c.matches ? c.message : muted(c.message)) },
    ], clusters, (c) => c.cluster));
}
