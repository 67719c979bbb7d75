/**
 * Reading and editing threads outside a run, always on behalf of their owner.
 * @module
 */

import { strandedResults } from "../agents/stranded.ts";
import { type Guest, parseMessage, Thread } from "../agents/thread.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { WhenBusy } from "../runs/acquire.ts";
import { checkId } from "../runs/check.ts";
import type { Hold } from "../runs/hold.ts";
import { liveStreamOf } from "../runs/live_stream.ts";
import type { RunOptions } from "../runs/options.ts";
import { pausedGuests } from "../runs/pin.ts";
import { journalOf, summaryOf } from "../runs/record.ts";
import type { Runner } from "../runs/runner.ts";
import { fromStore, readOwned } from "../runs/store_errors.ts";
import { Waits } from "../runs/waits.ts";
import type { ListQuery, RecordKey } from "../store/store.ts";
import { eraseCopies, eraseJobs } from "./copies.ts";
import { deliverUsage } from "./housekeeping.ts";
import {
  checkLimit,
  fromCursor,
  isPlace,
  type PageOptions,
  toCursor,
} from "./paging.ts";
import {
  type ThreadSummary,
  type ThreadView,
  viewMessages,
} from "./thread_view.ts";

/** On whose behalf. */
export interface AsUser {
  /** Must own the thread. Left out, the caller is anonymous. */
  userId?: string;
}

/** A message to add without running an agent. */
export interface PostedMessage {
  /** A `system` message is read as the operator's instructions. */
  role: "user" | "assistant" | "system";
  /** Text that is not blank. */
  content: string;
  /** Stored with it. */
  metadata?: JsonObject;
}

/** What is shown of a thread's summary. */
type Listed = { title?: string; agent?: string; waiting?: true };

/** `cogitator.threads`. Another user's thread gives `THREAD_ACCESS_DENIED`. */
export class Threads {
  readonly #runner: Runner;

  /** Views the threads in a runner's store. */
  constructor(runner: Runner) {
    this.#runner = runner;
  }

  /** Resolves if the thread is the caller's, or does not exist yet. */
  async check(id: string, { userId }: AsUser = {}): Promise<void> {
    await readOwned(this.#runner.settings.store, keyOf(id), userId);
  }

  /** Gives a thread whole, or its newest `limit` messages. An unknown one is empty. */
  async get(
    id: string,
    { userId, limit, cursor }: AsUser & PageOptions = {},
  ): Promise<ThreadView> {
    checkLimit(limit);
    const key = keyOf(id);
    const before = await fromCursor<number>(key, cursor, isPlace);
    const record = await readOwned(this.#runner.settings.store, key, userId, {
      log: { before, limit: limit && limit + 1, newest: true },
      journal: true,
    });
    const now = Date.now();
    if (!record) return { id, messages: [], createdAt: now, updatedAt: now };
    const { head: { createdAt, updatedAt, leased }, log } = record;
    const page = log.slice(-(limit ?? 0));
    const journal = journalOf(record);
    const waits = new Waits(journal);
    const pausedRunIds = pausedGuests(journal);
    const waiting = waits.shown();
    const { agent } = summaryOf<Listed>(record.head);
    const live = leased ? liveStreamOf(journal) : undefined;
    const stranded = leased || before !== undefined
      ? []
      : await strandedResults(journalOf(record), updatedAt);
    return {
      id,
      messages: viewMessages([...page.map(parseMessage), ...stranded], live),
      createdAt,
      updatedAt,
      ...agent && { agent },
      ...leased && { running: true },
      ...live && { streamId: live.id },
      ...waiting.length > 0 && waits.view(waiting),
      ...pausedRunIds.length > 0 && { pausedRunIds },
      ...page.length < log.length &&
        { nextCursor: await toCursor(key, page[0].seq) },
    };
  }

