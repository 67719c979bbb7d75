/**
 * The wait of a writer whose reader is behind.
 * @module
 */

/** Gives all who wait one promise, which is made only if somebody does. */
export class Latch {
  /** Set from a {@link Latch.wait} until the next {@link Latch.release}. */
  waiting: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  /** Resolves at the next release. */
  wait(): Promise<void> {
    return this.waiting ??= new Promise((wake) => this.#wake = wake);
  }

  /** Lets those who wait go on. */
  release(): void {
    this.#wake?.();
    this.#wake = this.waiting = undefined;
  }
}
