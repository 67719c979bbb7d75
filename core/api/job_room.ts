/**
 * Holds a user's unfinished jobs to their cap, across all replicas, so that the
 * queue is no way around it.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { acquireWithin, patienceOf } from "../runs/acquire.ts";
import { summaryOf } from "../runs/record.ts";
import { type Runner, tooManyRuns } from "../runs/runner.ts";
import { fromStore, storeFailure } from "../runs/store_errors.ts";
import type { Store } from "../store/store.ts";
import { jobKey } from "./job_record.ts";

/**
 * Counts a job against its user. One record lists their jobs, and its lease
 * makes submissions take turns. Ended jobs are dropped only once it is full, so
 * a worker has nothing to write, and a crash leaves nothing to repair.
 *
 * @param id A job whose record the caller holds.
 * @throws {CogitatorError} `TOO_MANY_RUNS`.
 */
export async function takeRoom(
  { settings: { store, limits } }: Runner,
  id: string,
  userId: string | undefined,
): Promise<void> {
  const cap = limits.maxConcurrentRunsPerUser;
  if (userId === undefined || cap === Infinity) return;
  const key = { kind: "request", id: await digest(["jobs", userId]) } as const;
  const hold = (await acquireWithin(
    { store, key, userId, create: true, whenBusy: "enqueue" },
    { ...limits, maxQueuedRuns: Infinity },
    patienceOf(limits),
    () => storeFailure(new Error("no turn came")),
  ))!;
  try {
    const { journal } = hold;
    if (journal.get(id)) return;
    if (journal.entries().length >= cap) {
      await Promise.all(
        journal.entries().map(async ([other]) => {
          if (!await isUnfinished(store, other)) journal.delete(other);
        }),
      );
    }
    if (journal.entries().length >= cap) throw tooManyRuns(cap);
    journal.set(id, true);
  } finally {
    await hold.end();
  }
}

/** A job has no summary while it is being submitted. */
async function isUnfinished(store: Store, id: string): Promise<boolean> {
  const head = (await fromStore(store.read(jobKey(id))))?.head;
  return head?.summary ? !summaryOf(head).ended : !!head?.leased;
}
