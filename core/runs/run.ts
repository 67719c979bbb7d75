/**
 * One run in progress: its owner, journal, deadline, deps and spending.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { Pause, RunEvent, RunSink } from "../protocol/run.ts";
import { addUsage, emptyUsage, type Usage } from "../protocol/usage.ts";
import type { RecordKey, Store } from "../store/store.ts";
import { acquire, type Claim, type WhenBusy } from "./acquire.ts";
import { borrowDepsIn, type Borrowed } from "./deps.ts";
import type { Hold } from "./hold.ts";
import { Journal } from "./journal.ts";
import { setLiveStream } from "./live_stream.ts";
import { Meter } from "./meter.ts";
import type { RunnerSettings, RunOptions } from "./options.ts";
import { pinIfUnsettled } from "./pin.ts";
import { briefly, Stopper } from "./stopper.ts";
import { accessDenied } from "./store_errors.ts";
import { type RunTarget, type Wait, Waits } from "./waits.ts";

/** A part of a run: the whole of it, a workflow node, a swarm turn or a tool call. */
export interface Scope {
  /** The run that it is part of. */
  readonly run: Run;
  /** This part's own branch of the journal. */
  readonly journal: Journal;
  /** Stops this part, and stops with whatever encloses it. */
  readonly stopper: Stopper;
  /** Where its events go, if anywhere. */
  readonly sink?: RunSink;
  /** For each tool call that encloses it, where that call notes the effects inside it. */
  readonly enclosing?: readonly Journal[];
}

/** How a run uses the store. */
export interface RunPlan {
  /** What runs. */
  target: RunTarget;
  /** The record that holds its journal. */
  key: RecordKey;
  /** Where that record is. By default the runtime's own store. */
  store?: Store;
  /**
   * `create` makes the record if need be, and `existing` requires it.
   * `on-pause` stores nothing unless the run pauses, and `while-going`
   * stores everything but keeps it only if the run pauses.
   */
  record: "create" | "existing" | "on-pause" | "while-going";
  /** What to do if the record is in use. */
  whenBusy: WhenBusy;
  /** The run's id. By default a new one. */
  runId?: string;
  /** The thread that it belongs to. */
  threadId?: string;
  /** Nobody can answer this run, so whatever would pause it is declined. */
  unattended?: boolean;
  /** Merged into the record's summary, whenever that comes to be stored. */
  summary?: Record<string, unknown>;
  /** Caps of its own, on top of the runtime's. */
  budget?: { tokens?: number; cost?: number };
}

/** What a run has used, over all its legs. */
export interface Spent {
  /** Tokens of every model call. */
  usage: Usage;
  /** Their cost by the price table, if any had a price. */
  cost?: number;
  /** The model of a whole reply that came with no token counts. */
  uncounted?: string;
  /** Milliseconds of its earlier legs. */
  ms: number;
}

/** Made and ended by a `Runner`; everything between is done through this. */
export class Run implements Scope {
  /** Makes a run its own outermost {@link Scope}. */
  readonly run: Run = this;
  /** The root of the record's journal. */
  readonly journal: Journal = new Journal();
  /** Stops the whole run. */
  readonly stopper: Stopper = new Stopper();
  /** The caller's sink. */
  readonly sink: RunSink | undefined;
  /** What it is waiting for. */
  readonly waits: Waits = new Waits(this.journal);
  /** Identifies this run in logs and usage records. */
  readonly id: string;
  /** The id of its trace, once a tracer has begun one. */
  traceId: string | undefined;
  /** The id announced in the `start` event. */
  readonly messageId: string = generateId("msg");
  /** How it uses the store. */
  readonly plan: RunPlan;
  /** What its caller asked for. */
  readonly options: RunOptions;
  /** The runtime's settings. */
  readonly settings: RunnerSettings;
  /** Present when the app listens to usage. */
  readonly meter: Meter | undefined;
  /** The lease on its record, unless that is kept only on a pause. */
  hold: Hold | undefined;
  /** The JSON that its deps are built from. */
  scope: unknown;
  /** Set by {@link Run.loadDeps}. */
  deps: unknown;
  /** What it has used. */
  spent: Spent = { usage: emptyUsage(), ms: 0 };
  /** Whether a tool or node has begun, after which a blind retry is unsafe. */
  effectStarted = false;

