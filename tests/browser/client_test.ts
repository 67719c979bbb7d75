import assert from "node:assert/strict";
import { join } from "node:path";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { bundle, withPage } from "../support/browser.ts";
import { ROOT } from "../support/repository.ts";
import { serveModel } from "../../server/cli/serve_model.ts";

const client = await bundle(join(ROOT, "mod.ts"), {
  format: "iife",
  globalName: "cognikit",
});

/** Runs `script` in a page that has the client, on the same origin as a model. */
async function inPage(turns, script) {
  const server = await serveModel(scriptedModel(turns));
  try {
    return await withPage(async (page) => {
      await page.route("**/app", (route) => route.fulfill({ body: "App" }));
      await page.goto(new URL("/app", server.baseUrl).href);
      await page.addScriptTag({ content: client });
      return page.evaluate(script, {
        api: "/v1/chat/completions",
        model: "m",
        messages: [{ role: "user", content: "Hi" }],
      });
    });
  } finally {
    await server.close();
  }
}

Deno.test("a page streams a reply from a relative URL", async () => {
  const text = await inPage(["Grüße aus 東京"], async (options) => {
    let text = "";
    for await (const chunk of cognikit.streamChat(options)) {
      if (chunk.type === "text-delta") text += chunk.textDelta;
    }
    return text;
  });
  assert.equal(text, "Grüße aus 東京");
});

Deno.test("a page that aborts a stalled reply keeps its text", async () => {
  const reply = await inPage(
    [{ text: "Hello", fault: faults.hang() }],
    (options) => {
      const call = cognikit.runChat({
        ...options,
        onChunk: () => call.abort(),
      });
      return call.done;
    },
  );
  assert.equal(reply.finishReason, "abort");
  assert.equal(reply.message.content, "Hello");
});
