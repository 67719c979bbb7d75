/**
 * One call of the typed client: its URL, its headers and its retries.
 * @module
 */

import { onAbort } from "../chat/on_abort.ts";
import { type Fetch, MAX_TIMER_DELAY } from "../chat/options.ts";
import { type RetryConfig, retryDelay } from "../chat/retry.ts";
import { uuid } from "../chat/uuid.ts";
import { unreachable } from "../protocol/causes.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { excerpt, httpError } from "../providers/provider_error.ts";
import { parseJson } from "../providers/wire.ts";

/** Request headers. One whose value is `undefined` is not sent. */
export type ClientHeaders = Headers | Record<string, string | undefined>;

/** Options of {@link createClient}. */
export interface ClientOptions {
  /** Where the API is mounted. In a page it may be a path, such as `/api`. */
  baseUrl: string | URL;
  /** Sent with every request. A function is asked before each attempt, so it can renew a token. */
  headers?: ClientHeaders | (() => ClientHeaders | Promise<ClientHeaders>);
  /** Used in place of the global `fetch`. */
  fetch?: Fetch;
  /** The retry policy, or `false` for none. By default, three retries. */
  retry?: Partial<RetryConfig> | false;
  /**
   * How a cut stream is taken up again on a server with `resumableStreams`, or
   * `false` for never. By default ten retries, counted afresh after each event.
   */
  reconnect?: Partial<RetryConfig> | false;
}

/** Options of any one call. */
export interface CallOptions {
  /** Ends the call with `RUN_ABORTED`. The server then stops the run. */
  signal?: AbortSignal;
  /** Laid over the client's headers. */
  headers?: ClientHeaders;
  /** For a call that starts work. By default a new UUID, which covers this call's own retries. */
  idempotencyKey?: string;
}

/** What a method of the client asks for. */
export interface ApiRequest {
  /** The HTTP method. */
  method: "GET" | "POST" | "DELETE";
  /** The segments of the path, unescaped. */
  path: string[];
  /** Values that are `undefined` are left out. */
  query?: object;
  /** Sent as JSON. */
  body?: unknown;
  /** The route takes an `Idempotency-Key`, which makes a POST safe to send again. */
  keyed?: boolean;
  /** A POST that is safe to send again with no key. */
  harmless?: boolean;
  /** The last frame that was had of a stream. */
  lastEventId?: string;
  /** A status outside 2xx whose body may be an answer all the same. */
  alsoAnswers?: number;
}

/** Codes whose status asks for a retry that would only spend the same time or money again. */
const LASTING =
  /_TIMEOUT$|^(BUDGET_EXCEEDED|CONFIGURATION_ERROR|UNIMPLEMENTED)$/;

/** Gives the error for a call that its caller ended. */
export function aborted(signal: AbortSignal): CogitatorError {
  return failure("RUN_ABORTED", "The call was aborted.", {
    cause: signal.reason,
  });
}

/** Makes an error of the server's `{ message, code, … }`. Other fields become `details`. */
export function serverError(
  { message, code = "INTERNAL_ERROR", type: _, ...details }: Record<
    string,
    unknown
  >,
  more?: Pick<CogitatorError, "status" | "retryable" | "retryAfter">,
): CogitatorError {
  return failure(code as CogitatorError["code"], String(message), {
    ...more,
    details,
  });
}

/** The error for a 2xx answer that is not ours, such as a web app's index page. */
export function notOurAnswer(expected: string, body: string): CogitatorError {
  return failure(
    "CONFIGURATION_ERROR",
    `Expected ${expected} but got ${excerpt(body)}. Check baseUrl.`,
    { retryable: false },
  );
}

/** Reads a JSON answer. */
export async function readJson<T>(response: Response): Promise<T> {
  const text = await response.text();
  if (response.status === 204) return undefined as T;
  const answer = parseJson(text);
  if (isObject(answer) && (response.ok || "status" in answer)) {
    return answer as T;
  }
  throw response.ok ? notOurAnswer("JSON", text) : refusal(response, text);
}

