// The small pieces that views are made of.

import { h } from "./dom.js";
import { toCommand, toRecord, toTask, toWorkflow } from "./routes.js";

const TONES = {
  bad: "recovery_required stalled parked failed",
  warn: "awaiting_user asking paused held retrying stale abandoned proposed",
  busy: "dispatching started running assessing starting undoing ending open",
  good: "settled handled active collecting",
};
const LONGEST_TEXT = 20_000;
const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });
const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en");

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(state)) ?? "calm";
export const badge = (state) => h(`span.badge.${toneOf(state)}`, state);
export const link = (address, text) => h("a", { href: address }, text);
export const quiet = (...text) => h("span.quiet", text);
export const callout = (tone, ...content) => h(`div.callout.${tone}`, content);
export const section = (title, ...content) => h("section", { key: title }, h("h2", title), content);
export const clip = (text, length = 200) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);

/** The server's messages begin in lower case and have no full stop. */
export const sentence = (text) => text.replace(/^[a-z]+\b(?![_:/-])/, capital).replace(/(?<=[\p{L}\d)"])$/u, ".");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** `awaiting_user` and `taskId` as people write them. */
export const words = (name) => name.replace(/_|(?=[A-Z])/g, " ").toLowerCase();

export function ago(instant) {
  if (!instant) return null;
  const ms = Date.parse(instant) - Date.now();
  const [unit, length] = UNITS.find(([, length]) => Math.abs(ms) >= length) ?? [];
  const soon = ms > 1000 ? "within a minute" : "just now";
  return h("time", { datetime: instant, title: instant }, unit ? RELATIVE.format(Math.trunc(ms / length), unit) : soon);
}

export const clock = (instant) => CLOCK.format(new Date(instant));
export const when = (instant) => instant && [ago(instant), quiet(" · ", clock(instant))];

/** Names and values. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value === 0 || (value && value.length !== 0));
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A text as it is, or any other value as JSON. Of a long one it is the end that tells what went wrong. */
export function block(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const isCut = text.length > LONGEST_TEXT;
  return [
    isCut &&
      h("p.quiet", `The last ${LONGEST_TEXT.toLocaleString("en")} of ${text.length.toLocaleString("en")} characters:`),
    h("pre", { tabindex: 0 }, text.slice(-LONGEST_TEXT)),
  ];
}

/** `columns` maps each heading to what a row shows under it. */
export function table(columns, rows, keyOf) {
  const cells = (row) => Object.values(columns).map((cell) => h("td", cell(row)));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        Object.keys(columns).map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((row, index) => h("tr", { key: keyOf?.(row) ?? index, "data-row": true }, cells(row))),
    ),
  );
}

export const commandName = ({ taskId, commandId }) => (taskId === commandId ? taskId : `${taskId} / ${commandId}`);
export const commandLink = (command) => link(toCommand(command), commandName(command));
export const standing = ({ state, waitingOn }) => [
  badge(state),
  waitingOn?.length ? quiet(` on ${[waitingOn].flat().join(", ")}`) : null,
];

/** What people call a machine of any kind. */
export function machineName({ kind, id, subject }) {
  if (kind === "command" && subject.taskId) return commandName(subject);
  const { name, workflowId, runId, automationId, eventId, source, action } = subject;
  const ofSource = eventId ? `${eventId} from ${source}` : action ? `${action} to ${source}` : source;
  return name ?? workflowId ?? runId ?? automationId ?? ofSource ?? `${kind}:${id}`;
}

/** A machine's subject, with a link for each id that leads somewhere. */
export function subjectFacts(subject) {
  const leads = { taskId: toTask, workflowId: toWorkflow, workId: toRecord, commandId: () => toCommand(subject) };
  const shown = (field, value) => (Object.hasOwn(leads, field) ? link(leads[field](value), value) : value);
  return Object.entries(subject).map(([field, value]) => [
    capital(words(field).replace(/ id$/, "")),
    shown(field, value),
  ]);
}
