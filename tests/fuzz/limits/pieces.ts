// Limits that count bytes or characters, met by the smallest pieces that there are.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setImmediate as turn } from "node:timers/promises";
import Koa from "koa";
import { createHandler } from "../../../core/http/mod.ts";
import {
  Agent,
  Cogitator,
  createDedupCache,
  inMemoryStore,
  runChat,
  streamChat,
  Swarm,
  WorkflowBuilder,
  WorkflowExecutor,
} from "../../../mod.ts";
import { createBodyParser } from "../../../server/koa/mod.ts";
import { events } from "../../support/decode_body.ts";
import { forgetful } from "./support.ts";

const MIB = 2 ** 20;
const CHAT = {
  api: "https://scripted.invalid/api/chat",
  messages: [{ role: "user", content: "Hi" }],
  retry: false,
};
const LETTER = events({ type: "text-delta", textDelta: "a" });
const FINISH = events({ type: "finish", finishReason: "stop" });
const encode = (text) => new TextEncoder().encode(text);

/** A transport that answers with `count` reads, as fast as they are taken. */
const reading = (count, readAt, status = 200) => (_, handler) => {
  let paused, resume, closed;
  turn().then(async () => {
    handler.head(status, () => null);
    for (let n = 0; n < count && !closed; n++) {
      handler.data(readAt(n));
      await (paused ?? (n % 5_000 || turn()));
    }
    if (!closed) handler.end();
  });
  return {
    pause: () => paused = new Promise((resolve) => resume = resolve),
    resume: () => (paused = undefined, resume()),
    close: () => closed = true,
  };
};

