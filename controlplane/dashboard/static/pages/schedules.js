import { get, path } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { plural, relative } from "../lib/format.js";
import { currentRoute, href, hrefWith } from "../lib/route.js";
import { ago, clipped, muted, pager, state, table, workloadsLink } from "../parts/basics.js";

const pageSize = 100;

export function schedulesPage() {
  const results = h("section.card");
  return {
    element: h("div.page", h("div.title", h("h1", "Schedules")), results),
    async load() {
      const cursor = currentRoute().query.get("cursor") ?? "";
      return { cursor, ...(await get("schedules", { limit: pageSize, cursor })) };
    },
    draw: ({ items, cursor, next }) => update(results,
      scheduleTable(items ?? []),
      (cursor || next) && pager(`${plural(items?.length, "schedule")}, by name`, {
        First: cursor && hrefWith({ cursor: null }),
        Next: next && hrefWith({ cursor: next }),
      })),
  };
}

/** A skip matters until the schedule next fires. */
const latestSkip = ({ lastSkippedAt, lastFiredAt, skipMessage }) =>
  skipMessage && !(Date.parse(lastFiredAt) > Date.parse(lastSkippedAt)) && `Skipped ${relative(lastSkippedAt)}. ${skipMessage}`;

const lastRun = ({ lastWorkload, lastState }) => lastState && h("a", { href: href(path`workloads/${lastWorkload}`) }, state(lastState));

const scheduleTable = (schedules) =>
  table([
    { title: "Schedule", cell: (s) => h("span.name", workloadsLink({ schedule: s.name }, s.name)) },
    { title: "State", cell: (s) => state(s.suspend ? "suspended" : s.status.overdue ? "overdue" : "active") },
    { title: "When", kind: "minor", cell: (s) => [h("code", s.cron), " ", muted(s.timeZone)] },
    { title: "Queue", kind: "minor", cell: (s) => s.workload.queue },
    { title: "Note", kind: "wide minor", cell: (s) => clipped(latestSkip(s.status)) },
    { title: "Last run", kind: "minor", cell: (s) => lastRun(s.status) },
    { title: "Last success", kind: "number", cell: (s) => ago(s.status.lastSuccessAt) },
    { title: "Next", kind: "number minor", cell: (s) => s.status.nextAt && ago(s.status.nextAt) },
  ], schedules, (s) => s.name, ["There are no schedules. Add one with ", h("code", "towline apply -f FILE"), "."]);
