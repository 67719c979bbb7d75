/**
 * Messages between a swarm's agents. They last for one run.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Journal } from "../runs/journal.ts";
import type { SwarmConfig } from "./config.ts";
import { membersOf } from "./members.ts";

/** How agents may write to each other. */
export interface MessagingConfig {
  /** Whether agents get the tools. */
  enabled: boolean;
  /** `direct` is one to one; `broadcast`, the default, adds one to all; `pub-sub` adds channels. */
  protocol?: "direct" | "broadcast" | "pub-sub";
  /** Characters in one message: 10,000 by default. */
  maxMessageLength?: number;
  /** By default 20. */
  maxMessagesPerTurn?: number;
  /** In one run: 1,000 by default. */
  maxTotalMessages?: number;
}

/** One message. */
export interface SwarmMessage {
  /** What a reply names. */
  id: string;
  /** The swarm that began the run. */
  swarmId: string;
  /** The sender's name. */
  from: string;
  /** The recipient's name, or `broadcast`. */
  to: string;
  /** What kind of message it is. */
  type: "request" | "response" | "notification" | "error";
  /** The text. */
  content: string;
  /** A broadcast on a channel reaches only its subscribers. */
  channel?: string;
  /** Epoch milliseconds. */
  timestamp: number;
  /** A reply has `replyTo`. */
  metadata?: JsonObject;
}

/** A message before it is sent. Without `to` it is a broadcast. */
export type Outgoing =
  & Pick<SwarmMessage, "from" | "type" | "content" | "channel" | "metadata">
  & { to?: string };

interface Posted {
  message: SwarmMessage;
  broadcast: boolean;
}

/** Characters in one reading, well under what a tool's result may hold. */
const PAGE = 40_000;

/** Keeps each message once, and for each agent how far it has read. */
export class MessageBus {
  readonly #config: SwarmConfig;
  readonly #journal: Journal;
  readonly #swarmId: string;
  readonly #posted: Posted[] = [];

  /** Views the messages in a branch of a run's journal. */
  constructor(config: SwarmConfig, journal: Journal, swarmId: string) {
    this.#config = config;
    this.#journal = journal;
    this.#swarmId = swarmId;
    for (const [n, posted] of journal.at("posted").entries<Posted>()) {
      this.#posted[Number(n)] = posted;
    }
  }

  /** Every message, oldest first; or those that one agent can read. */
  getMessages(agent?: string): SwarmMessage[] {
    return this.#posted
      .filter((posted) => agent === undefined || this.#reaches(posted, agent))
      .map(({ message }) => structuredClone(message));
  }

  /** Who sent a message, if this agent can read it. */
  senderOf(id: string, agent: string): string | undefined {
    const posted = this.#posted.find(({ message }) => message.id === id);
    return posted && this.#reaches(posted, agent)
      ? posted.message.from
      : undefined;
  }

  /** How many messages an agent has yet to read. */
  countUnread(agent: string): number {
    return this.#posted.slice(this.#cursor(agent))
      .filter((posted) => this.#reaches(posted, agent)).length;
  }

  /** Gives a page of an agent's unread messages, which are then read. */
  takeUnread(agent: string): SwarmMessage[] {
    const page: SwarmMessage[] = [];
    let next = this.#cursor(agent);
    for (let size = 0; next < this.#posted.length && size < PAGE; next++) {
      if (!this.#reaches(this.#posted[next], agent)) continue;
      page.push(this.#posted[next].message);
      size += JSON.stringify(page.at(-1)).length;
    }
    this.#journal.at("read").set(agent, next);
    return page;
  }

  /** Lets an agent read a channel. */
  subscribe(agent: string, channel: string): void {
    const channels = new Set(this.#channels(agent)).add(channel);
    this.#journal.at("channels").set(agent, [...channels]);
  }

  /**
   * Posts a message, counting it against the turn named `turn`.
   * @throws {CogitatorError} `TOOL_INVALID_ARGS` if a limit or the hierarchy forbids it.
   */
  send({ to, ...draft }: Outgoing, turn: string): SwarmMessage {
    const {
      maxMessageLength = 10_000,
      maxMessagesPerTurn = 20,
      maxTotalMessages = 1_000,
    } = this.#config.messaging ?? {};
    const sent = this.#journal.at("sent").get<number>(turn) ?? 0;
    const peers = membersOf(this.#config).map(({ name }) => name)
      .filter((name) => this.#mayWrite(draft.from, name));
    const fault = to !== undefined && !peers.includes(to)
      ? `You can write only to: ${peers.join(", ")}.`
      : draft.content.length > maxMessageLength
      ? `A message may have at most ${maxMessageLength} characters.`
      : sent >= maxMessagesPerTurn
      ? `You may send only ${maxMessagesPerTurn} messages in a turn.`
      : this.#posted.length >= maxTotalMessages &&
        `The team has sent all of its ${maxTotalMessages} messages.`;
    if (fault) throw failure("TOOL_INVALID_ARGS", fault);
    const message: SwarmMessage = {
      id: generateId("msg"),
      swarmId: this.#swarmId,
      to: to ?? "broadcast",
      ...draft,
      timestamp: Date.now(),
    };
    const posted = { message, broadcast: to === undefined };
    this.#journal.at("posted").set(`${this.#posted.push(posted) - 1}`, posted);
    this.#journal.at("sent").set(turn, sent + 1);
    return structuredClone(message);
  }

  #cursor(agent: string): number {
    return this.#journal.at("read").get<number>(agent) ?? 0;
  }

  #channels(agent: string): string[] {
    return this.#journal.at("channels").get<string[]>(agent) ?? [];
  }

  #mayWrite(from: string, to: string): boolean {
    const { strategy, supervisor, hierarchical } = this.#config;
    if (from === to) return false;
    return strategy !== "hierarchical" || !!hierarchical?.workerCommunication ||
      from === supervisor!.name || to === supervisor!.name;
  }

  #reaches({ message, broadcast }: Posted, agent: string): boolean {
    const { strategy, supervisor, hierarchical } = this.#config;
    const { from, to, channel } = message;
    if (!this.#mayWrite(from, agent)) return false;
    const oversees = strategy === "hierarchical" &&
      agent === supervisor!.name && hierarchical?.routeThrough !== "direct";
    if (oversees) return true;
    if (!broadcast) return to === agent;
    return channel === undefined || this.#channels(agent).includes(channel);
  }
}
