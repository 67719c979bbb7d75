import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Agent } from "../../mod.ts";
import {
  aborted,
  assertRefused,
  callOf,
  contract,
  eventually,
  gate,
  held,
  spyTool,
  textOf,
} from "./harness.ts";
import {
  CHAT,
  HI,
  onEveryStore,
  readAll,
  streamIdOf,
  watch,
} from "./resumable_support.ts";
import { APPROVE, shop } from "./shop.ts";

const ANN = { user: "ann" };

onEveryStore(
  "every kind of stream, taken up after any frame on another replica, is the original",
  async (replica) => {
    const { exposed, model, refunds } = shop();
    const [a, b] = [await replica(exposed), await replica(exposed)];
    async function check(path, body, last = "[DONE]") {
      const original = await readAll(a, path, { body });
      const id = streamIdOf(original);
      assert.equal(original.at(-1).type, last);
      assert.deepEqual(
        original.map((frame) => frame.id),
        original.map((_, at) => `${id}:${at + 1}`),
      );
      assert.deepEqual(await readAll(b, `/streams/${id}`), original);
      for (const [at, { id: after }] of original.entries()) {
        const rest = original.slice(at + 1);
        assert.deepEqual(await readAll(b, path, { body, after }), rest);
        assert.deepEqual(await readAll(a, `/streams/${id}`, { after }), rest);
      }
      return original.findLast(({ type }) => type === "finish");
    }
    await check("/agents/clerk/stream", HI);
    await check("/agents/clerk/resume/stream", { threadId: "t", ...APPROVE });
    for (
      const [path, body] of [
        ["/workflows/returns/stream", {}],
        ["/swarms/desk/stream", { input: "Hi" }],
      ]
    ) {
      const { runId } = await check(path, body);
      const { status } = await check(`/runs/${runId}/resume/stream`, APPROVE);
      assert.equal(status, "completed");
    }
    await check("/workflows/flaky/stream", {}, "error");
    assert.deepEqual([model.requests.length, refunds.length], [6, 3]);
  },
);

onEveryStore(
  "a live run, cut at every frame, is had once and in order",
  async (replica) => {
    const words = ["é\n\n", "data: x\r", "\u2028😀", "\0end"];
    const turns = words.map(gate);
    async function* text() {
      for (const [at, word] of words.entries()) {
        yield word;
        await turns[at].opened;
      }
    }
    const look = spyTool("look");
    const a = await replica({
      script: [callOf("look"), () => ({ text: text() })],
      agent: { tools: [look.tool] },
    });
    const b = await replica();
    const seen = [];
    let deltas = 0;
    while (seen.at(-1)?.type !== "[DONE]") {
      const after = seen.at(-1)?.id;
      const line = await watch(seen.length % 2 ? b : a, CHAT, {
        body: HI,
        after,
      });
      seen.push(await line.next());
      line.leave();
      if (seen.at(-1).type === "text-delta") turns[deltas++].open();
    }
    assert.equal(textOf(seen), words.join(""));
    assert.deepEqual(seen, await readAll(b, `/streams/${streamIdOf(seen)}`));
    assert.deepEqual(
      [a.model.requests.length, b.model.requests.length, look.calls.length],
      [2, 0, 1],
    );
  },
);

onEveryStore(
  "a reloaded page finds its thread's live run, and shows no message twice",
  async (replica) => {
    const { reply, release } = held("Half ", "done");
    const a = await replica({
      script: ["Earlier", { text: "Looking", ...callOf("look") }, reply],
      agent: { tools: [spyTool("look").tool] },
    });
    const b = await replica();
    await a.run({ ...HI, input: "First" }, ANN);
    const first = await watch(a, CHAT, { body: HI });
    await first.until("tool-result");
    await first.until("text-delta");
    first.leave();

    const { body: thread } = await b.get("/threads/t", ANN);
    assert.equal(thread.streamId, streamIdOf(first.frames));
    assert.deepEqual(
      thread.messages.filter((m) => !m.streamed).map((m) => m.content),
      ["First", "Earlier", "Hi"],
    );
    const page = await watch(b, `/streams/${thread.streamId}`);
    await page.until("tool-result");
    release();
    assert.equal(textOf(await page.until()), "LookingHalf done");

    const { body: after } = await b.get("/threads/t", ANN);
    assert.equal(after.streamId, undefined);
    assert.ok(after.messages.every((message) => !message.streamed));
    assert.equal(after.messages.at(-1).content, "Half done");
  },
);

