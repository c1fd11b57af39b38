// Finding things, and what the page must bear.

import assert from "node:assert/strict";
import { dirname, join } from "node:path";

import { confirm, follow, go, heading, lit, press, rows, scenarios, sees, until } from "./rig.js";

const scenario = scenarios();
const jobs = (newest, oldest) => Array.from({ length: newest - oldest + 1 }, (_, index) => `job-${newest - index}`);

scenario("a long list is paged, searched a stretch at a time and filtered, and is never loaded whole", async (rig) => {
  await rig.serve();
  await rig.queue("needle", { commandId: "oldest", runtime: "worker:rare", labels: { team: "a=b" } });
  for (let first = 0; first < 2100; first += 100)
    await Promise.all(jobs(first + 99, first).map((id) => rig.queue(`old-${id}`)));
  for (const id of jobs(60, 1).reverse()) await rig.queue(id);
  const page = await rig.open();
  const limits = [];
  page.on(
    "request",
    (request) => request.postData()?.includes("commands.list") && limits.push(request.postDataJSON().params),
  );
  await go(page, "Commands");
  await rows(page, jobs(60, 11));
  assert.ok(limits.length > 0 && limits.every(({ limit, cursor }) => limit === 50 && !cursor));
  await follow(page, "Older →");
  await sees(page, /^job-10$/);
  await follow(page, "← Newest");
  await rows(page, jobs(60, 11));

  await page.getByRole("searchbox").fill("OLDEST");
  await sees(page, "Searched 2,000, and there are older ones");
  await follow(page, "Search older →");
  await rows(page, ["needle / oldest"]);
  await page.getByRole("searchbox").fill("needle");
  await until(() => !page.url().includes("cursor"));
  await sees(page, "Searched 2,000");
  await rows(page, ["needle / oldest"]);

  await page.getByRole("searchbox").fill("");
  await page.getByText("More filters").click();
  for (const [field, value, names] of [
    ["Runtime", "worker:rare", ["needle / oldest"]],
    ["Label", "team=a=b", ["needle / oldest"]],
    ["Task", "job-7", ["job-7"]],
    ["Until", "2001-01-01T00:00", []],
    ["Since", "2999-01-01T00:00", []],
  ]) {
    await page.getByLabel(field, { exact: true }).fill(value);
    await rows(page, names);
    assert.equal(await page.locator(".callout").count(), 0);
    await page.getByLabel(field, { exact: true }).fill("");
    await rows(page, jobs(60, 11));
  }
  await page.getByLabel("State").selectOption("cancelled");
  await sees(page, "Nothing matches");
  await rig.call("tasks.commands.cancel", { taskId: "job-3", commandId: "job-3" });
  await rows(page, ["job-3"]);
});

scenario("a change comes by the feed, and leaves the focus and what is typed alone", async (rig) => {
  await rig.serve();
  await rig.queue("job-1");
  const page = await rig.open();
  await go(page, "Tasks");
  await page.getByRole("searchbox").fill("job");
  await until(() => page.url().includes("q=job"));
  await page.waitForRequest((request) => request.postData()?.includes("waitMs"));
  const woken = page.waitForResponse(async (response) => (await response.text().catch(() => "")).includes('"cause"'));
  await rig.queue("job-2");
  await rows(page, jobs(2, 1));
  await woken;
  await page.keyboard.type("-1");
  await rows(page, ["job-1"]);
});

scenario("users' text stays text wherever it is shown", async (rig) => {
  const text = `<img src=x onerror="document.title='broken'"><b>&amp;/?#%zz\u202e\u001b[2J`;
  const shown = text.replace("\u202e\u001b", "\\u{202e}\\u{1b}");
  await rig.serve();
  const questions = [{ id: text, prompt: text, options: [text] }];
  await rig.worked(text, { state: "awaiting_user", questions }, { title: text, labels: { [text]: text } });
  await rig.worked("failed", { state: "failed", error: { code: text, message: text }, result: { constructor: text } });
  await rig.queue("__proto__", { commandId: "x".repeat(256), title: "y".repeat(4096) });
  const page = await rig.open();
  await page.setViewportSize({ width: 360, height: 740 });
  const isInert = async (place = page.locator("main")) => {
    await sees(place, shown);
    assert.equal(await page.locator("b, img[src=x]").count(), 0);
    assert.doesNotMatch(await page.locator("body").textContent(), /\u202e/);
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      "the page scrolls sideways",
    );
  };
  await isInert();
  await press(page, "Answer…");
  await isInert(page.getByRole("dialog"));
  await press(page, "Close");
  for (const [list, name] of [
    ["Tasks", shown],
    ["Commands", shown],
    ["Machines", "failed"],
  ]) {
    await go(page, list);
    await isInert();
    await follow(page, name);
    await heading(page, name);
    await isInert();
  }
  await go(page, "Tasks");
  await page.getByRole("searchbox").fill(text);
  await rows(page, [shown]);
  for (const address of ["constructor", "machine/__proto__/1", "command/%zz", "task/missing"]) {
    await go(page, "Tasks");
    await page.goto(`${rig.endpoint.url}/#/${address}`);
    await follow(page, "See what needs a person");
  }
  const markup = () => (document.body.innerHTML = "<b>markup</b>");
  await assert.rejects(page.evaluate(markup), /TrustedHTML/);
  await until(() => rig.faults.length);
  assert.match(rig.faults.pop(), /TrustedHTML/);
});

scenario("a question is found and answered by keyboard alone", async (rig) => {
  await rig.serve();
  await rig.ask("first", { prompt: "Deploy?", options: ["yes", "no"] });
  await rig.queue("second");
  const page = await rig.open();
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await type("?");
  await sees(page.getByRole("dialog"), "Next row");
  await type("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await type("g", "c");
  await rows(page, ["second", "first"]);
  await type("/", ..."st", "Escape");
  await rows(page, ["first"]);
  await type("j", "Enter");
  await lit(page, "awaiting_user");
  await page.locator(".state[aria-label=queued]").focus();
  await sees(page.locator("figcaption"), "→ dispatching");

  await type("g", "a");
  await heading(page, "Needs a person");
  await type("j", "Tab", "Enter");
  await page.getByRole("dialog").waitFor();
  await type("Shift+Tab", "Space", "Enter");
  await sees(page, "Nothing needs you");
  assert.ok(["yes", "no"].includes((await rig.take("worker:w")).answer.value));
});

scenario("an embedder's own kind is listed, drawn and followed, with no code for it in the page", async (rig) => {
  await rig.serve(join(dirname(process.env.QUITTANCE_BIN), "examples/executor"), ["v2", "true", "true"]);
  const page = await rig.open();
  await sees(page, "Deploy v2?");
  await go(page, "Machines");
  await page.getByLabel("Kind").selectOption("release");
  await rows(page, ["v2"]);
  await follow(page, "v2");
  await lit(page, "awaiting_approval");
  const release = page.url();
  await go(page, "Needs a person");
  await press(page, "Answer…");
  await page.getByLabel("yes").check();
  await confirm(page, "Send the answer");
  await page.goto(release);
  await lit(page, "deployed");
  const states = ["building", "awaiting_approval", "deploying", "deployed"];
  assert.deepEqual(await page.locator(".state text").allTextContents(), states);
  assert.deepEqual([...new Set(await page.locator(".time-line strong").allTextContents())], states.reverse());
});

scenario("the colours follow the system's", async (rig) => {
  await rig.serve();
  const page = await rig.open();
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const ground = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(ground.match(/\d+/)[0] > 128, colorScheme === "light");
  }
});
