// React Native's bundler shakes nothing, so every module of the root entry loads there.
import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import * as esbuild from "esbuild";

const { outputFiles: [bundle] } = await esbuild.build({
  entryPoints: [fileURLToPath(new URL("../mod.ts", import.meta.url))],
  bundle: true,
  platform: "neutral",
  conditions: ["react-native"],
  mainFields: ["react-native", "browser", "main"],
  format: "iife",
  globalName: "cognikit",
  treeShaking: false,
  ignoreAnnotations: true,
  write: false,
}).finally(esbuild.stop);

const globals = {
  AbortController,
  TextDecoder,
  TextEncoder,
  URL,
  URLSearchParams,
  clearTimeout,
  performance,
  setTimeout,
};
const getRandomValues = (bytes) => crypto.getRandomValues(bytes);
const parts = [{ functionCall: { name: "f" } }, {
  functionCall: { name: "f" },
}];

for (
  const [runtime, more] of [
    ["React Native", {}],
    ["a page served over plain HTTP", { crypto: { getRandomValues } }],
  ]
) {
  Deno.test(`the client makes call ids and idempotency keys on ${runtime}`, async () => {
    const { runChat } = runInNewContext(`${bundle.text};cognikit`, {
      ...globals,
      ...more,
    });
    let key;
    const { message } = await runChat({
      api: "https://example.com/agents/a/chat",
      messages: [{ role: "user", content: "Hi" }],
      fetch(_, { headers }) {
        key = headers["idempotency-key"];
        return {
          status: 200,
          headers: new Headers(),
          text: () => JSON.stringify({ candidates: [{ content: { parts } }] }),
        };
      },
    }).done;
    assert.match(key, /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
    assert.equal(new Set(message.toolCalls.map(({ id }) => id)).size, 2);
  });
}
