/**
 * The only file that knows the SQLite driver.
 * @module
 */

import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Database from "libsql";

/** What can be bound to a statement. */
export type Value = string | number | null;

/** A synchronous connection. Each statement is prepared once; rows are arrays. */
export class Connection {
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement<[Value[]]>>();

  /** Opens the file, making it and its folder if need be. */
  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true });
    this.#database = new Database(path);
  }

  /** Runs statements that have no parameters. */
  exec(sql: string): void {
    this.#database.exec(sql);
  }

  /** Runs a statement, and tells how many rows it changed. */
  run(sql: string, ...values: Value[]): number {
    return this.#prepare(sql, values).run(values).changes;
  }

  /** Gives a query's only row. */
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#prepare(sql, values).get(values) as Row | undefined;
  }

  /** Gives all of a query's rows. */
  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepare(sql, values).all(values) as Row[];
  }

  /** Runs `work` in a transaction. `IMMEDIATE` takes the write lock first. */
  transaction<T>(mode: "DEFERRED" | "IMMEDIATE", work: () => T): T {
    this.exec(`BEGIN ${mode}`);
    try {
      const result = work();
      this.exec("COMMIT");
      return result;
    } catch (error) {
      // After a full disk or an I/O error SQLite has rolled back by itself.
      if (this.#database.inTransaction) this.exec("ROLLBACK");
      throw error;
    }
  }

  /** Closes the connection. */
  close(): void {
    this.#statements.clear();
    this.#database.close();
  }

  #prepare(sql: string, values: Value[]): Database.Statement<[Value[]]> {
    for (const value of values) {
      // Given a boolean, say, the driver aborts the whole process.
      const type = typeof value;
      if (type !== "string" && type !== "number" && value !== null) {
        throw new TypeError(`expected text or a number, and got ${type}`);
      }
    }
    let statement = this.#statements.get(sql);
    if (statement === undefined) {
      statement = this.#database.prepare<[Value[]]>(sql);
      if (statement.reader) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}

/** Whether an error only means that another connection holds a lock. */
export function isBusy(error: unknown): boolean {
  return String(Object(error).code).startsWith("SQLITE_BUSY");
}
