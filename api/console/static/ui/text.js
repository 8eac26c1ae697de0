// Shows text so that it reads in the order in which it is stored, with nothing hidden. What is copied is unchanged.

/** Characters that reorder their neighbours or have no shape. Joiners are left alone: emoji and Persian need them. */
const HIDDEN = String.raw`[\p{Bidi_Control}\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u00ad\u200b\u2028\u2029\u2060\ufeff]+`;
/** Words that are written from right to left would take the numbers and punctuation after them along. */
const LETTER = String.raw`[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]`;
const SPECIAL = new RegExp(String.raw`(${HIDDEN})|${LETTER}+(?:[ \u200c]${LETTER}+)*`, "gu");

/** @param {string} character */
const codePoint = (character) => `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

/**
 * @param {string} text
 * @returns {Node[]}
 */
export function textNodes(text) {
  const nodes = [];
  let from = 0;
  for (const { 0: run, 1: hidden, index } of text.matchAll(SPECIAL)) {
    const isolated = document.createElement("bdi");
    isolated.append(run);
    if (hidden) isolated.dataset.codes = Array.from(run, codePoint).join(" ");
    nodes.push(new Text(text.slice(from, index)), isolated);
    from = index + run.length;
  }
  return [...nodes, new Text(text.slice(from))];
}
