// What the nodes' edit dialogs share. The editor loads it once for each node type.
/* global window */
"use strict";

Object.assign(window, {
  busqEditor: (() => {
    const MAX_SUBJECT_CHARS = 200;
    const MAX_SEGMENTS = 16;
    const ENVIRONMENT_VARIABLE = /^\$\{[^}]+\}$/;

    /** @param {string} text @param {boolean} wildcards @returns {true | string} */
    function checkAddress(text, wildcards) {
      const segments = text.split(".");
      if (text.length > MAX_SUBJECT_CHARS || segments.length > MAX_SEGMENTS) {
        return `use at most ${MAX_SUBJECT_CHARS} characters and ${MAX_SEGMENTS} segments`;
      }
      for (const [at, segment] of segments.entries()) {
        if (segment === "") return "a segment may not be empty";
        if (segment === "*" || segment === ">") {
          if (!wildcards) return "only receivers may use wildcards";
          if (segment === ">" && at < segments.length - 1) return "'>' may only be the last segment";
        } else if (!/^[\w-]+$/.test(segment)) {
          return "a segment may only contain letters, digits, '_' and '-'";
        }
      }
      return true;
    }

    /** @param {(text: string) => true | string} check @param {boolean} optional */
    function field(check, optional) {
      // The editor takes a string for a complaint only from a validator with two parameters.
      return (/** @type {unknown} */ value, /** @type {unknown} */ _options) => {
        const text = String(value ?? "").trim();
        if (text === "") return optional || "this field is required";
        return ENVIRONMENT_VARIABLE.test(text) || check(text);
      };
    }

    /** @param {string} text */
    function checkDuration(text) {
      return /^(0|(\d+(\.\d+)?(ms|s|m|h|d))+)$/.test(text) || "give a duration with its unit, such as 30s, 10m or 7d";
    }

    return {
      look: { category: "busq", color: "#9fd3c7" },
      subject: field((text) => checkAddress(text, false), true),
      pattern: field((text) => checkAddress(text, true), false),
      duration: field(checkDuration, true),
      wholeNumber: field((text) => /^\d+$/.test(text) || "give a whole number", true),
      expiry: field((text) => text === "never" || checkDuration(text), true),
      /** @param {number} least @param {number} most */
      between: (least, most) =>
        field((text) => (/^\d+$/.test(text) && +text >= least && +text <= most) || `give a whole number from ${least} to ${most}`, false),
      /** @this {{name?: string}} */
      labelStyle() {
        return this.name ? "node_label_italic" : "";
      },
    };
  })(),
});
