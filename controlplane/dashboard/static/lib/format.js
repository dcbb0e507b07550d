// Turns values into text.

import { now } from "./api.js";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const twoDigits = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const minutes = new Intl.DateTimeFormat("en", twoDigits);
const seconds = new Intl.DateTimeFormat("en", { ...twoDigits, second: "2-digit" });
const dated = new Intl.DateTimeFormat("en", { ...twoDigits, second: "2-digit", month: "short", day: "numeric" });

export const count = (n) => whole.format(n ?? 0);
export const amount = (n) => (n >= 100 ? whole : brief).format(Math.round(n * 100) / 100);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
export const shortID = (id) => id.slice(0, 8);

export const minuteOf = (time) => minutes.format(new Date(time));

/** The local time of day, with the date unless it is today's. */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date(now()).toDateString() ? seconds : dated).format(date);
}

const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

/** A number of seconds in its two largest units, as in "3m 20s". */
export function span(total) {
  if (total < 9.95) return `${Math.max(0, Math.round(total * 10) / 10)}s`;
  const rounded = Math.round(total);
  const first = units.findIndex(([, size]) => rounded >= size);
  const [[big, bigSize], [small, smallSize] = []] = units.slice(first);
  const rest = Math.floor((rounded % bigSize) / smallSize);
  return `${Math.floor(rounded / bigSize)}${big}${rest ? ` ${rest}${small}` : ""}`;
}

/** The time from one moment to another, or to the present. */
export function between(from, to) {
  const elapsed = ((to ? Date.parse(to) : now()) - Date.parse(from)) / 1000;
  return span(to ? elapsed : Math.floor(elapsed));
}

export function relative(time) {
  const age = Math.round((now() - Date.parse(time)) / 1000);
  if (Math.abs(age) < 2) return "now";
  return age > 0 ? `${span(age)} ago` : `in ${span(-age)}`;
}

const unitSeconds = { ...Object.fromEntries(units), ms: 1e-3, µs: 1e-6, ns: 1e-9 };

/** Reads one of the API's durations, such as "1m30s", as seconds. */
export const secondsOf = (duration = "") =>
  sum([...duration.matchAll(/([\d.]+)([a-zµ]+)/g)], ([, n, unit]) => n * unitSeconds[unit]);

/** Drops a terminal's colours and cursor movements. */
export const plain = (log) => log.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");
