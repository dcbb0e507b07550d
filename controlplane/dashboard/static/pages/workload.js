import { get, path } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { plural, shortID, sum } from "../lib/format.js";
import { attemptsCard } from "../parts/attempts.js";
import { at, card, clusterLink, facts, pairs, state, tags, toneOf, workloadsLink } from "../parts/basics.js";
import { confirmCancel } from "../parts/cancel.js";
import { isFinal, ran, waited } from "../parts/workloads.js";

export function workloadPage({ name: id, may, refresh }) {
  const element = h("div.page");
  const clusterName = may.observe ? clusterLink : (name) => name;
  return {
    element,
    async load() {
      const workload = await get(path`workloads/${id}`);
      return { workload };
    },
    draw({ workload: w }) {
      const title = w.name || shortID(w.id);
      document.title = `${title} · ${w.state} · Towline`;
      update(element,
        h("div.title", h("h1", title), state(w.state),
          may.cancel && !isFinal(w) && h("button.danger", { disabled: w.reason === "Cancelled", onclick: () => confirmCancel(w, refresh) }, "Cancel")),
        w.reason && h("p.card.reason", { "data-tone": toneOf(w.state) }, h("b", w.reason), h("bdi", w.message)),
        h("div.columns.uneven",
          h("div.stack", attemptsCard(w, clusterName)),
          card("Details", details(w, clusterName))),
        h("details.card", h("summary", h("h2", "Pods as submitted")), h("pre.text", { tabindex: 0 }, JSON.stringify(w.pods, null, 2))));
    },
  };
}

const details = (w, clusterName) => facts({
  ID: h("code", w.id),
  Queue: workloadsLink({ queue: w.queue }, w.queue),
  Cluster: w.cluster && clusterName(w.cluster),
  Schedule: w.schedule && workloadsLink({ schedule: w.schedule }, w.schedule),
  Members: plural(sum(w.pods, (pod) => pod.replicas ?? 1), "pod"),
  Submitted: at(w.submittedAt),
  "Not before": at(w.notBefore),
  Waited: waited(w),
  Ran: ran(w),
  Ended: at(w.endedAt),
  Priority: w.priority,
  Labels: w.labels && h("span.tags", pairs(w.labels).map((label) => h("span.tag", workloadsLink({ label }, label)))),
  Selector: tags(w.clusterSelector),
  "Mutex key": w.mutexKey,
  "Idempotency key": w.idempotencyKey,
  Timeout: w.timeout,
  "Start deadline": w.startDeadline,
  Allowed: `${plural(w.maxAttempts, "attempt")}, ${plural(w.maxInterruptions, "interruption")}`,
  "When cut off": w.whenCutOff,
});
