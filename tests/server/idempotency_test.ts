import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { faults, faultyStore } from "../../core/testing/mod.ts";
import { inMemoryStore } from "../../mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import {
  aborted,
  assertRefused,
  callOf,
  contract,
  gate,
  held,
  spyTool,
  textOf,
  typesOf,
  withServers,
} from "./harness.ts";
import { shop } from "./shop.ts";

const HI = { input: "Hi", threadId: "t" };
const keyed = (key = "k", user = "ann") => ({
  user,
  headers: { "idempotency-key": key },
});
const ANN = { user: "ann" };

/** A view of `store` with some of its methods replaced. */
const overlay = (store, methods) =>
  new Proxy(store, {
    get: (_, name) => methods[name] ?? store[name]?.bind?.(store),
  });

contract(
  "a repeated request gets the first one's answer, whole or as a stream",
  async (start) => {
    const api = await start({ script: ["One", "Two"], acceptContext: true });
    const first = await api.run(
      { input: "Hi", context: { a: 1, b: 2 } },
      keyed(),
    );
    const body = { context: { b: 2, a: 1 }, input: "Hi" };
    assert.equal((await api.run(body, keyed(' "k" '))).text, first.text);

    const { events } = await api.stream(body, keyed());
    assert.deepEqual(typesOf(events), [
      "start",
      "text-start",
      "text-delta",
      "text-end",
      "finish",
      "[DONE]",
    ]);
    assert.equal(textOf(events), "One");
    const { threadId } = first.body;
    assert.equal(events[0].threadId, threadId);
    assert.deepEqual(await api.lines(threadId, ANN), [
      "user: Hi",
      "assistant: One",
    ]);
    assert.equal(api.model.requests.length, 1);
  },
);

contract("a key with another body is a conflict", async (start) => {
  const api = await start();
  await api.run(HI, keyed());
  for (const send of [api.run, api.stream]) {
    const answer = await send({ ...HI, input: "Bye" }, keyed());
    assertRefused(answer, 409, "IDEMPOTENCY_CONFLICT", /another body/);
  }
  assert.equal(api.model.requests.length, 1);
});

contract(
  "without a key, or with another key or user, a request runs again",
  async (start) => {
    const api = await start();
    for (const options of [ANN, ANN, keyed(), keyed("K"), keyed("k", "bob")]) {
      assert.equal((await api.run({ input: "Hi" }, options)).status, 200);
    }
    assert.equal(api.model.requests.length, 5);
  },
);

contract(
  "an anonymous key must be a UUID, and any key at most 255 characters",
  async (start) => {
    const api = await start();
    assertRefused(
      await api.run(HI, keyed("k", "")),
      400,
      "INVALID_INPUT",
      /UUID/,
    );
    assertRefused(
      await api.run(HI, keyed("k".repeat(256))),
      400,
      "INVALID_INPUT",
      /255/,
    );
    const key = randomUUID();
    await api.run(HI, keyed(key, ""));
    await api.run(HI, keyed(key.toUpperCase(), ""));
    assert.equal(api.model.requests.length, 1);
  },
);

contract("duplicates that arrive together share one run", async (start) => {
  const { reply, asked, release } = held();
  const api = await start({ script: [reply] });
  const all = Promise.all(
    Array.from({ length: 8 }, () => api.run({ input: "Hi" }, keyed())),
  );
  await asked;
  release();
  const answers = new Set((await all).map(({ text }) => text));
  assert.equal(answers.size, 1);
  assert.match([...answers][0], /Half done/);
  assert.equal(api.model.requests.length, 1);
});

Deno.test(
  "a duplicate at another server on the same SQLite file waits for the first",
  withServers(async (start) => {
    const folder = mkdtempSync(join(tmpdir(), "idempotency-"));
    const path = join(folder, "db.sqlite");
    const { reply, asked, release } = held();
    const waiting = gate();
    const store = sqliteStore({ path });
    const memory = overlay(store, {
      async acquire(...args) {
        const answer = await store.acquire(...args);
        if (answer.status === "busy") waiting.open();
        return answer;
      },
    });
    const one = await start({
      script: [reply],
      runtime: { memory: sqliteStore({ path }) },
    });
    const two = await start({ runtime: { memory } });
    try {
      const first = one.run({ input: "Hi" }, keyed());
      await asked;
      const second = two.run({ input: "Hi" }, keyed());
      await waiting.opened;
      // The answer must be stored even though its server is shutting down.
      const closed = one.cogitator.close();
      release();
      assert.equal((await second).text, (await first).text);
      await closed;
      assert.equal((await first).body.output, "Half done");
      assert.deepEqual([two.model.requests, one.logged], [[], []]);
    } finally {
      await Promise.all([one.cogitator.close(), two.cogitator.close()]);
      rmSync(folder, { recursive: true });
    }
  }),
);

