/**
 * One request and its reply: decoding, back-pressure and the deadlines on silence.
 * @module
 */

import { reasonBehind, unreachable } from "../protocol/causes.ts";
import type { StreamChunk } from "../protocol/chunk.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import type { Usage } from "../protocol/usage.ts";
import { httpError } from "../providers/provider_error.ts";
import { ReplyDecoder, truncated } from "../providers/reply_decoder.ts";
import { append } from "../sse/pieces.ts";
import { fetchTransport } from "./fetch_transport.ts";
import { type ChatOptions, resolveTimeouts } from "./options.ts";
import type { TransportRequest } from "./transport.ts";

/** How much of an error's body is read, and for how many milliseconds. */
const MAX_ERROR_BODY = 65_536;
const ERROR_BODY_WAIT = 5_000;
/** The most milliseconds between two looks at a reply's progress. */
const WATCH_INTERVAL = 1_000;

/** Where an attempt's chunks go. Neither method throws. */
export interface ChunkOutlet {
  /** Takes one chunk. */
  chunk(chunk: StreamChunk): void;
  /** Follows each read. A promise, which must not reject, pauses reading until it resolves. */
  flush(): void | Promise<void>;
}

/** A request in flight. */
export interface Attempt {
  /** Stops it; nothing more is reported. */
  cancel(): void;
  /** The latest token counts. */
  usage(): Usage | undefined;
  /** Whether the server accepted the request and began a reply. */
  began(): boolean;
}

/** Reads a response header by its lower-case name. */
export type HeaderReader = (name: string) => string | null;

/** Sends `request` once. Unless it is cancelled, `end` is called once, and never before this returns. */
export function attempt(
  request: TransportRequest,
  options: ChatOptions,
  outlet: ChunkOutlet,
  end: (error?: CogitatorError, header?: HeaderReader) => void,
): Attempt {
  const { firstOutput, idle } = resolveTimeouts(options.timeout);
  let status = 0;
  let header: HeaderReader | undefined;
  let decoder: ReplyDecoder | undefined;
  let errorBody = "";
  let errorText: TextDecoder | undefined;
  let progress = 0;
  let due = performance.now() + firstOutput;
  let pauses = 0;
  let over = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  const close = (complete: boolean): void => {
    over = true;
    clearTimeout(timer);
    exchange.close(complete);
  };
  const finish = (error?: CogitatorError): void => {
    if (over) return;
    close(!error);
    end(error, header);
  };
  const refused = (): void => finish(httpError(status, header!, errorBody));

  // Reading the clock for each token is costly, so a timer looks for progress.
  // A deadline is never early, and late by at most one look.
  const watch = (): void => {
    const now = performance.now();
    const latest = decoder?.progress ?? 0;
    if (pauses || latest > progress) due = now + idle;
    progress = latest;
    if (due > now) {
      timer = setTimeout(watch, Math.min(due - now, idle / 10, WATCH_INTERVAL));
    } else {
      finish(timedOut(
        progress ? "idle" : "firstOutput",
        progress ? idle : firstOutput,
      ));
    }
  };

  /** Decodes one read or, given none, the end of the body. */
  const decode = (bytes?: Uint8Array, broken?: CogitatorError): void => {
    try {
      if (bytes) decoder!.push(bytes);
      else decoder!.end();
    } catch (cause) {
      return finish(
        broken ??
          (cause instanceof CogitatorError ? cause : failure(
            "LLM_INVALID_RESPONSE",
            "The reply is malformed.",
            { cause },
          )),
      );
    }
    if (!bytes || decoder!.done) return finish();
    const drained = outlet.flush();
    if (drained && !over) {
      if (!pauses++) exchange.pause();
      drained.then(() => {
        if (--pauses || over) return;
        due = performance.now() + idle;
        exchange.resume();
      });
    }
  };

  const transport = !options.fetch && options.transport ||
    fetchTransport(options.fetch);
  const exchange = transport(request, {
    head(code, read) {
      status = code;
      header = read;
      if (status >= 200 && status < 300) {
        decoder = new ReplyDecoder((chunk) => outlet.chunk(chunk), {
          ...options.limits,
          contentType: read("content-type"),
        });
      } else {
        errorText = new TextDecoder();
        clearTimeout(timer);
        timer = setTimeout(refused, Math.min(firstOutput, ERROR_BODY_WAIT));
      }
    },
    data(bytes) {
      if (decoder) return decode(bytes);
      errorBody = append(
        errorBody,
        errorText!.decode(bytes.subarray(0, MAX_ERROR_BODY), { stream: true }),
      );
      if (bytes.length > MAX_ERROR_BODY || errorBody.length >= MAX_ERROR_BODY) {
        refused();
      }
    },
    end: () => decoder ? decode() : refused(),
    error(thrown) {
      if (errorText) return refused();
      // A reply that had given its finish reason is whole, however it closed.
      if (decoder) decode(undefined, truncated(reasonBehind(thrown)));
      else finish(unreachable(thrown));
    },
  });
  watch();

  return {
    cancel: () => over || close(false),
    usage: () => decoder?.usage,
    began: () => !!decoder,
  };
}

/** The error for a missed deadline. It is not retried by default, so that a deadline means what it says. */
export function timedOut(deadline: string, ms: number): CogitatorError {
  return failure(
    "LLM_TIMEOUT",
    `The model timed out after ${ms} ms (timeout.${deadline}).`,
    { retryable: false, details: { deadline } },
  );
}
