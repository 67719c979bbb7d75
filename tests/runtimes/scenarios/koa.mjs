import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { Agent, Cogitator, parseSSEStream } from "@cognikit/core";
import { cogitatorApp, setupWebSocket } from "@cognikit/core/koa";
import { sqliteStore } from "@cognikit/core/sqlite";
import { scriptedModel } from "@cognikit/core/testing";
import Koa from "koa";
import WebSocket from "ws";
import { ANSWER, same, weatherService } from "./support.mjs";

/** Serves the agents from a SQLite file for as long as `use` takes. */
async function serving(path, modelOrigin, use) {
  const memory = sqliteStore({ path });
  const providers = { openai: { apiKey: "key", baseUrl: `${modelOrigin}/v1` } };
  const { cogitator, agents } = weatherService({ memory, llm: { providers } });
  agents.echo = new Agent({
    name: "echo",
    model: "openai/m",
    instructions: "Echo.",
  });
  const router = cogitatorApp({ cogitator, agents, enableSwagger: true });
  const server = createServer(new Koa().use(router.routes()).callback());
  const sockets = await setupWebSocket(server, { runtime: cogitator, agents });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await use(`http://127.0.0.1:${server.address().port}`);
  } finally {
    sockets.close();
    await cogitator.close();
    await memory.close();
    server.close();
    server.closeAllConnections();
  }
}

function post(url, body) {
  const headers = { "content-type": "application/json" };
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
}

async function overSocket(origin, payload) {
  const socket = new WebSocket(`${origin.replace("http", "ws")}/ws`);
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "run", payload }));
  let text = "";
  return new Promise((resolve, reject) => {
    socket.on("message", (data) => {
      const { type, payload } = JSON.parse(data);
      if (type === "error") reject(new Error(String(data)));
      else if (payload.type === "token") text += payload.delta;
      else if (payload.type === "complete") resolve(text);
    });
  }).finally(() => socket.close());
}

/** Whether a client that stalls on an answer of 30 MB still gets all of it. */
async function waitsForSlowReader() {
  let left = 600;
  const text = (function* () {
    while (left--) yield ".".repeat(50_000);
  })();
  const runtime = new Cogitator();
  const agents = {
    a: new Agent({ name: "a", model: scriptedModel([{ text }]) }),
  };
  const server = createServer();
  const sockets = await setupWebSocket(server, { runtime, agents });
  await once(server.listen(0, "127.0.0.1"), "listening");

  // By hand, since Bun's WebSocket client cannot stop reading.
  const client = connect(server.address().port, "127.0.0.1").pause();
  client.write(
    "GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
      `Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${
        "A".repeat(22)
      }==\r\n\r\n`,
  );
  const [held] = await once(sockets, "connection");
  const payload = { type: "agent", name: "a", input: "Hi" };
  const run = JSON.stringify({ type: "run", payload });
  client.write(Uint8Array.of(0x81, 0x80 + run.length, 0, 0, 0, 0));
  client.write(run);
  const isOpen = () => held.readyState === held.OPEN;
  const turn = () => new Promise(setImmediate);
  while (isOpen() && held.bufferedAmount <= 65_536) await turn();
  for (let n = 0; n < 2_000; n++) await turn();
  const waited = left > 0 && isOpen();

  // The text comes once in tokens, and again in the result.
  let bytes = 0;
  client.on("data", ({ length }) => bytes += length).resume();
  while (isOpen() && bytes < 60e6) await turn();
  client.destroy();
  await runtime.close();
  server.close();
  return waited && bytes >= 60e6;
}

export default async function ({ origin: modelOrigin }) {
  same(await waitsForSlowReader(), true);

  const path = `${mkdtempSync("store-")}/agents.db`;
  const question = { input: "Is it cold?", threadId: "trip" };

  await serving(path, modelOrigin, async (origin) => {
    const { body } = await post(`${origin}/agents/weather/stream`, question);
    let text = "";
    for await (const { data } of parseSSEStream(body)) {
      if (data.includes('"text-delta"')) text += JSON.parse(data).delta;
    }
    same(text, ANSWER);

    const run = { type: "agent", name: "weather", input: "Is it cold?" };
    same(await overSocket(origin, run), ANSWER);

    // This agent's model is behind a socket, so it takes the node:http transport.
    const echo = await post(`${origin}/agents/echo/run`, { input: "東京" });
    same((await echo.json()).output, "東京");

    const docs = `${origin}/docs`;
    const page = await (await fetch(docs)).text();
    const [script] = page.match(/[^"]*swagger-ui-bundle\.js[^"]*/);
    const swagger = await (await fetch(new URL(script, docs))).text();
    same(swagger.includes("SwaggerUIBundle"), true);
  });

  await serving(path, modelOrigin, async (origin) => {
    const { messages } = await (await fetch(`${origin}/threads/trip`)).json();
    same([messages[0].content, messages.at(-1).content], [
      question.input,
      ANSWER,
    ]);
  });
}
