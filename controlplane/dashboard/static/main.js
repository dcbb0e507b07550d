// Chooses between the login and the pages.

import { get, session, signedIn, signOut } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { loginPage } from "./pages/login.js";
import { openShell } from "./shell.js";

let closeShell;

function show(...elements) {
  closeShell?.();
  closeShell = null;
  document.title = "Towline";
  document.body.replaceChildren(...elements);
}

function showLogin(notice) {
  show(loginPage(notice, showPages));
  document.querySelector("input").focus();
}

function showPages(identity) {
  show();
  closeShell = openShell(identity, () => {
    signOut();
    showLogin();
  });
}

async function start() {
  if (!signedIn()) return showLogin();
  try {
    showPages(await get("whoami"));
  } catch (problem) {
    if (problem.status === 401) return;
    show(h("p.banner", { role: "alert" }, problem.message, " Trying again."));
    setTimeout(start, 2000);
  }
}

session.addEventListener("changed", start);
session.addEventListener("ended", () => showLogin("Your session has ended, or its token was revoked."));
start();