contract(
  "a page that is reloaded during a resume can match the approved call to the thread's",
  async (start) => {
    const { reply, release } = held();
    const api = await start({
      resumableStreams: true,
      script: [{ text: "May I?", ...callOf("pay") }, reply],
      agent: { tools: [spyTool("pay", { requiresApproval: true }).tool] },
    });
    await api.run(HI, ANN);
    const body = { threadId: "t", ...APPROVE };
    const first = await watch(api, "/agents/chat/resume/stream", { body });
    await first.until("text-delta");
    first.leave();
    const { streamId, messages, pauseId } =
      (await api.get("/threads/t", ANN)).body;
    assert.equal(pauseId, undefined);
    assert.deepEqual(messages.filter((m) => !m.streamed).map((m) => m.role), [
      "user",
      "assistant",
      "tool",
    ]);
    release();
    const frames = await readAll(api, `/streams/${streamId}`);
    assert.equal(textOf(frames), "Half done");
    assert.deepEqual(
      frames.filter(({ type }) => type === "tool-call-start").map((f) =>
        f.part
      ),
      [messages[1].toolCalls[0].id],
    );
  },
);

contract("a swarm's thread names its live stream", async (start) => {
  const { reply, asked, release } = held();
  const agents = [new Agent({ name: "one", model: "openai/m" })];
  const api = await start({
    resumableStreams: true,
    script: [reply],
    swarms: { desk: { name: "desk", strategy: "round-robin", agents } },
  });
  const first = await watch(api, "/swarms/desk/stream", { body: HI });
  await asked;
  first.leave();
  const { streamId, messages } = (await api.get("/threads/t", ANN)).body;
  assert.deepEqual(messages.map(({ content }) => content), ["Hi"]);
  release();
  const frames = await readAll(api, `/streams/${streamId}`);
  assert.equal(frames.at(-2).status, "completed");
});

onEveryStore(
  "a cancel on another replica stops the model for good, and every reader is told",
  async (replica) => {
    const { reply, asked } = held();
    const [a, b] = [await replica({ script: [reply] }), await replica()];
    const key = randomUUID();
    const first = await watch(a, CHAT, { body: HI, key });
    const id = streamIdOf(await first.until("text-delta"));
    const second = await watch(b, `/streams/${id}`);
    const cancel = async () =>
      (await b.post(`/streams/${id}/cancel`, {}, ANN)).body;
    assert.deepEqual(await cancel(), { cancelled: true });
    await aborted((await asked).signal);
    assert.equal((await first.until()).at(-1).code, "RUN_ABORTED");
    assert.deepEqual(await second.until(), first.frames);
    assert.deepEqual(await cancel(), { cancelled: false });

    const again = { ...ANN, headers: { "idempotency-key": key } };
    assertRefused(await b.stream(HI, again), 409, "RUN_ABORTED");
    assert.deepEqual(await b.lines("t", ANN), ["user: Hi", "assistant: Half "]);
  },
);

contract("cancelling the thread stops a detached run's tool", async (start) => {
  const slow = spyTool("slow", { execute: (_, { signal }) => aborted(signal) });
  const api = await start({
    resumableStreams: true,
    script: [callOf("slow")],
    agent: { tools: [slow.tool] },
  });
  const first = await watch(api, CHAT, { body: HI });
  const id = streamIdOf(await first.until("tool-call-end"));
  first.leave();
  const { context } = await eventually(() => slow.calls[0]);
  await api.post("/threads/t/cancel", {}, ANN);
  assert.ok(context.signal.aborted);
  const frames = await readAll(api, `/streams/${id}`);
  assert.equal(frames.at(-1).code, "RUN_ABORTED");
});

