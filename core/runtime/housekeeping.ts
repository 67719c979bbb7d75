/**
 * Work on the store that no run is waiting for: retention, and usage that a
 * crash left undelivered.
 * @module
 */

import type { Hold } from "../runs/hold.ts";
import { Meter } from "../runs/meter.ts";
import type { RunnerSettings } from "../runs/options.ts";
import { taggedPages } from "../runs/pages.ts";
import type { Runner } from "../runs/runner.ts";
import { briefly } from "../runs/stopper.ts";
import type { RecordHead, RecordKind, Store } from "../store/store.ts";

/** How long unused data is kept, in milliseconds. Whatever waits for an answer is kept regardless. */
export interface Retention {
  /**
   * Threads, with their journals.
   * @default Infinity
   */
  threads: number;
  /**
   * Workflow checkpoints, and the journals of swarms and background runs.
   * @default 7 days
   */
  runs: number;
  /**
   * Idempotency keys, with their answers.
   * @default 1 day
   */
  requests: number;
  /**
   * Replay logs of resumable streams.
   * @default 1 hour
   */
  streams: number;
}

const HOUR = 3_600_000;

/** The retention that holds unless another is given. */
export const DEFAULT_RETENTION: Readonly<Retention> = {
  threads: Infinity,
  runs: 7 * 24 * HOUR,
  requests: 24 * HOUR,
  streams: HOUR,
};

const KINDS: Record<keyof Retention, RecordKind> = {
  threads: "thread",
  runs: "run",
  requests: "request",
  streams: "stream",
};

/** Whether an unpinned record is past its retention, and only waits for the next round. */
export function hasExpired(head: RecordHead, age: number): boolean {
  return !head.leased && Date.now() - head.updatedAt >= age;
}

/** Does one round on every store in use. */
export async function housekeep(
  runner: Runner,
  retention: Retention,
): Promise<void> {
  for (const store of runner.stores) {
    await deliverOrphanedUsage(runner, store);
    for (const [name, kind] of Object.entries(KINDS)) {
      const age = retention[name as keyof Retention];
      if (age !== Infinity) await store.purge(kind, age);
    }
  }
}

/** Reports the usage that is still in a held record. @returns Its meter, if there is a listener. */
export async function deliverUsage(
  { onUsage, logger, limits }: RunnerSettings,
  { journal }: Hold,
): Promise<Meter | undefined> {
  if (!onUsage) return;
  const meter = new Meter(journal, onUsage, logger);
  meter.deliverLeftovers();
  await briefly(meter.delivered(), limits.abortGrace);
  return meter;
}

/** Reports the usage left in records that no run holds. */
export async function deliverOrphanedUsage(
  runner: Runner,
  store: Store,
): Promise<void> {
  if (!runner.settings.onUsage) return;
  const seen = new Set<string>();
  for await (const page of taggedPages(store, "usage")) {
    for (const { record: { kind, id, owner, leased } } of page) {
      if (leased || seen.has(`${kind}/${id}`)) continue;
      seen.add(`${kind}/${id}`);
      // A run that has just taken the record delivers it.
      await runner.editIfIdle({
        store,
        key: { kind, id },
        userId: owner ?? undefined,
      }, (hold) => deliverUsage(runner.settings, hold));
    }
  }
}
