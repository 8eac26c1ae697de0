// The public face of "busq/testing".

import type { BusMessage, LockedMessage, ReleaseOptions, StopCause } from "./busq.js";

export type Outcome =
  | { action: "delete" }
  | ({ action: "release" } & ReleaseOptions)
  | { action: "reply"; payload: any }
  | { action: "reject"; reason: unknown };

export interface TestMessage<Payload = any> extends LockedMessage<Payload> {
  /** How the handler settled the message, if it did so itself. */
  outcome: Outcome | undefined;
  /** Each value that the handler has given to `progress`. */
  reported: any[];
  /** Give the handler `{signal: message.signal}` as its second argument. */
  signal: AbortSignal;
  /** Aborts `signal` as a worker would: for `cancelled`, unless another cause is given. */
  cancel(cause?: StopCause): void;
}

type FilledIn = "payload" | "raw" | "binary";

/** Makes a message for a worker's handler. Its payload has been through JSON. A `replyTo` makes it a queued request. */
export function makeMessage<Payload = any>(
  payload: Payload,
  fields?: Partial<Omit<LockedMessage, FilledIn | "delete" | "release" | "extend" | "progress" | "reply" | "reject">>,
): TestMessage<Payload>;

/** Makes a message for the handler of a subscription or a responder. */
export function makeBusMessage<Payload = any>(payload: Payload, fields?: Partial<Omit<BusMessage, FilledIn>>): BusMessage<Payload>;
