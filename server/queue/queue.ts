/**
 * The end of the queue that servers put jobs on.
 * @module
 */

import type { Queue } from "bullmq";
import type { JobQueue } from "../../core/api/job_record.ts";
import { swarmQueueOn } from "../../core/api/job_swarm.ts";
import { CogitatorError, failure } from "../../core/protocol/error.ts";
import { checkKeys } from "../../core/runs/check.ts";
import type { SwarmQueue } from "../../core/swarms/queue.ts";
import { checkTimeout, DEFAULT_TIMEOUT, within } from "../stores/connecting.ts";
import { type Address, open, type Opened } from "./bull.ts";

/** Options of {@link bullQueue}. */
export interface BullQueueOptions {
  /** A `postgres://` or `redis://` URL. PostgreSQL's must not lead through a pooler. */
  url: string;
  /**
   * Servers and workers that share a store must share this too.
   * @default "cognikit"
   */
  name?: string;
  /**
   * How long to wait for the queue's server, in milliseconds.
   * @default 10000
   */
  timeout?: number;
}

/** What a server, a worker and a distributed swarm take as `queue`. */
export interface BullQueue extends JobQueue, SwarmQueue {
  /** Frees its connections. Later jobs are refused. */
  close(): Promise<void>;
}

/** BullMQ only delivers ids. The job's record counts tries and keeps the outcome. */
function deliveryOf(id: string): Parameters<Queue["addBulk"]>[0][number] {
  const opts = {
    // An id that is on the queue already is not added again.
    jobId: id,
    attempts: 1_000_000_000,
    backoff: { type: "fixed", delay: 1_000 },
    stackTraceLimit: 0,
    removeOnComplete: true,
    removeOnFail: true,
  };
  return { name: "run", data: { id }, opts };
}

/** What a worker needs of its queue. */
export interface QueueParts {
  /** Where it is. */
  address: Address;
  /** Adds those of the ids that it does not have. */
  offer(ids: string[]): Promise<void>;
}

/** Kept out of the queue object, since a URL may hold a password. */
export const partsOf: WeakMap<object, QueueParts> = new WeakMap();

/** Wraps a driver's error, whose text is not for clients. */
export function queueFailure(cause: unknown): CogitatorError {
  if (CogitatorError.isCogitatorError(cause)) return cause;
  const later = { cause, retryable: true, retryAfter: 1_000 };
  return failure("UNAVAILABLE", "The queue is unavailable.", later);
}

/**
 * Makes a queue on BullMQ. It connects, and on PostgreSQL makes the schema
 * `bullmq`, on first use.
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming the option.
 */
export function bullQueue(options: BullQueueOptions): BullQueue {
  const address = checkAddress({ ...options });
  let opening: Promise<Opened<Queue>> | undefined;
  let closed = false;
  const connect = (): Promise<Opened<Queue>> =>
    opening ??= open(
      address,
      ({ Queue }, { connection, factory }) =>
        new Queue(address.name, { connection }, factory),
    ).catch((error) => {
      opening = undefined;
      throw error;
    });

  async function offer(ids: string[]): Promise<void> {
    try {
      if (closed) throw new Error("The queue has been closed.");
      const { endpoint } = await connect();
      await within(address.timeout, endpoint.addBulk(ids.map(deliveryOf)));
    } catch (cause) {
      throw queueFailure(cause);
    }
  }

  const jobs: JobQueue = { name: address.name, add: (id) => offer([id]) };
  const queue: BullQueue = {
    ...jobs,
    ...swarmQueueOn(jobs),
    async close() {
      if (closed) return;
      closed = true;
      await opening?.then((opened) => opened.close(), () => {});
    },
  };
  partsOf.set(queue, { address, offer });
  return queue;
}

function checkAddress(options: BullQueueOptions): Address {
  checkKeys(options, ["url", "name", "timeout"], "bullQueue");
  const { name = "cognikit", timeout = DEFAULT_TIMEOUT } = options;
  const url = String(options.url).trim();
  checkTimeout("bullQueue", timeout);
  const fault = !/^(postgres(ql)?|rediss?):\/\//i.test(url)
    ? "url must start with postgres://, postgresql://, redis:// or rediss://"
    : (typeof name !== "string" || !/^[\w.-]{1,100}$/.test(name)) &&
      'name must be 1 to 100 letters, digits, "_", "." or "-"';
  if (fault) throw failure("CONFIGURATION_ERROR", `bullQueue's ${fault}.`);
  return {
    url: url.replace(/^\w+/, (scheme) => scheme.toLowerCase()),
    name,
    timeout,
  };
}
