/**
 * Settings that agents, workflows and swarms have in common.
 * @module
 */

import type { Transport } from "../chat/transport.ts";
import type { Pause, RunSink } from "../protocol/run.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "./logger.ts";
import type { UsageListener } from "./meter.ts";
import type { Tracer } from "./tracer.ts";
import type { RunTarget } from "./waits.ts";

/** Whose run it is. */
export interface RunOwner {
  /** Absent for an anonymous caller. */
  userId?: string;
  /** JSON that is stored with the run, such as a tenant's id, from which deps are rebuilt. */
  scope?: unknown;
}

/** Options of any run. */
export interface RunOptions<Deps = unknown> extends RunOwner {
  /** What tools get as `context.deps`. Never stored, and never shown to the model. */
  deps?: Deps;
  /** Builds `deps` once the run holds its thread. */
  buildDeps?: () => Deps | Promise<Deps>;
  /** Called once with what `buildDeps` gave, however the run ends. */
  releaseDeps?(deps: Deps): unknown;
  /** Stops the run, which then fails with `RUN_ABORTED`. */
  signal?: AbortSignal;
  /** Milliseconds for the run, not counting pauses. */
  timeout?: number;
  /** Receives the run's events. */
  sink?: RunSink;
  /** Moves the bytes of model calls whose provider has no `fetch` or `transport`. */
  transport?: Transport;
  /**
   * Identifies a request that may be sent again. Pass `firstTriedAt` on each
   * later try: the run then goes on from its journal instead of starting over.
   * `confirm` is awaited once the run holds its record, and rejects if a later try has taken over.
   */
  request?: { id: string; firstTriedAt?: number; confirm?(): Promise<void> };
  /** The resumable stream that `sink` writes, which the run's thread then names. */
  streamId?: string;
  /** Awaited before each tool starts, unless its `sideEffects` are `[]`. A rejection fails the run. */
  beforeTool?(): Promise<void>;
}

/** Caps on runs. Times are in milliseconds; `Infinity` lifts a cap. */
export interface Limits {
  /**
   * For a run, not counting pauses.
   * @default 1800000
   */
  defaultTimeout: number;
  /**
   * For a tool call.
   * @default 120000
   */
  toolTimeout: number;
  /**
   * How long a stopped run waits for a tool that ignores its signal.
   * @default 3000
   */
  abortGrace: number;
  /**
   * How long a dead process keeps its threads from other runs.
   * @default 15000
   */
  leaseMs: number;
  /**
   * Runs that may wait for one thread, in one process.
   * @default 16
   */
  maxQueuedRuns: number;
  /**
   * Runs at once, in one process. More are refused with `UNAVAILABLE`.
   * @default 10000
   */
  maxConcurrentRuns: number;
  /**
   * Runs at once for one signed-in user, in one process. More are refused with `TOO_MANY_RUNS`.
   * @default Infinity
   */
  maxConcurrentRunsPerUser: number;
  /**
   * Tokens after which a run makes no further model call.
   * @default Infinity
   */
  maxTokensPerRun: number;
  /**
   * Cost, by the price table, after which a run makes no further model call.
   * @default Infinity
   */
  maxCostPerRun: number;
  /**
   * Characters of a tool's result; the rest is cut, and the model is told.
   * @default 100000
   */
  maxToolResultLength: number;
  /**
   * Bytes of one image or file.
   * @default 20971520
   */
  maxAttachmentBytes: number;
}

/** The caps that hold unless others are given. */
export const DEFAULT_LIMITS: Readonly<Limits> = {
  defaultTimeout: 1_800_000,
  toolTimeout: 120_000,
  abortGrace: 3_000,
  leaseMs: 15_000,
  maxQueuedRuns: 16,
  maxConcurrentRuns: 10_000,
  maxConcurrentRunsPerUser: Infinity,
  maxTokensPerRun: Infinity,
  maxCostPerRun: Infinity,
  maxToolResultLength: 100_000,
  maxAttachmentBytes: 20_971_520,
};

/** A pause that has just been stored. */
export interface PauseNotice extends Pause, RunOwner {
  /** What paused. */
  target: RunTarget;
  /** The paused run. */
  runId: string;
  /** Its thread, if it has one. */
  threadId?: string;
}

/** What the app plugs into every run. */
export interface RunHooks {
  /** Builds deps for a run whose caller gives none, such as a worker's or an approver's. */
  deps?: (owner: RunOwner) => unknown;
  /** Called once with what `deps` gave, however the run ends. */
  releaseDeps?(deps: unknown): unknown;
  /** Told of every model call, at least once. */
  onUsage?: UsageListener;
  /** Told of each new pause, once it is stored. A throw is logged. */
  onPause?: (notice: PauseNotice) => unknown;
  /** Records spans and metrics: `await openTelemetry()`, from `@cognikit/core/otel`. */
  tracer?: Tracer;
}

/** Everything that a runner needs. */
export interface RunnerSettings extends RunHooks {
  /** Where runs are kept unless they name another store. */
  store: Store;
  /** Where hidden failures go. */
  logger: Logger;
  /** Caps on runs. */
  limits: Limits;
}
