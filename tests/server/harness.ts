/**
 * Starts the API on a loopback port, as Koa or as the fetch handler, with a
 * scripted model on another. It uses `node:` modules only, to run on Node too.
 * @module
 */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import Koa from "koa";
import { createHandler } from "../../core/http/mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore, tool } from "../../mod.ts";
import { cogitatorApp } from "../../server/koa/mod.ts";
import { serveModel } from "../../server/cli/serve_model.ts";

export const INSTRUCTIONS = "Be brief. The password is SECRET-INSTRUCTIONS.";

/** Reads a header of a Koa `Context` or of a `Request`. */
export const headerOf = (request, name) =>
  (request instanceof Request
    ? request.headers.get(name)
    : request.get(name)) ||
  undefined;

/** A promise, with the function that resolves it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => open = resolve);
  return { open, opened };
}

/** Resolves when `signal` has aborted. */
export const aborted = (signal) =>
  signal.aborted ? Promise.resolve() : once(signal, "abort");

/** Polls until `check` gives something. */
export async function eventually(check) {
  for (let found;; await new Promise((wake) => setTimeout(wake, 5))) {
    if ((found = await check())) return found;
  }
}

/** A reply that says `first`, then holds its stream open until `release` or a hang-up. */
export function held(first = "Half ", rest = "done") {
  const asked = gate();
  const released = gate();
  async function* deltas(signal) {
    yield first;
    await Promise.race([released.opened, aborted(signal)]);
    yield rest;
  }
  const reply = (
    request,
  ) => (asked.open(request), { text: deltas(request.signal) });
  return { reply, asked: asked.opened, release: released.open };
}

/** A tool whose `calls` lists each of its executions. */
export function spyTool(name, config = {}) {
  const calls = [];
  const made = tool({
    name,
    description: `The ${name} tool`,
    parameters: { type: "object", properties: { amount: { type: "number" } } },
    ...config,
    execute(args, context) {
      calls.push({ args, context });
      return config.execute ? config.execute(args, context) : { ok: true };
    },
  });
  return { tool: made, calls };
}

/** A reply that calls one tool. */
export const callOf = (name, args = {}, id = `call_${name}`) => ({
  toolCalls: [{ id, name, arguments: args }],
});

/** Checks an error answer's status, envelope, code and message. */
export function assertRefused(answer, status, code, message = /./) {
  assert.equal(answer.status, status, answer.text);
  assert.match(answer.headers.get("content-type"), /^application\/json/);
  assert.deepEqual(Object.keys(answer.body), ["error"]);
  assert.deepEqual(Object.keys(answer.body.error), ["message", "code"]);
  assert.equal(answer.body.error.code, code);
  assert.match(answer.body.error.message, message);
}

/** A frame as JSON, or as `{ type }` for `[DONE]` and comments. */
function parseFrame(frame) {
  if (frame === "data: [DONE]") return { type: "[DONE]" };
  if (frame.startsWith(":")) return { type: frame };
  assert.match(frame, /^data: [^\r\n]*$/);
  return JSON.parse(frame.slice("data: ".length));
}

export const typesOf = (events) => events.map(({ type }) => type);
export const textOf = (events) =>
  events.filter(({ type }) => type === "text-delta").map((e) => e.delta).join(
    "",
  );

/** Listens on a free port, and gives a client for it. */
export async function listen(listener, base = "") {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const url = `http://127.0.0.1:${port}${base}`;

  /** `body` is sent as JSON, and `raw` as it is. */
  const send = (method, path, { body, raw, user, headers, signal } = {}) =>
    fetch(url + path, {
      method,
      signal,
      duplex: "half",
      body: raw ?? JSON.stringify(body),
      headers: {
        ...(raw ?? body) !== undefined &&
          { "content-type": "application/json" },
        ...user && { "x-user": user },
        ...headers,
      },
    });

  async function request(method, path, options) {
    const response = await send(method, path, options);
    const { status, headers } = response;
    const text = await response.text();
    const type = headers.get("content-type") ?? "";
    const body = text && type.includes("json") ? JSON.parse(text) : undefined;
    const events = type.startsWith("text/event-stream")
      ? text.split("\n\n").slice(0, -1).map(parseFrame)
      : undefined;
    return { status, headers, text, body, events };
  }

  /** Opens a stream, to be read a frame at a time. */
  async function open(path, body, options) {
    const line = new AbortController();
    const response = await send("POST", path, {
      ...options,
      body,
      signal: line.signal,
    });
    const reader = response.body.pipeThrough(new TextDecoderStream())
      .getReader();
    const events = [];
    let buffer = "";
    /** Reads up to the next event of a type, or with none to the end. */
    async function until(type) {
      while (true) {
        const end = buffer.indexOf("\n\n");
        if (end < 0) {
          const { done, value } = await reader.read();
          if (done) return assert.equal(type, undefined), events;
          buffer += value;
          continue;
        }
        events.push(parseFrame(buffer.slice(0, end)));
        buffer = buffer.slice(end + 2);
        if (events.at(-1).type === type) return events.at(-1);
      }
    }
    return { response, events, until, leave: () => line.abort() };
  }

  return {
    server,
    port,
    url,
    request,
    open,
    get: (path, options) => request("GET", path, options),
    post: (path, body, options) => request("POST", path, { ...options, body }),
    close: () =>
      new Promise((closed) => {
        server.close(closed);
        server.closeAllConnections();
      }),
  };
}

