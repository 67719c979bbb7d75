/**
 * The end of the queue that runs jobs.
 * @module
 */

import type { ApiOptions } from "../../core/api/context.ts";
import { idleJobs } from "../../core/api/job_record.ts";
import { JobRunner } from "../../core/api/job_runner.ts";
import { COUNT } from "../../core/api/settings.ts";
import { refuse } from "../../core/runs/rules.ts";
import { Stopper } from "../../core/runs/stopper.ts";
import { shuttingDown } from "../../core/runs/runner.ts";
import { within } from "../stores/connecting.ts";
import { nodeTransport } from "../transport/node_transport.ts";
import { open } from "./bull.ts";
import { type BullQueue, partsOf, queueFailure } from "./queue.ts";

/** The wait between a worker's searches for lost jobs: a minute, with the default lease. */
const LEASES_PER_SWEEP = 4;

/** Options of {@link startWorker}. A server's own options will do; what concerns requests is ignored. */
export interface WorkerOptions extends ApiOptions {
  /** Where jobs come from. */
  queue: BullQueue;
  /**
   * How many jobs it runs at once.
   * @default 50
   */
  concurrency?: number;
}

/** A worker that is taking jobs. */
export interface QueueWorker {
  /**
   * Takes no more jobs, gives those under way `timeout` milliseconds (10
   * seconds by default), and hands the rest on. Closing its Cogitator does so too.
   */
  close(options?: { timeout?: number }): Promise<void>;
}

/**
 * Runs the queue's jobs until it is closed. Once started, it outlasts an outage
 * of the queue or the store.
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming the option;
 * `UNIMPLEMENTED`, naming a missing package; `UNAVAILABLE` if the queue is down.
 */
export async function startWorker(
  options: WorkerOptions,
): Promise<QueueWorker> {
  const { concurrency = 50, ...exposed } = { ...options };
  const parts = partsOf.get(exposed.queue);
  if (!parts) {
    refuse("startWorker: queue", "must be what bullQueue({ url }) gives");
  }
  COUNT(concurrency, "startWorker: concurrency");
  const { address, offer } = parts;
  const jobs = new JobRunner(exposed, "startWorker", nodeTransport());
  const { runner, limits, logger } = exposed.cogitator;
  const lockDuration = Math.ceil(Math.min(limits.leaseMs, 3_600_000));

  const { endpoint: worker, close: disconnect } = await open(
    address,
    ({ Worker }, { connection, factory }) =>
      new Worker<{ id: string }>(address.name, async ({ data }) => {
        if (!await jobs.run(data.id)) throw new Error("Put off until later");
      }, {
        connection,
        concurrency,
        autorun: false,
        lockDuration,
        stalledInterval: Math.ceil(lockDuration / 2),
        maxStalledCount: 1_000_000_000,
        runRetryDelay: 1_000,
      }, factory),
  ).catch((cause) => Promise.reject(queueFailure(cause)));

  let loggedAt = 0;
  const report = (error: unknown): void => {
    // An outage fails every poll and every renewal alike.
    if (Date.now() - loggedAt < 1_000) return;
    loggedAt = Date.now();
    logger.error("The queue failed", { error });
  };
  worker.on("error", report).run().catch(report);

  // The store knows every unfinished job, so a queue that loses one gets it back.
  const sweeping = new Stopper();
  const sweep = async (): Promise<void> => {
    for await (const ids of idleJobs(runner, exposed.queue)) {
      if (sweeping.reason) return;
      if (ids.length) await offer(ids);
    }
  };
  void (async () => {
    while (!sweeping.reason) {
      await sweep().catch((error) => sweeping.reason || report(error));
      await sweeping.sleep(LEASES_PER_SWEEP * lockDuration).catch(() => {});
    }
  })();

  let closed: Promise<void> | undefined;
  const close = (timeout: number): Promise<void> =>
    closed ??= (async () => {
      runner.onDrain.delete(onDrain);
      sweeping.stop(shuttingDown());
      // This ends once BullMQ has been told how each job went.
      const told = worker.close();
      await jobs.drain(timeout);
      await within(address.timeout, told).catch(report);
      await disconnect();
    })();
  // The runtime's own timeout stops the runs, and its store outlasts their jobs.
  const onDrain = (): void => void runner.finish(close(Infinity));
  runner.onDrain.add(onDrain);
  return { close: ({ timeout = 10_000 } = {}) => close(timeout) };
}
