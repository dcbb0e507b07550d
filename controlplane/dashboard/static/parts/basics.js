// Small pieces that all pages share.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, count, relative, shortID } from "../lib/format.js";
import { href } from "../lib/route.js";

const tones = {
  good: ["succeeded", "ready", "active"],
  busy: ["running"],
  warn: ["claimed", "interrupted", "refused", "suspended", "draining", "paused"],
  bad: ["failed", "silent", "lost", "overdue"],
};

export const toneOf = (name) => Object.keys(tones).find((tone) => tones[tone].includes(name)) ?? "idle";

export const state = (name) => h("span.state", { "data-tone": toneOf(name) }, name);

export const muted = (...text) => h("span.muted", text);

export const none = () => muted("–");

export const ago = (time) => (time ? h("time", { datetime: time, title: time }, relative(time)) : muted("never"));

export const at = (time) => time && h("time", { datetime: time, title: time }, clock(time));

export const pairs = (labels) => Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);

export const tags = (labels) => (pairs(labels).length ? h("span.tags", pairs(labels).map((pair) => h("span.tag", pair))) : null);

/** One line of someone's text, cut to fit. Pointing at it shows the rest. */
export const clipped = (text) => text && h("span.clipped", { title: text }, text);

export const workloadLink = ({ id, name }) =>
  h("a.clipped.name", { href: href(path`workloads/${id}`), title: name }, name || shortID(id));

export const clusterLink = (name) => h("a.name", { href: href(path`clusters/${name}`) }, name);

export const workloadsLink = (filter, text) => h("a", { href: href("workloads", filter) }, text);

/** A number that leads to the workloads which it counts. */
export const countLink = (n, filter) => (n ? workloadsLink(filter, count(n)) : muted("0"));

export const card = (title, ...content) => cardWith(title, null, content);

export const cardWith = (title, controls, ...content) =>
  h("section.card", { "data-key": title }, h("div.card-head", h("h2", title), controls), content);

/** Buttons for the links of an object, by their titles. One with no link is disabled. */
export const pager = (summary, links) =>
  h("nav.pager", { "aria-label": "Pages" }, muted(summary),
    Object.entries(links).map(([title, link]) => h("a.button", { href: link || null, "aria-disabled": !link && "true" }, title)));

export const empty = (...text) => h("p.empty", text);

/** Lists an object's values under their keys, but for those that are missing. */
export const facts = (values) =>
  h("dl.facts", Object.entries(values).filter(([, value]) => value || value === 0)
    .map(([name, value]) => h("div", { "data-key": name }, h("dt", name), h("dd", value))));

export const tile = (title, value, note, tone) =>
  h("div.tile", { "data-tone": tone }, h("span.muted", title), h("strong", value), h("span.muted", note));

export const meter = (used, total, text, tone) =>
  h("span.meter", { "data-tone": tone },
    h("svg", { "aria-hidden": "true" }, h("rect", { height: "100%", width: `${Math.min(100, Math.max(0, (100 * used) / total || 0))}%` })),
    text);

/**
 * A column is {title, cell(item), kind}. Kinds: "number" aligns right, "wide" takes the spare
 * width, "prose" does so and wraps, and "minor" is dropped on a narrow screen.
 */
export function table(columns, items, keyOf, whenEmpty) {
  if (!items.length) return empty(whenEmpty);
  const shown = columns.filter(Boolean);
  return h("div.scroll",
    h("table",
      h("thead", h("tr", shown.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title)))),
      h("tbody", items.map((item, index) =>
        h("tr", { "data-key": keyOf(item, index) }, shown.map(({ cell, kind }) => h("td", { class: kind }, cell(item) || none())))))));
}
