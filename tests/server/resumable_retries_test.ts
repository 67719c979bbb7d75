import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { eventually, textOf } from "./harness.ts";
import {
  CHAT,
  HI,
  onEveryStore,
  readAll,
  streamIdOf,
  watch,
} from "./resumable_support.ts";

const commitOf = (kind) => ({ method, args: [lease] }) =>
  method === "commit" && lease.kind === kind;

onEveryStore(
  "a retry reuses no frame id of a writer that died before it stored any",
  async (replica) => {
    const { promise: hold, resolve: release } = Promise.withResolvers();
    const a = await replica({
      fault: (call) => commitOf("stream")(call) && { hold, fail: "before" },
    });
    const b = await replica({ script: ["Hello"] });
    const request = { body: HI, key: randomUUID() };
    const first = await watch(a, CHAT, request);
    const { id: after } = await first.next();
    await a.die();
    release();

    const again = await readAll(b, CHAT, request);
    assert.notEqual(streamIdOf(again), streamIdOf(first.frames));
    const [{ code }] = await readAll(b, CHAT, { ...request, after });
    assert.equal(code, "STREAM_RESUME_GAP");
  },
);

onEveryStore(
  "a try whose caller left before its first frame leaves no stream for a retry to join",
  async (replica, store) => {
    const { promise: hold, resolve: release } = Promise.withResolvers();
    const a = await replica({
      script: ["Hello"],
      fault: (call) => commitOf("request")(call) && { hold },
    });
    const key = randomUUID();
    const line = new AbortController();
    const sent = fetch(a.url + CHAT, {
      method: "POST",
      body: JSON.stringify(HI),
      signal: line.signal,
      headers: {
        "content-type": "application/json",
        "x-user": "ann",
        "idempotency-key": key,
      },
    });
    await eventually(() => a.calls.some(commitOf("request")));
    line.abort();
    await assert.rejects(sent);
    await eventually(() =>
      new Promise((resolve) => a.server.getConnections((_, n) => resolve(!n)))
    );
    release();

    const streams = () => store.list({ kind: "stream", limit: 10 });
    await eventually(async () => (await streams()).every((s) => !s.leased));
    assert.deepEqual(await streams(), []);
    assert.equal(textOf(await readAll(a, CHAT, { body: HI, key })), "Hello");
  },
);
