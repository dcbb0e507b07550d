import { h } from "../lib/dom.js";

const gravity = ["bad", "warn", "idle"];

/** Lists notices, each {tone, subject, text}: the gravest first, and the same text only once. */
export function noticeList(notices) {
  const groups = [...Map.groupBy(notices, ({ text }) => text).values()];
  groups.sort(([a], [b]) => gravity.indexOf(a.tone) - gravity.indexOf(b.tone));
  return groups.length > 0 && h("ul.card.notices", { "aria-label": "Notices" },
    groups.map((group) => h("li", { "data-tone": group[0].tone },
      h("span.subjects", group.map(({ subject }) => subject)),
      h("span", group[0].text))));
}