  /** Lists a user's threads, most recently changed first, 50 to a page by default. */
  async list(
    { userId, limit = 50, cursor }: AsUser & PageOptions,
  ): Promise<{ threads: ThreadSummary[]; nextCursor?: string }> {
    if (userId === undefined) {
      throw failure(
        "UNAUTHORIZED",
        "Only a signed-in caller has a list of threads.",
      );
    }
    checkLimit(limit);
    const listing = ["threads", userId];
    const after = await fromCursor<ListQuery["after"]>(
      listing,
      cursor,
      (last) => typeof last?.id === "string" && isPlace(last.updatedAt),
    );
    const heads = await fromStore(
      this.#runner.settings.store.list({
        kind: "thread",
        owner: userId,
        limit: limit + 1,
        after,
      }),
    );
    const threads = heads.slice(0, limit).map((head): ThreadSummary => {
      const { id, createdAt, updatedAt, leased } = head;
      const { title, agent, waiting } = summaryOf<Listed>(head);
      const status = leased ? "running" : waiting ? "paused" : "idle";
      return { id, title, agent, status, createdAt, updatedAt };
    });
    if (heads.length <= limit) return { threads };
    const { id, updatedAt } = threads[limit - 1];
    return { threads, nextCursor: await toCursor(listing, { id, updatedAt }) };
  }

  /** Adds a message, declining whatever waits for the owner. A busy thread gives `THREAD_BUSY`. */
  async add(
    id: string,
    { role, content, metadata }: PostedMessage,
    { userId, request }: AsUser & Pick<RunOptions, "request"> = {},
  ): Promise<{ id: string }> {
    if (!["user", "assistant", "system"].includes(role)) {
      throw failure("INVALID_INPUT", "role must be user, assistant or system.");
    }
    if (typeof content !== "string" || !content.trim()) {
      throw failure("INVALID_INPUT", "content must be text that is not blank.");
    }
    return (await this.#edit(id, userId, "reject", async (thread) => {
      await request?.confirm?.();
      const earlier = request && await thread.broughtBy(request);
      if (earlier) return { id: earlier.id };
      await thread.settle();
      thread.append({
        role,
        content,
        metadata,
        posted: true,
        request: request?.id,
      });
      return { id: thread.messages.at(-1)!.id };
    }))!;
  }

  /**
   * Stops the thread's run, in any process, and declines the pause that it stands at.
   * It resolves once what the run had said is stored.
   */
  async cancel(
    id: string,
    { userId }: AsUser = {},
  ): Promise<{ cancelled: boolean }> {
    const cancelled = await this.#edit(id, userId, "cancel", async (thread) => {
      const { waits } = thread.run;
      const waiting = waits.open().filter((wait) => !wait.deferred);
      for (const wait of waiting) waits.remove(wait);
      await thread.closeTurn("the run was cancelled");
      const { latest } = thread;
      // A repeat of the cancelled request must not pick it up again.
      if (latest && (waiting.length || !latest.result)) thread.forgetRun();
      const ended = await this.#eraseGuests(
        thread,
        userId,
        (run) => run.paused,
      );
      return thread.hold.waited || waiting.length > 0 || ended;
    });
    return { cancelled: cancelled ?? false };
  }

  /** Stops the thread's run, then erases its messages, pause, journal, remembered approvals, stored answers, stream logs and jobs. */
  async delete(id: string, { userId }: AsUser = {}): Promise<void> {
    checkId(userId, "userId");
    await eraseJobs(this.#runner, keyOf(id).id, userId);
    await this.#edit(id, userId, "cancel", async (thread) => {
      await this.#eraseGuests(thread, userId, () => true);
      await eraseCopies(this.#runner, thread.hold.head);
      await this.#erase(thread.hold);
    });
  }

  async #erase(hold: Hold): Promise<void> {
    const meter = await deliverUsage(this.#runner.settings, hold);
    if (meter?.owing) {
      // Otherwise deleting a thread while billing is down would make it free.
      await this.#runner.edit({
        key: { kind: "request", id: generateId("usage") },
        userId: hold.head.owner ?? undefined,
        create: true,
        whenBusy: "reject",
      }, ({ journal }) => meter.moveTo(journal));
    }
    await hold.end("remove");
  }

  /** @returns Whether `picks` chose any. */
  async #eraseGuests(
    { guests }: Thread,
    userId: string | undefined,
    picks: (guest: Guest) => boolean | undefined,
  ): Promise<boolean> {
    const picked = guests.entries<Guest>().filter(([, guest]) => picks(guest));
    for (const [id] of picked) {
      await this.#runner.cancelAndEdit(
        { key: { kind: "run", id }, userId },
        (hold) => this.#erase(hold),
      );
      guests.delete(id);
    }
    return picked.length > 0;
  }

  #edit<T>(
    id: string,
    userId: string | undefined,
    whenBusy: WhenBusy,
    change: (thread: Thread) => Promise<T>,
  ): Promise<T | undefined> {
    checkId(userId, "userId");
    return this.#runner.edit(
      { key: keyOf(id), userId, create: whenBusy === "reject", whenBusy },
      (hold) => change(new Thread(hold)),
    );
  }
}

function keyOf(id: string): RecordKey {
  checkId(id ?? null, "threadId");
  return { kind: "thread", id };
}
