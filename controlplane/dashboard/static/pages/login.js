import { get, signIn, signOut } from "../lib/api.js";
import { h } from "../lib/dom.js";

export function loginPage(notice, onSignedIn) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const message = h("p.problem", { role: "alert" }, notice);

  async function submit(event) {
    event.preventDefault();
    message.textContent = "";
    try {
      onSignedIn(await begin(input.value.trim()));
    } catch (error) {
      message.textContent = error.message;
      input.select();
    }
  }

  return h("main.login",
    h("form.card", { onsubmit: submit },
      h("h1.brand", h("img", { src: "icon.svg", alt: "" }), "Towline"),
      h("label", { for: "token" }, "Token"),
      input,
      message,
      h("button.primary", "Sign in"),
      h("p.muted", "An administrator can make you one with ", h("code", "towline token create"), "."),
      !isSecureContext && h("p.problem", "This connection is not encrypted: others on the network can read the token.")));
}

async function begin(token) {
  if (!/^[ -~]+$/.test(token)) throw new Error("That is not a token: tokens are plain ASCII.");
  const identity = await signIn(token);
  if (identity.token.role === "agent") {
    await signOut();
    throw new Error("That is an agent's token. Use a viewer's, a submitter's or an administrator's.");
  }
  return get("whoami").catch((problem) => {
    throw problem.status === 401 ? new Error("The browser did not keep the session. Allow cookies for this site.") : problem;
  });
}
