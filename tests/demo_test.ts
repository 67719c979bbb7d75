import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { scriptedModel } from "@cognikit/core/testing";
import { serveModel } from "../server/cli/serve_model.ts";
import { eventually, project } from "./cli/harness.ts";

async function demo(env) {
  const unset = [
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "COGNIKIT_MODEL",
  ];
  const { code, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["task", "demo"],
    env: { ...Object.fromEntries(unset.map((name) => [name, ""])), ...env },
  }).output();
  assert.equal(code, 0, new TextDecoder().decode(stderr));
  return new TextDecoder().decode(stdout);
}

Deno.test("the demo pauses, loses its server, and refunds once in the next", async () => {
  const output = await demo();
  assert.match(
    output,
    /Model: scripted.*calls find_order.*pauses.*SIGKILL.*gets \{"refunded":39\}.*on its way/s,
  );
  assert.equal(output.match(/"refunded"/g).length, 1);
  assert.equal(new Set(output.match(/process \d+/g)).size, 2);
});

Deno.test("the demo uses a provider whose key is in the environment, and says so", async () => {
  const model = scriptedModel(["No \x1b[2Jrefund."]);
  const { baseUrl, close } = await serveModel(model);
  try {
    const output = await demo({
      COGNIKIT_MODEL: "azure/gpt",
      AZURE_OPENAI_ENDPOINT: baseUrl,
      AZURE_OPENAI_API_KEY: "key-from-the-environment",
    });
    assert.match(
      output,
      /Model: azure\/gpt.*Agent: No refund\..*nothing waits/s,
    );
    assert.equal(
      model.requests[0].headers["api-key"],
      "key-from-the-environment",
    );
  } finally {
    await close();
  }
});

Deno.test("Ctrl-C ends the demo and its server, and leaves no folder", async () => {
  await using app = project();
  const model = scriptedModel(() => new Promise(() => {}));
  const { baseUrl, close } = await serveModel(model);
  try {
    const demo = app.start(["demo"], {
      TMPDIR: app.folder,
      COGNIKIT_MODEL: "azure/gpt",
      AZURE_OPENAI_ENDPOINT: baseUrl,
    });
    const folders = () =>
      readdirSync(app.folder).filter((name) => name.startsWith("cognikit"));
    await eventually(() => model.requests.length);
    assert.equal(folders().length, 1);
    const { code, stderr } = await demo.stop("SIGINT");
    assert.deepEqual([code, stderr, folders()], [130, "", []]);
    await eventually(() => model.requests[0].signal.aborted);
  } finally {
    await close();
  }
});
