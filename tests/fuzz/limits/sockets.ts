// A WebSocket's default limits.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { Agent } from "../../../mod.ts";
import { withSockets } from "../../server/sockets.ts";
import { forgetful, until } from "./support.ts";

const MIB = 2 ** 20;
const PING = '{"type":"ping"}';

/** Serves an agent, with a clock that stands still unless the probe moves it. */
function serve(reply, use) {
  const clock = { now: 0 };
  performance.now = () => clock.now;
  const agents = { a: new Agent({ name: "a", model: forgetful(reply) }) };
  return withSockets({ context: { agents } }, async (app) => {
    await use({ ...app, clock });
    assert.equal((await (await app.connect()).run()).status, "completed");
    assert.deepEqual(app.logged, []);
  });
}

export const probes = {
  "a socket may send 100 messages a second, and no more after a long rest":
    () =>
      serve(() => "Hi", async ({ connect, clock }) => {
        const { socket, next, closed } = await connect();
        for (let second = 0; second < 5; second++, clock.now += 1_000) {
          for (let i = 0; i < 100; i++) socket.send(PING);
          for (let i = 0; i < 100; i++) {
            assert.equal((await next()).type, "pong");
          }
        }
        clock.now += 3_600_000;
        let answers = 0;
        socket.on("message", () => answers++);
        for (let i = 0; i < 20_000; i++) socket.send(PING);
        assert.deepEqual([await closed, answers], [1008, 100]);
      }),

  "a socket's pings and pongs count towards its rate": () =>
    serve(() => "Hi", async ({ connect }) => {
      for (const kind of ["ping", "pong"]) {
        const { socket, send, next, closed } = await connect();
        for (let i = 0; i < 99; i++) socket[kind]();
        send({ type: "ping" });
        assert.equal((await next()).type, "pong");
        for (let i = 0; i < 20_000; i++) socket[kind]();
        socket.close();
        assert.equal(await closed, 1008, kind);
      }
    }),

  "a frame may come in 16,000 reads, and one that trickles on is refused": () =>
    serve(() => "Hi", async ({ connect, streams }) => {
      const { socket, next, closed } = await connect();
      const [held] = streams;
      const isOpen = () => socket.readyState === socket.OPEN;
      const trickle = async (length) => {
        // A final text frame, with a two-byte length and a mask of zeros.
        const head = [0x81, 0xfe, length >> 8, length & 0xff, 0, 0, 0, 0];
        for (const byte of [...head, ...Buffer.from(PING.padEnd(length))]) {
          const before = held.bytesRead;
          if (isOpen()) socket._socket.write(Uint8Array.of(byte));
          await until(() => held.bytesRead > before || !isOpen());
        }
      };
      await trickle(16_000);
      assert.equal((await next()).type, "pong");
      await trickle(65_000);
      assert.equal(isOpen(), false);
      assert.equal(await closed, 1008);
    }),

  "a socket takes a message of 1 MiB, and closes at the head of one of 64":
    () =>
      serve(() => "Hi", async ({ connect }) => {
        const { socket, next } = await connect();
        socket.send(PING.padEnd(MIB));
        assert.equal((await next()).type, "pong");
        socket.send(new Uint8Array(64 * MIB));
        assert.equal((await once(socket, "close"))[0], 1009);
      }),
};
