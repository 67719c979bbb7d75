/**
 * Memory, read inside a contender's process.
 * @module
 */

import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

/** Bytes of resident memory, once garbage is collected and handed back. */
export async function residentBytes(): Promise<number> {
  for (let pass = 0; pass < 2; pass++) {
    gc!({ type: "major", execution: "sync", flavor: "last-resort" });
    await sleep(100);
  }
  return process.memoryUsage.rss();
}
