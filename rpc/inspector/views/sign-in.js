// The page for someone who is not signed in.

import { h, render } from "../dom.js";
import { callout, sentence } from "../parts.js";
import { signIn } from "../rpc.js";

export function signInView(reason, onSignedIn) {
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    const token = event.currentTarget.elements.token.value.trim();
    const invalid = "That is not a valid token.";
    if (!/^[\w-]+$/.test(token)) return render(problem, invalid);
    await signIn(token).then(onSignedIn, (error) =>
      render(problem, error.code === "signed_out" ? invalid : sentence(error.message)),
    );
  }

  const field = h("input", { name: "token", type: "password", required: true, autocomplete: "off", autofocus: true });
  const content = h(
    "div.sign-in",
    h("h1", "Sign in to Quittance"),
    reason && callout("warn", reason),
    h("p", "On the server's machine, run"),
    h("pre", "quittance open"),
    h(
      "form",
      { onsubmit },
      h("label.field", "Or paste a token. The browser does not keep it.", field),
      problem,
      h("button.primary", "Sign in"),
    ),
  );
  return { title: "Sign in", content };
}
