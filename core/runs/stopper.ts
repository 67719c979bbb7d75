/**
 * Cancellation and deadlines for a run and the work inside it.
 * @module
 */

import { MAX_TIMER_DELAY } from "../chat/options.ts";
import type { CogitatorError } from "../protocol/error.ts";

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

/** Waits for the app's own code to settle, but not so long that it can hang ours. */
export function briefly(
  work: Promise<unknown> | undefined,
  ms: number,
): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(done, Math.min(ms, MAX_TIMER_DELAY));
    Promise.resolve(work).then(done, done);
  });
}
