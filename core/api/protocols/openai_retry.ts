/**
 * Keeps a client's own retries, which carry no key, from repeating a tool.
 *
 * Such a retry cannot be told from another request in the same words, and must
 * not get that one's answer. Instead each try leaves a note before its first
 * tool, and a note refuses what may be a retry: a request that counts tries
 * before it, as the `openai` packages' do, or one that follows an unanswered try.
 * @module
 */

import { digest } from "../../protocol/digest.ts";
import { type CogitatorError, failure } from "../../protocol/error.ts";
import { randomUUID } from "../../protocol/id.ts";
import { acquireWithin, patienceOf } from "../../runs/acquire.ts";
import type { Journal } from "../../runs/journal.ts";
import { journalOf } from "../../runs/record.ts";
import { cancelled, Stopper } from "../../runs/stopper.ts";
import { noAnswer, readOwned } from "../../runs/store_errors.ts";
import type { RecordKey } from "../../store/store.ts";
import type { Call } from "../operation.ts";

/** What is known of the tries of one caller's same words, in epoch milliseconds. */
type Note = {
  /** When one last began a tool. */
  at?: number;
  /** When one that counted itself a retry last did. */
  retriedAt?: number;
  /** When one that had begun a tool was last seen to have failed or lost its sender. */
  lostAt?: number;
  /** When each {@link Group} last wrote. */
  groups: Record<string, number>;
};

/**
 * One process's unanswered tries of the same words. It writes the note at
 * intervals, which tells other processes that the senders still wait.
 */
interface Group {
  id: string;
  calls: Set<Call>;
  /** Kept here too, so that the next write makes up for one that failed. */
  lostAt?: number;
  timer?: ReturnType<typeof setInterval>;
}

/** Counted tries are at most a timeout apart, which is ten minutes by default. */
const RETRIES_END_MS = 60 * 60_000;
/** A client that has seen its request fail sends it again within this time. */
const BACKOFF_MS = 5 * 60_000;
const WRITES_PER_LEASE = 5;
const POLL_MS = 250;

/** By runtime, and then by the note's id. */
const groupsOf = new WeakMap<object, Map<string, Group>>();

/**
 * Does `work`, with a check before its first tool if it may be retried blindly.
 * @throws {CogitatorError} `OUTCOME_UNKNOWN` if an earlier try may have run a tool.
 */
export async function guardRetries<Input, Answer>(
  call: Call<Input>,
  work: (call: Call<Input>) => Answer | Promise<Answer>,
): Promise<Answer> {
  const count = call.header?.("x-stainless-retry-count");
  // A stream opens before any tool, and clients do not retry an open one by
  // themselves. The same words after that are a person's "regenerate".
  const whole = !call.sink;
  if (call.request || !(count || whole)) return work(call);
  const { runtime } = call.api;
  const arrivedAt = Date.now();
  const isRetry = Number(count) > 0;
  const stopper = new Stopper();
  let key: RecordKey | undefined;
  let group: Group | undefined;

  function check({ at = 0, retriedAt = 0, lostAt = 0 }: Note): void {
    // A first try can be overtaken, if its sender gave up on it unnoticed.
    if (isRetry ? at > arrivedAt - RETRIES_END_MS : retriedAt > arrivedAt) {
      throw mayRepeat();
    }
    if (whole && lostAt > Date.now() - BACKOFF_MS) throw mayRepeat();
  }

  async function begin(): Promise<void> {
    key ??= await keyOf(call);
    if (whole) await hearFromOthers(call, key, stopper);
    await amend(call, key, (note) => {
      const own = groupsOf.get(runtime)?.get(key!.id);
      if (own) report(own, note);
      check(note);
      note.at = Date.now();
      if (isRetry) note.retriedAt = note.at;
      if (whole) report(group = join(call, key!), note);
    });
  }

  async function end(noted: Promise<void>, answered: boolean): Promise<void> {
    stopper.stop(cancelled());
    const begun = await noted.then(() => true, () => false);
    if (!group) return;
    if (begun && (!answered || call.signal.aborted)) group.lostAt = Date.now();
    group.calls.delete(call);
    await write(call, key!, group);
    if (group.calls.size > 0) return;
    clearInterval(group.timer);
    const groups = groupsOf.get(runtime)!;
    if (groups.get(key!.id) === group) groups.delete(key!.id);
  }

  if (isRetry) check(await read(call, key = await keyOf(call)));
  let noted: Promise<void> | undefined;
  let answered = false;
  try {
    const answer = await work({ ...call, beforeTool: () => noted ??= begin() });
    answered = true;
    return answer;
  } finally {
    // Closing the runtime must not close its store under this write.
    if (noted && whole) await runtime.runner.finish(end(noted, answered));
  }
}

