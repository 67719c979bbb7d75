/**
 * What a job costs the process that does it.
 * @module
 */

import { GCProfiler, getHeapStatistics, setFlagsFromString } from "node:v8";
import { cpuTime } from "../harness/cpu.ts";

/** CPU milliseconds, and megabytes allocated on the heap and in buffers. */
export interface Cost {
  cpu: number;
  memory: number;
}

// Otherwise buffers are freed between collections, where nothing counts them.
setFlagsFromString("--no-concurrent-array-buffer-sweeping");

let stop: () => Cost;

function inUse(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/** Starts counting. */
export function begin(): void {
  const collections = new GCProfiler();
  collections.start();
  const held = inUse();
  const started = cpuTime();
  stop = () => {
    const cpu = (cpuTime() - started) / 1_000;
    let bytes = inUse() - held;
    for (const { beforeGC, afterGC } of collections.stop().statistics) {
      const [before, after] = [beforeGC, afterGC].map((
        { heapStatistics: heap },
      ) => heap.usedHeapSize + heap.externalMemory);
      bytes += before - after;
    }
    return { cpu, memory: bytes / 1e6 };
  };
}

/** The cost since {@link begin}. */
export function end(): Cost {
  return stop();
}
