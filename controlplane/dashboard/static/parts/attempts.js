import { h } from "../lib/dom.js";
import { between, plural } from "../lib/format.js";
import { at, card, muted, state, table } from "./basics.js";

/** The latest comes first, and only it starts unfolded. */
export function attemptsCard({ attempts = [], pods }, clusterName) {
  return attempts.length > 0 && card("Attempts", attempts.map((attempt, index) =>
    h("details.attempt", { "data-key": attempt.number, open: index === attempts.length - 1 },
      h("summary",
        h("b", { title: `TOWLINE_ATTEMPT=${attempt.number}` }, `Attempt ${index + 1}`),
        state(attempt.outcome ?? (attempt.startedAt ? "running" : "claimed")),
        h("span", clusterName(attempt.cluster)),
        muted("claimed ", at(attempt.claimedAt), attempt.startedAt && `, ran ${between(attempt.startedAt, attempt.endedAt)}`),
        attempt.members && muted(plural(attempt.members.length, "member"))),
      attempt.message && h("p", attempt.message),
      attempt.members && memberTable(attempt, pods))).reverse());
}

export const memberName = ({ name, index }, pods) => (pods.find((pod) => pod.name === name)?.replicas > 1 ? `${name}-${index}` : name);

const memberTable = (attempt, pods) =>
  table([
    { title: "Member", cell: (m) => h("span.name", memberName(m, pods)) },
    { title: "Pod", kind: "minor", cell: (m) => m.pod && h("code", m.pod) },
    { title: "Node", kind: "minor", cell: (m) => m.node },
    { title: "Ran", kind: "number", cell: (m) => m.startedAt && between(m.startedAt, m.endedAt ?? attempt.endedAt) },
    { title: "Exit", kind: "number", cell: (m) => "exitCode" in m && h("span", { class: m.exitCode !== 0 && "problem" }, m.exitCode) },
    { title: "Message", kind: "prose", cell: (m) => m.message },
  ], attempt.members, (m) => memberName(m, pods));
