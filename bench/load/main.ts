/**
 * Puts a server under load, on loopback, and fails if a run is lost or
 * anything leaks. `run.ts` starts it.
 * @module
 */

import process from "node:process";
import { parseArgs } from "node:util";
import { machine, writeSection } from "../report/page.ts";
import { markdown } from "../report/table.ts";
import { fullStore } from "./bound.ts";
import { mixedRuns } from "./mix.ts";
import { count, type Finding } from "./rig.ts";
import { openStreams } from "./streams.ts";

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const { values, positionals } = parseArgs({
  options: {
    write: { type: "boolean" },
    streams: { type: "string" },
    runs: { type: "string" },
  },
  allowPositionals: true,
});

function size(name: "streams" | "runs", most: number): number {
  const given = Number(values[name] ?? most);
  if (Number.isInteger(given) && given >= 10 && given <= most) return given;
  refuse(`--${name} must be a whole number from 10 to ${most}.`);
}

const streams = size("streams", 5_000);
const runs = size("runs", 100_000);
const PARTS: Record<string, [title: string, () => Promise<Finding[]>]> = {
  streams: [`${count(streams)} open streams`, () => openStreams(streams)],
  runs: [`${count(runs)} mixed runs`, () => mixedRuns(runs)],
  store: ["No store, and full", fullStore],
};

const known = Object.keys(PARTS);
const names = positionals.length
  ? positionals.map((name) => name.toLowerCase())
  : known;
if (!names.every((name) => known.includes(name))) {
  refuse(`The parts are: ${known.join(", ")}.`);
}
if (values.write && (positionals.length || values.streams || values.runs)) {
  refuse("--write replaces the whole table, so it takes no part or size.");
}

const rows: string[][] = [];
for (const name of names) {
  const [title, measure] = PARTS[name];
  const started = performance.now();
  const findings = await measure().catch((error): Finding[] => {
    console.error(error);
    return [{ what: "Ran to its end", figure: "no", must: ["yes", false] }];
  });
  const seconds = Math.round((performance.now() - started) / 1_000);
  console.error(`${name} took ${seconds} s`);
  for (const [i, { what, figure, must }] of findings.entries()) {
    const [rule, holds] = must ?? ["", true];
    if (!holds) process.exitCode = 1;
    const met = !must ? "" : holds ? "yes" : "**no**";
    rows.push([i ? "" : title, what, figure, rule, met]);
  }
}

const head = ["Load", "Measure", "Figure", "Must be", "Met"];
const report = `${markdown(head, rows)}\n\n${machine()}`;
console.log(`\n${report}`);
if (values.write && !process.exitCode) writeSection("load", report);
