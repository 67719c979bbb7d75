import assert from "node:assert/strict";
import { join } from "node:path";
import { entries } from "../../scripts/manifests.mjs";
import { node, run, write } from "../support/project.ts";
import { ROOT } from "../support/repository.ts";
import { toolPath } from "../support/tools.ts";

const OLDEST = toolPath("typescript-5.0/bin/tsc");
const CURRENT = join(ROOT, "node_modules/typescript/bin/tsc");

// Each expected error shows that a type arrived, and did not decay to `any`.
const CLIENT = `
  import { Agent, chatMachine, Cogitator, streamChat, tool } from "@cognikit/core";
  import { createActor } from "xstate";

  export async function main(): Promise<string> {
    const messages = [{ role: "user" as const, content: "Hi" }];
    for await (const chunk of streamChat({ api: "/api/chat", messages })) {
      if (chunk.type === "text-delta") chunk.textDelta.trim();
      // @ts-expect-error
      chunk.textDelta;
    }
    // @ts-expect-error
    createActor(chatMachine).send({ type: "NO_SUCH_EVENT" });
    const tools = [tool({ name: "t", description: "T", parameters: {}, execute: () => 1 })];
    const agent = new Agent({ name: "a", model: "openai/m", instructions: "Hi", tools });
    // @ts-expect-error
    await new Cogitator().run(agent, { input: 1 });
    return (await new Cogitator().run(agent, { input: "Hi" })).output;
  }`;

const SERVER = `
  import Router from "@koa/router";
  import Koa from "koa";
  import { Cogitator } from "@cognikit/core";
  import { cogitatorApp } from "@cognikit/core/koa";
  import { sqliteStore } from "@cognikit/core/sqlite";
  export type {
    AgentRunRequest, AgentRunResponse, AnonymousPolicy, AuthContext, AuthFunction,
    AuthorizeThread, BodyParserOptions, CogitatorAppOptions, DepsFunction, ErrorResponse,
    RouteContext, RunLimits, SwarmRunResponse, WebSocketAuthFunction, WebSocketConfig,
    WebSocketDepsFunction, WebSocketRunPayload, WorkflowStatusResponse,
  } from "@cognikit/core/koa";

  const cogitator = new Cogitator({ memory: sqliteStore({ path: "a.db" }) });
  const router = cogitatorApp({ cogitator, auth: (ctx) => ({ userId: ctx.get("user") }) });
  new Koa().use(router.routes());
  new Router().use("/api", router.routes());
  // @ts-expect-error
  cogitatorApp({ cogitator, auth: (ctx) => ctx.get(1) });`;

// These exist to drive an optional peer, so their types may name it.
const NEED_A_PEER = ["./queue", "./mcp", "./otel"];

const reexports = (wanted) =>
  entries.filter(wanted).map(({ subpath }, n) =>
    `export * as entry${n} from "${subpath.replace(".", "@cognikit/core")}";`
  ).join("\n");

/** Type-checks `files`, and our declarations with them. */
function check(tsc, files, options) {
  for (const [name, code] of Object.entries(files)) {
    write(`types/${name}`, code);
  }
  const compilerOptions = {
    strict: true,
    noEmit: true,
    esModuleInterop: true,
    target: "ES2022",
    types: [],
    ...options,
  };
  const project = write(
    "types/tsconfig.json",
    JSON.stringify({ compilerOptions, files: Object.keys(files) }),
  );
  assert.equal(run(node(20), tsc, "-p", project), "");
}

const NODE = { module: "Node16", moduleResolution: "Node16" };
const BUNDLER = { module: "ESNext", moduleResolution: "Bundler" };

for (const [version, tsc] of [["5.0", OLDEST], ["of today", CURRENT]]) {
  Deno.test(`TypeScript ${version} checks the root entry from ESM and CommonJS`, () => {
    check(tsc, { "client.mts": CLIENT, "client_too.cts": CLIENT }, NODE);
  });

  Deno.test(`TypeScript ${version} checks the root entry for a bundler`, () => {
    check(tsc, { "client.ts": CLIENT }, BUNDLER);
  });
}

const WEB = reexports(({ source }) => !source.startsWith("./server/"));

for (
  const [where, tsc, options] of [
    ["under node10", OLDEST, {
      module: "CommonJS",
      moduleResolution: "Node10",
    }],
    ["in a worker", CURRENT, { ...BUNDLER, lib: ["ES2022", "WebWorker"] }],
    ["with no DOM", CURRENT, { ...NODE, lib: ["ES2022"], types: ["node"] }],
  ]
) {
  Deno.test(`the entry points that run anywhere type-check ${where}`, () => {
    check(tsc, { "web.ts": CLIENT + WEB }, options);
  });
}

Deno.test("a Koa app and every entry point that needs no peer type-check with none installed", () => {
  const code = SERVER + reexports((it) => !NEED_A_PEER.includes(it.subpath));
  check(CURRENT, { "server.mts": code, "server_too.cts": code }, NODE);
});
