// The workload list's filters. The URL holds their values, under the API's names.

import { h, update } from "../lib/dom.js";
import { currentRoute, href, hrefWith } from "../lib/route.js";
import { state } from "./basics.js";

const states = ["queued", "claimed", "running", "succeeded", "failed", "cancelled"];
const fields = { name: "Name or ID", queue: "Queue", cluster: "Cluster", schedule: "Schedule", label: "Labels: key=value …" };

/** The filters in the URL, as pairs of name and value. */
export const chosenFilters = () => [...currentRoute().query].filter(([key]) => key === "state" || Object.hasOwn(fields, key));

export function filterBar() {
  const toggles = h("div.segments", { role: "group", "aria-label": "States" });
  const inputs = Object.entries(fields).map(([name, label]) =>
    h("input", { name, type: "search", placeholder: label, "aria-label": label, list: `${name}-options`, autocomplete: "off", spellcheck: "false" }));
  const options = h("div", { hidden: true });
  const clear = h("a", { href: href("workloads") }, "Clear");
  let shown;

  function apply(changes) {
    const typed = inputs.map(({ name, value }) => [name, name === "label" ? value.split(/[\s,]+/) : value.trim()]);
    location.hash = hrefWith({ ...Object.fromEntries(typed), ...changes, cursor: null });
  }

  function toggle(name) {
    const chosen = currentRoute().query.getAll("state");
    apply({ state: states.filter((s) => chosen.includes(s) !== (s === name)) });
  }

  return {
    element: h("div.filters", { role: "search", "data-key": "filters", onchange: () => apply() }, toggles, inputs, clear, options),

    /** Shows the URL's values. What is being typed is left alone until the URL changes. */
    sync() {
      if (shown === location.hash) return;
      shown = location.hash;
      const { query } = currentRoute();
      for (const input of inputs) input.value = query.getAll(input.name).join(" ");
      update(toggles, states.map((name) =>
        h("button", { value: name, "aria-pressed": String(query.has("state", name)), onclick: () => toggle(name) }, state(name))));
      clear.hidden = query.size === 0;
    },

    /** Takes, for some fields, the things whose names they should offer. */
    suggest(byField) {
      update(options, Object.entries(byField).map(([field, things]) =>
        h("datalist", { id: `${field}-options` }, things.map(({ name }) => h("option", { value: name })))));
    },
  };
}
