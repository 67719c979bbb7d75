import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { Cogitator } from "../../mod.ts";
import { cogitatorApp, setupWebSocket } from "../../server/koa/mod.ts";
import { gate } from "./harness.ts";
import { agentWith, endless, withSockets } from "./sockets.ts";

const test = (name, setup, use) =>
  Deno.test(`a socket ${name}`, () => withSockets(setup, use));

const refused = (connecting, status) =>
  assert.rejects(connecting, { message: new RegExp(`: ${status}$`) });

const RUN = { type: "run", payload: { type: "agent", name: "a", input: "x" } };

/** Starts a run that never ends by itself, and gives the model's request. */
async function startEndless(client, model) {
  client.send(RUN);
  await client.next();
  return model.requests.at(-1);
}

const hungUp = ({ signal }) => signal.aborted || once(signal, "abort");

test(
  "is refused with 401 when auth throws, and with 500 when auth is broken",
  {
    config: {
      auth({ headers }) {
        if (headers.token === "good") return { userId: "ann" };
        throw Object.assign(new Error("secret"), { status: +headers.token });
      },
    },
  },
  async ({ connect, logged }) => {
    await connect({ headers: { token: "good" } });
    await refused(connect(), 401);
    await refused(connect({ headers: { token: "403" } }), 401);
    assert.equal(logged.length, 0);
    await refused(connect({ headers: { token: "503" } }), 500);
    assert.equal(logged.length, 1);
  },
);

for (
  const [how, later, code] of [
    ["throws", () => assert.fail("Expired"), "UNAUTHORIZED"],
    ["knows nobody", () => undefined, "UNAUTHORIZED"],
    ["names another user", () => ({ userId: "bob" }), "UNAUTHORIZED"],
    ["is broken", () => Promise.reject({ status: 503 }), "INTERNAL_ERROR"],
  ]
) {
  Deno.test(`an open socket starts and resumes nothing once auth ${how}`, async () => {
    const { model, agents } = agentWith(["One", "Two"]);
    const ann = () => ({ userId: "ann" });
    let session = ann;
    const config = { auth: () => session() };
    await withSockets({ context: { agents }, config }, async ({ connect }) => {
      const { run, ask } = await connect();
      const { threadId } = await run();
      session = later;
      assert.equal((await run()).code, code);
      assert.equal((await ask("resume", { name: "a", threadId })).code, code);
      assert.equal(model.requests.length, 1);
      session = ann;
      assert.equal((await run()).output, "Two");
    });
  });
}

Deno.test("stop ends a socket's run that still waits for auth, and the next one goes ahead", async () => {
  const { model, agents } = agentWith(["One"]);
  const [asked, late] = [gate(), gate()];
  const hangs = () => (asked.open(), late.opened);
  const answers = [() => {}, hangs];
  const config = { auth: () => answers.shift()?.() };
  await withSockets({ context: { agents }, config }, async ({ connect }) => {
    const { send, next, run } = await connect();
    send(RUN);
    await asked.opened;
    send({ type: "stop" });
    send({ type: "ping" });
    const frames = [await next(), await next()];
    assert.deepEqual(
      frames.map(({ type, payload }) => payload?.type ?? type).sort(),
      ["cancelled", "pong"],
    );
    late.open();
    assert.equal((await run()).output, "One");
    assert.equal(model.requests.length, 1);
  });
});

Deno.test("a socket's run is judged by the roles that its user has now", async () => {
  let roles = ["staff"];
  const authorizeThread = (auth) => auth.roles.includes("staff");
  await withSockets({
    context: { agents: agentWith(["One"]).agents, authorizeThread },
    config: { auth: () => ({ userId: "ann", roles }) },
  }, async ({ connect }) => {
    const { run } = await connect();
    assert.equal((await run({ threadId: "t" })).output, "One");
    roles = [];
    assert.equal((await run({ threadId: "t" })).code, "THREAD_FORBIDDEN");
  });
});

