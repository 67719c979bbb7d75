/**
 * The frames of the WebSocket protocol.
 * @module
 */

import { failure } from "../../core/protocol/error.ts";
import {
  isObject,
  isTooDeep,
  MAX_JSON_DEPTH,
} from "../../core/protocol/json.ts";
import type { RunEvent } from "../../core/protocol/run.ts";
import { parseJson } from "../../core/providers/wire.ts";
import { MAX_ID_LENGTH } from "../../core/runs/check.ts";

/** A client's frame, whose `type` and `payload` are still to be checked. */
export interface ClientFrame {
  /** `run`, `resume`, `stop` or `ping`. */
  type?: unknown;
  /** Echoed in every frame that answers this one. */
  id?: string;
  /** What to run or resume. */
  payload?: unknown;
}

/** Reads a frame far enough to know what id an answer should carry. */
export function parseFrame(text: string): ClientFrame {
  const frame = parseJson(text.replace(/^\uFEFF/, ""));
  if (!isObject(frame)) {
    throw failure("INVALID_INPUT", "A message must be a JSON object.");
  }
  const id = frame.id ?? undefined;
  // Every token's frame repeats the id, so its length is multiplied.
  if (
    id !== undefined && (typeof id !== "string" || id.length > MAX_ID_LENGTH)
  ) {
    throw failure(
      "INVALID_INPUT",
      `id must be a string of at most ${MAX_ID_LENGTH} characters.`,
    );
  }
  return { type: frame.type, id, payload: frame.payload };
}

/** Refuses a payload that nests deeper than a request's body may. */
export function checkDepth(payload: unknown): void {
  if (!isTooDeep(payload)) return;
  throw failure(
    "INVALID_INPUT",
    `payload nests more than ${MAX_JSON_DEPTH} levels deep.`,
  );
}

/** Gives the function that wraps a payload's JSON as an `event` frame of one run. */
export function eventFramer(id: string | undefined): (json: string) => string {
  const head = `${
    JSON.stringify({ type: "event", id }).slice(0, -1)
  },"payload":`;
  return (json) => `${head}${json}}`;
}

/** The JSON of an event's payload, if the protocol has one for it. */
export function eventPayload(event: RunEvent): string | undefined {
  switch (event.type) {
    case "text-delta":
      return `{"type":"token","delta":${JSON.stringify(event.textDelta)}}`;
    case "reasoning-delta":
      return JSON.stringify({ type: "reasoning", delta: event.reasoningDelta });
    case "tool-call": {
      const { id, name, arguments: args } = event.toolCall;
      return JSON.stringify({ type: "tool-call", id, name, arguments: args });
    }
    case "tool-result": {
      const { toolCallId, toolName, result, error } = event.toolResult;
      return JSON.stringify({
        type: "tool-result",
        callId: toolCallId,
        name: toolName,
        result: result ?? null,
        error,
      });
    }
  }
}
