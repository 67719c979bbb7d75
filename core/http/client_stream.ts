/**
 * The API's event streams, as async iterators that outlast a cut connection.
 * @module
 */

import { onAbort } from "../chat/on_abort.ts";
import type { Fetch } from "../chat/options.ts";
import { uuid } from "../chat/uuid.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { parseJson } from "../providers/wire.ts";
import { readIterator } from "../sse/read_iterator.ts";
import { streamSource } from "../sse/parse_stream.ts";
import { type SSEEvent, SSEParser } from "../sse/parser.ts";
import {
  aborted,
  type ApiRequest,
  type CallOptions,
  type ClientOptions,
  notOurAnswer,
  send,
  serverError,
} from "./client_request.ts";
import { SilenceWatch } from "./client_silence.ts";

type Source = ReturnType<typeof streamSource>;
/** A read, or nothing if its events have been taken already. */
type Read = Awaited<ReturnType<Source["read"]>> | void;

/** About half a minute of tries, in which a replica restarts or a phone changes network. */
const RECONNECT = { maxRetries: 10, initialDelay: 250, maxDelay: 15_000 };

/**
 * Sends `request` at the first `next()`, and yields its events up to `finish`.
 * An `error` event is thrown, and so is an end with neither, unless the frames
 * have ids to come back with. Leaving the loop early hangs up.
 */
export function streamEvents<Event>(
  client: ClientOptions,
  request: ApiRequest,
  options: CallOptions,
): AsyncIterableIterator<Event> {
  return readIterator<Event, Read>((push) => {
    const { signal, idempotencyKey = uuid() } = options;
    const attaching = request.method === "GET";
    const line = new AbortController();
    let source: Source | undefined;
    let stopListening: (() => void) | undefined;
    let lastId: string | undefined;
    /** Whether this connection has brought an event. */
    let heard = false;
    let finished = false;
    /** Why the stream has failed for good. */
    let fault: CogitatorError | undefined;
    /** Why this connection has ended before the run. */
    let cutBy: CogitatorError | undefined;
    /** The envelope of a failed workflow has this too; a stream sends it ahead of its error. */
    let failed: unknown;
    /** Ends the latest reconnection alone. */
    let attempt: AbortController | undefined;
    const silence = new SilenceWatch(() => {
      source?.close();
      attempt?.abort(new Error("it has fallen silent"));
    });
    onAbort(line.signal, () => attempt?.abort());

    /** A reconnection is answered at once, so silence counts before its head too. */
    const fetchAgain: Fetch = (url, init) => {
      const { signal } = attempt = new AbortController();
      const asked = (client.fetch ?? fetch)(url, { ...init, signal });
      return silence.over(Promise.resolve(asked));
    };

    function onEvent({ data, id = lastId }: SSEEvent): void {
      if (finished || fault || data === "[DONE]") return;
      const event = parseJson(data);
      if (!isObject(event)) fault = notOurAnswer("a JSON event", data);
      else if (event.type !== "error") {
        if (event.event === "workflow_failed") failed = event.data;
        if (event.type === "start" && id) event.streamId = streamIdOf(id);
        finished = event.type === "finish";
        push(event as Event);
      } else if (
        (id || attaching) && id === lastId &&
        /UNAVAILABLE$/.test(`${event.code}`)
      ) {
        // With no id of its own, this is the replica's trouble and not the run's.
        return void (cutBy = serverError(event, { retryable: true }));
      } else fault = serverError({ ...Object(failed), ...event });
      lastId = id;
      heard = true;
    }

    function takeBytes(read: Exclude<Read, void>): void {
      if (source!.take(read)) cutBy ??= cut();
    }

    /** Reads up to the first event too: until then, sending again repeats nothing. */
    async function open(response: Response): Promise<void> {
      const type = response.headers.get("content-type") ?? "";
      if (!/^text\/event-stream/i.test(type)) {
        throw notOurAnswer("an event stream", await response.text());
      }
      // React Native has no body stream.
      const body = response.body ?? new Blob([await response.text()]).stream();
      const parser = new SSEParser(onEvent);
      source?.close();
      // The parser is never ended, so that half an event is a cut, not an event.
      source = streamSource(body, {
        push: (bytes) => parser.push(bytes),
        end: () => {},
      });
      silence.expect(response);
      heard = false;
      cutBy = undefined;
      while (!heard) {
        if (cutBy) throw cutBy;
        takeBytes(await silence.over(source.read()));
      }
    }

    function connect(): Promise<void> {
      const { reconnect } = client;
      const retry = lastId ? { ...RECONNECT, ...reconnect } : client.retry;
      return send(
        { ...client, retry, fetch: lastId ? fetchAgain : client.fetch },
        { ...request, lastEventId: lastId },
        { ...options, idempotencyKey, signal: line.signal },
        open,
      );
    }

    /** Hanging up would not stop a resumable run. One that was only attached to is left alone. */
    function stop(): void {
      line.abort();
      if (attaching || (heard && !lastId)) return;
      // Before its first event has come, a stream is known only by its key.
      const id = lastId ? streamIdOf(lastId) : idempotencyKey;
      const path = ["streams", id, "cancel"];
      send(
        client,
        { method: "POST", path, body: {}, harmless: true },
        { headers: options.headers },
        (response) => response.text(),
      ).catch(() => {});
    }

    const resumable = (): boolean =>
      !!lastId && client.reconnect !== false && !line.signal.aborted;

    return {
      read(): Promise<Read> {
        if (source && !cutBy) {
          const read = silence.over(source.read());
          return lastId ? read.catch((e) => void (cutBy = cut(e))) : read;
        }
        if (signal?.aborted) line.abort();
        stopListening ??= signal && onAbort(signal, stop);
        return connect();
      },
      take(read): boolean {
        if (read) takeBytes(read);
        if (fault) throw fault;
        if (cutBy && !finished && !resumable()) throw cutBy;
        return finished;
      },
      fail(error): unknown {
        if (signal?.aborted) return aborted(signal);
        return error instanceof CogitatorError || !source ? error : cut(error);
      },
      close(): void {
        stopListening?.();
        silence.stop();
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

function streamIdOf(eventId: string): string {
  return eventId.split(":")[0];
}

function cut(cause?: unknown): CogitatorError {
  return failure(
    "LLM_STREAM_TRUNCATED",
    "The stream ended before the run did.",
    { cause, retryable: true },
  );
}
