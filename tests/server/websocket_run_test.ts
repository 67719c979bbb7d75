import assert from "node:assert/strict";
import Koa from "koa";
import { inMemoryStore, tool } from "../../mod.ts";
import { faults } from "../../core/testing/mod.ts";
import { cogitatorApp } from "../../server/koa/mod.ts";
import { agentWith, endless, withSockets } from "./sockets.ts";

/** Runs `use` with one client connected to an agent that follows `script`. */
function test(name, script, { agent, context, ...setup }, use) {
  Deno.test(`over a socket, ${name}`, () => {
    const { agents, model } = agentWith(script, agent);
    return withSockets(
      { ...setup, context: { agents, ...context } },
      async (app) =>
        await use({ ...app, agents, model, client: await app.connect() }),
    );
  });
}

const toolThat = (execute, more?) =>
  tool({
    name: "act",
    description: "Acts.",
    parameters: { type: "object" },
    execute,
    ...more,
  });
const CALL = { toolCalls: [{ id: "c1", name: "act", arguments: { n: 1 } }] };
const callOnce = ({ messages }) =>
  messages.at(-1).role === "tool" ? "Done" : CALL;
const RUN = { type: "agent", name: "a", input: "Hi" };
const byHeader = ({ headers }) => ({ userId: headers.user });

test(
  "a run sends its reasoning, calls, results and tokens under its id",
  [{ reasoning: "Hm", ...CALL }, { text: ["Do", "ne"] }],
  { agent: { tools: [toolThat(() => 7)], reasoning: { summary: true } } },
  async ({ client }) => {
    client.send({ type: "run", id: 'r"1', payload: RUN });
    const frames = await client.rest();
    assert.ok(frames.every(({ type, id }) => type === "event" && id === 'r"1'));
    const { type, result } = frames.pop().payload;
    assert.deepEqual(frames.map(({ payload }) => payload), [
      { type: "reasoning", delta: "Hm" },
      { type: "tool-call", id: "c1", name: "act", arguments: { n: 1 } },
      { type: "tool-result", callId: "c1", name: "act", result: 7 },
      { type: "token", delta: "Do" },
      { type: "token", delta: "ne" },
    ]);
    assert.deepEqual([type, result.output], ["complete", "Done"]);
  },
);

test(
  "a result is the object that HTTP answers with",
  () => "Hello",
  {},
  async ({ client, runtime, agents, server, host }) => {
    const router = cogitatorApp({ cogitator: runtime, agents });
    server.on("request", new Koa().use(router.routes()).callback());
    const response = await fetch(`http://${host}/agents/a/run`, {
      method: "POST",
      headers: { "content-type": "application/json", connection: "close" },
      body: '{"input":"Hi"}',
    });
    const ids = { threadId: "", traceId: "" };
    assert.deepEqual(
      { ...await client.run(), ...ids },
      { ...await response.json(), ...ids },
    );
  },
);

test("a ping gets a pong with its id", [], {}, async ({ client }) => {
  client.send({ type: "stop" });
  client.send({ type: "ping", id: "p" });
  assert.deepEqual(await client.next(), { type: "pong", id: "p" });
  client.socket.send(new TextEncoder().encode('\uFEFF{"type":"ping"}'));
  assert.deepEqual(await client.next(), { type: "pong" });
});

test(
  "a bad message gets an error frame that names the fault, and the socket goes on",
  ["Hello"],
  {},
  async ({ client, model }) => {
    const run = (more) => ({
      type: "run",
      id: "1",
      payload: { ...RUN, ...more },
    });
    const deep = "[".repeat(100_000) + "]".repeat(100_000);
    for (
      const [frame, error, code = "INVALID_INPUT"] of [
        ["{", /JSON object/],
        ["null", /JSON object/],
        [`{"type":"run","payload":{"context":${deep}}}`, /64 levels/],
        [`{"type":"ping","id":${deep}}`, /^id must be a string/],
        [{ type: "walk", id: "1" }, /^type must be one of/],
        [{ type: "run", id: "1" }, /^payload must be an object/],
        [{ type: "resume", id: "1", payload: { name: "a" } }, /^threadId/],
        [run({ type: "robot" }), /^type must be one of/],
        [run({ name: undefined }), /^name is required/],
        [run({ input: " " }), /^input/],
        [run({ threadId: "" }), /^threadId/],
        [run({ multitaskStrategy: "x" }), /^multitaskStrategy/],
        [run({ context: { role: "admin" } }), /"role" is not accepted/],
        [run({ name: "constructor" }), /not found/, "NOT_FOUND"],
      ]
    ) {
      if (typeof frame === "string") client.socket.send(frame);
      else client.send(frame);
      const answer = await client.next();
      assert.match(answer.error, error);
      assert.deepEqual(
        [answer.type, answer.id, answer.code],
        ["error", frame.id, code],
      );
    }
    assert.equal(model.requests.length, 0);
    assert.equal((await client.run()).output, "Hello");
  },
);

