/**
 * Lets identical calls in flight share one request.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { CogitatorError } from "../protocol/error.ts";
import { Latch } from "../sse/latch.ts";
import { type ChatOptions, resolveTimeouts } from "./options.ts";
import { draftRequest } from "./prepare_request.ts";
import type { Flight, Receiver } from "./send.ts";
import type { TransportRequest } from "./transport.ts";

/** The requests in flight. Pass the same one as `dedupCache` to calls that may share. */
export interface DedupCache {
  /** How many requests are in flight. Nothing is kept once a request has ended. */
  readonly size: number;
  /**
   * Attaches a call to the identical request in flight, or launches it.
   * @internal
   */
  join(
    request: TransportRequest,
    options: ChatOptions,
    receiver: Receiver,
    launch: (receiver: Receiver) => Flight,
  ): Flight;
}

function requestKey({ url, headers, body }: TransportRequest): string {
  return JSON.stringify([url, Object.entries(headers).sort()]) + body;
}

/**
 * Gives a string that is equal for two calls only if their URL, headers and
 * body are. A cache compares calls the same way, after their middleware has
 * run. The string holds the headers, so do not log it.
 */
export function defaultDedupKey(options: ChatOptions): string {
  const request = draftRequest(options);
  return requestKey({ ...request, body: JSON.stringify(request.body) });
}

/** Each caller gets its own copy of an error, to carry its own partial reply. */
function copyError(error: CogitatorError): CogitatorError {
  const { message, cause } = error;
  return new CogitatorError({ ...error, message, cause });
}

/** Starts a request that any number of calls can watch; gives the way to join it. */
function share(
  launch: (receiver: Receiver) => Flight,
  forget: () => void,
): (receiver: Receiver) => Flight {
  /** The current attempt's chunks as JSON, so that no caller can change another's. */
  let log: string[] = [];
  /** Each caller, and how much of the log it has been given. */
  const views = new Map<Receiver, number>();
  /** The callers who have asked for a pause. They are given nothing, so they hold nothing. */
  const behind = new Set<Receiver>();
  let flight: Flight | undefined;
  /** The pause that begins when every caller is behind. */
  const pause = new Latch();

  const catchUp = (view: Receiver): void => {
    for (let next; (next = views.get(view)!) < log.length;) {
      views.set(view, next + 1);
      view.chunk(JSON.parse(log[next]) as StreamChunk);
    }
  };
  const each = (visit: (view: Receiver) => unknown): void =>
    [...views.keys()].forEach((view) => {
      catchUp(view);
      visit(view);
    });
  const serve = (view: Receiver): void => {
    if (behind.has(view)) return;
    catchUp(view);
    const drained = view.flush();
    if (!drained) return pause.release();
    if (views.has(view)) behind.add(view);
    drained.then(() => behind.delete(view) && serve(view));
  };

  const hub: Receiver = {
    chunk: (chunk) => log.push(JSON.stringify(chunk)),
    flush() {
      [...views.keys()].forEach(serve);
      // The fastest caller sets the pace.
      if (views.size === 0 || behind.size < views.size) return;
      pause.release();
      return pause.wait();
    },
    mayRetry(wait, error) {
      each((view) => view.mayRetry(wait, error) || view.end(copyError(error)));
      // A call that joins during the wait must not see the failed attempt.
      log = [];
      return views.size > 0;
    },
    restart(failed) {
      for (const view of views.keys()) views.set(view, 0);
      each((view) => view.restart(copyError(failed)));
    },
    end(error) {
      forget();
      each((view) => view.end(error && copyError(error)));
    },
    crash(thrown) {
      forget();
      each((view) => view.crash(thrown));
    },
  };

  return (view) => {
    views.set(view, 0);
    // Later, since a call's sink hears nothing before the call has returned.
    if (flight) queueMicrotask(() => serve(view));
    flight ??= launch(hub);
    return {
      ...flight,
      // Another caller may still need a retry.
      commit() {},
      cancel() {
        behind.delete(view);
        if (!views.delete(view) || views.size > 0) return;
        forget();
        flight!.cancel();
      },
    };
  };
}

/**
 * Makes a cache through which identical calls share one request. A call that
 * joins late gets every chunk, and an abort ends only the aborting call. The
 * first call's retry policy serves them all.
 */
export function createDedupCache(): DedupCache {
  const inFlight = new Map<string, (receiver: Receiver) => Flight>();
  // A custom `fetch` may add credentials of its own, so calls share only through the same one.
  const carriers = new WeakMap<object, number>();
  let carrierCount = 0;

  return {
    get size() {
      return inFlight.size;
    },
    join(request, options, receiver, launch) {
      const carrier = options.fetch ?? options.transport ?? inFlight;
      if (!carriers.has(carrier)) carriers.set(carrier, carrierCount++);
      const { firstOutput, idle } = resolveTimeouts(options.timeout);
      const key = JSON.stringify([
        carriers.get(carrier),
        firstOutput,
        idle,
        options.limits,
      ]) + requestKey(request);

      let join = inFlight.get(key);
      if (!join) {
        join = share(launch, () => {
          if (inFlight.get(key) === join) inFlight.delete(key);
        });
        inFlight.set(key, join);
      }
      return join(receiver);
    },
  };
}
