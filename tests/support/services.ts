/**
 * Throwaway PostgreSQL, PgBouncer and Redis servers on free loopback ports.
 * It uses only Node's APIs, so that benchmarks on Node can share it.
 * @module
 */

import fs from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { type Service, startService } from "../../examples/deploy/throwaway.ts";

export {
  type Service,
  startPostgres,
} from "../../examples/deploy/throwaway.ts";

/** The URL of a server that `deno task test:services` has started. */
export function serviceUrl(name: "POSTGRES" | "PGBOUNCER" | "REDIS"): string {
  const url = process.env[`TEST_${name}_URL`];
  if (url) return url;
  throw new Error(`TEST_${name}_URL is not set. Run: deno task test:services`);
}

/** Starts PgBouncer in transaction mode, with fewer connections than clients. */
export function startPgBouncer(postgresUrl: string): Promise<Service> {
  const upstream = new URL(postgresUrl);
  return startService({
    program: "pgbouncer",
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    ready: "process up",
    crashSignal: "SIGKILL",
    prepare(folder, port) {
      const file = join(folder, "pgbouncer.ini");
      const lines = [
        "[databases]",
        `* = host=${upstream.hostname} port=${upstream.port} user=postgres`,
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        `listen_port = ${port}`,
        "unix_socket_dir =",
        "auth_type = any",
        "pool_mode = transaction",
        "default_pool_size = 4",
        "max_client_conn = 500",
        // Wipes session state after each transaction, so none can be relied on.
        "server_reset_query_always = 1",
      ];
      fs.writeFileSync(file, lines.join("\n") + "\n");
      fs.chmodSync(file, 0o644);
      return [file];
    },
  });
}

/** Starts Redis, set to lose nothing in a crash. */
export function startRedis(): Promise<Service> {
  return startService({
    program: "redis-server",
    url: (port) => `redis://127.0.0.1:${port}`,
    ready: "Ready to accept connections",
    crashSignal: "SIGKILL",
    prepare: (folder, port) => [
      ...["--bind", "127.0.0.1", "--port", String(port), "--dir", folder],
      ...["--save", "", "--appendonly", "yes", "--appendfsync", "always"],
    ],
  });
}
