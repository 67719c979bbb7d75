/**
 * The store contract in SQLite's SQL.
 * @module
 */

import { lastSeqAfter, writesData } from "../../../core/store/change.ts";
import type {
  Acquisition,
  Change,
  JournalEntry,
  Lease,
  LeaseState,
  ListQuery,
  LogEntry,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Snapshot,
  Store,
  Tag,
  TaggedEntry,
} from "../../../core/store/store.ts";
import {
  type HeadRow,
  heldWith,
  type JournalRow,
  quote,
  removeInBatches,
  threadColumn,
  toHead,
  toJournalEntry,
  UNBOUNDED,
  whole,
} from "../rows.ts";
import type { SqliteDatabase } from "./database.ts";
import type { Connection, Value } from "./driver.ts";

/** The columns of a `HeadRow`. The first parameter is the time. */
const HEAD =
  "kind, id, owner, created_at, updated_at, summary, last_seq, expires_at > ?";
const FIND = `SELECT ${HEAD}, ref, token FROM cognikit_records
  WHERE id = ? AND kind = ?`;

/** Keeps records in a SQLite file. */
export class SqliteStore implements Store {
  readonly #database: SqliteDatabase;

  constructor(database: SqliteDatabase) {
    this.#database = database;
  }

  acquire(
    lease: Lease,
    { owner, create }: { owner: string | null; create: boolean },
  ): Promise<Acquisition> {
    return this.#database.write(false, (db, now): Acquisition => {
      const token = quote(lease.token);
      const expiresAt = now + whole(lease.ttl);
      const found = findRecord(db, lease, now);
      if (found === undefined) {
        if (!create) return { status: "missing" };
        const row = [lease.kind, quote(lease.id), quote(owner)] as const;
        db.run(
          `INSERT INTO cognikit_records
            (kind, id, owner, created_at, updated_at, token, expires_at)
          VALUES (?, ?, ?, ?, ?, ?, ?)`,
          ...[...row, now, now, token, expiresAt],
        );
        const head = toHead([...row, now, now, null, 0, true]);
        return { status: "acquired", head, journal: [] };
      }

      const { head, ref } = found;
      if (head.owner !== owner) return { status: "denied" };
      if (head.leased && found.token !== token) return { status: "busy" };
      db.run(
        `UPDATE cognikit_records
        SET signal = iif(token = ?1, signal, NULL), token = ?1, expires_at = ?2
        WHERE ref = ?3`,
        ...[token, expiresAt, ref],
      );
      head.leased = true;
      return { status: "acquired", head, journal: readJournal(db, ref) };
    });
  }

  commit(lease: Lease, change: Change): Promise<LeaseState> {
    const writes = writesData(change);
    const { end, summary = null, pinned } = change;
    return this.#database.write(writes || end === "remove", (db, now) => {
      const found = findLease(db, lease);
      if (found === undefined) return { held: false };
      const [ref, signal, , lastSeq] = found;
      const nextSeq = lastSeqAfter(change, lastSeq);
      const leased = end
        ? [null, 0, null]
        : [quote(lease.token), now + whole(lease.ttl), signal];

      if (end === "remove") {
        db.run("DELETE FROM cognikit_records WHERE ref = ?", ref);
      } else if (writes) {
        writeEntries(db, ref, change);
        db.run(
          `UPDATE cognikit_records
          SET token = ?, expires_at = ?, signal = ?, updated_at = ?, last_seq = ?,
            summary = coalesce(?, summary), pinned = coalesce(?, pinned)
          WHERE ref = ?`,
          ...leased,
          ...[now, nextSeq, summary],
          pinned === undefined ? null : Number(pinned),
          ref,
        );
        if (summary !== null) {
          db.run(
            "UPDATE cognikit_records SET thread = ?1 WHERE ref = ?2 AND thread IS NOT ?1",
            ...[threadColumn(change), ref],
          );
        }
      } else {
        db.run(
          `UPDATE cognikit_records SET token = ?, expires_at = ?, signal = ?
          WHERE ref = ?`,
          ...leased,
          ref,
        );
      }
      return heldWith(signal);
    });
  }

  async renew(lease: Lease): Promise<LeaseState> {
    const found = await this.#database.read((db) => findLease(db, lease));
    if (found === undefined) return { held: false };
    const [, signal, expiresAt] = found;
    const fresh = expiresAt - Date.now() >= lease.ttl * 2 / 3;
    return fresh ? heldWith(signal) : this.commit(lease, {});
  }

  signal(key: RecordKey, signal: string): Promise<boolean> {
    return this.#database.write(false, (db, now) =>
      db.run(
        `UPDATE cognikit_records SET signal = ?
        WHERE id = ? AND kind = ? AND expires_at > ?`,
        ...[quote(signal), quote(key.id), key.kind, now],
      ) > 0);
  }

  read(
    key: RecordKey,
    parts?: { log?: LogRange; journal?: boolean },
  ): Promise<Snapshot | undefined> {
    return this.#database.read((db, now) => {
      const found = findRecord(db, key, now);
      return found && {
        head: found.head,
        log: parts?.log ? readLog(db, found.ref, parts.log) : [],
        journal: parts?.journal ? readJournal(db, found.ref) : [],
      };
    });
  }

  list(query: ListQuery): Promise<RecordHead[]> {
    const { kind, owner, threadId, limit, after } = query;
    return this.#database.read((db, now) =>
      db.all<HeadRow>(
        `SELECT ${HEAD} FROM cognikit_records
        WHERE ${owner === undefined ? "" : "owner = ? AND"} kind = ?
          ${threadId === undefined ? "" : "AND thread = ?"}
          AND (updated_at, id) < (?, ?)
        ORDER BY updated_at DESC, id DESC LIMIT ?`,
        now,
        ...(owner === undefined ? [] : [quote(owner)]),
        kind,
        ...(threadId === undefined ? [] : [quote(threadId)]),
        ...(after ? [after.updatedAt, quote(after.id)] : [UNBOUNDED, ""]),
        whole(limit),
      ).map(toHead)
    );
  }

  listTagged(
    tag: Tag,
    { limit, after = 0 }: { limit: number; after?: number },
  ): Promise<TaggedEntry[]> {
    return this.#database.read((db, now) =>
      db.all<[string, string, number, ...HeadRow]>(
        `SELECT key, value, position, ${HEAD}
        FROM cognikit_journal JOIN cognikit_records USING (ref)
        WHERE tag = ? AND position > ? ORDER BY position LIMIT ?`,
        ...[now, tag, after, whole(limit)],
      ).map(([key, value, position, ...head]) => ({
        ...toJournalEntry([key, value, tag]),
        record: toHead(head),
        position,
      }))
    );
  }

  purge(kind: RecordKind, age: number): Promise<number> {
    const cutoff = Date.now() - whole(age);
    return this.#remove(
      "kind = ? AND updated_at <= ? AND expires_at <= ? AND NOT pinned",
      (now) => [kind, cutoff, now],
    );
  }

  erase(owner: string): Promise<number> {
    return this.#remove("owner = ?", () => [quote(owner)]);
  }

  async ping(): Promise<void> {
    await this.#database.read((db) => db.get("SELECT * FROM cognikit_counter"));
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  #remove(where: string, values: (now: number) => Value[]): Promise<number> {
    const sql = `DELETE FROM cognikit_records WHERE ref IN
      (SELECT ref FROM cognikit_records WHERE ${where} LIMIT ?)`;
    return removeInBatches((limit) =>
      this.#database.write(
        true,
        (db, now) => db.run(sql, ...values(now), limit),
      )
    );
  }
}

