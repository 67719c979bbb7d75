/**
 * What a line of the scaling table is made from.
 * @module
 */

import type { Client } from "../../core/http/mod.ts";
import type {
  Agent,
  AgentConfig,
  Cogitator,
  SwarmConfig,
  Workflow,
} from "../../mod.ts";
import type { Reply } from "../model/replies.ts";

/** A user's message: text, with a base64 PNG or without. */
export interface Said {
  text: string;
  image?: string;
  /** In the three protocols, the ids of the user's earlier messages that are sent too. */
  earlier?: string[];
}

/** What the model is sent, in OpenAI's chat format. */
export interface Prompt {
  messages: { role: string; content: unknown }[];
  tools?: { function: { name: string } }[];
}

/** What a case serves, under the name `it`. */
export interface Served {
  agent?: Partial<AgentConfig>;
  /** Called for each run of the library, so that building is measured too. */
  workflow?: () => Workflow;
  swarm?: Omit<SwarmConfig, "name">;
  resumableStreams?: boolean;
}

/** The caller, and the thread that a case works on. */
export interface Where {
  userId: string;
  threadId: string;
}

/** A case's view of the server. */
export interface Stage extends Where {
  client: Client;
  /** Runs what is served, through the row's interface. @returns Its output. */
  run(said?: Said): Promise<string>;
}

/** One feature, at a size `n` and at ten times that. */
export interface Case {
  name: string;
  /** `N` stands for the size. */
  title: string;
  small: number;
  /** How many times more the large job is. By default 10. */
  needs?: number;
  /** Each is an interface, with `+store` unless it is the in-memory one. */
  via: string[];
  /** In the measured process. `member` makes an agent on the benchmark's model. */
  serve?(n: number, member: (name: string) => Agent): Served;
  /** In the measured process, but not measured. */
  seed?(n: number, cogitator: Cogitator, where: Where): Promise<unknown>;
  /** Keeps one thread and seed for all the runs at a size. */
  reuse?: boolean;
  /** The model's answer. By default `ok`. */
  reply?(n: number, prompt: Prompt): Reply;
  /** Does the job, and throws if the outcome is wrong. */
  act(n: number, stage: Stage): Promise<void>;
}

/** `[make(0), …, make(n - 1)]`. */
export function times<T>(n: number, make: (index: number) => T): T[] {
  return Array.from({ length: n }, (_, index) => make(index));
}
