/**
 * The rules about a {@link Change} that every store applies alike.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import type { Change } from "./store.ts";

/** Whether a change does more than extend or end its lease. */
export function writesData(change: Change): boolean {
  return Boolean(
    change.append?.length || change.set?.length || change.unset?.length,
  ) || change.summary !== undefined || change.pinned !== undefined ||
    change.truncateFrom !== undefined;
}

/** The thread that a summary names, under which its record is indexed. */
export function threadOf(summary: string | undefined): string | undefined {
  const { threadId } = Object(summary && JSON.parse(summary));
  return typeof threadId === "string" ? threadId : undefined;
}

/** The refusal of a log entry that would overwrite or precede an earlier one. */
export function staleSeq(seq: number, lastSeq: number): CogitatorError {
  return failure(
    "INTERNAL_ERROR",
    `Cannot append log entry ${seq}: its seq must be an integer above ${lastSeq}.`,
  );
}

/**
 * Gives a record's `lastSeq` after a change.
 * @throws If the appended entries do not rise from `lastSeq`.
 */
export function lastSeqAfter(change: Change, lastSeq: number): number {
  if (change.append === undefined) return lastSeq;
  for (const { seq } of change.append) {
    if (!Number.isSafeInteger(seq) || seq <= lastSeq) {
      throw staleSeq(seq, lastSeq);
    }
    lastSeq = seq;
  }
  return lastSeq;
}
