/**
 * Text that arrives in pieces of any size.
 * @module
 */

/**
 * Gathers text in about as much memory as its length. With `+=`, engines keep
 * some 32 bytes for each piece, so one-character pieces would defeat a limit.
 */
export class Pieces {
  /** The length of the text so far. */
  length: number = 0;
  #joined = "";
  #recent: string[] = [];

  /** Appends `piece`, and gives the new length. */
  add(piece: string): number {
    if (this.#recent.push(piece) > 1024) {
      this.#joined += this.#recent.splice(0).join("");
    }
    return this.length += piece.length;
  }

  /** Gives the text, and starts over. */
  take(): string {
    const text = this.#joined + this.#recent.splice(0).join("");
    this.#joined = "";
    this.length = 0;
    return text;
  }
}

/**
 * Copies `text` into one block of memory. A sum of strings keeps all its
 * pieces alive, and a substring keeps the whole that it was cut from.
 */
export function compact(text: string): string {
  return ` ${text}`.slice(1);
}

/**
 * Gives `text + piece`, for text that must stay a string while it grows. It is
 * compacted at most four times for each doubling, so time stays linear.
 */
export function append(text: string, piece: string): string {
  const longer = text + piece;
  const step = Math.max(6, 29 - Math.clz32(longer.length));
  return longer.length >> step > text.length >> step ? compact(longer) : longer;
}
