import assert from "node:assert/strict";
import { createClient } from "../../core/http/mod.ts";
import { gate, held, listen, textOf, withServers } from "./harness.ts";

const HI = { input: "Hi" };

/** A `fetch` whose first answer falls silent, but stays open, after its first delta. */
function halfOpen(later = fetch) {
  let first = true;
  return async (url, init) => {
    if (!first) return later(url, init);
    first = false;
    const response = await fetch(url, init);
    let text = "";
    const transform = (bytes, out) => {
      if (text.includes("text-delta")) return;
      text += new TextDecoder().decode(bytes);
      out.enqueue(bytes);
    };
    const through = new TransformStream({ transform });
    return new Response(
      response.body.pipeThrough(through, { preventClose: true }),
      response,
    );
  };
}

async function textFrom({ url }, fetch, onDelta) {
  const { agents } = createClient({
    baseUrl: url,
    headers: { "x-user": "ann" },
    reconnect: { initialDelay: 1 },
    fetch,
  });
  const events = [];
  for await (const event of agents.stream("chat", HI)) {
    events.push(event);
    if (event.type === "text-delta") onDelta?.();
  }
  return textOf(events);
}

Deno.test(
  "createClient takes missing heartbeats for a cut, and only those",
  withServers(async (start) => {
    const serve = async (options) => {
      const { reply, release } = held();
      const server = await start({
        script: [reply],
        sseHeartbeatMs: 20,
        ...options,
      });
      return { ...server, release };
    };
    const [resumable, plain, beating, mute] = await Promise.all([
      serve({ resumableStreams: true }),
      serve(),
      serve(),
      serve({ sseHeartbeatMs: 0 }),
    ]);
    // The first reconnection gets no answer at all.
    const dropped = gate();
    const hole = await listen((request) =>
      request.socket.on("close", dropped.open)
    );
    start.afterwards(() => hole.server.close());
    const routes = [hole.url];
    const rerouted = (url, init) => fetch(routes.shift() ?? url, init);

    const slow = [beating, mute].map((server) => textFrom(server));
    const [resumed] = await Promise.all([
      textFrom(resumable, halfOpen(rerouted), resumable.release),
      assert.rejects(textFrom(plain, halfOpen()), {
        code: "LLM_STREAM_TRUNCATED",
      }),
      dropped.opened,
    ]);
    assert.equal(resumed, "Half done");
    assert.equal(resumable.model.requests.length, 1);
    // These two have been without an event for twice as long as those were given.
    beating.release();
    mute.release();
    assert.deepEqual(await Promise.all(slow), ["Half done", "Half done"]);
  }),
);
