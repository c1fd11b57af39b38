// The panels of workflows and schedules.

import { cancelWorkflow, resumeWorkflow, toggleSchedule } from "../actions/simple.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  callout,
  clip,
  clock,
  commandLink,
  link,
  quiet,
  section,
  sentence,
  standing,
  table,
  when,
} from "../parts.js";
import { current, href, toCommand, toMachine, toWorkflow } from "../routes.js";
import { call, callEach } from "../rpc.js";
import { resultSections } from "./command.js";
import { scheduleText } from "./lists.js";

const ROWS = 25;
const CANCELLABLE = ["running", "waiting", "recovery_required", "stalled"];

/** A page of a list that belongs to a machine. Its cursor is in the address. */
export const innerPage = (method, params) => call(method, { ...params, cursor: current().query.cursor, limit: ROWS });

export function innerSection(title, columns, { items, nextCursor }) {
  const { path, query } = current();
  const pages = [
    query.cursor && link(href(path), "← First"),
    nextCursor && link(href(path, { cursor: nextCursor }), "More →"),
  ];
  return (items.length > 0 || pages.some(Boolean)) && section(title, table(columns, items), h("p.pager", pages));
}

const STEP_COLUMNS = {
  Step(step) {
    const name = step.key ? `${step.name} (${step.key})` : step.name;
    return step.workflowId
      ? link(toWorkflow(step.workflowId), name)
      : step.commandId
        ? link(toCommand(step), name)
        : name;
  },
  State: (step) => standing(step.receipt ?? step),
  Type: ({ type }) => type,
};

export async function workflowPanel({ subject: { workflowId }, problem }) {
  const [workflow, steps] = await Promise.all([
    call("workflows.get", { workflowId }),
    innerPage("workflows.steps", { workflowId }),
  ]);
  const commands = steps.items.filter((step) => step.commandId);
  const receipts = await callEach(
    "tasks.commands.get",
    commands.map(({ taskId, commandId }) => ({ taskId, commandId })),
  );
  commands.forEach((step, index) => (step.receipt = receipts[index]));
  const { state, error, waitingOn, undoErrors = [] } = workflow;
  const waits = waitingOn?.length > 0 && callout("calm", `It waits on ${waitingOn.join(", ")}.`);
  return {
    notice: !problem && (error ? callout("bad", sentence(error.message)) : waits),
    actions: [
      state === "stalled" && resumeWorkflow(workflowId),
      CANCELLABLE.includes(state) && cancelWorkflow(workflowId),
    ],
    sections: [innerSection("Steps", STEP_COLUMNS, steps), resultSections(workflow)],
    details: [
      ["Runtime", workflow.runtime],
      ["Accepted", when(workflow.acceptedAt)],
      ...undoErrors.map(({ step, error }) => ["Undo failed", `${step}: ${error.message}`]),
    ],
  };
}

const RUN_COLUMNS = {
  Run: ({ machineId, scheduledFor }) => link(toMachine("arrangement_run", machineId), clock(scheduledFor)),
  State: ({ state }) => badge(state),
  Note: ({ reason, trigger }) => quiet(clip(reason?.message ?? (trigger === "schedule" ? "" : trigger))),
};

export async function schedulePanel({ subject: { automationId } }) {
  const [{ automation }, runs] = await Promise.all([
    call("automations.get", { automationId }),
    innerPage("automation_runs.list", { automationId }),
  ]);
  const { held } = automation;
  return {
    noun: "schedule",
    title: automation.name,
    notice: held && callout("warn", h("p", sentence(held.message)), held.run?.submitted && commandLink(held.run)),
    actions: toggleSchedule(automation),
    sections: innerSection("Runs", RUN_COLUMNS, runs),
    details: [
      ["Id", automationId],
      ["Description", automation.description],
      ["When", scheduleText(automation)],
      ["Next run", when(automation.nextRunAt)],
      ["Last run", ago(automation.lastRun?.scheduledFor)],
      ["Stand-in", automation.roleId],
      ["Runtime", automation.command?.runtime],
      ["Calendar", automation.calendar?.text],
      ["Overlap", automation.overlap],
      ["Catch up", automation.catchUp],
    ],
  };
}
