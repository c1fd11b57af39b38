// Prints how long the inspector takes in a new browser profile, given a sign-in link. The benchmark `lists` runs it.

import { closeBrowser, go, heading, Rig } from "./rig.js";

async function time(what, step) {
  const began = performance.now();
  await step();
  console.log(`| the inspector: ${what} | | | ${(performance.now() - began).toFixed(0)} ms |`);
}

const rig = Object.assign(new Rig(), { endpoint: { url: new URL(process.argv[2]).origin } });
const page = await rig.visit("about:blank");
await time("from its link to its first page", async () => {
  await page.goto(process.argv[2]);
  await heading(page, "Needs a person");
});
const firstRow = page.locator("main [data-row] a").first();
await time("on to the commands", () => go(page, "Commands").then(() => firstRow.waitFor()));
await time("on to one of them", () => firstRow.click().then(() => page.locator(".time-line").first().waitFor()));
await rig.close();
await closeBrowser();
