/**
 * Starts PostgreSQL, two replicas and a worker on this machine, until Ctrl-C.
 * The database is a throwaway one, unless DATABASE_URL names yours.
 *
 *     deno run -A examples/deploy/up.ts [port] [port]
 * @module
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { startPostgres } from "./throwaway.ts";

const [first = "3001", second = "3002"] = process.argv.slice(2);
const stopped = new Promise((resolve) => {
  process.on("SIGINT", resolve).on("SIGTERM", resolve);
});

const postgres = process.env.DATABASE_URL
  ? undefined
  : await startPostgres({}, { detached: true });
const env = {
  DATABASE_URL: postgres?.url,
  API_TOKEN: crypto.randomUUID(),
  ...process.env,
};
console.log(`export API_TOKEN=${env.API_TOKEN}`);

function start(name: string, file: string, PORT?: string) {
  const program = fileURLToPath(new URL(file, import.meta.url));
  const child = spawn(process.execPath, ["run", "-A", program], {
    env: { ...env, PORT },
    stdio: ["ignore", "pipe", "inherit"],
  });
  createInterface({ input: child.stdout })
    .on("line", (line) => console.log(`${name} | ${line}`));
  return { child, exited: once(child, "close") };
}

const all = [
  start("replica 1", "server.ts", first),
  start("replica 2", "server.ts", second),
  start("worker", "worker.ts"),
];

// One that cannot start, as on a port in use, takes the others down with it.
await Promise.race([stopped, ...all.map(({ exited }) => exited)]);
for (const { child } of all) {
  // Deno's `child.kill()` would report the signal in place of the exit code.
  if (child.exitCode === null && !child.signalCode) process.kill(child.pid!);
}
const exits = await Promise.all(all.map(({ exited }) => exited));
await postgres?.stop();
process.exitCode = exits.every(([code]) => code === 0) ? 0 : 1;
