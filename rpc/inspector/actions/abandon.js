// Deciding about a command whose outcome is unknown.

import { h } from "../dom.js";
import { block, callout, commandName, facts, link, sentence, when } from "../parts.js";
import { toCommand } from "../routes.js";
import { call, itemsOf } from "../rpc.js";
import { action, choice } from "./dialog.js";

const HELD_SHOWN = 5;
const LIVENESS = {
  gone: "Nothing of it is running.",
  unsure: "It may still be running.",
  alive: "It is still running.",
};

/** What abandoning one of its commands does to each kind of origin. */
const SEQUELS = {
  workflow:
    "It belongs to a workflow. Unless its code handles an abandoned step, that fails and undoes its earlier steps.",
  assessment: "Its batch's events are assessed again, so work that it had made may be made a second time.",
  arrangement_run: "Its scheduled run counts as failed.",
  delivery: "The message is never sent again, and its stand-in is told.",
  work: "Its work goes on with any later turns.",
};

/** What was found, and the ids by which to look for the work outside. */
export function evidenceFacts({ evidence, commandFingerprint, native, restored, begunInBackup }) {
  const code = (text) => text && h("code", text);
  return [
    ["Found", evidence && sentence(evidence.reason)],
    ["Now", evidence && LIVENESS[evidence.liveness]],
    ["Restored", restored && `From a backup, in which it had ${begunInBackup ? "already" : "not yet"} begun.`],
    ["Fingerprint", code(commandFingerprint)],
    ["Attempt", native?.generation],
    ["Native thread", code(native?.threadId)],
    ["Native turn", code(native?.turnId)],
  ];
}

async function unknown({ taskId, commandId }) {
  const receipt = await call("tasks.commands.get", { taskId, commandId });
  if (!receipt.evidence) throw new Error(`it is ${receipt.state} by now, so there is nothing to decide`);
  const [{ input }, { links }] = await Promise.all([
    call("tasks.commands.input", { taskId, commandId }),
    call("machines.get", { kind: "command", id: receipt.machineId, historyLimit: 0 }),
  ]);
  return { ...receipt, input, origin: links.find(({ relation }) => relation === "origin")?.kind };
}

function sequel({ origin }) {
  if (!origin) return "Abandoning undoes nothing. To repeat the work, use a new id.";
  return Object.hasOwn(SEQUELS, origin) ? SEQUELS[origin] : `The ${origin} that submitted it is told, and goes on.`;
}

const queuedIn = ({ taskId }) => itemsOf("tasks.commands.list", { taskId, state: "queued" });

/** The newest of the commands that it holds: one more than are shown, if there are that many. */
async function heldBehind(command) {
  const held = [];
  for await (const receipt of queuedIn(command)) if (held.push(receipt) > HELD_SHOWN) break;
  return held;
}

function account(receipt) {
  const own = [
    ["Command", commandName(receipt)],
    ["Title", receipt.title !== receipt.taskId && receipt.title],
    ["Runtime", receipt.runtime],
    ["Input", receipt.input !== null && block(receipt.input)],
    ["Accepted", when(receipt.acceptedAt)],
  ];
  return facts([...own, ...evidenceFacts(receipt)]);
}

// At up to three bytes a character, this stays within the limit of a note.
const noteField = () =>
  h("label.field", "What you found (kept with the decision)", h("input", { name: "note", maxlength: 1300 }));

/** The decision names the fingerprint and the execution that were shown, so it is refused if either has changed. */
function decider({ taskId, commandId, commandFingerprint, native }, decision) {
  const requestId = `inspector-${crypto.randomUUID()}`;
  const request = {
    taskId,
    commandId,
    expectedFingerprint: commandFingerprint,
    expectedNative: native,
    decision,
    requestId,
  };
  return (note) => call("tasks.commands.resolve", { ...request, note: note || undefined });
}

function heldChoice(held) {
  const names = held.slice(0, HELD_SHOWN).map(({ commandId }) => commandId);
  const legend = `Held behind it: ${names.join(", ")}${held.length > HELD_SHOWN ? " and more" : ""}`;
  return choice("held", legend, [
    ["cancel", "Cancel what is held"],
    ["keep", "Let what is held run"],
  ]);
}

async function cancelHeld(shown, held) {
  // A decision that will be refused must not cost the held commands.
  const { evidence, native, state } = await call("tasks.commands.get", {
    taskId: shown.taskId,
    commandId: shown.commandId,
  });
  if (state === "abandoned") return;
  if (!evidence || evidence.liveness === "alive" || JSON.stringify(native) !== JSON.stringify(shown.native)) {
    throw new Error("the command has changed since this was opened, so nothing was done; close this and look again");
  }
  const [newest] = await heldBehind(shown);
  if (newest && BigInt(newest.machineId) > BigInt(held[0].machineId)) {
    throw new Error(
      "more has been queued behind it since this was opened, so nothing was done; close this and look again",
    );
  }
  for await (const { taskId, commandId } of queuedIn(shown)) await call("tasks.commands.cancel", { taskId, commandId });
}

async function prepareAbandon(command) {
  const [receipt, held] = await Promise.all([unknown(command), heldBehind(command)]);
  if (receipt.evidence.liveness === "alive") {
    const advice = callout("warn", "Wait for it to end, or cancel it. Then check what it did.");
    return { title: "It cannot be abandoned while it runs", body: [advice, account(receipt)] };
  }
  const decide = decider(receipt, "abandon");
  return {
    title: "Abandon, with the outcome unknown?",
    body: [
      callout(
        "bad",
        h("strong", "It may have done all of its work, some of it, or none."),
        " Check its effects first.",
      ),
      account(receipt),
      h("p", "This cannot be taken back, and this id never runs again. ", h("strong", sequel(receipt))),
      receipt.restored && h("p", "If it has not run, ", link(toCommand(receipt), "release it instead"), "."),
      held.length > 0 && heldChoice(held),
      noteField(),
    ],
    confirm: "Abandon",
    isGrave: true,
    async run(fields) {
      // They go first, because they would start the moment that it is abandoned.
      if (fields.held === "cancel") await cancelHeld(receipt, held);
      await decide(fields.note);
      return "Abandoned. Its outcome stays unknown.";
    },
  };
}

async function prepareRelease(command) {
  const receipt = await unknown(command);
  const decide = decider(receipt, "release");
  return {
    title: "Queue it again?",
    body: [
      callout("bad", h("strong", "If it ran after the backup was taken, it will now run twice."), " Check first."),
      account(receipt),
      noteField(),
    ],
    confirm: "It has not run: release it",
    isGrave: true,
    run: ({ note }) => decide(note).then(() => "Released."),
  };
}

export const abandon = (command) => action("Abandon", () => prepareAbandon(command));
export const release = (command) => action("Release", () => prepareRelease(command));
