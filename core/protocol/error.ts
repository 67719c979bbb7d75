/**
 * The one error class, and its codes.
 * @module
 */

import type { JsonObject } from "./json.ts";
import type { ChatResponse } from "./request.ts";

/** What went wrong, for programs to match on. Wording may change; codes do not. */
export type ErrorCode =
  | "INVALID_INPUT"
  | "VALIDATION_ERROR"
  | "CONFIGURATION_ERROR"
  | "UNAUTHORIZED"
  | "NOT_FOUND"
  | "PAYLOAD_TOO_LARGE"
  | "UNSUPPORTED_MEDIA_TYPE"
  | "UNAVAILABLE"
  | "UNIMPLEMENTED"
  | "INTERNAL_ERROR"
  | "IDEMPOTENCY_CONFLICT"
  | "TOO_MANY_RUNS"
  | "LLM_BAD_REQUEST"
  | "LLM_CONTENT_FILTERED"
  | "LLM_CONTEXT_LENGTH_EXCEEDED"
  | "LLM_INVALID_RESPONSE"
  | "LLM_QUOTA_EXCEEDED"
  | "LLM_RATE_LIMITED"
  | "LLM_RESPONSE_TOO_LARGE"
  | "LLM_STREAM_TRUNCATED"
  | "LLM_TIMEOUT"
  | "LLM_UNAVAILABLE"
  | "RUN_ABORTED"
  | "RUN_INTERRUPTED"
  | "RUN_NOT_PAUSED"
  | "RUN_PAUSED"
  | "RUN_TIMEOUT"
  | "RUN_TOKEN_LIMIT_EXCEEDED"
  | "BUDGET_EXCEEDED"
  | "CONTENT_REFUSED"
  | "OUTCOME_UNKNOWN"
  | "THREAD_ACCESS_DENIED"
  | "THREAD_BUSY"
  | "THREAD_FORBIDDEN"
  | "THREAD_HAS_EFFECTS"
  | "APPROVAL_FORBIDDEN"
  | "INTERRUPT_ANSWER_INVALID"
  | "INTERRUPT_EXPIRED"
  | "TOOL_EXECUTION_FAILED"
  | "TOOL_INVALID_ARGS"
  | "TOOL_TIMEOUT"
  | "MEMORY_READ_FAILED"
  | "MEMORY_UNAVAILABLE"
  | "MEMORY_WRITE_FAILED"
  | "CHECKPOINT_NOT_FOUND"
  | "CHECKPOINT_MISMATCH"
  | "WORKFLOW_CYCLE_DETECTED"
  | "WORKFLOW_STEP_FAILED"
  | "SWARM_CONSENSUS_FAILED"
  | "SWARM_NO_WORKERS"
  | "SWARM_GATE_FAILED"
  | "SWARM_MAX_TURNS"
  | "AGENT_MAX_ITERATIONS"
  | "STREAM_ABORTED"
  | "STREAM_NOT_FOUND"
  | "STREAM_RESUME_GAP";

/** What a {@link CogitatorError} is made from. */
export interface CogitatorErrorOptions {
  /** The cause and the fix, for people. */
  message: string;
  /** What went wrong, for programs. */
  code: ErrorCode;
  /** The HTTP status for our server to answer with, in place of the code's own. */
  statusCode?: number;
  /** The HTTP status that the upstream server answered with. */
  status?: number;
  /** Facts for logs. They never reach a client. */
  details?: JsonObject;
  /** The error behind this one. */
  cause?: unknown;
  /** Whether the same request may succeed later. */
  retryable?: boolean;
  /** How long the upstream server asked us to wait, in milliseconds. */
  retryAfter?: number;
  /** What had arrived of the reply. */
  partial?: ChatResponse;
}

// Registered, so that the ESM and CommonJS copies of the package agree on it.
const BRAND: unique symbol = Symbol.for("cognikit.error");

/** Every failure that CogniKit raises on purpose. Match on `code`. */
export class CogitatorError extends Error {
  /** Always `CogitatorError`. */
  override readonly name = "CogitatorError";
  /** What went wrong, for programs. */
  declare readonly code: ErrorCode;
  /** The HTTP status for our server to answer with, in place of the code's own. */
  declare readonly statusCode?: number;
  /** The HTTP status that the upstream server answered with. */
  declare status?: number;
  /** Facts for logs. They never reach a client. */
  declare readonly details?: JsonObject;
  /** Whether the same request may succeed later. */
  declare retryable?: boolean;
  /** How long the upstream server asked us to wait, in milliseconds. */
  declare retryAfter?: number;
  /** What had arrived of the reply. */
  declare partial?: ChatResponse;

  /** Makes an error with a code. */
  constructor({ message, cause, ...fields }: CogitatorErrorOptions) {
    super(message, cause === undefined ? undefined : { cause });
    Object.defineProperty(Object.assign(this, fields), BRAND, { value: true });
  }

  /** Whether `value` is one of these, even from another copy of the package. */
  static isCogitatorError(value: unknown): value is CogitatorError {
    return BRAND in Object(value);
  }

  /** Makes `instanceof` agree with {@link CogitatorError.isCogitatorError}. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === CogitatorError
      ? CogitatorError.isCogitatorError(value)
      : super[Symbol.hasInstance](value);
  }
}

/** Shorthand for `new CogitatorError(…)`. */
export function failure(
  code: ErrorCode,
  message: string,
  more?: Omit<CogitatorErrorOptions, "code" | "message">,
): CogitatorError {
  return new CogitatorError({ code, message, ...more });
}
