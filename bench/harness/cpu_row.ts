/**
 * Rows whose work happens wholly inside each contender's process.
 * @module
 */

import { type Child, startAll } from "./child.ts";
import { interleave } from "./rounds.ts";
import type { Row, RowInfo } from "./row.ts";

/** Who does what. */
export interface Contest {
  /** A module that exports `start(id, job)`, and `sample(ms)` in µs of CPU. */
  worker: string;
  /** From each one's name to its id. */
  contenders: Record<string, string>;
  /** What the worker is to do, or how to start what it needs. */
  job: object | ((stack: AsyncDisposableStack) => Promise<object>);
  /** From a sample to the row's unit. */
  convert(microseconds: number): number;
  /** How long each contender works before it is measured. */
  warmUpMs?: number;
}

const SAMPLE_MS = 150;

async function warmedUp(
  stack: AsyncDisposableStack,
  { worker, contenders, job, warmUpMs = 700 }: Omit<Contest, "convert">,
): Promise<Child[]> {
  const given = typeof job === "function" ? await job(stack) : job;
  const children = await startAll(stack, worker, contenders, given);
  for (const child of children) await child.call("sample", warmUpMs);
  return children;
}

/** A row of CPU time for one job. */
export function cpuRow(info: RowInfo, contest: Contest): Row<Child[]> {
  return {
    ...info,
    setUp: (stack) => warmedUp(stack, contest),
    measure: (children) =>
      interleave(
        children,
        async (child) => contest.convert(await child.call("sample", SAMPLE_MS)),
        // The cut-off in `interleave` is for costs.
        info.moreIsBetter ? { least: Infinity } : {},
      ),
  };
}

/** A row that divides the CPU time of a job by that of a tenth of it. */
export function growthRow(
  info: Pick<RowInfo, "name" | "title">,
  contest: Pick<Contest, "worker" | "contenders">,
  [small, large]: [object, object],
): Row<Child[][]> {
  return {
    ...info,
    unit: "times the CPU",
    // Linear growth gives 10, and quadratic 100.
    target: { atMost: 15 },
    setUp: async (stack) => [
      await warmedUp(stack, { ...contest, job: small }),
      await warmedUp(stack, { ...contest, job: large }),
    ],
    measure: ([smalls, larges]) =>
      interleave(
        larges,
        async (child) =>
          await child.call("sample", SAMPLE_MS) /
          await smalls[larges.indexOf(child)].call("sample", SAMPLE_MS),
      ),
  };
}
