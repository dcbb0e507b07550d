import { h } from "../lib/dom.js";
import { at, card } from "./basics.js";

const looks = {
  submitted: ["Submitted", "idle"],
  claimed: ["Claimed", "idle"],
  started: ["Started", "busy"],
  warning: ["Warning", "warn"],
  returned: ["Returned", "warn"],
  attemptEnded: ["Attempt ended"],
  cancelRequested: ["Cancel asked", "idle"],
  ended: ["Ended"],
  callback: ["Callback", "idle"],
};

const endTones = { Completed: "good", Cancelled: "idle" };

export const timelineCard = (events) =>
  card("Timeline", h("ol.timeline", { tabindex: 0 }, events.map((event) => {
    const [title, tone = endTones[event.reason] ?? "bad"] = looks[event.type] ?? [event.type, "idle"];
    const about = event.type === "warning" && [event.member, event.reason].filter(Boolean).map((text) => `${text}: `);
    return h("li", { "data-tone": tone }, at(event.at), h("b", title), h("bdi", about, event.message));
  })));
