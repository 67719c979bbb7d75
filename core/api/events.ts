/**
 * The events of our own streams, and a factory for each.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import type { Interrupt, Outcome, PendingApproval } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";

/** What an agent's `finish` adds: its thread and its outcome. */
export interface FinishDetails extends Partial<Omit<Outcome, "status">> {
  /** Only an approver's stream finishes with `failed`. */
  status?: Outcome["status"] | "failed";
  /** The run's thread. */
  threadId?: string;
  /** A workflow's or swarm's run, to resume it by if it is paused. */
  runId?: string;
}

/** The JSON of one frame. A stream ends with `finish` and `[DONE]`, or with `error`. */
export type StreamEvent =
  | {
    type: "start";
    messageId: string;
    threadId?: string;
    checkpointId?: string;
    /** `createClient` adds this from the frame's id, if the stream is resumable. */
    streamId?: string;
  }
  | { type: "text-start" | "reasoning-start"; id: string }
  | { type: "text-delta" | "reasoning-delta"; id: string; delta: string }
  | { type: "text-end" | "reasoning-end"; id: string }
  | { type: "tool-call-start"; id: string; toolName: string }
  | { type: "tool-call-delta"; id: string; argsTextDelta: string }
  | { type: "tool-call-end"; id: string }
  | {
    type: "tool-result";
    id: string;
    toolCallId: string;
    result?: unknown;
    error?: string;
  }
  | {
    type: "approval-required";
    threadId?: string;
    approvals: PendingApproval[];
    pauseId?: string;
  }
  | {
    type: "interrupt-required";
    threadId?: string;
    interrupts: Interrupt[];
    pauseId?: string;
  }
  | { type: "workflow" | "swarm"; event: string; data: JsonObject }
  | ({ type: "finish"; messageId: string; usage?: Usage } & FinishDetails)
  | { type: "error"; message: string; code?: string };

/** The first event of a stream. */
export function createStartEvent(
  messageId: string,
  threadId?: string,
): StreamEvent {
  return { type: "start", messageId, ...threadId && { threadId } };
}

/** Opens a text part. */
export function createTextStartEvent(id: string): StreamEvent {
  return { type: "text-start", id };
}

/** Adds to a text part. */
export function createTextDeltaEvent(id: string, delta: string): StreamEvent {
  return { type: "text-delta", id, delta };
}

/** Closes a text part. */
export function createTextEndEvent(id: string): StreamEvent {
  return { type: "text-end", id };
}

/** Opens a reasoning part. */
export function createReasoningStartEvent(id: string): StreamEvent {
  return { type: "reasoning-start", id };
}

/** Adds to a reasoning part. */
export function createReasoningDeltaEvent(
  id: string,
  delta: string,
): StreamEvent {
  return { type: "reasoning-delta", id, delta };
}

/** Closes a reasoning part. */
export function createReasoningEndEvent(id: string): StreamEvent {
  return { type: "reasoning-end", id };
}

/** Opens a tool call. */
export function createToolCallStartEvent(
  id: string,
  toolName: string,
): StreamEvent {
  return { type: "tool-call-start", id, toolName };
}

/** Adds to the JSON text of a call's arguments. */
export function createToolCallDeltaEvent(
  id: string,
  argsTextDelta: string,
): StreamEvent {
  return { type: "tool-call-delta", id, argsTextDelta };
}

/** Closes a tool call. */
export function createToolCallEndEvent(id: string): StreamEvent {
  return { type: "tool-call-end", id };
}

/** What a tool returned, or why it failed. */
export function createToolResultEvent(
  id: string,
  toolCallId: string,
  result?: unknown,
  error?: string,
): StreamEvent {
  return { type: "tool-result", id, toolCallId, result, ...error && { error } };
}

/** Says which calls wait for a decision. */
export function createApprovalRequiredEvent(
  threadId: string | undefined,
  approvals: PendingApproval[],
  pauseId?: string,
): StreamEvent {
  return {
    type: "approval-required",
    threadId,
    approvals,
    ...pauseId && { pauseId },
  };
}

/** Says which questions wait for an answer. */
export function createInterruptRequiredEvent(
  threadId: string | undefined,
  interrupts: Interrupt[],
  pauseId?: string,
): StreamEvent {
  return {
    type: "interrupt-required",
    threadId,
    interrupts,
    ...pauseId && { pauseId },
  };
}

/** Something that happened in a workflow. */
export function createWorkflowEvent(
  event: string,
  data: JsonObject,
): StreamEvent {
  return { type: "workflow", event, data };
}

/** Something that happened in a swarm. */
export function createSwarmEvent(event: string, data: JsonObject): StreamEvent {
  return { type: "swarm", event, data };
}

/** The last event of a stream that ended well. */
export function createFinishEvent(
  messageId: string,
  usage?: Usage,
  details?: FinishDetails,
): StreamEvent {
  return { type: "finish", messageId, ...usage && { usage }, ...details };
}

/** The last event of a stream that failed. */
export function createErrorEvent(message: string, code?: string): StreamEvent {
  return { type: "error", message, ...code && { code } };
}
