/**
 * Our stream events, for an app's own Koa routes.
 * @module
 */

import type { Context } from "koa";
import { checkHeartbeat, EventStream } from "../../core/api/event_stream.ts";
import * as events from "../../core/api/events.ts";
import type { JsonObject } from "../../core/protocol/json.ts";
import type { Interrupt, PendingApproval } from "../../core/protocol/run.ts";
import type { Usage } from "../../core/protocol/usage.ts";
import { Connection, setupSSEHeaders } from "./connection.ts";

/** What a {@link KoaStreamWriter} takes. */
export interface KoaStreamWriterOptions {
  /** Milliseconds between `: keep-alive` comments; 0 sends none. By default the router's, or 5000. */
  heartbeatMs?: number;
}

/** Writes events to a response. Once it is closed, or the client has left, writes are ignored. */
export class KoaStreamWriter {
  readonly #stream = new EventStream();

  /**
   * Starts the heartbeat, and sends the headers if `setupSSEHeaders` has not.
   * @throws {RangeError} For a negative or fractional heartbeat.
   */
  constructor(ctx: Context, options: KoaStreamWriterOptions = {}) {
    const { heartbeatMs = ctx.state.cogitator?.sseHeartbeatMs } = options;
    checkHeartbeat(heartbeatMs);
    if (!ctx.headerSent) setupSSEHeaders(ctx);
    const connection = new Connection(ctx, () => this.close());
    if (!connection.gone) this.#stream.open(connection, heartbeatMs);
  }

  /** Whether it has been closed, or the client has left. */
  get isClosed(): boolean {
    return !this.#stream.isOpen;
  }

  /** Resolves when the client has caught up. Await it in a loop that writes much. */
  async drained(): Promise<void> {
    await this.#stream.flush();
  }

  /** Writes any event. */
  write(event: events.StreamEvent): void {
    this.#stream.add(JSON.stringify(event));
    this.#stream.flush();
  }

  /** Begins the message. */
  start(messageId: string, threadId?: string): void {
    this.write(events.createStartEvent(messageId, threadId));
  }

  /** Opens a text part. */
  textStart(id: string): void {
    this.write(events.createTextStartEvent(id));
  }

  /** Adds to a text part. */
  textDelta(id: string, delta: string): void {
    this.write(events.createTextDeltaEvent(id, delta));
  }

  /** Closes a text part. */
  textEnd(id: string): void {
    this.write(events.createTextEndEvent(id));
  }

  /** Opens a reasoning part. */
  reasoningStart(id: string): void {
    this.write(events.createReasoningStartEvent(id));
  }

  /** Adds to a reasoning part. */
  reasoningDelta(id: string, delta: string): void {
    this.write(events.createReasoningDeltaEvent(id, delta));
  }

  /** Closes a reasoning part. */
  reasoningEnd(id: string): void {
    this.write(events.createReasoningEndEvent(id));
  }

  /** Opens a tool call. */
  toolCallStart(id: string, toolName: string): void {
    this.write(events.createToolCallStartEvent(id, toolName));
  }

  /** Adds to the JSON text of a call's arguments. */
  toolCallDelta(id: string, text: string): void {
    this.write(events.createToolCallDeltaEvent(id, text));
  }

  /** Closes a tool call. */
  toolCallEnd(id: string): void {
    this.write(events.createToolCallEndEvent(id));
  }

  /** Gives what a tool returned, or why it failed. */
  toolResult(
    id: string,
    toolCallId: string,
    result?: unknown,
    error?: string,
  ): void {
    this.write(events.createToolResultEvent(id, toolCallId, result, error));
  }

  /** Says which calls wait for a decision. */
  approvalRequired(
    threadId: string,
    approvals: PendingApproval[],
    pauseId?: string,
  ): void {
    this.write(
      events.createApprovalRequiredEvent(threadId, approvals, pauseId),
    );
  }

  /** Says which questions wait for an answer. */
  interruptRequired(
    threadId: string,
    interrupts: Interrupt[],
    pauseId?: string,
  ): void {
    this.write(
      events.createInterruptRequiredEvent(threadId, interrupts, pauseId),
    );
  }

  /** Reports on a workflow. */
  workflowEvent(event: string, data: JsonObject): void {
    this.write(events.createWorkflowEvent(event, data));
  }

  /** Reports on a swarm. */
  swarmEvent(event: string, data: JsonObject): void {
    this.write(events.createSwarmEvent(event, data));
  }

  /** Reports a failure. The message is sent as it is. */
  error(message: string, code?: string): void {
    this.write(events.createErrorEvent(message, code));
  }

  /** Ends the message with `finish` and `[DONE]`. */
  finish(
    messageId: string,
    usage?: Usage,
    details?: events.FinishDetails,
  ): void {
    this.write(events.createFinishEvent(messageId, usage, details));
    this.#stream.add("[DONE]");
    this.#stream.flush();
  }

  /** Ends the response. */
  close(): void {
    this.#stream.end();
  }
}
