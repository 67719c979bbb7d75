/**
 * The ordered collections behind the in-memory store.
 * @module
 */

/** An item's place in a {@link Chain}. */
export interface Link<T> {
  /** What is in this place. */
  readonly item: T;
  /** The place before this one. */
  older?: Link<T>;
  /** The place after this one. */
  newer?: Link<T>;
}

/** Makes a place that is in no chain yet. */
export function link<T>(item: T): Link<T> {
  return { item, older: undefined, newer: undefined };
}

/** Items from least to most recently touched. Every operation is O(1). */
export class Chain<T> {
  /** The least recently touched. */
  oldest?: Link<T>;
  /** The most recently touched. */
  newest?: Link<T>;

  /** Adds or moves a link to the newest end. */
  touch(link: Link<T>): void {
    if (this.newest === link) return;
    this.remove(link);
    link.older = this.newest;
    if (this.newest) this.newest.newer = link;
    else this.oldest = link;
    this.newest = link;
  }

  /** Takes a link out, if it is in. */
  remove(link: Link<T>): void {
    const { older, newer } = link;
    if (older) older.newer = newer;
    else if (this.oldest === link) this.oldest = newer;
    if (newer) newer.older = older;
    else if (this.newest === link) this.newest = older;
    link.older = link.newer = undefined;
  }
}

/** Counts the leading numbers of a rising list that are below `bound`. */
export function countBelow(rising: readonly number[], bound: number): number {
  let low = 0;
  let high = rising.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (rising[middle] < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Items in order of arrival, which can be paged from any position. */
export class Ledger<T> {
  readonly #items = new Map<number, T>();
  /** Deleted positions stay here until they are the majority. */
  #positions: number[] = [];

  /** Adds an item at a position above every earlier one. */
  add(position: number, item: T): void {
    this.#items.set(position, item);
    this.#positions.push(position);
  }

  /** Removes the item at a position. */
  delete(position: number): void {
    this.#items.delete(position);
    if (this.#positions.length > 2 * this.#items.size + 32) {
      this.#positions = [...this.#items.keys()];
    }
  }

  /** Gives up to `limit` items above the position `after`. */
  page(after: number, limit: number): T[] {
    const positions = this.#positions;
    const page: T[] = [];
    let index = countBelow(positions, after + 1);
    for (; index < positions.length && page.length < limit; index++) {
      const item = this.#items.get(positions[index]);
      if (item !== undefined) page.push(item);
    }
    return page;
  }
}
