/**
 * A store on PostgreSQL, for any number of processes.
 * @module
 */

import { failure } from "../../core/protocol/error.ts";
import { checkKeys } from "../../core/runs/check.ts";
import type { Store } from "../../core/store/store.ts";
import { CheckpointStore } from "../../core/workflows/checkpoints.ts";
import { checkTimeout, DEFAULT_TIMEOUT } from "./connecting.ts";
import { PostgresDatabase, type PostgresPool } from "./postgres/database.ts";
import { PostgresStore } from "./postgres/store.ts";

export type { PostgresConnection, PostgresPool } from "./postgres/database.ts";

/** Options of {@link postgresStore}. */
export interface PostgresStoreOptions {
  /** A `pg` `Pool`. It stays yours to end. */
  client: PostgresPool;
  /**
   * A schema for the store alone, made on first use if it is missing.
   * @default "cognikit"
   */
  schema?: string;
  /**
   * How long a statement may take, its wait for a connection included, in
   * milliseconds.
   * @default 10000
   */
  timeout?: number;
}

/**
 * Makes a store on a `pg` Pool. It keeps no session state, so it also works
 * behind PgBouncer in transaction mode.
 */
export function postgresStore(options: PostgresStoreOptions): Store {
  const { client, schema = "cognikit", timeout = DEFAULT_TIMEOUT } = {
    ...options,
  };
  if (typeof client?.totalCount !== "number") {
    throw failure(
      "CONFIGURATION_ERROR",
      "postgresStore needs a Pool, which replaces broken connections: " +
        "postgresStore({ client: new pg.Pool({ connectionString }) }).",
    );
  }
  if (typeof schema !== "string" || !/^[\w-]{1,63}$/.test(schema)) {
    throw failure(
      "CONFIGURATION_ERROR",
      `postgresStore's schema must be 1 to 63 letters, digits, "_" or "-", not ${
        JSON.stringify(schema)
      }.`,
    );
  }
  checkTimeout("postgresStore", timeout);
  return new PostgresStore(new PostgresDatabase(client, timeout), schema);
}

/** The workflow checkpoints of a {@link postgresStore}. */
export class PostgresCheckpointStore extends CheckpointStore {
  /**
   * Takes the options of {@link postgresStore}, and shares its data. Checkpoints
   * take several tables, so `table` names the schema that holds them.
   */
  constructor(options: PostgresStoreOptions & { table?: string }) {
    const { table, ...rest } = { ...options };
    checkKeys(rest, ["client", "schema", "timeout"], "PostgresCheckpointStore");
    if (table !== undefined && rest.schema !== undefined) {
      throw failure(
        "CONFIGURATION_ERROR",
        "PostgresCheckpointStore's table is another name for schema. Give one of them.",
      );
    }
    super(postgresStore({ ...rest, schema: table ?? rest.schema }));
  }
}
