import { count, sum } from "../lib/format.js";
import { muted, workloadsLink } from "./basics.js";

/** The API stops counting a queue here. */
const mostCounted = 10_000;

/** How many workloads wait in some queues, as a link to them. */
export function queuedLink(queues, filter) {
  const total = sum(queues, (q) => q.counts.queued);
  const more = queues.some((q) => q.counts.queued >= mostCounted) ? "+" : "";
  return total ? workloadsLink({ ...filter, state: "queued" }, count(total) + more) : muted("0");
}

export const queueNotices = ({ name, paused }) =>
  paused ? [{ tone: "warn", subject: workloadsLink({ queue: name }, name), text: "The queue is paused: nothing more starts from it." }] : [];