for (
  const [own, ofContext, open] of [
    [undefined, undefined, true],
    ["deny", undefined, false],
    [undefined, "deny", false],
    ["allow", "deny", true],
    ["deny", "allow", false],
  ]
) {
  test(
    `is ${
      open ? "open" : "closed"
    } to anonymous callers when its own policy is ${own} and its context's ${ofContext}`,
    { context: { anonymous: ofContext }, config: { anonymous: own } },
    ({ connect }) => open ? connect() : refused(connect(), 401),
  );
}

Deno.test("setupWebSocket refuses to be a way around the router's checks", async () => {
  for (
    const [router, message, fix] of [
      [{ auth: () => undefined }, /auth of its own/, { anonymous: "allow" }],
      [{ anonymous: "deny" }, /auth of its own/, { auth: () => undefined }],
      [{ scope: () => "t" }, /scope of its own/, { scope: () => "t" }],
    ]
  ) {
    const runtime = new Cogitator();
    cogitatorApp({ cogitator: runtime, ...router });
    await assert.rejects(setupWebSocket(createServer(), { runtime }), {
      code: "CONFIGURATION_ERROR",
      message,
    });
    await setupWebSocket(createServer(), { runtime }, fix);
  }
});

test(
  "with no auth stops taking callers once a router with auth is made",
  {},
  async ({ connect, runtime, logged }) => {
    cogitatorApp({ cogitator: runtime, auth: () => ({ userId: "ann" }) });
    await refused(connect(), 500);
    assert.match(logged[0].error.message, /auth of its own/);
  },
);

test(
  "asks its own auth, not the router's, but keeps the router's denial of anonymous callers",
  {
    before: ({ runtime }) =>
      cogitatorApp({
        cogitator: runtime,
        auth: () => assert.fail("The router's auth was asked."),
        anonymous: "deny",
      }),
    config: { auth: ({ headers }) => ({ userId: headers.user }) },
  },
  async ({ connect }) => {
    await connect({ headers: { user: "ann" } });
    await refused(connect(), 401);
  },
);

Deno.test("setupWebSocket names a setting that is unknown or invalid", async () => {
  const runtime = new Cogitator();
  for (
    const [context, config, message] of [
      [{}, {}, /runtime/],
      [{ runtime, limits: { swarmTimeout: 0 } }, {}, /swarmTimeout/],
      [{ runtime, authoriseThread() {} }, {}, /authoriseThread/],
      [{ runtime }, { allowedOrigin: [] }, /allowedOrigin/],
      [{ runtime }, { allowedOrigins: ["app.test"] }, /allowedOrigins/],
      [{ runtime }, { allowedOrigins: ["https://*.test"] }, /allowedOrigins/],
      [{ runtime }, { path: "ws" }, /path/],
      [{ runtime }, { pingInterval: 2 ** 31 }, /pingInterval/],
      [{ runtime }, { maxPayloadSize: 0 }, /maxPayloadSize/],
    ]
  ) {
    await assert.rejects(setupWebSocket(createServer(), context, config), {
      code: "CONFIGURATION_ERROR",
      message,
    });
  }
});

test(
  "takes pages of its own origin and of allowedOrigins, and no others",
  { config: { allowedOrigins: ["HTTPS://App.test:443/", "capacitor://app"] } },
  async ({ connect, host }) => {
    for (
      const origin of [`http://${host}`, "https://app.test", "capacitor://app"]
    ) {
      await connect({ origin });
    }
    for (
      const origin of [
        "https://other.test",
        "http://app.test",
        "https://app.test.other.test",
        "capacitor://other",
        "http://127.0.0.1:1",
        "null",
      ]
    ) await refused(connect({ origin }), 403);
  },
);

test(
  "refuses other origins by default",
  {},
  ({ connect }) => refused(connect({ origin: "https://other.test" }), 403),
);

test(
  "answers 404 on other paths when nothing else listens, beside a second of its kind too",
  { config: { path: "/live" } },
  async ({ connect, server, runtime }) => {
    await connect({}, "/live/?token=1");
    await refused(connect(), 404);
    await setupWebSocket(server, { runtime });
    await connect();
    await refused(connect({}, "/other"), 404);
    await assert.rejects(setupWebSocket(server, { runtime }), /already serves/);
  },
);

