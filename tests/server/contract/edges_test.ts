import assert from "node:assert/strict";
import { inspect } from "node:util";
import { faults } from "../../../core/testing/mod.ts";
import { CogitatorError } from "../../../mod.ts";
import {
  aborted,
  assertRefused,
  callOf,
  contract,
  gate,
  headerOf,
  held,
  spyTool,
} from "../harness.ts";

const HI = { input: "Hi", threadId: "t" };

contract(
  "usage has its three counts whatever the model reports, and cache writes if it reports them",
  async (start) => {
    const usage = { inputTokens: 9, outputTokens: 1, cacheWriteTokens: 4 };
    const api = await start({
      format: "anthropic",
      script: [{ text: "Hi", usage }, { text: "Hi", usage }],
    });
    const { body } = await api.run(HI);
    assert.deepEqual(body.usage, { ...usage, totalTokens: 10 });
    assert.deepEqual((await api.stream(HI)).events.at(-2).usage, body.usage);
    const silent = await start({ script: [{ text: "Hi", usage: null }] });
    assert.deepEqual(Object.keys((await silent.run(HI)).body.usage), [
      "inputTokens",
      "outputTokens",
      "totalTokens",
    ]);
  },
);

contract(
  "messages of one millisecond are each on one page, while more arrive",
  async (start) => {
    const api = await start();
    const add = (content) =>
      api.cogitator.threads.add("t", { role: "user", content });
    const { now } = Date, instant = now();
    Date.now = () => instant;
    try {
      for (const letter of "abcde") await add(letter);
    } finally {
      Date.now = now;
    }
    let read = "", cursor = "";
    do {
      const { body } = await api.get(`/threads/t?limit=2&cursor=${cursor}`);
      read = body.messages.map(({ content }) => content).join("") + read;
      cursor = body.nextCursor;
      await add("new");
    } while (cursor);
    assert.equal(read, "abcde");
  },
);

contract("a body's strategy overrides the runtime's", async (start) => {
  const slow = held();
  const api = await start({
    script: [slow.reply],
    runtime: { multitaskStrategy: "reject" },
  });
  const first = api.run(HI);
  await slow.asked;
  const second = await api.run({ ...HI, multitaskStrategy: "interrupt" });
  assert.deepEqual([(await first).status, second.status], [409, 200]);
});

contract(
  "a client that leaves among three calls leaves one honest result for each",
  async (start) => {
    const entered = gate();
    const tools = [
      spyTool("first"),
      spyTool("second", {
        async execute(_, { signal }) {
          entered.open();
          await aborted(signal);
          throw signal.reason;
        },
      }),
      spyTool("third"),
    ].map(({ tool }) => tool);
    const toolCalls = tools.map(({ name }) => ({ name }));
    const api = await start({ script: [{ toolCalls }], agent: { tools } });
    const stream = await api.open("/agents/chat/stream", HI);
    await entered.opened;
    stream.leave();
    assert.equal((await api.run(HI)).body.output, "Hello!");
    assert.match(
      (await api.lines("t")).slice(2, 5).join("\n"),
      /^tool: .*"ok".*\ntool: .*Outcome unknown.*\ntool: .*Not started/,
    );
  },
);

contract(
  "a posted message does not reach the model around the input hook",
  async (start) => {
    const input = (text) => {
      if (!text.includes("banned")) return;
      throw new CogitatorError({ code: "CONTENT_REFUSED", message: "No." });
    };
    const api = await start({ agent: { hooks: { input } } });
    const refused = await api.run({ ...HI, input: "banned" });
    assertRefused(refused, 400, "CONTENT_REFUSED");
    await api.post("/threads/t/messages", { role: "user", content: "banned" });
    assert.equal((await api.run(HI)).status, 200);
    assert.doesNotMatch(JSON.stringify(api.model.requests), /banned/);
  },
);

contract(
  "a user of two tenants cannot resume one's pause with the other's deps",
  async (start) => {
    const pay = spyTool("pay", { requiresApproval: true });
    const tenant = (request) => headerOf(request, "x-tenant");
    const api = await start({
      script: [callOf("pay")],
      agent: { tools: [pay.tool] },
      scope: tenant,
      deps: tenant,
    });
    const at = (name) => ({ user: "ann", headers: { "x-tenant": name } });
    const approval = { threadId: "t", defaultDecision: { approved: true } };
    await api.run(HI, at("north"));
    const crossed = await api.resume(approval, at("south"));
    assertRefused(crossed, 403, "THREAD_FORBIDDEN");
    await api.resume(approval, at("north"));
    assert.deepEqual(pay.calls.map(({ context }) => context.deps), ["north"]);
  },
);

contract(
  "authorizeThread also keeps an approver from a thread's calls",
  async (start) => {
    const pay = spyTool("pay", { approver: () => true });
    const api = await start({
      script: [callOf("pay")],
      agent: { tools: [pay.tool] },
      authorizeThread: (auth) => auth.userId !== "rival",
    });
    await api.run(HI, { user: "ann" });
    const listed = async (user) =>
      (await api.get("/approvals", { user })).body.approvals.length;
    assert.deepEqual([await listed("boss"), await listed("rival")], [1, 0]);
    const decisions = { call_pay: { approved: true } };
    assertRefused(
      await api.resume({ threadId: "t", decisions }, { user: "rival" }),
      403,
      "THREAD_FORBIDDEN",
    );
  },
);

contract("a key that the provider echoes reaches no log", async (start) => {
  const message = "Incorrect API key provided: SECRET-KEY";
  const api = await start({ script: [faults.status(401, { message })] });
  await api.run(HI);
  const [{ error }] = api.logged;
  assert.match(error.message, /Incorrect API key/);
  assert.doesNotMatch(inspect(api.logged, { depth: null }), /SECRET-KEY/);
});
