import { get, list, path } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { plural, shortID, sum } from "../lib/format.js";
import { attemptsCard } from "../parts/attempts.js";
import { at, card, clusterLink, facts, pairs, state, tags, toneOf, workloadLink, workloadsLink } from "../parts/basics.js";
import { confirmCancel } from "../parts/cancel.js";
import { logCard } from "../parts/log.js";
import { timelineCard } from "../parts/timeline.js";
import { whyCard } from "../parts/why.js";
import { isFinal, ran, waited } from "../parts/workloads.js";

export function workloadPage({ name: id, may, refresh }) {
  const element = h("div.page");
  const story = h("div.stack");
  const side = h("div.stack");
  const columns = h("div.columns.uneven", story, side);
  const log = logCard();
  const clusterName = may.observe ? clusterLink : (name) => name;
  return {
    element,
    close: log.close,
    async load() {
      const [workload, events] = await Promise.all([get(path`workloads/${id}`), list(path`workloads/${id}/timeline`)]);
      const waits = ["queued", "claimed"].includes(workload.state);
      return { workload, events, why: waits && (await get(path`workloads/${id}/why`)) };
    },
    draw({ workload: w, events, why }) {
      const title = w.name || shortID(w.id);
      document.title = `${title} · ${w.state} · Towline`;
      update(element,
        h("div.title", h("h1", title), state(w.state),
          may.cancel && !isFinal(w) && h("button.danger", { disabled: w.reason === "Cancelled", onclick: () => confirmCancel(w, refresh) }, "Cancel")),
        w.reason && h("p.card.reason", { "data-tone": toneOf(w.state) }, h("b", w.reason), h("bdi", w.message)),
        columns,
        h("details.card", h("summary", h("h2", "Pods as submitted")), h("pre.text", { tabindex: 0 }, JSON.stringify(w.pods, null, 2))));
      update(story, why && whyCard(why, clusterName), attemptsCard(w, clusterName), log.draw(w), timelineCard(events));
      update(side, card("Details", details(w, clusterName)));
    },
  };
}

const details = (w, clusterName) => facts({
  ID: h("code", w.id),
  Queue: workloadsLink({ queue: w.queue }, w.queue),
  Cluster: w.cluster && clusterName(w.cluster),
  Schedule: w.schedule && workloadsLink({ schedule: w.schedule }, w.schedule),
  "Scheduled for": at(w.scheduledAt),
  "Re-run of": w.rerunOf && workloadLink({ id: w.rerunOf }),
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
