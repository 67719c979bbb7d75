/**
 * Runs `deno doc --lint` on every entry point.
 * @module
 */

import { spawnSync } from "node:child_process";
import process from "node:process";
import { entries, ROOT } from "./manifests.mjs";

const { status, stderr } = spawnSync(
  process.execPath,
  ["doc", "--lint", ...entries.map(({ source }) => source)],
  { cwd: ROOT, encoding: "utf8", env: { ...process.env, NO_COLOR: "1" } },
);

// Deno takes the types of Koa and ws for private ones. Nothing under server/
// goes to JSR, so that one rule is waived there.
const WAIVED = /^error\[private-type-ref\].*\n *--> \S*[\\/]server[\\/]/;

const found = stderr.split(/^(?=error)/m).filter((it) => /^error\[/.test(it));
const faults = found.filter((text) => !WAIVED.test(text));
if (status !== 0 && !found.length) faults.push(stderr);
for (const text of faults) console.error(text.trim());
console.log(`${entries.length} entry points, ${faults.length} faults.`);
if (faults.length) process.exitCode = 1;
