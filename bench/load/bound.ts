/**
 * The runtime with no store, driven past the size at which it forgets threads.
 * @module
 */

import { Child } from "../harness/child.ts";
import { round } from "../report/table.ts";
import type { Filled } from "./filler.ts";
import { count, type Finding, MiB } from "./rig.ts";

/** The default store's `maxBytes`. */
const BOUND = 256 * MiB;
/** For the code that the runs compile, which the store does not count. */
const SLACK = 4 * MiB;

/** Short threads are mostly overhead, and long ones mostly text, at one or two bytes a character. */
const MESSAGES = {
  "short messages": "Hello",
  "20,000 Latin characters": "Mild today".repeat(2_000),
  "20,000 Chinese characters": "今天天气很好。再见。".repeat(2_000),
};

async function fill(shape: string, message: string): Promise<Finding> {
  await using child = new Child(
    "The runtime",
    import.meta.resolve("./filler.ts"),
  );
  const { heap, threads } = await child.call<Filled>("fill", message);
  return {
    what: `Heap growth, with ${shape}`,
    figure: `${round(heap / MiB)} MiB for ${count(threads)} threads`,
    must: [`≤ ${BOUND / MiB} + ${SLACK / MiB} MiB`, heap <= BOUND + SLACK],
  };
}

/** Weighs a full default store, for each shape of thread. */
export async function fullStore(): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [shape, message] of Object.entries(MESSAGES)) {
    findings.push(await fill(shape, message));
  }
  return findings;
}
