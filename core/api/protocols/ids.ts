/**
 * From the ids that a front end makes up to ours, and back.
 * @module
 */

import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import type { Call } from "../operation.ts";
import { invalid } from "../validate.ts";

const CHAT_THREAD = /^chat_[\da-f]{32}$/;
const MIN_ANONYMOUS_LENGTH = 16;

/** 128 bits of the SHA-256 of a JSON value. It is synchronous, as a row's `threadId` must be. */
export function shortHash(value: unknown): string {
  return bytesToHex(sha256(JSON.stringify(value))).slice(0, 32);
}

/**
 * Gives the thread that holds a user's conversation on `/ui` and `/ag-ui`.
 * Such a thread's own id names it too, so a chat from `GET /threads` can be reopened.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * assert.notEqual(chatThreadId("support", "ann"), chatThreadId("support", "bob"));
 * ```
 */
export function chatThreadId(chatId: string, userId?: string): string {
  return CHAT_THREAD.test(chatId)
    ? chatId
    : `chat_${shortHash([userId || null, chatId])}`;
}

/** Refuses an id like `default` from anonymous callers, who would all be in one conversation. */
export function checkChatId({ caller }: Call, id: string, field: string): void {
  if (caller.userId || id.length >= MIN_ANONYMOUS_LENGTH) return;
  throw invalid(
    `An anonymous caller's ${field} must be random, and at least ${MIN_ANONYMOUS_LENGTH} characters long.`,
  );
}

/** Names one approval or question of one pause. Neither protocol has a field for the pause. */
export function ticketOf(pauseId: string | undefined, waitId: string): string {
  return `${pauseId}:${waitId}`;
}

/** The id of the approval or question that a ticket names. */
export function waitIdOf(ticket: string): string {
  return ticket.slice(ticket.indexOf(":") + 1);
}