contract(
  "a retry after a disconnect goes on with the same run",
  async (start) => {
    const pay = spyTool("pay");
    const { reply, asked } = held();
    const api = await start({
      script: [callOf("pay"), reply, "Paid"],
      agent: { tools: [pay.tool] },
    });
    const stream = await api.open(
      "/agents/chat/stream",
      { input: "Hi" },
      keyed(),
    );
    await stream.until("text-delta");
    stream.leave();
    await aborted((await asked).signal);

    const { body } = await api.run({ input: "Hi" }, keyed());
    assert.deepEqual([body.output, body.threadId], [
      "Paid",
      stream.events[0].threadId,
    ]);
    assert.equal(pay.calls.length, 1);
    const lines = await api.lines(body.threadId, ANN);
    assert.deepEqual(lines.filter((line) => /^user/.test(line)), ["user: Hi"]);
  },
);

contract(
  "a retry after a passing failure repeats no message and no tool",
  async (start) => {
    const pay = spyTool("pay");
    const api = await start({
      script: [faults.status(503), callOf("pay"), faults.status(429), "Paid"],
      agent: { tools: [pay.tool] },
    });
    assert.equal((await api.run(HI, keyed())).status, 503);
    assert.equal((await api.run(HI, keyed())).status, 429);
    assert.equal((await api.run(HI, keyed())).body.output, "Paid");
    assert.equal(pay.calls.length, 1);
    assert.equal((await api.lines("t", ANN)).length, 4);
  },
);

contract(
  "a lasting failure after an effect is answered again, not run again",
  async (start) => {
    const { exposed, ran } = shop();
    const api = await start(exposed);
    const run = () =>
      api.post(
        "/workflows/flaky/run",
        { options: { checkpoint: true } },
        keyed(),
      );
    const [first, second] = [await run(), await run()];
    assert.deepEqual([second.status, second.text], [500, first.text]);
    assert.ok(second.body.error.checkpointId);
    assert.doesNotMatch(second.text, /MARKER/);
    assert.equal(second.headers.get("x-should-retry"), "false");
    assert.deepEqual(ran, ["charge", "ship"]);
  },
);

contract("a retry does not restart a run that was cancelled", async (start) => {
  const { reply, asked } = held();
  const api = await start({ script: [reply] });
  const first = api.run(HI, keyed());
  await asked;
  await api.post("/threads/t/cancel", {}, ANN);
  assertRefused(await first, 409, "RUN_ABORTED");
  assertRefused(await api.run(HI, keyed()), 409, "RUN_ABORTED");
  assert.equal(api.model.requests.length, 1);
});

Deno.test(
  "a retry after a crash at any store write pays at most once, and ends well",
  withServers(async (start) => {
    for (let writes = 0, crashed = true; crashed; writes++) {
      const store = inMemoryStore();
      let left = writes;
      // From the chosen write on, nothing of the first server reaches the store.
      const dying = (name) => (...args) => {
        if (left >= 0 && (name === "renew" || left-- > 0)) {
          return store[name](...args);
        }
        return Promise.reject(new Error("The process is gone."));
      };
      const pay = spyTool("pay");
      const reply = ({ messages }) =>
        messages.at(-1).role === "tool" ? "Paid" : callOf("pay");
      const serve = (memory) =>
        start({
          script: [reply, reply],
          agent: { tools: [pay.tool] },
          runtime: { memory, limits: { leaseMs: 400 } },
        });
      const first = await serve(overlay(store, {
        acquire: dying("acquire"),
        commit: dying("commit"),
        renew: dying("renew"),
      }));
      await first.run({ input: "Hi" }, keyed());
      crashed = left < 0;

      const second = await serve(store);
      const { body } = await second.run({ input: "Hi" }, keyed());
      assert.equal(
        body.output,
        "Paid",
        `after ${writes} writes: ${JSON.stringify(body)}`,
      );
      assert.ok(pay.calls.length <= 1, `after ${writes} writes`);
      assert.equal((await second.lines(body.threadId, ANN)).length, 4);
      assert.equal((await second.get("/threads", ANN)).body.threads.length, 1);
      if (!crashed) assert.ok(writes > 4);
    }
  }),
);

contract(
  "deleting a thread erases its answers, and they are not run again",
  async (start) => {
    const api = await start({
      script: ["PRIVATE", faults.status(503), "Other"],
    });
    const { threadId } = (await api.run({ input: "Hi" }, keyed())).body;
    const unanswered = { input: "More", threadId };
    await api.run(unanswered, keyed("unanswered"));
    await api.run(HI, keyed("other"));
    await api.request("DELETE", `/threads/${threadId}`, ANN);

    for (
      const [body, key] of [[{ input: "Hi" }, "k"], [unanswered, "unanswered"]]
    ) {
      assertRefused(
        await api.run(body, keyed(key)),
        409,
        "IDEMPOTENCY_CONFLICT",
        /deleted/,
      );
    }
    assert.equal((await api.run(HI, keyed("other"))).body.output, "Other");
    const { store } = api.cogitator;
    for (const head of await store.list({ kind: "request", limit: 10 })) {
      assert.doesNotMatch(
        JSON.stringify(await store.read(head, { journal: true })),
        /PRIVATE/,
      );
    }
  },
);

