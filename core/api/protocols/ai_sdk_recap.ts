/**
 * A message that `useChat` holds, as the chunks that would build it again.
 * @module
 */

import type { JsonObject } from "../../protocol/json.ts";

/** What is needed of a part that the client has. */
export interface HeldPart {
  /** `tool-` and its name, for a call. */
  type: string;
  /** Set on a call. */
  toolCallId?: string;
  /** How far a call has come. */
  state?: string;
  /** A call's arguments. */
  input?: unknown;
  /** Its result. */
  output?: unknown;
  /** Why it failed. */
  errorText?: unknown;
  /** The user's decision on a call. */
  approval?: {
    id: string;
    approved?: boolean;
    reason?: string;
    isAutomatic?: unknown;
    descriptor?: unknown;
  };
  /** The words of text or reasoning. */
  text?: string;
}

/** The assistant's message that a stream adds to. */
export interface HeldMessage {
  /** The client's id for it. */
  id: string;
  /** What it has so far. */
  parts: HeldPart[];
}

/** Without it, a client takes each call for one that it should run and answer itself. */
export const OURS = { providerExecuted: true };

function callChunks(part: HeldPart): JsonObject[] {
  const { toolCallId, state, input, output, errorText, approval } = part;
  const toolName = part.type.replace("tool-", "");
  const chunks: JsonObject[] = [
    { type: "tool-input-available", toolCallId, toolName, input, ...OURS },
  ];
  if (approval) {
    const { id: approvalId, approved, reason, isAutomatic } = approval;
    chunks.push({
      type: "tool-approval-request",
      approvalId,
      toolCallId,
      isAutomatic,
      approvalDescriptor: approval.descriptor,
    });
    const type = "tool-approval-response";
    if (approved !== undefined) {
      chunks.push({ type, approvalId, approved, reason });
    }
  }
  if (!state?.startsWith("output-")) return chunks;
  const type = `tool-${state}`;
  return [...chunks, { type, toolCallId, output, errorText, ...OURS }];
}

function partChunks(part: HeldPart, at: number): JsonObject[] {
  const { type, text: delta, toolCallId } = part;
  if (toolCallId !== undefined) return callChunks(part);
  if (type === "step-start") return [{ type: "start-step" }];
  if (type === "file" || type.startsWith("data-")) return [{ ...part }];
  if (type !== "text" && type !== "reasoning") return [];
  const id = `held_${at}`;
  return [
    { type: `${type}-start`, id },
    { type: `${type}-delta`, id, delta },
    { type: `${type}-end`, id },
  ];
}

/** A client that resumes a stream empties the message first, so a stream that adds to one must bring it back. */
export function recapOf({ id, parts }: HeldMessage): JsonObject[] {
  return [{ type: "start", messageId: id }, ...parts.flatMap(partChunks)];
}
