// What a person can do from the page. Each deed is checked at the server.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";

import { confirm, follow, go, lit, press, rows, scenarios, sees, until } from "./rig.js";

const scenario = scenarios();

scenario("an unknown outcome is found, explained and abandoned, after a choice about what it holds", async (rig) => {
  await rig.serve();
  const page = await rig.open();
  await sees(page, "Nothing needs you");
  const { commandFingerprint, evidence, native } = await rig.lose("deploy");
  const held = ["a", "b", "c", "d", "e", "f", "announce"];
  for (const commandId of held) await rig.queue("deploy", { commandId });
  await rows(page, ["deploy"]);
  assert.match(await page.title(), /^\(1\) Needs a person/);

  await go(page, "Commands");
  await follow(page, "deploy / announce");
  await sees(page, "Check what it did");
  await follow(page.locator(".chain"), "deploy");
  await lit(page, "recovery_required");
  await press(page, "Abandon…");
  const dialog = page.getByRole("dialog");
  for (const fact of [commandFingerprint, evidence.reason, "announce, f, e, d, c and more"]) await sees(dialog, fact);
  await sees(dialog, "kill -9 $PPID");
  assert.equal(await dialog.locator("dt:text-is('Attempt') + dd").textContent(), String(native.generation));
  await press(dialog, "Abandon");
  assert.equal(await dialog.locator("input:invalid").count(), 2);
  assert.equal((await rig.receipt("deploy")).state, "recovery_required");

  await dialog.getByLabel("Cancel what is held").check();
  await dialog.getByLabel("What you found").fill("nothing was deployed");
  await confirm(page, "Abandon");
  await lit(page, "abandoned");
  assert.equal((await rig.receipt("deploy")).ownerResolution.note, "nothing was deployed");
  for (const id of held) assert.equal((await rig.receipt("deploy", id)).state, "cancelled");
});

scenario("what is held can be let run, and nothing is cancelled that the dialog did not show", async (rig) => {
  await rig.serve();
  await rig.lose("deploy");
  await rig.queue("deploy", { commandId: "shown" });
  const page = await rig.open();
  await press(page, "Abandon…");
  await page.getByLabel("Cancel what is held").check();
  await rig.queue("deploy", { commandId: "late" });
  await press(page, "Abandon");
  await sees(page, "More has been queued");
  await page.getByLabel("Let what is held run").check();
  await confirm(page, "Abandon");
  await sees(page, "Nothing needs you");
  assert.equal((await rig.receipt("deploy", "shown")).waitingOn, "worker");
});

scenario(
  "an outcome that turns up while the dialog is open is not abandoned, and costs nothing behind it",
  async (rig) => {
    rig.write("quittance-data/quittance.toml", 'worker_lease = "2s"');
    await rig.serve();
    await rig.queue("charge", { runtime: "worker:w" });
    const silent = await rig.take("worker:w");
    await rig.queue("charge", { commandId: "ship" });
    const page = await rig.open();
    await press(page, "Abandon…");
    await sees(page, "It may still be running");
    await page.getByLabel("Cancel what is held").check();
    await rig.report(silent, { state: "settled", result: "paid" });
    await press(page, "Abandon");
    await sees(page, "has changed since this was opened");
    assert.deepEqual(
      [(await rig.receipt("charge")).state, (await rig.receipt("charge", "ship")).state],
      ["settled", "queued"],
    );
  },
);

scenario("a command that a restore made unknown is released", async (rig) => {
  await rig.serve();
  await rig.queue("report");
  rig.cli("backup", "copy");
  await rig.kill();
  const key = join(rig.data, "key");
  rig.data = rig.options.env.QUITTANCE_DATA_DIR = join(rig.root, "restored");
  rig.write("restored/quittance.toml", `key_file = ${JSON.stringify(key)}`);
  rig.cli("restore", "copy");
  await rig.serve();
  const page = await rig.open();
  await follow(page, "report");
  await press(page, "Release…");
  await sees(page.getByRole("dialog"), "not yet begun");
  await confirm(page, "It has not run: release it");
  await lit(page, "queued");
});

