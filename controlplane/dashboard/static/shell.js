// What surrounds every page: navigation, the state of the connection, and who is signed in.

import { now, Problem } from "./lib/api.js";
import { h, update } from "./lib/dom.js";
import { clock } from "./lib/format.js";
import { Live } from "./lib/live.js";
import { currentRoute, href } from "./lib/route.js";
import { clusterPage } from "./pages/cluster.js";
import { overviewPage } from "./pages/overview.js";
import { queuesPage } from "./pages/queues.js";
import { schedulesPage } from "./pages/schedules.js";
import { workloadPage } from "./pages/workload.js";
import { workloadsPage } from "./pages/workloads.js";

const allSections = [
  { route: "clusters", title: "Overview", all: overviewPage, one: clusterPage, needs: "observe" },
  { route: "workloads", title: "Workloads", all: workloadsPage, one: workloadPage },
  { route: "queues", title: "Queues", all: queuesPage },
  { route: "schedules", title: "Schedules", all: schedulesPage },
];

/** Fills the document, and returns a function that stops all of its work. */
export function openShell({ token, version }, signOut) {
  // This only decides what to offer. The server decides what is allowed.
  const may = { observe: token.role !== "submitter", cancel: token.role !== "viewer" };
  const sections = allSections.filter(({ needs }) => !needs || may[needs]);

  const nav = h("nav", { "aria-label": "Sections" });
  const status = h("button.status", { onclick: togglePause });
  const banner = h("div", { role: "alert" });
  const main = h("main", { tabindex: -1 });
  const live = new Live(report);
  let openPage, drawnAt;

  function navigate() {
    const { section: route, name } = currentRoute();
    const section = sections.find((s) => s.route === route) ?? sections[0];
    const one = section.route === route && name && section.one;
    const wanted = `${section.route}/${name}`;
    if (wanted === openPage) return live.refresh(); // only its parameters have changed

    document.title = `${one ? name : section.title} · Towline`;
    update(nav, sections.map((s) => h("a", { href: href(s.route), "aria-current": s === section && "page" }, s.title)));
    const page = (one || section.all)({ name, may, refresh: live.refresh });
    main.replaceChildren(page.element);
    if (openPage) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    [openPage, drawnAt] = [wanted, null];
    update(banner);
    live.watch(page);
  }

  function report(error) {
    if (!error) drawnAt = now();
    else if (!(error instanceof Problem)) reportError(error);
    const age = drawnAt && ` This page is as it was at ${clock(drawnAt)}.`;
    update(banner, error && h("p.banner", error.message, error.passing && " Trying again.", age));
    main.classList.toggle("stale", Boolean(error));
    drawStatus(error?.passing);
  }

  function togglePause() {
    live.paused = !live.paused;
    drawStatus();
    if (!live.paused) live.refresh();
  }

  function drawStatus(offline) {
    const [tone, text] = live.paused ? ["warn", "Paused"] : offline ? ["bad", "Offline"] : ["good", "Live"];
    status.title = live.paused ? "Resume updates" : "Pause updates";
    update(status, h("span.state", { "data-tone": tone }, text));
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
    const section = sections[event.key - 1];
    const search = event.key === "/" && main.querySelector("input[type=search]");
    if (section) location.hash = href(section.route);
    else if (search) search.focus();
    else if (event.key === "p") togglePause();
    else return;
    event.preventDefault();
  }

  document.body.append(
    h("div.top",
      h("header",
        h("a.brand", { href: "#/", title: `Towline ${version}` }, h("img", { src: "icon.svg", alt: "" }), "Towline"),
        nav,
        status,
        h("span.who", token.name && token.name !== token.role && [h("bdi", token.name), " · "], token.role),
        h("button.sign-out", { onclick: signOut }, "Sign out")),
      banner),
    main);
  const closing = new AbortController();
  const { signal } = closing;
  addEventListener("hashchange", navigate, { signal });
  addEventListener("keydown", onKey, { signal });
  addEventListener("visibilitychange", () => document.hidden || live.paused || live.refresh(), { signal });
  drawStatus();
  navigate();

  return () => {
    closing.abort();
    live.watch(null);
  };
}
