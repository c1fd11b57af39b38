// Signs in, and shows the view that the address names.

import { h, plain, render } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { follow } from "./live.js";
import { callout } from "./parts.js";
import { current, href } from "./routes.js";
import { call, Refusal, signIn } from "./rpc.js";
import * as session from "./session.js";
import { sidebar } from "./shell.js";
import { attentionView } from "./views/attention.js";
import { listView } from "./views/list.js";
import { LISTS } from "./views/lists.js";
import { commandView, machineView, sourceView, workflowView } from "./views/machine.js";
import { signInView } from "./views/sign-in.js";
import { taskView } from "./views/task.js";

/** Each takes the route with the rest of its path, and gives `{title, content}`. */
const VIEWS = new Map([
  ["attention", attentionView],
  ["machine", machineView],
  ["command", commandView],
  ["workflow", workflowView],
  ["source", sourceView],
  ["task", taskView],
  ...LISTS.map((list) => [list.name, (route) => listView(list, route)]),
]);

const [side, connection, main] = ["#side", "#connection", "main"].map((selector) => document.querySelector(selector));
let following = new AbortController();
/** Whether the next view is a new place, and not the same one again. */
let hasMoved = true;

const isTransient = (error) => ["unreachable", "unavailable", "signed_out"].includes(error.code);

function errorView(error) {
  if (!(error instanceof Refusal)) reportError(error);
  const title = error.code === "not_found" ? "Not found" : "This cannot be shown";
  const back = h("a", { href: href(["attention"]) }, "See what needs a person");
  return { title, content: [h("h1", title), callout("warn", h("p", error.message), back)] };
}

function display({ title, content }, count = 0) {
  document.title = `${count ? `(${count}) ` : ""}${plain(title)} · Quittance`;
  if (hasMoved) main.replaceChildren();
  render(main, content);
  if (hasMoved) {
    (main.querySelector("[autofocus]") ?? main).focus();
    scrollTo(0, 0);
  }
  hasMoved = false;
}

async function load(signal) {
  const { path, query } = current();
  const [{ items: kinds }, attention] = await Promise.all([call("machines.kinds"), call("attention.list")]);
  const view = VIEWS.get(path[0]) ?? (() => Promise.reject(new Refusal("not_found", "There is no such page.")));
  const shown = await view({ path: path.slice(1), query, kinds }).catch((error) => {
    if (isTransient(error)) throw error;
    return errorView(error);
  });
  if (signal.aborted) return;
  const count = attention.items.length && `${attention.items.length}${attention.nextCursor ? "+" : ""}`;
  render(side, sidebar(kinds, count, signOut));
  render(connection);
  display(shown, count);
}

function fail(error) {
  if (error.code === "signed_out") signOut(error.message);
  else if (isTransient(error))
    render(connection, "The server cannot be reached, so this may be out of date. Trying again…");
  else display(errorView(error));
}

function signOut(reason) {
  session.end();
  following.abort();
  render(side);
  render(connection);
  hasMoved = true;
  display(signInView(reason, move));
}

function restart() {
  following.abort();
  const { signal } = (following = new AbortController());
  if (session.pass()) follow(() => load(signal), fail, signal);
}

async function move() {
  following.abort();
  document.querySelector("dialog")?.close();
  const code = /^#code=(\w+)$/.exec(location.hash)?.[1];
  let refusal;
  if (code) {
    history.replaceState(null, "", "#/");
    const spent = "That link has been used, or is more than five minutes old.";
    await signIn(code).catch((error) => (refusal = error.code === "signed_out" ? spent : error.message));
  }
  hasMoved = true;
  if (session.pass()) restart();
  else signOut(refusal);
}

addEventListener("hashchange", move);
addEventListener("refresh", restart);
document.addEventListener("visibilitychange", restart);
listenForKeys();
move();
