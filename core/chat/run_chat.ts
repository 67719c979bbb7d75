/**
 * A model call that pushes to callbacks.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { CogitatorError } from "../protocol/error.ts";
import type { ChatResponse } from "../protocol/request.ts";
import { type ChatHandle, startCall } from "./call.ts";
import { callbackFault } from "./check_options.ts";
import type { ChatOptions } from "./options.ts";

/** A `CogitatorError`, or whatever your own callback or middleware threw. */
export type ChatError = Error & Partial<Omit<CogitatorError, keyof Error>>;

/** The options of {@link runChat}. Exactly one of `onFinish` and `onError` is called. */
export interface RunChatOptions extends ChatOptions {
  /** Takes each chunk as it arrives. If it throws, the call fails with that. */
  onChunk?(chunk: StreamChunk): void;
  /** Takes the whole reply, or the reply so far after an abort. `done` waits for it. */
  onFinish?(response: ChatResponse): unknown;
  /** Takes the failure. With this set, nobody need catch `done`. */
  onError?(error: ChatError): void;
}

/**
 * Starts a model call at once, and hands its chunks to callbacks.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * const { done } = runChat({
 *   api: "/api/chat",
 *   messages: [{ role: "user", content: "Hi" }],
 *   fetch: () =>
 *     Promise.resolve(
 *       Response.json({ message: { content: "Hello" }, finishReason: "stop" }),
 *     ),
 * });
 * assert.equal((await done).message.content, "Hello");
 * ```
 */
export function runChat(options: RunChatOptions): ChatHandle {
  const { onChunk, onFinish, onError, ...rest } = { ...options };
  const fault = callbackFault({ onChunk, onFinish, onError });
  const call = fault
    ? { abort() {}, done: Promise.reject(fault) }
    : startCall(rest, { chunk: (chunk) => onChunk?.(chunk) });
  const done = call.done.then(
    async (response) => {
      await onFinish?.(response);
      return response;
    },
    (error) => {
      if (typeof onError === "function") {
        onError(error);
        // Marked as handled only here, so that a throwing callback is not hidden.
        done.catch(() => {});
      }
      throw error;
    },
  );
  return { abort: call.abort, done };
}
