/**
 * The end of the queue that runs jobs.
 * @module
 */

import { type ApiOptions, COUNT } from "../../core/api/context.ts";
import { JobRunner } from "../../core/api/job_runner.ts";
import { failure } from "../../core/protocol/error.ts";
import { within } from "../stores/connecting.ts";
import { nodeTransport } from "../transport/node_transport.ts";
import { open } from "./bull.ts";
import { addresses, type BullQueue, queueFailure } from "./queue.ts";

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
  const address = addresses.get(exposed.queue);
  const fault = !address
    ? "queue must be what bullQueue({ url }) gives"
    : !COUNT[1](concurrency) && `concurrency must be ${COUNT[0]}`;
  if (fault) throw failure("CONFIGURATION_ERROR", `startWorker: ${fault}.`);
  const jobs = new JobRunner(exposed, "startWorker", nodeTransport());
  const { runner, limits, logger } = exposed.cogitator;
  const lockDuration = Math.ceil(Math.min(limits.leaseMs, 3_600_000));

  const { endpoint: worker, close: disconnect } = await open(
    address!,
    ({ Worker }, { connection, factory }) =>
      new Worker<{ id: string }>(address!.name, async ({ data }) => {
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

  let closed: Promise<void> | undefined;
  const close = (timeout: number): Promise<void> =>
    closed ??= (async () => {
      runner.onDrain.delete(onDrain);
      // This ends once BullMQ has been told how each job went.
      const told = worker.close();
      await jobs.drain(timeout);
      await within(address!.timeout, told).catch(report);
      await disconnect();
    })();
  // The runtime's own timeout stops the runs, and its store outlasts their jobs.
  const onDrain = (): void => void runner.afterwork.add(close(Infinity));
  runner.onDrain.add(onDrain);
  return { close: ({ timeout = 10_000 } = {}) => close(timeout) };
}