test(
  "leaves other paths to other listeners",
  {},
  async ({ connect, server }) => {
    const other = new WebSocketServer({ noServer: true });
    server.on("upgrade", (request, stream, head) => {
      if (request.url !== "/other") return;
      other.handleUpgrade(request, stream, head, (peer) => peer.send('"mine"'));
    });
    assert.equal(await (await connect({}, "/other")).next(), "mine");
    await connect();
  },
);

test(
  "drops a client that does not answer pings",
  { config: { pingInterval: 10 } },
  async ({ connect }) =>
    assert.equal(await (await connect({ autoPong: false })).closed, 1006),
);

test(
  "keeps pinging a client that answers",
  { config: { pingInterval: 20, pingTimeout: 60_000 } },
  async ({ connect }) => {
    const { socket } = await connect();
    for (let i = 0; i < 3; i++) await once(socket, "ping");
    socket.ping("mine");
    assert.equal(`${await once(socket, "pong")}`, "mine");
  },
);

for (
  const [what, config, code, act] of [
    ["its client closes it", {}, 1000, (socket) => socket.close(1000)],
    [
      "a message is over maxPayloadSize",
      { maxPayloadSize: 200 },
      1009,
      (socket) => socket.send("x".repeat(201)),
    ],
    [
      "a message is over 1 MiB",
      {},
      1009,
      (socket) => socket.send("x".repeat(2 ** 20 + 1)),
    ],
    ["messages come too fast", { maxMessagesPerSecond: 2 }, 1008, (socket) => {
      for (let i = 0; i < 200; i++) socket.send('{"type":"ping"}');
    }],
    ["pings come too fast", { maxMessagesPerSecond: 2 }, 1008, (socket) => {
      for (let i = 0; i < 200; i++) socket.ping();
    }],
    ["pongs come unasked", { maxMessagesPerSecond: 2 }, 1008, (socket) => {
      for (let i = 0; i < 200; i++) socket.pong();
    }],
  ]
) {
  const { agents, model } = agentWith(endless);
  test(
    `closes with ${code} and aborts its run when ${what}`,
    { context: { agents }, config },
    async ({ connect }) => {
      const client = await connect();
      const request = await startEndless(client, model);
      act(client.socket);
      assert.equal(await client.closed, code);
      await hungUp(request);
    },
  );
}

Deno.test("a run waits for a socket that is not read, and then loses nothing", async () => {
  const COUNT = 600;
  const PADDING = ".".repeat(50_000);
  let produced = 0;
  const { agents } = agentWith([{
    text: (function* () {
      while (produced < COUNT) yield `${produced++}${PADDING}`;
    })(),
  }, "Hi"]);
  await withSockets({ context: { agents } }, async ({ connect, sockets }) => {
    const slow = await connect();
    const [held] = sockets.clients;
    slow.socket.pause();
    slow.send(RUN);
    while (held.bufferedAmount < 65_536) await new Promise(setImmediate);

    const other = await connect();
    assert.equal((await other.run()).output, "Hi");
    for (let i = 0; i < 50; i++) await new Promise(setImmediate);
    assert.ok(held.bufferedAmount < 1_000_000, `${held.bufferedAmount} bytes`);
    assert.ok(produced < COUNT);

    slow.socket.resume();
    const tokens = (await slow.rest()).slice(0, -1);
    assert.deepEqual(
      tokens.map(({ payload }) => parseInt(payload.delta)),
      Array.from({ length: COUNT }, (_, i) => i),
    );
  });
});

Deno.test("a reader who is behind gets every frame and its latest ping's answer before a close", async () => {
  const config = { maxMessagesPerSecond: 1e9 };
  await withSockets({ config }, async ({ connect, sockets }) => {
    const { socket, send, closed } = await connect();
    const [held] = sockets.clients;
    const [ids, pongs] = [[], []];
    socket.on("message", (data) => ids.push(parseInt(JSON.parse(data).id)));
    socket.on("pong", (data) => pongs.push(`${data}`));
    socket.pause();
    let [sent, received] = [0, 0];
    held.on("message", () => received++);
    const ask = async () => {
      for (let i = 0; i < 500; i++) {
        send({ type: "ping", id: `${sent++}`.padEnd(200, "é\n") });
      }
      while (received < sent) await new Promise(setImmediate);
    };
    while (held.bufferedAmount <= 65_536) await ask();
    socket.ping("first");
    socket.ping("latest");
    await ask();

    sockets.close();
    socket.resume();
    assert.equal(await closed, 1001);
    assert.deepEqual(ids, Array.from({ length: sent }, (_, i) => i));
    assert.equal(pongs.at(-1), "latest");
  });
});

