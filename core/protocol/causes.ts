/**
 * Reads the errors of `fetch` and of drivers.
 * @module
 */

import { type CogitatorError, type ErrorCode, failure } from "./error.ts";

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export function reasonBehind(thrown: unknown): unknown {
  return Object(thrown).cause ?? thrown;
}

/** What an error says. Node's for a refused dual-stack connection has only a code. */
export function errorText(error: unknown): string {
  const { message, code } = Object(error);
  return String(message || code || error);
}

/** The error for a request that got no response. */
export function unreachable(
  thrown: unknown,
  code: ErrorCode = "LLM_UNAVAILABLE",
): CogitatorError {
  const cause = reasonBehind(thrown);
  return failure(code, `Cannot reach the server: ${errorText(cause)}`, {
    cause,
    retryable: true,
  });
}
