// The panels of events, assessments, work, deliveries and sources.

import { cancelWork, checkAssessments, retrySource } from "../actions/simple.js";
import { block, callout, clip, link, section, sentence, subjectFacts, when } from "../parts.js";
import { toTask } from "../routes.js";
import { call } from "../rpc.js";
import { sourceName, statusOf } from "../sources.js";
import { commandStanding } from "./command.js";
import { EVENT_COLUMNS } from "./lists.js";
import { innerPage, innerSection } from "./panels.js";

const OPEN = ["queued", "dispatching", "started", "awaiting_user", "recovery_required"];
const EVENT_WAITS = {
  owner: "It waits for you to handle or ignore it.",
  router: "It waits for the Router to plan for it.",
  batch: "It waits for its assessment.",
  window: "It waits for more events, to be assessed with them.",
  work: "It waits for the work that it belongs to.",
};

const failure = (error) => error && callout("bad", sentence(error.message));

export async function eventPanel({ id }) {
  const event = await call("events.get", { recordId: `event:${id}` });
  return {
    title: clip(event.text.trim().split("\n")[0], 80),
    notice: event.waitingOn && callout("calm", EVENT_WAITS[event.waitingOn] ?? `It waits on ${event.waitingOn}.`),
    sections: [section("Text", block(event.text)), event.payload ? section("Payload", block(event.payload)) : null],
    details: [
      ["Source", sourceName(event.source)],
      ["From", event.senderName ?? event.senderId],
      ["Type", event.eventType],
      ["Id", event.id],
      ["Stand-in", event.roleId],
      ["Happened", when(event.at)],
      ["Received", when(event.receivedAt)],
    ],
  };
}

/** A command that was refused, or has not been submitted yet, has no receipt. */
const standingIfAny = (command) =>
  commandStanding(command).catch((error) => {
    if (error.code !== "not_found") throw error;
    return {};
  });

export async function assessmentPanel({ subject, state, problem }) {
  const { notice, actions, questions } = await standingIfAny(subject);
  const mayCheck = problem && ["failed", "cancelled", "stale"].includes(state);
  return { notice, actions: [actions, mayCheck && checkAssessments()], sections: questions };
}

export async function workPanel({ id }) {
  const workId = `work:${id}`;
  const [work, events] = await Promise.all([
    call("stand_in.work.get", { workId }),
    innerPage("events.list", { workId }),
  ]);
  const { Event, State, From } = EVENT_COLUMNS;
  return {
    title: work.title,
    notice: failure(work.error),
    actions: OPEN.includes(work.state) && cancelWork(work),
    sections: innerSection("Events", { Event, State, From }, events),
    details: [
      ["Stand-in", work.roleId],
      ["Kind", work.kind],
      ["Task", work.taskId && link(toTask(work.taskId), work.taskId)],
      ["Sources", work.sources.map(sourceName).join(", ")],
      ["Created", when(work.createdAt)],
    ],
  };
}

export async function deliveryPanel({ id, subject }) {
  const delivery = await call("stand_in.deliveries.get", { deliveryId: `delivery:${id}` });
  const { notice, actions, questions } = await standingIfAny(delivery);
  return {
    notice: failure(delivery.error) || notice,
    actions,
    sections: [questions, section("Content", block(delivery.content))],
    details: [
      ["To", delivery.recipients.join(", ")],
      ["Approved", delivery.granted && "by a standing grant"],
      ...subjectFacts(subject),
    ],
  };
}

export async function sourcePanel({ subject: { source }, state }) {
  const status = state === "ended" ? undefined : await statusOf(source);
  if (!status) return {};
  return {
    noun: "source",
    notice: status.error && callout("warn", sentence(status.error.message)),
    actions: status.error && retrySource(source),
    details: [
      ["Stand-ins", status.standIns.join(", ")],
      ["Error", status.error?.code],
      ["Failures in a row", status.failures],
      ["Next try", when(status.retryAt)],
    ],
  };
}
