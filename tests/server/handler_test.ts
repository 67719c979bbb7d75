import assert from "node:assert/strict";
import { createHandler } from "../../core/http/mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore } from "../../mod.ts";
import { aborted, held } from "./harness.ts";

function handlerOf(script, options) {
  const cogitator = new Cogitator({ memory: inMemoryStore() });
  const chat = new Agent({ name: "chat", model: scriptedModel(script) });
  return {
    cogitator,
    handler: createHandler({ cogitator, agents: { chat }, ...options }),
  };
}

const post = (path, signal) =>
  new Request(`http://localhost${path}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ input: "Hi", threadId: "t" }),
    signal,
  });

Deno.test("basePath works however its slashes are written, and only beneath it", async () => {
  for (const basePath of ["/api/v1.0", "/api/v1.0/", "api/v1.0"]) {
    const { handler } = handlerOf(() => "Hello!", {
      basePath,
      enableSwagger: true,
    });
    assert.equal(
      (await handler(post("/api/v1.0/agents/chat/run"))).status,
      200,
    );
    for (const outside of ["", "/api/v1x0", "/api/v1.00"]) {
      assert.equal(
        (await handler(post(`${outside}/agents/chat/run`))).status,
        404,
      );
    }
    const document = await handler(
      new Request("http://localhost/api/v1.0/openapi.json"),
    );
    assert.equal((await document.json()).servers[0].url, "/api/v1.0");
  }
});

Deno.test("waitUntil lasts until a run whose client left is stored, on either sign of leaving", async () => {
  for (const sign of ["cancel", "signal"]) {
    const slow = held();
    const kept = [];
    const waitUntil = (work) => kept.push(work);
    const { handler, cogitator } = handlerOf(
      slow.reply,
      sign === "signal" && { waitUntil },
    );
    const line = new AbortController();
    const request = post("/agents/chat/stream", line.signal);
    const { body } = await handler(request, { env: true }, { waitUntil });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    while (!(await reader.read()).value.includes("Half"));
    if (sign === "cancel") await reader.cancel();
    else line.abort();

    await Promise.all(kept);
    const { messages, running } = await cogitator.threads.get("t");
    assert.deepEqual([kept.length, messages[1].content, running], [
      1,
      "Half ",
      undefined,
    ]);
    await aborted((await slow.asked).signal);
    assert.equal(request.signal.aborted, sign === "signal");
  }
});

Deno.test("a request that is already aborted starts no run", async () => {
  const { handler, cogitator } = handlerOf(["Hello!"]);
  const response = await handler(
    post("/agents/chat/stream", AbortSignal.abort()),
  );
  assert.equal(response.ok, false);
  assert.deepEqual((await cogitator.threads.get("t")).messages, []);
});

Deno.test("a body that the app has taken is its fault, not the caller's", async () => {
  const request = post("/agents/chat/run");
  await request.text();
  const logged = [];
  const error = (_, fields) => logged.push(fields.error.message);
  const cogitator = new Cogitator({ logger: { warn: error, error } });
  const response = await handlerOf([], { cogitator }).handler(request);
  assert.equal(response.status, 500);
  assert.match(logged.join(), /Read a clone of the request/);
  assert.equal((await response.json()).error.code, "CONFIGURATION_ERROR");
});
