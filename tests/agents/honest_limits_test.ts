// Budgets and inner agents must not pass off a failure as success.
import assert from "node:assert/strict";
import { Agent, Cogitator } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";
import { call, setUp, simpleTool } from "./support.ts";

const tools = [simpleTool("noop", () => "ok")];

for (
  const [reply, error] of [
    [{ text: "Half", finishReason: "length" }, /token limit. It said: Half$/],
    [{ text: "", finishReason: "content-filter" }, /withheld its answer.$/],
    [call("noop"), /used up its iterations.$/],
  ]
) {
  Deno.test(`an agent as a tool gives an error that matches ${error}`, async () => {
    const model = scriptedModel(() => reply);
    const inner = new Agent({ name: "inner", model, tools, maxIterations: 2 });
    const { run } = setUp([call("inner", { input: "Go" }), "Done"], {
      tools: [inner.asTool()],
    });
    assert.match((await run("Go")).messages[1].toolResults[0].error, error);
  });
}

for (
  const [price, message] of [
    [{ input: 1 }, /\["a\/b"\].output must be a number/],
    [{ input: "1", output: 1 }, /input must be a number/],
    [{ input: 1, output: 1, cacheWrite: -1 }, /cacheWrite must be/],
    [{ prompt: 1, completion: 1 }, /no option "prompt"/],
    [3, /input must be a number/],
  ]
) {
  Deno.test(`the price ${JSON.stringify(price)} is refused`, () => {
    const llm = { prices: { "a/b": price } };
    assert.throws(() => new Cogitator({ llm }), { message });
  });
}

Deno.test("a model that reports no usage cannot run on past a budget", async () => {
  const script = [{ ...call("noop"), usage: null }, "Done"];
  const llm = { prices: { scripted: { input: 1, output: 1 } } };
  for (const limits of [{ maxCostPerRun: 1 }, { maxTokensPerRun: 1e6 }]) {
    const { run, model } = setUp(script, { tools, runtime: { llm, limits } });
    await assert.rejects(run("Go"), { message: /reports no token counts/ });
    assert.equal(model.requests.length, 1);
  }
  assert.equal((await setUp(script, { tools }).run("Go")).output, "Done");
});
