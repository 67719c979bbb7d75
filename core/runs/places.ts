/**
 * Matches the calls that a tool or node makes to those of its earlier tries.
 * Order alone will not do: calls made side by side come in any order.
 * @module
 */

import type { Journal } from "./journal.ts";

interface Place {
  kind: string;
  hash: number;
}

/** Numbers the calls of one try. */
export class Places {
  readonly #journal: Journal;
  /** Those of earlier tries that this one has yet to make, in order. */
  readonly #free: [n: number, place: Place][];
  #count: number;

  /** Keeps the calls in a branch of their own. */
  constructor(journal: Journal) {
    this.#journal = journal;
    this.#free = journal.entries<Place>()
      .map(([n, place]): [number, Place] => [Number(n), place])
      .sort((a, b) => a[0] - b[0]);
    this.#count = this.#free.length;
  }

  /**
   * The number of the earlier call with this `kind` and `detail`. Failing that,
   * of the first with this `kind`, since a detail may hold the time. Or a new one.
   */
  claim(kind: string, detail: unknown): number {
    const hash = hashOf(JSON.stringify(detail) ?? "");
    const free = this.#free;
    let at = free.findIndex(([, it]) => it.hash === hash && it.kind === kind);
    if (at < 0) at = free.findIndex(([, it]) => it.kind === kind);
    if (at >= 0) return free.splice(at, 1)[0][0];
    this.#journal.set(`${this.#count}`, { kind, hash });
    return this.#count++;
  }
}

/** FNV-1a. Web Crypto's digests are asynchronous, and would reorder the calls. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  }
  return hash;
}
