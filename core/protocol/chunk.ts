/**
 * The pieces of a streamed reply. Serialized, they are CogniKit's own wire format.
 * @module
 */

import type { ErrorCode } from "./error.ts";
import type { JsonObject } from "./json.ts";
import type {
  InvalidToolCall,
  MediaPart,
  ReasoningBlock,
  Replay,
  ToolCall,
  ToolResult,
} from "./message.ts";
import type { Usage } from "./usage.ts";

/** Why a reply ended, in the same words for every provider. */
export type FinishReason =
  | "stop"
  | "length"
  | "tool-calls"
  | "content-filter"
  | "refusal"
  | "abort"
  | "other";

/** A fragment of a tool call that is still being written. */
export interface ToolCallDelta {
  /** The call's id, the same on each of its fragments. */
  id: string;
  /** The tool's name, the same on each of its fragments. */
  name: string;
  /** The next piece of the arguments' JSON text. */
  arguments: string;
}

/** The last chunk of a choice. */
export interface FinishChunk {
  /** Marks the end of a choice. */
  type: "finish";
  /** Why it ended. */
  finishReason: FinishReason;
  /** The provider's own word for it. */
  rawFinishReason?: string;
  /** Tokens of the whole request, when the provider reported them. */
  usage?: Usage;
  /** Calls that were cut short or malformed. */
  invalidToolCalls?: InvalidToolCall[];
  /** The reasoning as signed blocks, when the provider signed any. */
  reasoning?: ReasoningBlock[];
  /** Belongs on the assistant message, for the next turn. */
  replay?: Replay;
}

/** One piece of a reply. `index` names the choice, and is absent or 0 for the first. */
export type StreamChunk =
  & { index?: number }
  & (
    | { type: "text-delta"; textDelta: string }
    | { type: "reasoning-delta"; reasoningDelta: string }
    | { type: "tool-call-delta"; delta: ToolCallDelta }
    | { type: "tool-call"; toolCall: ToolCall }
    | { type: "tool-result"; toolResult: ToolResult }
    | { type: "media"; media: MediaPart }
    | { type: "metadata"; metadata: JsonObject }
    | { type: "error"; error: string; code?: ErrorCode }
    | FinishChunk
  );
