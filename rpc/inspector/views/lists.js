// What each list fetches and shows. `kind` is the machine behind it, and `key` its shortcut after `g`.

import { retrySource, toggleSchedule } from "../actions/simple.js";
import { ago, badge, clip, commandName, link, machineName, quiet, standing } from "../parts.js";
import { href, toMachine, toRecord, toTask } from "../routes.js";
import { call, callEach, lookUp, Refusal } from "../rpc.js";
import { sourceName } from "../sources.js";

const byState =
  (method) =>
  (paging, { state }) =>
    call(method, { ...paging, state });
const note = (text) => text && quiet(clip(text));

function instant(local) {
  const date = new Date(local);
  if (local && Number.isNaN(date.getTime())) throw new Refusal("bad_request", `"${local}" is not a time`);
  return local && date.toISOString();
}

function commandFilters({ state, task, runtime, label, since, until }) {
  const [name, ...value] = label?.split("=") ?? [];
  const labels = label && { [name]: value.join("=") };
  return { state, taskId: task, runtime, labels, since: instant(since), until: instant(until) };
}

export function scheduleText({ schedule: { type, expression, value, unit, executeAt }, timezone }) {
  if (type === "cron") return `${expression}${timezone ? ` (${timezone})` : ""}`;
  return type === "interval" ? `every ${value} ${value === 1 ? unit.slice(0, -1) : unit}` : `once, at ${executeAt}`;
}

export const COMMAND_COLUMNS = {
  Command: (receipt) => link(toMachine("command", receipt.machineId), commandName(receipt)),
  State: standing,
  Runtime: ({ runtime }) => runtime,
  Note: ({ evidence, error, title, taskId }) => note(evidence?.reason ?? error?.message ?? (title !== taskId && title)),
  Accepted: ({ acceptedAt }) => ago(acceptedAt),
};

export const EVENT_COLUMNS = {
  Event: ({ recordId, text }) => link(toRecord(recordId), clip(text.trim(), 120) || recordId),
  State: standing,
  From: ({ senderName, senderId }) => senderName ?? senderId,
  Source: ({ source }) => sourceName(source),
  Received: ({ receivedAt }) => ago(receivedAt),
};

