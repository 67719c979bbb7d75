/**
 * A background run in the store: what was asked, and how it ended. The queue
 * carries only its id, and the record's lease says who may run it.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import type { Hold } from "../runs/hold.ts";
import { stopReason } from "../runs/hold.ts";
import { taggedPages } from "../runs/pages.ts";
import { isOwnedBy, journalOf } from "../runs/record.ts";
import type { Runner } from "../runs/runner.ts";
import { fromStore } from "../runs/store_errors.ts";
import type { RunTarget } from "../runs/waits.ts";
import type { RecordHead, RecordKey } from "../store/store.ts";
import type { RunLimits } from "./context.ts";
import { type Refusal, refusalOf } from "./errors.ts";

/** Takes the ids of background runs to workers. `@cognikit/core/queue` has one. */
export interface JobQueue {
  /** Tells its jobs from those of other queues on the same store. */
  readonly name?: string;
  /** Resolves once the id is sure to reach a worker. It may reach several. */
  add(id: string): Promise<void>;
}

/** What a job is to do. */
export interface Order {
  /** The body of the foreground route, or a distributed swarm's `SwarmJob`. */
  input: unknown;
  /** What its deps are built from. */
  scope?: unknown;
  /** The caps of the server that took it. */
  limits?: RunLimits;
  /** That server builds deps from requests, so its tools count on some. */
  needsDeps?: boolean;
  /** A distributed swarm's caller is waiting for the whole result. */
  awaited?: true;
  /** That caller passes on the run's events too. */
  watched?: boolean;
}

/** How a job ended for good. */
export type JobEnding = { answer: unknown } | { refusal: Refusal };

/** A job record's summary. */
export interface JobSummary {
  /** What runs. */
  job: RunTarget;
  /** Its thread, if it has one. */
  threadId?: string;
  /** When a worker first took it up, in epoch milliseconds. */
  beganAt?: number;
  /** The log of its latest try. */
  streamId?: string;
  /** It has an ending. */
  ended?: true;
}

/** A job as it was read. */
export interface StoredJob extends JobSummary {
  /** Its record. */
  head: RecordHead;
  /** Present once it has ended. */
  ending: JobEnding | undefined;
}

const JOB_ID = /^job_[\da-f-]{36}$/;

/** Names a job's record. */
export function jobKey(id: string): RecordKey {
  return { kind: "run", id };
}

/**
 * Stores a job and queues it. The order is written last, under a lease that
 * keeps workers out, so a failure at any step leaves nothing that would run.
 */
export async function submit(
  runner: Runner,
  queue: JobQueue,
  { id, userId, summary, order, admit }: {
    id: string;
    userId: string | undefined;
    summary: JobSummary;
    order: Order;
    /** Rejects to refuse the job, whose record is held meanwhile. */
    admit?(): Promise<void>;
  },
): Promise<void> {
  await runner.edit(
    { key: jobKey(id), userId, create: true, whenBusy: "enqueue" },
    async (hold) => {
      if (hold.summary.job) return;
      await admit?.();
      await queue.add(id);
      hold.describe({ ...summary });
      hold.journal.set("order", order);
      hold.journal.set("queue", queue.name ?? "", "job");
      hold.pin(true);
    },
  );
}

/** Someone else's job is refused just as a missing one is. */
export function noSuchJob(): CogitatorError {
  return failure("NOT_FOUND", "There is no such job.");
}

/** Reads one of a user's jobs. */
export async function readJob(
  { settings: { store } }: Runner,
  id: string,
  userId: string | undefined,
): Promise<StoredJob> {
  const found = JOB_ID.test(id) &&
    await fromStore(store.read(jobKey(id), { journal: true }));
  if (!found || !isOwnedBy(found.head, userId) || !found.head.summary) {
    throw noSuchJob();
  }
  const ending = journalOf(found).get<JobEnding>("ending");
  return { ...JSON.parse(found.head.summary), head: found.head, ending };
}

/** The ids of a queue's jobs that have not ended and that no worker holds, a page at a time. */
export async function* idleJobs(
  { settings: { store } }: Runner,
  { name = "" }: JobQueue,
): AsyncGenerator<string[]> {
  for await (const page of taggedPages(store, "job")) {
    yield page
      .filter(({ value, record }) =>
        !record.leased && JSON.parse(value) === name
      )
      .map(({ record }) => record.id);
  }
}

/** Gives a held job its ending, and leaves it to retention. */
export function endJob(hold: Hold, ending: JobEnding): void {
  hold.journal.clear();
  hold.journal.set("ending", ending);
  hold.describe({ ended: true });
  hold.pin(false);
}

/** Stops a job, in whichever process runs it, and sees that none takes it up again. */
export async function cancelJob(
  runner: Runner,
  id: string,
  userId: string | undefined,
): Promise<void> {
  await runner.cancelAndEdit(
    { key: jobKey(id), userId },
    (hold) => {
      if (hold.summary.ended) return;
      endJob(hold, { refusal: refusalOf(stopReason("cancel")) });
    },
  );
}