contract("deleting a thread reads no other thread's records", async (start) => {
  const api = await start({ script: ["A", "T", "B"] });
  for (const threadId of ["a", "t", "b"]) {
    await api.run({ input: "Hi", threadId }, keyed(threadId));
  }
  const { store, threads } = api.cogitator;
  const list = store.list.bind(store);
  const read = [];
  store.list = async (query) => {
    const heads = await list(query);
    read.push(...heads.map(({ summary }) => JSON.parse(summary).threadId));
    return heads;
  };
  await threads.delete("t", { userId: "ann" });
  assert.deepEqual(read, ["t"]);
});

contract(
  "an answer is not replayed once its thread is deleted in code, or made anew",
  async (start) => {
    const api = await start();
    await api.run(HI, keyed());
    await api.cogitator.threads.delete("t", { userId: "ann" });
    assertRefused(
      await api.run(HI, keyed()),
      409,
      "IDEMPOTENCY_CONFLICT",
      /deleted/,
    );
    const deletedAt = Date.now();
    while (Date.now() <= deletedAt + 1) await new Promise(setImmediate);
    await api.run(HI, ANN);
    assertRefused(
      await api.run(HI, keyed()),
      409,
      "IDEMPOTENCY_CONFLICT",
      /deleted/,
    );
  },
);

contract(
  "an answer is not replayed to a caller who has lost its thread",
  async (start) => {
    let allowed = true;
    const api = await start({ authorizeThread: () => allowed });
    await api.run({ input: "Hi" }, keyed());
    allowed = false;
    assertRefused(
      await api.run({ input: "Hi" }, keyed()),
      403,
      "THREAD_FORBIDDEN",
    );
  },
);

const NOTE = { role: "user", content: "Note" };
const post = (api, options, body = NOTE) =>
  api.post("/threads/t/messages", body, options);

contract("a message that is posted again is added once", async (start) => {
  const api = await start();
  const answers = await Promise.all([1, 2, 3].map(() => post(api, keyed())));
  assert.deepEqual(answers.map(({ status }) => status), [201, 201, 201]);
  assert.equal((await api.lines("t", ANN)).length, 1);
  const other = { ...NOTE, content: "Other" };
  assertRefused(await post(api, keyed(), other), 409, "IDEMPOTENCY_CONFLICT");
  await post(api, keyed("another"));
  assert.equal((await api.lines("t", ANN)).length, 2);
});

contract(
  "a message whose write took effect unanswered is not added again",
  async (start) => {
    let lose = true;
    const memory = faultyStore(inMemoryStore(), ({ method, args }) => {
      if (!lose || method !== "commit" || !args[1].append) return;
      lose = false;
      return { fail: "after" };
    });
    const api = await start({ runtime: { memory } });
    assertRefused(await post(api, keyed()), 503, "MEMORY_UNAVAILABLE");
    assert.equal((await post(api, keyed())).status, 201);
    assert.equal((await api.lines("t", ANN)).length, 1);
  },
);

contract(
  "a closing server takes no message whose key it could not keep",
  async (start) => {
    const api = await start();
    await api.cogitator.close();
    assertRefused(await post(api, keyed()), 503, "UNAVAILABLE");
    const { messages } = await api.cogitator.threads.get("t", {
      userId: "ann",
    });
    assert.deepEqual(messages, []);
  },
);

contract(
  "an approval that was taken is not called refused once the thread has moved on",
  async (start) => {
    const pay = spyTool("pay", { requiresApproval: true });
    const api = await start({
      script: [callOf("pay"), faults.status(503), "Anything else?"],
      agent: { tools: [pay.tool] },
    });
    await api.run(HI, ANN);
    const approval = { threadId: "t", defaultDecision: { approved: true } };
    const approve = (key) =>
      api.post("/agents/chat/resume", approval, keyed(key));
    assertRefused(await approve("k"), 503, "LLM_UNAVAILABLE");
    await api.run({ input: "Hello?", threadId: "t" }, ANN);

    assertRefused(await approve("k"), 409, "OUTCOME_UNKNOWN");
    assertRefused(await approve("another"), 409, "RUN_NOT_PAUSED");
    assert.equal(pay.calls.length, 1);
    const thread = await api.get("/threads/t", ANN);
    assert.doesNotMatch(thread.text, /req_/);
  },
);
