// The views' URLs. They live in the fragment, so the server needs to know none of them.

import { path } from "./session.js";

/**
 * @param {string} place
 * @param {Record<string, string | undefined>} options
 */
function link(place, options = {}) {
  // An empty reason is a filter too: for the dead that were given none.
  const search = new URLSearchParams(Object.entries(options).flatMap(([name, value]) => (value || (name === "reason" && value === "") ? [[name, value]] : [])));
  return `#${place}?${search}`.replace(/\?$/, "");
}

export const links = {
  queues: (/** @type {{pattern?: string, after?: string}} */ options = {}) => link("/queues", options),
  queue: (/** @type {string} */ subject, /** @type {{state?: string, entity?: string, reason?: string, after?: string}} */ options = {}) =>
    link(path`/queues/${subject}`, options),
  message: (/** @type {string} */ id, /** @type {{after?: string}} */ options = {}) => link(path`/messages/${id}`, options),
  entity: (/** @type {{entity?: string, pattern?: string, after?: string}} */ options) => link("/messages", options),
  dead: (/** @type {{pattern?: string, after?: string}} */ options = {}) => link("/dead", options),
  schedules: (/** @type {{name?: string, after?: string}} */ options = {}) => link("/schedules", options),
  bindings: (/** @type {{pattern?: string, after?: string}} */ options = {}) => link("/bindings", options),
  projects: (/** @type {{after?: string}} */ options = {}) => link("/projects", options),
  bus: (/** @type {{pattern: string, retained?: string}} */ options) => link("/bus", options),
  admin: (/** @type {{tab?: string, name?: string, projects?: string, after?: string}} */ options = {}) => link("/admin", options),
};

export function currentPlace() {
  const [, section = "", name = "", search = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { section, name: new URLSearchParams(`name=${name}`).get("name") ?? "", options: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} target */
const keyOf = (target) => `busq-last-visit:${location.search}${target.split("?")[0]}`;

export const rememberPlace = () => sessionStorage.setItem(keyOf(location.hash), location.hash);

/**
 * A view as it was last left, with its filter and its page.
 * @param {string} target
 */
export const backTo = (target) => sessionStorage.getItem(keyOf(target)) ?? target;

/**
 * This same view in the console of another node. The token does not go along: the user signs in there.
 * @param {string} url what the node advertises
 */
export const onNode = (url) => (/^https?:\/\//i.test(url) ? `${url}/${location.search}${location.hash}` : undefined);

/**
 * A view of another project. Following it loads the page again.
 * @param {string} project
 * @param {string} target
 */
export const inProject = (project, target) => `?${new URLSearchParams({ project })}${target}`;

/** @param {string} target */
export function go(target) {
  if (location.hash === target) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}
