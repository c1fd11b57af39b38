// Who is signed in. The browser keeps only the pass that a code or a token was exchanged for.

const STORED = "quittance";
let session = JSON.parse(localStorage.getItem(STORED));

export const pass = () => session?.pass;
export const ownUser = () => session.user;
export const isDevice = () => session.role === "device";
export const mayAct = () => session.role !== "reader";

export function begin({ pass, caller, userId }) {
  session = { pass, role: caller.role, user: JSON.stringify(userId) };
  localStorage.setItem(STORED, JSON.stringify(session));
}

export function end() {
  // Another tab may have signed in since.
  if (localStorage.getItem(STORED) === JSON.stringify(session)) localStorage.removeItem(STORED);
  session = null;
}
