/**
 * Brings a PostgreSQL schema up to date, however many processes try at once.
 * @module
 */

import { pendingMigrations } from "../connecting.ts";
import type { PostgresDatabase } from "./database.ts";
import { MIGRATIONS } from "./schema.ts";

/**
 * An up-to-date schema is only read, so a role with no right to create
 * anything can use it.
 * @param schema A plain identifier, which needs no escaping.
 */
export async function migrate(
  database: PostgresDatabase,
  schema: string,
): Promise<void> {
  const version = await readVersion(database, schema);
  const name = `the PostgreSQL schema "${schema}"`;
  const pending = pendingMigrations(name, MIGRATIONS, version);
  if (pending.length === 0) return;

  const s = `"${schema}"`;
  const steps = pending.map((sql, index) => {
    const next = version + index + 1;
    return `IF NOT EXISTS (SELECT FROM ${s}.migrations WHERE version = ${next}) THEN
      EXECUTE $step$ ${sql(s)} $step$;
      INSERT INTO ${s}.migrations VALUES (${next});
    END IF;`;
  });
  // One message and one transaction: a process that freezes halfway through
  // sending or reading it holds no lock.
  await database.query(`
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(hashtext('cognikit'), hashtext('${schema}'));
    DO $migrate$ BEGIN
      IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN
        CREATE SCHEMA ${s};
      END IF;
      CREATE TABLE IF NOT EXISTS ${s}.migrations (version integer PRIMARY KEY);
      ${steps.join("\n")}
    END $migrate$;
  `);
  // A newer release may have been the one to get the lock first.
  pendingMigrations(name, MIGRATIONS, await readVersion(database, schema));
}

async function readVersion(
  database: PostgresDatabase,
  schema: string,
): Promise<number> {
  const tables = await database.query(
    "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'migrations'",
    [schema],
  );
  if (tables.length === 0) return 0;
  const [[version]] = await database.query<[string | null]>(
    `SELECT max(version)::text FROM "${schema}".migrations`,
  );
  return Number(version);
}
