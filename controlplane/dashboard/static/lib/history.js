// Turns the scaler's decisions into evenly spaced points, for one cluster or several.

import { secondsOf, sum } from "./format.js";

export const slices = 180;

/**
 * Each of histories is {cluster, decisions}, newest first. Counts are added over the clusters,
 * latency is the worst of them, and the target the strictest.
 */
export function pointsOf(histories, to, windowSeconds) {
  const step = (windowSeconds * 1000) / slices;
  const end = Math.ceil(to / step) * step; // so that a decision stays in its slice as time passes
  const times = Array.from({ length: slices + 1 }, (_, n) => end - (slices - n) * step);
  const sampled = histories.map((history) => sample(history, times));
  const targets = histories.map(({ cluster }) => secondsOf(cluster.scaler.targetLatency));

  return times.map((time, index) => {
    const decisions = sampled.map((samples) => samples[index]).filter(Boolean);
    const point = { time: Math.min(time, to), ...(targets.length && { target: Math.min(...targets) }) };
    if (!decisions.length) return point;
    return {
      ...point,
      latency: Math.max(...decisions.map((d) => d.inputs.queueLatencySeconds)),
      consumers: sum(decisions, (d) => d.consumers),
      demand: sum(decisions, (d) => d.inputs.running + d.inputs.depth),
      forecast: sum(decisions, (d) => d.inputs.forecast),
    };
  });
}

/**
 * Picks a decision for the slice that ends at each time: the one with the worst latency, so that
 * no spike is hidden. The last slice shows the present. A decision stands until the next, but
 * only while its cluster takes work.
 */
function sample({ cluster, decisions }, times) {
  const ahead = decisions.map((decision) => ({ ...decision, time: Date.parse(decision.at) }));
  const until = cluster.state === "ready" ? Infinity : ahead[0]?.time;
  let standing;
  return times.map((time, index) => {
    let worst;
    while (ahead.length && ahead.at(-1).time <= time) {
      standing = ahead.pop();
      if (!worst || standing.inputs.queueLatencySeconds >= worst.inputs.queueLatencySeconds) worst = standing;
    }
    const inner = index > 0 && index < times.length - 1;
    return (inner && worst) || (time <= until ? standing : undefined);
  });
}
