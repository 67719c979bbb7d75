import assert from "node:assert/strict";
import process from "node:process";
import { connectMcp } from "@cognikit/core/mcp";
import { lastResult } from "../agents/support.ts";
import { agentWith, startServer } from "./support.ts";

const free = { requiresApproval: false };

for (const transport of ["stdio", "http"]) {
  for (const era of ["legacy", "modern"]) {
    Deno.test(`a ${era} server's tool runs over ${transport}, once it is approved`, async () => {
      await using server = await startServer(transport, era);
      const { ask, cogitator, agent, model } = agentWith(
        await server.connect(),
      );
      const paused = await ask("shop_add", { a: 2, b: 3 });
      assert.equal(paused.pendingApprovals[0].toolName, "shop_add");
      assert.deepEqual(server.seen(), []);

      const { output } = await cogitator.resume(agent, paused.threadId, {
        pauseId: paused.pauseId,
        defaultDecision: { approved: true },
      });
      assert.equal(output, "Done");
      assert.equal(lastResult(model), '{"sum":5}');
      assert.deepEqual(server.seen(), ["add"]);
    });
  }
}

Deno.test("every page of tools is listed, under names that providers take", async () => {
  await using server = await startServer("stdio");
  const mcp = await server.connect({ name: "1st shop", ...free });
  const names = mcp.tools.map(({ name }) => name);
  assert.equal(new Set(names).size, 15);
  for (const name of names) assert.match(name, /^_1st_shop_[\w-]{1,54}$/);
  const { use } = agentWith(mcp);
  const answers = [];
  for (const name of names.slice(10, 13)) answers.push(await use(name));
  assert.deepEqual(answers, ["dot", "slash", "long"]);

  const one = await server.connect({
    name: "1st shop",
    include: ["files/read"],
  });
  assert.deepEqual(one.tools.map(({ name }) => name), [names[11]]);
});

Deno.test("only the app's own word lifts an approval", async () => {
  await using server = await startServer("http");
  const approver = () => true;
  for (
    const [options, peek, env] of [
      [{}, true, true],
      [{ requiresApproval: undefined }, true, true],
      [{ trustHints: true }, false, true],
      [{ trustHints: true, requiresApproval: true }, true, true],
      [{ tools: { env: free } }, true, false],
      [{ ...free, tools: { env: { approver } } }, false, true],
    ]
  ) {
    const { use } = agentWith(await server.connect({ prefix: "", ...options }));
    assert.deepEqual(
      [await use("peek") === "paused", await use("env") === "paused"],
      [peek, env],
      JSON.stringify(options),
    );
  }
});

Deno.test("the model reads results, pictures and errors, but nothing internal", async () => {
  await using server = await startServer("stdio");
  const { use, model, logged } = agentWith(await server.connect(free), {
    format: "anthropic",
  });
  assert.match(await use("shop_add", { a: "2" }), /^Invalid arguments: .*"b"/);
  assert.deepEqual(server.seen(), []);
  assert.equal(await use("shop_pattern", { a: "x" }), "ok");
  assert.equal(await use("shop_dangling", { a: 1 }), "ok");
  assert.equal(await use("shop_refuse"), "No such order");
  assert.match(await use("shop_misfit"), /result could not be used/);
  assert.equal(await use("shop_crash"), "Tool failed");
  assert.match(logged.at(-1).error.message, /hunter2/);

  await use("shop_photo");
  const [text, image, sound] =
    model.requests.at(-1).body.messages.at(-1).content[0].content;
  assert.equal(text.text, 'A cat\nOn a mat\n{"cats":1}');
  assert.equal(image.source.data, "UElD");
  assert.match(sound.text, /not available/);
});

Deno.test("a child gets the variables that it is given, and none of our secrets", async () => {
  process.env.MCP_TEST_SECRET = "ours";
  await using server = await startServer("stdio");
  const env = { GIVEN: "yes", UNSET: undefined };
  const { use } = agentWith(await server.connect({ env, ...free }));
  const seen = JSON.parse(await use("shop_env"));
  delete process.env.MCP_TEST_SECRET;
  assert.deepEqual(
    [seen.GIVEN, seen.UNSET, seen.MCP_TEST_SECRET, seen.PATH],
    ["yes", undefined, undefined, process.env.PATH],
  );
});

for (
  const [options, message] of [
    [{ name: undefined, command: "x" }, /needs a name/],
    [{}, /needs a command or a url/],
    [{ command: "x", url: "http://127.0.0.1" }, /no option "command"/],
    [{ command: "x", args: "-y" }, /args to be a list/],
    [{ url: "127.0.0.1/mcp" }, /starts with http/],
    [{ url: "http://me:key@127.0.0.1" }, /Put them in headers/],
    [{ command: "x", requireApproval: true }, /no option "requireApproval"/],
    [{ command: "x", tools: { a: { timeOut: 1 } } }, /tools.a has no option/],
    [{ command: "x", tools: ["a"] }, /use include/],
    [{ command: "x", trustHints: "false" }, /true or false/],
    [{ command: "x", connectTimeout: 0 }, /connectTimeout/],
  ]
) {
  Deno.test(`connectMcp() refuses ${JSON.stringify(options)}`, async () => {
    await assert.rejects(connectMcp({ name: "shop", ...options }), {
      code: "CONFIGURATION_ERROR",
      message,
    });
  });
}
