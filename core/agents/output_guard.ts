/**
 * Passes streamed text through an agent's `output` hook before anyone sees it.
 * @module
 */

import { append } from "../sse/pieces.ts";
import { isRefusal } from "./input_guard.ts";

/** Holds text back until the hook has seen all that could change it. */
export class OutputGuard {
  /** What has been let through. */
  released = "";
  readonly #check: (text: string) => Promise<string>;
  readonly #window: number;
  readonly #release: (text: string) => void | Promise<void>;
  #held = "";
  #nextTry: number;

  /**
   * @param window The longest pattern that `check` looks for.
   * @param release Takes text that has passed.
   */
  constructor(
    check: (text: string) => Promise<string>,
    window: number,
    release: (text: string) => void | Promise<void>,
  ) {
    this.#check = check;
    this.#window = window;
    this.#release = release;
    this.#nextTry = 1.5 * window;
  }

  /** Takes a delta. */
  push(text: string): void {
    this.#held = append(this.#held, text);
  }

  /** Lets through all but the last `window` characters, unless a match lies across that cut. */
  async pump(): Promise<void> {
    const text = this.#held;
    if (text.length < this.#nextTry) return;
    let cut = text.length - this.#window;
    if (/[\udc00-\udfff]/.test(text[cut])) cut--;
    const head = await this.#headBefore(cut);
    if (head !== undefined) {
      this.#nextTry = 1.5 * this.#window;
      await this.#let(cut, head);
    } else {
      // Growing by a share keeps the work linear for a hook that never lets go.
      this.#nextTry = 1.25 * text.length;
    }
  }

  /** Lets through the rest. */
  async end(): Promise<void> {
    const text = this.#held;
    if (text) await this.#let(text.length, await this.#check(text));
  }

  /** What the hook makes of the held text up to `cut`, if cutting there changes nothing. */
  async #headBefore(cut: number): Promise<string | undefined> {
    const text = this.#held;
    try {
      const whole = await this.#check(text);
      const head = await this.#check(text.slice(0, cut));
      const tail = await this.#check(text.slice(cut));
      return whole === head + tail ? head : undefined;
    } catch (error) {
      // A piece of a word may read as a banned one, so only `end` can refuse.
      if (!isRefusal(error)) throw error;
    }
  }

  async #let(length: number, passed: string): Promise<void> {
    this.#held = this.#held.slice(length);
    if (!passed) return;
    await this.#release(passed);
    this.released = append(this.released, passed);
  }
}
