// A task: its latest commands, and the end of its transcript.

import { h } from "../dom.js";
import { badge, block, commandLink, facts, link, section, table, when } from "../parts.js";
import { href } from "../routes.js";
import { call } from "../rpc.js";
import { COMMAND_COLUMNS } from "./lists.js";

const ROWS = 20;

export async function taskView({ path: [taskId] }) {
  const task = await call("tasks.get", { taskId });
  const latest = (method) => (task.status === "deleted" ? { items: [] } : call(method, { taskId, limit: ROWS }));
  const [commands, transcript] = await Promise.all([latest("tasks.commands.list"), latest("tasks.transcript")]);
  const entry = ({ turnId, id, kind, commandId, text }) =>
    h(
      "li",
      { key: `${turnId} ${id}` },
      h("p.quiet", `${kind} of `, commandLink({ taskId, commandId })),
      text && block(text),
    );
  const title = task.title || taskId;
  const content = [
    h("p.eyebrow", "task"),
    h("div.heading", h("h1", title), task.status !== "active" && badge(task.status), task.paused && badge("paused")),
    facts([
      ["Id", taskId],
      ["Runtime", task.runtime],
      ["Created", when(task.createdAt)],
    ]),
    section(
      "Commands",
      table(COMMAND_COLUMNS, commands.items, ({ machineId }) => machineId),
      commands.nextCursor && h("p.pager", link(href(["commands"], { task: taskId }), "All of its commands →")),
    ),
    transcript.items.length > 0 &&
      section(
        transcript.nextCursor ? "The end of its transcript" : "Transcript",
        h("ol.transcript", transcript.items.map(entry)),
      ),
  ];
  return { title, content };
}
