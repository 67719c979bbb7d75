/**
 * The store contract, as calls to the functions in the PostgreSQL schema.
 * @module
 */

import {
  lastSeqAfter,
  staleSeq,
  writesData,
} from "../../../core/store/change.ts";
import type {
  Acquisition,
  Change,
  Lease,
  LeaseState,
  ListQuery,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Snapshot,
  Store,
  Tag,
  TaggedEntry,
} from "../../../core/store/store.ts";
import { Batcher, type Call } from "../batcher.ts";
import { onFirstUse, unavailable } from "../connecting.ts";
import {
  heldWith,
  type JournalRow,
  quote,
  recordName,
  removeInBatches,
  threadColumn,
  toHead,
  toJournalEntry,
  UNBOUNDED,
  whole,
} from "../rows.ts";
import type { PostgresDatabase } from "./database.ts";
import { migrate } from "./migrate.ts";

/** Keeps records in one PostgreSQL schema. */
export class PostgresStore implements Store {
  readonly #database: PostgresDatabase;
  readonly #schema: string;
  readonly #ready: () => Promise<void>;
  readonly #renewals = new Batcher<Lease, LeaseState>((calls) =>
    this.#renewAll(calls)
  );

  constructor(database: PostgresDatabase, schema: string) {
    this.#database = database;
    this.#schema = `"${schema}"`;
    this.#ready = onFirstUse(() => migrate(database, schema));
  }

  async acquire(
    { kind, id, token, ttl }: Lease,
    { owner, create }: { owner: string | null; create: boolean },
  ): Promise<Acquisition> {
    const [[first, head], ...journal] = await this.#call<JournalRow>(
      "acquire",
      [kind, quote(id), quote(token), whole(ttl), quote(owner), create],
    );
    const status = first as Acquisition["status"];
    return status !== "acquired" ? { status } : {
      status,
      head: parseHead(head),
      journal: journal.map(toJournalEntry),
    };
  }

  async commit(lease: Lease, change: Change): Promise<LeaseState> {
    const { append = [], unset = [], set = [] } = change;
    lastSeqAfter(change, 0);
    const [row] = await this.#call<[string, string | null]>("commit", [
      recordName(lease),
      quote(lease.token),
      whole(lease.ttl),
      writesData(change),
      change.truncateFrom,
      column(append, (entry) => entry.seq),
      column(append, (entry) => entry.value),
      column(unset, quote),
      column(set, (entry) => quote(entry.key)),
      column(set, (entry) => entry.value),
      column(set, (entry) => entry.tag),
      change.summary,
      threadColumn(change),
      change.pinned,
      change.end,
    ]);
    if (row === undefined) return { held: false };
    if (row[0] === "stale") throw staleSeq(append[0].seq, Number(row[1]));
    return heldWith(row[1]);
  }

  renew(lease: Lease): Promise<LeaseState> {
    return this.#renewals.add(lease);
  }

  async signal(key: RecordKey, signal: string): Promise<boolean> {
    const rows = await this.#query(
      `UPDATE ${this.#schema}.records SET signal = $2
      WHERE name = $1 AND expires_at > ${this.#schema}.now_ms() RETURNING 1`,
      [recordName(key), quote(signal)],
    );
    return rows.length > 0;
  }

  async read(
    key: RecordKey,
    parts?: { log?: LogRange; journal?: boolean },
  ): Promise<Snapshot | undefined> {
    const { after = 0, before = UNBOUNDED, limit = UNBOUNDED, newest = false } =
      parts?.log ?? { limit: 0 };
    const [first, ...rows] = await this.#call<JournalRow>("read", [
      recordName(key),
      after,
      whole(before),
      whole(limit),
      newest,
      parts?.journal ?? false,
    ]);
    if (first === undefined) return undefined;
    const found: Snapshot = { head: parseHead(first[1]), log: [], journal: [] };
    for (const row of rows) {
      // A journal key is quoted, and a seq is not.
      if (row[0].startsWith('"')) found.journal.push(toJournalEntry(row));
      else found.log.push({ seq: Number(row[0]), value: row[1] });
    }
    if (newest) found.log.reverse();
    return found;
  }

  async list(query: ListQuery): Promise<RecordHead[]> {
    const { kind, owner, threadId, limit, after } = query;
    const indexed = threadId === undefined
      ? "left(owner, 200) = left($5, 200)"
      : "left(thread || owner, 200) = left($6::text || $5, 200) AND thread = $6";
    const owned = `AND ${indexed} AND owner = $5`;
    const rows = await this.#query<[string]>(
      `SELECT ${this.#schema}.head(r) FROM (
        SELECT * FROM ${this.#schema}.records
        WHERE kind = $1 AND (updated_at, id) < ($2, $3)
          ${owner === undefined ? "" : owned}
        ORDER BY updated_at DESC, id DESC LIMIT $4
      ) r ORDER BY updated_at DESC, id DESC`,
      [
        kind,
        ...(after ? [after.updatedAt, quote(after.id)] : [UNBOUNDED, ""]),
        whole(limit),
        ...(owner === undefined ? [] : [quote(owner)]),
        ...(threadId === undefined ? [] : [quote(threadId)]),
      ],
    );
    return rows.map(([head]) => parseHead(head));
  }

  async listTagged(
    tag: Tag,
    { limit, after = 0 }: { limit: number; after?: number },
  ): Promise<TaggedEntry[]> {
    const page = [tag, after, whole(limit)];
    const rows = await this.#call<string[]>("list_tagged", page);
    return rows.map(([key, value, position, head]) => ({
      ...toJournalEntry([key, value, tag]),
      record: parseHead(head),
      position: Number(position),
    }));
  }

  purge(kind: RecordKind, age: number): Promise<number> {
    return this.#remove("purge", [kind, whole(age)]);
  }

  erase(owner: string): Promise<number> {
    return this.#remove("erase", [quote(owner)]);
  }

  async ping(): Promise<void> {
    // Asking for a lock, even on no row, fails on a read-only replica.
    await this.#query(`SELECT FROM ${this.#schema}.records LIMIT 0 FOR UPDATE`);
  }

  close(): Promise<void> {
    return this.#renewals.idle();
  }

  async #renewAll(calls: Call<Lease, LeaseState>[]): Promise<void> {
    const held = new Map(
      await this.#call<[index: string, signal: string | null]>("renew", [
        calls.map(({ input }) => recordName(input)),
        calls.map(({ input }) => quote(input.token)),
        calls.map(({ input }) => whole(input.ttl)),
      ]),
    );
    calls.forEach((call, index) => {
      const signal = held.get(String(index));
      call.resolve(signal === undefined ? { held: false } : heldWith(signal));
    });
  }

  #remove(name: string, values: unknown[]): Promise<number> {
    return removeInBatches(async (limit) => {
      const [[count]] = await this.#call<[string]>(name, [...values, limit]);
      return Number(count);
    });
  }

  #call<Row>(name: string, values: unknown[]): Promise<Row[]> {
    const slots = values.map((_, index) => `$${index + 1}`);
    const sql = `SELECT * FROM ${this.#schema}.${name}(${slots})`;
    return this.#query(sql, values);
  }

  async #query<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    try {
      await this.#ready();
      return await this.#database.query<Row>(sql, values);
    } catch (error) {
      throw unavailable("PostgreSQL", error);
    }
  }
}

function parseHead(json: string): RecordHead {
  return toHead(JSON.parse(json));
}

/** An array parameter, or `NULL` if it would hold nothing, to skip its statement. */
function column<T>(
  items: readonly T[],
  pick: (item: T) => unknown,
): unknown[] | null {
  const values = items.map(pick);
  return values.some((value) => value !== undefined) ? values : null;
}
