/**
 * Chooses how much of a conversation's past a model sees.
 * @module
 */

import type { StoredMessage } from "./messages.ts";

/** The size of the past. */
export interface WindowLimits {
  /** Messages. */
  maxMessages: number;
  /** Estimated tokens. */
  maxTokens: number;
}

/** The limits of an agent that sets none. */
export const DEFAULT_WINDOW: WindowLimits = {
  maxMessages: 100,
  maxTokens: 100_000,
};

/** The estimated tokens of some messages. */
export function countTokens(messages: readonly StoredMessage[]): number {
  return messages.reduce((sum, message) => sum + message.tokenCount, 0);
}

/**
 * The index from which `past` fits the limits. It is that of a user's message
 * if any is left, and never that of a tool's, which would split a turn.
 */
export function windowStart(
  past: readonly StoredMessage[],
  { maxMessages, maxTokens }: WindowLimits,
): number {
  let start = past.length;
  let tokens = 0;
  while (start > 0 && past.length - start < maxMessages) {
    tokens += past[start - 1].tokenCount;
    if (tokens > maxTokens) break;
    start--;
  }
  const user = past.findIndex(({ role }, i) => i >= start && role === "user");
  if (user !== -1) return user;
  while (past[start]?.role === "tool") start++;
  return start;
}

/** The index from which about half of `past` is left. It is above 0 if there is any past. */
export function halfWindowStart(past: readonly StoredMessage[]): number {
  return windowStart(past, {
    maxMessages: past.length - 1,
    maxTokens: countTokens(past) / 2,
  });
}
