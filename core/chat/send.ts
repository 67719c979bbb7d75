/**
 * Sends a request until it is answered: redirects and retries.
 * @module
 */

import { unreachable } from "../protocol/causes.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import {
  type Attempt,
  attempt,
  type ChunkOutlet,
  type HeaderReader,
} from "./attempt.ts";
import { type ChatOptions, MAX_TIMER_DELAY } from "./options.ts";
import { type Credentials, redactError } from "./redact.ts";
import { retryDelay } from "./retry.ts";
import type { TransportRequest } from "./transport.ts";
import { uuid } from "./uuid.ts";

const MAX_REDIRECTS = 5;
const AGENT_CHAT_ROUTE = /^[^?]*\/agents\/[^/?]+\/chat\/?(\?|$)/i;

/** Follows a request through all its attempts. No method throws. */
export interface Receiver extends ChunkOutlet {
  /** Whether it can still use a new attempt, `wait` milliseconds after `error`. */
  mayRetry(wait: number, error: CogitatorError): boolean;
  /** A new attempt is about to replace the one that failed. */
  restart(failed: CogitatorError): void;
  /** The reply is whole, or has failed for good. */
  end(error?: CogitatorError): void;
  /** The caller's own code threw. */
  crash(thrown: unknown): void;
}

/** A request in flight, through all its attempts. */
export interface Flight extends Attempt {
  /** No attempt will follow this one, so the request's body can be let go. */
  commit(): void;
}

/** Gives where a redirect leads, if the same request may be sent there. */
function redirectTarget(from: string, location: string): string | undefined {
  try {
    const target = new URL(location, from);
    if (target.origin === new URL(from).origin) return target.href;
  } catch {
    // Not a URL, so nowhere to go.
  }
}

/** Sends `request`, keeping the keys in `credentials` out of its errors. */
export function send(
  request: TransportRequest,
  credentials: Credentials,
  options: ChatOptions,
  receiver: Receiver,
): Flight {
  let retries = 0;
  let redirects = 0;
  let backoff: ReturnType<typeof setTimeout> | undefined;
  let cancelled = false;
  let current: Attempt | undefined;

  // An agent's tools have effects, so its server must know a retry from a new call.
  if (AGENT_CHAT_ROUTE.test(request.url)) {
    request.headers = { "idempotency-key": uuid(), ...request.headers };
  }

  const start = (): void => {
    try {
      if (!cancelled) current = attempt(request, options, receiver, ended);
    } catch (thrown) {
      ended(unreachable(thrown));
    }
  };

  const ended = (raw?: CogitatorError, header?: HeaderReader): void => {
    if (!raw) return receiver.end();
    // Status 0 is a redirect that a browser will not show.
    const { status = 200 } = raw;
    if (!status || status >= 300 && status < 400) {
      const location = header?.("location") ?? "";
      const url = status > 306 && redirects++ < MAX_REDIRECTS &&
        redirectTarget(request.url, location);
      if (url) {
        request = { ...request, url };
        return start();
      }
      raw = failure(
        "CONFIGURATION_ERROR",
        `Set options.api to the URL that it redirects to. ${
          location.split("?")[0]
        }`.trim(),
        { status, retryable: false },
      );
    }
    const error = redactError(raw, { ...options, ...credentials });
    let wait: number | undefined;
    try {
      if (header?.("x-should-retry") !== "false") {
        wait = retryDelay(error, retries++, options.retry);
      }
    } catch (thrown) {
      return receiver.crash(thrown);
    }
    if (wait === undefined || !receiver.mayRetry(wait, error)) {
      return receiver.end(error);
    }
    if (cancelled) return;
    backoff = setTimeout(() => {
      // Output that was still on its way may have been seen since.
      if (!receiver.mayRetry(0, error)) return receiver.end(error);
      receiver.restart(error);
      start();
    }, Math.min(wait, MAX_TIMER_DELAY));
  };

  start();
  return {
    cancel() {
      cancelled = true;
      clearTimeout(backoff);
      current?.cancel();
    },
    commit: () => request = { ...request, body: "" },
    usage: () => current?.usage(),
    began: () => !!current?.began(),
  };
}
