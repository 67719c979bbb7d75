import assert from "node:assert/strict";
import process from "node:process";
import { inspect } from "node:util";
import { agentWith, isRunning, startServer, until } from "./support.ts";

const free = { requiresApproval: false, prefix: "" };
const calls = (server) => server.seen().filter((line) => line !== "goodbye");

for (
  const [transport, era] of [
    ["stdio", "legacy"],
    ["http", "legacy"],
    ["http", "modern"],
  ]
) {
  const over = `(${transport}, ${era})`;

  Deno.test(`a server that dies gives an unknown outcome, and a repeat waits for approval ${over}`, async () => {
    await using server = await startServer(transport, era);
    const { use, ask } = agentWith(await server.connect(free));
    assert.match(await use("die"), /^Outcome unknown: .*gave no answer/);
    await server.restart();
    assert.equal(await use("peek"), "Seen");
    assert.equal((await ask("die")).pendingApprovals[0].mayRepeat, true);
    assert.deepEqual(calls(server), ["die", "peek"]);
  });

  Deno.test(`stopping a run cancels its call, and keeps the server ${over}`, async () => {
    await using server = await startServer(transport, era);
    const { use, ask } = agentWith(await server.connect(free));
    const stop = new AbortController();
    const stopped = assert.rejects(ask("wait", {}, { signal: stop.signal }), {
      code: "RUN_ABORTED",
    });
    await until(() => server.seen().includes("wait"));
    stop.abort();
    await stopped;
    await until(() => server.seen().includes("cancelled"));
    assert.equal(await use("peek"), "Seen");
    assert.equal(server.pids().length, 1);
  });

  Deno.test(`a call that hangs times out, and the run goes on ${over}`, async () => {
    await using server = await startServer(transport, era);
    const tools = { wait: { timeout: 50 } };
    const { use } = agentWith(await server.connect({ ...free, tools }));
    assert.match(await use("wait"), /^Outcome unknown: .*longer than 50 ms/);
    assert.equal(await use("peek"), "Seen");
  });
}

Deno.test("a frozen child is replaced, once for all the calls that need it", async () => {
  await using server = await startServer("stdio");
  const tools = { freeze: { timeout: 500 } };
  const mcp = await server.connect({ ...free, tools });
  assert.match(await agentWith(mcp).use("freeze"), /^Outcome unknown/);
  const answers = [1, 2, 3].map(() => agentWith(mcp).use("peek"));
  assert.deepEqual(await Promise.all(answers), ["Seen", "Seen", "Seen"]);
  assert.equal(server.pids().length, 2);
  await until(() => !isRunning(server.pids()[0]));
});

Deno.test("a server that is down gives a call that did not run, and one that forgot its session a new one", async () => {
  await using server = await startServer("http");
  const { use } = agentWith(await server.connect(free));
  await server.restart();
  assert.equal(await use("peek"), "Seen");
  await server.stop();
  assert.match(await use("peek"), /^Not run/);
  assert.equal(server.logged[0].server, "shop");
  await server.restart();
  assert.equal(await use("peek"), "Seen");
  assert.deepEqual(calls(server), ["peek", "peek"]);
});

Deno.test("close() ends the child and its calls, and starts no other", async () => {
  await using server = await startServer("stdio");
  const mcp = await server.connect(free);
  const waiting = agentWith(mcp).use("wait");
  await until(() => server.seen().includes("wait"));
  await mcp.close();
  assert.match(await waiting, /^Outcome unknown/);
  assert.match(await agentWith(mcp).use("peek"), /^Not run/);
  assert.deepEqual(server.pids().map(isRunning), [false]);
});

Deno.test("close() ends an HTTP session", async () => {
  await using server = await startServer("http");
  await (await server.connect()).close();
  assert.deepEqual(server.seen(), ["goodbye"]);
});

Deno.test("a tool that the server lacks is named, and no child is left", async () => {
  await using server = await startServer("stdio");
  for (const options of [{ include: ["ad"] }, { tools: { ad: {} } }]) {
    await assert.rejects(server.connect(options), {
      code: "CONFIGURATION_ERROR",
      message: /"shop" has no tool "ad". Its tools are: add, /,
    });
  }
  assert.deepEqual(server.pids().map(isRunning), [false, false]);
});

Deno.test("a program that is missing, exits or stays silent is an error that says so", async () => {
  await using server = await startServer("stdio");
  const silent = ["eval", "for await (const _ of Deno.stdin.readable);"];
  for (
    const [options, message] of [
      [{ command: `${process.execPath}-missing` }, /does not exist/],
      [{ args: ["eval", ""] }, /CONNECTION_CLOSED/],
      [{ args: silent, connectTimeout: 50 }, /no answer in 50 ms/],
    ]
  ) {
    const code = "UNAVAILABLE";
    await assert.rejects(server.connect(options), { code, message });
  }
});

Deno.test("a failure to connect shows no key from the URL", async () => {
  await using server = await startServer("http");
  const options = { url: `${server.target.url}?key=hunter2`, headers: {} };
  const refused = await server.connect(options).catch((error) => error);
  assert.match(refused.message, /MCP server "shop": HTTP 401/);
  await server.stop();
  const down = await server.connect(options).catch((error) => error);
  assert.equal(down.code, "UNAVAILABLE");
  assert.doesNotMatch(inspect([refused, down], { depth: 9 }), /hunter2/);
});

for (const type of ["application/json", "text/event-stream"]) {
  Deno.test(`an endless answer is cut off at 128 MiB (${type})`, async () => {
    await using server = await startServer("http");
    const mebibyte = new TextEncoder().encode(":".padEnd(2 ** 20 - 1) + "\n");
    let taken = 0;
    const endless = new ReadableStream({
      pull: (controller) =>
        ++taken > 200 ? controller.close() : controller.enqueue(mebibyte),
    });
    const flooding = (url, init) =>
      /tools\/call/.test(init.body) && !endless.locked && taken < 2
        ? new Response(endless, { headers: { "content-type": type } })
        : fetch(url, init);
    const { use } = agentWith(
      await server.connect({ ...free, fetch: flooding }),
    );
    assert.match(await use("peek"), /^Outcome unknown/);
    assert.ok(taken > 128 && taken < 135, `${taken}`);
  });
}

Deno.test("a call ends when its answer is cut off, though the server could resume it", async () => {
  await using server = await startServer("http");
  const encode = (text) => new TextEncoder().encode(text);
  const mebibyte = encode(":".padEnd(2 ** 20 - 1) + "\n");
  const streaming = (source) =>
    new Response(new ReadableStream(source), {
      headers: { "content-type": "text/event-stream" },
    });
  const resumable = (url, init) => {
    if (init.headers.has("last-event-id")) return streaming({});
    if (!/tools\/call/.test(init.body)) return fetch(url, init);
    return streaming({
      start: (controller) => controller.enqueue(encode("id: 1\ndata: \n\n")),
      pull: (controller) => controller.enqueue(mebibyte),
    });
  };
  const { use } = agentWith(
    await server.connect({ ...free, fetch: resumable }),
  );
  assert.match(await use("peek"), /^Outcome unknown: .*gave no answer/);
});

Deno.test("an answer's reason phrase may be in any language", async () => {
  await using server = await startServer("http");
  // Node's fetch gives such a phrase, though no Response can be made with it.
  const polite = async (url, init) =>
    Object.defineProperty(await fetch(url, init), "statusText", {
      value: "Хорошо",
    });
  const { use } = agentWith(await server.connect({ ...free, fetch: polite }));
  assert.equal(await use("peek"), "Seen");
});
