/**
 * Measures the rows that are asked for, on Node. `run.ts` starts it.
 * @module
 */

import process from "node:process";
import { parseArgs } from "node:util";
import { AGENT_ROWS } from "./agent/rows.ts";
import { STORED_ROWS } from "./agent/stored_rows.ts";
import { CLIENT_ROWS } from "./client/rows.ts";
import { FOOTPRINT_ROWS } from "./footprint/rows.ts";
import type { Result, Row } from "./harness/row.ts";
import { conditions, writePage } from "./report/page.ts";
import { round, table } from "./report/table.ts";
import { WORKFLOW_ROWS } from "./workflow/rows.ts";

const ROWS = [
  ...CLIENT_ROWS,
  ...FOOTPRINT_ROWS,
  ...AGENT_ROWS,
  ...STORED_ROWS,
  ...WORKFLOW_ROWS,
];

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

/** A name picks its row, or all the rows under it. */
function select(names: string[]): Row[] {
  const picks = (name: string, row: Row) =>
    `${row.name}/`.startsWith(name.toLowerCase().replace(/\/?$/, "/"));
  const unknown = names.find((name) => !ROWS.some((row) => picks(name, row)));
  if (unknown !== undefined) {
    const known = ROWS.map((row) => `\n  ${row.name}`).join("");
    refuse(`There is no row "${unknown}". The rows are:${known}`);
  }
  return ROWS.filter((row) =>
    !names.length || names.some((n) => picks(n, row))
  );
}

/** Measures rows that share a rig. A failure loses only their figures. */
async function measure(rows: Row[], results: Result[]): Promise<void> {
  let started = performance.now();
  await using stack = new AsyncDisposableStack();
  const rig = await rows[0].setUp(stack);
  for (const row of rows) {
    const figures = await row.measure(rig);
    results.push({ ...row, figures });
    const seconds = Math.round((performance.now() - started) / 1_000);
    const said = Object.entries(figures).map(([k, v]) => `${k} ${round(v)}`);
    console.error(`${row.name} (${seconds} s): ${said.join("; ")}`);
    started = performance.now();
  }
}

const { values, positionals } = parseArgs({
  options: { write: { type: "boolean" } },
  allowPositionals: true,
});
if (values.write && positionals.length) {
  refuse("--write replaces the whole table, so it takes no row names.");
}
// Exiting, unlike dying of the signal, stops PostgreSQL.
process.on("SIGINT", () => process.exit(130));

const results: Result[] = [];
const groups = Map.groupBy(select(positionals), (row) => row.setUp);
for (const rows of groups.values()) {
  await measure(rows, results).catch((error) => {
    console.error(
      `Failed in ${rows.map((row) => row.name).join(", ")}:`,
      error,
    );
    process.exitCode = 1;
  });
}
console.log(`\n${table(results)}\n\n${conditions()}`);
if (values.write && !process.exitCode) writePage(results);
