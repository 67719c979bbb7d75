/**
 * The ids of threads that a front end's chat id stands for. Anyone can work
 * one out, so each ends in a check that says who alone may create it.
 * @module
 */

import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";

const CHAT_THREAD = /^chat_([\da-f]{32})_[\da-f]{32}$/;

/** 128 bits of the SHA-256 of a JSON value. It is synchronous, as a row's `threadId` must be. */
export function shortHash(value: unknown): string {
  return bytesToHex(sha256(JSON.stringify(value))).slice(0, 32);
}

function boundTo(userId: string | undefined, chat: string): string {
  return `chat_${chat}_${shortHash([chat, userId || null])}`;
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
    : boundTo(userId, shortHash([userId || null, chatId]));
}

/** Whether a thread's id is that of another user's chat, begun or not. */
export function isOthersChat(id: string, userId: string | undefined): boolean {
  const chat = CHAT_THREAD.exec(id)?.[1];
  return chat !== undefined && id !== boundTo(userId, chat);
}