scenario("questions are answered by a choice, by text and by JSON whose numbers stay exact", async (rig) => {
  await rig.serve();
  const page = await rig.open();
  const answered = async () => {
    await confirm(page, "Send the answer");
    await sees(page, "Nothing needs you");
    return rig.post("workers.poll", '{"runtime": "worker:w", "waitMs": 60000}');
  };
  await rig.ask("choice", { prompt: "Deploy?", options: ["yes", "no"] });
  await press(page, "Answer…");
  await page.getByLabel("no", { exact: true }).check();
  assert.match(await answered(), /"value":"no"/);

  await rig.ask("text", { prompt: "Why?" });
  await press(page, "Answer…");
  await page.getByLabel("Your answer").fill("42");
  assert.match(await answered(), /"value":"42"/);

  await rig.ask("json", { prompt: "Which account?", schema: { type: "object", required: ["account"] } });
  await press(page, "Answer…");
  for (const [wrong, complaint] of [
    ["{", /JSON/],
    ["{}", /account/],
  ]) {
    await page.getByLabel("Your answer").fill(wrong);
    await press(page, "Send the answer");
    await sees(page.getByRole("dialog").getByRole("alert"), complaint);
  }
  await page.getByLabel("Your answer").fill('{"account": 18446744073709551615, "rate": 1.0}');
  assert.match(await answered(), /"value":\{"account":18446744073709551615,"rate":1\.0\}/);
});

scenario("a running program is cancelled, and a question is withdrawn", async (rig) => {
  await rig.serve();
  // It also ends with its folder, so that a failure leaves nothing running.
  rig.write("hold", "");
  await rig.queue("slow", {
    runtime: "process",
    input: { argv: ["sh", "-c", "while [ -e hold ]; do sleep 0.1; done"] },
  });
  await rig.ask("asker", { prompt: "Go on?" });
  const page = await rig.open();
  await press(page, "Cancel…");
  await confirm(page, "Cancel the command");
  await sees(page, "Nothing needs you");
  assert.deepEqual((await rig.call("questions.list")).items, []);

  await go(page, "Commands");
  await follow(page, "slow");
  await lit(page, "started");
  await press(page, "Cancel…");
  await confirm(page, "Cancel the command");
  await lit(page, "cancelled");
  rmSync(join(rig.root, "hold"));
});

scenario("a schedule is paused from its list and resumed from its page, which leads to its runs", async (rig) => {
  await rig.serve();
  const command = { runtime: "process", input: { argv: ["echo", "backed up"] } };
  const automation = { id: "backup", schedule: { type: "one_time", executeAt: "2999-01-01T00:00:00Z" }, command };
  await rig.call("automations.create", { automation });
  await rig.call("automations.run_now", { automationId: "backup", requestId: "now" });
  const isEnabled = async () => (await rig.call("automations.get", { automationId: "backup" })).automation.enabled;
  const page = await rig.open();
  await go(page, "Schedules");
  await press(page, "Pause…");
  await confirm(page, "Pause the schedule");
  assert.equal(await isEnabled(), false);
  await follow(page, "backup");
  await lit(page, "paused");
  await press(page, "Resume…");
  await confirm(page, "Resume the schedule");
  await lit(page, "active");
  assert.equal(await isEnabled(), true);

  await page.locator("[data-row] a").click();
  await page.locator("dt:text-is('Command') + dd a").first().click();
  await sees(page, "backed up");
});

scenario("a stalled workflow is resumed, shows its steps, and is cancelled", async (rig) => {
  await rig.serve();
  await rig.call("workflows.start", { workflowId: "order-17", runtime: "worker:flow", input: null });
  const advance = async (more) => {
    const pass = await rig.take("worker:flow");
    await rig.call("workflows.advance", { attempt: pass.attempt, round: 0, ...more });
    await rig.report(pass, { state: "settled" });
  };
  await advance({ end: { stalled: { message: "the body has changed" } } });
  const page = await rig.open();
  await sees(page, "The body has changed");
  await press(page, "Resume…");
  await confirm(page, "Resume the workflow");
  await sees(page, "Nothing needs you");
  await advance({ operations: [{ name: "charge", action: { step: { runtime: "worker:idle", input: 1 } } }] });

  await go(page, "Workflows");
  await follow(page, "order-17");
  await rows(page, ["charge"]);
  await press(page, "Cancel…");
  await confirm(page, "Cancel the workflow");
  await until(async () => (await rig.call("workflows.get", { workflowId: "order-17" })).state === "cancelled");
  await lit(page, "cancelled");
});

scenario(
  "an old step's unknown outcome is not hidden by many questions, and says what abandoning sets off",
  async (rig) => {
    await rig.serve();
    await rig.call("workflows.start", { workflowId: "order", runtime: "worker:flow", input: null });
    const { attempt } = await rig.take("worker:flow");
    const step = { runtime: "process", input: { argv: ["sh", "-c", "kill -9 $PPID"] } };
    await rig.call("workflows.advance", { attempt, round: 0, operations: [{ name: "ship", action: { step } }] });
    await rig.report({ attempt }, { state: "settled" });
    await until(async () => (await rig.call("attention.list")).items.length);
    for (let number = 0; number < 51; number++) await rig.ask(`ask-${number}`, { prompt: "Go on?" });
    const page = await rig.open();
    await sees(page, "(50, and more)");
    await press(page, "Abandon…");
    await sees(page.getByRole("dialog"), "undoes its earlier steps");
  },
);
