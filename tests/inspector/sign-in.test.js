// Who gets in, as whom, and for how long.

import assert from "node:assert/strict";

import { confirm, follow, go, heading, lit, press, rows, scenarios, sees } from "./rig.js";

const scenario = scenarios();

scenario("a link works once and leaves no code behind, and signing out leaves nothing", async (rig) => {
  await rig.serve();
  const link = rig.cli("open", "--print");
  const page = await rig.visit(link);
  await heading(page, "Needs a person");
  assert.equal(page.url(), `${rig.endpoint.url}/#/`);
  await sees(await rig.visit(link), "That link has been used");
  await page.reload();
  await press(page, "Sign out");
  await heading(page, "Sign in to Quittance");
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length + document.cookie.length), 0);
});

scenario("a read-only token sees its user's records with no actions, until it is revoked", async (rig) => {
  await rig.serve();
  await rig.worked("theirs", { state: "awaiting_user", questions: [{ id: "q", prompt: "Go on?" }] }, { userId: 7 });
  await rig.ask("not theirs", { prompt: "Go on?" });
  const { token, id } = await rig.call("tokens.create", { caller: { role: "reader", userId: 7 } });
  const page = await rig.visit(`${rig.endpoint.url}/#/attention?user=0`);
  for (const wrong of ["wrong", "ключ"]) {
    await page.getByLabel("paste a token").fill(wrong);
    await press(page, "Sign in");
    await sees(page, "not a valid token");
  }
  await page.getByLabel("paste a token").fill(` ${token} `);
  await press(page, "Sign in");
  await rows(page, ["theirs"]);
  await sees(page, "User 7, read-only");
  assert.equal(await page.locator("main button").count(), 0);
  await follow(page, "theirs");
  await lit(page, "awaiting_user");
  assert.equal(await page.locator("main button").count(), 0);
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(token));
  await rig.call("tokens.revoke", { id });
  await sees(page, "expired or was revoked");
});

scenario("the device owner switches between users, whose numbers are never rounded", async (rig) => {
  const user = "18446744073709551615";
  await rig.serve();
  await rig.queue("mine");
  await rig.post(
    "tasks.create",
    `{"userId": ${user}, "taskId": "theirs", "commandId": "theirs", "runtime": "worker:w", "input": 1}`,
  );
  const page = await rig.open();
  await go(page, "Commands");
  await rows(page, ["mine"]);
  await page.getByLabel("User").fill(user);
  await press(page, "Switch");
  await rows(page, ["theirs"]);
  await follow(page, "theirs");
  await press(page, "Cancel…");
  await confirm(page, "Cancel the command");
  await lit(page, "cancelled");

  const theirs = await rig.open("--user", user);
  await go(theirs, "Tasks");
  await rows(theirs, ["theirs"]);
});

scenario(
  "the page says when the server is gone, and goes on when it is back, with the dialog that was open",
  async (rig) => {
    await rig.serve();
    await rig.ask("before", { prompt: "Go on?" });
    const page = await rig.open();
    await press(page, "Answer…");
    await page.getByLabel("Your answer").fill("yes");
    await rig.kill();
    await sees(page, "this may be out of date");
    await press(page, "Send the answer");
    await sees(page, "safe to repeat");
    await rig.serve();
    await rig.ask("after", { prompt: "And now?" });
    await confirm(page, "Send the answer");
    await rows(page, ["after"]);
    assert.equal(await page.locator("#connection").textContent(), "");
    assert.equal((await rig.take("worker:w")).answer.value, "yes");
  },
);
