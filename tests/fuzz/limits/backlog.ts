// What waits for a reader who is behind, in the smallest pieces that can pile up.
import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { setImmediate as turn } from "node:timers/promises";
import Koa from "koa";
import { KoaStreamWriter } from "../../../server/koa/mod.ts";
import { withSockets } from "../../server/sockets.ts";
import { until } from "./support.ts";

const LIMIT = 16 * 2 ** 20;

/** Gives a tally of the `bytes` that reach `target[method]` from now on. */
function tally(target, method) {
  const passed = { bytes: 0 };
  const original = target[method].bind(target);
  target[method] = (text, ...rest) => {
    passed.bytes += text.length;
    return original(text, ...rest);
  };
  return passed;
}

function assertDroppedAtLimit(unsent) {
  const mib = unsent / 2 ** 20;
  assert.ok(mib > 15.9 && mib < 16.1, `${mib} MiB were kept back`);
}

/** Writes numbered events, one at a time, to a stream that is not read. */
async function pileUpEvents(bytes, use) {
  let writer, passed;
  const server = new Koa().use((ctx) => {
    writer = new KoaStreamWriter(ctx, { heartbeatMs: 0 });
    passed = tally(ctx.res, "write");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const request = get(`http://127.0.0.1:${server.address().port}`);
  const [response] = await once(request, "response");
  response.on("error", () => {});
  let [count, sent] = [0, 0];
  while (sent < bytes && !writer.isClosed) {
    const event = { n: count++ };
    writer.write(event);
    sent += `data: ${JSON.stringify(event)}\n\n`.length;
    if (count % 1_000 === 0) await turn();
  }
  await use({ writer, response, count, unsent: sent - passed.bytes });
  request.destroy();
  server.close();
}

/** Sends numbered pings on a socket that is not read, until their answers come to `bytes`. */
async function pileUpPongs(app, bytes) {
  const client = await app.connect();
  const held = [...app.sockets.clients].at(-1);
  const passed = tally(held, "send");
  client.socket.removeAllListeners("message").pause();
  let [count, sent, received, queued] = [0, 0, 0, 0];
  held.on("message", () => received++);
  const isOpen = () => held.readyState === held.OPEN;
  while (sent < bytes && isOpen()) {
    queued = held.bufferedAmount;
    for (let i = 0; i < 100; i++) {
      const ping = JSON.stringify({ type: "ping", id: idOf(count++) });
      client.socket.send(ping);
      sent += ping.length;
    }
    await until(() => received === count || !isOpen());
  }
  // A frame that is kept back takes one byte more, to set it apart.
  const kept = (sent - passed.bytes) * (1 + count / sent);
  return { ...client, count, unsent: queued + kept, isOpen };
}

const idOf = (n) => `${n}`.padStart(100);
const UNHURRIED = {
  config: { maxMessagesPerSecond: 1e9, pingInterval: 3_600_000 },
};

export const probes = {
  "an event stream keeps nearly 16 MiB for its reader, in order": () =>
    pileUpEvents(LIMIT - 100, async ({ writer, response, count }) => {
      assert.equal(writer.isClosed, false);
      writer.drained().then(() => writer.close());
      let read = 0;
      const lines = createInterface(response).on("line", (line) => {
        if (line) assert.equal(line, `data: {"n":${read++}}`);
      });
      await once(lines, "close");
      assert.equal(read, count);
    }),

  "an event stream that is not read is dropped at 16 MiB": () =>
    pileUpEvents(Infinity, ({ unsent }) => assertDroppedAtLimit(unsent)),

  "a socket keeps nearly 16 MiB for its reader, in order": () =>
    withSockets(UNHURRIED, async (app) => {
      const { socket, count, isOpen } = await pileUpPongs(app, 0.98 * LIMIT);
      let read = 0;
      socket.on("message", (data) => {
        assert.equal(JSON.parse(data).id, idOf(read++));
      }).resume();
      await until(() => read === count || !isOpen());
      assert.deepEqual([read, isOpen()], [count, true]);
    }),

  "a socket that is not read is dropped at 16 MiB": () =>
    withSockets(UNHURRIED, async (app) => {
      assertDroppedAtLimit((await pileUpPongs(app, Infinity)).unsent);
    }),
};
