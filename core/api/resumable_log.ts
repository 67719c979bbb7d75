/**
 * Writes a stream's frames to the store in batches, for any process to replay.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import { acquire } from "../runs/acquire.ts";
import type { Hold } from "../runs/hold.ts";
import type { Runner } from "../runs/runner.ts";
import { Stopper } from "../runs/stopper.ts";
import type { RecordKey } from "../store/store.ts";
import type { Frames } from "./operation.ts";
import { packFrames } from "./resumable_batch.ts";

/** What `resumableStreams` may set. */
export interface ResumableOptions {
  /**
   * How long a run goes on with nobody watching, in milliseconds.
   * @default 300000
   */
  unwatchedMs?: number;
  /**
   * How many characters one stream's log keeps. Past that, its older half is dropped.
   * @default 8388608
   */
  maxLogSize?: number;
  /**
   * How long frames gather before they are stored, in milliseconds.
   * @default 250
   */
  batchMs?: number;
}

/** A stream record's summary. It is stored with the first batch. */
export interface StreamSummary {
  /** The run's thread, whose deletion erases the log. */
  threadId?: string;
  /** The route that began it. */
  route?: string;
  /** The digest of the request that began it, if that had an `Idempotency-Key`. */
  request?: string;
  /** How often a follower must say that it is there, if at all. */
  watchMs?: number;
  /** Its last frame is stored: that of a `finish`, or of an `error`. */
  ended?: "finish" | "error";
}

/** What a {@link StreamLog} is opened with. An `unwatchedMs` of `Infinity` suits a background run. */
export interface LogOptions
  extends
    ResumableOptions,
    Pick<StreamSummary, "threadId" | "route" | "request"> {
  /** Its owner, who alone may follow it. */
  userId: string | undefined;
  /** By default a new one. Letters, digits, `_` and `-`. */
  id?: string;
  /** {@link StreamLog.stopper} stops with this one. */
  parent?: Stopper;
}

/** A batch of this many characters is stored without waiting for more. */
const FULL_BATCH = 64 * 1024;
/** The longest that a lease's holder takes to hear a signal. */
const HEARING_MS = 1_000;

/** Names a stream's record. */
export function streamKey(id: string): RecordKey {
  return { kind: "stream", id };
}

const writing = new WeakMap<Runner, Set<string>>();

/** Whether this process is the one that writes a stream. */
export function isWrittenBy(runner: Runner, id: string): boolean {
  return writing.get(runner)?.has(id) ?? false;
}

/**
 * One stream's log, as its writer holds it. Frames are numbered from 1. Each
 * entry of the record is a batch of frames, whose `seq` is that of its last.
 *
 * Give it to an encoder as its {@link Frames}, return {@link StreamLog.flush}
 * from the sink's own, run under {@link StreamLog.stopper}, and always close it.
 */
export class StreamLog implements Frames {
  /** The stream's id. */
  readonly id: string;
  /** Stops when the stream is cancelled, erased, left unwatched, or cannot be stored. */
  readonly stopper: Stopper;
  /** The number of the latest frame. */
  seq = 0;
  /** The run's thread. Set it before the first frame. */
  threadId: string | undefined;
  /** Says whether someone reads the frames in this process, without following the log. */
  isWatched: () => boolean = () => false;

  readonly #runner: Runner;
  readonly #hold: Hold;
  readonly #origin: Pick<StreamSummary, "route" | "request">;
  readonly #maxSize: number;
  readonly #batchMs: number;
  readonly #watchMs: number | undefined;
  readonly #watchdog: ReturnType<typeof setInterval> | undefined;
  #batch: string[] = [];
  #batchSize = 0;
  /** The stored frames that the next eviction keeps. */
  #kept: string[] = [];
  #storedSize = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #storing: Promise<void> | undefined;
  #closed = false;

  /**
   * Makes a stream's record, and takes its lease.
   * @returns `undefined` if `options.id` names a stream that has been begun.
   */
  static async open(
    runner: Runner,
    options: LogOptions,
  ): Promise<StreamLog | undefined> {
    const { store, limits } = runner.settings;
    const { userId, id = generateId("str") } = options;
    const stopper = new Stopper(options.parent);
    const key = streamKey(id);
    let log: StreamLog | undefined;
    try {
      const hold = (await acquire(
        { store, key, userId, create: true, whenBusy: "reject", stopper },
        limits,
      ))!;
      if (hold.lastSeq) await hold.end();
      else log = new StreamLog(runner, hold, stopper, options);
    } catch (error) {
      if (Object(error).code !== "THREAD_BUSY") throw error;
    } finally {
      if (!log) stopper.dispose();
    }
    return log;
  }

