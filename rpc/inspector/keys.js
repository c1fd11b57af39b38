// Shortcuts. None of them changes anything, and everything can also be reached with Tab.

import { openDialog } from "./actions/dialog.js";
import { h } from "./dom.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function step(by) {
  const rows = all("main [data-row]");
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[at < 0 ? 0 : at + by]?.querySelector("a")?.focus();
}

const SHORTCUTS = new Map([
  ["/", { does: "Search this list", run: () => document.querySelector("[type=search]")?.select() }],
  ["j", { does: "Next row", run: () => step(1) }],
  ["k", { does: "Previous row", run: () => step(-1) }],
  ["?", { does: "These keys", run: showKeys }],
]);

export function showKeys() {
  const rows = [
    ...[...SHORTCUTS].map(([key, { does }]) => [[key], does]),
    [["Enter"], "Open the row"],
    [["Esc"], "Leave a field, or close a dialog"],
    ...all("[data-go]").map((link) => [["g", link.dataset.go], link.firstChild.textContent]),
  ];
  const row = ([keys, does]) => [
    h(
      "dt",
      keys.map((key) => h("kbd", key)),
    ),
    h("dd", does),
  ];
  openDialog({ title: "Keys", body: h("dl.facts", rows.map(row)) });
}

export function listenForKeys() {
  let previous;
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key !== "Escape") return;
      // Otherwise the browser would empty a search field.
      event.preventDefault();
      document.querySelector("main").focus();
      return;
    }
    const place = previous === "g" && all("[data-go]").find((link) => link.dataset.go === event.key);
    const run = place ? () => place.click() : SHORTCUTS.get(event.key)?.run;
    previous = event.key;
    if (!run) return;
    event.preventDefault();
    run();
  });
}
