// Sources, events, assessments, work and deliveries. The test plays the agent, and the source is the logbook example.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { confirm, follow, go, heading, lit, press, rows, scenarios, sees, until } from "./rig.js";

const scenario = scenarios();
const LOGBOOK = fileURLToPath(new URL("../../connectors/examples/logbook/logbook.py", import.meta.url));
const SOURCE = "logbook/default/log/pump";

async function withLogbook(rig) {
  rig.write(
    "quittance-data/quittance.toml",
    `collect_every = "50ms"\n[providers.logbook]\ncommand = ["python3", "${LOGBOOK}"]`,
  );
  rig.write("logs/pump", "");
  await rig.serve();
  const account = { providerId: "logbook", profile: "default" };
  await rig.call("connections.accounts.save", { ...account, config: { folder: join(rig.root, "logs") } });
  const connections = [{ ...account, kind: "log", id: "pump" }];
  const primary = { id: "primary", enabled: true, execution: { runtime: "worker:agent" }, connections };
  await rig.call("stand_in.personal.save", { settings: { version: 0, primary } });
  await until(
    async () => (await rig.call("machines.list", { kind: "subscription", state: "collecting" })).items.length,
  );
}

async function assessLeak(rig) {
  rig.write("logs/pump", "2999-01-01T00:00:00Z The pump is leaking\n");
  const event = await until(async () => (await rig.call("events.list")).items[0]);
  await rig.call("stand_in.processing.check");
  return { event, assessment: await rig.take("worker:agent") };
}

const linked = (page, relation) => page.locator(`[data-key=Links] dt:text-is("${relation}") + dd a`).first().click();
const isA = (page, kind) => page.locator(`.eyebrow:text-is("${kind}")`).waitFor();

scenario("a paused source says why, and is retried once it is mended", async (rig) => {
  await withLogbook(rig);
  const page = await rig.open();
  renameSync(join(rig.root, "logs"), join(rig.root, "away"));
  await rows(page, [SOURCE]);
  await sees(page, "cannot read the folder");
  renameSync(join(rig.root, "away"), join(rig.root, "logs"));
  await press(page, "Retry…");
  await confirm(page, "Retry the source");
  await sees(page, "Nothing needs you");
  await go(page, "Connections");
  await follow(page, SOURCE);
  await lit(page, "collecting");
});

scenario("a failed assessment says why, and is checked again", async (rig) => {
  await withLogbook(rig);
  await rig.report((await assessLeak(rig)).assessment, { state: "failed", error: { message: "the model is away" } });
  const page = await rig.open();
  await sees(page, "Failed assessments");
  await sees(page, "the model is away");
  await press(page, "Check again…");
  await confirm(page, "Assess again");
  assert.match((await rig.take("worker:agent")).input.prompt, /The pump is leaking/);
  await sees(page, "Nothing needs you");
});

scenario(
  "links lead from an event to its assessment, command, work and delivery, which is approved there",
  async (rig) => {
    await withLogbook(rig);
    const { event, assessment } = await assessLeak(rig);
    const tool = ({ attempt }, name, args) => rig.call("tools.call", { attempt, name, arguments: args });
    await tool(assessment, "create_task", {
      title: "Mend the pump",
      instructions: "Answer it",
      recordIds: [event.recordId],
    });
    await rig.report(assessment, { state: "settled", result: { text: "handed off" } });
    const turn = await rig.take("worker:agent");
    await tool(turn, "reply", { recordId: event.recordId, text: "A plumber is coming" });

    const page = await rig.open();
    await go(page, "Events");
    await follow(page, "The pump is leaking");
    await lit(page, "handled");
    await linked(page, "Assessment");
    await isA(page, "assessment");
    await linked(page, "Command");
    await sees(page, "handed off");
    await linked(page, "Work");
    await heading(page, "Mend the pump");
    await press(page, "Cancel…");
    await press(page, "Close");
    await linked(page, "Delivery");
    await isA(page, "delivery");
    await sees(page, "A plumber is coming");
    await rig.report(turn, { state: "settled", result: { text: "asked" } });
    await press(page, "Answer…");
    await page.getByRole("radio").first().check();
    await confirm(page, "Send the answer");
    await lit(page, "settled");
    await go(page, "Deliveries");
    await rows(page, ["On line 1: A plumber is coming"]);

    await rig.call("stand_in.work.run", {
      workId: (await rig.call("events.get", { recordId: event.recordId })).workId,
    });
    await go(page, "Work");
    await follow(page, "Mend the pump");
    await press(page, "Cancel…");
    await confirm(page, "Cancel the work");
    await lit(page, "cancelled");
  },
);
