/**
 * A model call that is pulled with `for await`.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { type ChatHandle, startCall } from "./call.ts";
import type { ChatOptions } from "./options.ts";

type Step = IteratorResult<StreamChunk, undefined>;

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
  let call: ChatHandle | undefined;
  let batch: StreamChunk[] = [];
  let position = 0;
  let ended = false;
  let left = false;
  /** The call's rejected `done`, until it has been thrown. */
  let failed: Promise<unknown> | undefined;
  /** Calls of `next` that found nothing to hand out, oldest first. */
  const waiting: ((step: Step | Promise<Step>) => void)[] = [];
  let resume: (() => void) | undefined;

  /** Gives the next step, if it is known yet. */
  const take = (): Step | Promise<Step> | undefined => {
    while (position < batch.length && !left) {
      const value = batch[position++];
      if (!options.signal?.aborted) return { done: false, value };
      // Whoever aborts wants no more text, even if it has already arrived.
      if (value.type === "finish") {
        return { done: false, value: { ...value, finishReason: "abort" } };
      }
    }
    batch = [];
    position = 0;
    if (!ended) return;
    const last = !left && failed as Promise<Step>;
    failed = undefined;
    return last || { done: true, value: undefined };
  };

  const serve = (): void => {
    for (let step; waiting.length && (step = take());) waiting.shift()!(step);
  };

  const start = (): ChatHandle => {
    const started = startCall(options, {
      chunk: (chunk) => batch.push(chunk),
      flush() {
        // A loop that keeps up is always waiting, and never costs a pause.
        if (waiting.length) return serve();
        const earlier = resume;
        return new Promise((resolve) => resume = () => resolve(earlier?.()));
      },
    });
    started.done.then(({ choices, usage }) => {
      choices.forEach(({ finishReason }, index) => {
        if (finishReason !== "abort" || !options.signal?.aborted) return;
        batch.push({
          type: "finish",
          finishReason,
          ...usage && { usage },
          ...index && { index },
        });
      });
    }, () => {
      failed = started.done;
    }).then(() => {
      ended = true;
      serve();
    });
    return started;
  };

  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next() {
      const step = !waiting.length && take();
      if (step) return Promise.resolve(step);
      call ??= start();
      resume?.();
      resume = undefined;
      return new Promise((resolve) => waiting.push(resolve));
    },
    return() {
      left = ended = true;
      call?.abort();
      serve();
      return Promise.resolve({ done: true, value: undefined });
    },
  };
}
