/**
 * Tells a run's sink, callbacks and listeners what happens in it.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import { isMasked, publicError } from "../protocol/public_error.ts";
import { emit, type Run } from "../runs/run.ts";
import type { Listeners, SwarmEvent } from "./events.ts";
import type { SwarmMessage } from "./message_bus.ts";
import type { TurnAnswer } from "./result.ts";

/** Callbacks of one run. A throw is logged, and the run goes on. */
export interface SwarmCallbacks {
  /** An agent begins a turn, or takes it up again. */
  onAgentStart?(agentName: string): unknown;
  /** It has answered. */
  onAgentComplete?(agentName: string, answer: TurnAnswer): unknown;
  /** It has failed. This is the error as thrown, which is not for clients. */
  onAgentError?(agentName: string, error: unknown): unknown;
  /** An agent has sent a message. */
  onMessage?(message: SwarmMessage): unknown;
  /** Each of the swarm's own events. */
  onEvent?(event: SwarmEvent): unknown;
}

/** Every event is built here or by a strategy from named fields, never from a whole result or error. */
export class Reporter {
  readonly #run: Run;
  readonly #callbacks: SwarmCallbacks;
  readonly #listeners: Listeners;
  /** Pending while the sink's reader is behind. */
  behind: void | Promise<void> = undefined;

  /** Reports on one leg of a run. */
  constructor(run: Run, callbacks: SwarmCallbacks, listeners: Listeners) {
    this.#run = run;
    this.#callbacks = callbacks;
    this.#listeners = listeners;
  }

  /**
   * One of the swarm's own events.
   * @param local Gives further fields, too large to send, for listeners in this process.
   */
  event(type: string, data: JsonObject, local?: () => JsonObject): void {
    this.#send(type, data);
    const { onEvent } = this.#callbacks;
    for (const listener of this.#listeners.of(type).concat(onEvent ?? [])) {
      const copy = { ...structuredClone(data), ...local?.() };
      const own = { data: copy, timestamp: Date.now() };
      this.#call(() => listener({ type, runId: this.#run.id, ...own }));
    }
  }

  /** A turn begins. */
  started(agentName: string): void {
    this.#send("agent_start", { agentName, timestamp: Date.now() });
    this.event("agent:start", { agentName });
    this.#call(() => this.#callbacks.onAgentStart?.(agentName));
  }

  /** A turn has its answer. */
  completed(agentName: string, answer: TurnAnswer, duration: number): void {
    const { output, usage } = answer;
    this.#send("agent_complete", { agentName, output, timestamp: Date.now() });
    this.event("agent:complete", { agentName, usage, duration });
    this.#call(() =>
      this.#callbacks.onAgentComplete?.(agentName, structuredClone(answer))
    );
  }

  /** A try at a turn has failed. */
  failed(agentName: string, error: unknown): void {
    const { message, code } = publicError(error);
    this.#send("agent_error", { agentName, error: message, code });
    this.event("agent:error", { agentName, error: message, code });
    this.#call(() => this.#callbacks.onAgentError?.(agentName, error));
  }

  /** Logs a failure that the run gets past, if its event hid the cause. */
  absorbed(what: string, error: unknown): void {
    if (!isMasked(error)) return;
    this.#run.settings.logger.error(what, { runId: this.#run.id, error });
  }

  /** A message was sent. */
  message(message: SwarmMessage): void {
    this.#send("message", { ...message });
    this.#call(() => this.#callbacks.onMessage?.(message));
  }

  #send(event: string, data: JsonObject): void {
    this.behind = emit(this.#run, { type: "swarm", event, data });
  }

  async #call(listener: () => unknown): Promise<void> {
    try {
      await listener();
    } catch (error) {
      const { settings, id: runId } = this.#run;
      settings.logger.error("A swarm's listener failed", { runId, error });
    }
  }
}
