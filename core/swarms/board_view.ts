/**
 * Lets a blackboard's owner see it from any process, during the run and after.
 *
 * A thread holds its own blackboards. Each signed-in user also has one record
 * per swarm, which follows their latest run: a copy of its blackboard, or the
 * id of its thread.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import type { JsonObject } from "../protocol/json.ts";
import { Journal } from "../runs/journal.ts";
import type { Runner } from "../runs/runner.ts";
import { fromStore, readOwned } from "../runs/store_errors.ts";
import type { RecordKey } from "../store/store.ts";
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

/** A write that has yet to take its value, or is storing it. */
interface Write {
  latest: Partial<BlackboardView> | undefined;
  done: Promise<void>;
}

// However many runs a user has going, one write is under way and at most one waits.
const writesOf = new WeakMap<Runner, Map<string, Write>>();

/** Notes what a user's latest run shows. */
export async function saveLatest(
  runner: Runner,
  swarm: string,
  userId: string,
  latest: Partial<BlackboardView>,
): Promise<void> {
  const key = await latestKey(swarm, userId);
  const writes = writesOf.get(runner) ?? new Map<string, Write>();
  const last = writes.get(key.id);
  if (last?.latest) {
    last.latest = latest;
    return await last.done;
  }
  const store = async (): Promise<void> => {
    await last?.done.catch(() => {});
    const value = write.latest;
    write.latest = undefined;
    await runner.edit(
      { key, userId, create: true, whenBusy: "enqueue" },
      (hold) => hold.journal.set("latest", value),
    ).finally(() => writes.get(key.id) === write && writes.delete(key.id));
  };
  const write: Write = { latest, done: store() };
  writesOf.set(runner, writes.set(key.id, write));
  await write.done;
}

/** Reads the caller's own blackboard, or the starting values if they have none. */
export async function viewBlackboard(
  { settings: { store } }: Runner,
  config: SwarmConfig,
  swarm: string,
  { userId, threadId }: { userId?: string; threadId?: string },
): Promise<BlackboardView> {
  const parts = { journal: true };
  let thread;
  if (threadId !== undefined) {
    thread = await readOwned(
      store,
      { kind: "thread", id: threadId },
      userId,
      parts,
    );
  } else if (userId !== undefined) {
    const own = await readOwned(
      store,
      await latestKey(swarm, userId),
      userId,
      parts,
    );
    const latest = new Journal().load(own?.journal ?? [])
      .get<Partial<BlackboardView>>("latest");
    if (latest?.sections) return { sections: latest.sections };
    if (latest?.threadId !== undefined) {
      thread = await fromStore(
        store.read({ kind: "thread", id: latest.threadId }, parts),
      );
      // It may have been deleted since, and its id taken by someone else.
      if (thread?.head.owner !== userId) thread = undefined;
    }
  }
  const journal = boardIn(new Journal().load(thread?.journal ?? []), swarm);
  const sections = new Blackboard(config.blackboard, journal).toJSON();
  return thread ? { sections, threadId: thread.head.id } : { sections };
}
