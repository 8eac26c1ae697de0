import { codeOf } from "../session.js";
import { h, patch } from "../ui/dom.js";
import { brand, problem } from "../ui/parts.js";

/**
 * @param {(token: string) => Promise<void>} signIn
 * @param {unknown} failure
 */
export function signInView(signIn, failure) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const outcome = h("div.outcome", failure ? problem(failure) : []);
  const submit = h("button.primary", "Sign in");
  const form = h(
    "form.card.stack",
    h("h1", "Sign in"),
    h("div.field", h("label", h("span", "Token"), input), h("small", "It is kept in this tab only. What you see depends on its role.")),
    submit,
    outcome,
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    try {
      await signIn(input.value.trim());
    } catch (error) {
      const refused = new Error("That token is not valid here. It may be mistyped, expired or revoked.");
      patch(outcome, problem(codeOf(error) === "unauthorized" ? refused : error));
      submit.ariaDisabled = null;
    }
  };
  const help = h("p.muted", "A lone node keeps its admin token in the file ", h("code", "admin-token"), " in its data folder. A cluster's is ", h("code", "BUSQ_ADMIN_TOKEN"), ".");
  return h("main.sign-in", brand(), form, help);
}
