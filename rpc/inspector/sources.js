// A source is `{providerId, profile, kind, id}` in the methods of connections, and one name in a machine's subject.

import { findIn } from "./rpc.js";

export const sourceName = ({ providerId, profile, kind, id }) =>
  [providerId, profile, kind, id].filter(Boolean).join("/");

/** `undefined` once it is no longer collected. */
export const statusOf = (name) => findIn("connections.status", {}, ({ source }) => sourceName(source) === name);
