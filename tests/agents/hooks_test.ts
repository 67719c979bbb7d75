import assert from "node:assert/strict";
import { CogitatorError } from "@cognikit/core";
import { faults } from "@cognikit/core/testing";
import * as fc from "fast-check";
import { call, lastResult, setUp, simpleTool } from "./support.ts";

const redact = (text) => text.replace(/\d{4}-\d{4}/g, "[card]");
const refuse = (text) => {
  if (text.includes("secret")) {
    throw new CogitatorError({ code: "CONTENT_REFUSED", message: "No." });
  }
};
const everything = async ({ cogitator }) =>
  JSON.stringify(
    await cogitator.store.read({ kind: "thread", id: "t" }, {
      log: {},
      journal: true,
    }),
  );

Deno.test("the input hook rewrites a message before it is stored or sent", async () => {
  const app = setUp(["Ok"], { hooks: { input: redact } });
  await app.run("Mine is 1234-5678");
  assert.equal(app.model.requests[0].messages[0].content, "Mine is [card]");
  assert.doesNotMatch(await everything(app), /1234-5678/);
});

Deno.test("refused input stores nothing and leaves a pause as it was", async () => {
  const tools = [simpleTool("t", () => 1, { requiresApproval: true })];
  const { run, cogitator } = setUp([call("t")], {
    tools,
    hooks: { input: refuse },
  });
  await assert.rejects(run("secret"), { code: "CONTENT_REFUSED" });
  assert.deepEqual(
    await cogitator.store.list({ kind: "thread", limit: 1 }),
    [],
  );
  const { pauseId } = await run("Go");
  await assert.rejects(run("secret"), { code: "CONTENT_REFUSED" });
  assert.equal((await cogitator.threads.get("t")).pauseId, pauseId);
});

Deno.test("the toolResult hook rewrites a result before it is stored, sent or shown", async () => {
  const tools = [simpleTool("t", () => "1234-5678")];
  const app = setUp([call("t"), "Ok"], {
    tools,
    hooks: { toolResult: ({ result }) => redact(result) },
  });
  const shown = [];
  await app.run("Go", { onToolResult: ({ result }) => shown.push(result) });
  assert.deepEqual([shown, lastResult(app.model)], [["[card]"], "[card]"]);
  assert.doesNotMatch(await everything(app), /1234-5678/);
});

Deno.test("a toolResult hook that throws fails the run, and the model later learns that the tool ran", async () => {
  const tools = [simpleTool("t", () => "secret")];
  const app = setUp([call("t"), "Ok"], {
    tools,
    hooks: { toolResult: ({ result }) => refuse(result) },
  });
  await assert.rejects(app.run("Go"), { code: "CONTENT_REFUSED" });
  assert.doesNotMatch(await everything(app), /secret/);
  await app.run("Well?");
  assert.match(JSON.stringify(app.model.requests[1].messages), /The tool ran/);
});

Deno.test("the output hook gives the same text however the deltas fall", async () => {
  const piece = fc.constantFrom(
    "1234",
    "-",
    "5678",
    "12",
    "34-5",
    " ",
    "word",
    "😀",
  );
  await fc.assert(
    fc.asyncProperty(
      fc.array(piece, { minLength: 1, maxLength: 60 }),
      fc.constantFrom(undefined, 9, 20),
      async (deltas, outputWindow) => {
        const text = (async function* () {
          yield* deltas;
        })();
        const { run } = setUp([{ text }], {
          hooks: { output: redact, outputWindow },
        });
        const shown = [];
        const { output } = await run("Go", {
          onToken: (token) => shown.push(token),
        });
        assert.equal(shown.join(""), redact(deltas.join("")));
        assert.equal(output, shown.join(""));
        assert.ok(shown.every((token) => token.isWellFormed()));
      },
    ),
    { seed: 7, numRuns: 150 },
  );
});

Deno.test("with outputWindow, text is shown while the model is still speaking", async () => {
  const { promise: seen, resolve } = Promise.withResolvers();
  const text = (async function* () {
    yield "A first sentence that is long. ";
    await seen;
    yield "The end.";
  })();
  const { run } = setUp([{ text }], {
    hooks: { output: redact, outputWindow: 9 },
  });
  assert.equal(
    (await run("Go", { onToken: resolve })).output,
    "A first sentence that is long. The end.",
  );
});

for (const outputWindow of [undefined, 6]) {
  Deno.test(`refused output is neither shown nor stored (outputWindow ${outputWindow})`, async () => {
    const app = setUp([{
      text: ["Well, here is the se", "cr", "et, and more after it."],
    }], {
      hooks: { output: refuse, outputWindow },
    });
    let shown = "";
    await assert.rejects(
      app.run("Go", { onToken: (token) => shown += token }),
      { code: "CONTENT_REFUSED" },
    );
    assert.doesNotMatch(shown, /\bse/);
    assert.doesNotMatch(await everything(app), /the se/);
  });
}

Deno.test("the output hook covers reasoning, and text that a cut left unchecked is dropped", async () => {
  const app = setUp(
    [{ reasoning: "It is 1234-5678.", text: "No." }, {
      text: "1234-5678",
      fault: faults.cut(),
    }],
    {
      format: "anthropic",
      hooks: { output: redact },
      runtime: { llm: { retry: false } },
    },
  );
  let thought = "";
  await app.run("Card?", { onReasoning: (text) => thought += text });
  await assert.rejects(app.run("Card!"), { code: "LLM_STREAM_TRUNCATED" });
  assert.equal(thought, "It is [card].");
  assert.doesNotMatch(await everything(app), /1234-5678/);
});
