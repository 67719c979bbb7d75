/**
 * Sends single statements through a pool, each in bounded time.
 * @module
 */

import { within } from "../connecting.ts";

/** The part of a `pg` `Pool` that the store uses. */
export interface PostgresPool {
  /** How many connections are open. A lone `Client` has no such count. */
  readonly totalCount: number;
  /** Checks out a connection. */
  connect(): Promise<PostgresConnection>;
  /** Hears of idle connections that break. */
  on(event: "error", listener: () => void): unknown;
  /** Hears of each checkout. */
  on(event: "acquire", listener: (own: PostgresConnection) => void): unknown;
  /** Stops hearing of either. */
  off(event: string, listener: (own: PostgresConnection) => void): unknown;
}

/** The part of a `pg` `PoolClient` that the store uses. */
export interface PostgresConnection {
  /** Runs a statement. */
  query(
    query: { text: string; values?: unknown[]; rowMode: "array" },
  ): Promise<{ rows: unknown[] }>;
  /** Gives the connection back, or closes it. */
  release(destroy?: boolean): void;
  /** Hears of the connection breaking. */
  on(event: "error", listener: () => void): unknown;
  /** Stops hearing of it. */
  off(event: "error", listener: () => void): unknown;
}

/** An `error` event with no listener ends the process. Queries fail by themselves. */
function ignore(): void {}

/** The read that completes a connection can also break it, before any `await` resumes. */
function guard(connection: PostgresConnection): void {
  connection.off("error", ignore);
  connection.on("error", ignore);
}

/** Where `REPEATABLE READ` is the default, the loser of a race gets this. */
const SERIALIZATION_FAILURE = "40001";

/** A pool cannot forget a request, so a long outage would pile them up. */
const MAX_ABANDONED = 1_000;

/** A pool, used with no session state, so that PgBouncer may sit in between. */
export class PostgresDatabase {
  readonly #pool: PostgresPool;
  readonly #timeout: number;
  #abandoned = 0;

  /** Touches no connection yet. */
  constructor(pool: PostgresPool, timeout: number) {
    this.#pool = pool;
    this.#timeout = timeout;
    // However many stores share the pool, it gets these once.
    pool.off("error", ignore);
    pool.on("error", ignore);
    pool.off("acquire", guard);
    pool.on("acquire", guard);
  }

  /** Runs one statement as its own transaction. Rows are arrays. */
  async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    const deadline = performance.now() + this.#timeout;
    const connection = await this.#connect();
    let healthy = false;
    try {
      for (;;) {
        try {
          const { rows } = await within(
            Math.max(deadline - performance.now(), 1),
            connection.query({ text, values, rowMode: "array" }),
          );
          healthy = true;
          return rows as Row[];
        } catch (error) {
          const raced = Object(error).code === SERIALIZATION_FAILURE;
          if (!raced || performance.now() > deadline) throw error;
        }
      }
    } finally {
      // A failed connection may be hung, or lead to a demoted primary.
      connection.release(!healthy);
    }
  }

  async #connect(): Promise<PostgresConnection> {
    if (this.#abandoned >= MAX_ABANDONED) {
      throw new Error("the pool has stopped giving out connections");
    }
    const connecting = this.#pool.connect();
    try {
      return await within(this.#timeout, connecting);
    } catch (error) {
      this.#abandoned++;
      connecting.then((late) => late.release()).catch(ignore)
        .finally(() => this.#abandoned--);
      throw error;
    }
  }
}
