/**
 * Text that waits for a reader who is behind.
 * @module
 */

import { compact, Pieces } from "../sse/pieces.ts";

/**
 * How much may pile up for one reader. A model waits for its reader, so only a
 * source that cannot wait, such as progress reports, gets here.
 */
export const MAX_BACKLOG = 16 * 1024 * 1024;

const BLOCK_LENGTH = 16_384;

/**
 * A queue of text, in about as much memory as its length. A socket's own queue
 * keeps hundreds of bytes for each write, so small frames would defeat a limit.
 */
export class Backlog {
  /** Characters that wait. */
  length: number = 0;
  readonly #blocks: string[] = [];
  readonly #tail = new Pieces();

  /** Appends `text`, which is never split between blocks. */
  add(text: string): void {
    this.length += text.length;
    if (this.#tail.add(text) < BLOCK_LENGTH) return;
    this.#blocks.push(compact(this.#tail.take()));
  }

  /** Removes the oldest block. */
  shift(): string {
    const block = this.#blocks.shift() ?? this.#tail.take();
    this.length -= block.length;
    return block;
  }
}
