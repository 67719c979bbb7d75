/**
 * Finds the Node that benchmarks run on.
 * @module
 */

import { spawnSync } from "node:child_process";
import { delimiter, join } from "node:path";
import process from "node:process";

/** The path of the first Node, among the candidates, that is new enough. */
export function findNode(): string {
  const { BENCH_NODE, PATH = "" } = process.env;
  const candidates = BENCH_NODE
    ? [BENCH_NODE]
    : PATH.split(delimiter).map((folder) => join(folder, "node"));
  const probe = "parseInt(process.versions.node) >= 24 ? process.execPath : ''";
  for (const candidate of candidates) {
    const { stdout } = spawnSync(candidate, ["-p", probe], {
      encoding: "utf8",
    });
    if (stdout?.trim()) return stdout.trim();
  }
  console.error(
    `The benchmark needs Node 24 or later, and ${
      BENCH_NODE ? `"${BENCH_NODE}" is not that` : "none is on PATH"
    }. Set BENCH_NODE to the path of its executable.`,
  );
  process.exit(2);
}
