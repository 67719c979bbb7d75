/**
 * A distributed swarm's run: one job, whose caller waits for it.
 * @module
 */

import { randomUUID } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { RunSink } from "../protocol/run.ts";
import { tookTooLong } from "../runs/run.ts";
import { type Runner, shuttingDown } from "../runs/runner.ts";
import { Stopper } from "../runs/stopper.ts";
import { fromStore } from "../runs/store_errors.ts";
import { eraseJob } from "../runtime/copies.ts";
import type { SwarmConfig } from "../swarms/config.ts";
import type { SwarmJob, SwarmQueue } from "../swarms/queue.ts";
import type { SwarmResult } from "../swarms/result.ts";
import { Swarm } from "../swarms/swarm.ts";
import { runOptionsOf } from "./caller.ts";
import { refuseAgain } from "./errors.ts";
import {
  type JobEnding,
  type JobQueue,
  type Order,
  readJob,
  submit,
} from "./job_record.ts";
import type { Call, Frames, StreamEncoder } from "./operation.ts";
import { findNamed } from "./policy.ts";
import { framesOf } from "./resumable_batch.ts";
import type { Position } from "./resumable_follower.ts";
import { streamKey } from "./resumable_log.ts";

/** Batches of events per read. */
const PAGE = 16;

/** A result as JSON: its `Map`s apart, as lists of entries. */
interface StoredResult {
  plain: JsonObject;
  maps: Record<string, [string, unknown][]>;
}

/** Gives a distributed swarm that has no queue of its own the server's. */
export function onQueue(
  config: SwarmConfig,
  queue: JobQueue | undefined,
): SwarmConfig {
  const { distributed } = config;
  return queue && distributed && typeof distributed.queue !== "object"
    ? { ...config, distributed: { ...distributed, queue: swarmQueueOn(queue) } }
    : config;
}

/** Gives the queue that distributed swarms take. */
export function swarmQueueOn(queue: JobQueue): SwarmQueue {
  return {
    async runSwarm(job, { runner, signal, sink }) {
      if (runner.closing) throw shuttingDown();
      const { userId, scope, threadId, swarm: name } = job;
      const timeout = job.timeout ?? runner.settings.limits.defaultTimeout;
      const id = `job_${randomUUID()}`;
      const stopper = new Stopper();
      stopper.stopAfter(timeout, () => tookTooLong(timeout));
      const stopListening = signal && stopper.stopOn(signal);
      try {
        stopper.check();
        await submit(runner, queue, {
          id,
          userId,
          summary: { job: { type: "swarm", name }, threadId },
          order: { input: job, scope, awaited: true, watched: !!sink },
        });
        const ending = await endingOf(runner, id, userId, stopper, sink);
        if ("refusal" in ending) throw refuseAgain(ending.refusal);
        const { plain, maps } = ending.answer as StoredResult;
        for (const [key, entries] of Object.entries(maps)) {
          plain[key] = new Map(entries);
        }
        return plain as unknown as SwarmResult;
      } finally {
        stopListening?.();
        stopper.dispose();
        // Retention takes it if this fails.
        await eraseJob(runner, id, userId).catch(() => {});
      }
    },
  };
}

/** Waits for a job's ending, and passes on its events meanwhile. */
async function endingOf(
  runner: Runner,
  id: string,
  userId: string | undefined,
  stopper: Stopper,
  sink: RunSink | undefined,
): Promise<JobEnding> {
  const from = { id: "", after: 0 };
  for (let pause = 10;; pause = Math.min(pause * 2, 250)) {
    const { ending, streamId } = await stopper
      .race(readJob(runner, id, userId));
    if (streamId && streamId !== from.id) {
      Object.assign(from, { id: streamId, after: 0 });
    }
    const more = sink && streamId &&
      await stopper.race(passOn(runner, from, sink));
    if (ending && !more) return ending;
    await stopper.sleep(pause);
  }
}

/** Gives `sink` a log's next events, and moves `from` on. @returns Whether more may come. */
async function passOn(
  { settings: { store } }: Runner,
  from: Position,
  sink: RunSink,
): Promise<boolean> {
  const found = await fromStore(
    store.read(streamKey(from.id), { log: { after: from.after, limit: PAGE } }),
  );
  for (const entry of found?.log ?? []) {
    const { first, frames } = framesOf(entry);
    for (const frame of frames.slice(Math.max(from.after + 1 - first, 0))) {
      sink.event(JSON.parse(frame));
    }
    from.after = entry.seq;
  }
  await sink.flush?.();
  return !!found && (found.head.leased || from.after < found.head.lastSeq);
}

/** Logs such a job's events for its caller, whose own sink encodes them. */
export function eventsAsTheyAre(
  frames: Frames,
  { watched }: Order,
): StreamEncoder {
  return {
    event: (event) => watched && frames.add(JSON.stringify(event)),
    finish() {},
    fail() {},
  };
}

/** Runs such a job on a worker. */
export async function runAwaitedSwarm(call: Call): Promise<StoredResult> {
  const { api: { runtime, swarms }, params: { name } } = call;
  const job = call.input as SwarmJob;
  const options = await runOptionsOf(call);
  const result = await new Swarm(runtime, findNamed(swarms, name, "Swarm")).run(
    {
      ...job,
      ...options,
      servedAs: name,
      // The caller's own tries must share one journal too.
      request: { ...options.request!, ...job.request },
    },
  );
  const stored: StoredResult = { plain: {}, maps: {} };
  for (const [key, value] of Object.entries(result)) {
    if (value instanceof Map) stored.maps[key] = [...value];
    else stored.plain[key] = value;
  }
  return stored;
}
