/**
 * One lease on one record: keeps it alive, and writes under its fence.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type {
  Change,
  Lease,
  LeaseState,
  LogEntry,
  LogRange,
  RecordHead,
  Store,
} from "../store/store.ts";
import type { Journal } from "./journal.ts";
import { summaryOf } from "./record.ts";
import { cancelled, type Stopper } from "./stopper.ts";
import { fromStore, noAnswer, storeFailure } from "./store_errors.ts";

/** A request to stop, as it travels between processes. */
export type StopSignal = "cancel" | "interrupt";

/** The error that a run ends with when it is asked to stop. */
export function stopReason(signal: StopSignal): CogitatorError {
  return signal === "cancel"
    ? cancelled()
    : failure("RUN_INTERRUPTED", "A newer run on this thread took over.");
}

/** What a {@link Hold} is made from. */
export interface HoldParts {
  /** Where the record is. */
  store: Store;
  /** The lease that was granted. */
  lease: Lease;
  /** The record as it was then. */
  head: RecordHead;
  /** Its journal, loaded. */
  journal: Journal;
  /** Stopped when the lease is lost, a write fails or a stop signal comes. */
  stopper: Stopper;
  /** Whether the record was in use when we first asked for it. */
  waited: boolean;
  /** How long the store may leave a read or a write unanswered. */
  patience: number;
  /** Called once the lease has been given up. */
  onEnd(): void;
}

const POLL_MS = 1_000;

/** The only way in which the runtime writes to a store. */
export class Hold {
  /** The record as it was when it was acquired. */
  readonly head: RecordHead;
  /** Its changes go out with each flush. */
  readonly journal: Journal;
  /** Whether the record was in use when we first asked for it. */
  readonly waited: boolean;
  /** The `seq` of the latest entry appended. */
  lastSeq: number;
  /** The latest signal sent to this lease. */
  signal: string | undefined;

  readonly #parts: HoldParts;
  readonly #timer: ReturnType<typeof setInterval>;
  readonly #unanswered = new Map<(error: CogitatorError) => void, number>();
  #summary: JsonObject | undefined;
  #change: (Change & { append?: LogEntry[] }) | undefined;
  #validUntil: number;
  #renewing = false;
  /** Once set, nothing more is written. */
  #fault: CogitatorError | undefined;
  #current: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;
  #ending: Promise<void> | undefined;

