/**
 * Runs `deno doc --lint` on every entry point.
 * @module
 */

import { spawnSync } from "node:child_process";
import process from "node:process";
import { entries, ROOT } from "./manifests.mjs";

process.exitCode = spawnSync(
  process.execPath,
  ["doc", "--lint", ...entries.map(({ source }) => source)],
  { cwd: ROOT, stdio: "inherit" },
).status ?? 1;