Deno.test("a run is not left waiting behind frames that the app itself sent", async () => {
  const { agents } = agentWith(["Hello"]);
  await withSockets({ context: { agents } }, async ({ connect, sockets }) => {
    const { socket, send, run } = await connect();
    const [held] = sockets.clients;
    const own = JSON.stringify({ padding: ".".repeat(12_000_000) });
    socket.pause();
    // The second follows our pong, so the socket is still full when that has left.
    held.send(own, () => held.send(own));
    send({ type: "ping" });
    await once(held, "message");
    socket.resume();
    assert.equal((await run()).output, "Hello");
  });
});

Deno.test("a socket is dropped when answers pile up past maxBufferedBytes", async () => {
  const { agents } = agentWith(() => "x".repeat(1_000_000));
  const config = { maxBufferedBytes: 1_000, maxMessagesPerSecond: 1e6 };
  await withSockets({ context: { agents }, config }, async (app) => {
    const slow = await app.connect();
    const [held] = app.sockets.clients;
    slow.socket.pause();
    for (let i = 0; i < 20_000 && held.readyState === held.OPEN; i++) {
      slow.send(RUN);
      await new Promise(setImmediate);
    }
    assert.notEqual(held.readyState, held.OPEN);
  });
});

Deno.test("a socket gets one write for each read from the model", async () => {
  const events = [..."abcdef"].map((content) => ({
    choices: [{ delta: { content } }],
  }));
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`)
    .join("") + 'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\n';
  const { agents } = agentWith([], { model: "local/m" });
  const local = {
    baseUrl: "http://model.invalid/v1",
    fetch: () => Promise.resolve(new Response(body)),
  };
  const runtime = { llm: { providers: { local } } };
  await withSockets({ runtime, context: { agents } }, async (app) => {
    const client = await app.connect();
    const [stream] = app.streams;
    let writes = 0;
    for (const name of ["_write", "_writev"]) {
      const write = stream[name].bind(stream);
      stream[name] = (...args) => (writes++, write(...args));
    }
    client.send(RUN);
    assert.equal((await client.rest()).length, 7);
    assert.equal(writes, 2, "the tokens, then the result");
  });
});

for (
  const [what, close] of [
    ["the Cogitator", ({ runtime }) => runtime.close()],
    [
      "the socket server",
      ({ sockets }) => new Promise((done) => sockets.close(done)),
    ],
  ]
) {
  Deno.test(`closing ${what} lets runs end, then closes each socket with 1001`, async () => {
    let finish;
    const finished = new Promise((resolve) => finish = resolve);
    const { agents } = agentWith([{
      text: (async function* () {
        yield "Almost";
        yield await finished;
      })(),
    }]);
    await withSockets({ context: { agents } }, async (app) => {
      const [idle, busy] = [await app.connect(), await app.connect()];
      busy.send(RUN);
      await busy.next();
      const closing = close(app);
      assert.equal(await idle.closed, 1001);
      await refused(app.connect(), 503);
      finish(" there");
      const { result } = (await busy.rest()).at(-1).payload;
      assert.equal(result.output, "Almost there");
      assert.equal(await busy.closed, 1001);
      await closing;
    });
  });
}

Deno.test("a run that outlasts a shutdown gets an error frame before the close", async () => {
  const { agents, model } = agentWith(endless);
  await withSockets({ context: { agents } }, async ({ connect, runtime }) => {
    const client = await connect();
    await startEndless(client, model);
    await runtime.close({ timeout: 1 });
    assert.equal((await client.next()).code, "UNAVAILABLE");
    assert.equal(await client.closed, 1001);
  });
});