onEveryStore(
  "a foreign, malformed or expired id is 404, and starts nothing",
  async (replica) => {
    const api = await replica();
    const hasty = await replica({ runtime: { retention: { streams: 1 } } });
    const id = streamIdOf(await readAll(api, CHAT, { body: HI }));
    const texts = new Set();
    function assertMissing(answer) {
      assertRefused(answer, 404, "STREAM_NOT_FOUND");
      texts.add(answer.text);
    }
    const as = (user, after) => ({ user, headers: { "last-event-id": after } });
    async function assertHidden(id, user) {
      assertMissing(await api.stream(HI, as(user, `${id}:1`)));
      const path = `/streams/${encodeURIComponent(id)}`;
      assertMissing(await api.get(path, { user }));
      assertMissing(await api.post(`${path}/cancel`, {}, { user }));
    }
    await assertHidden(id, "bob");
    await assertHidden(id, undefined);
    for (const odd of ["str_none", "a b", "%00", "x".repeat(300)]) {
      await assertHidden(odd, "ann");
    }
    for (const seq of ["", ":", ":-1", ":1.5", ":1:1", `:${"9".repeat(30)}`]) {
      assertMissing(await api.stream(HI, as("ann", id + seq)));
    }
    assertMissing(await api.resumeStream(HI, as("ann", `${id}:1`)));
    assertMissing(await api.get(`/streams/${id}`, as("ann", "str_other:1")));

    await readAll(api, `/streams/${id}`);
    await eventually(async () => {
      await hasty.cogitator.housekeep();
      return (await api.post(`/streams/${id}/cancel`, {}, ANN)).status === 404;
    });
    await assertHidden(id, "ann");
    assert.equal(texts.size, 1);
    assert.equal(api.model.requests.length, 1);
    assert.equal((await api.lines("t", ANN)).length, 2);
  },
);

contract("authorizeThread is asked again on coming back", async (start) => {
  let allowed = true;
  const api = await start({
    resumableStreams: true,
    authorizeThread: () => allowed,
  });
  const id = streamIdOf(await readAll(api, CHAT, { body: { input: "Hi" } }));
  allowed = false;
  assertRefused(await api.get(`/streams/${id}`, ANN), 403, "THREAD_FORBIDDEN");
});

onEveryStore(
  "a dead writer's log ends in STREAM_RESUME_GAP, and its key finishes the run",
  async (replica) => {
    const pay = spyTool("pay");
    const agent = { tools: [pay.tool] };
    const a = await replica({ agent, script: [callOf("pay"), held().reply] });
    const b = await replica({ agent, script: ["Paid"] });
    const key = randomUUID();
    const first = await watch(a, CHAT, { body: HI, key });
    const id = streamIdOf(await first.until("text-delta"));
    const second = await watch(b, `/streams/${id}`);
    await second.until("text-delta");
    await a.die();

    const gap = (await second.until()).pop();
    assert.deepEqual([gap.code, gap.id], ["STREAM_RESUME_GAP", undefined]);
    assert.deepEqual(second.frames, first.frames);
    assert.deepEqual(await readAll(b, CHAT, { body: HI, after: `${id}:99` }), [
      gap,
    ]);
    assert.equal((await b.get("/threads/t", ANN)).body.streamId, undefined);

    const rest = await readAll(b, CHAT, { body: HI, key });
    assert.notEqual(streamIdOf(rest), id);
    assert.deepEqual([textOf(rest), pay.calls.length], ["Paid", 1]);
  },
);

onEveryStore(
  "a request that is sent again with its key joins its first try's stream",
  async (replica) => {
    const { reply, release } = held();
    const [a, b] = [await replica({ script: [reply] }), await replica()];
    const request = { body: HI, key: randomUUID() };
    const first = await watch(a, CHAT, request);
    const second = await watch(b, CHAT, request);
    await second.until("text-delta");
    release();
    assert.deepEqual(await second.until(), await first.until());
    assert.deepEqual(await readAll(b, CHAT, request), first.frames);
    const again = { ...ANN, headers: { "idempotency-key": request.key } };
    const other = await b.stream({ input: "Other" }, again);
    assertRefused(other, 409, "IDEMPOTENCY_CONFLICT");
    assert.equal(b.model.requests.length, 0);
  },
);

contract(
  "by default frames have no id, a disconnect aborts, and no log is kept",
  async (start) => {
    const { reply, asked } = held();
    const api = await start({ script: [reply] });
    const line = await watch(api, CHAT, { body: HI });
    assert.ok((await line.until("text-delta")).every(({ id }) => !id));
    line.leave();
    await aborted((await asked).signal);
    const streams = { kind: "stream", limit: 1 };
    assert.deepEqual(await api.cogitator.memory.list(streams), []);
  },
);

contract(
  "a refusal before the first frame is an error answer, and leaves no log",
  async (start) => {
    const api = await start({ resumableStreams: true });
    await api.run(HI, { user: "bob" });
    assertRefused(await api.stream(HI, ANN), 403, "THREAD_ACCESS_DENIED");
    const streams = { kind: "stream", limit: 1 };
    assert.deepEqual(await api.cogitator.memory.list(streams), []);
  },
);
