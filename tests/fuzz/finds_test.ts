import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import process from "node:process";
import { promisify } from "node:util";
import { toCursor } from "../../core/runtime/paging.ts";
import { compileSchema } from "../../core/protocol/schema.ts";
import { runChat } from "../../mod.ts";
import { assertRefused } from "../server/harness.ts";
import { decodeBody, events } from "../support/decode_body.ts";
import { startServer } from "./server.ts";

Deno.test("millions of tiny lines meet the event limit within a small heap", async () => {
  const decoder = import.meta.resolve("../../core/providers/reply_decoder.ts");
  const { stdout } = await promisify(execFile)(process.execPath, [
    "eval",
    "--v8-flags=--max-old-space-size=48",
    `import { ReplyDecoder } from "${decoder}";
    for (const line of ["data:\\n", "{\\n"]) {
      const decoder = new ReplyDecoder(() => {}, { maxEventBytes: 3e6 });
      const read = new TextEncoder().encode(line.repeat(10_000));
      try { while (true) decoder.push(read); } catch (e) { console.log(e.code); }
    }`,
  ]);
  assert.equal(stdout, "LLM_RESPONSE_TOO_LARGE\n".repeat(2));
});

Deno.test("an event of thousands of lines keeps them all, in order", () => {
  const words = Array.from({ length: 3000 }, (_, n) => ({ text: `${n} ` }));
  const choices = [{ delta: { content: words }, finish_reason: "stop" }];
  const json = JSON.stringify({ choices }, null, 1);
  for (const body of [json, json.replace(/^/gm, "data:")]) {
    assert.equal(decodeBody(body).text, words.map((w) => w.text).join(""));
  }
});

Deno.test("JSON that would parse to many times its size is refused unparsed", () => {
  const dense = `{"a":[${"[],".repeat(1e6)}1]}`;
  const piece = (text) => ({
    choices: [{
      delta: { tool_calls: [{ function: { name: "f", arguments: text } }] },
    }],
  });
  const inPieces = [dense.slice(0, 6e5), dense.slice(6e5)].map(piece);
  for (const body of [dense, events(dense), events(...inPieces, "[DONE]")]) {
    assert.match(decodeBody(body).error.message, /1000000 brackets/);
  }
});

Deno.test("a cursor with a right check and a wrong position is refused", async () => {
  await using server = await startServer();
  for (
    const [path, listing] of [
      ["/threads/t", { kind: "thread", id: "t" }],
      ["/threads", ["threads", "ann"]],
      ["/approvals", "approvals"],
    ]
  ) {
    for (const position of [null, {}, -1, 0.5, [-1, 0], { id: 1 }]) {
      const cursor = await toCursor(listing, position);
      const answer = await server.get(`${path}?cursor=${cursor}`);
      assertRefused(answer, 400, "INVALID_INPUT", /^cursor/);
    }
  }
});

Deno.test("the document narrows AG-UI's context and a message's role, and asks for input", async () => {
  await using server = await startServer();
  const { schemas } = (await server.get("/openapi.json")).body.components;
  const { context } = schemas.AgUiRunRequest.properties;
  assert.deepEqual(Object.keys(context), ["anyOf"]);
  assert.deepEqual(context.anyOf[0].items.properties.description.enum, [
    "page",
  ]);
  const { role } = Object.values(schemas).find((s) => s.properties?.role)
    .properties;
  assert.deepEqual(role.enum, ["user", "assistant"]);
  assert.deepEqual(schemas.RunAgentRequest.anyOf[0].required, ["input"]);
});

Deno.test("a provider's error with a word of millions of letters is still an error of ours", async () => {
  const word = "a".repeat(7e6);
  const body = events({ error: { message: `sk-${word}`, code: word } });
  const { done } = runChat({
    api: "https://scripted.invalid",
    messages: [{ role: "user", content: "Hi" }],
    fetch: () => new Response(body),
    retry: { maxRetries: 0 },
  });
  await assert.rejects(done, {
    code: "LLM_UNAVAILABLE",
    message: "[redacted]",
  });
});

Deno.test("a body with a hundred thousand wrong fields is refused", async () => {
  await using server = await startServer();
  const wrong = Object.fromEntries(
    Array.from({ length: 100_000 }, (_, n) => [n.toString(36), 1]),
  );
  for (
    const [path, body] of [
      ["/agents/chat/resume", { threadId: "t", decisions: wrong }],
      ["/workflows/returns/run", { input: { notes: wrong } }],
    ]
  ) assertRefused(await server.post(path, body), 400, "INVALID_INPUT");
});

Deno.test("uniqueItems is checked up to 1,000 items, or the schema's own maxItems", () => {
  const problem = (list, more?) =>
    compileSchema({ uniqueItems: true, ...more }, "It").check(list).problem;
  const upTo = (length) => Array.from({ length }, (_, n) => n);
  assert.equal(problem(upTo(1000)), undefined);
  assert.match(problem([1, 2, 1]), /^Duplicate items at indexes 0 and 2/);
  assert.match(problem(upTo(500_000)), /too many items \(500000 > 1000\)/);
  assert.equal(problem(upTo(1500), { maxItems: 1500 }), undefined);
  assert.match(problem([...upTo(1200), 0], { maxItems: 1500 }), /Duplicate/);
});

Deno.test("a Gemini argument's path of megabytes breaks only its call", () => {
  const partialArgs = [{ jsonPath: `$.${"a".repeat(1e6)}`, numberValue: 1 }];
  const parts = [{ functionCall: { name: "f", partialArgs } }];
  const { calls, finish } = decodeBody(
    events({ candidates: [{ content: { parts }, finishReason: "STOP" }] }),
  );
  assert.deepEqual([calls, finish.invalidToolCalls.length], [[], 1]);
});

Deno.test("a Gemini call that is no object is not kept for the next request", () => {
  const parts = [{ text: "Hi" }, { functionCall: [{ name: "f" }] }];
  const { text, finish } = decodeBody(
    events({ candidates: [{ content: { parts }, finishReason: "STOP" }] }),
  );
  assert.deepEqual([text, finish.replay], ["Hi", undefined]);
});
