/**
 * A real server with a WebSocket on it, and a client that reads frames in order.
 * @module
 */

import { on, once } from "node:events";
import { createServer } from "node:http";
import { WebSocket } from "ws";
import { Agent, Cogitator } from "../../mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { setupWebSocket } from "../../server/koa/mod.ts";

/** An agent called `a`, and the scripted model behind it. */
export function agentWith(script, config = {}) {
  const model = scriptedModel(script);
  return { model, agents: { a: new Agent({ name: "a", model, ...config }) } };
}

/** A reply that says "Half" and then stays open until its caller hangs up. */
export function endless({ signal }) {
  return {
    text: (async function* () {
      yield "Half";
      if (!signal.aborted) await once(signal, "abort");
    })(),
  };
}

async function connect(url, options) {
  const socket = new WebSocket(url, options);
  const messages = on(socket, "message");
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "open");
  const next = async () => JSON.parse((await messages.next()).value[0]);
  const send = (frame) => socket.send(JSON.stringify(frame));
  /** Reads up to and including the frame that ends a run. */
  const rest = async () => {
    const frames = [];
    do frames.push(await next()); while (
      frames.at(-1).type !== "error" &&
      !/^(complete|cancelled)$/.test(frames.at(-1).payload?.type)
    );
    return frames;
  };
  /** Sends a frame, and gives the result or the error frame that ends it. */
  const ask = async (type, payload) => {
    send({ type, payload });
    const last = (await rest()).at(-1);
    return last.payload?.result ?? last;
  };
  const run = (payload?) =>
    ask("run", { type: "agent", name: "a", input: "Hi", ...payload });
  return { socket, closed, send, next, rest, ask, run };
}

/** Gives `use` a listening server with a socket at `/ws`, and closes everything afterwards. */
export async function withSockets(
  { runtime: settings, before, context, config }: Record<string, unknown>,
  use,
) {
  const logged = [];
  const log = (message, fields) => logged.push({ message, ...fields });
  const runtime = new Cogitator({
    logger: { warn: log, error: log },
    ...settings,
  });
  const server = createServer();
  const streams = [];
  server.on("connection", (stream) => streams.push(stream));
  await before?.({ runtime, server });
  const sockets = await setupWebSocket(
    server,
    { runtime, agents: {}, workflows: {}, swarms: {}, ...context },
    config,
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const clients = [];
  try {
    await use({
      runtime,
      server,
      sockets,
      streams,
      logged,
      host,
      async connect(options?, path = "/ws") {
        clients.push(await connect(`ws://${host}${path}`, options));
        return clients.at(-1);
      },
    });
  } finally {
    for (const { socket } of clients) socket.terminate();
    await Promise.all(clients.map(({ closed }) => closed));
    await runtime.close();
    await new Promise((closed) => server.close(closed));
  }
}
