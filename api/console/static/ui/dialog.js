// Dialogs. One may be closed while its call is under way, and what goes wrong then is still told.

/** @import { Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
/** @import { Action } from "./form.js" */
import { codeOf } from "../session.js";
import { h, patch } from "./dom.js";
import { actionForm } from "./form.js";
import { notice } from "./notices.js";
import { button } from "./parts.js";

export class Dialog {
  #heading;
  #element;
  #body = h("div.slot");

  /** @param {string} title */
  constructor(title) {
    this.#heading = h("h2", title);
    this.#element = h("dialog", { "aria-label": title }, h("div.stack", this.#heading, this.#body));
    this.#element.onclose = () => this.#element.remove();
    this.#open();
  }

  get isOpen() {
    return this.#element.open && this.#element.isConnected;
  }

  close = () => this.#element.close();

  /** For when the title's question has been answered. */
  dropQuestionMark() {
    patch(this.#heading, this.#heading.textContent?.replace(/\?$/, ""));
  }

  /**
   * @param {Child} content
   * @param {string} [focus] a selector; by default the first button, since Enter alone must destroy nothing
   */
  show(content, focus) {
    this.#body.replaceChildren(h("div.slot", content));
    this.focus(focus);
  }

  focus(selector = ".actions button") {
    /** @type {HTMLElement | null} */ (this.#element.querySelector(selector))?.focus({ preventScroll: true });
  }

  /**
   * If the dialog has been closed, leaves a notice from which it can be opened again.
   * @param {string} news
   */
  tellIfClosed(news) {
    if (!this.isOpen) notice(`${this.#heading.textContent}: ${news}`, () => this.#open());
  }

  #open() {
    document.body.append(this.#element);
    this.#element.showModal();
  }
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * A form in a dialog, which closes once the action has succeeded.
 * @param {Session} session
 * @param {string} title
 * @param {string} consequence
 * @param {Action} action
 */
export function askToAct(session, title, consequence, action) {
  const dialog = new Dialog(title);
  /** @type {Action["act"]} */
  async function act(values) {
    try {
      await action.act(values);
      dialog.close();
    } catch (error) {
      const verdict = codeOf(error) === "outcome_unknown" ? "no answer came, so it may or may not have been done." : "it failed.";
      if (!session.closed.aborted) dialog.tellIfClosed(verdict);
      throw error;
    }
  }
  dialog.show([h("p.muted", consequence), actionForm(session, { ...action, act }, button("Cancel", dialog.close))], "input:not([readonly]), textarea, .primary");
}
