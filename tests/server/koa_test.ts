import assert from "node:assert/strict";
import { inspect } from "node:util";
import { bodyParser } from "@koa/bodyparser";
import cors from "@koa/cors";
import Router from "@koa/router";
import compress from "koa-compress";
import { MAX_BACKLOG } from "../../core/api/backlog.ts";
import { Agent } from "../../mod.ts";
import * as koa from "../../server/koa/mod.ts";
import {
  aborted,
  assertRefused,
  eventually,
  gate,
  held,
  quietKoa,
  typesOf,
  withServers,
} from "./harness.ts";

const HI = { input: "Hi" };
const test = (name, run) => Deno.test(name, withServers(run));

/** Mounts an app with the middleware that `build(routes, options)` lists. */
const appOf = (build) => (options) => {
  const app = quietKoa();
  for (const step of build(koa.cogitatorApp(options).routes(), options)) {
    app.use(step);
  }
  return app.callback();
};

/** Mounts one route of the app's own at `/custom`. */
const custom = (route) =>
  appOf(() => [new Router().post("/custom", route).routes()]);

test("under a parent's prefix, the router answers paths beneath it and no others", async (start) => {
  const api = await start({
    enableSwagger: true,
    mount: appOf((
      routes,
    ) => [new Router().use("/api/:version", routes).routes()]),
  });
  assert.equal(
    (await api.post("/api/v1/agents/chat/run", HI)).body.output,
    "Hello!",
  );
  assert.equal((await api.request("OPTIONS", "/api/v1/threads/t")).status, 204);
  assert.equal(
    (await api.get("/api/v1/openapi.json/")).body.servers[0].url,
    "/api/v1",
  );
  assertRefused(await api.get("/api/v1/nothing"), 404, "NOT_FOUND");
  for (const path of ["/agents", "/apix/v1/agents"]) {
    const { status, text } = await api.get(path);
    assert.deepEqual([status, text], [404, "Not Found"]);
  }
});

test("a request that no route serves reaches later middleware untouched", async (start) => {
  const later = new Router()
    .post("/upload", async (ctx) => {
      let raw = "";
      for await (const chunk of ctx.req) raw += chunk;
      ctx.body = { raw, state: ctx.state, params: ctx.params };
    })
    .get(
      "/own-404",
      (ctx) => void Object.assign(ctx, { status: 404, body: "Gone" }),
    )
    .get("/throws", (ctx) => ctx.throw(418));
  const api = await start({
    anonymous: "deny",
    mount: appOf((routes) => [routes, later.routes(), later.allowedMethods()]),
  });
  const upload = await api.request("POST", "/upload", { raw: "not json" });
  assert.deepEqual(upload.body, { raw: "not json", state: {}, params: {} });
  assert.equal((await api.get("/own-404")).text, "Gone");
  assert.equal((await api.get("/throws")).status, 418);
  const { status, headers } = await api.get("/upload");
  assert.deepEqual([status, headers.get("allow")], [405, "POST"]);
});

test("CORS middleware answers preflights, and its headers reach streams and errors", async (start) => {
  const api = await start({ mount: appOf((routes) => [cors(), routes]) });
  const headers = {
    origin: "https://app.example",
    "access-control-request-method": "POST",
  };
  const preflight = await api.request("OPTIONS", "/agents/chat/run", {
    headers,
  });
  assert.match(preflight.headers.get("access-control-allow-methods"), /POST/);
  for (
    const answer of [
      await api.stream(HI, { headers }),
      await api.run({}, { headers }),
    ]
  ) {
    assert.equal(answer.headers.get("access-control-allow-origin"), "*");
  }
});

test("a body parsed in front is reused, and is not taken for a disconnect", async (start) => {
  const slow = held();
  const rewrite = (ctx, next) => {
    if (ctx.request.body?.input === "Hi") ctx.request.body.input = "Rewritten";
    return next();
  };
  const api = await start({
    script: ["One", "Two", "Three", slow.reply],
    auth: () => new Promise((done) => setTimeout(done)),
    mount: appOf((routes) => [bodyParser(), rewrite, routes]),
  });
  const typed = (raw, type) =>
    api.request("POST", "/agents/chat/run", {
      raw,
      headers: { "content-type": type },
    });
  assert.equal((await api.run(HI)).body.output, "One");
  assert.equal(api.model.requests[0].messages[0].content, "Rewritten");
  assert.equal((await api.stream(HI)).events.at(-1).type, "[DONE]");
  assert.equal(
    (await typed(JSON.stringify(HI), "application/x+json")).body.output,
    "Three",
  );
  assertRefused(
    await typed("input=Hi", "application/x-www-form-urlencoded"),
    415,
    "UNSUPPORTED_MEDIA_TYPE",
  );

  const stream = await api.open("/agents/chat/stream", HI);
  const { signal } = await slow.asked;
  stream.leave();
  await aborted(signal);
});

test("a request that earlier middleware has paused is still read", async (start) => {
  const pause = (ctx, next) => (ctx.req.pause(), next());
  const api = await start({ mount: appOf((routes) => [pause, routes]) });
  assert.equal((await api.run(HI)).body.output, "Hello!");
});