function join(call: Call, key: RecordKey): Group {
  const { runtime } = call.api;
  const groups = groupsOf.get(runtime) ?? new Map<string, Group>();
  const group = groups.get(key.id) ?? { id: randomUUID(), calls: new Set() };
  groupsOf.set(runtime, groups.set(key.id, group));
  group.calls.add(call);
  group.timer ??= setInterval(
    () => runtime.runner.finish(write(call, key, group)),
    Math.min(runtime.limits.leaseMs / WRITES_PER_LEASE, BACKOFF_MS),
  );
  return group;
}

function report(group: Group, note: Note): void {
  for (const { signal } of group.calls) {
    if (signal.aborted) group.lostAt = Date.now();
  }
  if (group.lostAt) note.lostAt = Math.max(note.lostAt ?? 0, group.lostAt);
  if (group.calls.size > 0) note.groups[group.id] = Date.now();
  else delete note.groups[group.id];
}

function write(call: Call, key: RecordKey, group: Group): Promise<void> {
  return amend(call, key, (note) => report(group, note)).catch((error) =>
    call.api.runtime.logger.error("A request's state was not stored", { error })
  );
}

/**
 * Waits until each other process with tries under way has written once more,
 * so that the note says whether this request may be a retry of one of them.
 */
async function hearFromOthers(
  call: Call,
  key: RecordKey,
  stopper: Stopper,
): Promise<void> {
  const { runtime } = call.api;
  const own = (): string | undefined => groupsOf.get(runtime)?.get(key.id)?.id;
  let silent = Object.entries((await stopper.race(read(call, key))).groups)
    .filter(([id]) => id !== own());
  while (silent.length > 0) {
    const deadBefore = Date.now() - runtime.limits.leaseMs;
    if (silent.some(([, at]) => at < deadBefore)) throw mayRepeat();
    await stopper.sleep(POLL_MS);
    const { groups } = await stopper.race(read(call, key));
    silent = silent.filter(([id, at]) => groups[id] === at);
  }
}

async function keyOf({ caller, basePath, input }: Call): Promise<RecordKey> {
  const id = `tried_${await digest([caller.userId, basePath ?? "", input])}`;
  return { kind: "request", id };
}

/** Gives a copy, without the groups of processes that died too long ago for a retry. */
function noteIn(journal: Journal | undefined): Note {
  const note = journal?.get<Note>("note");
  const recent = Object.entries(note?.groups ?? {})
    .filter(([, at]) => at > Date.now() - RETRIES_END_MS);
  return { ...note, groups: Object.fromEntries(recent) };
}

async function read({ api, caller }: Call, key: RecordKey): Promise<Note> {
  const parts = { journal: true };
  const found = await readOwned(api.runtime.store, key, caller.userId, parts);
  return noteIn(found && journalOf(found));
}

async function amend(
  call: Call,
  key: RecordKey,
  change: (note: Note) => void,
): Promise<void> {
  const { api: { runtime: { store, limits } }, caller: { userId } } = call;
  const hold = (await acquireWithin(
    { store, key, userId, create: true, whenBusy: "enqueue" },
    // All that wait are runs, which have a cap of their own.
    { ...limits, maxQueuedRuns: Infinity },
    patienceOf(limits),
    noAnswer,
  ))!;
  try {
    const note = noteIn(hold.journal);
    change(note);
    hold.journal.set("note", note);
  } finally {
    await hold.end();
  }
}

function mayRepeat(): CogitatorError {
  return failure(
    "OUTCOME_UNKNOWN",
    "Another try of this request has begun a tool, so this one was not run. " +
      "Send an Idempotency-Key header: under the same key a retry gets the " +
      "first try's answer, and under a new one the request runs again.",
    { retryable: false },
  );
}
