/**
 * Puts results into the manual.
 * @module
 */

import { readFileSync, writeFileSync } from "node:fs";
import os from "node:os";
import process from "node:process";
import manifest from "../package.json" with { type: "json" };
import type { Result } from "../harness/row.ts";
import { chart } from "./chart.ts";
import { table } from "./table.ts";

const PAGE = new URL("../../docs/performance.md", import.meta.url);
const PEERS = [
  "openai",
  "@anthropic-ai/sdk",
  "@google/genai",
  "ai",
  "@openai/agents",
  "@mastra/core",
  "@langchain/langgraph",
  "eventsource-parser",
] as const;

/** When and on what figures were measured, then any `more`, as a Markdown list. */
export function machine(...more: string[]): string {
  const memory = Math.round(os.totalmem() / 2 ** 30);
  return [
    `Date: ${new Date().toISOString().slice(0, 10)}`,
    `Processor: ${os.cpus()[0].model}, ${os.availableParallelism()} cores`,
    `System: ${os.type()} ${os.arch()}, ${memory} GB, Node ${process.versions.node}`,
    ...more,
  ].map((line) => `- ${line}`).join("\n");
}

/** The same, with the peers' versions. */
export function conditions(): string {
  const peers = PEERS.map((p) => `\n  - \`${p}\` ${manifest.dependencies[p]}`);
  return machine(`Peers:${peers.join("")}`);
}

/** Replaces what the page has between `<!-- mark -->` and `<!-- /mark -->`. */
export function writeSection(mark: string, text: string): void {
  const section = new RegExp(
    `(?<=<!-- ${mark} -->\n)[^]*(?=<!-- /${mark} -->)`,
  );
  const page = readFileSync(PAGE, "utf8");
  if (!section.test(page)) throw new Error(`${PAGE} has no "${mark}" marks.`);
  writeFileSync(PAGE, page.replace(section, () => `\n${text}\n\n`));
}

/** Rewrites the page's results, and the chart beside it. */
export function writePage(results: readonly Result[]): void {
  const picture = "![Our lead over the best peer, row by row](performance.svg)";
  writeSection("results", `${picture}\n\n${table(results)}\n\n${conditions()}`);
  writeFileSync(new URL("performance.svg", PAGE), chart(results));
}