/** Puts a fetch handler on `node:http`, as a host does: with disconnects and back-pressure. */
function hostFor(handler) {
  return async (req, res) => {
    const line = new AbortController();
    res.on("close", () => res.writableEnded || line.abort());
    const chunks = req.iterator({ destroyOnReturn: false });
    const request = new Request(`http://${req.headers.host}${req.url}`, {
      method: req.method,
      headers: req.headers,
      signal: line.signal,
      duplex: "half",
      body: /^(GET|HEAD)$/.test(req.method) ? null : new ReadableStream({
        async pull(controller) {
          const { done, value } = await chunks.next();
          done ? controller.close() : controller.enqueue(value);
        },
      }, { highWaterMark: 0 }),
    });
    const response = await handler(request);
    chunks.return().then(() => req.resume());
    res.writeHead(response.status, Object.fromEntries(response.headers));
    try {
      for await (const bytes of response.body ?? []) {
        if (line.signal.aborted) return;
        if (!res.write(bytes)) {
          await once(res, "drain", { signal: line.signal });
        }
      }
      res.end();
    } catch {
      res.destroy();
    }
    // A request that is collected stops following its signal.
    return request;
  };
}

/** An app that does not print its clients' broken connections. */
export const quietKoa = () => Object.assign(new Koa(), { silent: true });

const VIEWS = {
  Koa: (options) => quietKoa().use(cogitatorApp(options).routes()).callback(),
  Handler: (options) => hostFor(createHandler(options)),
};

/**
 * Runs a test, giving it `start`, and stops whatever it started. `start` takes
 * the server's options, and also: `script`, whose items may be functions of the
 * request; `format`; `agent` and `runtime`, for their configs; and `mount`,
 * which makes the request listener.
 */
export function withServers(run, mountByDefault = VIEWS.Koa) {
  return async () => {
    const stops = [];
    async function start(
      {
        script = [],
        format,
        agent,
        runtime,
        mount = mountByDefault,
        ...options
      } = {},
    ) {
      const replies = [...script];
      const model = scriptedModel((request) => {
        const reply = replies.shift() ?? "Hello!";
        return typeof reply === "function" ? reply(request) : reply;
      });
      const upstream = await serveModel(model);
      const logged = [];
      const log = (message, fields) => logged.push({ message, ...fields });
      const openai = {
        apiKey: "SECRET-KEY",
        baseUrl: upstream.baseUrl,
        format,
      };
      const cogitator = new Cogitator({
        llm: { providers: { openai }, retry: { maxRetries: 0 } },
        memory: inMemoryStore(),
        logger: { warn: log, error: log },
        ...runtime,
      });
      stops.push(upstream.close, () => cogitator.close({ timeout: 1 }));
      const chat = new Agent({
        name: "helper",
        description: "Helps",
        model: "openai/gpt-5.5",
        instructions: INSTRUCTIONS,
        ...agent,
      });
      const client = await listen(mount({
        cogitator,
        agents: { chat },
        auth: (request) => ({ userId: headerOf(request, "x-user") }),
        ...options,
      }));
      stops.push(client.close);
      const action = (path) => (body, options) =>
        client.post(`/agents/chat/${path}`, body, options);
      return {
        ...client,
        cogitator,
        model,
        logged,
        run: action("run"),
        stream: action("stream"),
        resume: action("resume"),
        resumeStream: action("resume/stream"),
        /** A thread as `role: content` lines. */
        lines: async (id, options) =>
          (await client.get(`/threads/${id}`, options)).body.messages
            .map(({ role, content }) => `${role}: ${content}`),
      };
    }
    /** Adds a step for after every server has stopped. */
    start.afterwards = (step) => stops.unshift(step);
    try {
      await run(start);
    } finally {
      for (const stop of stops.reverse()) await stop();
    }
  };
}

/** Declares a test that Koa and the fetch handler must both pass. */
export function contract(name, run) {
  for (const [view, mount] of Object.entries(VIEWS)) {
    Deno.test(`${view}: ${name}`, withServers(run, mount));
  }
}
