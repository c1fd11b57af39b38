// The sidebar: where to go, and whose records are shown.

import { h } from "./dom.js";
import { showKeys } from "./keys.js";
import { current, href, USER_PATTERN } from "./routes.js";
import { isDevice, mayAct } from "./session.js";
import { LISTS } from "./views/lists.js";

function place({ name, title, key }, count) {
  const isHere = current().path[0] === name;
  const properties = { key: name, href: href([name]), "aria-current": isHere && "page", "data-go": key };
  return h("a", properties, h("span", title), count ? h("span.count", count) : null);
}

function switchUser(event) {
  event.preventDefault();
  // One machine's id means nothing among another user's.
  const { path } = current();
  location.hash = href(path.length === 1 ? path : ["attention"], {}, event.currentTarget.elements.user.value);
}

function whose() {
  const { user } = current();
  if (!isDevice()) return h("p", `User ${user}`, !mayAct() && ", read-only");
  const field = { name: "user", value: user, required: true, pattern: USER_PATTERN, inputmode: "numeric" };
  return h(
    "form.user",
    { key: user, onsubmit: switchUser, autocomplete: "off" },
    h("label", "User", h("input", field)),
    h("button", "Switch"),
  );
}

export function sidebar(kinds, attentionCount, signOut) {
  const isServed = (list) => !list.kind || kinds.some(({ kind }) => kind === list.kind);
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the content"),
    h("p.brand", h("img", { src: "icon.svg", alt: "" }), "Quittance"),
    h(
      "nav",
      { "aria-label": "Lists" },
      place({ name: "attention", title: "Needs a person", key: "a" }, attentionCount),
      LISTS.filter(isServed).map((list) => place(list)),
    ),
    h(
      "div.account",
      whose(),
      h("button.link.keys", { onclick: showKeys }, "Keys"),
      h("button.link", { onclick: () => signOut() }, "Sign out"),
    ),
  ];
}
