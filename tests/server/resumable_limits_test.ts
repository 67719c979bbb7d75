import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import * as fc from "fast-check";
import { framesOf } from "../../core/api/resumable_batch.ts";
import { StreamLog } from "../../core/api/resumable_log.ts";
import { createHandler } from "../../core/http/mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore } from "../../mod.ts";
import {
  aborted,
  assertRefused,
  contract,
  eventually,
  held,
  textOf,
} from "./harness.ts";
import {
  CHAT,
  dump,
  HI,
  onEveryStore,
  readAll,
  startReplica,
  streamIdOf,
  watch,
} from "./resumable_support.ts";
import { APPROVE, shop } from "./shop.ts";

const ANN = { user: "ann" };

const logWrites = ({ calls }) =>
  calls.filter(({ method, args }) =>
    method === "commit" && args[0].kind === "stream"
  ).length;

/** A reply of `count` deltas, each `size` characters long. */
const flood = (count, size) => ({
  text: Array.from({ length: count }, (_, at) => `${at} `.padEnd(size, "x")),
});

onEveryStore(
  "the log costs no write and few characters per token",
  async (replica, store) => {
    const api = await replica({
      script: [flood(500, 4)],
      resumableStreams: { batchMs: 600_000 },
    });
    const frames = await readAll(api, CHAT, { body: HI });
    assert.ok(frames.length > 500);
    // The first frame, and the end.
    assert.equal(logWrites(api), 2);
    const key = { kind: "stream", id: streamIdOf(frames) };
    const { log } = await store.read(key, { log: {} });
    assert.ok(log.map(({ value }) => value).join("").length < 500 * 16);
    assert.deepEqual(
      await readAll(api, `/streams/${streamIdOf(frames)}`),
      frames,
    );
  },
);

onEveryStore(
  "a log past maxLogSize keeps its newest frames, and older ids give a gap",
  async (replica, store) => {
    const maxLogSize = 100_000;
    const api = await replica({
      script: [flood(400, 1_000)],
      resumableStreams: { maxLogSize },
    });
    const frames = await readAll(api, CHAT, { body: HI });
    const id = streamIdOf(frames);
    const { log } = await store.read({ kind: "stream", id }, { log: {} });
    const kept = log.flatMap((entry) => framesOf(entry).frames);
    assert.ok(kept.join("").length <= maxLogSize);
    const back = (count) =>
      readAll(api, CHAT, { body: HI, after: frames.at(-count - 1).id });
    assert.deepEqual(await back(kept.length), frames.slice(-kept.length));
    const [gap, ...more] = await back(kept.length + 1);
    assert.deepEqual([gap.code, more], ["STREAM_RESUME_GAP", []]);
  },
);

Deno.test("whatever is evicted from a log, each frame that stays keeps its number", async () => {
  const cogitator = new Cogitator();
  const burst = fc.record({
    sizes: fc.array(fc.integer({ min: 0, max: 90_000 }), { maxLength: 4 }),
    storeCatchesUp: fc.boolean(),
  });
  const maxLogSize = 200_000;
  await fc.assert(
    fc.asyncProperty(fc.array(burst, { maxLength: 30 }), async (bursts) => {
      const log = await StreamLog.open(cogitator.runner, { maxLogSize });
      for (const { sizes, storeCatchesUp } of bursts) {
        for (const size of sizes) log.add(`${log.seq + 1} `.padEnd(size));
        log.flush();
        if (storeCatchesUp) await log.flush();
      }
      log.add(`${log.seq + 1} `);
      await log.close("finish");
      const { log: entries } = await cogitator.store
        .read({ kind: "stream", id: log.id }, { log: {} });
      let size = 0;
      for (const { first, frames } of entries.map(framesOf)) {
        for (const [at, frame] of frames.entries()) {
          assert.equal(parseInt(frame), first + at);
          size += frame.length;
        }
      }
      assert.equal(entries.at(-1).seq, log.seq);
      assert.ok(size <= maxLogSize);
    }),
    { seed: 7, numRuns: 60 },
  );
  await cogitator.close();
});

contract(
  "a reader who stalls holds up no run, and then gets every frame",
  async (start) => {
    const reply = flood(3_000, 2_000);
    const api = await start({ script: [reply], resumableStreams: true });
    const stalled = await watch(api, CHAT, { body: HI });
    await eventually(async () => (await api.lines("t", ANN)).length === 2);
    const frames = await stalled.until();
    assert.ok(textOf(frames) === reply.text.join(""));
    assert.ok(frames.every(({ id }, at) => id.endsWith(`:${at + 1}`)));
  },
);

