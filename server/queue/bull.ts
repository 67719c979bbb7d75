/**
 * Opens BullMQ's `Queue` and `Worker` on PostgreSQL or Redis.
 * @module
 */

import type * as BullMQ from "bullmq";
import { MAX_TIMER_DELAY } from "../../core/chat/options.ts";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { within } from "../stores/connecting.ts";

/** Where a queue is. */
export interface Address {
  /** A PostgreSQL or Redis URL. */
  url: string;
  /** The queue's name. */
  name: string;
  /** How long to wait for the server, in milliseconds. */
  timeout: number;
}

/** What the two classes have in common. */
interface Endpoint {
  waitUntilReady(): Promise<unknown>;
  on(event: "error", listener: () => void): unknown;
  close(force?: boolean): Promise<void>;
}

/** One of the two classes, ready for use. */
export interface Opened<T> {
  /** The object itself. */
  endpoint: T;
  /** Frees its connections, without waiting long for a server that is down. */
  close(): Promise<void>;
}

/** The last arguments of either constructor. They are typed as Redis's, which are the defaults. */
export interface Backend {
  /** The `connection` option. */
  connection: BullMQ.ConnectionOptions;
  /** The backend's factory. */
  factory: undefined;
}

/** Each statement is short, and a worker listens on one more connection. */
const POOL_SIZE = 4;

/** The longest that BullMQ asks Redis to wait for a job. */
const LONGEST_BLOCK_MS = 10_000;

/** An `error` event with no listener ends the process. Calls fail by themselves. */
function ignore(): void {}

/** Connects what `make` builds, and on PostgreSQL migrates BullMQ's schema first. */
export async function open<T extends Endpoint>(
  { url, timeout }: Address,
  make: (bullmq: typeof BullMQ, backend: Backend) => T,
): Promise<Opened<T>> {
  const bullmq = await importPeer("bullmq", () => import("bullmq"));
  const { backend, prepare, end } = /^postgres/i.test(url)
    ? await onPostgres(bullmq, url, timeout)
    : await onRedis(url, timeout);
  let endpoint: T | undefined;
  const close = async (): Promise<void> => {
    await within(timeout, Promise.resolve(endpoint?.close(true))).catch(ignore);
    await within(timeout, end()).catch(ignore);
  };
  try {
    await within(timeout, prepare());
    endpoint = make(bullmq, backend);
    endpoint.on("error", ignore);
    await within(timeout, endpoint.waitUntilReady());
    return { endpoint, close };
  } catch (error) {
    await close();
    throw error;
  }
}

// An app installs only one of the two drivers, and a bundler fails on a missing
// module unless the import stands directly in a `try`.
async function loadPg() {
  try {
    return await import("pg");
  } catch (error) {
    throw error;
  }
}

async function loadIoredis() {
  try {
    return await import("ioredis");
  } catch (error) {
    throw error;
  }
}

interface Driver {
  backend: Backend;
  prepare(): Promise<unknown>;
  end(): Promise<void>;
}

async function onPostgres(
  bullmq: typeof BullMQ,
  connectionString: string,
  timeout: number,
): Promise<Driver> {
  const { default: pg } = await importPeer("pg", loadPg);
  const pool = new pg.Pool({
    connectionString,
    options: "-c search_path=bullmq",
    max: POOL_SIZE,
    keepAlive: true,
    keepAliveInitialDelayMillis: timeout,
    // The pool then drops a connection that a failover has left open and silent.
    query_timeout: timeout,
    connectionTimeoutMillis: timeout,
  });
  pool.on("error", ignore).on("connect", (own) => own.on("error", ignore));
  const backend = { connection: pool, factory: bullmq.createPostgresBackend };
  return {
    backend: backend as unknown as Backend,
    async prepare() {
      const client = await pool.connect();
      await bullmq.runMigrations(client).finally(() => client.release());
    },
    end: () => pool.end(),
  };
}

async function onRedis(url: string, timeout: number): Promise<Driver> {
  const { Redis } = await importPeer("ioredis", loadIoredis);
  const redis = new Redis(url, {
    lazyConnect: true,
    // BullMQ requires this of a worker's connection.
    maxRetriesPerRequest: null,
    // Drops a connection that a failover has left open and silent.
    socketTimeout: Math.min(LONGEST_BLOCK_MS + timeout, MAX_TIMER_DELAY),
  }).on("error", ignore);
  return {
    backend: { connection: redis, factory: undefined },
    prepare: () => redis.connect(),
    end: () => Promise.resolve(redis.disconnect()),
  };
}
