/**
 * Runs the jobs whose ids a queue delivers, as their foreground routes would.
 * @module
 */

import type { Transport } from "../chat/transport.ts";
import { failure } from "../protocol/error.ts";
import type { RunSink } from "../protocol/run.ts";
import { acquire } from "../runs/acquire.ts";
import type { Hold } from "../runs/hold.ts";
import { shuttingDown } from "../runs/runner.ts";
import { Stopper } from "../runs/stopper.ts";
import { fromStore } from "../runs/store_errors.ts";
import { runAgent } from "./agent_operations.ts";
import type { ApiOptions, RouteContext } from "./context.ts";
import { refusalOf } from "./errors.ts";
import {
  endJob,
  type JobEnding,
  jobKey,
  type JobSummary,
  type Order,
} from "./job_record.ts";
import { encodeEnding, encoderOf, newStreamId } from "./job_stream.ts";
import { eventsAsTheyAre, runAwaitedSwarm } from "./job_swarm.ts";
import type { Call, Operation, StreamEncoder } from "./operation.ts";
import { StreamLog } from "./resumable_log.ts";
import { checkedContext } from "./settings.ts";
import { runSwarm } from "./swarm_operations.ts";
import { runWorkflow } from "./workflow_operations.ts";

/** A job that keeps killing its workers must end some time. */
const MAX_TRIES = 10;

const FOREGROUND: Record<JobSummary["job"]["type"], Operation> = {
  agent: runAgent,
  workflow: runWorkflow,
  swarm: runSwarm,
};

/** One try at a held job. */
interface Attempt {
  hold: Hold;
  summary: JobSummary;
  order: Order;
  /** How many earlier tries were cut short by a crash or by the store. */
  tries: number;
  /** Whether the runtime has admitted its run. */
  admitted: boolean;
  /** Where its events go. */
  log: StreamLog;
  encoder: StreamEncoder;
}

/** What a worker is, but for its queue. */
export class JobRunner {
  readonly #api: RouteContext;
  readonly #transport: Transport | undefined;
  /** Stops the jobs that are waiting for their record. */
  readonly #waiting = new Stopper();
  /** Stops the jobs that are running. */
  readonly #running = new Stopper();
  readonly #active = new Set<Promise<boolean>>();

  /** @param subject Names the function that took the options, in errors. */
  constructor(options: ApiOptions, subject: string, transport?: Transport) {
    const api = checkedContext(options, subject);
    const swarms = Object.entries(api.swarms).map((
      [name, config],
    ) => [name, { ...config, distributed: undefined }]);
    this.#api = { ...api, swarms: Object.fromEntries(swarms) };
    this.#transport = transport;
  }

