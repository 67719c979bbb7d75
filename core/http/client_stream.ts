/**
 * The API's event streams, as async iterators.
 * @module
 */

import { onAbort } from "../chat/on_abort.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { parseJson } from "../providers/wire.ts";
import { batchIterator } from "../sse/batch_iterator.ts";
import { streamSource } from "../sse/parse_stream.ts";
import { SSEParser } from "../sse/parser.ts";
import {
  aborted,
  type ApiRequest,
  type CallOptions,
  type ClientOptions,
  notOurAnswer,
  send,
  serverError,
} from "./client_request.ts";

type Source = ReturnType<typeof streamSource>;

/**
 * Sends `request` at the first `next()`, and yields its events up to `finish`.
 * An `error` event is thrown, and so is an end with neither. Leaving the loop
 * early hangs up.
 */
export function streamEvents<Event>(
  client: ClientOptions,
  request: ApiRequest,
  options: CallOptions,
): AsyncIterableIterator<Event> {
  return batchIterator((push: (event: Event) => void) => {
    const { signal } = options;
    const line = new AbortController();
    let source: Source | undefined;
    let stopListening: (() => void) | undefined;
    let finished = false;
    /** The envelope of a failed workflow has this too; a stream sends it ahead of its error. */
    let failed: unknown;

    const parser = new SSEParser(({ data }) => {
      if (finished || data === "[DONE]") return;
      const event = parseJson(data);
      if (!isObject(event)) throw notOurAnswer("a JSON event", data);
      if (event.type === "error") {
        throw serverError({ ...Object(failed), ...event });
      }
      if (event.event === "workflow_failed") failed = event.data;
      finished = event.type === "finish";
      push(event as Event);
    });

    /** Takes the first read too: until then the caller has seen nothing, so a retry is safe. */
    const open = async (response: Response): ReturnType<Source["read"]> => {
      const type = response.headers.get("content-type") ?? "";
      if (!/^text\/event-stream/i.test(type)) {
        throw notOurAnswer("an event stream", await response.text());
      }
      // React Native has no body stream.
      const body = response.body ?? new Blob([await response.text()]).stream();
      // The parser is never ended, so that half an event is a cut, not an event.
      source = streamSource(body, {
        push: (bytes) => parser.push(bytes),
        end: () => {},
      });
      return await source.read();
    };

    return {
      read(): ReturnType<Source["read"]> {
        if (source) return source.read();
        if (signal?.aborted) line.abort();
        stopListening = signal && onAbort(signal, () => line.abort());
        return send(client, request, { ...options, signal: line.signal }, open);
      },
      take(read): boolean {
        if (source!.take(read) && !finished) throw cut();
        return finished;
      },
      fail(error): unknown {
        if (signal?.aborted) return aborted(signal);
        return error instanceof CogitatorError || !source ? error : cut(error);
      },
      close(): void {
        stopListening?.();
        if (!finished) {
          source?.close();
          return line.abort();
        }
        // Cancelling before the body's end would cost the connection.
        void source!.read().catch(() => {}).then(source!.close);
      },
    };
  });
}

function cut(cause?: unknown): CogitatorError {
  return failure(
    "LLM_STREAM_TRUNCATED",
    "The stream ended before the run did.",
    { cause, retryable: true },
  );
}
