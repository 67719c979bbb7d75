/**
 * Which failures are tried again, and after how long.
 * @module
 */

import type { CogitatorError } from "../protocol/error.ts";
import type { ChatOptions } from "./options.ts";

/** A retry policy. It applies only until the caller has seen output. */
export interface RetryConfig {
  /** How many attempts may follow the first. */
  maxRetries: number;
  /** The longest first wait, in milliseconds. */
  initialDelay: number;
  /** The cap on backoff. A server's `Retry-After` is obeyed up to this or a minute, whichever is longer. */
  maxDelay: number;
  /** How much the longest wait grows with each retry. */
  backoffFactor: number;
  /** Decides in place of {@link isRetryableError}. It cannot overrule `x-should-retry: false`. */
  retryOn?(error: CogitatorError): boolean;
}

/** Three retries, waiting up to 1 s at first and never more than 30 s. */
export const DEFAULT_RETRY_CONFIG: Readonly<RetryConfig> = {
  maxRetries: 3,
  initialDelay: 1_000,
  maxDelay: 30_000,
  backoffFactor: 2,
};

/**
 * Whether a failure is likely to pass: a network error, 408, 429 or 5xx. An
 * error's own `retryable` wins, so an exhausted quota is not retried.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * assert.equal(isRetryableError({ status: 503 }), true);
 * ```
 */
export function isRetryableError(error: unknown): boolean {
  const { retryable, status = 0 }: Partial<CogitatorError> = Object(error);
  // `fetch` reports every network failure as a TypeError.
  return retryable ??
    (status === 408 || status === 429 || status >= 500 ||
      error instanceof TypeError);
}

/**
 * Gives a wait in milliseconds: exponential backoff with full jitter.
 *
 * @param attempt 0 for the first retry.
 */
export function calculateBackoff(
  attempt: number,
  config: Partial<RetryConfig> = {},
): number {
  const {
    initialDelay = DEFAULT_RETRY_CONFIG.initialDelay,
    maxDelay = DEFAULT_RETRY_CONFIG.maxDelay,
    backoffFactor = DEFAULT_RETRY_CONFIG.backoffFactor,
  } = config;
  // A delay of 0 times a factor that has overflowed is NaN.
  return Math.random() *
    Math.min(maxDelay, initialDelay * backoffFactor ** attempt || 0);
}

/** Gives the wait before retry number `attempt`, or nothing if there is to be none. */
export function retryDelay(
  error: CogitatorError,
  attempt: number,
  config: ChatOptions["retry"] = {},
): number | undefined {
  if (
    !config ||
    attempt >= (config.maxRetries ?? DEFAULT_RETRY_CONFIG.maxRetries) ||
    (error.retryAfter ?? 0) > Math.max(config.maxDelay ?? 0, 60_000) ||
    !(config.retryOn ?? isRetryableError)(error)
  ) return;
  return error.retryAfter || calculateBackoff(attempt, config);
}