Deno.test("what waits for a stalled reader is bounded, however long the run", async () => {
  const cogitator = new Cogitator();
  const model = scriptedModel([flood(2_000, 2_000)]);
  const handler = createHandler({
    cogitator,
    agents: { chat: new Agent({ name: "chat", model }) },
    resumableStreams: true,
  });
  const first = await handler(
    new Request(`http://localhost${CHAT}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(HI),
    }),
  );
  const [{ id }] = await eventually(async () => {
    const heads = await cogitator.store.list({ kind: "stream", limit: 1 });
    return heads[0]?.leased === false && heads;
  });
  const second = await handler(new Request(`http://localhost/streams/${id}`));
  await (await handler(new Request("http://localhost/ready"))).text();
  // With the log gone, a reader can be given only what had piled up for them.
  await cogitator.threads.delete("t");
  for (const [response, most] of [[first, 400_000], [second, 1_500_000]]) {
    const text = await response.text();
    assert.ok(text.length < most, `${text.length} characters had piled up`);
    assert.match(text.slice(-200), /STREAM_NOT_FOUND/);
  }
  await cogitator.close();
});

contract(
  "a run that nobody watches is stopped, while one that is followed goes on",
  async (start) => {
    const [followed, left] = [held(), held()];
    const store = inMemoryStore();
    const a = await startReplica(start, store, {
      script: [followed.reply, left.reply],
      resumableStreams: { unwatchedMs: 1_500 },
    });
    const b = await startReplica(start, store);
    async function begin(threadId) {
      const line = await watch(a, CHAT, { body: { ...HI, threadId } });
      await line.until("text-delta");
      line.leave();
      return `/streams/${streamIdOf(line.frames)}`;
    }
    const follower = await watch(b, await begin("followed"));
    const unwatched = await begin("left");
    await aborted((await left.asked).signal);
    assert.equal((await readAll(b, unwatched)).at(-1).code, "STREAM_ABORTED");
    followed.release();
    assert.equal(textOf(await follower.until()), "Half done");
    assert.deepEqual(a.logged, []);
  },
);

contract("a log that cannot be stored stops its run", async (start) => {
  const { reply, asked } = held();
  const api = await startReplica(start, inMemoryStore(), {
    script: [reply],
    fault: ({ method, args: [lease, change] }) =>
      method === "commit" && lease.kind === "stream" &&
      JSON.stringify(change).includes("Half") && { fail: "before" },
  });
  const frames = await readAll(api, CHAT, { body: HI });
  assert.match(frames.at(-1).code, /^MEMORY_/);
  await aborted((await asked).signal);
  const replayed = await readAll(api, `/streams/${streamIdOf(frames)}`);
  assert.equal(replayed.at(-1).code, "STREAM_RESUME_GAP");
});

const erasures = {
  "deleting a thread": (api) => api.request("DELETE", "/threads/t", ANN),
  eraseUser: (api) => api.cogitator.eraseUser("ann"),
};

for (const [name, erase] of Object.entries(erasures)) {
  onEveryStore(
    `${name} erases logs and stored answers, those of a live run too`,
    async (replica, store) => {
      const { exposed } = shop();
      const { reply, asked } = held("Refunded, too");
      const chat = new Agent({ name: "chat", model: "openai/m" });
      const options = { ...exposed, agents: { ...exposed.agents, chat } };
      const a = await replica({ ...options, script: ["Kept", reply] });
      const b = await replica(options);
      const post = (path, body, user) =>
        readAll(a, path, { body, user, key: randomUUID() });
      const bobs = await post(CHAT, { input: "Hi" }, "bob");

      const ended = await post("/agents/clerk/stream", HI);
      await post("/agents/clerk/resume/stream", { threadId: "t", ...APPROVE });
      const { runId } = (await post("/swarms/desk/stream", HI)).at(-2);
      await post(`/runs/${runId}/resume/stream`, APPROVE);
      const live = await watch(a, CHAT, { body: HI, key: randomUUID() });
      await live.until("text-delta");
      assert.match(await dump(store), /Refunded/);

      await erase(b);
      await aborted((await asked).signal);
      assert.equal((await live.until()).at(-1).type, "error");
      assert.doesNotMatch(await dump(store), /refund/i);
      for (const frames of [ended, live.frames]) {
        const answer = await a.get(`/streams/${streamIdOf(frames)}`, ANN);
        assertRefused(answer, 404, "STREAM_NOT_FOUND");
      }
      assert.deepEqual(
        await readAll(b, `/streams/${streamIdOf(bobs)}`, { user: "bob" }),
        bobs,
      );
    },
  );
}

onEveryStore("retention leaves a live run's log alone", async (replica) => {
  const { reply, release } = held();
  const api = await replica({ script: [reply] });
  const hasty = await replica({ runtime: { retention: { streams: 1 } } });
  const line = await watch(api, CHAT, { body: HI });
  const id = streamIdOf(await line.until("text-delta"));
  await (await watch(api, `/streams/${id}`)).until("text-delta");
  await hasty.cogitator.housekeep();
  const later = await watch(api, `/streams/${id}`);
  release();
  assert.deepEqual(await later.until(), await line.until());
});
