/**
 * The SQLite schema, as the list of its migrations.
 * @module
 */

import { pendingMigrations } from "../connecting.ts";
import type { Connection } from "./driver.ts";

// Add to the end; never edit one that has been released.
const MIGRATIONS: readonly string[] = [`
  CREATE TABLE cognikit_records (
    ref INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    last_seq INTEGER NOT NULL DEFAULT 0,
    pinned INTEGER NOT NULL DEFAULT 0,
    token TEXT,
    expires_at INTEGER NOT NULL,
    signal TEXT,
    summary TEXT,
    thread TEXT,
    UNIQUE (id, kind)
  );
  CREATE INDEX cognikit_records_by_time
    ON cognikit_records (kind, updated_at, id);
  CREATE INDEX cognikit_records_by_owner
    ON cognikit_records (owner, kind, updated_at, id);
  CREATE INDEX cognikit_records_by_thread
    ON cognikit_records (thread, owner, kind, updated_at, id)
    WHERE thread IS NOT NULL;

  CREATE TABLE cognikit_log (
    ref INTEGER NOT NULL REFERENCES cognikit_records ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (ref, seq)
  );

  CREATE TABLE cognikit_journal (
    ref INTEGER NOT NULL REFERENCES cognikit_records ON DELETE CASCADE,
    key TEXT NOT NULL,
    tag TEXT,
    position INTEGER,
    value TEXT NOT NULL,
    PRIMARY KEY (ref, key)
  );
  CREATE INDEX cognikit_journal_by_tag
    ON cognikit_journal (tag, position) WHERE tag IS NOT NULL;

  CREATE TABLE cognikit_counter (last_position INTEGER NOT NULL);
  INSERT INTO cognikit_counter VALUES (0);
`];

/** Brings the schema up to date. The write lock makes other processes wait. */
export function migrate(db: Connection, name: string): void {
  db.transaction("IMMEDIATE", () => {
    db.exec(
      "CREATE TABLE IF NOT EXISTS cognikit_migrations (version INTEGER PRIMARY KEY)",
    );
    let [version] = db.get<[number]>(
      "SELECT coalesce(max(version), 0) FROM cognikit_migrations",
    )!;
    for (const sql of pendingMigrations(name, MIGRATIONS, version)) {
      db.exec(sql);
      db.run("INSERT INTO cognikit_migrations VALUES (?)", ++version);
    }
  });
}
