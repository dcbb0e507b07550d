// Calls the REST API through the dashboard's gateway. session.go explains the session's two halves.

const keyName = "Towline-Session";
const storedAs = `towline:${location.pathname}`;
const patience = 10_000;

/** A call that failed. Its status is 0 if no answer came. */
export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same call may work later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Fires "ended" when the server refuses the session, and "changed" when another tab begins or ends one. */
export const session = new EventTarget();
addEventListener("storage", (event) => event.key === storedAs && session.dispatchEvent(new Event("changed")));

export const signedIn = () => localStorage.getItem(storedAs) !== null;

export async function signIn(token) {
  const reply = await send("session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  localStorage.setItem(storedAs, reply.headers.get(keyName));
  return reply.json();
}

/** Works without the server too: the cookie is useless once the key is gone. */
export async function signOut() {
  const headers = { [keyName]: localStorage.getItem(storedAs) };
  localStorage.removeItem(storedAs);
  await send("session", { method: "DELETE", headers, keepalive: true }).catch(() => {});
}

/** Tags a template, to escape the values in it: path`workloads/${id}`. */
export const path = (strings, ...values) => String.raw({ raw: strings }, ...values.map(encodeURIComponent));

export const get = (route, query) => json("GET", route, query);
export const post = (route) => json("POST", route);
export const list = async (route, query) => (await get(route, query)).items ?? [];

async function json(method, route, query) {
  const reply = await call(route, query, { method });
  return reply.json().catch(() => Promise.reject(unreachable()));
}

/** Yields a reply's text as it arrives. */
export async function* stream(route, query, signal) {
  const reader = (await call(route, query, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
}

async function call(route, query, options) {
  const key = localStorage.getItem(storedAs);
  try {
    return await send(`v1/${route}?${new URLSearchParams(query)}`, { ...options, headers: { [keyName]: key } });
  } catch (problem) {
    if (problem.status === 401 && key !== null && key === localStorage.getItem(storedAs)) {
      signOut();
      session.dispatchEvent(new Event("ended"));
    }
    throw problem;
  }
}

const unreachable = () => new Problem(0, "Cannot reach the server.");

async function send(url, options) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(patience), ...options }).catch(() => Promise.reject(unreachable()));
  if (reply.ok) {
    noteClock(reply);
    return reply;
  }
  const problem = await reply.json().catch(() => ({}));
  if (!problem.detail && reply.status >= 500) throw unreachable(); // a proxy's answer
  const fields = (problem.errors ?? []).map((field) => ` ${field.location}: ${field.message}.`).join("");
  throw new Problem(reply.status, (problem.detail ?? `The server answered ${reply.status}.`) + fields);
}

let skew = 0;

/** The server's time, so that ages are right on a machine whose clock is not. */
export const now = () => Date.now() + skew;

function noteClock(reply) {
  const difference = Date.parse(reply.headers.get("Date")) + 500 - Date.now(); // the header has whole seconds
  if (Math.abs(difference - skew) > 2000) skew = Math.abs(difference) > 2000 ? difference : 0;
}
