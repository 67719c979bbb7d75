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
const RESULTS = /(?<=<!-- results -->\n)[^]*(?=<!-- \/results -->)/;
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

/** When, on what and against what the figures were measured, as a Markdown list. */
export function conditions(): string {
  const memory = Math.round(os.totalmem() / 2 ** 30);
  return [
    `Date: ${new Date().toISOString().slice(0, 10)}`,
    `Processor: ${os.cpus()[0].model}, ${os.availableParallelism()} cores`,
    `System: ${os.type()} ${os.arch()}, ${memory} GB, Node ${process.versions.node}`,
    `Peers:${
      PEERS.map((p) => `\n  - \`${p}\` ${manifest.dependencies[p]}`).join("")
    }`,
  ].map((line) => `- ${line}`).join("\n");
}

/** Rewrites the page's results, and the chart beside it. */
export function writePage(results: readonly Result[]): void {
  const picture = "![Our lead over the best peer, row by row](performance.svg)";
  const section = `\n${picture}\n\n${table(results)}\n\n${conditions()}\n\n`;
  writeFileSync(
    PAGE,
    readFileSync(PAGE, "utf8").replace(RESULTS, () => section),
  );
  writeFileSync(new URL("performance.svg", PAGE), chart(results));
}
