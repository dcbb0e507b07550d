import { path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";

/** Asks before it cancels a workload. */
export function confirmCancel({ id, name }, onCancelled) {
  const message = h("p.problem", { role: "alert" });
  const dialog = h("dialog", { "aria-label": "Cancel this workload?", onclose: () => dialog.remove() },
    h("h2", "Cancel this workload?"),
    h("p", h("bdi.name", name || id), " will be stopped, and will not be retried."),
    message,
    h("div.controls",
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Keep it"),
      h("button.danger", { onclick: cancel }, "Cancel workload")));

  async function cancel() {
    try {
      await post(path`workloads/${id}/cancel`);
      dialog.close();
      onCancelled();
    } catch (problem) {
      message.textContent = problem.message;
    }
  }

  document.querySelector("main").append(dialog);
  dialog.showModal();
}
