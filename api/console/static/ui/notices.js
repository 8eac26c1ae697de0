// Messages in the page's corner. They outlive the view that caused them.

import { h } from "./dom.js";
import { button } from "./parts.js";

const TOAST_MS = 8000;

export const notices = h("div.notices", { "aria-live": "polite" });

/**
 * Says that something went as asked.
 * @param {string} text
 */
export function toast(text) {
  const element = h("div.toast", text);
  notices.querySelector(".toast")?.remove();
  notices.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * Says that something did not, and stays until it is answered.
 * @param {string} text
 * @param {() => void} showMore
 */
export function notice(text, showMore) {
  const dismiss = () => element.remove();
  const show = () => {
    dismiss();
    showMore();
  };
  /** @type {HTMLElement} */
  const element = h("div.notice", { role: "alert" }, h("p", text), h("div.actions", button("Show", show, ".small"), button("Dismiss", dismiss, ".small")));
  notices.append(element);
}
