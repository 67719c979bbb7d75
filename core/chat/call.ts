/**
 * One model call, from its options to its reply. `runChat`, `streamChat` and
 * agents are all thin over it.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import type { CogitatorError } from "../protocol/error.ts";
import type { ChatResponse } from "../protocol/request.ts";
import type { Usage } from "../protocol/usage.ts";
import { timedOut } from "./attempt.ts";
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
import { type Flight, type Receiver, send } from "./send.ts";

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
  let call: Call;
  const done = new Promise<ChatResponse>((resolve, reject) => {
    call = new Call(sink, resolve, reject);
    call.start(options).catch((thrown) => call.crash(thrown));
  });
  return { abort: call!.abort, done };
}

/** Keeps what the caller's code throws away from the transport. */
class Call implements Receiver {
  #sink: ChunkSink;
  #resolve: (response: ChatResponse) => void;
  #reject: (reason: unknown) => void;
  #middleware: readonly StreamMiddleware[] = [];
  #request!: RequestContext;
  #stopListening: (() => void) | undefined;
  #flight: Flight | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #deadline = 0;
  #draft = emptyDraft();
  #usage: Usage | undefined;
  #delivered = false;
  #shown = false;
  #unflushed = false;
  #over = false;

  constructor(
    sink: ChunkSink,
    resolve: (response: ChatResponse) => void,
    reject: (reason: unknown) => void,
  ) {
    this.#sink = sink;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  abort = (): void => {
    if (this.#over) return;
    this.#release();
    this.#resolve(this.#reply("abort"));
  };

  async start(options: ChatOptions): Promise<void> {
    checkOptions(options);
    const { signal, middleware = [] } = options;
    this.#middleware = middleware;
    if (signal?.aborted) return this.abort();
    const request = this.#request = draftRequest(options);
    this.#stopListening = signal && onAbort(signal, this.abort);
    this.#endAfter(resolveTimeouts(options.timeout).total);
    const betas = request.headers[BETAS];
    for (const hooks of middleware) {
      Object.assign(request, await hooks.transformRequest?.(request));
      if (this.#over) return;
    }
    const sealed = sealRequest(request, options, betas);
    const launch = (to: Receiver): Flight => send(sealed, request, options, to);
    this.#flight = options.dedupCache
      ? options.dedupCache.join(sealed, options, this, launch)
      : launch(this);
    if (this.#over) this.#flight.cancel();
  }

  // This and `flush` do without `#guard`, which would cost a closure for each token.
  chunk(chunk: StreamChunk): void {
    try {
      if (!this.#over) this.#transform(chunk);
    } catch (thrown) {
      this.crash(thrown);
    }
  }

  flush(): void | Promise<void> {
    if (this.#over || !this.#unflushed) return;
    this.#unflushed = false;
    try {
      if (!this.#shown && this.#isShown()) this.#flight?.commit();
      return this.#sink.flush?.()?.then?.(
        undefined,
        (thrown) => this.crash(thrown),
      );
    } catch (thrown) {
      this.crash(thrown);
    }
  }

  mayRetry(wait: number): boolean {
    return performance.now() + wait < this.#deadline &&
      !!this.#guard(() => !this.#isShown());
  }

  restart(failed: CogitatorError): void {
    this.#guard(() => {
      failed.partial = this.#reply();
      this.#draft = emptyDraft();
      this.#usage = undefined;
      this.#sink.retry?.(failed);
    });
  }

  end(error?: CogitatorError): void {
    this.#guard(() => {
      if (error) {
        error.partial = this.#reply();
        let chunk: StreamChunk | null | void = undefined;
        for (const hooks of this.#middleware) {
          const offered = hooks.onError?.(error, this.#request);
          chunk ??= offered;
        }
        if (chunk) this.#deliver(checkChunk(chunk));
        else if (this.#flight?.began()) {
          this.#transform({
            type: "error",
            error: error.message,
            code: error.code,
          });
        }
        if (chunk && chunk.type !== "error") error = undefined;
      }
      this.flush();
      this.#release();
      if (error) this.#reject(error);
      else this.#resolve(this.#reply());
    });
  }

  crash(thrown: unknown): void {
    this.#release();
    this.#reject(thrown);
  }

  #guard<T>(step: () => T): T | undefined {
    try {
      if (!this.#over) return step();
    } catch (thrown) {
      this.crash(thrown);
    }
  }

  #endAfter(total: number): void {
    this.#deadline = performance.now() + total;
    if (total > MAX_TIMER_DELAY) return;
    this.#timer = setTimeout(() => this.end(timedOut("total", total)), total);
  }

  #isShown(): boolean {
    return this.#shown ||= this.#sink.shown?.() ?? this.#delivered;
  }

  #transform(chunk: StreamChunk): void {
    for (const hooks of this.#middleware) {
      const changed = hooks.transformChunk?.(chunk, this.#request);
      if (changed === null || this.#over) return;
      if (changed) chunk = checkChunk(changed);
    }
    this.#deliver(chunk);
  }

  #deliver(chunk: StreamChunk): void {
    addChunk(this.#draft, chunk);
    if (chunk.type === "finish") this.#usage = chunk.usage ?? this.#usage;
    this.#delivered ||= chunk.type !== "metadata";
    this.#unflushed = true;
    this.#sink.chunk(chunk);
  }

  #reply(unfinished: "abort" | "other" = "other"): ChatResponse {
    return toResponse(
      this.#draft,
      unfinished,
      this.#usage ?? this.#flight?.usage(),
    );
  }

  #release(): void {
    this.#over = true;
    clearTimeout(this.#timer);
    this.#stopListening?.();
    this.#flight?.cancel();
  }
}

/** Catches an `async` hook, whose promise would pass for a chunk and lose the real one. */
function checkChunk(chunk: StreamChunk): StreamChunk {
  if (!chunk.type) {
    refuse("options.middleware must return a chunk, not a promise");
  }
  return chunk;
}
