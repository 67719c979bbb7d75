/**
 * Lets a blackboard's owner see it from any process, during the run and after.
 *
 * A thread holds its own blackboards. Each signed-in user also has one record
 * per swarm, which follows their latest run: the id of its thread, or else its
 * own id while it is going, and afterwards a copy of its blackboard.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Hold } from "../runs/hold.ts";
import type { Journal } from "../runs/journal.ts";
import { journalOf } from "../runs/record.ts";
import type { Runner } from "../runs/runner.ts";
import { fromStore, readOwned } from "../runs/store_errors.ts";
import type { RecordKey, Snapshot } from "../store/store.ts";
import { Blackboard } from "./blackboard.ts";
import type { SwarmConfig } from "./config.ts";

/** A blackboard as its owner sees it. */
export interface BlackboardView {
  /** Each section's value. */
  sections: JsonObject;
  /** The thread that holds it, if one does. */
  threadId?: string;
}

/** The branch of a thread's or a run's journal that holds a swarm's blackboard. */
export function boardIn(root: Journal, swarm: string): Journal {
  return root.at("blackboard").at(swarm);
}

async function latestKey(swarm: string, userId: string): Promise<RecordKey> {
  return { kind: "run", id: `blackboard_${await digest([swarm, userId])}` };
}

/** Where a user's latest run has its blackboard. One field is set. */
export interface Latest extends Partial<BlackboardView> {
  /** The run, while it is going. */
  runId?: string;
}

/** Changes that wait for the write under way, and are then stored together. */
interface Batch {
  changes: { latest: Latest; replaces: string | undefined }[] | undefined;
  done: Promise<void>;
}

// However many runs a user has going, one write is under way and at most one waits.
const batchesOf = new WeakMap<Runner, Map<string, Batch>>();

/**
 * Notes what a user's latest run shows.
 * @param replaces A run's id. Nothing changes unless that run is still the latest.
 */
export async function saveLatest(
  runner: Runner,
  swarm: string,
  userId: string,
  latest: Latest,
  replaces?: string,
): Promise<void> {
  const key = await latestKey(swarm, userId);
  const batches = batchesOf.get(runner) ?? new Map<string, Batch>();
  const last = batches.get(key.id);
  if (last?.changes) {
    last.changes.push({ latest, replaces });
    return await last.done;
  }
  const store = async (): Promise<void> => {
    await last?.done.catch(() => {});
    const changes = batch.changes!;
    batch.changes = undefined;
    // A run that ends because its owner is being erased must leave nothing.
    const create = changes.some(({ replaces }) => !replaces);
    const apply = ({ journal }: Hold): void => {
      for (const { latest, replaces } of changes) {
        if (replaces && journal.get<Latest>("latest")?.runId !== replaces) {
          continue;
        }
        journal.set("latest", latest);
      }
    };
    await runner.edit({ key, userId, create, whenBusy: "enqueue" }, apply)
      .finally(() => batches.get(key.id) === batch && batches.delete(key.id));
  };
  const batch: Batch = { changes: [{ latest, replaces }], done: store() };
  batchesOf.set(runner, batches.set(key.id, batch));
  await batch.done;
}

/** Reads the caller's own blackboard, or the starting values if they have none. */
export async function viewBlackboard(
  { settings: { store } }: Runner,
  config: SwarmConfig,
  swarm: string,
  { userId, threadId }: { userId?: string; threadId?: string },
): Promise<BlackboardView> {
  const parts = { journal: true };
  const view = (record?: Snapshot): BlackboardView => {
    const board = boardIn(journalOf(record), swarm);
    const sections = new Blackboard(config.blackboard, board).toJSON();
    return record?.head.kind === "thread"
      ? { sections, threadId: record.head.id }
      : { sections };
  };
  if (threadId !== undefined) {
    const key = { kind: "thread", id: threadId } as const;
    return view(await readOwned(store, key, userId, parts));
  }
  if (userId === undefined) return view();
  const ownKey = await latestKey(swarm, userId);
  let gone: string | undefined;
  while (true) {
    const own = await readOwned(store, ownKey, userId, parts);
    const { sections, threadId, runId } =
      journalOf(own).get<Latest>("latest") ?? {};
    if (sections) return { sections };
    const id = threadId ?? runId;
    if (id === undefined || id === gone) return view();
    const kind = runId ? "run" : "thread";
    const record = await fromStore(store.read({ kind, id }, parts));
    // A thread may have been deleted since, and its id taken by someone else.
    if (record?.head.owner === userId) return view(record);
    // A run may have just ended, and left its copy.
    gone = id;
  }
}
