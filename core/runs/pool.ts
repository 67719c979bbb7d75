/**
 * Bounded concurrency.
 * @module
 */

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
