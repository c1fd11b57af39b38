// A real server in a folder of its own, and a real browser on its page. Tests wait for conditions, never for a time.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const { QUITTANCE_BIN, CHROMIUM, PATH } = process.env;
const DEADLINE_MS = 60_000;

const { chromium } = createRequire(import.meta.url)("playwright-core");
let browser;

function launch() {
  // No name resolves, so nothing that the browser does by itself leaves this machine.
  const offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  const args = [
    ...offline,
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return chromium.launch({ executablePath: CHROMIUM, chromiumSandbox: process.getuid() !== 0, args });
}

export const closeBrowser = async () => (await browser)?.close();

/** Polls until `look` gives something. */
export async function until(look) {
  for (const began = Date.now(); Date.now() - began < DEADLINE_MS; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${look}`);
}

export class Rig {
  root = mkdtempSync(join(tmpdir(), "quittance-page-"));
  /** Under this name the `executor` example finds it too. */
  data = join(this.root, "quittance-data");
  options = { cwd: this.root, env: { PATH, HOME: this.root, QUITTANCE_DATA_DIR: this.data } };
  contexts = [];
  /** Uncaught errors, breaches of the policy and requests to anyone else. */
  faults = [];

  /** Replaces a file at a stroke. */
  write(name, text) {
    const [draft, path] = [join(this.root, "draft"), join(this.root, name)];
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, text, { mode: 0o600 });
    renameSync(draft, path);
  }

  cli = (...args) => execFileSync(QUITTANCE_BIN, args, { ...this.options, encoding: "utf8", stdio: "pipe" }).trim();

  async serve(program = QUITTANCE_BIN, args = ["serve"]) {
    this.server = spawn(program, args, { ...this.options, stdio: "ignore" });
    this.ended = once(this.server, "exit");
    this.endpoint = await until(() => {
      assert.equal(this.server.exitCode, null, "the server has ended");
      try {
        const endpoint = JSON.parse(readFileSync(join(this.data, "endpoint.json")));
        return endpoint.pid === this.server.pid && endpoint;
      } catch {
        return false;
      }
    });
  }

  async kill() {
    this.server?.kill("SIGKILL");
    await this.ended;
  }

  /** The response's text, to a request whose parameters are given as text. */
  async post(method, params) {
    const headers = { Authorization: `Bearer ${this.endpoint.token}`, "Content-Type": "application/json" };
    const body = `{"jsonrpc":"2.0","id":1,"method":"runtime.${method}","params":${params}}`;
    return (await fetch(this.endpoint.url, { method: "POST", headers, body })).text();
  }

  async call(method, params = {}) {
    const { result, error } = JSON.parse(await this.post(method, JSON.stringify(params)));
    assert.equal(error, undefined, `${method}: ${error?.message}`);
    return result;
  }

  receipt = (taskId, commandId = taskId) => this.call("tasks.commands.get", { taskId, commandId });

  /** A command that waits for a worker. */
  queue(taskId, more = {}) {
    return this.call("tasks.create", { taskId, commandId: taskId, runtime: "worker:idle", input: null, ...more });
  }

  /** Begins the next command of a runtime, as a worker would. */
  async take(runtime) {
    const [command] = (await this.call("workers.poll", { runtime, max: 1, waitMs: DEADLINE_MS })).commands;
    await this.report(command, { state: "started" });
    return command;
  }

  async report({ attempt }, report) {
    const { results } = await this.call("workers.report", { reports: [{ attempt, ...report }] });
    assert.ok(results[0].accepted, results[0].message);
  }

  /** A command that a worker has ended with `report`. */
  async worked(taskId, report, more = {}) {
    const { runtime } = await this.queue(taskId, { runtime: "worker:w", ...more });
    await this.report(await this.take(runtime), report);
  }

  ask = (taskId, question) => this.worked(taskId, { state: "awaiting_user", questions: [{ id: "q", ...question }] });

  /** A program that kills its supervisor and then ends, which leaves no record of how. */
  async lose(taskId, more = {}) {
    const command = await this.queue(taskId, {
      runtime: "process",
      input: { argv: ["sh", "-c", "kill -9 $PPID"] },
      ...more,
    });
    return until(async () => {
      const receipt = await this.receipt(taskId, command.commandId);
      return receipt.evidence?.liveness === "gone" && receipt;
    });
  }

  /** A page in a browser profile of its own. */
  async visit(url, options = {}) {
    const context = await (await (browser ??= launch())).newContext(options);
    this.contexts.push(context);
    context.setDefaultTimeout(DEADLINE_MS);
    context.on("weberror", (error) => this.faults.push(error.error().stack));
    context.on(
      "console",
      (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && this.faults.push(line.text()),
    );
    context.on("request", (request) => request.url().startsWith(this.endpoint.url) || this.faults.push(request.url()));
    const page = await context.newPage();
    await page.goto(url);
    return page;
  }

  /** Signs in as `quittance open` does. */
  async open(...flags) {
    const page = await this.visit(this.cli("open", "--print", ...flags));
    await heading(page, "Needs a person");
    return page;
  }

  async close() {
    await Promise.all(this.contexts.map((context) => context.close()));
    await this.kill();
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** Makes a file's `scenario(name, body)`, whose body gets a rig with no server yet. */
export function scenarios() {
  after(closeBrowser);
  return (name, body) =>
    test(name, async () => {
      const rig = new Rig();
      try {
        await body(rig);
      } finally {
        await rig.close();
        assert.deepEqual(rig.faults, []);
      }
    });
}

export const heading = (page, name) => page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
export const sees = (place, text) => place.getByText(text).first().waitFor();
export const press = (place, name) => place.getByRole("button", { name, exact: true }).click();
export const follow = (place, name) => place.getByRole("link", { name, exact: true }).first().click();
export const lit = (page, state) => page.locator(`.state[aria-current][aria-label="${state}"]`).waitFor();

export async function go(page, list) {
  await page.getByRole("navigation", { name: "Lists" }).getByText(list, { exact: true }).click();
  await heading(page, list);
}

/** Waits until the rows of the list begin with exactly these names. */
export async function rows(page, names) {
  const shown = () => page.locator("main [data-row] :is(td:first-child, h3)").allTextContents();
  await until(async () => JSON.stringify(await shown()) === JSON.stringify(names)).catch(() => {});
  assert.deepEqual(await shown(), names);
}

/** Confirms the open dialog, and waits for it to close. */
export async function confirm(page, name) {
  await press(page.getByRole("dialog"), name);
  await page.getByRole("dialog").waitFor({ state: "detached" });
}
