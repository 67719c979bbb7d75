/**
 * What a library costs before its first call: bytes in a page, and import time.
 * @module
 */

import { execFileSync } from "node:child_process";
import process from "node:process";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { CHILD_ENV } from "../harness/child.ts";
import { interleave } from "../harness/rounds.ts";
import { OURS, type Row } from "../harness/row.ts";

/** What one streaming call imports. Each peer gets one provider; we have all five formats. */
const LIBRARIES = Object.entries({
  [OURS]: { streamChat: "@cognikit/core" },
  openai: { OpenAI: "openai" },
  "@anthropic-ai/sdk": { Anthropic: "@anthropic-ai/sdk" },
  "@google/genai": { GoogleGenAI: "@google/genai" },
  "AI SDK": { streamText: "ai", createOpenAI: "@ai-sdk/openai" },
}).map(([name, imports]) => ({ name, imports: Object.entries(imports) }));

type Library = typeof LIBRARIES[number];

async function bundleSize({ imports }: Library): Promise<number> {
  const contents = imports
    .map(([name, from]) => `export { ${name} } from "${from}";`).join("");
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    minify: true,
    format: "esm",
    platform: "browser",
    external: ["node:*"],
    write: false,
  });
  return gzipSync(outputFiles[0].contents, { level: 9 }).length / 1_000;
}

function importTime({ imports }: Library): Promise<number> {
  const script = `
    const before = process.cpuUsage();
    for (const [name, from] of ${JSON.stringify(imports)}) {
      if (typeof (await import(from))[name] !== "function") process.exit(1);
    }
    const { user, system } = process.cpuUsage(before);
    console.log((user + system) / 1000);`;
  const printed = execFileSync(
    process.execPath,
    ["--input-type=module", "--eval", script],
    { cwd: import.meta.dirname, env: CHILD_ENV, encoding: "utf8" },
  );
  return Promise.resolve(Number(printed));
}

const setUp = () => Promise.resolve();

/** The rows. */
export const FOOTPRINT_ROWS: Row[] = [{
  name: "bundle",
  title: "Browser bundle for one streaming call",
  unit: "kB gzip",
  target: { atMost: 12 },
  setUp,
  measure: () => interleave(LIBRARIES, bundleSize, { rounds: 1 }),
}, {
  name: "import",
  title: "Cold import",
  unit: "ms",
  target: { times: 4 },
  setUp,
  measure: () => interleave(LIBRARIES, importTime),
}];
