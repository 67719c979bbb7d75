/**
 * A model call that is pulled with `for await`.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { batchIterator, type Step } from "../sse/batch_iterator.ts";
import { type ChatHandle, startCall } from "./call.ts";
import type { ChatOptions } from "./options.ts";

/**
 * Gives a model call's chunks as they are asked for. Nothing is sent before
 * the first is, a slow loop slows the server, and leaving the loop closes the
 * connection. A failure is thrown after the chunks that came before it.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * let text = "";
 * for await (
 *   const chunk of streamChat({
 *     api: "/api/chat",
 *     messages: [{ role: "user", content: "Hi" }],
 *     fetch: () =>
 *       Promise.resolve(
 *         Response.json({ message: { content: "Hello" }, finishReason: "stop" }),
 *       ),
 *   })
 * ) if (chunk.type === "text-delta") text += chunk.textDelta;
 * assert.equal(text, "Hello");
 * ```
 */
export function streamChat(
  options: ChatOptions,
): AsyncIterableIterator<StreamChunk> {
  return batchIterator<StreamChunk>(({ push, end, step }) => {
    let call: ChatHandle | undefined;
    /** Answers the call of `next` that found nothing to hand out. */
    let answer: ((next: ReturnType<typeof step>) => void) | undefined;
    let resume: (() => void) | undefined;

    const keep = (resolve: typeof answer): unknown => answer = resolve;
    const serve = (): void => {
      const waiting = answer;
      answer = undefined;
      waiting?.(step());
    };

    const start = (): ChatHandle => {
      const started = startCall(options, {
        chunk: push,
        flush() {
          // A loop that keeps up is always waiting, and never costs a pause.
          if (answer) return serve();
          const earlier = resume;
          return new Promise((resolve) => resume = () => resolve(earlier?.()));
        },
      });
      started.done.then(({ choices, usage }) => {
        choices.forEach(({ finishReason }, index) => {
          if (finishReason !== "abort" || !options.signal?.aborted) return;
          push({
            type: "finish",
            finishReason,
            ...usage && { usage },
            ...index && { index },
          });
        });
        end();
      }, (error) => end([error]));
      return started;
    };

    return {
      wait() {
        call ??= start();
        resume?.();
        resume = undefined;
        return new Promise<Step<StreamChunk>>(keep);
      },
      close() {
        call?.abort();
        serve();
      },
      review(chunk) {
        if (!options.signal?.aborted) return chunk;
        // Whoever aborts wants no more text, even if it has already arrived.
        if (chunk.type === "finish") return { ...chunk, finishReason: "abort" };
      },
    };
  });
}
