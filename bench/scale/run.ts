/**
 * What `deno task bench:scale` runs: it hands over to Node, which runs the source.
 * @module
 */

import { spawnSync } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { findNode } from "../harness/node.ts";

const args = process.argv.slice(2);
const options = {
  cwd: join(import.meta.dirname!, "../.."),
  stdio: "inherit",
} as const;
const { status } = spawnSync(
  findNode(),
  ["bench/scale/main.ts", ...args],
  options,
);
if (args.includes("--write")) {
  spawnSync(
    process.execPath,
    ["fmt", "--quiet", "docs/performance.md"],
    options,
  );
}
process.exit(status ?? 1);
