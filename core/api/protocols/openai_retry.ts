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
import { noAnswer, readOwned } from "../../runs/store_errors.ts";
import type { RecordKey } from "../../store/store.ts";
import type { Call } from "../operation.ts";

/** What is known of the tries of one caller's same words. */
type Note = {
  /** When one last began a tool. */
  at?: number;
  /** When one that counted itself a retry last did. */
  retriedAt?: number;
  /** Those that began a tool and gave no answer, each with the time until which it may be retried. */
  unanswered: Record<string, number>;
};

/** Counted tries are at most a timeout apart, which is ten minutes by default. */
const RETRIES_END_MS = 60 * 60_000;
/** A client that has seen its request fail sends it again within this time. */
const BACKOFF_MS = 5 * 60_000;

/** The tries under way in this process. While its sender waits, a try is not being retried. */
const underWay = new Map<string, AbortSignal>();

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
  const { api: { runtime }, caller: { userId }, signal } = call;
  const arrivedAt = Date.now();
  const isRetry = Number(count) > 0;
  const id = randomUUID();

  function check({ at = 0, retriedAt = 0, unanswered }: Note): void {
    // A first try can be overtaken, if its sender gave up on it unnoticed.
    if (isRetry ? at > arrivedAt - RETRIES_END_MS : retriedAt > arrivedAt) {
      throw mayRepeat();
    }
    const isLost = (other: string) => underWay.get(other)?.aborted ?? true;
    if (whole && Object.keys(unanswered).some(isLost)) throw mayRepeat();
  }

  function begin(note: Note): void {
    check(note);
    note.at = Date.now();
    if (isRetry) note.retriedAt = note.at;
    if (!whole) return;
    underWay.set(id, signal);
    // If this process dies, nothing tells how much later the client found out.
    note.unanswered[id] = note.at + RETRIES_END_MS;
  }

  async function end(noted: Promise<void>, answered: boolean): Promise<void> {
    await noted.catch(() => {});
    if (!underWay.has(id)) return;
    await amend(call, ({ unanswered }) => {
      if (answered && !signal.aborted) delete unanswered[id];
      else unanswered[id] = Date.now() + BACKOFF_MS;
    }).catch((error) =>
      runtime.logger.error("A request's end was not stored", { error })
    );
    underWay.delete(id);
  }

  if (isRetry) {
    const parts = { journal: true };
    const key = await keyOf(call);
    const found = await readOwned(runtime.store, key, userId, parts);
    if (found) check(noteIn(journalOf(found)));
  }
  let noted: Promise<void> | undefined;
  const beforeTool = () => noted ??= amend(call, begin);
  let answered = false;
  try {
    const answer = await work({ ...call, beforeTool });
    answered = true;
    return answer;
  } finally {
    // Closing the runtime must not close its store under this write.
    if (noted && whole) await runtime.runner.finish(end(noted, answered));
  }
}

async function keyOf({ caller, basePath, input }: Call): Promise<RecordKey> {
  const id = `tried_${await digest([caller.userId, basePath ?? "", input])}`;
  return { kind: "request", id };
}

/** Gives a copy, without the tries that are past retrying. */
function noteIn(journal: Journal): Note {
  const note = journal.get<Note>("note");
  const now = Date.now();
  const open = Object.entries(note?.unanswered ?? {})
    .filter(([, until]) => until > now);
  return { ...note, unanswered: Object.fromEntries(open) };
}

async function amend(call: Call, change: (note: Note) => void): Promise<void> {
  const { api: { runtime: { store, limits } }, caller: { userId } } = call;
  const key = await keyOf(call);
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