  readonly #startedAt = Date.now();
  readonly #otherHolds: Hold[] = [];
  #thread: Hold | undefined;
  #timeout: number;
  #borrowed: Promise<Borrowed> | undefined;
  /** The waits that the app had been told of before this leg. */
  #announced: Wait[] = [];
  #paused = false;
  #carried = false;

  /** Starts the clock. */
  constructor(settings: RunnerSettings, plan: RunPlan, options: RunOptions) {
    this.settings = settings;
    this.plan = plan;
    this.options = options;
    this.id = plan.runId ?? generateId("run");
    this.sink = options.sink;
    this.scope = options.scope;
    this.meter = settings.onUsage &&
      new Meter(this.journal, settings.onUsage, settings.logger);
    this.#timeout = options.timeout ?? settings.limits.defaultTimeout;
    this.#setDeadline();
  }

  /** The run's owner. */
  get userId(): string | undefined {
    return this.options.userId;
  }

  /** Milliseconds that it has run, not counting pauses. */
  get elapsed(): number {
    return this.spent.ms + Date.now() - this.#startedAt;
  }

  /** Takes the lease on the run's record, if it is to be stored from the start. */
  async open(): Promise<void> {
    // Usage must survive a crash even when nothing else of the run has to.
    if (this.plan.record !== "on-pause" || this.meter) await this.#holdRecord();
    // A try that was frozen on its way here must not redo what a later one did.
    if (this.options.request?.confirm) await this.options.request.confirm();
    if (this.settings.onPause) this.#announced = this.waits.shown();
    this.meter?.deliverLeftovers();
    this.stopper.check();
  }

  /** Takes a further lease, which ends with the run. */
  async holdAlso(
    claim: Pick<Claim, "key" | "whenBusy"> & { store?: Store },
  ): Promise<Hold> {
    const hold = (await this.#acquire({ ...claim, create: true }))!;
    this.#otherHolds.push(hold);
    if (claim.key.kind === "thread") this.#thread = hold;
    return hold;
  }

  /** Takes over the scope, spending and deadline of the run's earlier legs. */
  restore(): void {
    const earlier = this.journal.get<
      { scope: unknown; spent: Spent; timeout: number | null }
    >("carried");
    if (earlier) {
      this.scope = earlier.scope;
      this.spent = { ...earlier.spent, usage: { ...earlier.spent.usage } };
      this.#timeout = Math.min(
        earlier.timeout ?? Infinity,
        this.options.timeout ?? Infinity,
      );
      this.#setDeadline();
    }
    this.carry();
  }

  /** Records the scope, spending and deadline for a later leg, and keeps them current. */
  carry(): void {
    this.#carried = true;
    this.journal.set("carried", {
      scope: this.scope,
      spent: { ...this.spent, ms: this.elapsed },
      timeout: this.#timeout,
    });
  }

