/**
 * Builds a whole reply from its chunks.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { ChatChoice, ChatResponse } from "../protocol/request.ts";
import type { Usage } from "../protocol/usage.ts";
import { append } from "../sse/pieces.ts";

/** One choice while it arrives. It has no `finishReason` until it has ended. */
export type DraftChoice = Partial<ChatChoice> & Pick<ChatChoice, "message">;

/** The reply so far, by choice. A record, because a server chooses the indexes. */
export type Draft = Record<number, DraftChoice>;

const emptyChoice = (): DraftChoice => ({
  message: { role: "assistant", content: "" },
});

/** A reply of which nothing has arrived. */
export function emptyDraft(): Draft {
  return { 0: emptyChoice() };
}

/** Adds `chunk` to its choice, in place. */
export function addChunk(draft: Draft, chunk: StreamChunk): void {
  const choice = draft[chunk.index! >>> 0] ??= emptyChoice();
  const { message } = choice;
  if (chunk.type === "text-delta") {
    message.content = append(message.content as string, chunk.textDelta);
  } else if (chunk.type === "reasoning-delta") {
    const [block] = message.reasoning ??= [{ text: "" }];
    block.text = append(block.text, chunk.reasoningDelta);
  } else if (chunk.type === "tool-call") {
    (message.toolCalls ??= []).push(chunk.toolCall);
  } else if (chunk.type === "tool-result") {
    (message.toolResults ??= []).push(chunk.toolResult);
  } else if (chunk.type === "media") {
    (choice.media ??= []).push(chunk.media);
  } else if (chunk.type === "finish") {
    const { type: _, index: _index, usage: _usage, reasoning, replay, ...end } =
      chunk;
    Object.assign(choice, end);
    if (reasoning) message.reasoning = reasoning;
    if (replay) message.replay = replay;
  }
}

/** Gives the reply as it stands. Choices that have not finished get `finishReason`. */
export function toResponse(
  draft: Draft,
  finishReason: "abort" | "other",
  usage: Usage | undefined,
): ChatResponse {
  const choices = Object.values(draft).map((choice) => ({
    finishReason,
    ...choice,
  }));
  return { ...choices[0], ...usage && { usage }, choices };
}