const post = (handler, path, body) =>
  handler(
    new Request(`http://localhost${path}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    }),
  );

/** Runs a swarm whose one turn gives its blackboard to `use`. */
async function onBoard(blackboard, use) {
  const runtime = new Cogitator({ memory: inMemoryStore() });
  const model = forgetful(() => (use(swarm.blackboard), "Done"));
  const swarm = new Swarm(runtime, {
    name: "team",
    strategy: "round-robin",
    agents: [new Agent({ name: "a", model })],
    blackboard: { enabled: true, ...blackboard },
  });
  await swarm.run({ input: "Go", threadId: "t" });
  return swarm.blackboard;
}

export const probes = {
  async "a request's body of 1 MiB may come a byte at a time"() {
    const agents = {
      a: new Agent({ name: "a", model: forgetful(() => "Hi") }),
    };
    const handler = createHandler({ cogitator: new Cogitator(), agents });
    const bytes = encode('{"input":"Hi"}'.padStart(MIB));
    let at = 0;
    const body = new ReadableStream({
      pull(controller) {
        if (at === MIB) controller.close();
        else controller.enqueue(bytes.subarray(at, ++at));
      },
    });
    const response = await post(handler, "/agents/a/run", body);
    assert.equal((await response.json()).output, "Hi");
  },

  async "under Koa too, a body of 1 MiB may come a byte at a time"() {
    const server = new Koa().use(createBodyParser())
      .use((
        ctx,
        next,
      ) => (ctx.body = `${ctx.request.body.length} items`, next()))
      .listen(0, "127.0.0.1");
    await once(server, "listening");
    const socket = connect(server.address().port, "127.0.0.1");
    const send = (text, times = 1) =>
      new Promise((sent) =>
        socket.write(text.replace(/./g, "1\r\n$&\r\n").repeat(times), sent)
      );
    socket.write(
      "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n" +
        "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n",
    );
    await send("[1,");
    for (let n = 0; n < 1_000; n++) await send(" ", 1_048);
    await send("2]");
    socket.write("0\r\n\r\n");
    assert.match(await readText(socket), /^HTTP\S+ 200 .*2 items/s);
    server.close();
  },

  async "50 error bodies of 64 kB may come a byte at a time"() {
    const dot = encode(".");
    const transport = reading(65_000, () => dot, 500);
    await Promise.all(
      Array.from(
        { length: 50 },
        () =>
          assert.rejects(runChat({ ...CHAT, transport }).done, {
            code: "LLM_UNAVAILABLE",
          }),
      ),
    );
  },

  async "a reply may keep two million JSON values, of the 60 million that its bytes allow"() {
    const toolResult = { result: Array(10_000).fill(0) };
    const read = encode(events({ type: "tool-result", toolResult }));
    const reply = (count) =>
      runChat({
        ...CHAT,
        transport: reading(count + 1, (n) => n < count ? read : encode(FINISH)),
      }).done.then(({ message }) => message.toolResults.length, (it) =>
        it.message);
    assert.match(await reply(6_000), /2000000 values/);
    assert.equal(await reply(199), 199);
  },

  async "a caller who shares a request and does not read holds nothing for each read"() {
    const count = 50_000;
    const [letter, finish] = [LETTER, FINISH].map(encode);
    const transport = reading(count + 1, (n) => n < count ? letter : finish);
    const options = { ...CHAT, transport, dedupCache: createDedupCache() };
    const stalled = [streamChat(options), streamChat(options)];
    const { done } = runChat(options);
    await Promise.all(stalled.map((stream) => stream.next()));
    assert.equal((await done).message.content.length, count);
    for (const stream of stalled) {
      let letters = 1;
      for await (const { type } of stream) if (type === "text-delta") letters++;
      assert.equal(letters, count);
    }
  },

  async "a workflow's unread stream keeps only the latest of a million progress reports"() {
    const reported = Promise.withResolvers();
    const workflow = new WorkflowBuilder("busy")
      .addNode("work", async ({ reportProgress }) => {
        for (let n = 1; n <= 1e6; n++) {
          reportProgress(n / 1e4);
          if (n % 1e4 === 0) await turn();
        }
        reported.resolve();
        return { output: "Done" };
      })
      .build();
    const stream = new WorkflowExecutor(new Cogitator()).stream(workflow);
    await stream.next();
    await reported.promise;
    const rest = await Array.fromAsync(stream);
    assert.deepEqual(
      rest.slice(-3).map(({ type, progress }) => progress ?? type),
      [100, "node_completed", "workflow_completed"],
    );
  },

  async "a log keeps to maxLogSize in one-letter frames, for readers who stall too"() {
    const letters = encode(LETTER.repeat(1_000));
    const sent = Promise.withResolvers();
    const transport = reading(
      401,
      (n) => n < 400 ? letters : (sent.resolve(), encode(FINISH)),
    );
    const cogitator = new Cogitator();
    const provider = { baseUrl: CHAT.api, format: "cognikit", transport };
    const model = { name: "m", provider };
    const handler = createHandler({
      cogitator,
      agents: { a: new Agent({ name: "a", model }) },
      resumableStreams: true,
    });
    const first = await post(handler, "/agents/a/stream", '{"input":"Hi"}');
    await sent.promise;
    const seen = await first.text();
    assert.match(seen.slice(-300), /STREAM_RESUME_GAP/);
    const [, id] = /^id: ([^:]+)/m.exec(seen);
    const from = (after) =>
      handler(
        new Request(`http://localhost/streams/${id}`, {
          headers: { "last-event-id": `${id}:${after}` },
        }),
      );
    const followers = [];
    while (followers.length < 3) {
      followers.push(await from(350_000));
      await turn();
    }
    for (const { body } of followers) {
      let [letters, last] = [0, ""];
      for await (const text of body.pipeThrough(new TextDecoderStream())) {
        letters += text.split('"delta":"a"').length - 1;
        last = (last + text).slice(-1_000);
      }
      assert.ok(letters >= 50_000 && letters < 50_010, `${letters}`);
      assert.match(last, /"type":"finish"/);
    }
  },

  async "an in-memory store keeps to maxBytes in tiny threads, whose ids were cut from long texts"() {
    const store = inMemoryStore({ maxBytes: 1e7 });
    const { threads } = new Cogitator({ memory: store });
    let stored = 0;
    await assert.rejects(async () => {
      for (;; stored++) {
        const url = `${stored}`.padStart(20, "0").padEnd(16_000, "?");
        const [id, userId] = [url.slice(0, 20), url.slice(1, 20)];
        await threads.add(id, { role: "user", content: "a" }, { userId });
      }
    }, { code: "UNAVAILABLE" });
    assert.ok(stored > 4_000, `${stored}`);
  },

  async "a blackboard's million characters may be appended two at a time"() {
    const board = await onBoard({}, (board) => {
      for (let n = 0; n < 499_999; n++) board.append("s", n % 10);
      assert.throws(() => board.append("s", 0), { code: "INVALID_INPUT" });
    });
    const list = board.read("s");
    assert.ok(list.length === 499_999 && list.every((it, n) => it === n % 10));
  },

  async "a blackboard's history of small objects costs about its length"() {
    const board = await onBoard({ trackHistory: true }, (board) => {
      for (let n = 0; n < 20; n++) board.write("s", Array(50_000).fill({}));
    });
    assert.equal(board.getSection("s").version, 20);
  },

  async "the histories of all sections together keep to 20 times maxSize"() {
    const config = { trackHistory: true, maxSize: 100_000 };
    const board = await onBoard(config, (board) => {
      for (let n = 0; n < 50; n++) {
        board.write(`s${n}`, ["x".repeat(99_000)]);
        for (let item = 0; item < 18; item++) board.append(`s${n}`, item);
        board.delete(`s${n}`);
      }
    });
    assert.deepEqual(
      board.getHistory("s49").map(({ data }) => data?.length),
      [...Array.from({ length: 19 }, (_, n) => n + 1), undefined],
    );
    assert.deepEqual(board.getHistory("s0"), []);
  },
};
