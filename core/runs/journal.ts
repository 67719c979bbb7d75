/**
 * A record's journal, as its holder sees it: a tree of JSON values, read from
 * memory and written to the store in batches.
 * @module
 */

import type { JournalEntry, Tag } from "../store/store.ts";

interface Slot {
  journal: Journal;
  key: string;
  value: unknown;
  tag: Tag | undefined;
  /** Whether the store has an entry under this key. */
  stored: boolean;
}

/**
 * Changes take effect here at once and reach the store with the next flush.
 * Those made with no `await` between them are stored together or not at all.
 * A value is serialized when it is flushed, so `set` it again after changing it.
 */
export class Journal {
  readonly #path: string;
  readonly #dirty: Set<Slot>;
  readonly #parent: Journal | undefined;
  readonly #name: string;
  #slots: Map<string, Slot> | undefined;
  #children: Map<string, Journal> | undefined;
  /** The children written to since they were last cleared. A long run leaves many empty ones behind. */
  #used: Set<Journal> | undefined;

  /** Makes an empty journal. Use {@link Journal.at} for a branch. */
  constructor(parent?: Journal, name: string = "") {
    this.#path = parent ? `${parent.#path}${escape(name)}/` : "";
    this.#dirty = parent ? parent.#dirty : new Set();
    this.#parent = parent;
    this.#name = name;
  }

  /** Where this branch is. A branch's path starts with its parent's. */
  get path(): string {
    return this.#path;
  }

  /** The branch with this name. */
  at(name: string): Journal {
    let child = this.#children?.get(name);
    if (!child) {
      child = new Journal(this, name);
      (this.#children ??= new Map()).set(name, child);
    }
    return child;
  }

  /** The value under `key`. The caller vouches for its type. */
  get<T>(key: string): T | undefined {
    return this.#slots?.get(key)?.value as T | undefined;
  }

  /** Sets a JSON value; `undefined` removes it. */
  set(key: string, value: unknown, tag?: Tag): void {
    if (value === undefined && this.get(key) === undefined) return;
    const slot = this.#slot(key);
    slot.value = value;
    slot.tag = tag;
    this.#dirty.add(slot);
  }

  /** Removes the value under `key`. */
  delete(key: string): void {
    this.set(key, undefined);
  }

  /** This branch's own keys and values. The order does not survive a reload. */
  entries<T>(): [key: string, value: T][] {
    const entries: [string, T][] = [];
    this.#slots?.forEach(({ key, value }) => {
      if (value !== undefined) entries.push([key, value as T]);
    });
    return entries;
  }

  /** The branches with this name, at any depth below this one. Empty ones may be left out. */
  branches(name: string): Journal[] {
    return [...this.#used ?? []].flatMap((child) => [
      ...child.#name === name ? [child] : [],
      ...child.branches(name),
    ]);
  }

  /** Whether this branch and those below it hold nothing. */
  isEmpty(): boolean {
    return this.entries().length === 0 &&
      [...this.#used ?? []].every((child) => child.isEmpty());
  }

  /** Removes everything in this branch and below it. */
  clear(): void {
    this.#slots?.forEach(({ key }) => this.delete(key));
    this.#used?.forEach((child) => child.clear());
    if (this.#parent) this.#parent.#used?.delete(this);
  }

  /** Fills the root with what a store holds. */
  load(entries: readonly JournalEntry[]): this {
    for (const { key, value, tag } of entries) {
      const names = key.split("/").map(unescape);
      const last = names.pop()!;
      const branch = names.reduce<Journal>((at, name) => at.at(name), this);
      Object.assign(branch.#slot(last), {
        value: JSON.parse(value),
        tag,
        stored: true,
      });
    }
    return this;
  }

  /** Whether anything in the tree has changed since the last {@link Journal.drain}. */
  get changed(): boolean {
    return this.#dirty.size > 0;
  }

  /** Takes the whole tree's changes, for a commit. */
  drain(): { set: JournalEntry[]; unset: string[] } {
    const set: JournalEntry[] = [];
    const unset: string[] = [];
    for (const slot of this.#dirty) {
      const key = slot.journal.#path + escape(slot.key);
      if (slot.value === undefined) {
        if (slot.stored) unset.push(key);
        slot.journal.#slots!.delete(slot.key);
      } else {
        set.push({ key, value: JSON.stringify(slot.value), tag: slot.tag });
        slot.stored = true;
      }
    }
    this.#dirty.clear();
    return { set, unset };
  }

  #markUsed(): void {
    const parent = this.#parent;
    if (!parent || parent.#used?.has(this)) return;
    (parent.#used ??= new Set()).add(this);
    parent.#markUsed();
  }

  #slot(key: string): Slot {
    this.#markUsed();
    let slot = this.#slots?.get(key);
    if (!slot) {
      slot = {
        journal: this,
        key,
        value: undefined,
        tag: undefined,
        stored: false,
      };
      (this.#slots ??= new Map()).set(key, slot);
    }
    return slot;
  }
}

function escape(name: string): string {
  return /[%/]/.test(name) ? name.replace(/[%/]/g, encodeURIComponent) : name;
}

function unescape(name: string): string {
  return name.replace(/%2[5F]/g, decodeURIComponent);
}
