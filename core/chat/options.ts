/**
 * The options of one model call.
 * @module
 */

import type { WireFormat } from "../protocol/message.ts";
import type { ChatRequest } from "../protocol/request.ts";
import type { Dialect } from "../providers/encode_request.ts";
import type { DedupCache } from "./dedup.ts";
import type { StreamMiddleware } from "./middleware.ts";
import type { RetryConfig } from "./retry.ts";
import type { Transport } from "./transport.ts";

/** The part of `fetch` that a call uses. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** An endpoint and how to reach it. Spread it into the options of a call. */
export interface Provider {
  /** The URL to post to. In a browser it may be relative. */
  api: string;
  /** The provider's name for the model. */
  model?: string;
  /** Sent in the header that the format needs, with or without `Bearer `. */
  apiKey?: string;
  /** Extra request headers. They win over ours, whatever their letter case; `anthropic-beta` joins ours. */
  headers?: Record<string, string | undefined> | Headers;
  /** The form of the request's body. By default the end of the URL's path decides. */
  format?: WireFormat;
  /** How an OpenAI-compatible server differs from OpenAI. */
  dialect?: Dialect;
  /** Used in place of the global `fetch`, and of `transport`. */
  fetch?: Fetch;
  /** Moves the bytes in place of the global `fetch`. */
  transport?: Transport;
}

/** Deadlines in milliseconds. Pings reset none of them; `Infinity` lifts one. */
export interface Timeouts {
  /**
   * From sending a request to the model's first output.
   * @default 300000
   */
  firstOutput?: number;
  /**
   * Between two outputs, not counting time spent waiting for a slow reader.
   * @default 300000
   */
  idle?: number;
  /**
   * For the whole call, retries included.
   * @default 1800000
   */
  total?: number;
}

/** Sizes past which a reply fails with `LLM_RESPONSE_TOO_LARGE`. */
export interface ReplyLimits {
  /** The largest single event. */
  maxEventBytes?: number;
  /** The largest whole reply. */
  maxReplyBytes?: number;
}

/** Everything about one call: where it goes, what it asks and how it is guarded. */
export interface ChatOptions extends ChatRequest, Provider {
  /** Ends the call with `finishReason: "abort"`. */
  signal?: AbortSignal;
  /** Deadlines. A number is the `total`. */
  timeout?: Timeouts | number;
  /** Size limits on the reply. */
  limits?: ReplyLimits;
  /** Changes to the default retry policy, or `false` for a single attempt. */
  retry?: Partial<RetryConfig> | false;
  /** Hooks on the request, the chunks and the failure, run in order. */
  middleware?: readonly StreamMiddleware[];
  /** Lets identical calls in flight share one request. */
  dedupCache?: DedupCache;
}

/** The longest delay that a timer takes; past it, timers fire at once. */
export const MAX_TIMER_DELAY = 2 ** 31 - 1;

/** Fills in the default deadlines. */
export function resolveTimeouts(
  timeout: ChatOptions["timeout"] = {},
): Required<Timeouts> {
  const { firstOutput = 300_000, idle = 300_000, total = 1_800_000 }: Timeouts =
    typeof timeout === "number" ? { total: timeout } : timeout;
  return { firstOutput, idle, total };
}
