// The part of Node-RED's runtime that these nodes use.
import type { EventEmitter } from "node:events";
import type { Client } from "busq";

/** Where a message came from. It is plain data, because messages are cloned at every fork. */
export interface Mark {
  /** What started the run. */
  origin: "send" | "request" | "take" | "lock";
  /** The run's id. A plain send's run is not followed, since nobody waits for its end. */
  run?: string;
  /** The `hops` for whatever the run sends. */
  hops: number;
  lock?: Lock;
}

/** The ids of the config node and the Queue In that made a lock, and what settling or extending it needs. */
export interface Lock {
  server: string;
  queueIn: string;
  receipt: string;
  subject: string;
  attempts: number;
  retryDelayMs?: number;
  runUntil?: Date;
  leaseMs: number;
}

export interface Msg {
  _msgid?: string;
  _busq?: Mark;
  payload?: unknown;
  topic?: unknown;
  busq?: Record<string, unknown>;
  error?: Caught;
  [property: string]: unknown;
}

/** An error as a Catch node describes it. */
export interface Caught {
  message?: string;
  stack?: string;
  source?: { id: string; type: string; name?: string };
}

export interface Status {
  fill?: "red" | "green" | "yellow" | "blue" | "grey";
  shape?: "ring" | "dot";
  text?: string;
}

export interface Node extends EventEmitter {
  id: string;
  type: string;
  name?: string;
  wires: string[][];
  credentials?: Record<string, string | undefined>;
  /** How many of the node's input handlers take `done`. */
  _expectedDoneCount: number;
  send(msg: Msg | (Msg | null)[]): void;
  status(status: Status): void;
  warn(problem: unknown): void;
  error(problem: unknown, msg?: Msg): void;
}

/** The config node. It emits "health" after each check of the connection. */
export interface Server extends Node {
  /** Missing if the node's fields are unusable. */
  client?: Client;
  /** What its nodes show in place of their own status; nothing while the connection is sound. */
  trouble?: Status;
}

export interface FunctionNode extends Node {
  func: string;
}

export interface SwitchNode extends Node {
  property: unknown;
  propertyType: string;
  rules: { t: string; v?: unknown; vt?: string; v2?: unknown; v2t?: string }[];
}

export interface SendEvent {
  msg: Msg;
  source: { node: Node };
  destination: { node: Node };
}

export interface Hooks {
  add(id: `onSend.${string}`, hook: (events: SendEvent[]) => void): void;
  add(id: `preDeliver.${string}`, hook: (event: SendEvent) => void): void;
  add(id: `${"onReceive" | "postReceive"}.${string}`, hook: (event: Omit<SendEvent, "source">) => void): void;
  add(id: `onComplete.${string}`, hook: (event: { msg: Msg; error?: unknown; node: { node: Node } }) => void): void;
  remove(id: string): void;
}

export interface Red {
  hooks: Hooks;
  util: { getMessageProperty(msg: Msg, path: string): any; cloneMessage(msg: Msg): Msg };
  nodes: {
    createNode(node: Node, config: object): void;
    getNode(id: string): Node | null;
    registerType<Config>(type: string, build: (this: Node, config: Config) => void, options?: object): void;
  };
}
