import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import {
  aborted,
  callOf,
  contract,
  eventually,
  gate,
  held,
  spyTool,
  typesOf,
} from "../harness.ts";

const HI = { input: "Hi", threadId: "t" };
const KEEP_ALIVE = ": keep-alive";

const idle = (api) =>
  eventually(async () => !(await api.get("/threads/t")).body.running);

/** Sends a request, and gives the function that hangs up. */
function call(api, path, body) {
  const line = new AbortController();
  api.post(`/agents/chat/${path}`, body, { signal: line.signal }).catch(
    () => {},
  );
  return () => line.abort();
}

contract(
  "a silent stream gets heartbeats, every five seconds unless set or turned off",
  async (start) => {
    const silent = async (sseHeartbeatMs) => {
      const slow = held();
      const api = await start({ script: [slow.reply], sseHeartbeatMs });
      const stream = await api.open("/agents/chat/stream", HI);
      const beats = async () => {
        slow.release();
        return typesOf(await stream.until()).filter((type) =>
          type === KEEP_ALIVE
        ).length;
      };
      return { ...stream, beats };
    };
    const periods = [];
    const { setInterval } = globalThis;
    globalThis.setInterval = (
      tick,
      ms,
    ) => (periods.push(ms), setInterval(tick, ms));
    await silent().finally(() => globalThis.setInterval = setInterval);
    assert.ok(periods.includes(5_000));

    const [off, often] = [await silent(0), await silent(5)];
    for (let n = 0; n < 3; n++) await often.until(KEEP_ALIVE);
    assert.ok(await often.beats() >= 3);
    assert.equal(await off.beats(), 0);
  },
);

contract(
  "a disconnect cancels the model's request, on every route that runs one",
  async (start) => {
    const resume = { threadId: "t", defaultDecision: { approved: true } };
    const chat = { messages: [{ role: "user", content: "Hi" }] };
    for (
      const [path, body] of [
        ["run", HI],
        ["stream", HI],
        ["resume", resume],
        ["resume/stream", resume],
        ["chat", chat],
        ["chat", { ...chat, stream: false }],
      ]
    ) {
      const slow = held();
      const released = gate();
      const api = await start({
        script: body === resume ? [callOf("pay"), slow.reply] : [slow.reply],
        agent: { tools: [spyTool("pay", { requiresApproval: true }).tool] },
        deps: (request) => request.url,
        releaseDeps: (url) => url.endsWith(path) && released.open(),
      });
      if (body === resume) await api.run(HI);
      const leave = call(api, path, body);
      const { signal } = await slow.asked;
      leave();
      await Promise.all([aborted(signal), released.opened]);
      assert.deepEqual(api.logged, []);
    }
  },
);

contract(
  "a disconnect keeps what was streamed, for the next turn",
  async (start) => {
    const api = await start({ script: [held().reply] });
    const stream = await api.open("/agents/chat/stream", HI);
    await stream.until("text-delta");
    stream.leave();
    await idle(api);
    const { content, metadata } =
      (await api.get("/threads/t")).body.messages[1];
    assert.deepEqual([content, metadata], ["Half ", { interrupted: true }]);
    await api.run({ ...HI, input: "Go on" });
    assert.deepEqual(api.model.requests[1].messages.map((m) => m.content), [
      "Hi",
      "Half ",
      "Go on",
    ]);
  },
);

contract(
  "slow auth or deps loses no answer, and a client that left costs no model call",
  async (start) => {
    for (const hook of ["auth", "deps"]) {
      for (const path of ["run", "stream"]) {
        let entered = gate();
        let proceed = gate();
        const api = await start({
          [hook]: () => (entered.open(), proceed.opened),
        });
        const closed = once(api.server, "request").then(([, res]) =>
          once(res, "close")
        );
        const leave = call(api, path, HI);
        await entered.opened;
        leave();
        await closed;
        proceed.open();

        [entered, proceed] = [gate(), gate()];
        const answer = api.post(`/agents/chat/${path}`, {
          ...HI,
          input: "Stayed",
        });
        await entered.opened;
        proceed.open();
        assert.match((await answer).text, /Hello!/);
        assert.deepEqual(
          api.model.requests.map((r) => r.messages.at(-1).content),
          ["Stayed"],
        );
      }
    }
  },
);

contract(
  "a reader that stalls holds its own run back, and loses nothing",
  async (start) => {
    const DELTAS = 1_500;
    const PIECE = "x".repeat(8_000);
    const api = await start({
      script: [{ text: Array(DELTAS).fill(PIECE), usage: { outputTokens: 1 } }],
      sseHeartbeatMs: 0,
    });
    const accepted = once(api.server, "request");
    const outgoing = request(`${api.url}/agents/chat/stream`, {
      method: "POST",
      headers: { "content-type": "application/json" },
    });
    const [response] = await once(outgoing.end(JSON.stringify(HI)), "response");
    const [, res] = await accepted;
    await eventually(() =>
      res.writableLength > 100_000 || res.writableNeedDrain
    );

    for (let n = 0; n < 20; n++) {
      assert.equal((await api.run({ input: "Hi" })).body.output, "Hello!");
      assert.ok(
        res.writableLength < 1_000_000,
        `${res.writableLength} bytes wait`,
      );
    }
    assert.equal((await api.get("/threads/t")).body.running, true);
    const whole = await text(response);
    assert.equal(whole.split(PIECE).length - 1, DELTAS);
    assert.ok(whole.endsWith("data: [DONE]\n\n"));
  },
);
