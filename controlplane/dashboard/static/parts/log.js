// A member's log, followed while it runs. It has state of its own, so it is made once for a page.

import { path, Problem, stream } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { plain } from "../lib/format.js";
import { memberName } from "./attempts.js";

const tailLines = 500;
const mostCharacters = 200_000;

export function logCard() {
  const pickers = Object.fromEntries(["Attempt", "Member", "Container"].map((name) => [name, h("select", { "aria-label": name, onchange: open })]));
  const status = h("span.muted", { role: "status" });
  const again = h("button", { onclick: () => read() }, "Reload");
  const problem = h("p.muted");
  const text = h("pre.text", { tabindex: 0 });
  const element = h("section.card.log",
    h("div.card-head", h("h2", "Log"), h("div.controls", status, Object.values(pickers), again)), problem, text);
  /** What the reader has picked. Until then, the latest attempt and its failed member are shown. */
  const picked = {};
  let workload, query, reading;

  /** Fills a picker with options, each [value, title], and returns its choice. */
  function choose(name, options, byDefault = options[0]?.[0]) {
    const picker = pickers[name];
    update(picker, options.map(([value, title = value]) => h("option", { value }, title)));
    picker.value = options.some(([value]) => String(value) === picked[name]) ? picked[name] : byDefault;
    picker.hidden = options.length < 2;
    return picker.value;
  }

  function open(event) {
    if (event) picked[event.target.ariaLabel] = event.target.value;
    const { attempts, pods } = workload;
    const started = attempts.flatMap((a, index) => (a.startedAt ? [[a.number, `Attempt ${index + 1}`]] : []));
    const attempt = choose("Attempt", started, started.at(-1)[0]);
    const failed = attempts.find((a) => String(a.number) === attempt).members?.find((m) => m.logTail);
    const members = new Map(pods.flatMap((pod) =>
      Array.from({ length: pod.replicas ?? 1 }, (_, index) => [memberName({ name: pod.name, index }, pods), pod.spec])));
    const member = choose("Member", [...members.keys()].map((name) => [name]), failed && memberName(failed, pods));
    const { containers, initContainers = [] } = members.get(member);
    const container = choose("Container", [...containers, ...initContainers].map(({ name }) => [name]));

    const wanted = { attempt, member, container, follow: true, tail: tailLines };
    if (JSON.stringify(wanted) === JSON.stringify(query)) return;
    query = wanted;
    read();
  }

  async function read() {
    reading?.abort();
    const { signal } = (reading = new AbortController());
    [text.textContent, problem.textContent, status.textContent, again.hidden] = ["", "", "Following", true];
    try {
      for await (const piece of stream(path`workloads/${workload.id}/logs`, query, signal)) if (!signal.aborted) append(plain(piece));
      if (!signal.aborted && !text.firstChild) problem.textContent = "The log is empty.";
    } catch (error) {
      if (!signal.aborted) problem.textContent = error instanceof Problem ? error.message : "The log was cut short.";
    }
    if (!signal.aborted) [status.textContent, again.hidden] = ["", false];
  }

  /** Keeps to the end of the log, unless the reader has scrolled away from it. */
  function append(piece) {
    const atEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 8;
    const node = text.firstChild ?? text.appendChild(new Text());
    node.appendData(piece);
    node.deleteData(0, Math.max(0, node.length - mostCharacters));
    if (atEnd) text.scrollTop = text.scrollHeight;
  }

  // A browser has few connections to a server, and a cluster few logs to send at once, so a hidden tab gives its own back.
  function stop() {
    reading?.abort();
    query = null;
  }
  const onVisibility = () => document.hidden && again.hidden && stop();
  addEventListener("visibilitychange", onVisibility);

  return {
    /** Returns the card, once there is a log to show. */
    draw(latest) {
      workload = latest;
      if (!latest.attempts?.some((a) => a.startedAt)) return null;
      open();
      return element;
    },
    close() {
      removeEventListener("visibilitychange", onVisibility);
      stop();
    },
  };
}