test(
  "accepted context and content parts reach the model",
  ["Hello"],
  { context: { acceptContext: ["page"] } },
  async ({ client, model }) => {
    const image = { type: "image", data: "aGk=", mediaType: "image/png" };
    const input = [{ type: "text", text: "See" }, image];
    await client.run({ input, context: { page: "/pricing" } });
    const sent = JSON.stringify(model.requests[0].body);
    assert.match(sent, /\/pricing/);
    assert.match(sent, /image\/png;base64,aGk=/);
  },
);

test(
  "a second run is refused while one is going, and stop cancels the first",
  [endless({ signal: new AbortController().signal }), "Next"],
  { runtime: { memory: inMemoryStore() } },
  async ({ client, model, runtime }) => {
    const payload = { ...RUN, threadId: "t" };
    client.send({ type: "run", id: "1", payload });
    await client.next();
    client.send({ type: "run", id: "2", payload });
    const { id, code, error } = await client.next();
    assert.deepEqual([id, code], ["2", "THREAD_BUSY"]);
    assert.match(error, /already in progress/);

    client.send({ type: "stop" });
    client.send({ type: "run", id: "3", payload });
    assert.deepEqual(await client.next(), {
      type: "event",
      id: "1",
      payload: { type: "cancelled" },
    });
    assert.equal((await client.rest()).at(-1).payload.result.output, "Next");
    assert.ok(model.requests[0].signal.aborted);
    const { messages } = await runtime.threads.get("t");
    assert.deepEqual(messages.map((m) => m.content), [
      "Hi",
      "Half",
      "Hi",
      "Next",
    ]);
  },
);

test(
  "stopped runs that have not ended cannot pile up",
  [],
  { context: { authorizeThread: () => new Promise(() => {}) } },
  async ({ client }) => {
    for (const id of "12345") {
      client.send({ type: "run", id, payload: { ...RUN, threadId: "t" } });
      client.send({ type: "stop" });
    }
    const { id, code } = await client.next();
    assert.deepEqual([id, code], ["5", "THREAD_BUSY"]);
  },
);

test(
  "busy and interrupted runs get error frames",
  (request) => request.messages.length > 1 ? "Mine" : endless(request),
  {},
  async ({ client, connect }) => {
    client.send({ type: "run", payload: { ...RUN, threadId: "t" } });
    await client.next();
    const other = await connect();
    const run = (multitaskStrategy) =>
      other.run({ threadId: "t", multitaskStrategy });
    assert.equal((await run("reject")).code, "THREAD_BUSY");
    assert.equal((await run("interrupt")).output, "Mine");
    assert.equal((await client.next()).code, "RUN_INTERRUPTED");
  },
);

test(
  "a paused run is resumed with decisions, by its owner and once",
  callOnce,
  {
    agent: { tools: [toolThat(() => 7, { requiresApproval: true })] },
    config: { auth: byHeader },
  },
  async ({ connect }) => {
    const ann = await connect({ headers: { user: "ann" } });
    const bob = await connect({ headers: { user: "bob" } });
    const { status, threadId, pauseId, pendingApprovals } = await ann.run();
    assert.deepEqual([status, pendingApprovals[0].toolCallId], [
      "paused",
      "c1",
    ]);
    const decisions = { c1: { approved: true } };
    const resume = (client) =>
      client.ask("resume", { name: "a", threadId, pauseId, decisions });
    assert.equal((await bob.run({ threadId })).code, "THREAD_ACCESS_DENIED");
    assert.equal((await resume(bob)).code, "THREAD_ACCESS_DENIED");
    assert.equal((await resume(ann)).output, "Done");
    assert.equal((await resume(ann)).code, "RUN_NOT_PAUSED");
  },
);

