import assert from "node:assert/strict";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { serveModel } from "../../server/cli/serve_model.ts";
import { bundle, withPage } from "../support/browser.ts";
import { read, ROOT } from "../support/repository.ts";
import { withWorker } from "../support/workerd.ts";

const EXAMPLE = join(ROOT, "examples/browser_chat");
const KEY = "key-that-stays-in-the-worker";

/** Builds the example as its `wrangler.json` says, and serves it on workerd. */
async function withExample(model, use) {
  const config = JSON.parse(read("examples/browser_chat/wrangler.json"));
  const folder = fs.mkdtempSync(join(tmpdir(), "cognikit-chat-"));
  const directory = join(folder, "public");
  const provider = await serveModel(model);
  try {
    fs.cpSync(join(EXAMPLE, "public"), directory, { recursive: true });
    const page = await bundle(join(EXAMPLE, "page.ts"));
    fs.writeFileSync(join(directory, "page.js"), page);
    const scriptPath = join(folder, "worker.mjs");
    fs.writeFileSync(scriptPath, await bundle(join(EXAMPLE, config.main)));
    await withWorker({
      scriptPath,
      modulesRoot: folder,
      compatibilityDate: config.compatibility_date,
      compatibilityFlags: config.compatibility_flags,
      assets: { directory, routerConfig: { has_user_worker: true } },
      bindings: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: provider.baseUrl },
    }, (url) => withPage((page) => use(page, url)));
  } finally {
    await provider.close();
    fs.rmSync(folder, { recursive: true });
  }
}

Deno.test("the browser chat talks, stops and fails through a Worker that keeps the key", async () => {
  const model = scriptedModel([
    "Try <b>Lisbon</b>.",
    { text: "First, the", fault: faults.hang() },
    faults.status(401, { message: `Incorrect API key: ${KEY}` }),
    "By tram.",
  ]);
  await withExample(model, async (page, url) => {
    const say = async (text) => {
      await page.getByLabel("Message").fill(text);
      await page.getByRole("button", { name: "Send" }).click();
    };
    await page.goto(url);

    await say("Where to?");
    await page.locator(".assistant", { hasText: "<b>Lisbon</b>" }).waitFor();

    await say("What is there?");
    await page.locator("#draft", { hasText: "First, the" }).waitFor();
    await page.getByRole("button", { name: "Stop" }).click();

    await say("And then?");
    await page.locator("#problem:not(:empty)").waitFor();
    assert.ok(!(await page.content()).includes(KEY));

    await say("How do I get around?");
    await page.locator(".assistant", { hasText: "By tram." }).waitFor();
    assert.deepEqual(await page.locator("#log p").allTextContents(), [
      "Where to?",
      "Try <b>Lisbon</b>.",
      "What is there?",
      "First, the",
      "And then?",
      "How do I get around?",
      "By tram.",
    ]);
  });
  assert.equal(model.requests.length, 4);
  assert.equal(model.requests[0].headers.authorization, `Bearer ${KEY}`);
  assert.match(model.requests[0].system, /travel guide/);
});
