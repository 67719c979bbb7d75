/**
 * What every persistent store does around its database: set it up on first
 * use, check its version, wait only so long, and report failures alike.
 * @module
 */

import { MAX_TIMER_DELAY } from "../../core/chat/options.ts";
import { errorText } from "../../core/protocol/causes.ts";
import { CogitatorError, failure } from "../../core/protocol/error.ts";
import { inTime } from "../../core/runs/stopper.ts";

/** How long one call may take unless the user says otherwise, in milliseconds. */
export const DEFAULT_TIMEOUT = 10_000;

/** Refuses a `timeout` option that a timer cannot keep. */
export function checkTimeout(store: string, timeout: number): void {
  if (
    typeof timeout === "number" && timeout > 0 && timeout <= MAX_TIMER_DELAY
  ) return;
  throw failure(
    "CONFIGURATION_ERROR",
    `${store}'s timeout must be between 1 and ${MAX_TIMER_DELAY} milliseconds, not ${timeout}.`,
  );
}

/** Shares one run of `setUp` among callers, and tries again after a failure. */
export function onFirstUse(setUp: () => Promise<void>): () => Promise<void> {
  let attempt: Promise<void> | undefined;
  return () =>
    attempt ??= setUp().catch((error) => {
      attempt = undefined;
      throw error;
    });
}

/**
 * Gives the migrations that a database at `version` has yet to run.
 * @throws If newer code has migrated it further than this code knows.
 */
export function pendingMigrations<T>(
  database: string,
  migrations: readonly T[],
  version: number,
): T[] {
  if (version <= migrations.length) return migrations.slice(version);
  throw failure(
    "CONFIGURATION_ERROR",
    `Cannot use ${database}: its schema is at version ${version}, and this ` +
      `release knows only up to ${migrations.length}. Upgrade @cognikit/core.`,
  );
}

/** Wraps a driver's error. Our own pass through. */
export function unavailable(database: string, cause: unknown): CogitatorError {
  if (CogitatorError.isCogitatorError(cause)) return cause;
  return failure(
    "MEMORY_UNAVAILABLE",
    `Cannot use ${database}: ${errorText(cause)}`,
    { cause, statusCode: 503, retryable: true },
  );
}

/** Settles as `work` does, or rejects once `timeout` milliseconds have passed. */
export function within<T>(timeout: number, work: Promise<T>): Promise<T> {
  return inTime(
    work,
    timeout,
    () => new Error("no answer within the store's timeout"),
  );
}
