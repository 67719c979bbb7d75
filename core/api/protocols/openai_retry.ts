/**
 * Keeps the `openai` packages' own retries from repeating a tool.
 *
 * They send no key, only a count of the tries before. So a retry cannot be told
 * from another request in the same words, and must not get that one's answer.
 * Instead each try leaves a note before its first tool, and a note refuses a retry.
 * @module
 */

import { digest } from "../../protocol/digest.ts";
import { failure } from "../../protocol/error.ts";
import { acquireWithin, patienceOf } from "../../runs/acquire.ts";
import type { Journal } from "../../runs/journal.ts";
import { journalOf } from "../../runs/record.ts";
import { noAnswer, readOwned } from "../../runs/store_errors.ts";
import type { Call } from "../operation.ts";

/** When a try with these words last began a tool, and when a retry last did. */
type Note = { at: number; retriedAt?: number };

/** Their tries are at most a timeout apart, which is ten minutes by default. */
const RETRIES_END_MS = 60 * 60_000;

/**
 * Gives the call, with a check before its first tool if it may be retried blindly.
 * @throws {CogitatorError} `OUTCOME_UNKNOWN` if an earlier try may have run a tool.
 */
export async function guardRetries<Input>(
  call: Call<Input>,
): Promise<Call<Input>> {
  const count = call.header?.("x-stainless-retry-count");
  if (!count || call.request) return call;
  const { api: { runtime: { store, limits } }, caller: { userId } } = call;
  const arrivedAt = Date.now();
  const isRetry = Number(count) > 0;
  const keyOf = async (): Promise<{ kind: "request"; id: string }> => ({
    kind: "request",
    id: `tried_${await digest([userId, call.basePath ?? "", call.input])}`,
  });

  function check(journal: Journal): Note | undefined {
    const note = journal.get<Note>("note");
    // A first try can be overtaken, if its sender gave up on it unnoticed.
    const repeats = isRetry
      ? note && note.at > arrivedAt - RETRIES_END_MS
      : note?.retriedAt && note.retriedAt > arrivedAt;
    if (!repeats) return note;
    throw failure(
      "OUTCOME_UNKNOWN",
      "Another try of this request has begun a tool, so this one was not run. " +
        "Send an Idempotency-Key header, and a retry gets the first try's answer.",
      { retryable: false },
    );
  }

  async function leaveNote(): Promise<void> {
    const hold = (await acquireWithin(
      { store, key: await keyOf(), userId, create: true, whenBusy: "enqueue" },
      // All that wait are runs, which have a cap of their own.
      { ...limits, maxQueuedRuns: Infinity },
      patienceOf(limits),
      noAnswer,
    ))!;
    try {
      const at = Date.now();
      const retriedAt = check(hold.journal)?.retriedAt;
      hold.journal.set("note", { at, retriedAt: isRetry ? at : retriedAt });
    } finally {
      await hold.end();
    }
  }

  if (isRetry) {
    const parts = { journal: true };
    const found = await readOwned(store, await keyOf(), userId, parts);
    if (found) check(journalOf(found));
  }
  let noted: Promise<void> | undefined;
  return { ...call, beforeTool: () => noted ??= leaveNote() };
}
