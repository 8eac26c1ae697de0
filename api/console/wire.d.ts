// The parts of the API's JSON that the console reads. api/openapi.yaml is the reference.

export type Role = "viewer" | "operator" | "device" | "service" | "monitor" | "admin";
export type State = "ready" | "locked" | "delayed" | "dead";

export interface Token {
  id: string;
  name: string;
  role: Role;
  project: string;
  send: string[];
  receive: string[];
  broadcasts: boolean;
  issued_by?: string;
  issued_at?: string;
  expires_at: string | null;
}

export type Counters = Record<"calls" | "errors" | "pushed" | "taken" | "locked" | "deleted" | "released" | "sent", number>;

export interface Member {
  id: string;
  url: string;
  address?: string;
  role: string;
  reachable: boolean;
  applied: number;
  lag: number;
  version?: string;
  max_format?: number;
  started_at?: string;
  disk?: { used_bytes: number; free_bytes: number; full: boolean };
  counters?: Counters;
}

export interface Cluster {
  leader: string;
  node: string;
  time: string;
  format?: number;
  nodes: Member[];
}

export interface Readiness {
  checks: { name: string; ok: boolean; detail?: string }[];
  missing: string[] | null;
}

export type Counts = Record<State | "bytes", number>;
export type Policy = Record<string, string | number | boolean | null | undefined>;

export interface Queue extends Counts {
  subject: string;
  oldest_ready_at: string | null;
  policy?: Policy;
  sqs?: { attributes: Record<string, string>; tags: Record<string, string> };
}

export interface QueuePage {
  queues: Queue[];
  totals: Counts;
  next: string | null;
}

/** What a queued message, a schedule's message and a bus message have in common. */
export interface Content {
  /** The payload's JSON text: for bytes, a string of base64. */
  raw: string;
  binary?: boolean;
  meta?: Record<string, string>;
  entity?: string;
  priority?: number;
  origin?: string;
  /** On the bus, a payload that is too large to be heard. */
  omitted?: boolean;
}

export interface Message extends Content {
  id: string;
  subject: string;
  first_id?: string;
  attempts: number;
  state: State;
  reason?: string;
  pushed_at: string;
  expires_at: string | null;
  locked_until?: string;
  ready_at?: string;
}

export interface Event {
  type: string;
  at: string;
  subject: string;
  by?: string;
  reason?: string;
}

export interface History {
  events: Event[];
  gap?: boolean;
}

export interface Listener {
  name?: string;
  patterns: string[];
  group?: string;
  requests: boolean;
  node: string;
  by?: string;
  present: boolean;
}

export interface Draft extends Content {
  subject: string;
  if_waiting?: string;
  expiry?: string;
  delay?: string;
}

export interface Schedule {
  name: string;
  cron?: string;
  every?: string;
  timezone?: string;
  message: Draft;
  by?: string;
  next_at: string | null;
  last_at: string | null;
  last_error: string | null;
}

export interface Binding {
  subject: string;
  from: string[];
  when_full?: "refuse" | "skip";
  by?: string;
}

export interface Consumer {
  by: string;
  pattern: string;
  waiting: number;
  last_seen: string;
}

export interface Project {
  name: string;
  totals: Counts;
  max_bytes: number;
}
