// One machine, of any kind: its state, diagram, history and links. A kind that the page knows adds a panel of its own.

import { diagram } from "../diagram/draw.js";
import { h } from "../dom.js";
import {
  badge,
  callout,
  capital,
  clip,
  facts,
  link,
  machineName,
  quiet,
  section,
  sentence,
  subjectFacts,
  words,
} from "../parts.js";
import { current, href, toMachine } from "../routes.js";
import { call, callEach, findIn, Refusal } from "../rpc.js";
import { commandPanel } from "./command.js";
import { timeLine } from "./history.js";
import { schedulePanel, workflowPanel } from "./panels.js";
import { assessmentPanel, deliveryPanel, eventPanel, sourcePanel, workPanel } from "./stand-ins.js";

/** Each gives any of `{noun, title, actions, notice, details, sections}`. */
const PANELS = new Map([
  ["command", commandPanel],
  ["workflow", workflowPanel],
  ["arrangement", schedulePanel],
  ["event", eventPanel],
  ["assessment", assessmentPanel],
  ["work", workPanel],
  ["delivery", deliveryPanel],
  ["subscription", sourcePanel],
]);
const NAMED_LINKS = 25;
const SHORT_HISTORY = 100;
const LONG_HISTORY = 2000;

async function linkSection(links) {
  if (!links?.length) return null;
  const named = await callEach(
    "machines.get",
    links.slice(0, NAMED_LINKS).map(({ kind, id }) => ({ kind, id, historyLimit: 0 })),
  );
  const row = ({ relation, kind, id }, index) => {
    const machine = named[index];
    const name = link(toMachine(kind, id), machine ? machineName(machine) : `${kind}:${id}`);
    return [capital(words(relation)), [name, " ", machine && badge(machine.state)]];
  };
  return section("Links", facts(links.map(row)));
}

/** What a panel would show may have been deleted or pruned, and the machine is still worth seeing. */
async function panelOf(machine) {
  try {
    return (await PANELS.get(machine.kind)?.(machine)) ?? {};
  } catch (error) {
    if (error.code === "not_found") return {};
    throw error;
  }
}

export async function machineView({ path: [kind, id], query }) {
  const historyLimit = query.history ? LONG_HISTORY : SHORT_HISTORY;
  const machine = await call("machines.get", { kind, id, historyLimit });
  const isCut = machine.history.length === historyLimit && machine.history[0].from !== null;
  const earlier = isCut && !query.history && h("p.pager", link(href(current().path, { history: "long" }), "Earlier →"));
  const [panel, links] = await Promise.all([panelOf(machine), linkSection(machine.links)]);
  const title = clip(panel.title || machineName(machine), 300);
  const details = facts([...(panel.details ?? subjectFacts(machine.subject)), ["Machine", quiet(`${kind}:${id}`)]]);
  const content = [
    h("p.eyebrow", panel.noun ?? words(kind)),
    h("div.heading", h("h1", title), badge(machine.state), h("div.buttons", panel.actions)),
    panel.notice || (machine.problem && callout("warn", sentence(machine.problem))),
    h(
      "div.columns",
      h(
        "div",
        panel.sections,
        section("Details", details),
        links,
        section("History", timeLine(machine.history, isCut), earlier),
      ),
      h("div", section("States", diagram(machine))),
    ),
  ];
  return { title, content };
}

export async function commandView({ path: [taskId, commandId], query }) {
  const { machineId } = await call("tasks.commands.get", { taskId, commandId });
  return machineView({ path: ["command", machineId], query });
}

export async function workflowView({ path: [workflowId], query }) {
  const { machineId } = await call("workflows.get", { workflowId });
  return machineView({ path: ["workflow", machineId], query });
}

export async function sourceView({ path: [name], query }) {
  const machine = await findIn("machines.list", { kind: "subscription" }, ({ subject }) => subject.source === name);
  if (!machine) throw new Refusal("not_found", "There is no such source.");
  return machineView({ path: [machine.kind, machine.id], query });
}
