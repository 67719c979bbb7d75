/**
 * Messages as a run keeps them.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import type {
  ContentPart,
  MediaPart,
  Message,
  ToolResult,
} from "../protocol/message.ts";
import type { Verdict } from "../runs/waits.ts";

/** An image or file that the app keeps, which `resolveFile` fetches for each run. */
export interface FileReference {
  /** `image` for pictures, `file` for documents. */
  type: "image" | "file";
  /** The app's own name for it. */
  fileId: string;
  /** Such as `image/png`. */
  mediaType?: string;
  /** Shown to the model. */
  filename?: string;
}

/** One piece of a user's message. */
export type InputPart = ContentPart | FileReference;

/** What a user says. */
export type Input = string | InputPart[];

/** What is known of a tool call beyond its result. */
export interface CallRecord {
  /** Present if the tool was started. */
  idempotencyKey?: string;
  /** The tool has `sideEffects`, or the call needed approval. */
  effect?: true;
  /** By fingerprint, the keys of the effects that agents inside it started. */
  inner?: [fingerprint: string, idempotencyKey: string][];
  /** The decision on it, if one was needed. */
  verdict?: Verdict;
}

/** A message in a thread or a journal. */
export interface StoredMessage extends Omit<Message, "content"> {
  /** Unique across threads. */
  id: string;
  /** Epoch milliseconds. */
  createdAt: number;
  /** Text, or parts. */
  content: Input;
  /** An estimate, for the history window. */
  tokenCount: number;
  /** What the model made, or what a tool attached to its result. */
  media?: MediaPart[];
  /** On a tool message, which holds one result. */
  call?: CallRecord;
  /** On an assistant message: its `replay` is good only for a prompt with this origin. */
  origin?: string;
  /** On a user's or a posted message: the repeatable request that brought it. */
  request?: string;
  /** On a tool's message: the repeatable resume that let its calls go on. */
  resumedBy?: string;
  /** On a user message: the `seq` from which those before it are of another branch, which the model does not see. */
  branchesAt?: number;
  /** On a user message: the name of the agent whose `input` hook it has passed. */
  passed?: string;
  /** It was added outside a run, so no model wrote it and no hook saw it. */
  posted?: true;
}

/** A message before it has an id, a time and a size. */
export type NewMessage =
  & Omit<StoredMessage, "id" | "createdAt" | "tokenCount">
  & { id?: string };

/** The messages that an agent works on. */
export interface Transcript {
  /** Earlier messages that the model sees, then the run's own. */
  readonly messages: readonly StoredMessage[];
  /** The index of the first message that the run itself produced. */
  readonly start: number;
  /** Adds a message. It is stored with the next flush. */
  append(message: NewMessage): void;
  /** Leaves out some of the earlier messages. @returns `false` if there are none. */
  shrink(): boolean;
}

// Near what providers charge for a picture. Documents vary too much to guess better.
const TOKENS_PER_ATTACHMENT = 1_500;

/** The characters that an attachment takes up in a message. A reference takes next to none. */
export function lengthOf(part: InputPart): number {
  const { data, url } = part as MediaPart;
  return (data ?? url ?? "").length;
}

/** A large one counts for more, so that a window's tokens bound the bytes that each turn reads. */
function attachmentTokens(part: InputPart): number {
  return Math.max(TOKENS_PER_ATTACHMENT, Math.ceil(lengthOf(part) / 1_000));
}

/** Completes a new message. */
export function toStored(message: NewMessage): StoredMessage {
  const { content, toolCalls, toolResults } = message;
  let tokenCount = 4;
  // A model's own sound comes in many pieces, and is not sent back.
  const pictures = message.media?.filter(({ type }) => type === "image");
  for (const part of pictures ?? []) tokenCount += attachmentTokens(part);
  for (const part of typeof content === "string" ? [content] : content) {
    tokenCount += typeof part === "string"
      ? estimateTokens(part)
      : part.type === "text"
      ? estimateTokens(part.text)
      : attachmentTokens(part);
  }
  const structured = toolCalls ?? toolResults;
  if (structured) tokenCount += estimateTokens(JSON.stringify(structured));
  const id = message.id ?? generateId("msg");
  return { ...message, id, createdAt: Date.now(), tokenCount };
}

/** About four Latin letters make a token, but one character of most Asian scripts does. */
function estimateTokens(text: string): number {
  let quarters = text.length;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 0x7f) quarters += code > 0x7ff ? 3 : 1;
  }
  return Math.ceil(quarters / 4);
}

/** Whether a message carries an image or a file for the model to read. */
export function hasAttachments(
  { role, content, media }: StoredMessage,
): boolean {
  if (role === "tool") return !!media;
  return typeof content !== "string" &&
    content.some((part) => part.type !== "text");
}

/** A result as a client is shown it in a tool's message: its text, its JSON, or `{"error":…}`. */
export function resultText({ result = null, error }: ToolResult): string {
  const value = error === undefined ? result : { error };
  return typeof value === "string" ? value : JSON.stringify(value);
}
