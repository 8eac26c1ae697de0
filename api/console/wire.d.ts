// The API's JSON as the console reads it. The types come from api/openapi.yaml, by `npm run generate` in api/clients.
// The client adds `raw`, the payload's JSON text, beside each payload.

import type * as wire from "../clients/js/src/wire.js";

export type {
  Binding,
  ChildCounts,
  Cluster,
  Consumer,
  Count,
  Counters,
  Counts,
  DeadReason,
  Event,
  Events as History,
  Node as Member,
  Project,
  QueueFigures,
  QueueMinute,
  QueueStats,
  Readiness,
  Role,
  RulesLeft,
  StatsList,
  Subscription as Listener,
  Token,
} from "../clients/js/src/wire.js";

export type State = NonNullable<wire.Message["state"]>;

/** The console's forms go through a policy's fields by name. */
export type Policy = Record<string, wire.Policy[keyof wire.Policy] | null>;

export interface Queue extends Omit<wire.Queue, "policy"> {
  policy?: Policy;
}

export interface QueuePage extends wire.QueuePage {
  queues: Queue[];
}

/** What a queued message, a schedule's message and a bus message have in common. */
export interface Content extends Pick<wire.BusMessage, "binary" | "meta" | "entity" | "priority" | "origin" | "omitted"> {
  /** The payload's JSON text: for bytes, a string of base64. */
  raw: string;
}

/** A message as a peek shows it. */
export interface Message extends Content, Omit<wire.Message, "payload"> {
  state: State;
  /** The progress as its JSON text. */
  rawProgress?: string;
}

export interface Status extends wire.Status {
  rawProgress?: string;
  /** The result as its JSON text. */
  raw?: string;
}

export interface Draft extends Content, Omit<wire.Draft, "payload"> {}

export interface Schedule extends Omit<wire.Schedule, "message"> {
  message: Draft;
}
