// Answering a question.

import { h } from "../dom.js";
import { block, commandName, facts } from "../parts.js";
import { call, findIn, parseJson } from "../rpc.js";
import { action, choice } from "./dialog.js";

const text = (label) => h("label.field", label, h("textarea", { name: "value", rows: 4, autofocus: true }));

/** The form for a question, and how its field becomes the answer. */
function formFor({ options, schema }) {
  const values = options?.length ? options : (schema?.enum ?? (schema?.type === "boolean" ? [true, false] : null));
  if (values) {
    const labels = values.map((value, index) => [index, typeof value === "string" ? value : JSON.stringify(value)]);
    return { field: choice("value", "Your answer", labels), read: (index) => values[index] };
  }
  const rules = schema && h("details", { open: true }, h("summary", "It must fit this schema"), block(schema));
  if (!schema || schema.type === "string") return { field: [text("Your answer"), rules], read: (typed) => typed };
  return { field: [text("Your answer, as JSON"), rules], read: parseJson };
}

async function prepare({ taskId, commandId }, questionId) {
  const isWanted = (open) => open.commandId === commandId && open.id === (questionId ?? open.id);
  const question = await findIn("questions.list", { taskId }, isWanted);
  if (!question) throw new Error("that question has been answered or withdrawn");
  const { field, read } = formFor(question);
  // One id for the dialog, so that sending again after a lost reply answers once.
  const answerId = `answer-${crypto.randomUUID()}`;
  return {
    title: "Answer",
    body: [facts([["Asked by", commandName(question)]]), h("p.prompt", question.prompt), field],
    confirm: "Send the answer",
    async run({ value }) {
      const answer = { commandId, questionId: question.id, value: read(value) };
      await call("tasks.send", { taskId, commandId: answerId, answer });
      return "Answered.";
    },
  };
}

/** Without a `questionId` it is for the command's first open question. */
export const answer = (command, questionId) =>
  action("Answer", () => prepare(command, questionId), { isPrimary: true });
