/**
 * An MCP server on the official SDK: `server.ts stdio|http DIR ERA`. It notes each
 * start, call and cancellation in DIR/log, and takes its port from DIR/port.
 * @module
 */

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import process from "node:process";
import {
  createMcpHandler,
  ProtocolError,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [transport, dir, era] = process.argv.slice(2);
const note = (line) => appendFileSync(`${dir}/log`, `${line}\n`);
const say = (text) => ({ content: [{ type: "text", text }] });
const numbers = {
  type: "object",
  properties: { a: { type: "number" }, b: { type: "number" } },
  required: ["a", "b"],
};
const sum = { type: "object", required: ["sum"] };
const odd = (a) => ({ type: "object", properties: { a } });

const TOOLS = {
  add: {
    inputSchema: numbers,
    outputSchema: sum,
    run: ({ a, b }) => ({
      ...say(`${a + b}`),
      structuredContent: { sum: a + b },
    }),
  },
  misfit: {
    outputSchema: sum,
    run: () => ({ content: [], structuredContent: {} }),
  },
  peek: { annotations: { readOnlyHint: true }, run: () => say("Seen") },
  env: { run: () => say(JSON.stringify(process.env)) },
  photo: {
    run: () => ({
      content: [
        { type: "text", text: "A cat" },
        { type: "image", data: "UElD", mimeType: "image/png" },
        { type: "audio", data: "V0FW", mimeType: "audio/wav" },
        { type: "resource", resource: { uri: "note:1", text: "On a mat" } },
      ],
      structuredContent: { cats: 1 },
    }),
  },
  refuse: { run: () => ({ ...say("No such order"), isError: true }) },
  crash: {
    run() {
      throw new ProtocolError(-32603, "password hunter2 was refused");
    },
  },
  die: {
    async run(_, { notify }) {
      // Over HTTP this begins the answer's stream, which is then cut.
      const params = { progressToken: 1, progress: 1 };
      await notify({ method: "notifications/progress", params });
      await new Promise(() => setTimeout(process.exit, 50, 1));
    },
  },
  wait: {
    run: (_, { signal }) =>
      new Promise(() => signal.onabort = () => note("cancelled")),
  },
  freeze: {
    run: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  },
  "files.read": { run: () => say("dot") },
  "files/read": { run: () => say("slash") },
  ["long".repeat(30)]: { run: () => say("long") },
  pattern: { inputSchema: odd({ pattern: "(?P<n>x)" }), run: () => say("ok") },
  dangling: { inputSchema: odd({ $ref: "#/none" }), run: () => say("ok") },
};

function build() {
  const info = { name: "test", version: "1" };
  const server = new Server(info, { capabilities: { tools: {} } });
  const tools = Object.entries(TOOLS).map(([name, { run: _, ...rest }]) => (
    { name, description: name, inputSchema: { type: "object" }, ...rest }
  ));
  server.setRequestHandler("tools/list", ({ params }) => {
    const from = Number(params?.cursor ?? 0), to = from + 4;
    const more = to < tools.length && { nextCursor: `${to}` };
    return { tools: tools.slice(from, to), ...more };
  });
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => {
    note(params.name);
    return TOOLS[params.name].run(params.arguments, mcpReq);
  });
  return server;
}

const sessions = new Map();

async function withSessions(request) {
  const id = request.headers.get("mcp-session-id");
  const lost = new Response(null, { status: 404 });
  if (id) return sessions.get(id)?.handleRequest(request) ?? lost;
  const session = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, session),
    onsessionclosed: () => note("goodbye"),
  });
  await build().connect(session);
  return session.handleRequest(request);
}

appendFileSync(`${dir}/pids`, `${process.pid}\n`);
if (transport === "stdio") {
  serveStdio(build, { legacy: era === "modern" ? "reject" : "serve" });
} else {
  const handle = era === "modern"
    ? createMcpHandler(build, { legacy: "reject" }).fetch
    : withSessions;
  const file = `${dir}/port`;
  Deno.serve(
    {
      hostname: "127.0.0.1",
      port: existsSync(file) ? Number(readFileSync(file, "utf8")) : 0,
      onListen: ({ port }) => console.log(`${port}`),
    },
    (request) =>
      request.headers.get("authorization") === "Bearer key"
        ? handle(request)
        : new Response("Who is there?", { status: 401 }),
  );
}
