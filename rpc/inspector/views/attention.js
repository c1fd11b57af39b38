// The first page: what needs a person, why, and the safe next step.

import { abandon } from "../actions/abandon.js";
import { answer } from "../actions/answer.js";
import { cancelCommand, checkAssessments, resumeWorkflow, retrySource } from "../actions/simple.js";
import { h } from "../dom.js";
import { ago, badge, clip, link, machineName, quiet, sentence, words } from "../parts.js";
import { toMachine } from "../routes.js";
import { call } from "../rpc.js";
import { gather, pager } from "./list.js";

/** In the order of their urgency. */
const CONCERNS = {
  unknown_outcome: {
    title: "Unknown outcomes",
    tone: "bad",
    advice: "These may or may not have happened, and are not run again. Check what each did, then abandon it.",
    actions: ({ kind, subject }) => kind === "command" && abandon(subject),
  },
  question: {
    title: "Questions",
    tone: "warn",
    advice: "The work waits until you answer. Nothing answers for you.",
    actions: ({ kind, subject, state }) => kind === "command" && [answer(subject), cancelCommand(subject, state)],
  },
  paused_source: {
    title: "Paused sources",
    tone: "warn",
    advice: "No events come in from these. Mend the cause, then retry.",
    actions: ({ subject }) => retrySource(subject.source),
  },
  failed_assessment: {
    title: "Failed assessments",
    tone: "warn",
    advice: "Their events wait, and are not assessed again until you say so.",
    actions: checkAssessments,
  },
  stuck: {
    title: "Stuck",
    tone: "warn",
    advice: "These cannot go on by themselves.",
    actions: ({ kind, state, subject }) =>
      kind === "workflow" && state === "stalled" && resumeWorkflow(subject.workflowId),
  },
};

function card(item, { tone, actions }) {
  return h(
    `li.card.${tone}`,
    { key: `${item.kind} ${item.id}`, "data-row": true },
    h(
      "div",
      h("h3", link(toMachine(item.kind, item.id), machineName(item))),
      h("p.message", item.concern === "question" ? clip(item.message, 600) : sentence(clip(item.message, 600))),
      h("p.meta", badge(item.state), quiet(words(item.kind), " · ", ago(item.since))),
    ),
    h("div.buttons", actions(item)),
  );
}

/** Each concern is read by itself, so that no number of one hides another. */
async function group([name, concern], query) {
  const page = await gather((paging) => call("attention.list", { ...paging, concern: name }), query.cursor);
  if (!page.items.length && !page.nextCursor) return null;
  const heading = h("h2", concern.title, quiet(` (${page.items.length}${page.nextCursor ? ", and more" : ""})`));
  const cards = h(
    "ul.cards",
    page.items.map((item) => card(item, concern)),
  );
  const more = pager({ ...query, concern: name }, page);
  return h("section.concern", { key: name }, heading, h("p.quiet", concern.advice), cards, more);
}

export async function attentionView({ query }) {
  const title = "Needs a person";
  const wanted = Object.entries(CONCERNS).filter(([name]) => !query.cursor || name === query.concern);
  const groups = await Promise.all(wanted.map((concern) => group(concern, query)));
  const calm = h(
    "div.empty",
    h("h2", "Nothing needs you"),
    h("p", "There are no unknown outcomes, open questions, paused sources, failed assessments or stuck machines."),
  );
  const isEmpty = !groups.some(Boolean);
  return { title, content: [h("h1", title), isEmpty && (query.cursor ? pager(query, {}) : calm), groups] };
}
