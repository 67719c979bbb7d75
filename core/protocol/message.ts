/**
 * Conversation messages, independent of any provider.
 * @module
 */

import type { JsonObject } from "./json.ts";

/** A wire format that CogniKit can both write and read. */
export type WireFormat =
  | "cognikit"
  | "openai-chat"
  | "openai-responses"
  | "anthropic"
  | "gemini";

/** Who a message is from. */
export type Role = "system" | "user" | "assistant" | "tool";

/** Plain text within a message. */
export interface TextPart {
  /** Marks the part as text. */
  type: "text";
  /** The words. */
  text: string;
}

/** An image or a document. Give exactly one of `url` and `data`. */
export interface MediaPart {
  /** `image` for pictures, `file` for PDFs and other documents. */
  type: "image" | "file";
  /** A web URL, which the provider fetches, or a `data:` URL. */
  url?: string;
  /** The bytes in base64. Needs `mediaType`. */
  data?: string;
  /** Such as `image/png` or `application/pdf`. */
  mediaType?: string;
  /** A file's name, shown to the model. */
  filename?: string;
}

/** One piece of a multi-modal message. */
export type ContentPart = TextPart | MediaPart;

/** A whole, valid request from the model to run a function. */
export interface ToolCall {
  /** Pairs the call with its result. */
  id: string;
  /** The tool's name. */
  name: string;
  /** The parsed arguments. */
  arguments: JsonObject;
}

/** A call whose arguments were cut short or are not a JSON object. Never run it. */
export interface InvalidToolCall {
  /** Pairs the call with its result. */
  id: string;
  /** The tool's name. */
  name: string;
  /** The arguments exactly as the model wrote them. */
  rawArguments: string;
}

/** The answer to one {@link ToolCall}. */
export interface ToolResult {
  /** The `id` of the call. */
  toolCallId: string;
  /** The `name` of the call. */
  toolName: string;
  /** What the tool returned: a string, or any JSON value. */
  result?: unknown;
  /** Why the tool failed. The model reads this in place of `result`. */
  error?: string;
}

/** One block of a model's reasoning. */
export interface ReasoningBlock {
  /** The reasoning, or its summary. */
  text: string;
  /** The provider's proof that it wrote this block. */
  signature?: string;
}

/**
 * One step in rebuilding an assistant turn. Text and calls are referred to by
 * position, so the message's own `content` and `toolCalls` stay the only copy.
 */
export type ReplayPart =
  /** The next `length` UTF-16 units of the text, with provider fields to put beside them. */
  | { type: "text"; length: number; extra?: JsonObject }
  /** The next of `toolCalls`, with provider fields to put beside it. */
  | { type: "call"; extra?: JsonObject }
  /** A provider's own block, to be sent back untouched. */
  | { type: "opaque"; value: JsonObject };

/** What a provider needs sent back with its turn: signatures, encrypted reasoning and their order. */
export interface Replay {
  /** Only requests in this format use the parts. */
  format: WireFormat;
  /** The turn's blocks in their original order. */
  parts: ReplayPart[];
}

/** One message of a conversation. */
export interface Message {
  /** Yours to choose. It is not sent to providers. */
  id?: string;
  /** Who it is from. */
  role: Role;
  /** Text, or a list of text, image and file parts. */
  content: string | ContentPart[];
  /** On an assistant message: the functions that it asked for. */
  toolCalls?: ToolCall[];
  /** On a tool message: the answers to the preceding calls. */
  toolResults?: ToolResult[];
  /** On an assistant message: its reasoning. */
  reasoning?: ReasoningBlock[];
  /** On an assistant message: keep it, and the next turn replays it. */
  replay?: Replay;
  /** Forwarded to custom backends, and to no provider. */
  metadata?: JsonObject;
}

/**
 * Gives the text of a message, whichever form its content has.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * assert.equal(getTextContent({ content: [{ type: "text", text: "Hi" }] }), "Hi");
 * ```
 */
export function getTextContent(
  { content }: Pick<Message, "content"> & Partial<Message>,
): string {
  return typeof content === "string"
    ? content
    : content.map((part) => part.type === "text" ? part.text : "").join("");
}
