/**
 * One record of the in-memory store, which keeps count of its own size.
 * @module
 */

import { compact } from "../sse/pieces.ts";
import { countBelow, type Ledger, type Link, link } from "./ordered.ts";
import type {
  Change,
  JournalEntry,
  LogEntry,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Tag,
} from "./store.ts";

// What V8 spends on the objects and table slots around the text, rounded up.
const RECORD_BYTES = 1_024;
const LOG_ENTRY_BYTES = 48;
const JOURNAL_ENTRY_BYTES = 192;

/** A string takes one or two bytes a character, and does not say which. */
function textBytes(text: string | null): number {
  return text === null ? 0 : 2 * text.length;
}

/** A journal entry as it is kept. */
export interface Slot extends JournalEntry {
  /** The record that holds it. */
  readonly record: MemoryRecord;
  /** Its place in its tag's ledger, if it has a tag. */
  position: number;
}

/** The tagged entries of a whole store. */
export interface Tags {
  /** The entries, by tag. */
  readonly ledgers: Record<Tag, Ledger<Slot>>;
  /** The highest position given out. */
  lastPosition: number;
}

/** A record's data, its lease, and its places in the store's orderings. */
export class MemoryRecord {
  readonly kind: RecordKind;
  readonly id: string;
  readonly owner: string | null;
  readonly createdAt: number;
  updatedAt: number;
  summary: string | null = null;
  /** The thread that the summary names. */
  threadId?: string;
  lastSeq = 0;
  pinned = false;
  bytes: number;

  token?: string;
  expiresAt = 0;
  signal?: string;

  readonly inKind: Link<MemoryRecord> = link(this);
  readonly inOwner: Link<MemoryRecord> = link(this);
  readonly inUnpinned: Link<MemoryRecord> = link(this);

  readonly #seqs: number[] = [];
  readonly #values: string[] = [];
  readonly #journal = new Map<string, Slot>();
  readonly #tags: Tags;

  constructor(key: RecordKey, owner: string | null, now: number, tags: Tags) {
    this.kind = key.kind;
    // Either may have been cut from a long URL or cookie, which it would keep alive.
    this.id = compact(key.id);
    this.owner = owner && compact(owner);
    this.createdAt = this.updatedAt = now;
    this.bytes = RECORD_BYTES + textBytes(key.id) + textBytes(owner);
    this.#tags = tags;
  }

  /** Whether a lease is in force. */
  leased(now: number): boolean {
    return this.expiresAt > now;
  }

  /** Copies the head. */
  head(now: number): RecordHead {
    const { kind, id, owner, createdAt, updatedAt, summary, lastSeq } = this;
    const leased = this.leased(now);
    return { kind, id, owner, createdAt, updatedAt, summary, lastSeq, leased };
  }

  /** Copies a stretch of the log. */
  log({ after = 0, before, limit, newest }: LogRange): LogEntry[] {
    const seqs = this.#seqs;
    let start = countBelow(seqs, after + 1);
    let end = countBelow(seqs, before ?? Infinity);
    if (limit !== undefined && end - start > limit) {
      if (newest) start = end - limit;
      else end = start + limit;
    }
    const entries: LogEntry[] = [];
    for (let index = start; index < end; index++) {
      entries.push({ seq: seqs[index], value: this.#values[index] });
    }
    return entries;
  }

  /** Copies the journal. */
  journal(): JournalEntry[] {
    const entries: JournalEntry[] = [];
    for (const { key, value, tag } of this.#journal.values()) {
      entries.push(tag ? { key, value, tag } : { key, value });
    }
    return entries;
  }

  /** Applies a change's writes. It cannot fail, so it is never half done. */
  apply({ truncateFrom, append, unset, set, summary, pinned }: Change): void {
    if (truncateFrom !== undefined) {
      const kept = countBelow(this.#seqs, truncateFrom);
      this.#seqs.length = kept;
      for (const value of this.#values.splice(kept)) {
        this.bytes -= LOG_ENTRY_BYTES + textBytes(value);
      }
    }
    if (append) {
      for (const { seq, value } of append) {
        this.#seqs.push(seq);
        this.#values.push(value);
        this.bytes += LOG_ENTRY_BYTES + textBytes(value);
      }
    }
    if (unset) { for (const key of unset) this.#unset(key); }
    if (set) { for (const entry of set) this.#set(entry); }
    if (summary !== undefined) {
      this.bytes += textBytes(summary) - textBytes(this.summary);
      this.summary = summary;
    }
    if (pinned !== undefined) this.pinned = pinned;
  }

  /** Takes the record's entries out of the store's ledgers. */
  untagAll(): void {
    for (const slot of this.#journal.values()) this.#retag(slot, undefined);
  }

  #set({ key, value, tag }: JournalEntry): void {
    let slot = this.#journal.get(key);
    if (slot === undefined) {
      slot = { record: this, key, value: "", tag: undefined, position: 0 };
      this.#journal.set(key, slot);
      this.bytes += JOURNAL_ENTRY_BYTES + textBytes(key);
    }
    this.bytes += textBytes(value) - textBytes(slot.value);
    slot.value = value;
    this.#retag(slot, tag);
  }

  #unset(key: string): void {
    const slot = this.#journal.get(key);
    if (slot === undefined) return;
    this.#journal.delete(key);
    this.bytes -= JOURNAL_ENTRY_BYTES + textBytes(key) + textBytes(slot.value);
    this.#retag(slot, undefined);
  }

  #retag(slot: Slot, tag: Tag | undefined): void {
    if (slot.tag === tag) return;
    const tags = this.#tags;
    if (slot.tag) tags.ledgers[slot.tag].delete(slot.position);
    if (tag) tags.ledgers[tag].add(slot.position = ++tags.lastPosition, slot);
    slot.tag = tag;
  }
}
