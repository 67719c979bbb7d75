import assert from "node:assert/strict";
import { CogitatorError } from "@cognikit/core";
import { faults, scriptedModel } from "@cognikit/core/testing";
import * as fc from "fast-check";
import { serveModel } from "../../server/cli/serve_model.ts";
import { nodeTransport } from "../../server/transport/node_transport.ts";
import { call, FORMATS, lastResult, setUp, simpleTool } from "./support.ts";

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

Deno.test("text that a slow output hook lets through while a retry waits is not repeated", async () => {
  const { promise: failed, resolve } = Promise.withResolvers();
  const text = "A first sentence that is long. ";
  const retry = { initialDelay: 1, retryOn: () => (resolve(), true) };
  // The hook holds the reading up, and only a real socket's break is seen meanwhile.
  const model = scriptedModel([{ text, fault: faults.cut() }, text]);
  const { baseUrl, close } = await serveModel(model);
  const providers = { openai: { apiKey: "key", baseUrl } };
  const { run } = setUp([], {
    model: "openai/gpt-5.5",
    hooks: { output: (text) => failed.then(() => text), outputWindow: 9 },
    runtime: { llm: { providers, retry } },
  });
  let shown = "";
  const onToken = (token) => shown += token;
  const { code } = await run("Go", { onToken, transport: nodeTransport() })
    .catch((error) => error);
  await close();
  assert.ok(shown && text.startsWith(shown), shown);
  assert.equal(code, "LLM_STREAM_TRUNCATED");
  assert.equal(model.requests.length, 1);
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

Deno.test("the input hook also sees what was posted, or said to another agent, once each", async () => {
  const seen = [];
  const input = (text) => (seen.push(text), refuse(text), redact(text));
  const { run, model, cogitator, agent } = setUp(() => "Ok", {
    hooks: { input },
  });
  const post = (role, content) => cogitator.threads.add("t", { role, content });
  await cogitator.run(agent.clone({ name: "lax", hooks: {} }), {
    threadId: "t",
    input: "A 1111-1111",
  });
  await post("user", "B 2222-2222");
  await post("assistant", "C secret");
  const { id: fromMessageId } = await post("user", "D secret");
  await assert.rejects(run(undefined, { fromMessageId }), {
    code: "CONTENT_REFUSED",
  });
  await run("E");
  await run("F");
  assert.equal(model.requests.length, 3);
  const sent = JSON.stringify(model.requests.slice(1).map(({ body }) => body));
  assert.doesNotMatch(sent, /1111|2222|secret/);
  assert.match(sent, /A \[card\].*B \[card\].*withheld/);
  assert.equal(seen.map((text) => text[0]).join(""), "ABCDEDF");
});

Deno.test("after a handoff, the question passes the new agent's input hook", async () => {
  const next = setUp(["Ok"], { name: "next", hooks: { input: redact } });
  const { run } = setUp([call("transfer_to_next")], { handoffs: [next.agent] });
  await run("Mine is 1234-5678");
  assert.equal(next.model.requests[0].messages[0].content, "Mine is [card]");
});

Deno.test("the toolResult hook gets a long result whole, and what it gives is cut", async () => {
  const row = { pin: "1234-5678", notes: "x".repeat(200_000) };
  const app = setUp([call("t"), "Ok"], {
    tools: [simpleTool("t", () => row)],
    hooks: { toolResult: ({ result }) => void delete result.pin },
  });
  await app.run("Go");
  assert.match(lastResult(app.model), /^\{"notes":"x+\n\[Cut: 100000 of/);
  assert.doesNotMatch(await everything(app), /1234-5678/);
  assert.equal(row.pin, "1234-5678");
});

Deno.test("the output hook refuses nothing that is only a piece of a word", async () => {
  const output = (text) => refuse(/\bsecret\b/.test(text) ? "secret" : "");
  const words = "The undersecretary and the secretary keep secrets, topsecret.";
  for (let size = 1; size <= 12; size++) {
    const text = (async function* () {
      yield* words.match(new RegExp(`.{1,${size}}`, "g"));
    })();
    const { run } = setUp([{ text }], { hooks: { output, outputWindow: 6 } });
    assert.equal((await run("Go")).output, words);
  }
});

for (const hook of ["input", "output"]) {
  Deno.test(`an ${hook} hook that answers yes or no fails the run, by name`, async () => {
    for (const verdict of [true, false]) {
      const { run } = setUp(["Ok"], { hooks: { [hook]: () => verdict } });
      await assert.rejects(run("Go"), {
        code: "CONFIGURATION_ERROR",
        message: new RegExp(`hooks.${hook}`),
      });
    }
  });
}

for (const format of FORMATS) {
  Deno.test(`${format} takes a thread whose hooks left nothing of a message`, async () => {
    const hooks = { input: (text) => text.replace("Um", ""), output: () => "" };
    const { run, model, stored } = setUp(() => "Ok", { format, hooks });
    await assert.rejects(run("Um"), { code: "CONTENT_REFUSED" });
    assert.deepEqual(await stored(), []);
    await run("One");
    await run("Two");
    assert.deepEqual(model.refused, []);
  });
}
