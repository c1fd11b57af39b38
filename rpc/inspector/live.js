// Keeps a view current. The change feed only says when to load it again, so one change is read however many there are.

import { call } from "./rpc.js";

/** Not every change is a transition: a title or the reason for a wait changes without one. */
const LONGEST_WAIT_MS = 10_000;
const SHORTEST_REST_MS = 400;
const RETRY_MS = 1000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Calls `show` now and after changes, until `signal` aborts. `fail` hears each error, and the next try follows. */
export async function follow(show, fail, signal) {
  while (!signal.aborted) {
    try {
      // The place in the feed is taken first, so that nothing falls between loading and waiting.
      const { nextCursor: after } = await call("changes.list", { limit: 1 }, signal);
      const began = performance.now();
      await show();
      // A browser has six connections to a server for all its tabs, so one that is hidden must not hold any.
      if (document.hidden) return;
      // On a busy server, loading takes a quarter of the time at most.
      await sleep(Math.max(SHORTEST_REST_MS, 3 * (performance.now() - began)));
      await call("changes.list", { after, limit: 1, waitMs: LONGEST_WAIT_MS }, signal);
    } catch (error) {
      if (!signal.aborted && error.code !== "cursor_expired") fail(error);
      await sleep(RETRY_MS);
    }
  }
}
