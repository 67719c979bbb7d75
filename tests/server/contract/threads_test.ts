import assert from "node:assert/strict";
import { assertRefused, contract, held, typesOf } from "../harness.ts";

const say = (api, content, { role = "user", id = "t", ...options } = {}) =>
  api.post(`/threads/${id}/messages`, { role, content }, options);

contract(
  "a thread can be read, added to and deleted before any run",
  async (start) => {
    const api = await start();
    assert.deepEqual(await api.lines("t"), []);
    const metadata = { source: "import" };
    const posted = await api.post("/threads/t/messages", {
      role: "user",
      content: "Hi there",
      metadata,
    });
    assert.deepEqual([posted.status, posted.body], [201, { success: true }]);
    await say(api, "Hello", { role: "assistant" });
    assert.deepEqual(await api.lines("t"), [
      "user: Hi there",
      "assistant: Hello",
    ]);

    const { id, createdAt, messages: [first] } =
      (await api.get("/threads/t")).body;
    assert.deepEqual([id, first.metadata, typeof first.id], [
      "t",
      metadata,
      "string",
    ]);
    assert.ok(first.tokenCount > 0 && first.createdAt > 0 && createdAt > 0);
    for (const path of ["/threads/t", "/threads/unknown"]) {
      const { status, text } = await api.request("DELETE", path);
      assert.deepEqual([status, text], [204, ""]);
    }
    assert.deepEqual(await api.lines("t"), []);
  },
);

contract(
  "with no memory, thread routes name the fix and runs still converse",
  async (start) => {
    const api = await start({ runtime: { memory: undefined } });
    for (
      const answer of [
        await api.get("/threads/t"),
        await api.get("/threads", { user: "ann" }),
        await say(api, ""),
        await api.request("DELETE", "/threads/t"),
      ]
    ) assertRefused(answer, 503, "UNAVAILABLE", /memory/);
    await api.run({ input: "Hi", threadId: "t" });
    await api.run({ input: "More", threadId: "t" });
    assert.equal(api.model.requests[1].messages.length, 3);
  },
);

contract(
  "pages go from the newest back, with each message once",
  async (start) => {
    const api = await start();
    for (let n = 0; n < 6; n++) {
      await api.cogitator.threads.add("t", { role: "user", content: `${n}` });
    }
    const page = async (query) => {
      const { messages, nextCursor } =
        (await api.get(`/threads/t?${query}`)).body;
      return [messages.map(({ content }) => content).join(""), nextCursor];
    };
    const [newest, cursor] = await page("limit=2");
    const [middle, last] = await page(`limit=2&cursor=${cursor}`);
    assert.deepEqual([newest, middle], ["45", "23"]);
    assert.deepEqual(await page(`limit=2&cursor=${last}`), ["01", undefined]);
    assert.deepEqual(await page(`cursor=${cursor}`), ["0123", undefined]);
    assert.deepEqual(await page("limit=&cursor="), ["012345", undefined]);
    assert.deepEqual(await page("limit=1&limit=1000"), ["012345", undefined]);
    for (const limit of ["0", "1001", "-1", "1.5", "ten", "1e2"]) {
      assertRefused(
        await api.get(`/threads/t?limit=${limit}`),
        400,
        "INVALID_INPUT",
        /^limit /,
      );
    }
    for (const path of ["t?cursor=made-up", `other?cursor=${cursor}`]) {
      assertRefused(
        await api.get(`/threads/${path}`),
        400,
        "INVALID_INPUT",
        /cursor/,
      );
    }
    assertRefused(
      await api.get(`/threads/${"x".repeat(257)}`),
      400,
      "INVALID_INPUT",
      /256/,
    );
  },
);

contract(
  "a posted message needs text and a role that the server admits",
  async (start) => {
    const api = await start();
    for (const role of ["system", "tool", "User", 1]) {
      assertRefused(
        await say(api, "Hi", { role }),
        400,
        "INVALID_INPUT",
        /^role/,
      );
    }
    assertRefused(await say(api, " "), 400, "INVALID_INPUT", /^content/);

    const trusting = await start({ threadMessageRoles: ["system"] });
    assertRefused(await say(trusting, "Hi"), 400, "INVALID_INPUT", /^role/);
    await say(trusting, "Speak French", { role: "system" });
    await trusting.run({ input: "Hi", threadId: "t" });
    assert.match(trusting.model.requests[0].system, /Speak French/);
  },
);

