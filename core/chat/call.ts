/**
 * One model call, from its options to its reply. `runChat`, `streamChat` and
 * agents are all thin over it.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { CogitatorError } from "../protocol/error.ts";
import type { ChatResponse } from "../protocol/request.ts";
import type { Usage } from "../protocol/usage.ts";
import { type Flight, timedOut } from "./attempt.ts";
import { checkOptions, refuse } from "./check_options.ts";
import type { RequestContext, StreamMiddleware } from "./middleware.ts";
import { onAbort } from "./on_abort.ts";
import {
  type ChatOptions,
  MAX_TIMER_DELAY,
  resolveTimeouts,
} from "./options.ts";
import { BETAS, draftRequest, sealRequest } from "./prepare_request.ts";
import { addChunk, emptyDraft, toResponse } from "./reply.ts";
import { type Receiver, send } from "./send.ts";

/** Takes a call's chunks. What it throws ends the call and rejects `done`, unretried. */
export interface ChunkSink {
  /** Takes one chunk. A failure after the reply began comes as a last `error` chunk. */
  chunk(chunk: StreamChunk): void;
  /**
   * Follows each read that gave chunks. A promise pauses reading, and the
   * deadline on silence, until it settles. `done` does not wait for the last.
   */
  flush?(): void | Promise<void>;
  /**
   * Whether anybody has seen output; until then a failed attempt may be
   * retried. By default, whether any chunk but `metadata` was delivered.
   */
  shown?(): boolean;
  /** Precedes each new attempt: drop what was held. `failed.partial` has the old attempt's usage. */
  retry?(failed: CogitatorError): void;
}

/** A call in progress. */
export interface ChatHandle {
  /** Ends the call. `done` resolves with the reply so far and `finishReason: "abort"`. */
  abort(): void;
  /** The whole reply. It rejects with a `CogitatorError`, or with what your own callback threw. */
  done: Promise<ChatResponse>;
}

/** Starts a call. It never throws, and never calls `sink` before it returns. */
export function startCall(options: ChatOptions, sink: ChunkSink): ChatHandle {
  let resolve: (response: ChatResponse) => void;
  let reject: (reason: unknown) => void;
  const done = new Promise<ChatResponse>((...settlers) => {
    [resolve, reject] = settlers;
  });
  let middleware: readonly StreamMiddleware[] = [];
  let request: RequestContext;
  let stopListening: (() => void) | undefined;
  let flight: Flight | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let deadline: number;
  let draft = emptyDraft();
  let usage: Usage | undefined;
  let shown = false;
  let unflushed = false;
  let over = false;

  const reply = (unfinished: "abort" | "other" = "other"): ChatResponse =>
    toResponse(draft, unfinished, usage ?? flight?.usage());

  const release = (): void => {
    over = true;
    clearTimeout(timer);
    stopListening?.();
    flight?.cancel();
  };
  const abort = (): void => {
    release();
    resolve(reply("abort"));
  };
  const crash = (thrown: unknown): void => {
    release();
    reject(thrown);
  };

  /** Keeps what the caller's code throws away from the transport. */
  const guarded = <A, R>(step: (argument: A) => R) => (argument?: A) => {
    try {
      if (!over) return step(argument!);
    } catch (thrown) {
      crash(thrown);
    }
  };

  const deliver = (chunk: StreamChunk): void => {
    addChunk(draft, chunk);
    if (chunk.type === "finish") usage = chunk.usage ?? usage;
    shown ||= chunk.type !== "metadata";
    unflushed = true;
    sink.chunk(chunk);
  };
  const transform = (chunk: StreamChunk): void => {
    for (const hooks of middleware) {
      const changed = hooks.transformChunk?.(chunk, request);
      if (changed === null || over) return;
      if (changed) chunk = checkChunk(changed);
    }
    deliver(chunk);
  };
  const flush = guarded(() => {
    if (!unflushed) return;
    unflushed = false;
    return sink.flush?.()?.then?.(undefined, crash);
  });

  const end = guarded((error?: CogitatorError) => {
    if (error) {
      error.partial = reply();
      let chunk: StreamChunk | null | void = undefined;
      for (const hooks of middleware) {
        const offered = hooks.onError?.(error, request);
        chunk ??= offered;
      }
      if (chunk) deliver(checkChunk(chunk));
      else if (flight?.began()) {
        transform({ type: "error", error: error.message, code: error.code });
      }
      if (chunk && chunk.type !== "error") error = undefined;
    }
    flush();
    release();
    if (error) reject(error);
    else resolve(reply());
  });

  const receiver: Receiver = {
    // Not `guarded`, whose shared call site is slow for every token.
    chunk(chunk) {
      try {
        if (!over) transform(chunk);
      } catch (thrown) {
        crash(thrown);
      }
    },
    flush,
    mayRetry: (wait) =>
      performance.now() + wait < deadline &&
      !!guarded(() => !(sink.shown?.() ?? shown))(),
    restart: guarded((failed: CogitatorError) => {
      failed.partial = reply();
      draft = emptyDraft();
      usage = undefined;
      sink.retry?.(failed);
    }),
    end,
    crash,
  };

  const start = async (): Promise<void> => {
    checkOptions(options);
    const { signal } = options;
    middleware = options.middleware ?? [];
    if (signal?.aborted) return abort();
    request = draftRequest(options);
    stopListening = signal && onAbort(signal, abort);
    const { total } = resolveTimeouts(options.timeout);
    deadline = performance.now() + total;
    if (total <= MAX_TIMER_DELAY) {
      timer = setTimeout(() => end(timedOut("total", total)), total);
    }
    const betas = request.headers[BETAS];
    for (const hooks of middleware) {
      Object.assign(request, await hooks.transformRequest?.(request));
      if (over) return;
    }
    const sealed = sealRequest(request, options, betas);
    const launch = (to: Receiver): Flight => send(sealed, request, options, to);
    flight = options.dedupCache
      ? options.dedupCache.join(sealed, options, receiver, launch)
      : launch(receiver);
    if (over) flight.cancel();
  };
  start().catch(crash);

  return { abort, done };
}

/** Catches an `async` hook, whose promise would pass for a chunk and lose the real one. */
function checkChunk(chunk: StreamChunk): StreamChunk {
  if (!chunk.type) {
    refuse("options.middleware must return a chunk, not a promise");
  }
  return chunk;
}