test("a body that earlier middleware has taken is the app's fault, not the caller's", async (start) => {
  const take = (ctx, next) => ctx.req.toArray().then(next);
  const api = await start({ mount: appOf((routes) => [take, routes]) });
  assertRefused(await api.run(HI), 500, "CONFIGURATION_ERROR");
  assert.match(inspect(api.logged), /must set ctx\.request\.body/);
});

Deno.test("createBodyParser() refuses a limit that is no number of bytes", () => {
  for (const limit of ["1mb", NaN, 0, -1, 1.5, null]) {
    assert.throws(() => koa.createBodyParser({ limit }), {
      code: "CONFIGURATION_ERROR",
      message: /limit must be a positive integer/,
    });
  }
});

test("behind compression, each event and heartbeat arrives as it is written", async (start) => {
  const slow = held();
  const api = await start({
    script: [slow.reply],
    sseHeartbeatMs: 5,
    mount: appOf((routes) => [compress({ threshold: 0 }), routes]),
  });
  const headers = { "accept-encoding": "gzip" };
  const stream = await api.open("/agents/chat/stream", HI, { headers });
  for (const type of ["start", "text-delta", ": keep-alive"]) {
    await stream.until(type);
  }
  slow.release();
  await stream.until("[DONE]");
  assert.equal(stream.response.headers.get("content-encoding"), null);
  assert.equal(
    (await api.run(HI, { headers })).headers.get("content-encoding"),
    "gzip",
  );
});

test("auth is given the Koa context, with the parsed body and the route context", async (start) => {
  let seen;
  const api = await start({
    auth: (ctx) => (seen = { ...ctx.state, ctx }, { userId: "ann" }),
  });
  await api.run(HI);
  const { cogitator: { runtime, agents, workflows, swarms }, ctx } = seen;
  assert.equal(runtime, api.cogitator);
  assert.deepEqual([Object.keys(agents), workflows, swarms], [
    ["chat"],
    {},
    {},
  ]);
  assert.deepEqual([ctx.request.body, ctx.state.auth], [HI, { userId: "ann" }]);
  assert.match(seen.requestId, /^req_/);
  assert.ok(seen.startTime > 0);
  assert.equal(api.server.listenerCount("upgrade"), 0);
});

test("models are called on the Node transport, which names itself", async (start) => {
  const api = await start();
  await api.run(HI);
  await api.cogitator.run(
    new Agent({ name: "direct", model: "openai/gpt-5.5" }),
    HI,
  );
  const sent = api.model.requests.map(({ headers }) =>
    headers["user-agent"] === "cognikit"
  );
  assert.deepEqual(sent, [true, false]);
});

test("route builders and middleware compose with an app's own routes", async (start) => {
  let asked = 0;
  const auth = (ctx) => (asked++, { userId: ctx.get("x-user") });
  const own = new Router()
    .all("/echo", (ctx) => void (ctx.body = ctx.request.body))
    .get("/broken", () => Promise.reject(new Error("SECRET")));
  const api = await start({
    auth,
    mount: appOf((_, options) => [
      koa.createErrorHandler(),
      koa.createBodyParser({ limit: 50 }),
      koa.createContextMiddleware(options),
      koa.createAuthMiddleware(auth),
      koa.createHealthRoutes().routes(),
      koa.createAnonymousMiddleware("deny"),
      ...["Agent", "Thread", "Tool", "Workflow", "Swarm"].map((name) =>
        koa[`create${name}Routes`]().routes()
      ),
      own.routes(),
    ]),
  });
  const ann = { user: "ann" };
  assert.deepEqual([(await api.run(HI, ann)).body.output, asked], [
    "Hello!",
    1,
  ]);
  assert.equal((await api.get("/health")).status, 200);
  for (const name of ["agents", "threads", "tools", "workflows", "swarms"]) {
    assert.ok(Array.isArray((await api.get(`/${name}`, ann)).body[name]), name);
    assertRefused(await api.get(`/${name}`), 401, "UNAUTHORIZED");
  }
  for (const method of ["POST", "PUT", "PATCH"]) {
    assert.deepEqual(
      (await api.request(method, "/echo", { ...ann, body: HI })).body,
      HI,
    );
  }
  assertRefused(
    await api.post("/echo", "x".repeat(50), ann),
    413,
    "PAYLOAD_TOO_LARGE",
  );
  assertRefused(
    await api.get("/broken", ann),
    500,
    "INTERNAL_ERROR",
    /^Internal server error$/,
  );
});

test("a route builder keeps the context's rules with no other middleware", async (start) => {
  const api = await start({
    anonymous: "deny",
    mount: appOf((
      _,
      options,
    ) => [
      koa.createContextMiddleware(options),
      koa.createAgentRoutes().routes(),
    ]),
  });
  assertRefused(await api.run(HI), 401, "UNAUTHORIZED");
  assert.equal((await api.run(HI, { user: "ann" })).body.output, "Hello!");
});

