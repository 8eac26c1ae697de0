// A message on its way in, as a push, a batch, an import and a schedule take it.

/** @import * as api from "./busq.js" */
/** @import * as wire from "./wire.js" */
import { bytesOf, isBlob, toBase64 } from "./bytes.js";
import { currentHops } from "./hops.js";
import { encode, encodeFields, raw } from "./json.js";
import { copyMeta } from "./meta.js";
import { checkEntity, checkOptions, duration, time } from "./options.js";
import { encodeProgress } from "./progress.js";
import { checkSubject } from "./subject.js";

export const DRAFT_OPTIONS = "expiryMs delayMs at entity ifWaiting priority maxAttempts retryDelayMs maxRunMs children parent meta hops";
export const IMPORT_OPTIONS = `${DRAFT_OPTIONS} dead beenDead retrying reason origin expiresAt progress`;

/**
 * @typedef {object} Sealed
 * @property {string} subject
 * @property {string | Uint8Array<ArrayBuffer>} body the payload's JSON, or its bytes
 * @property {api.Meta} [meta]
 * @property {string} [progress] as JSON, only in an import
 * @property {Record<string, string | number | boolean | undefined>} options under the API's names
 */

/**
 * Checks a draft, and copies it before the caller can change it: only a Blob, which cannot change, is read later.
 * @param {api.ImportDraft} draft
 * @param {string} known its options
 * @returns {Promise<Sealed>}
 */
export async function seal(draft, known = DRAFT_OPTIONS) {
  checkOptions(draft, `subject payload ${known}`);
  const { payload, hops = currentHops(), priority, dead, retrying, reason, origin } = draft;
  const subject = checkSubject(draft.subject);
  const meta = copyMeta(draft.meta);
  // The type makes the check fail when the API gains an option that is missing here.
  /** @type {Record<Exclude<keyof wire.Draft, "subject" | "payload" | "meta" | "binary" | "progress">, Sealed["options"][string]>} */
  const options = {
    expiry: duration("expiryMs", draft.expiryMs),
    delay: duration("delayMs", draft.delayMs),
    hops,
    at: time("at", draft.at),
    entity: checkEntity(draft.entity),
    if_waiting: draft.ifWaiting,
    priority,
    max_attempts: draft.maxAttempts,
    retry_delay: duration("retryDelayMs", draft.retryDelayMs),
    max_run: duration("maxRunMs", draft.maxRunMs),
    children: draft.children,
    parent: draft.parent,
    dead,
    been_dead: draft.beenDead,
    retrying,
    reason,
    origin,
    expires_at: time("expiresAt", draft.expiresAt),
  };
  const progress = draft.progress === undefined ? undefined : encodeProgress(draft.progress);
  const bytes = isBlob(payload) ? new Uint8Array(await payload.arrayBuffer()) : bytesOf(payload);
  if (!bytes) return { subject, body: encode(payload), meta, progress, options };
  const type = isBlob(payload) && payload.type;
  return { subject, body: bytes, meta: type ? { "content-type": type, ...meta } : meta, progress, options: { ...options, binary: true } };
}

/**
 * Writes all of a message but its payload, as the fields that end its object in a batch.
 * @param {Sealed} sealed
 */
export const encodeEnvelope = ({ subject, meta, progress, options }) => encodeFields({ subject, meta, progress: progress && raw(progress), ...options }).slice(1);

/**
 * Writes a message as a batch or a schedule holds it.
 * @param {Sealed} sealed
 */
export function encodeSealed(sealed, envelope = encodeEnvelope(sealed)) {
  const payload = typeof sealed.body === "string" ? sealed.body : `"${toBase64(sealed.body)}"`;
  return `{"payload":${payload},${envelope}`;
}
