// The actions that need only a yes.

import { h } from "../dom.js";
import { commandName } from "../parts.js";
import { call } from "../rpc.js";
import { statusOf } from "../sources.js";
import { action } from "./dialog.js";

function confirmed({ label, confirm = label, target, effect, isGrave, run }) {
  const body = [h("p.prompt", target), h("p", effect)];
  return action(label, () => ({ title: `${confirm}?`, body, confirm, isGrave, run }));
}

const CANCEL_EFFECTS = {
  queued: "It will not be started.",
  awaiting_user: "Its open questions are withdrawn, and can no longer be answered.",
  recovery_required: "Anything of it that still runs is asked to stop. Its outcome stays unknown.",
};

export const cancelCommand = ({ taskId, commandId }, state) =>
  confirmed({
    label: "Cancel",
    confirm: "Cancel the command",
    target: commandName({ taskId, commandId }),
    effect: CANCEL_EFFECTS[state] ?? "Its runner is asked to stop it. What it has done so far is not undone.",
    isGrave: true,
    async run() {
      const receipt = await call("tasks.commands.cancel", { taskId, commandId });
      return receipt.state === "cancelled" ? "Cancelled." : `The cancel is stored. The command is ${receipt.state}.`;
    },
  });

export const cancelWorkflow = (workflowId) =>
  confirmed({
    label: "Cancel",
    confirm: "Cancel the workflow",
    target: workflowId,
    effect: "Its steps and children are stopped, and then the steps that settled are undone, where they have an undo.",
    isGrave: true,
    run: () => call("workflows.cancel", { workflowId }).then(({ state }) => `The workflow is ${state}.`),
  });

export const resumeWorkflow = (workflowId) =>
  confirmed({
    label: "Resume",
    confirm: "Resume the workflow",
    target: workflowId,
    effect: "Its body runs again from the top. No step that has begun is repeated.",
    run: () => call("workflows.resume", { workflowId }).then(() => "Resumed."),
  });

export const cancelWork = ({ workId, title }) =>
  confirmed({
    label: "Cancel",
    confirm: "Cancel the work",
    target: title || workId,
    effect: "Its unfinished turns are cancelled. What they have done so far is not undone.",
    isGrave: true,
    run: () => call("stand_in.work.cancel", { workId }).then(() => "The cancel is stored."),
  });

export function toggleSchedule({ id, name, enabled, version }) {
  const label = enabled ? "Pause" : "Resume";
  return confirmed({
    label,
    confirm: `${label} the schedule`,
    target: name || id,
    effect: enabled
      ? "It makes no more runs until it is resumed. Runs that are waiting are cancelled, and one that has begun goes on."
      : "It makes runs again.",
    async run() {
      await call("automations.toggle", { automationId: id, enabled: !enabled, expectedVersion: version });
      return enabled ? "Paused." : "Resumed.";
    },
  });
}

export const retrySource = (name) =>
  confirmed({
    label: "Retry",
    confirm: "Retry the source",
    target: name,
    effect: "It is collected again now, from where it had got to. Mend the cause first, or it will pause again.",
    async run() {
      const status = await statusOf(name);
      if (!status) throw new Error("that source is no longer collected");
      const { error } = await call("stand_in.source.retry", { source: status.source });
      if (error) throw new Error(error.message);
      return "It is being tried again.";
    },
  });

export const checkAssessments = () =>
  confirmed({
    label: "Check again",
    confirm: "Assess again",
    target: "All of this user's failed, cancelled and stale assessments",
    effect: "Their events are assessed again, along with those that are pending.",
    run: () => call("stand_in.processing.check").then(() => "They are being assessed again."),
  });
