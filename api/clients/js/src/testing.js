// Messages for a program's own unit tests. They need no server.

/** @import * as api from "./testing-types.js" */
import { bytesOf, payloadOf, toBase64 } from "./bytes.js";
import { BusqError } from "./errors.js";
import { stopError } from "./job.js";
import { encode } from "./json.js";
import { encodeProgress } from "./progress.js";

const LEASE_MS = 60_000;

let lastId = 0;

/**
 * The payload as a handler would get it after a trip through busq.
 * @param {unknown} payload
 */
function carried(payload) {
  const bytes = bytesOf(payload);
  const raw = bytes ? `"${toBase64(bytes)}"` : encode(payload);
  const binary = bytes && true;
  return { raw, payload: /** @type {any} */ (payloadOf({ payload: JSON.parse(raw), binary })), ...(binary && { binary }) };
}

/** @type {typeof api.makeMessage} */
export function makeMessage(payload, fields = {}) {
  lastId++;
  const stopping = new AbortController();

  function checkLocked() {
    const isLost = ["lock_lost", "max_run"].includes(stopping.signal.reason?.code);
    if (message.outcome || isLost) throw new BusqError("lock_lost", "the receipt no longer holds its message", { status: 409 });
  }

  /** @param {api.Outcome} outcome */
  function settle(outcome) {
    if (outcome.action !== "delete" || message.outcome?.action !== "delete") checkLocked();
    if ((outcome.action === "reply" || outcome.action === "reject") && !message.replyTo) {
      throw new BusqError("invalid_request", `message ${message.id} is not a request: give makeMessage a replyTo`);
    }
    message.outcome = outcome;
  }

  /** @type {api.TestMessage} */
  const message = {
    id: `test-${lastId}`,
    subject: "test",
    ...carried(payload),
    meta: {},
    attempts: 1,
    pushedAt: new Date(),
    expiresAt: null,
    receipt: `receipt-${lastId}`,
    lockedUntil: new Date(Date.now() + LEASE_MS),
    ...fields,
    outcome: undefined,
    reported: [],
    signal: stopping.signal,
    cancel: (cause = "cancelled") => stopping.abort(stopError(cause)),
    progress(value) {
      message.reported.push(JSON.parse(encodeProgress(value)));
      return Promise.resolve();
    },
    delete: async () => settle({ action: "delete" }),
    release: async (options) => settle({ action: "release", ...options }),
    reply: async (answer) => settle({ action: "reply", payload: JSON.parse(encode(answer)) }),
    reject: async (reason) => settle({ action: "reject", reason }),
    async extend({ leaseMs = LEASE_MS } = {}) {
      checkLocked();
      message.lockedUntil = new Date(Date.now() + leaseMs);
      return message.lockedUntil;
    },
  };
  return message;
}

/** @type {typeof api.makeBusMessage} */
export function makeBusMessage(payload, fields = {}) {
  return { subject: "test", ...carried(payload), scope: "project", project: "default", meta: {}, hops: 0, sentAt: new Date(), ...fields };
}
