/**
 * How a failure is told to a client.
 * @module
 */

import { CogitatorError, type ErrorCode, failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import {
  isMasked,
  type PublicError,
  publicError,
} from "../protocol/public_error.ts";
import type { Logger } from "../runs/logger.ts";
import { cameAfterEffect } from "../runs/runner.ts";

/** The HTTP status of each code. */
const STATUS_OF_CODE: Readonly<Record<ErrorCode, number>> = {
  AGENT_MAX_ITERATIONS: 400,
  CONTENT_REFUSED: 400,
  INTERRUPT_ANSWER_INVALID: 400,
  INVALID_INPUT: 400,
  LLM_BAD_REQUEST: 400,
  LLM_CONTENT_FILTERED: 400,
  LLM_CONTEXT_LENGTH_EXCEEDED: 400,
  RUN_TOKEN_LIMIT_EXCEEDED: 400,
  SWARM_MAX_TURNS: 400,
  TOOL_INVALID_ARGS: 400,
  VALIDATION_ERROR: 400,
  WORKFLOW_CYCLE_DETECTED: 400,
  UNAUTHORIZED: 401,
  LLM_QUOTA_EXCEEDED: 402,
  APPROVAL_FORBIDDEN: 403,
  THREAD_ACCESS_DENIED: 403,
  THREAD_FORBIDDEN: 403,
  CHECKPOINT_NOT_FOUND: 404,
  NOT_FOUND: 404,
  STREAM_NOT_FOUND: 404,
  CHECKPOINT_MISMATCH: 409,
  IDEMPOTENCY_CONFLICT: 409,
  OUTCOME_UNKNOWN: 409,
  RUN_ABORTED: 409,
  RUN_INTERRUPTED: 409,
  RUN_NOT_PAUSED: 409,
  RUN_PAUSED: 409,
  STREAM_ABORTED: 409,
  THREAD_BUSY: 409,
  THREAD_HAS_EFFECTS: 409,
  INTERRUPT_EXPIRED: 410,
  STREAM_RESUME_GAP: 410,
  PAYLOAD_TOO_LARGE: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
  BUDGET_EXCEEDED: 429,
  LLM_RATE_LIMITED: 429,
  TOO_MANY_RUNS: 429,
  CONFIGURATION_ERROR: 500,
  INTERNAL_ERROR: 500,
  MEMORY_READ_FAILED: 500,
  MEMORY_WRITE_FAILED: 500,
  SWARM_CONSENSUS_FAILED: 500,
  SWARM_GATE_FAILED: 500,
  TOOL_EXECUTION_FAILED: 500,
  WORKFLOW_STEP_FAILED: 500,
  UNIMPLEMENTED: 501,
  LLM_INVALID_RESPONSE: 502,
  LLM_RESPONSE_TOO_LARGE: 502,
  LLM_STREAM_TRUNCATED: 502,
  LLM_UNAVAILABLE: 503,
  MEMORY_UNAVAILABLE: 503,
  SWARM_NO_WORKERS: 503,
  UNAVAILABLE: 503,
  LLM_TIMEOUT: 504,
  RUN_TIMEOUT: 504,
  TOOL_TIMEOUT: 504,
};

/** The body of every error answer. */
export interface ErrorResponse {
  /** What went wrong. A failed workflow adds the `checkpointId` to resume from. */
  error: PublicError & { checkpointId?: string };
}

/** All that a client may learn of a failure. */
export interface Refusal extends PublicError {
  /** The HTTP status. */
  status: number;
  /** `retry-after` and `x-should-retry`, where they apply. */
  headers: Record<string, string>;
  /** What {@link withFields} added. */
  fields?: JsonObject;
  /** Whether a tool or node had begun. */
  afterEffect?: boolean;
}

const DAY_IN_SECONDS = 86_400;
const added = new WeakMap<object, { cause: unknown; fields: JsonObject }>();

/**
 * Gives an error to throw in place of `cause`, whose envelope also has
 * `fields`. It is a new one, since many runs can fail with the same object.
 */
export function withFields(cause: unknown, fields: JsonObject): CogitatorError {
  const { code, message } = publicError(cause);
  const { retryable } = Object(cause);
  const error = failure(code, message, { cause, retryable });
  added.set(error, { cause, fields });
  return error;
}

const stored = new WeakMap<object, Refusal>();

/** Gives an error to throw that is answered exactly as an earlier one was. */
export function refuseAgain(refusal: Refusal): CogitatorError {
  const error = failure(refusal.code, refusal.message);
  stored.set(error, refusal);
  return error;
}

/** The HTTP status for any thrown value. */
export function statusOf(error: unknown): number {
  if (!CogitatorError.isCogitatorError(error)) return 500;
  const status = error.statusCode ?? STATUS_OF_CODE[error.code];
  return Number.isInteger(status) && status >= 400 && status <= 599
    ? status
    : 500;
}

/** Masks a thrown value, and logs it if that hides anything. */
export function refusalOf(thrown: unknown, logger?: Logger): Refusal {
  const earlier = stored.get(thrown as object);
  if (earlier) return earlier;
  const wrapped = added.get(thrown as object);
  const error = wrapped ? wrapped.cause : thrown;
  if (isMasked(error)) logger?.error("A request failed", { error });
  const headers: Record<string, string> = {};
  if (CogitatorError.isCogitatorError(error) && error.retryAfter! >= 0) {
    const seconds = Math.ceil(error.retryAfter! / 1_000);
    headers["retry-after"] = String(Math.min(seconds, DAY_IN_SECONDS));
  }
  const { retryable, code } = Object(error);
  if (code === "MEMORY_UNAVAILABLE") headers["retry-after"] ??= "1";
  const status = statusOf(error);
  const afterEffect = cameAfterEffect(error);
  // Clients retry a 5xx unless told not to, and a provider's refusal of our key is one.
  const final = status >= 500 || code === "OUTCOME_UNKNOWN";
  if (afterEffect || final && retryable === false) {
    headers["x-should-retry"] = "false";
  }
  const fields = wrapped?.fields;
  return { ...publicError(error), status, headers, fields, afterEffect };
}
