import assert from "node:assert/strict";
import { once } from "node:events";
import WebSocket from "ws";
import { createClient } from "@cognikit/core/http";
import { eventually, project, send, shop, withShop } from "./harness.ts";

const SERVE = ["serve", "--port", "0"];
const AUTH =
  `auth: (ctx) => ctx.get("authorization") === "key" ? { userId: "u" } : undefined,`;

/** The status of a WebSocket handshake. */
function handshake(url, headers) {
  const socket = new WebSocket(`${url.replace("http", "ws")}/ws`, { headers });
  return new Promise((resolve) => {
    socket.on("open", () => resolve(101));
    socket.on("error", ({ message }) => resolve(Number(/\d{3}/.exec(message))));
  }).finally(() => socket.terminate());
}

Deno.test("serve listens on loopback with no playground or queue, and a pause and a checkpoint outlive kill -9", async () => {
  await using app = project({
    "cognikit.config.ts": 'import { WorkflowBuilder } from "@cognikit/core";' +
      shop(
        'workflows: { w: new WorkflowBuilder("w").addNode("n", () => {}).build() }',
      ),
  });
  const first = app.start(SERVE);
  const baseUrl = await first.url();
  assert.match(baseUrl, /^http:\/\/127\.0\.0\.1:/);
  assert.equal((await send(`${baseUrl}/playground`)).status, 404);
  const job = await send(`${baseUrl}/agents/shop/jobs`, {
    body: { input: "Hi" },
  });
  assert.equal(job.status, 501);
  assert.match(job.text, /Give it a queue/);
  const paused = await createClient({ baseUrl }).agents.run("shop", {
    input: 'refund {"dollars":3}',
  });
  const { checkpointId } = await createClient({ baseUrl }).workflows.run("w", {
    options: { checkpoint: true },
  });
  await first.stop("SIGKILL");

  const client = createClient({ baseUrl: await app.start(SERVE).url() });
  const { output } = await client.agents.resume("shop", paused, {
    defaultDecision: { approved: true },
  });
  assert.equal(output, "Result: paid 3");
  assert.equal(app.read("effects.txt"), "refund 3\n");
  assert.equal(
    (await client.workflows.resume("w", { checkpointId })).checkpointId,
    checkpointId,
  );
});

Deno.test("other origins and rebound names are refused, over HTTP and WebSocket", async () => {
  await using app = project(
    withShop(`websocket: true, allowedHosts: ["API.example.test"]`),
  );
  const url = await app.start([
    ...SERVE,
    "--allow-origin",
    "https://app.example.test/",
  ]).url();
  const { port } = new URL(url);
  const at = (name) => ({
    host: `${name}:${port}`,
    origin: `http://${name}:${port}`,
  });
  const cases = [
    [true, {}],
    [true, { origin: url }],
    [true, at("localhost")],
    [true, at("[::1]")],
    [true, at("api.example.test")],
    [true, { origin: "https://app.example.test" }],
    [false, { origin: "https://other.test" }],
    [false, { origin: "null" }],
    [false, { origin: "http://127.0.0.1:1" }],
    [false, at("other.test")],
    [false, at("localhost.other.test")],
    [false, at("127.0.0.1.other.test")],
    [false, { host: "other.test" }],
    [false, { "sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe" }],
    [false, { "sec-fetch-site": "same-site", "sec-fetch-dest": "script" }],
  ];
  app.write("go", "");
  for (const [allowed, headers] of cases) {
    const { status } = await send(`${url}/agents/shop/run`, {
      headers,
      body: { input: "slow" },
    });
    assert.deepEqual(
      [status, await handshake(url, headers)],
      allowed ? [200, 101] : [403, 403],
      JSON.stringify(headers),
    );
  }
  assert.equal(app.read("effects.txt"), "slow\n".repeat(6));

  const link = { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" };
  assert.equal((await send(`${url}/agents`, { headers: link })).status, 200);
  const { headers } = await send(`${url}/agents/shop/run`, {
    method: "OPTIONS",
    headers: {
      origin: "https://app.example.test",
      "access-control-request-method": "POST",
      "access-control-request-headers": "idempotency-key",
    },
  });
  assert.equal(
    headers["access-control-allow-origin"],
    "https://app.example.test",
  );
  assert.equal(headers["access-control-allow-headers"], "idempotency-key");
});

Deno.test("on a public address, only callers whom auth knows get in, unless told otherwise", async () => {
  await using app = project(withShop(AUTH));
  for (const [flags, status] of [[[], 401], [["--allow-anonymous"], 200]]) {
    const server = app.start([...SERVE, "--host", "0.0.0.0", ...flags]);
    const url = (await server.url()).replace("0.0.0.0", "127.0.0.1");
    assert.equal((await send(`${url}/agents`)).status, status);
    assert.equal(
      (await send(`${url}/agents`, { headers: { authorization: "key" } }))
        .status,
      200,
    );
    await server.stop();
  }
});

Deno.test("on SIGTERM, a stream under way ends whole and new callers are turned away", async () => {
  await using app = project(withShop("websocket: true"));
  const server = app.start([...SERVE, "--drain", "600"]);
  const baseUrl = await server.url();
  const socket = new WebSocket(`${baseUrl.replace("http", "ws")}/ws`);
  await once(socket, "open");
  const closed = once(socket, "close");
  let said = "";
  for await (
    const event of createClient({ baseUrl }).agents.stream("shop", {
      input: "drone",
    })
  ) {
    if (event.type !== "text-delta") continue;
    if ((said += event.delta) !== "On and on") continue;
    server.signal("SIGTERM");
    await server.sees(/Stopping/);
    await eventually(() =>
      send(`${baseUrl}/health`).then(() => false, () => true)
    );
    app.write("go", "");
  }
  assert.equal(said, "On and on to the end.");
  assert.equal((await closed)[0], 1001);
  assert.deepEqual([(await server.ended()).code, server.stderr], [0, ""]);
});

Deno.test("a run that outlasts --drain is stopped, and what it said is kept", async () => {
  await using app = project(withShop());
  const server = app.start([...SERVE, "--drain", "0"]);
  const client = createClient({ baseUrl: await server.url() });
  await assert.rejects(async () => {
    for await (
      const { type } of client.agents.stream("shop", {
        input: "drone",
        threadId: "t",
      })
    ) {
      if (type === "text-delta") server.signal("SIGTERM");
    }
  }, { code: "UNAVAILABLE" });
  assert.equal((await server.ended()).code, 0);
  const next = createClient({ baseUrl: await app.start(SERVE).url() });
  assert.equal(
    (await next.threads.get("t")).messages.at(-1).content,
    "On and on",
  );
});
