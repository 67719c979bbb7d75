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
  // Never shortened, since an array that is emptied must be allocated again.
  const batch: (StreamChunk | undefined)[] = [];
  let size = 0;
  let position = 0;
  let ended = false;
  let left = false;
  /** The call's rejected `done`, until it has been thrown. */
  let failed: Promise<unknown> | undefined;
  /** Answers the call of `next` that found nothing to hand out. */
  let answer: ((step: Step | Promise<Step>) => void) | undefined;
  let asked: Promise<Step>;
  /** How many more calls of `next` stand in line behind that one. */
  let queued = 0;
  let resume: (() => void) | undefined;

  const add = (chunk: StreamChunk): void => {
    batch[size++] = chunk;
  };

  /** Gives the next step, if it is known yet. */
  const take = (): Step | Promise<Step> | undefined => {
    while (position < size && !left) {
      const value = batch[position]!;
      batch[position++] = undefined;
      if (!options.signal?.aborted) return { done: false, value };
      // Whoever aborts wants no more text, even if it has already arrived.
      if (value.type === "finish") {
        return { done: false, value: { ...value, finishReason: "abort" } };
      }
    }
    position = size = 0;
    if (!ended) return;
    const last = !left && failed as Promise<Step>;
    failed = undefined;
    return last || { done: true, value: undefined };
  };

  const serve = (): void => {
    const step = answer && take();
    if (!step) return;
    answer!(step);
    answer = undefined;
  };

  const start = (): ChatHandle => {
    const started = startCall(options, {
      chunk: add,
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
        add({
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

  const wait = (resolve: typeof answer): unknown => answer = resolve;
  const pull = (): Promise<Step> => {
    const step = take();
    if (step) return Promise.resolve(step);
    call ??= start();
    resume?.();
    resume = undefined;
    return new Promise(wait);
  };
  const takeTurn = (): Promise<Step> => {
    queued--;
    return pull();
  };

  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next() {
      if (!answer && !queued) return asked = pull();
      queued++;
      return asked = asked.then(takeTurn, takeTurn);
    },
    return() {
      left = ended = true;
      call?.abort();
      serve();
      return Promise.resolve({ done: true, value: undefined });
    },
  };
}
