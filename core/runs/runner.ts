/**
 * Admits runs, sees each to its end, and drains them on shutdown.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import type { RecordKey, Store } from "../store/store.ts";
import { acquireWithin, type Claim, patienceOf } from "./acquire.ts";
import { checkId, checkPositive } from "./check.ts";
import type { Hold } from "./hold.ts";
import type { RunnerSettings, RunOptions } from "./options.ts";
import { pinIfUnsettled } from "./pin.ts";
import { Run, type RunPlan } from "./run.ts";
import { briefly, inTime } from "./stopper.ts";
import { traced } from "./tracer.ts";

const LATER = { retryable: true, retryAfter: 1_000 };

const failedAfterEffect = new WeakSet<object>();

/** Whether a run failed with this error after a tool or node had begun. */
export function cameAfterEffect(error: unknown): boolean {
  return failedAfterEffect.has(error as object);
}

/** Every agent, workflow and swarm run goes through {@link Runner.run}. */
export class Runner {
  /** The runtime's settings. */
  readonly settings: RunnerSettings;
  /** Every store that a run has used, for housekeeping. */
  readonly stores: Set<Store>;
  /** Whether new runs are being refused. */
  closing = false;
  /** Called as each run is admitted. */
  onAdmit: (() => void) | undefined;
  /** Each is called when a shutdown begins. */
  readonly onDrain: Set<() => void> = new Set();

  readonly #active = new Map<Run, Promise<unknown>>();
  readonly #afterwork = new Set<Promise<unknown>>();
  readonly #perUser = new Map<string, number>();

  /** Makes a runner. It starts nothing. */
  constructor(settings: RunnerSettings) {
    this.settings = settings;
    this.stores = new Set([settings.store]);
  }

  /**
   * Runs `body` while holding the plan's record. The result is stored, and
   * everything released, before the promise settles.
   */
  async run<T>(
    plan: RunPlan,
    options: RunOptions,
    body: (run: Run) => Promise<T>,
  ): Promise<T> {
    const { userId } = options;
    checkId(plan.threadId, "threadId");
    checkId(userId, "userId");
    checkPositive(options.timeout, "timeout", "INVALID_INPUT");
    this.#admit(userId);
    if (plan.store) this.stores.add(plan.store);
    const run = new Run(this.settings, plan, options);
    this.#count(userId, 1);
    const ended = traced(
      run,
      () => ({ type: "run" }),
      () => this.#see(run, body),
    );
    this.#active.set(run, ended);
    try {
      return await ended;
    } catch (error) {
      if (run.effectStarted && error instanceof Object) {
        failedAfterEffect.add(error);
      }
      throw error;
    } finally {
      this.#active.delete(run);
      this.#count(userId, -1);
    }
  }

  /**
   * Holds a record for a short edit that is not a run.
   * @returns `undefined` if there is no such record and `create` is off.
   */
  async edit<T>(
    claim: Pick<Claim, "userId" | "create" | "whenBusy"> & {
      key: RecordKey;
      store?: Store;
    },
    change: (hold: Hold) => T | Promise<T>,
  ): Promise<T | undefined> {
    const { limits, store } = this.settings;
    const hold = await acquireWithin(
      { ...claim, store: claim.store ?? store },
      limits,
      patienceOf(limits),
    );
    if (!hold) return undefined;
    try {
      return await change(hold);
    } finally {
      pinIfUnsettled(hold);
      await hold.end();
    }
  }

  /** Like {@link Runner.edit}, but leaves alone a record that is missing or in use. */
  async editIfIdle(
    record: Pick<Claim, "key" | "userId"> & { store?: Store },
    change: (hold: Hold) => unknown,
  ): Promise<void> {
    await this.edit({ ...record, create: false, whenBusy: "reject" }, change)
      .catch((error) => {
        if (error?.code !== "THREAD_BUSY") throw error;
      });
  }

  /** Like {@link Runner.edit}, but cancels the record's run, in whichever process, and makes no record. */
  cancelAndEdit<T>(
    record: Pick<Claim, "key" | "userId">,
    change: (hold: Hold) => T | Promise<T>,
  ): Promise<T | undefined> {
    return this.edit({ ...record, create: false, whenBusy: "cancel" }, change);
  }

  /** Awaits work that outlasts its run, such as storing a request's answer. A shutdown waits briefly for it. */
  finish<T>(work: Promise<T>): Promise<T> {
    this.#afterwork.add(work);
    return work.finally(() => this.#afterwork.delete(work));
  }

  /** Stops this process's runs that `matches` picks, and waits for them to end. */
  async stop(
    reason: CogitatorError,
    matches: (run: Run) => boolean = () => true,
  ): Promise<void> {
    const picked = [...this.#active].filter(([run]) => matches(run));
    for (const [run] of picked) run.stopper.stop(reason);
    await Promise.allSettled(picked.map(([, ended]) => ended));
  }

  /** Refuses new runs, gives those under way `timeout` milliseconds, then stops them. */
  async drain(timeout: number): Promise<void> {
    this.closing = true;
    for (const listener of this.onDrain) listener();
    await inTime(
      Promise.allSettled(this.#active.values()),
      timeout,
      shuttingDown,
    ).catch((reason) => this.stop(reason));
    const { abortGrace } = this.settings.limits;
    await briefly(Promise.allSettled(this.#afterwork), abortGrace);
  }

  async #see<T>(run: Run, body: (run: Run) => Promise<T>): Promise<T> {
    const { signal } = run.options;
    const stopListening = signal && run.stopper.stopOn(signal);
    try {
      const { id: runId, messageId, plan: { threadId } } = run;
      run.sink?.event({ type: "start", runId, messageId, threadId });
      run.sink?.flush?.()?.catch(() => {});
      await run.open();
      return await body(run);
    } finally {
      stopListening?.();
      await run.close();
    }
  }

  #admit(userId: string | undefined): void {
    const { maxConcurrentRuns, maxConcurrentRunsPerUser } =
      this.settings.limits;
    if (this.closing) throw shuttingDown();

    if ((this.#perUser.get(userId!) ?? 0) >= maxConcurrentRunsPerUser) {
      throw tooManyRuns(maxConcurrentRunsPerUser);
    }
    if (this.#active.size >= maxConcurrentRuns) {
      throw failure(
        "UNAVAILABLE",
        "The server has too many runs going.",
        LATER,
      );
    }
    this.onAdmit?.();
  }

  #count(userId: string | undefined, change: 1 | -1): void {
    if (userId === undefined) return;
    const count = (this.#perUser.get(userId) ?? 0) + change;
    if (count) this.#perUser.set(userId, count);
    else this.#perUser.delete(userId);
  }
}

/** The refusal of a user who has `cap` runs going. */
export function tooManyRuns(cap: number): CogitatorError {
  return failure("TOO_MANY_RUNS", `You already have ${cap} runs going.`, LATER);
}

/** The refusal of a runtime that is closing, and why its runs are stopped. */
export function shuttingDown(): CogitatorError {
  return failure("UNAVAILABLE", "The server is shutting down.", LATER);
}
