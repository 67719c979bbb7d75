/**
 * Runs `deno test` beside throwaway PostgreSQL, PgBouncer and Redis servers.
 * Arguments go to `deno test`; with no path among them, it runs tests/services.
 * @module
 */

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import {
  type Service,
  startPgBouncer,
  startPostgres,
  startRedis,
} from "../tests/support/services.ts";

const args = process.argv.slice(2);
if (!args.some((arg) => existsSync(arg))) args.unshift("tests/services");

// A signal ends the tests rather than this script, which has servers to stop.
const interrupted = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => interrupted.abort());
}

const services: Service[] = [];
async function urlOf(starting: Promise<Service>): Promise<string> {
  const service = await starting;
  services.push(service);
  return service.url;
}

try {
  const postgres = await urlOf(startPostgres({ max_connections: 200 }));
  const env = {
    ...process.env,
    TEST_POSTGRES_URL: postgres,
    TEST_PGBOUNCER_URL: await urlOf(startPgBouncer(postgres)),
    TEST_REDIS_URL: await urlOf(startRedis()),
  };
  const tests = spawn(process.execPath, ["test", "-A", "--no-check", ...args], {
    env,
    stdio: "inherit",
    signal: interrupted.signal,
  });
  // An abort is reported as an error, which would skip the wait for the tests to end.
  const code = await new Promise<number | null>((resolve) =>
    tests.on("error", console.error).on("close", resolve)
  );
  process.exitCode = code ?? 1;
} finally {
  await Promise.all(services.map((service) => service.stop()));
}
