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