test(
  "a question is answered with responses",
  callOnce,
  {
    agent: {
      tools: [
        toolThat((_, { interrupt }) =>
          interrupt({ reason: "r", message: "?" })
        ),
      ],
    },
  },
  async ({ client, model }) => {
    const { threadId, interrupts: [{ id }] } = await client.run();
    await client.ask("resume", {
      name: "a",
      threadId,
      responses: { [id]: "42" },
    });
    assert.equal(model.requests[1].messages.at(-1).toolResults[0].result, "42");
  },
);

for (const whose of ["the route context's", "the router's"]) {
  const authorizeThread = (auth, id) => Promise.resolve(id === auth.userId);
  test(
    `${whose} authorizeThread checks runs and resumes`,
    ["Hello"],
    {
      config: { auth: () => ({ userId: "ann" }) },
      ...whose === "the router's"
        ? {
          before: ({ runtime }) =>
            cogitatorApp({ cogitator: runtime, authorizeThread }),
        }
        : { context: { authorizeThread } },
    },
    async ({ client }) => {
      const threadId = "bob";
      assert.equal((await client.run({ threadId })).code, "THREAD_FORBIDDEN");
      const resumed = await client.ask("resume", { name: "a", threadId });
      assert.equal(resumed.code, "THREAD_FORBIDDEN");
      assert.equal((await client.run({ threadId: "ann" })).output, "Hello");
    },
  );
}

Deno.test("over a socket, each run's deps and scope come from the upgrade request", async () => {
  const seen = [];
  const released = [];
  let built = 0;
  const note = toolThat((_, { userId, deps, scope }) =>
    seen.push({ userId, deps, scope })
  );
  const { agents } = agentWith(callOnce, { tools: [note] });
  await withSockets({
    context: { agents, deps: () => "for HTTP" },
    config: {
      auth: byHeader,
      deps: ({ headers }) => `${headers.tenant} ${++built}`,
      releaseDeps: (deps) => released.push(deps),
      scope: ({ headers }) => headers.tenant,
    },
  }, async ({ connect }) => {
    const client = await connect({ headers: { user: "ann", tenant: "acme" } });
    await client.run({ userId: "bob", deps: "mine", scope: "mine" });
    await client.run();
  });
  assert.deepEqual(seen, [
    { userId: "ann", deps: "acme 1", scope: "acme" },
    { userId: "ann", deps: "acme 2", scope: "acme" },
  ]);
  assert.deepEqual(released, ["acme 1", "acme 2"]);
});

test(
  "the route context's deps are ignored",
  callOnce,
  {
    agent: { tools: [toolThat((_, { deps }) => deps ?? "none")] },
    context: { deps: () => "for HTTP" },
  },
  async ({ client, model }) => {
    await client.run();
    assert.equal(
      model.requests[1].messages.at(-1).toolResults[0].result,
      "none",
    );
  },
);

Deno.test("no frame shows instructions, deps or the text of a hidden error", async () => {
  const fail = () => {
    throw new Error("MARKER");
  };
  const { agents } = agentWith(
    [CALL, "Done", faults.status(400, { message: "MARKER" })],
    { instructions: "MARKER", tools: [toolThat(fail)] },
  );
  let runs = 0;
  const config = { deps: () => ++runs < 3 ? "MARKER" : fail() };
  await withSockets({ context: { agents }, config }, async (app) => {
    const client = await app.connect();
    const frames = [];
    for (let i = 0; i < 3; i++) {
      client.send({ type: "run", payload: RUN });
      frames.push(...await client.rest());
    }
    assert.doesNotMatch(JSON.stringify(frames), /MARKER/);
    assert.equal(frames[1].payload.error, "Tool failed");
    assert.equal(frames.at(-2).code, "LLM_BAD_REQUEST");
    assert.deepEqual(frames.at(-1), {
      type: "error",
      error: "Internal server error",
      code: "INTERNAL_ERROR",
    });
    assert.equal(app.logged.filter((it) => /MARKER/.test(it.error)).length, 3);
  });
});

test(
  "an idempotencyKey gives a second connection the first one's result",
  ["Hello"],
  { config: { auth: () => ({ userId: "ann" }) } },
  async ({ client, connect }) => {
    const first = await client.run({ idempotencyKey: "k" });
    assert.equal(first.output, "Hello");
    assert.deepEqual(
      await (await connect()).run({ idempotencyKey: "k" }),
      first,
    );
  },
);
