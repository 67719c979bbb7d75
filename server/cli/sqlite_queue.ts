/**
 * A queue in the store's SQLite file, so that background runs on one machine
 * need no server. It only delivers ids, at least once: a job's record and lease
 * decide what runs.
 * @module
 */

import type { ApiOptions } from "../../core/api/context.ts";
import type { JobQueue } from "../../core/api/job_record.ts";
import { JobRunner } from "../../core/api/job_runner.ts";
import { queueFailure } from "../queue/queue.ts";
import { DEFAULT_TIMEOUT } from "../stores/connecting.ts";
import { SqliteDatabase } from "../stores/sqlite/database.ts";
import { nodeTransport } from "../transport/node_transport.ts";

const POLL_MS = 200;
const PUT_OFF_MS = 1_000;

// Taking a row moves its `due` ahead, so a dead worker's rows come round again.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS cognikit_queue (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    job TEXT NOT NULL,
    due INTEGER NOT NULL
  );
  CREATE INDEX IF NOT EXISTS cognikit_queue_by_due ON cognikit_queue (due);`;
const DUE =
  "SELECT seq, job FROM cognikit_queue WHERE due <= ? ORDER BY due LIMIT ?";
const DELAY = "UPDATE cognikit_queue SET due = ? WHERE seq = ?";

/** Both ends of the queue. */
export class SqliteQueue implements JobQueue {
  readonly #database: SqliteDatabase;
  #wake: (() => void) | undefined;

  private constructor(database: SqliteDatabase) {
    this.#database = database;
  }

  /** Opens the queue in a file, adding its table if need be. */
  static async open(path: string): Promise<SqliteQueue> {
    const database = new SqliteDatabase(path, DEFAULT_TIMEOUT);
    await database.write(true, (db) => db.exec(SCHEMA));
    return new SqliteQueue(database);
  }

  /** Puts a job's id on the queue, and on disk. */
  async add(id: string): Promise<void> {
    await this.#database.write(
      true,
      (db, now) =>
        db.run("INSERT INTO cognikit_queue (job, due) VALUES (?, ?)", id, now),
    ).catch((cause) => Promise.reject(queueFailure(cause)));
    this.#wake?.();
  }

  /** Runs jobs, `concurrency` at a time, until the runtime closes. */
  work(options: ApiOptions, concurrency: number): void {
    const jobs = new JobRunner(options, "cognikit worker", nodeTransport());
    const { runner, limits, logger } = options.cogitator;
    const hideMs = Math.ceil(Math.min(limits.leaseMs, 3_600_000));
    const taken = new Map<number, Promise<void>>();
    const complain = (error: unknown): void =>
      logger.error("The queue failed", { error: queueFailure(error) });

    const run = async (seq: number, id: string): Promise<void> => {
      const ended = await jobs.run(id);
      await this.#database.write(
        false,
        (db, now) =>
          ended
            ? db.run("DELETE FROM cognikit_queue WHERE seq = ?", seq)
            : db.run(DELAY, now + PUT_OFF_MS, seq),
      ).catch(complain);
      taken.delete(seq);
      this.#wake?.();
    };
    const renewal = setInterval(() => {
      if (taken.size === 0) return;
      this.#database.write(false, (db, now) => {
        for (const seq of taken.keys()) db.run(DELAY, now + hideMs, seq);
      }).catch(complain);
    }, hideMs / 3);
    const poll = async (): Promise<void> => {
      while (!runner.closing) {
        let pause = POLL_MS;
        const due = await this.#take(concurrency - taken.size, hideMs).catch(
          (error) => {
            complain(error);
            pause = PUT_OFF_MS;
            return [];
          },
        );
        for (const [seq, id] of due) {
          if (!taken.has(seq)) taken.set(seq, run(seq, id));
        }
        await new Promise<void>((wake) => {
          const timer = setTimeout(wake, pause);
          this.#wake = () => wake(clearTimeout(timer));
        });
      }
    };
    const polling = poll();
    // The runtime's own timeout stops the runs, and its store outlasts their jobs.
    runner.onDrain.add(() => {
      this.#wake?.();
      runner.afterwork.add(
        Promise.all([jobs.drain(Infinity), polling])
          .then(() => Promise.all(taken.values()))
          .then(() => clearInterval(renewal)),
      );
    });
  }

  async #take(most: number, hideMs: number): Promise<[number, string][]> {
    // An idle worker must not keep taking the file's write lock.
    const any = most > 0 &&
      await this.#database.read((db, now) => db.get(DUE, now, 1));
    if (!any) return [];
    return await this.#database.write(false, (db, now) => {
      const rows = db.all<[number, string]>(DUE, now, most);
      for (const [seq] of rows) db.run(DELAY, now + hideMs, seq);
      return rows;
    });
  }
}
