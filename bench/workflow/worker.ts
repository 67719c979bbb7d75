/**
 * Runs one library's workflow, in a process of its own.
 * @module
 */

import assert from "node:assert/strict";
import { cpuPerCall } from "../harness/cpu.ts";
import type { Chain } from "./chain.ts";

let work: () => Promise<void>;

/** Loads the library `id`, and builds the chain. */
export async function start(id: string, chain: Chain): Promise<void> {
  const run = (await import(`./${id}.ts`)).build(chain);
  work = async () => assert.equal(await run(), chain.nodes);
}

/** Microseconds of CPU for a run. */
export const sample = (ms: number): Promise<number> => cpuPerCall(work, ms);