contract(
  "a caller lists their own threads, a page at a time",
  async (start) => {
    const api = await start({
      authorizeThread: (auth) => auth.userId !== "ann" || !hidden,
    });
    let hidden = false;
    for (const id of ["a", "b", "c"]) await say(api, "Hi", { id, user: "ann" });
    await say(api, "Hi", { id: "d", user: "bob" });
    const list = async (query) =>
      (await api.get(`/threads?${query}`, { user: "ann" })).body;
    const first = await list("limit=2");
    const second = await list(`limit=2&cursor=${first.nextCursor}`);
    const ids = [...first.threads, ...second.threads].map(({ id }) => id);
    assert.deepEqual([ids.sort(), second.nextCursor], [
      ["a", "b", "c"],
      undefined,
    ]);
    hidden = true;
    assert.deepEqual(await list(""), { threads: [] });
    assertRefused(await api.get("/threads"), 401, "UNAUTHORIZED");
  },
);

contract(
  "cancel stops a run and its model, and keeps what was said",
  async (start) => {
    const slow = held();
    const api = await start({ script: [slow.reply] });
    const ann = { user: "ann" };
    const stream = await api.open("/agents/chat/stream", {
      input: "Hi",
      threadId: "t",
    }, ann);
    await stream.until("text-delta");
    assert.equal((await api.get("/threads/t", ann)).body.running, true);
    assertRefused(await say(api, "Hi", ann), 409, "THREAD_BUSY");
    const cancel = (options) =>
      api.post("/threads/t/cancel", undefined, options);
    assertRefused(await cancel({ user: "bob" }), 403, "THREAD_ACCESS_DENIED");
    assert.deepEqual((await cancel(ann)).body, { cancelled: true });
    assert.equal((await stream.until()).at(-1).code, "RUN_ABORTED");
    assert.deepEqual(await api.lines("t", ann), [
      "user: Hi",
      "assistant: Half ",
    ]);
    assert.deepEqual((await cancel(ann)).body, { cancelled: false });
  },
);

/** Starts a server whose thread `t` has a run going, which has said "Half ". */
async function busy(start, runtime) {
  const slow = held();
  const api = await start({ script: [slow.reply], runtime });
  const first = await api.open("/agents/chat/stream", {
    input: "First",
    threadId: "t",
  });
  await first.until("text-delta");
  return { api, first, release: slow.release };
}

const second = (multitaskStrategy) => ({
  input: "Second",
  threadId: "t",
  multitaskStrategy,
});

contract(
  "a second run waits for the first, by default and under enqueue",
  async (start) => {
    for (const strategy of [undefined, "enqueue"]) {
      const { api, release } = await busy(start, {
        limits: { maxQueuedRuns: 1 },
      });
      const waiting = await api.open("/agents/chat/stream", second(strategy));
      await waiting.until("start");
      assertRefused(await api.run(second(strategy)), 409, "THREAD_BUSY");
      release();
      await waiting.until("[DONE]");
      assert.deepEqual(await api.lines("t"), [
        "user: First",
        "assistant: Half done",
        "user: Second",
        "assistant: Hello!",
      ]);
    }
  },
);

contract(
  "reject answers 409, or an error after start, from the body or the runtime",
  async (start) => {
    for (const [own, asked] of [[undefined, "reject"], ["reject", undefined]]) {
      const { api } = await busy(start, { multitaskStrategy: own });
      assertRefused(await api.run(second(asked)), 409, "THREAD_BUSY");
      const { status, events } = await api.stream(second(asked));
      assert.deepEqual([status, typesOf(events), events[1].code], [200, [
        "start",
        "error",
      ], "THREAD_BUSY"]);
    }
  },
);

contract(
  "interrupt stops the first run, and rollback also hides it",
  async (start) => {
    for (
      const [strategy, kept] of [["interrupt", [
        "user: First",
        "assistant: Half ",
      ]], ["rollback", []]]
    ) {
      const { api, first } = await busy(start);
      assert.equal((await api.run(second(strategy))).status, 200);
      assert.equal((await first.until()).at(-1).code, "RUN_INTERRUPTED");
      assert.deepEqual(await api.lines("t"), [
        ...kept,
        "user: Second",
        "assistant: Hello!",
      ]);
    }
    const slow = held();
    const api = await start({ script: [slow.reply] });
    const first = api.run({ input: "First", threadId: "t" });
    await slow.asked;
    await api.run(second("interrupt"));
    assertRefused(await first, 409, "RUN_INTERRUPTED");
  },
);
