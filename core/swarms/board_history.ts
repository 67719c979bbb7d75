/**
 * The latest versions of a blackboard's sections.
 * @module
 */

import type { Journal } from "../runs/journal.ts";

/** What a {@link BoardHistory} needs to know of a version. */
export interface Versioned {
  /** Its section. */
  name: string;
  /** Its number in that section. */
  version: number;
  /** Epoch milliseconds. */
  lastModified: number;
  /** Its JSON, if it has its own. Only this counts against the limit. */
  text?: string;
}

const KEPT_VERSIONS = 20;

/** Each section may once have filled the board, so their histories share one limit. */
export class BoardHistory<Version extends Versioned> {
  readonly #journal: Journal;
  readonly #limit: number;
  /** Every section's versions, oldest first. */
  readonly #kept = new Map<string, Version>();
  #size = 0;

  /** Takes up what `journal` holds for `sections`, of a board that holds `maxSize`. */
  constructor(journal: Journal, sections: Iterable<string>, maxSize: number) {
    this.#journal = journal;
    this.#limit = KEPT_VERSIONS * maxSize;
    [...sections].flatMap((name) => this.of(name))
      .sort((a, b) => a.lastModified - b.lastModified || a.version - b.version)
      .forEach((it) => this.#count(it));
  }

  /** One section's versions, oldest first. */
  of(section: string): Version[] {
    return this.#journal.at(section).entries<Version>().map(([, it]) => it)
      .sort((a, b) => a.version - b.version);
  }

  /** Keeps a new version, and makes room by dropping other sections' oldest. */
  add(latest: Version): void {
    this.#drop(latest);
    this.set(latest);
    for (const it of this.#kept.values()) {
      if (this.#size <= this.#limit) return;
      if (it.name !== latest.name) this.#drop(it);
    }
  }

  /** Stores another form of a version, which keeps its age. */
  set(it: Version): void {
    this.#count(it);
    this.#journal.at(it.name).set(slotOf(it), it);
  }

  #count(it: Version): void {
    const key = keyOf(it);
    this.#size += sizeOf(it) - sizeOf(this.#kept.get(key));
    this.#kept.set(key, it);
  }

  /** Empties the slot that `it` belongs in. */
  #drop(it: Version): void {
    const key = keyOf(it);
    this.#size -= sizeOf(this.#kept.get(key));
    this.#kept.delete(key);
    this.#journal.at(it.name).delete(slotOf(it));
  }
}

const slotOf = (it: Versioned): string => `${it.version % KEPT_VERSIONS}`;
const keyOf = (it: Versioned): string => `${slotOf(it)}/${it.name}`;
const sizeOf = (it: Versioned | undefined): number => it?.text?.length ?? 0;
