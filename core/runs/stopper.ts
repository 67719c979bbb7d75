/**
 * Cancellation and deadlines for a run and the work inside it.
 * @module
 */

import { onAbort } from "../chat/on_abort.ts";
import { MAX_TIMER_DELAY } from "../chat/options.ts";
import { CogitatorError, failure } from "../protocol/error.ts";

/**
 * Like an `AbortController`, but it nests, takes any number of listeners, and
 * makes its costly `AbortSignal` only for code that asks for one.
 */
export class Stopper {
  /** Why the work must stop, once it must. */
  reason: CogitatorError | undefined;
  #listeners: Set<(reason: CogitatorError) => void> | undefined;
  #controller: AbortController | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timedOut = false;
  #leaveParent: (() => void) | undefined;

  /** A stopper with a parent stops with it, until {@link Stopper.dispose}. */
  constructor(parent?: Stopper) {
    this.#leaveParent = parent?.onStop((reason) => this.stop(reason));
  }

  /** Aborts, with {@link Stopper.reason}, when this stops. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.reason) this.#controller.abort(this.reason);
    return this.#controller.signal;
  }

  /** Stops the work. The first reason stands. */
  stop(reason: CogitatorError): void {
    if (this.reason) return;
    this.reason = reason;
    this.dispose();
    this.#listeners?.forEach((listener) => listener(reason));
    this.#controller?.abort(reason);
  }

  /** Sets the deadline, in place of any earlier one. */
  stopAfter(ms: number, reason: () => CogitatorError): void {
    clearTimeout(this.#timer);
    if (this.reason || ms > MAX_TIMER_DELAY) return;
    this.#timer = setTimeout(() => {
      this.#timedOut = true;
      this.stop(reason());
    }, Math.max(ms, 0));
  }

  /**
   * Stops when `signal` fires, or now if it has. By default the reason is the
   * signal's own, if that is one of our errors, and otherwise a cancel.
   * @returns A function that stops listening.
   */
  stopOn(signal: AbortSignal, reason?: () => CogitatorError): () => void {
    const stop = (): void => this.stop(reason?.() ?? reasonOf(signal));
    if (signal.aborted) stop();
    return onAbort(signal, stop);
  }

  /** Throws the reason, if there is one. */
  check(): void {
    if (this.reason) throw this.reason;
  }

  /**
   * Calls `listener` on stopping, or now if that has happened.
   * @returns A function that removes it.
   */
  onStop(listener: (reason: CogitatorError) => void): () => void {
    if (this.reason) listener(this.reason);
    else (this.#listeners ??= new Set()).add(listener);
    return () => void this.#listeners?.delete(listener);
  }

  /**
   * Waits for `work`, but rejects on stopping.
   * @param grace How much longer to wait after a stop that is not this stopper's own deadline.
   */
  race<T>(work: T | PromiseLike<T>, grace: number = 0): Promise<T> {
    return new Promise((resolve, reject) => {
      let timer: ReturnType<typeof setTimeout> | undefined;
      const off = this.onStop((reason) => {
        if (grace === 0 || this.#timedOut) reject(reason);
        else timer = setTimeout(reject, grace, reason);
      });
      const settle = <V>(then: (value: V) => void) => (value: V): void => {
        off();
        clearTimeout(timer);
        then(value);
      };
      Promise.resolve(work).then(settle<T>(resolve), settle(reject));
    });
  }

  /** Waits `ms`, but rejects on stopping. */
  sleep(ms: number): Promise<void> {
    let timer: ReturnType<typeof setTimeout>;
    return this.race(new Promise<void>((done) => timer = setTimeout(done, ms)))
      .finally(() => clearTimeout(timer));
  }

  /** Drops the deadline and the link to the parent. */
  dispose(): void {
    clearTimeout(this.#timer);
    this.#leaveParent?.();
  }
}

function reasonOf({ reason }: AbortSignal): CogitatorError {
  return CogitatorError.isCogitatorError(reason) ? reason : cancelled();
}

/** Why a run ends when its caller asks it to, or leaves. */
export function cancelled(): CogitatorError {
  return failure("RUN_ABORTED", "The run was cancelled.");
}

/** Settles as `work` does, or rejects when `signal` fires, with the reason that {@link Stopper.stopOn} gives. */
export function untilAborted<T>(
  work: Promise<T>,
  signal: AbortSignal,
): Promise<T> {
  const stopper = new Stopper();
  const stopListening = stopper.stopOn(signal);
  return stopper.race(work).finally(stopListening);
}

/** Settles as `work` does, or rejects with `late()` once `ms` have passed. */
export function inTime<T>(
  work: Promise<T>,
  ms: number,
  late: () => unknown,
): Promise<T> {
  if (ms > MAX_TIMER_DELAY) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), ms);
    work.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}

/** Waits for the app's own code to settle, but not so long that it can hang ours. */
export async function briefly(
  work: Promise<unknown> | undefined,
  ms: number,
): Promise<void> {
  if (work) await inTime(work, ms, () => {}).catch(() => {});
}
