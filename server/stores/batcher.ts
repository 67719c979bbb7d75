/**
 * Groups calls that arrive together.
 * @module
 */

import { setImmediate } from "node:timers";

/** One caller's part of a batch. */
export interface Call<Input, Output> {
  /** What the caller passed. */
  readonly input: Input;
  /** Answers the caller. */
  resolve(output: Output): void;
  /** Fails the caller. */
  reject(error: unknown): void;
}

/**
 * Runs one batch at a time, made of the calls of one turn of the event loop and
 * those that came during the batch before. A lone call waits for no timer.
 */
export class Batcher<Input, Output> {
  readonly #run: (calls: Call<Input, Output>[]) => Promise<void>;
  #waiting: Call<Input, Output>[] = [];
  #draining?: Promise<void>;

  /** @param run Settles each call, or throws to fail those that it has not. */
  constructor(run: (calls: Call<Input, Output>[]) => Promise<void>) {
    this.#run = run;
  }

  /** Joins the next batch. */
  add(input: Input): Promise<Output> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ input, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves once no call is left. */
  async idle(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      await new Promise((resolve) => setImmediate(resolve));
      const calls = this.#waiting;
      this.#waiting = [];
      try {
        await this.#run(calls);
      } catch (error) {
        for (const call of calls) call.reject(error);
      }
    }
    this.#draining = undefined;
  }
}
