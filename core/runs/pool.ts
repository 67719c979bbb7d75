/**
 * Bounded concurrency.
 * @module
 */

import { Paused } from "./waits.ts";

/**
 * Does `work` for each item in order, `limit` at a time. After a failure no
 * more items start, and those under way finish before the failure is thrown,
 * so that nothing is still running when the caller moves on.
 */
export async function inParallel<T>(
  items: readonly T[],
  limit: number,
  work: (item: T, index: number) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < items.length && failures.length === 0) {
      try {
        await work(items[next], next++);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(
    Array.from({ length: Math.min(limit, items.length) }, worker),
  );
  if (failures.length) throw failures[0];
}

/**
 * Like {@link inParallel}, but an item that pauses holds up no other, so that
 * everything that needs an answer is asked together.
 */
export async function untilPaused<T>(
  items: readonly T[],
  limit: number,
  work: (item: T, index: number) => Promise<void>,
): Promise<void> {
  let paused: Paused | undefined;
  await inParallel(
    items,
    limit,
    (item, index) =>
      work(item, index).catch((error) => {
        if (!(error instanceof Paused)) throw error;
        paused = error;
      }),
  );
  if (paused) throw paused;
}
