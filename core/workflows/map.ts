/**
 * Runs a node over a list, with an entry in the journal for each item.
 * @module
 */

import { CogitatorError } from "../protocol/error.ts";
import { publicError } from "../protocol/public_error.ts";
import type { Journal } from "../runs/journal.ts";
import { Paused } from "../runs/waits.ts";
import type { Execution } from "./execution.ts";
import type { MapOutcome } from "./node.ts";
import { type Attempt, type Finished, mismatch } from "./progress.ts";
import { freeze } from "./state.ts";
import { perform, stepFailed, type Task } from "./task.ts";
import type { GraphNode } from "./workflow.ts";

/** The entries of a map's items, by index, in that map's branch of the journal. */
export function itemsOf(branch: Journal): Journal {
  return branch.at("item");
}

/** Runs the items that are not yet done, and gathers all results in the list's order. */
export async function runMap(
  execution: Execution,
  node: GraphNode,
  { visit, rerun }: Pick<Task, "visit" | "rerun">,
): Promise<Finished> {
  const { progress, reporter } = execution;
  const { items: listOf, into, concurrency } = node.mapping!;
  const items = listOf(progress.state.copy());
  if (!Array.isArray(items)) throw stepFailed(node, "has no list to map over");
  const branch = execution.branchOf(node);
  const length = branch.get<number>("length") ?? items.length;
  if (length !== items.length) mismatch(node.name, `had ${length} items`);
  branch.set("length", length);

  const stored = itemsOf(branch);
  const tasks = Array.from(items, (item, index): Task => {
    const record = stored.get<Attempt>(`${index}`) ?? {};
    return { node, visit, index, item, rerun, record };
  });
  const left = tasks.filter((task) => !task.record.result);
  let done = length - left.length;
  let shown = 0;
  if (progress.saving) await reporter.commit();
  const limit = concurrency ?? execution.caps.maxConcurrency;
  await execution.each(left, limit, async (task) => {
    const wait = execution.pace(Date.now());
    if (wait) await wait;
    task.record.result = await runItem(execution, task);
    execution.mark(task, undefined);
    const percent = Math.floor(100 * ++done / length);
    if (percent > shown) reporter.progressed(node.name, shown = percent);
  });

  const results = tasks.map((task) => task.record.result!);
  const output = freeze(results.map((result) => result.output), "output");
  // Those of an earlier leg were read from the store, and are not yet frozen.
  const writes = results.flatMap((result) => freeze(result.writes, "") ?? []);
  if (into !== undefined) writes.push([into, output]);
  return { output, writes };
}

async function runItem(execution: Execution, task: Task): Promise<Finished> {
  const { node } = task;
  if (!node.mapping!.collect) return perform(execution, task);
  try {
    const { output, writes } = await perform(execution, task);
    return { output: { ok: true, output } satisfies MapOutcome, writes };
  } catch (error) {
    const unknown = CogitatorError.isCogitatorError(error) &&
      error.code === "OUTCOME_UNKNOWN";
    if (unknown || error instanceof Paused || execution.run.stopper.reason) {
      throw error;
    }
    execution.log(node, error);
    const output: MapOutcome = { ok: false, error: publicError(error) };
    return { output };
  }
}
