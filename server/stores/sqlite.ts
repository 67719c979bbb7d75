/**
 * A store in one SQLite file, with no server to start.
 * @module
 */

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { failure } from "../../core/protocol/error.ts";
import type { Store } from "../../core/store/store.ts";
import { checkTimeout, DEFAULT_TIMEOUT } from "./connecting.ts";
import { SqliteDatabase } from "./sqlite/database.ts";
import { SqliteStore } from "./sqlite/store.ts";

/** Options of {@link sqliteStore}. */
export interface SqliteStoreOptions {
  /**
   * The file, on a local disk. It and its folder are made on first use.
   * `":memory:"` keeps nothing.
   */
  path: string | URL;
  /**
   * How long to wait for another process's lock, in milliseconds.
   * @default 10000
   */
  timeout?: number;
}

/**
 * Makes a store that several processes on one machine can share. A commit is
 * on disk before it is acknowledged.
 */
export function sqliteStore(options: SqliteStoreOptions): Store {
  const { path, timeout = DEFAULT_TIMEOUT } = { ...options };
  checkTimeout("sqliteStore", timeout);
  return new SqliteStore(new SqliteDatabase(locate(path), timeout));
}

function locate(path: string | URL | undefined): string {
  const text = path instanceof URL ? path.href : path;
  if (text === ":memory:") return text;
  if (typeof text === "string" && text.trim() !== "") {
    if (/^file:\/\//i.test(text)) return fileURLToPath(text);
    // `file:./app.db` is how other tools spell a path. Other URLs are servers.
    if (!/^\w\w+:\/\//.test(text)) return resolve(text.replace(/^file:/i, ""));
  }
  throw failure(
    "CONFIGURATION_ERROR",
    'sqliteStore needs the path of a local file, as in sqliteStore({ path: "data/cognikit.db" }).',
  );
}
