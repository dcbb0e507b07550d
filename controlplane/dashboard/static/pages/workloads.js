import { get, list, path } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { currentRoute, hrefWith } from "../lib/route.js";
import { pager } from "../parts/basics.js";
import { chosenFilters, filterBar } from "../parts/filters.js";
import { workloadTable } from "../parts/workloads.js";

const pageSize = 50;
const idPrefix = /^[0-9a-f]{4}[0-9a-f-]*$/;

export function workloadsPage({ may }) {
  const filters = filterBar();
  const results = h("section.card");
  /** For each cursor that was reached by paging, the one before. The API only pages towards the past. */
  const newerThan = new Map();
  let drawnFor = location.hash;

  Promise.all([list("queues"), may.observe ? list("clusters") : []])
    .then(([queue, cluster]) => filters.suggest({ queue, cluster }), () => {}); // the list itself reports any trouble

  return {
    element: h("div.page", h("div.title", h("h1", "Workloads")), filters.element, results),
    async load() {
      filters.sync();
      const cursor = currentRoute().query.get("cursor") ?? "";
      const page = await get("workloads", [...chosenFilters(), ["limit", pageSize], ["cursor", cursor]]);
      if (page.next) newerThan.set(page.next, cursor);
      return { cursor, next: page.next, items: page.items?.length || cursor ? (page.items ?? []) : await findByID() };
    },
    draw({ items, cursor, next }) {
      if (drawnFor !== location.hash) {
        drawnFor = location.hash;
        results.querySelector("tbody")?.replaceChildren(); // no row outstays a change of filter
        scrollTo(0, 0);
      }
      update(results,
        workloadTable(items, chosenFilters().length || cursor ? "No workload matches." : ["There are no workloads. Submit one with ", h("code", "towline submit -f FILE"), "."]),
        (cursor || items.length > 0) && pager(`${plural(items.length, "workload")}, newest first`, {
          Newest: cursor && hrefWith({ cursor: null }),
          Newer: newerThan.has(cursor) && hrefWith({ cursor: newerThan.get(cursor) }),
          Older: next && hrefWith({ cursor: next }),
        }));
    },
  };
}

/** A name that matches nothing may be the start of an id. */
async function findByID() {
  const name = currentRoute().query.get("name") ?? "";
  if (!idPrefix.test(name)) return [];
  return get(path`workloads/${name}`).then((workload) => [workload], (problem) => (problem.status === 404 ? [] : Promise.reject(problem)));
}
