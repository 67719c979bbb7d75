/**
 * A background run in the store: what was asked, and how it ended. The queue
 * carries only its id, and the record's lease says who may run it.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { Hold } from "../runs/hold.ts";
import { stopReason } from "../runs/hold.ts";
import { Journal } from "../runs/journal.ts";
import type { Runner } from "../runs/runner.ts";
import { fromStore } from "../runs/store_errors.ts";
import type { RunTarget } from "../runs/waits.ts";
import type { RecordHead, RecordKey } from "../store/store.ts";
import type { RunLimits } from "./context.ts";
import { type Refusal, refusalOf } from "./errors.ts";
import { streamKey } from "./resumable_log.ts";

/** Takes the ids of background runs to workers. `@cognikit/core/queue` has one. */
export interface JobQueue {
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

/** How many of a user's latest runs are searched for jobs. */
const SEARCHED = 1_000;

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
  { id, userId, summary, order }: {
    id: string;
    userId: string | undefined;
    summary: JobSummary;
    order: Order;
  },
): Promise<void> {
  await runner.edit(
    { key: jobKey(id), userId, create: true, whenBusy: "enqueue" },
    async (hold) => {
      if (hold.summary.job) return;
      await queue.add(id);
      hold.describe({ ...summary });
      hold.journal.set("order", order);
      hold.pin(true);
    },
  );
}

/** Reads a job. Someone else's is refused just as a missing one is. */
export async function readJob(
  { settings: { store } }: Runner,
  id: string,
  userId: string | undefined,
): Promise<StoredJob> {
  const found = JOB_ID.test(id) &&
    await fromStore(store.read(jobKey(id), { journal: true }));
  if (!found || found.head.owner !== (userId ?? null) || !found.head.summary) {
    throw failure("NOT_FOUND", "There is no such job.");
  }
  const ending = new Journal().load(found.journal).get<JobEnding>("ending");
  return { ...JSON.parse(found.head.summary), head: found.head, ending };
}

/** The jobs among a user's latest runs. */
export async function jobsOf(
  { settings: { store } }: Runner,
  userId: string | undefined,
): Promise<(JobSummary & { id: string })[]> {
  const heads = await fromStore(
    store.list({ kind: "run", owner: userId ?? null, limit: SEARCHED }),
  );
  return heads.map(({ id, summary }) => ({
    ...JSON.parse(summary ?? "{}"),
    id,
  }))
    .filter(({ job }) => job);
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
  then: "keep" | "erase" = "keep",
): Promise<void> {
  const stopped = { userId, create: false, whenBusy: "cancel" } as const;
  await runner.edit(
    { ...stopped, key: jobKey(id) },
    async (hold) => {
      if (then === "erase") {
        const { streamId } = hold.summary;
        if (streamId) {
          const key = streamKey(streamId as string);
          await runner.edit({ ...stopped, key }, (log) => log.end("remove"));
        }
        return hold.end("remove");
      }
      if (hold.summary.ended) return;
      endJob(hold, { refusal: refusalOf(stopReason("cancel")) });
    },
  );
}

/** Stops and erases a thread's jobs, which hold its words too. */
export async function eraseJobs(
  runner: Runner,
  threadId: string,
  userId: string | undefined,
): Promise<void> {
  const jobs = await jobsOf(runner, userId);
  await Promise.all(
    jobs.filter((job) => job.threadId === threadId)
      .map(({ id }) => cancelJob(runner, id, userId, "erase")),
  );
}