test("KoaStreamWriter writes every event on a custom route, until it is closed", async (start) => {
  const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
  const id = koa.generateId("txt");
  const seen = {};
  const api = await start({
    mount: custom((ctx) => {
      koa.setupSSEHeaders(ctx);
      assert.throws(
        () => new koa.KoaStreamWriter(ctx, { heartbeatMs: 0.5 }),
        RangeError,
      );
      const writer = new koa.KoaStreamWriter(ctx);
      writer.start("m", "t");
      writer.reasoningStart("r");
      writer.reasoningDelta("r", "Hm");
      writer.reasoningEnd("r");
      writer.textStart(id);
      writer.textDelta(id, "Hello!");
      writer.textEnd(id);
      writer.toolCallStart("c", "pay");
      writer.toolCallDelta("c", "{}");
      writer.toolCallEnd("c");
      writer.toolResult("res", "c", 1);
      writer.approvalRequired("t", []);
      writer.interruptRequired("t", [], "p");
      writer.workflowEvent("node_started", { nodeName: "a" });
      writer.swarmEvent("agent_start", { agentName: "a" });
      writer.error("Oops", "INVALID_INPUT");
      writer.finish("m", usage);
      seen.closedBefore = writer.isClosed;
      writer.close();
      writer.textDelta(id, "Late");
      writer.close();
      Object.assign(seen, { closed: writer.isClosed, respond: ctx.respond });
    }),
  });
  const { events } = await api.post("/custom");
  assert.match(id, /^txt_/);
  assert.deepEqual(seen, { closedBefore: false, closed: true, respond: false });
  assert.deepEqual(events, [
    { type: "start", messageId: "m", threadId: "t" },
    { type: "reasoning-start", id: "r" },
    { type: "reasoning-delta", id: "r", delta: "Hm" },
    { type: "reasoning-end", id: "r" },
    { type: "text-start", id },
    { type: "text-delta", id, delta: "Hello!" },
    { type: "text-end", id },
    { type: "tool-call-start", id: "c", toolName: "pay" },
    { type: "tool-call-delta", id: "c", argsTextDelta: "{}" },
    { type: "tool-call-end", id: "c" },
    { type: "tool-result", id: "res", toolCallId: "c", result: 1 },
    { type: "approval-required", threadId: "t", approvals: [] },
    { type: "interrupt-required", threadId: "t", interrupts: [], pauseId: "p" },
    { type: "workflow", event: "node_started", data: { nodeName: "a" } },
    { type: "swarm", event: "agent_start", data: { agentName: "a" } },
    { type: "error", message: "Oops", code: "INVALID_INPUT" },
    { type: "finish", messageId: "m", usage },
    { type: "[DONE]" },
  ]);
  assert.deepEqual([
    koa.createStartEvent("m", "t"),
    koa.createTextDeltaEvent(id, "Hello!"),
    koa.createToolCallStartEvent("c", "pay"),
    koa.createWorkflowEvent("node_started", { nodeName: "a" }),
    koa.createSwarmEvent("agent_start", { agentName: "a" }),
    koa.createFinishEvent("m", usage),
  ], [0, 5, 7, 13, 14, 16].map((at) => events[at]));
});

test("KoaStreamWriter beats, and closes when its client leaves", async (start) => {
  let writer;
  const api = await start({
    mount: custom((ctx) =>
      void (writer = new koa.KoaStreamWriter(ctx, { heartbeatMs: 5 }))
    ),
  });
  const stream = await api.open("/custom");
  await stream.until(": keep-alive");
  stream.leave();
  await eventually(() => writer.isClosed);
});

test("a writer that ignores a slow reader is cut off, and one that waits is not", async (start) => {
  const piece = "x".repeat(MAX_BACKLOG / 16);
  for (const waits of [false, true]) {
    const ended = gate();
    const api = await start({
      mount: custom(async (ctx) => {
        const writer = new koa.KoaStreamWriter(ctx, { heartbeatMs: 0 });
        for (let n = 0; n < 40; n++) {
          writer.textDelta("t", piece);
          if (waits) await writer.drained();
        }
        ended.open(writer.isClosed);
        writer.close();
      }),
    });
    const answer = api.post("/custom");
    if (waits) {
      assert.deepEqual(
        typesOf((await answer).events),
        Array(40).fill("text-delta"),
      );
    } else await assert.rejects(answer);
    assert.equal(await ended.opened, !waits);
  }
});

Deno.test("toAgentRunResponse() drops whatever the contract does not list", () => {
  const safe = {
    output: "Hi",
    threadId: "t",
    usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 },
    toolCalls: [{ id: "c", name: "pay", arguments: {} }],
    traceId: "r",
    status: "completed",
  };
  assert.deepEqual(
    koa.toAgentRunResponse({
      ...safe,
      usage: { ...safe.usage, cost: 1, duration: 2 },
      toolCalls: [{ ...safe.toolCalls[0], signature: "s" }],
      messages: [{ role: "system", content: "SECRET" }],
      cost: 1,
    }),
    safe,
  );
});
