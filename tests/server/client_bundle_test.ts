import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";

Deno.test("a browser bundle of createClient holds none of the server", async () => {
  const resolveDir = fileURLToPath(new URL("../..", import.meta.url));
  const { metafile } = await esbuild.build({
    stdin: {
      contents: 'export { createClient } from "./core/http/mod.ts";',
      resolveDir,
    },
    absWorkingDir: resolveDir,
    bundle: true,
    format: "esm",
    write: false,
    metafile: true,
  }).finally(() => esbuild.stop());
  const kept = Object.entries(Object.values(metafile.outputs)[0].inputs)
    .filter(([, { bytesInOutput }]) => bytesInOutput).map(([path]) => path);
  assert.ok(kept.includes("core/http/client.ts"));
  const allowed = /^core\/(http\/client|protocol|sse|providers|chat)|@noble/;
  assert.deepEqual(kept.filter((path) => !allowed.test(path)), []);
});