function findRecord(
  db: Connection,
  key: RecordKey,
  now: number,
): { head: RecordHead; ref: number; token: unknown } | undefined {
  const row = db.get<HeadRow>(FIND, now, quote(key.id), key.kind);
  return row && { head: toHead(row), ref: Number(row[8]), token: row[9] };
}

type LeaseRow = [
  ref: number,
  signal: string | null,
  expiresAt: number,
  lastSeq: number,
];

function findLease(db: Connection, lease: Lease): LeaseRow | undefined {
  return db.get(
    `SELECT ref, signal, expires_at, last_seq FROM cognikit_records
    WHERE id = ? AND kind = ? AND token = ?`,
    ...[quote(lease.id), lease.kind, quote(lease.token)],
  );
}

function readJournal(db: Connection, ref: number): JournalEntry[] {
  return db.all<JournalRow>(
    "SELECT key, value, tag FROM cognikit_journal WHERE ref = ?",
    ref,
  ).map(toJournalEntry);
}

function readLog(db: Connection, ref: number, range: LogRange): LogEntry[] {
  const { after = 0, before = UNBOUNDED, limit = UNBOUNDED, newest } = range;
  const entries = db.all<[number, string]>(
    `SELECT seq, value FROM cognikit_log WHERE ref = ? AND seq > ? AND seq < ?
    ORDER BY seq ${newest ? "DESC" : "ASC"} LIMIT ?`,
    ...[ref, after, whole(before), whole(limit)],
  ).map(([seq, value]) => ({ seq, value }));
  return newest ? entries.reverse() : entries;
}

function writeEntries(db: Connection, ref: number, change: Change): void {
  const { truncateFrom, append = [], unset = [], set = [] } = change;
  if (truncateFrom !== undefined) {
    db.run(
      "DELETE FROM cognikit_log WHERE ref = ? AND seq >= ?",
      ...[ref, truncateFrom],
    );
  }
  for (const { seq, value } of append) {
    db.run("INSERT INTO cognikit_log VALUES (?, ?, ?)", ref, seq, value);
  }
  for (const key of unset) {
    db.run(
      "DELETE FROM cognikit_journal WHERE ref = ? AND key = ?",
      ...[ref, quote(key)],
    );
  }
  for (const { key, value, tag = null } of set) {
    if (tag) {
      db.run("UPDATE cognikit_counter SET last_position = last_position + 1");
    }
    db.run(
      `INSERT INTO cognikit_journal
      VALUES (?, ?, ?, (SELECT last_position FROM cognikit_counter), ?)
      ON CONFLICT DO UPDATE SET value = excluded.value, tag = excluded.tag,
        position = iif(tag = excluded.tag, position, excluded.position)`,
      ...[ref, quote(key), tag, value],
    );
  }
}