export const LISTS = [
  {
    name: "tasks",
    title: "Tasks",
    key: "t",
    empty: "There are no tasks yet. The first command makes one.",
    selects: () => [["shelf", "Shelf", ["archived"], "Active"]],
    fetch: (paging, { shelf }) => call("tasks.list", { ...paging, archived: shelf === "archived" }),
    exact: (taskId) => lookUp("tasks.get", { taskId }),
    keyOf: ({ taskId }) => taskId,
    columns: {
      Task: ({ taskId }) => link(toTask(taskId), taskId),
      Title: ({ title, taskId }) => title !== taskId && clip(title),
      Runtime: ({ runtime }) => runtime,
      Created: ({ createdAt }) => ago(createdAt),
    },
  },
  {
    name: "commands",
    title: "Commands",
    key: "c",
    kind: "command",
    hasStates: true,
    empty: "There are no commands yet. Try: quittance run --id hello -- date",
    fields: {
      task: { label: "Task" },
      runtime: { label: "Runtime" },
      label: { label: "Label", placeholder: "name=value" },
      since: { label: "Since", type: "datetime-local" },
      until: { label: "Until", type: "datetime-local" },
    },
    fetch: (paging, query) => call("tasks.commands.list", { ...paging, ...commandFilters(query) }),
    exact: async (task, query) =>
      query.task
        ? []
        : (await lookUp("tasks.commands.list", { ...commandFilters({ ...query, task }), limit: 50 }))?.items,
    keyOf: ({ machineId }) => machineId,
    columns: COMMAND_COLUMNS,
  },
  {
    name: "workflows",
    title: "Workflows",
    key: "w",
    kind: "workflow",
    hasStates: true,
    empty: "No workflow has been started.",
    fetch: byState("workflows.list"),
    exact: (workflowId, { state }) => (state ? [] : lookUp("workflows.get", { workflowId })),
    keyOf: ({ machineId }) => machineId,
    columns: {
      Workflow: ({ machineId, workflowId }) => link(toMachine("workflow", machineId), workflowId),
      State: standing,
      Runtime: ({ runtime }) => runtime,
      Note: ({ error }) => note(error?.message),
      Accepted: ({ acceptedAt }) => ago(acceptedAt),
    },
  },
  {
    name: "schedules",
    title: "Schedules",
    key: "s",
    kind: "arrangement",
    hasStates: true,
    empty: "There are no schedules. Add one with: quittance schedule add",
    async fetch(paging, { state }) {
      const page = await call("machines.list", { ...paging, kind: "arrangement", state });
      const definitions = await callEach(
        "automations.get",
        page.items.map(({ subject }) => subject),
      );
      return { ...page, items: page.items.map((machine, index) => ({ ...machine, ...definitions[index] })) };
    },
    keyOf: ({ id }) => id,
    columns: {
      Schedule: (row) => link(toMachine(row.kind, row.id), row.automation?.name || machineName(row)),
      State: ({ state }) => badge(state),
      When: ({ automation }) => automation && scheduleText(automation),
      "Next run": ({ automation }) => ago(automation?.nextRunAt),
      "Last run": ({ automation }) => automation?.lastRun && badge(automation.lastRun.state),
      "": ({ automation }) => automation && toggleSchedule(automation),
    },
  },
  {
    name: "work",
    title: "Work",
    key: "o",
    kind: "work",
    hasStates: true,
    empty: "No stand-in has any work.",
    fetch: byState("stand_in.work.list"),
    keyOf: ({ workId }) => workId,
    columns: {
      Work: ({ workId, title }) => link(toRecord(workId), clip(title.trim(), 120) || workId),
      State: standing,
      "Stand-in": ({ roleId }) => roleId,
      Note: ({ error }) => note(error?.message),
      Created: ({ createdAt }) => ago(createdAt),
    },
  },
  {
    name: "events",
    title: "Events",
    key: "e",
    kind: "event",
    hasStates: true,
    empty: "No event has come in.",
    fetch: byState("events.list"),
    keyOf: ({ recordId }) => recordId,
    columns: EVENT_COLUMNS,
  },
  {
    name: "connections",
    title: "Connections",
    key: "n",
    kind: "subscription",
    empty: "No source is being collected.",
    fetch: (paging) => call("connections.status", paging),
    keyOf: ({ source }) => JSON.stringify(source),
    columns: {
      Source: ({ source }) => link(href(["source", sourceName(source)]), sourceName(source)),
      State: standing,
      "Stand-ins": ({ standIns }) => standIns.join(", "),
      Note: ({ error }) => note(error?.message),
      "": ({ source, error }) => error && retrySource(sourceName(source)),
    },
  },
  {
    name: "deliveries",
    title: "Deliveries",
    key: "d",
    kind: "delivery",
    hasStates: true,
    empty: "No stand-in has asked to send anything.",
    fetch: byState("stand_in.deliveries.list"),
    keyOf: ({ deliveryId }) => deliveryId,
    columns: {
      Delivery: ({ deliveryId, content }) => link(toRecord(deliveryId), clip(content.trim(), 120) || deliveryId),
      State: standing,
      To: ({ recipients }) => clip(recipients.join(", ")),
      Source: ({ source }) => sourceName(source),
      Note: ({ error }) => note(error?.message),
    },
  },
  {
    name: "machines",
    title: "Machines",
    key: "m",
    hasStates: true,
    empty: "There are no machines yet.",
    selects: (kinds) => [["kind", "Kind", kinds.map(({ kind }) => kind), "Any kind"]],
    fetch: (paging, { kind, state }) => call("machines.list", { ...paging, kind, state }),
    keyOf: ({ id }) => id,
    columns: {
      Machine: (machine) => link(toMachine(machine.kind, machine.id), machineName(machine)),
      State: standing,
      Kind: ({ kind }) => kind,
      Note: ({ problem }) => note(problem),
    },
  },
];
