/**
 * CPU time, read inside a contender's process.
 * @module
 */

import process from "node:process";

/** Microseconds of user and system time so far, on every thread. */
export function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/**
 * Repeats `work` for at least `ms`.
 * @param work Throws if its output is wrong.
 * @returns Microseconds of CPU for each time.
 */
export async function cpuPerCall(
  work: () => Promise<void>,
  ms: number,
): Promise<number> {
  const until = performance.now() + ms;
  const before = cpuTime();
  let calls = 0;
  do {
    await work();
    calls++;
  } while (performance.now() < until);
  return (cpuTime() - before) / calls;
}
