/**
 * What `deno task bench` and `bench:load` run: it installs the peers, puts our
 * built package beside them, and hands its arguments over to Node.
 * @module
 */

import { spawnSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";
import { findNode } from "./harness/node.ts";

const BENCH = import.meta.dirname!;
const ROOT = dirname(BENCH);

const node = findNode();
const PATH = dirname(node) + delimiter + process.env.PATH;

function run(cwd: string, command: string, ...args: string[]): void {
  const env = { ...process.env, PATH };
  const { status, error } = spawnSync(command, args, {
    cwd,
    env,
    stdio: "inherit",
  });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

run(
  BENCH,
  "npm",
  ...["install", "--ignore-scripts", "--no-audit", "--no-fund"],
  "--loglevel=error",
);
run(ROOT, node, "scripts/build.mjs");

// A copy, so that a build during the run changes nothing. Those of its
// dependencies that the peers lack are found in the root's node_modules.
const installed = join(BENCH, "node_modules/@cognikit/core");
rmSync(installed, { recursive: true, force: true });
for (const path of ["dist", "package.json"]) {
  cpSync(join(ROOT, path), join(installed, path), { recursive: true });
}

run(BENCH, node, ...process.argv.slice(2));
if (process.argv.includes("--write")) {
  const written = ["docs/performance.md", "docs/performance.svg"];
  run(ROOT, process.execPath, "fmt", "--quiet", ...written);
}