  /**
   * Takes a job as far as it goes. It never rejects.
   * @returns `false` if the id must be delivered again.
   */
  async run(id: string): Promise<boolean> {
    const stopper = new Stopper(this.#running);
    const settled = this.#see(id, stopper).catch((error) => {
      if (error !== stopper.reason) {
        this.#api.runtime.logger.error("A job was put off", { id, error });
      }
      return false;
    });
    this.#active.add(settled);
    return await settled.finally(() => {
      this.#active.delete(settled);
      stopper.dispose();
    });
  }

  /** Starts no more jobs, gives those under way `timeout` milliseconds, then stops them for another worker. */
  async drain(timeout: number): Promise<void> {
    this.#waiting.stop(shuttingDown());
    this.#running.stopAfter(timeout, shuttingDown);
    await Promise.all(this.#active);
    this.#running.dispose();
  }

  async #see(id: string, stopper: Stopper): Promise<boolean> {
    const { store, limits } = this.#api.runtime;
    const key = jobKey(id);
    const found = await fromStore(store.read(key));
    if (!found) return true;
    const userId = found.head.owner ?? undefined;
    const off = this.#waiting.onStop((reason) => stopper.stop(reason));
    // Waiting covers the job's submitter, a dead worker and a live one alike.
    const hold = await acquire(
      { store, key, userId, create: false, whenBusy: "enqueue", stopper },
      limits,
    ).finally(off);
    if (!hold) return true;
    try {
      // It has ended, or its submitter never finished storing it.
      const order = hold.journal.get<Order>("order");
      return !order || await this.#logged(hold, order, stopper);
    } finally {
      await hold.end();
    }
  }

  /** Makes one try, with a log of its own. @returns Whether the job has ended. */
  async #logged(hold: Hold, order: Order, parent: Stopper): Promise<boolean> {
    const { runtime: { runner }, resumableStreams } = this.#api;
    const summary = { ...hold.summary } as unknown as JobSummary;
    const log = (await StreamLog.open(runner, {
      ...Object(resumableStreams),
      id: newStreamId(hold.head.id),
      userId: hold.head.owner ?? undefined,
      threadId: summary.threadId,
      unwatchedMs: Infinity,
      parent,
    }))!;
    const encoder = order.awaited
      ? eventsAsTheyAre(log, order)
      : encoderOf(summary.job, log);
    const tries = hold.journal.get<number>("tries") ?? 0;
    let ended: "finish" | "error" | undefined;
    try {
      const ending = await this
        .#try({ hold, summary, order, tries, admitted: false, log, encoder });
      if (!ending) return false;
      endJob(hold, ending);
      // Followers hear of the ending only once it is stored.
      await hold.end();
      encodeEnding(encoder, ending);
      ended = "answer" in ending ? "finish" : "error";
      return true;
    } finally {
      await log.close(ended);
    }
  }

  /** @returns `undefined` if another try may do better. */
  async #try(attempt: Attempt): Promise<JobEnding | undefined> {
    const { hold, summary, tries } = attempt;
    const { logger } = this.#api.runtime;
    try {
      if (tries >= MAX_TRIES) {
        throw failure(
          "OUTCOME_UNKNOWN",
          `The job was given up after ${MAX_TRIES} tries that did not finish.`,
        );
      }
      hold.journal.set("tries", tries + 1);
      hold.describe({
        beganAt: summary.beganAt ?? Date.now(),
        streamId: attempt.log.id,
      });
      return { answer: await this.#work(attempt) };
    } catch (error) {
      const refusal = refusalOf(error, logger);
      if (this.#mustWait(attempt, refusal.code)) {
        return void hold.journal.set("tries", tries);
      }
      // During a deploy, another worker may know the name that this one does not.
      const passing = refusal.code.startsWith("MEMORY_") ||
        (refusal.code === "NOT_FOUND" && !attempt.admitted);
      return passing && tries + 1 < MAX_TRIES ? undefined : { refusal };
    }
  }

  /** Whether a try was only out of turn, which does not count against the job. */
  #mustWait(
    { summary, order, tries, admitted }: Attempt,
    code: string,
  ): boolean {
    const { runner, multitaskStrategy } = this.#api.runtime;
    if (code === "UNAVAILABLE" || code === "TOO_MANY_RUNS") {
      return !admitted || runner.closing || !!this.#running.reason;
    }
    if (code !== "THREAD_BUSY" || !summary.threadId) return false;
    const strategy = Object(order.input).multitaskStrategy ?? multitaskStrategy;
    // After a crash, it may be the job's own earlier try that holds the thread.
    return tries > 0 || (summary.job.type === "agent" && strategy !== "reject");
  }

  async #work(attempt: Attempt): Promise<unknown> {
    const { hold, order, log, encoder, summary: { job, beganAt } } = attempt;
    const { id, owner, createdAt } = hold.head;
    if (order.needsDeps && !this.#api.runtime.runner.settings.deps) {
      throw failure(
        "CONFIGURATION_ERROR",
        "The server builds deps from requests, which a worker does not have. " +
          "Give the worker's Cogitator deps: ({ userId, scope }) => ….",
      );
    }
    await hold.flush();
    const sink: RunSink = {
      event(event) {
        attempt.admitted = true;
        encoder.event(event);
      },
      flush: () => log.flush(),
    };
    const call: Call = {
      api: { ...this.#api, limits: order.limits },
      caller: {
        userId: owner ?? undefined,
        scope: () => order.scope,
        transport: this.#transport,
      },
      params: { name: job.name },
      input: order.input,
      signal: log.stopper.signal,
      sink,
      streamId: order.awaited ? undefined : log.id,
      request: {
        id: id.replace("job", "req"),
        firstTriedAt: beganAt && createdAt,
        // A write, since the job may have been erased while it waited for its thread.
        confirm: () => (hold.pin(true), hold.flush()),
      },
    };
    if (order.awaited) return await runAwaitedSwarm(call);
    const operation = FOREGROUND[job.type];
    return await operation.handle(call, await operation.find!(call));
  }
}
