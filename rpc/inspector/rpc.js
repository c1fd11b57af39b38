// JSON-RPC over HTTP, for the user that the address selects.

import { current } from "./routes.js";
import * as session from "./session.js";

/** The server's own `code`, or `unreachable` or `signed_out`. */
export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** A number that JavaScript would round, or write otherwise, stays as it came. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );

async function post(path, secret, body, signal) {
  const headers = new Headers({ Authorization: `Bearer ${secret}`, "Content-Type": "application/json" });
  try {
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal });
    if (response.status !== 401) return parseJson(await response.text());
  } catch {
    throw new Refusal("unreachable", "The server cannot be reached.");
  }
  throw new Refusal("signed_out", "The sign-in has expired or was revoked.");
}

function checked(reply) {
  if (reply.error) throw new Refusal(reply.error.data?.code, reply.error.message);
  return reply;
}

function request(method, params, id) {
  return {
    jsonrpc: "2.0",
    id,
    method: `runtime.${method}`,
    params: { ...params, userId: JSON.rawJSON(current().user) },
  };
}

export async function signIn(secret) {
  session.begin(checked(await post("sign-in", secret, {})));
}

export async function call(method, params = {}, signal = undefined) {
  return checked(await post(".", session.pass(), request(method, params, 1), signal)).result;
}

/** One call for each of `list`, in one request. Those that are refused give `undefined`. */
export async function callEach(method, list) {
  if (!list.length) return [];
  const batch = list.map((params, id) => request(method, params, id));
  const results = new Map(checked(await post(".", session.pass(), batch)).map(({ id, result }) => [id, result]));
  return list.map((_, id) => results.get(id));
}

/** Like `call`, but gives `undefined` for what does not exist. */
export function lookUp(method, params) {
  return call(method, params).catch((error) => {
    if (!["not_found", "too_large", "bad_request"].includes(error.code)) throw error;
  });
}

/** A list's items, fetched only as far as they are read. */
export async function* itemsOf(method, params = {}) {
  let cursor;
  do {
    const page = await call(method, { ...params, cursor });
    yield* page.items;
    cursor = page.nextCursor;
  } while (cursor);
}

export async function findIn(method, params, isWanted) {
  for await (const item of itemsOf(method, params)) if (isWanted(item)) return item;
}
