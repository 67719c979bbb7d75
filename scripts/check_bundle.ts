/**
 * Holds the size of a browser bundle that makes one `streamChat` call, and
 * prints what each folder adds to it.
 *
 * Usage: `deno run -A scripts/check_bundle.ts [project]`. With a project that
 * has the package installed, it measures that copy in place of the source.
 * @module
 */

import { resolve } from "node:path";
import process from "node:process";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import { ROOT } from "./manifests.mjs";

/** A ratchet on today's size. The target, which we miss, is in docs/performance.md. */
const MAX_GZIPPED_BYTES = 23_400;

/** All that the client may bring with it. */
const CLIENT = /^core\/(protocol|sse|providers|chat)$/;

const [project] = process.argv.slice(2);
const { outputFiles: [bundle], metafile } = await esbuild.build({
  stdin: {
    contents: `
      import { streamChat } from "${project ? "@cognikit/core" : "./mod.ts"}";
      const messages = [{ role: "user", content: "Hi" }];
      for await (const chunk of streamChat({ api: "/api/chat", messages })) {
        console.log(chunk);
      }`,
    resolveDir: resolve(project ?? ROOT),
  },
  absWorkingDir: resolve(project ?? ROOT),
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
  write: false,
});
await esbuild.stop();

function folderOf(path: string): string {
  const inner = path.replace(/.*(dist\/esm|node_modules)\//, "");
  return inner.match(/^(core|server|@[^/]+)\/[^/]+|^[^/]+/)![0];
}

const folders = new Map<string, number>();
const [{ inputs }] = Object.values(metafile.outputs);
for (const [path, { bytesInOutput }] of Object.entries(inputs)) {
  if (path === "<stdin>" || !bytesInOutput) continue;
  const folder = folderOf(path);
  folders.set(folder, (folders.get(folder) ?? 0) + bytesInOutput);
}

const row = (bytes: number, label: string) =>
  console.log(`${String(bytes).padStart(7)}  ${label}`);
for (const [folder, bytes] of [...folders].sort((a, b) => b[1] - a[1])) {
  row(bytes, folder);
}
const gzipped = gzipSync(bundle.contents, { level: 9 }).length;
row(bundle.contents.length, "bytes minified");
row(gzipped, `bytes gzipped, of ${MAX_GZIPPED_BYTES} allowed`);

const strays = [...folders.keys()]
  .filter((folder) => !CLIENT.test(folder) && folder !== "@noble/hashes");
if (strays.length) console.error(`Not the client's: ${strays.join(", ")}`);
if (strays.length || gzipped > MAX_GZIPPED_BYTES) process.exitCode = 1;
