/**
 * Runs Schemathesis against the OpenAPI document of a server with every feature on.
 *
 * Usage: `deno task test:schema [options of schemathesis run]`, with
 * `schemathesis` (from PyPI) on the `PATH`.
 * @module
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { startServer } from "./server.ts";

await using server = await startServer();
// It leaves a cache in its working folder.
const cwd = mkdtempSync(join(tmpdir(), "cognikit-schema-"));
const child = spawn("schemathesis", [
  `--config-file=${join(import.meta.dirname!, "schemathesis.toml")}`,
  "run",
  `${server.url}/openapi.json`,
  "--no-shrink",
  "--max-time=300",
  ...process.argv.slice(2),
], { cwd, stdio: "inherit" });
const [status] = await once(child, "exit").finally(() =>
  rmSync(cwd, { recursive: true })
);
const faults = server.faults();
for (const fault of new Set(faults)) console.error(fault);
process.exitCode = status === 0 && !faults.length ? 0 : 1;
