/**
 * A store on Redis, for any number of processes.
 * @module
 */

import { failure } from "../../core/protocol/error.ts";
import { checkKeys } from "../../core/runs/check.ts";
import type { Store } from "../../core/store/store.ts";
import { CheckpointStore } from "../../core/workflows/checkpoints.ts";
import { checkTimeout, DEFAULT_TIMEOUT } from "./connecting.ts";
import { type RedisClient, RedisStore } from "./redis/store.ts";

export type { RedisClient } from "./redis/store.ts";

/** Options of {@link redisStore}. */
export interface RedisStoreOptions {
  /** An `ioredis` client. It stays yours to close. */
  client: RedisClient;
  /**
   * What every key starts with, after the client's own `keyPrefix`.
   * @default "cognikit:"
   */
  keyPrefix?: string;
  /**
   * How long a command may take, in milliseconds.
   * @default 10000
   */
  timeout?: number;
}

/**
 * Makes a store on an `ioredis` client. It is as durable as the server is set
 * to be: for a commit to outlast a crash, Redis needs `appendonly yes`,
 * `appendfsync always` and `maxmemory-policy noeviction`.
 */
export function redisStore(options: RedisStoreOptions): Store {
  const { client, keyPrefix = "cognikit:", timeout = DEFAULT_TIMEOUT } = {
    ...options,
  };
  if (typeof client?.call !== "function") {
    throw failure(
      "CONFIGURATION_ERROR",
      "redisStore needs an ioredis client: redisStore({ client: new Redis(url) }).",
    );
  }
  checkTimeout("redisStore", timeout);
  return new RedisStore(client, keyPrefix, timeout);
}

/** The workflow checkpoints of a {@link redisStore}. */
export class RedisCheckpointStore extends CheckpointStore {
  /** Takes the options of {@link redisStore}, and shares its data. */
  constructor(options: RedisStoreOptions) {
    const known = ["client", "keyPrefix", "timeout"];
    checkKeys({ ...options }, known, "RedisCheckpointStore");
    super(redisStore(options));
  }
}
