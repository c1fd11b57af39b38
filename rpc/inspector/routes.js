// Addresses. All that says what is shown is in the fragment, so any view can be bookmarked or sent to someone.

import { isDevice, ownUser } from "./session.js";

export const USER_PATTERN = "0|[1-9][0-9]{0,19}";

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function current() {
  const [path, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  const { user, ...query } = Object.fromEntries(new URLSearchParams(rest.join("?")));
  const isSelected = isDevice() && new RegExp(`^(${USER_PATTERN})$`).test(user);
  return { path: (path || "attention").split("/").map(decode), query, user: isSelected ? user : ownUser() };
}

export function href(path, query = {}, user = current().user) {
  const fields = Object.entries({ ...query, user: user !== ownUser() && user }).filter(([, value]) => value);
  return `#/${path.map(encodeURIComponent).join("/")}${fields.length ? "?" : ""}${new URLSearchParams(fields)}`;
}

export const toMachine = (kind, id) => href(["machine", kind, id]);
export const toCommand = ({ taskId, commandId }) => href(["command", taskId, commandId]);
export const toTask = (taskId) => href(["task", taskId]);
export const toWorkflow = (workflowId) => href(["workflow", workflowId]);
/** A stand-in's record has an id such as `event:42`. */
export const toRecord = (id) => href(["machine", ...id.split(":")]);

/** Loads what is shown again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Changes the filters, without a step in the browser's history. */
export function refine(query) {
  history.replaceState(null, "", href(current().path, query));
  refresh();
}
