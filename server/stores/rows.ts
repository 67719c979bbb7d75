/**
 * How records look in a database, whichever one it is.
 * @module
 */

import { threadOf } from "../../core/store/change.ts";
import type {
  Change,
  JournalEntry,
  LeaseState,
  RecordHead,
  RecordKey,
  RecordKind,
  Tag,
} from "../../core/store/store.ts";

/**
 * Ids, owners, keys, tokens and signals are stored as JSON: databases refuse or
 * damage U+0000 and lone surrogates, and the anonymous owner needs no `NULL`.
 */
export function quote(text: string | null): string {
  return JSON.stringify(text);
}

/** A record's kind and id as one string, such as `thread"t1"`. */
export function recordName({ kind, id }: RecordKey): string {
  return kind + quote(id);
}

/** The `thread` column that goes with a change's summary. */
export function threadColumn({ summary }: Change): string | null {
  const threadId = threadOf(summary);
  return threadId === undefined ? null : quote(threadId);
}

/** A head's columns, in order. Drivers give numbers as they see fit. */
export type HeadRow = [
  kind: RecordKind,
  id: string,
  owner: string,
  createdAt: number | string,
  updatedAt: number | string,
  summary: string | null,
  lastSeq: number | string,
  leased: number | string | boolean,
  ...more: unknown[],
];

/** A journal entry's columns, in order. */
export type JournalRow = [
  key: string,
  value: string,
  tag: Tag | null,
  ...more: unknown[],
];

/** Reads a head from its columns. */
export function toHead(row: HeadRow): RecordHead {
  return {
    kind: row[0],
    id: JSON.parse(row[1]),
    owner: JSON.parse(row[2]),
    createdAt: Number(row[3]),
    updatedAt: Number(row[4]),
    summary: row[5],
    lastSeq: Number(row[6]),
    leased: Number(row[7]) === 1,
  };
}

/** Reads a journal entry from its columns. */
export function toJournalEntry([quoted, value, tag]: JournalRow): JournalEntry {
  const key: string = JSON.parse(quoted);
  return tag ? { key, value, tag } : { key, value };
}

/** The state of a held lease, from its `signal` column. */
export function heldWith(signal: string | null | undefined): LeaseState {
  return signal ? { held: true, signal: JSON.parse(signal) } : { held: true };
}

/** Stands for "no bound" where a database needs an integer. */
export const UNBOUNDED: number = Number.MAX_SAFE_INTEGER + 1;

/** Rounds a duration or count up to an integer that a database can take. */
export function whole(amount: number): number {
  return Math.min(Math.ceil(amount), UNBOUNDED);
}

/**
 * Removes records a batch at a time, so that no lock is held for long and
 * other work gets its turn.
 * @param remove Removes up to `limit` records, and tells how many it did.
 */
export async function removeInBatches(
  remove: (limit: number) => Promise<number>,
): Promise<number> {
  let total = 0;
  for (let count; (count = await remove(200)) > 0;) total += count;
  return total;
}
