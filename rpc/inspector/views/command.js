// A command's panel: why it stands where it does, its questions, the evidence and its result.

import { abandon, evidenceFacts, release } from "../actions/abandon.js";
import { answer } from "../actions/answer.js";
import { cancelCommand } from "../actions/simple.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  block,
  callout,
  commandLink,
  commandName,
  facts,
  link,
  quiet,
  section,
  sentence,
  toneOf,
  when,
} from "../parts.js";
import { toTask } from "../routes.js";
import { call, itemsOf } from "../rpc.js";

const PENDING = ["queued", "dispatching", "started"];

async function why({ taskId, commandId }) {
  const { chain, nextStep } = await call("tasks.commands.why", { taskId, commandId });
  const step = ({ receipt, reason }, index) =>
    h("li", index > 0 && [commandLink(receipt), " ", badge(receipt.state), " "], sentence(reason));
  const last = chain.at(-1).receipt;
  const next = h("p", h("strong", chain.length > 1 ? `Next, for ${commandName(last)}: ` : "Next: "), nextStep);
  return callout(toneOf(last.state), h("ol.chain", chain.map(step)), next);
}

async function openQuestions({ taskId, commandId, state }) {
  const all = state === "awaiting_user" ? await Array.fromAsync(itemsOf("questions.list", { taskId })) : [];
  return all.filter((question) => question.commandId === commandId).map(({ id }) => id);
}

function questionSection(receipt, open) {
  const question = ({ id, prompt }) =>
    h("li.card.warn", { key: id }, h("p.message", prompt), open.includes(id) ? answer(receipt, id) : quiet("Closed"));
  return receipt.questions?.length > 0 && section("Questions", h("ul.cards", receipt.questions.map(question)));
}

export function resultSections({ result, erased, runtime }) {
  if (erased) return section("Result", h("p.quiet", "It is no longer stored."));
  if (result === undefined || result === null) return null;
  if (runtime !== "process") return section("Result", block(result));
  const stream = (title, text, cut) =>
    text ? section(title, block(text), cut > 0 && h("p.quiet", `${cut} more bytes were not stored.`)) : null;
  return [
    stream("Standard output", result.stdout, result.stdoutTruncatedBytes),
    stream("Standard error", result.stderr, result.stderrTruncatedBytes),
  ];
}

/** The notice and actions of a command, which the machines that wait on one show too. */
export async function commandStanding(command) {
  const receipt = await call("tasks.commands.get", { taskId: command.taskId, commandId: command.commandId });
  const open = await openQuestions(receipt);
  const { state, evidence, error } = receipt;
  const isUnfinished = PENDING.includes(state) || open.length > 0 || Boolean(evidence);
  const mayCancel = isUnfinished && evidence?.liveness !== "gone";
  return {
    receipt,
    notice: isUnfinished ? await why(receipt) : error && callout("bad", sentence(error.message)),
    actions: [
      mayCancel && cancelCommand(receipt, state),
      evidence && [receipt.restored && release(receipt), abandon(receipt)],
    ],
    questions: questionSection(receipt, open),
  };
}

export async function commandPanel({ subject }) {
  const [{ receipt, notice, actions, questions }, { input }] = await Promise.all([
    commandStanding(subject),
    call("tasks.commands.input", { taskId: subject.taskId, commandId: subject.commandId }),
  ]);
  const { taskId, title, result, runtime, ownerResolution: decided } = receipt;
  const evidence = [
    ...evidenceFacts(receipt),
    ["Exit code", runtime === "process" && result?.exitCode],
    ["Error", receipt.error?.code],
    ["Decision", decided && [decided.decision, ", ", ago(decided.resolvedAt)]],
    ["Note", decided?.note],
  ];
  return {
    notice,
    actions,
    sections: [
      questions,
      section("Evidence", facts(evidence)),
      input !== null && section("Input", block(input)),
      resultSections(receipt),
    ],
    details: [
      ["Task", link(toTask(taskId), taskId)],
      ["Title", title !== taskId && title],
      ["Runtime", runtime],
      ["Accepted", when(receipt.acceptedAt)],
      ["Not before", when(receipt.notBefore)],
      ["Asked to stop", receipt.stopRequested && `by a ${receipt.stopRequested}`],
      ...Object.entries(receipt.labels ?? {}).map(([name, value]) => ["Label", `${name}=${value}`]),
    ],
  };
}
