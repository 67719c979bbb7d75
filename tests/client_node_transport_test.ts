import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import process from "node:process";
import { promisify } from "node:util";
import { runChat } from "../mod.ts";
import { nodeTransport } from "../server/transport/node_transport.ts";
import { evalArgs } from "./support/eval_args.ts";
import { delta, DONE, holds, says, wireServer } from "./support/wire_server.ts";

const call = ({ api }, more) =>
  runChat({
    api,
    model: "m",
    messages: [{ role: "user", content: "Hi" }],
    transport: nodeTransport(),
    retry: false,
    ...more,
  }).done;
const turn = () => new Promise((resolve) => setTimeout(resolve));

/** Calls until the server sees a socket for the second time; gives whether it ever did. */
async function reuses(server, after = () => {}, more = {}) {
  for (let round = 0; round < 30; round++) {
    await call(server, more);
    after(server.requests.at(-1).response);
    if (new Set(server.requests.map((r) => r.socket)).size <= round) {
      return true;
    }
    await turn();
  }
  return false;
}

Deno.test("nodeTransport() reuses connections and asks for no compression", async () => {
  await using server = await wireServer(says("ok"));
  assert.ok(await reuses(server));
  assert.equal(server.requests[0].headers["accept-encoding"], "identity");
});

Deno.test("nodeTransport() keeps a connection whose body ends after the terminal event", async () => {
  await using server = await wireServer(holds(delta("ok") + DONE));
  assert.ok(await reuses(server, (response) => response.end()));
});

Deno.test("fetch keeps a connection whose body ends after the terminal event", async () => {
  await using server = await wireServer(holds(delta("ok") + DONE));
  assert.ok(await reuses(server, (response) => response.end(), { fetch }));
});

Deno.test("nodeTransport() repeats a request whose pooled socket had gone stale", async () => {
  const used = new Set();
  let resets = 0;
  await using server = await wireServer((response, seen) => {
    if (used.has(seen.socket)) return resets++, seen.socket.destroy();
    used.add(seen.socket);
    says("ok")(response, seen);
  });
  for (let round = 0; round < 30 && !resets; round++) {
    assert.equal((await call(server)).message.content, "ok");
    await turn();
  }
  assert.equal(resets, 1);
});

Deno.test("a fetch option wins over the transport", async () => {
  await using server = await wireServer(says("ok"));
  const transport = () => assert.fail("the transport was used");
  assert.equal(
    (await call(server, { fetch, transport })).message.content,
    "ok",
  );
});

/** Runs a call in a process of its own, which must end by itself. Gives the reply's text. */
async function inChild(api, { env = {}, before = "" } = {}) {
  const from = (path) => JSON.stringify(new URL(path, import.meta.url).href);
  const { stdout } = await promisify(execFile)(
    process.execPath,
    evalArgs(
      `import { runChat } from ${from("../core/chat/run_chat.ts")};
     import { nodeTransport } from ${
        from("../server/transport/node_transport.ts")
      };
     ${before}
     const { done } = runChat({ api: "${api}", model: "m", transport: nodeTransport(),
       messages: [{ role: "user", content: "Hi" }] });
     console.log((await done).message.content);`,
    ),
    {
      env: {
        ...Object.fromEntries(
          Object.entries(process.env).filter(([name]) => !/proxy/i.test(name)),
        ),
        ...env,
      },
    },
  );
  return stdout.trim();
}

Deno.test("nodeTransport() lets the process end, with a socket idle or held open", async () => {
  await using server = await wireServer(says("ok"), holds(delta("ok") + DONE));
  assert.equal(await inChild(server.api), "ok");
  assert.equal(await inChild(server.api), "ok");
});

Deno.test("nodeTransport() honours HTTP_PROXY and NO_PROXY", async () => {
  await using proxy = await wireServer(says("proxied"));
  await using server = await wireServer(says("direct"));
  const env = { HTTP_PROXY: proxy.origin };
  assert.equal(
    await inChild(server.api, { env: { ...env, NODE_USE_ENV_PROXY: "1" } }),
    "proxied",
  );
  assert.equal(
    await inChild(server.api, { env: { ...env, NO_PROXY: "127.0.0.1" } }),
    "direct",
  );
  assert.equal(server.requests[0].headers["user-agent"], "cognikit");
});

Deno.test("nodeTransport() hands over to fetch under a global dispatcher", async () => {
  await using server = await wireServer(says("ok"));
  const before = `await fetch("data:,");
    for (const version of [1, 2]) {
      const slot = Symbol.for("undici.globalDispatcher." + version);
      const inner = globalThis[slot];
      globalThis[slot] = new (class ProxyAgent {
        dispatch = (...args) => inner.dispatch(...args);
      })();
    }`;
  assert.equal(await inChild(server.api, { before }), "ok");
  assert.match(server.requests[0].headers["user-agent"], /^(Deno|node)/);
});

Deno.test("nodeTransport() hands over to a global fetch that has been replaced", async () => {
  await using server = await wireServer(says("direct"));
  const before = `globalThis.fetch = async () =>
    Response.json({ message: { content: "mocked" } });`;
  assert.equal(await inChild(server.api, { before }), "mocked");
  assert.equal(server.requests.length, 0);
});