  /** Starts renewing a lease that was just granted. */
  constructor(parts: HoldParts) {
    this.#parts = parts;
    this.head = parts.head;
    this.journal = parts.journal;
    this.waited = parts.waited;
    this.lastSeq = parts.head.lastSeq;
    const { ttl } = parts.lease;
    this.#validUntil = Date.now() + ttl / 2;
    this.#timer = setInterval(() => {
      this.#giveUpOnLateCalls();
      this.#renew();
    }, Math.min(POLL_MS, ttl / 4));
  }

  /** What listings show of the record. */
  get summary(): JsonObject {
    return this.#summary ??= summaryOf<JsonObject>(this.head);
  }

  /** Merges fields into the summary. */
  describe(fields: JsonObject): void {
    const { summary } = this;
    if (Object.keys(fields).every((key) => summary[key] === fields[key])) {
      return;
    }
    this.#pending().summary = JSON.stringify(Object.assign(summary, fields));
  }

  /** Protects the record from retention and eviction, or stops doing so. */
  pin(pinned: boolean): void {
    this.#pending().pinned = pinned;
  }

  /** Adds JSON text to the log. @returns Its `seq`. */
  append(value: string): number {
    (this.#pending().append ??= []).push({ seq: ++this.lastSeq, value });
    return this.lastSeq;
  }

  /** Drops the log from `seq` on. */
  truncate(seq: number): void {
    const change = this.#pending();
    change.append = change.append?.filter((entry) => entry.seq < seq);
    change.truncateFrom = Math.min(seq, change.truncateFrom ?? seq);
  }

  /** Reads the log as it will be after the next flush. */
  async readLog(range: LogRange): Promise<LogEntry[]> {
    if (this.lastSeq === 0) return [];
    if (this.#change?.append || this.#change?.truncateFrom) await this.flush();
    const { store, lease } = this.#parts;
    const snapshot = await fromStore(
      this.#answer(store.read(lease, { log: range })),
    );
    if (snapshot?.head.owner !== this.head.owner) throw this.#lose();
    return snapshot.log;
  }

  /**
   * Stores every change made so far. When it resolves the lease is in force,
   * so this is also the check to make before starting an effect.
   */
  flush(): Promise<void> {
    return this.#next ??= this.#current.then(() => {
      this.#next = undefined;
      const commit = this.#commitUntilFresh();
      this.#current = commit.catch(() => {});
      return commit;
    });
  }

  /**
   * Stores what is left and gives up the lease, or removes the record. A record
   * in which nothing was ever stored is removed either way.
   */
  end(how: "release" | "remove" = "release"): Promise<void> {
    return this.#ending ??= this.#end(how);
  }

  async #end(how: "release" | "remove"): Promise<void> {
    const { store, lease, onEnd } = this.#parts;
    try {
      await this.#next?.catch(() => {});
      await this.#current;
      const blank = this.lastSeq === 0 &&
        Object.keys(this.summary).length === 0 &&
        this.journal.isEmpty();
      await this.#commit(blank ? "remove" : how);
    } catch (error) {
      // Spares the next run the wait for expiry, if the store is back.
      await this.#answer(store.commit(lease, { end: "release" }))
        .catch(() => {});
      throw error;
    } finally {
      clearInterval(this.#timer);
      onEnd();
    }
  }

  #pending(): Change & { append?: LogEntry[] } {
    return this.#change ??= {};
  }

  async #commitUntilFresh(): Promise<void> {
    if (this.#ending) throw failure("RUN_ABORTED", "The run has ended.");
    if (this.#fault || this.#change || this.journal.changed) {
      await this.#commit();
    }
    // The process may have been frozen since the store last answered.
    for (let tries = 0; Date.now() > this.#validUntil; tries++) {
      if (tries === 3) throw this.#lose();
      await this.#commit();
    }
  }

  async #commit(end?: Change["end"]): Promise<void> {
    if (this.#fault) throw this.#fault;
    const { store, lease } = this.#parts;
    const change = this.#pending();
    this.#change = undefined;
    const sentAt = Date.now();
    try {
      const { set, unset } = this.journal.drain();
      change.set = set;
      change.unset = unset;
      change.end = end;
      this.#hear(await this.#answer(store.commit(lease, change)), sentAt);
    } catch (cause) {
      this.#fail(storeFailure(cause, "MEMORY_WRITE_FAILED"));
    }
    if (this.#fault) throw this.#fault;
  }

  /** Bounds a store call. The renewal timer enforces it, so a call costs no timer. */
  #answer<T>(call: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#unanswered.set(reject, Date.now() + this.#parts.patience);
      call.then(resolve, reject).then(() => this.#unanswered.delete(reject));
    });
  }

  #giveUpOnLateCalls(): void {
    for (const [reject, due] of this.#unanswered) {
      if (Date.now() >= due) reject(noAnswer());
    }
  }

  async #renew(): Promise<void> {
    if (this.#renewing || this.#fault) return;
    this.#renewing = true;
    const sentAt = Date.now();
    try {
      const state = await this.#parts.store.renew(this.#parts.lease);
      if (!this.#ending) this.#hear(state, sentAt);
    } catch (cause) {
      if (!this.#ending && sentAt > this.#validUntil) {
        this.#fail(storeFailure(cause));
      }
    } finally {
      this.#renewing = false;
    }
  }

  #hear({ held, signal }: LeaseState, sentAt: number): void {
    if (!held) return void this.#lose();
    // Half of the lease is left as a margin for starting an effect.
    this.#validUntil = sentAt + this.#parts.lease.ttl / 2;
    this.signal = signal;
    if (!this.#ending && (signal === "cancel" || signal === "interrupt")) {
      this.#parts.stopper.stop(stopReason(signal));
    }
  }

  #lose(): CogitatorError {
    return this.#fail(failure(
      "RUN_INTERRUPTED",
      "The run lost its lease: another run took over, or its data was erased.",
    ));
  }

  #fail(error: CogitatorError): CogitatorError {
    this.#parts.stopper.stop(this.#fault ??= error);
    return this.#fault;
  }
}
