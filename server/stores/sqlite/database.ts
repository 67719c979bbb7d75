/**
 * Schedules work on one SQLite file: opens it on first use, groups writes into
 * transactions, and waits for other processes without blocking this one.
 * @module
 */

import { setTimeout as sleep } from "node:timers/promises";
import { Batcher, type Call } from "../batcher.ts";
import { unavailable } from "../connecting.ts";
import { Connection, isBusy } from "./driver.ts";
import { migrate } from "./schema.ts";

/** Statements to run in a transaction. It may be rolled back and run again. */
export type Work<T> = (db: Connection, now: number) => T;

interface Write {
  work: Work<unknown>;
  durable: boolean;
}

/** One process's way in to a SQLite file. */
export class SqliteDatabase {
  readonly #path: string;
  readonly #name: string;
  readonly #timeout: number;
  readonly #writes = new Batcher<Write, unknown>((all) => this.#commit(all));
  #connection?: Connection;
  #durable = true;
  #closed = false;

  /** Touches nothing yet. */
  constructor(path: string, timeout: number) {
    this.#path = path;
    this.#name = `the SQLite file ${path}`;
    this.#timeout = timeout;
  }

  /** Runs queries on one consistent view. */
  read<T>(work: Work<T>): Promise<T> {
    return this.#whenFree((db) =>
      db.transaction("DEFERRED", () => work(db, Date.now()))
    );
  }

  /**
   * Runs `work` atomically, in one transaction with the other writes of this
   * turn of the event loop.
   * @param durable Whether it must outlast a power cut. A lease need not: every
   * process that could hold it is on this machine.
   */
  write<T>(durable: boolean, work: Work<T>): Promise<T> {
    return this.#writes.add({ work, durable }) as Promise<T>;
  }

  /** Finishes the writes that were asked for, then closes the file. */
  async close(): Promise<void> {
    await this.#writes.idle();
    this.#closed = true;
    const db = this.#connection;
    this.#connection = undefined;
    try {
      // The driver lets go of the file only when its statements are collected.
      // Until then, this is what makes the main file complete by itself.
      db?.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } finally {
      db?.close();
    }
  }

  async #commit(writes: Call<Write, unknown>[]): Promise<void> {
    const durable = writes.some(({ input }) => input.durable);
    let began = false;
    try {
      const results = await this.#whenFree((db) => {
        if (durable !== this.#durable) {
          db.exec(`PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}`);
          this.#durable = durable;
        }
        return db.transaction("IMMEDIATE", () => {
          began = true;
          const now = Date.now();
          return writes.map(({ input }) => input.work(db, now));
        });
      });
      writes.forEach((write, index) => write.resolve(results[index]));
    } catch (error) {
      // One bad write must not fail the others, so each gets a turn alone.
      const alone = began && writes.length > 1;
      for (const write of writes) {
        if (alone) await this.#commit([write]);
        else write.reject(error);
      }
    }
  }

  /** SQLite's own busy timeout would stall every stream in this process. */
  async #whenFree<T>(attempt: (db: Connection) => T): Promise<T> {
    const deadline = performance.now() + this.#timeout;
    for (let tries = 1;; tries++) {
      try {
        return attempt(this.#connection ??= this.#open());
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline) {
          throw unavailable(this.#name, error);
        }
      }
      await sleep(1 + Math.random() * Math.min(tries, 8));
    }
  }

  #open(): Connection {
    if (this.#closed) throw new Error("the store has been closed");
    const db = new Connection(this.#path);
    try {
      db.exec(`
        PRAGMA journal_mode = WAL;
        PRAGMA journal_size_limit = ${64 * 2 ** 20};
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
      `);
      migrate(db, this.#name);
      return db;
    } catch (error) {
      db.close();
      throw error;
    }
  }
}