  /** Adds a model call to what the run has used. */
  spend(usage: Usage | undefined, cost: number | undefined): void {
    addUsage(this.spent.usage, usage);
    if (cost !== undefined) this.spent.cost = (this.spent.cost ?? 0) + cost;
    if (this.#carried) this.carry();
  }

  /** Builds the run's deps, once. Call it after the scope is settled. */
  async loadDeps(): Promise<void> {
    this.#borrowed ??= borrowDepsIn(this.scope, this.settings, this.options);
    this.deps = (await this.stopper.race(this.#borrowed)).deps;
  }

  /** Stores the journal's changes; see {@link Hold.flush}. */
  async flush(): Promise<void> {
    await this.hold?.flush();
    // No effect may start once another run has taken the thread.
    if (this.#thread) await this.#thread.flush();
  }

  /** Call when `Paused` has reached the top. The pause is stored as the run ends. */
  pause(): Pause {
    this.#paused = true;
    this.waits.publish();
    return this.waits.view(this.waits.blocking());
  }

  /** Stores how the run ended and lets go of all that it holds. */
  async close(): Promise<void> {
    this.stopper.dispose();
    setLiveStream(this.#thread ?? this.hold, undefined);
    const endings = await Promise.allSettled([this.#storeEnding()]);
    const stored = endings[0].status === "fulfilled";
    const released = this.#borrowed?.then(({ release }) => release(), () => {});
    for (const hold of this.#otherHolds) {
      pinIfUnsettled(hold);
      endings.push(...await Promise.allSettled([hold.end()]));
    }
    // Deps that are still being built are released when they arrive.
    if (this.deps !== undefined) await this.#briefly(released);
    if (stored && this.hold && this.settings.onPause) await this.#announce();
    for (const ending of endings) {
      if (ending.status === "rejected") throw ending.reason;
    }
  }

  /** A call can start to wait for an approver in a leg that does not end paused. */
  async #announce(): Promise<void> {
    const { settings, waits, userId, scope, id: runId } = this;
    const known = new Set(this.#announced.map(({ id }) => id));
    const shown = waits.shown();
    if (shown.every(({ id }) => known.has(id))) return;
    const { target, threadId } = this.plan;
    const pause = waits.view(
      shown.filter(({ id, deferred }) => !deferred || !known.has(id)),
    );
    const notice = { ...pause, target, runId, threadId, userId, scope };
    await this.#briefly(
      Promise.resolve(structuredClone(notice)).then(settings.onPause).catch(
        (error) => settings.logger.error("onPause failed", { runId, error }),
      ),
    );
  }

  async #storeEnding(): Promise<void> {
    const { meter, plan } = this;
    if (this.#paused && !this.hold) await this.#holdRecord();
    const { hold } = this;
    if (!hold) return;
    if (this.#carried) this.carry();
    if (meter?.owing) {
      await hold.flush().catch(() => {}); // `end` reports it.
      await this.#briefly(meter.delivered());
    }
    const pinned = pinIfUnsettled(hold);
    const passing = plan.record === "on-pause" || plan.record === "while-going";
    await hold.end(passing && !pinned ? "remove" : "release");
  }

  async #holdRecord(): Promise<void> {
    const { key, store, whenBusy, record } = this.plan;
    const create = record !== "existing";
    const { journal } = this;
    this.hold = await this.#acquire({ key, store, whenBusy, create, journal });
    if (this.hold) return this.hold.describe(this.plan.summary ?? {});
    throw key.kind === "thread"
      ? failure("RUN_NOT_PAUSED", "This thread has no paused run.")
      : accessDenied(key);
  }

  async #acquire(
    claim: Omit<Claim, "store" | "userId" | "stopper"> & { store?: Store },
  ): Promise<Hold | undefined> {
    const { settings, userId, stopper } = this;
    const store = claim.store ?? settings.store;
    const { limits } = settings;
    const hold = await acquire({ ...claim, store, userId, stopper }, limits);
    setLiveStream(hold, this.options.streamId);
    return hold;
  }

  #briefly(work: Promise<unknown> | undefined): Promise<void> {
    return briefly(work, this.settings.limits.abortGrace);
  }

  #setDeadline(): void {
    const timeout = this.#timeout;
    this.stopper.stopAfter(timeout - this.elapsed, () => tookTooLong(timeout));
  }
}

/** Why a run ends at its deadline. */
export function tookTooLong(timeout: number): CogitatorError {
  return failure("RUN_TIMEOUT", `The run took longer than ${timeout} ms.`);
}

/** A source that cannot wait goes on emitting, so its events share one wait. */
const readerWaits = new WeakMap<
  Stopper,
  { behind: Promise<void>; over: Promise<void> }
>();

/**
 * Sends one event on its way.
 * @returns A promise when the reader is behind. Await it before emitting much more.
 */
export function emit(scope: Scope, event: RunEvent): void | Promise<void> {
  scope.sink?.event(event);
  const behind = scope.sink?.flush?.();
  if (!behind) return;
  const { stopper } = scope;
  let wait = readerWaits.get(stopper);
  if (wait?.behind !== behind) {
    // A stop ends the wait; the caller meets it at its next check.
    wait = { behind, over: stopper.race(behind).catch(() => {}) };
    readerWaits.set(stopper, wait);
  }
  return wait.over;
}
