/**
 * Erases the copies of a thread's words that other records keep: the answers
 * to repeatable requests, the logs of resumable streams, and background runs.
 * @module
 */

import { acquireWithin } from "../runs/acquire.ts";
import { recordPages } from "../runs/pages.ts";
import { inParallel } from "../runs/pool.ts";
import { summaryOf } from "../runs/record.ts";
import type { Runner } from "../runs/runner.ts";
import type { RecordHead, RecordKind, Store } from "../store/store.ts";

/** How many records are erased at once. */
const WIDTH = 8;

/** Call it while holding the thread, so that a failure leaves a thread to delete again. */
export async function eraseCopies(
  runner: Runner,
  thread: RecordHead,
): Promise<void> {
  const { store } = runner.settings;
  const userId = thread.owner ?? undefined;
  await forEachOf(
    store,
    "stream",
    thread,
    ({ id }) => eraseLog(runner, id, userId),
  );
  await forEachOf(store, "request", thread, (key) => forgetAnswer(runner, key));
}

/** Stops and erases a thread's jobs. One may be queued for a thread that does not exist yet. */
export function eraseJobs(
  runner: Runner,
  threadId: string,
  userId: string | undefined,
): Promise<void> {
  return forEachOf(
    runner.settings.store,
    "run",
    { id: threadId, owner: userId ?? null },
    async (head) => {
      if (summaryOf(head).job) await eraseJob(runner, head.id, userId);
    },
  );
}

/** Stops a job, in whichever process runs it, and erases it with its log. */
export async function eraseJob(
  runner: Runner,
  id: string,
  userId: string | undefined,
): Promise<void> {
  await runner.cancelAndEdit(
    { key: { kind: "run", id }, userId },
    async (hold) => {
      const { streamId } = hold.summary;
      if (streamId) await eraseLog(runner, streamId as string, userId);
      await hold.end("remove");
    },
  );
}

/** Erases a stream's log, and stops the run that writes it. */
async function eraseLog(
  runner: Runner,
  id: string,
  userId: string | undefined,
): Promise<void> {
  await runner.cancelAndEdit(
    { key: { kind: "stream", id }, userId },
    (hold) => hold.end("remove"),
  );
}

/** The record stays, so that its key cannot start the work anew. */
async function forgetAnswer(runner: Runner, key: RecordHead): Promise<void> {
  const { store, limits } = runner.settings;
  const userId = key.owner ?? undefined;
  const hold = await acquireWithin(
    { store, key, userId, create: false, whenBusy: "enqueue" },
    limits,
    limits.abortGrace,
  ).catch((error) => {
    // Storing an answer takes a moment. One that is held for longer is waiting for the thread, and has none.
    if (!key.leased || error.code !== "THREAD_BUSY") throw error;
  });
  if (!hold) return;
  hold.journal.clear();
  hold.describe({ erased: true, body: undefined, threadId: undefined });
  await hold.end();
}

/** Erases the owner's records of a kind that name a thread. */
async function forEachOf(
  store: Store,
  kind: RecordKind,
  { id, owner }: Pick<RecordHead, "id" | "owner">,
  erase: (head: RecordHead) => Promise<void>,
): Promise<void> {
  const found: RecordHead[] = [];
  const query = { kind, owner, threadId: id };
  for await (const page of recordPages(store, query)) {
    // An app's own store that overlooks `threadId` must not cost other threads their records.
    found.push(...page.filter((head) => summaryOf(head).threadId === id));
  }
  await inParallel(found, WIDTH, erase);
}
