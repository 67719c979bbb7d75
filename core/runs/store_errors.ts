/**
 * Gives a store's failures our codes.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import type { RecordKey, Snapshot, Store } from "../store/store.ts";
import { isOwnedBy } from "./record.ts";

/** Wraps a driver's error. One that a store raised on purpose passes through. */
export function storeFailure(
  cause: unknown,
  code: "MEMORY_UNAVAILABLE" | "MEMORY_WRITE_FAILED" = "MEMORY_UNAVAILABLE",
): CogitatorError {
  if (CogitatorError.isCogitatorError(cause)) return cause;
  return failure(code, `The store failed: ${(cause as Error)?.message}`, {
    cause,
    retryable: true,
  });
}

/** The failure of a store call that took too long. */
export function noAnswer(): CogitatorError {
  return storeFailure(new Error("no answer came"));
}

/** Awaits a store call, with {@link storeFailure} on rejection. */
export function fromStore<T>(call: Promise<T>): Promise<T> {
  return call.catch((cause) => Promise.reject(storeFailure(cause)));
}

/** The refusal of someone else's record. It says nothing about the record. */
export function accessDenied({ kind }: RecordKey): CogitatorError {
  return kind === "thread"
    ? failure("THREAD_ACCESS_DENIED", "This thread belongs to another user.")
    : failure("CHECKPOINT_NOT_FOUND", "There is no such run or checkpoint.");
}

/** Reads a record, if it exists, on behalf of `userId`, who must own it. */
export async function readOwned(
  store: Store,
  key: RecordKey,
  userId: string | undefined,
  parts?: Parameters<Store["read"]>[1],
): Promise<Snapshot | undefined> {
  const snapshot = await fromStore(store.read(key, parts));
  if (snapshot && !isOwnedBy(snapshot.head, userId)) {
    throw accessDenied(key);
  }
  return snapshot;
}
