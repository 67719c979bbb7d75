/**
 * What a client or a model may learn of a failure.
 * @module
 */

import { CogitatorError, type ErrorCode } from "./error.ts";

/** A failure with nothing internal in it. */
export interface PublicError {
  /** For people. */
  message: string;
  /** For programs. */
  code: ErrorCode;
}

// The real messages of these quote a provider, a driver or the configuration.
const FIXED: Partial<Record<ErrorCode, string>> = {
  INTERNAL_ERROR: "Internal server error",
  CONFIGURATION_ERROR: "The server is not configured correctly",
  LLM_BAD_REQUEST: "The model's provider refused the request",
  LLM_CONTENT_FILTERED: "The model's provider filtered the content",
  LLM_CONTEXT_LENGTH_EXCEEDED: "The conversation is too long for the model",
  LLM_INVALID_RESPONSE: "The model's reply could not be read",
  LLM_QUOTA_EXCEEDED: "The quota with the model's provider is used up",
  LLM_RATE_LIMITED: "The model's provider is limiting requests",
  LLM_RESPONSE_TOO_LARGE: "The model's reply is too large",
  LLM_STREAM_TRUNCATED: "The model's reply was cut short",
  LLM_TIMEOUT: "The model did not answer in time",
  LLM_UNAVAILABLE: "The model is unavailable",
  MEMORY_READ_FAILED: "Stored data could not be read",
  MEMORY_UNAVAILABLE: "The store is unavailable",
  MEMORY_WRITE_FAILED: "The run's progress could not be stored",
};

/** Whether {@link publicError} hides this error's own message, so that only a log can keep it. */
export function isMasked(error: unknown): boolean {
  return !CogitatorError.isCogitatorError(error) ||
    Object.hasOwn(FIXED, error.code);
}

/** Reduces any thrown value to what is safe to show. */
export function publicError(error: unknown): PublicError {
  const { code, message } = CogitatorError.isCogitatorError(error)
    ? error
    : { code: "INTERNAL_ERROR" as const, message: "" };
  return { message: FIXED[code] ?? message, code };
}
