/**
 * What a distributed swarm needs from a queue.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { asJson, type JsonObject } from "../protocol/json.ts";
import type { RunOptions } from "../runs/options.ts";
import type { Runner } from "../runs/runner.ts";
import type { Leg } from "./legs.ts";
import type { SwarmResult } from "./result.ts";

/** One whole run of a swarm. It is JSON: the worker builds its own deps from `userId` and `scope`. */
export interface SwarmJob
  extends Pick<RunOptions, "userId" | "scope" | "timeout" | "request"> {
  /** The name that the swarm is served under. */
  swarm: string;
  /** The task. */
  input: string;
  /** Data from the app. */
  context?: JsonObject;
  /** The conversation that it belongs to. */
  threadId?: string;
  /** Values for blackboard sections. */
  blackboard?: JsonObject;
}

/** Runs swarms elsewhere. Its workers share the caller's store, so that any process can resume a pause. */
export interface SwarmQueue {
  /**
   * Runs the job, passing on its events and stopping it when `signal` aborts.
   * @internal
   */
  runSwarm(
    job: SwarmJob,
    options:
      & Pick<RunOptions, "signal" | "sink">
      & Pick<DistributedConfig, "cleanupAfter">
      & { runner: Runner },
  ): Promise<SwarmResult>;
}

/** Where a swarm runs. */
export interface DistributedConfig {
  /** Whether each run is a job on `queue`. */
  enabled: boolean;
  /** The queue. With none, or only a name, it is the server's, or else a run fails with `UNIMPLEMENTED`. */
  queue?: SwarmQueue | string;
  /** Not used to connect: the queue owns its connections. */
  redis?: JsonObject;
  /** The most milliseconds that a queue may keep a job whose caller has its result. `bullQueue` keeps none. */
  cleanupAfter?: number;
}

/** Hands a run to the swarm's queue. */
export async function enqueue(
  { host: { runner }, config: { name, distributed }, target, options }: Leg,
  asked: Pick<SwarmJob, "input" | "context" | "threadId" | "blackboard">,
): Promise<SwarmResult> {
  const { queue, cleanupAfter } = distributed!;
  if (typeof queue !== "object") {
    throw failure(
      "UNIMPLEMENTED",
      `The swarm "${name}" is distributed but has no queue. Pass bullQueue({ url }) as the server's queue or as distributed.queue, or set distributed.enabled to false.`,
    );
  }
  const { userId, scope, request, signal, sink } = options;
  // JSON has no Infinity.
  const timeout = options.timeout &&
    Math.min(options.timeout, Number.MAX_SAFE_INTEGER);
  const job = { swarm: target.name, ...asked, userId, scope, timeout, request };
  return await queue.runSwarm(asJson(job), {
    runner,
    signal,
    sink,
    cleanupAfter,
  });
}