  private constructor(
    runner: Runner,
    hold: Hold,
    stopper: Stopper,
    options: LogOptions,
  ) {
    const { unwatchedMs = 300_000 } = options;
    this.id = hold.head.id;
    this.stopper = stopper;
    this.threadId = options.threadId;
    this.#runner = runner;
    this.#hold = hold;
    this.#origin = { route: options.route, request: options.request };
    this.#maxSize = options.maxLogSize ?? 8 * 1024 * 1024;
    this.#batchMs = options.batchMs ?? 250;
    writing.set(
      runner,
      (writing.get(runner) ?? new Set<string>()).add(this.id),
    );
    if (unwatchedMs === Infinity) return;
    this.#watchMs = Math.ceil(unwatchedMs / 10);
    this.#watchdog = this.#stopIfUnwatched(unwatchedMs);
  }

  /** Adds a frame to the next batch. */
  add(data: string): void {
    if (this.#closed) return;
    this.seq++;
    this.#batch.push(data);
    this.#batchSize += data.length;
  }

  /** Call after each burst of frames. A promise means that the store is behind. */
  flush(): void | Promise<void> {
    if (!this.#batchSize) return;
    // The first batch goes at once, since it says whose thread the stream is on.
    if (this.#batchSize < FULL_BATCH && this.#hold.lastSeq) {
      this.#timer ??= setTimeout(() => this.#store(), this.#batchMs);
      return;
    }
    if (!this.#storing) return this.#store();
    // A source that cannot wait, such as progress reports, loses its oldest frames.
    if (this.#batchSize > this.#maxSize) this.#dropUnstored();
    return this.#storing;
  }

  /**
   * Stores what is left and gives up the lease. It never rejects.
   * @param ended The terminal event that was added. With none, followers are told of a gap.
   */
  async close(ended?: StreamSummary["ended"]): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    clearInterval(this.#watchdog);
    this.stopper.dispose();
    this.#append();
    if (this.seq) this.#hold.describe({ ended });
    await this.#hold.end().catch((error) => {
      if (error.code === "RUN_INTERRUPTED") return; // It was erased.
      this.#runner.settings.logger.error("A stream's end was not stored", {
        error,
      });
    });
    writing.get(this.#runner)!.delete(this.id);
  }

  #store(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#storing || this.#closed) return;
    this.#append();
    // A failed write stops the stopper, and with it the run.
    this.#storing = this.#hold.flush().catch(() => {}).then(() => {
      this.#storing = undefined;
      if (!this.#closed) this.flush();
    });
  }

  #append(): void {
    let frames = this.#batch;
    const size = this.#batchSize;
    if (!frames.length) return;
    this.#batch = [];
    this.#batchSize = 0;
    const hold = this.#hold;
    if (!hold.lastSeq) {
      const { threadId } = this;
      hold.describe({ threadId, ...this.#origin, watchMs: this.#watchMs });
    }
    if (this.#storedSize + size > this.#maxSize) {
      // A log can only be cut from its end, so its newer half is written again.
      hold.truncate(1);
      frames = newest([...this.#kept, ...frames], this.#maxSize / 2);
      this.#storedSize = sizeOf(frames);
      this.#kept = [...frames];
    } else if ((this.#storedSize += size) > this.#maxSize / 2) {
      for (const frame of frames) this.#kept.push(frame);
    }
    hold.lastSeq = this.seq - 1;
    hold.append(packFrames(frames));
  }

  #dropUnstored(): void {
    this.#batch = newest(this.#batch, this.#maxSize / 2);
    this.#batchSize = sizeOf(this.#batch);
    this.#kept = [];
  }

  #stopIfUnwatched(unwatchedMs: number): ReturnType<typeof setInterval> {
    let heard: string | undefined;
    let watchedAt = Date.now();
    return setInterval(() => {
      const { signal } = this.#hold;
      if (signal !== heard || this.isWatched()) watchedAt = Date.now();
      heard = signal;
      if (Date.now() - watchedAt <= unwatchedMs + 2 * HEARING_MS) return;
      this.stopper.stop(unwatched(unwatchedMs));
    }, Math.min(this.#watchMs!, HEARING_MS));
  }
}

function sizeOf(frames: string[]): number {
  return frames.reduce((size, frame) => size + frame.length, 0);
}

/** The last frames that fit in `size`, and always the very last. */
function newest(frames: string[], size: number): string[] {
  let from = frames.length - 1;
  size -= frames[from].length;
  while (from > 0 && (size -= frames[from - 1].length) >= 0) from--;
  return frames.slice(from);
}

function unwatched(ms: number): CogitatorError {
  return failure(
    "STREAM_ABORTED",
    `The run was stopped, since nobody had watched its stream for ${ms} ms.`,
  );
}
