// Every action goes through a dialog that names its target, because a live list can move under the pointer.

import { h, render } from "../dom.js";
import { sentence } from "../parts.js";
import { refresh } from "../routes.js";
import { mayAct } from "../session.js";

const TOAST_MS = 6000;
let toastTimer;

function toast(text) {
  const place = document.querySelector("#toast");
  render(place, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(place), TOAST_MS);
}

/** A button that opens the dialog which `prepare` describes. Someone who may only read gets none. */
export function action(label, prepare, { isPrimary = false } = {}) {
  async function onclick() {
    try {
      openDialog(await prepare());
    } catch (error) {
      toast(sentence(error.message));
      refresh();
    }
  }
  return mayAct() && h(isPrimary ? "button.primary" : "button", { key: label, onclick }, `${label}…`);
}

/** `run` takes the form's fields, does the deed and says what came of it. Without it the dialog only informs. */
export function openDialog({ title, body, confirm, isGrave, run }) {
  if (document.querySelector("dialog")) return;
  const problem = h("p.problem", { role: "alert" });
  let isRunning = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isRunning) return;
    isRunning = true;
    try {
      toast(await run(Object.fromEntries(new FormData(event.currentTarget))));
      dialog.close();
    } catch (error) {
      const isUnsure = ["unreachable", "unavailable"].includes(error.code);
      render(problem, sentence(error.message), isUnsure && " It may or may not have been done, and is safe to repeat.");
      if (!dialog.open) toast(problem.textContent);
    }
    isRunning = false;
    refresh();
  }

  // Enter, pressed once too often, must only close it.
  const close = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close");
  const buttons = h("div.buttons", close, run && h(isGrave ? "button.grave" : "button.primary", confirm));
  const form = h("form", { onsubmit }, h("h2", { id: "dialog-title" }, title), h("div.body", body), problem, buttons);
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** Radio buttons of which one must be picked. None is picked for the reader. */
export function choice(name, legend, options) {
  const option = ([value, label]) =>
    h("label.option", h("input", { type: "radio", name, value, required: true }), label);
  return h("fieldset", h("legend", legend), options.map(option));
}