/** Sends `request` until `read` has made something of an answer, or no retry is left. */
export async function send<T>(
  client: ClientOptions,
  request: ApiRequest,
  options: CallOptions,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  const { signal } = options;
  const { method, keyed } = request;
  const [url, body] = orInvalid(() => [
    urlOf(client.baseUrl, request),
    JSON.stringify(request.body),
  ], "The request holds a cycle, a BigInt or half a surrogate pair.");
  const own = {
    "content-type": body && "application/json",
    "idempotency-key": keyed ? options.idempotencyKey ?? uuid() : undefined,
    "last-event-id": request.lastEventId,
  };
  const repeatable = keyed || request.harmless || method !== "POST";
  const policy = repeatable ? client.retry : false;

  for (let retries = 0;; retries++) {
    const shared = typeof client.headers === "function"
      ? await client.headers()
      : client.headers;
    // The runtime's own complaint would quote the value, which may be a token.
    const headers = orInvalid(
      () => merge(shared, own, options.headers),
      "A header has a character that HTTP forbids.",
    );
    let response: Response | undefined;
    let error: CogitatorError;
    try {
      signal?.throwIfAborted();
      // Called bare: Workers refuse any `this` but the global one.
      response = await (client.fetch ?? fetch)(url, {
        method,
        headers,
        body,
        signal,
      });
      if (response.ok || response.status === request.alsoAnswers) {
        return await read(response);
      }
      error = refusal(response, await response.text());
    } catch (thrown) {
      if (signal?.aborted) throw aborted(signal);
      error = thrown instanceof CogitatorError
        ? thrown
        : unreachable(thrown, "UNAVAILABLE");
    }
    const wait = response?.headers.get("x-should-retry") === "false"
      ? undefined
      : retryDelay(error, retries, policy);
    if (wait === undefined) throw error;
    await sleep(wait, signal);
  }
}

function urlOf(baseUrl: string | URL, { path, query }: ApiRequest): string {
  const [, base, search = ""] = /^([^?#]*)(?:\?([^#]*))?/.exec(
    `${baseUrl}`.trim(),
  )!;
  const params = new URLSearchParams(search);
  for (const [name, value] of Object.entries(query ?? {})) {
    if (value !== undefined) params.set(name, `${value}`);
  }
  const segments = path.map((segment) => {
    // No escape keeps these in a URL's path: they would name another route.
    if (typeof segment !== "string" || /^\.{0,2}$/.test(segment)) {
      throw failure(
        "INVALID_INPUT",
        `${JSON.stringify(segment)} cannot be a name or an id in a URL.`,
      );
    }
    return encodeURIComponent(segment);
  });
  return [base.replace(/\/+$/, ""), ...segments].join("/") +
    `?${params}`.replace(/^\?$/, "");
}

function merge(...layers: (ClientHeaders | undefined)[]): Headers {
  const headers = new Headers();
  for (const layer of layers) {
    const entries = layer && Symbol.iterator in layer
      ? layer as Headers
      : Object.entries(layer ?? {});
    for (const [name, value] of entries) {
      if (value !== undefined) headers.set(name, value);
    }
  }
  return headers;
}

function refusal({ status, headers }: Response, body: string): CogitatorError {
  const { retryAfter } = httpError(status, (name) => headers.get(name), "");
  const advice = headers.get("x-should-retry");
  const more = {
    status,
    retryAfter,
    retryable: advice === null ? undefined : advice === "true",
  };
  const { error } = Object(parseJson(body));
  if (isObject(error) && typeof error.code === "string") {
    if (LASTING.test(error.code)) more.retryable ??= false;
    return serverError(error, more);
  }
  // A proxy or the host's own middleware answered.
  const byStatus = {
    401: "UNAUTHORIZED",
    403: "UNAUTHORIZED",
    404: "NOT_FOUND",
    413: "PAYLOAD_TOO_LARGE",
  } as const;
  return failure(
    byStatus[status as 401] ?? "UNAVAILABLE",
    `HTTP ${status}: ${excerpt(body)}`,
    more,
  );
}

function orInvalid<T extends object>(step: () => T, message: string): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof CogitatorError
      ? error
      : failure("INVALID_INPUT", message);
  }
}

/** Waits `ms`, or until `signal` fires. */
function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      stopListening?.();
      resolve();
    };
    const timer = setTimeout(wake, Math.min(ms, MAX_TIMER_DELAY));
    const stopListening = signal && onAbort(signal, wake);
  });
}
