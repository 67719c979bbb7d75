import assert from "node:assert/strict";
import { createClient } from "../../core/http/mod.ts";
import { inMemoryStore } from "../../mod.ts";
import { aborted, contract, gate, held, textOf } from "./harness.ts";
import { HI, onEveryStore, startReplica } from "./resumable_support.ts";
import { APPROVE, shop } from "./shop.ts";

const SOON = { initialDelay: 1 };

const clientOf = ({ url }, options) =>
  createClient({
    baseUrl: url,
    headers: { "x-user": "ann" },
    retry: SOON,
    reconnect: SOON,
    ...options,
  });

async function collect(stream, onEvent) {
  const events = [];
  for await (const event of stream) {
    events.push(event);
    await onEvent?.(event);
  }
  return events;
}

/** A `fetch` that asks each of `servers` in turn. */
function balancer(...servers) {
  let turn = 0;
  return (url, init) =>
    fetch(servers[turn++ % servers.length].url + new URL(url).pathname, init);
}

/** A `fetch` whose every stream is cut in the middle of its second event. */
const cutting = (fetch) => async (url, init) => {
  const response = await fetch(url, init);
  const [kept] = /^[^]*?data: .*\n\n[^]{0,60}/.exec(await response.text());
  return new Response(kept, response);
};

onEveryStore(
  "createClient gives every event once when every connection is cut",
  async (replica) => {
    const { exposed, refunds, model } = shop();
    const [a, b] = [await replica(exposed), await replica(exposed)];
    const { agents, workflows, swarms, runs, streams } = clientOf(a, {
      fetch: cutting(balancer(a, b)),
    });
    async function check(stream) {
      const events = await collect(stream);
      const { streamId } = events[0];
      assert.deepEqual(
        events,
        await collect(clientOf(b).streams.attach(streamId)),
      );
      assert.deepEqual(events, await collect(streams.attach(streamId)));
      return events.at(-1);
    }
    const paused = await check(agents.stream("clerk", HI));
    await check(agents.streamResume("clerk", paused, APPROVE));
    for (
      const stream of [
        workflows.stream("returns"),
        swarms.stream("desk", { input: "Hi" }),
      ]
    ) await check(runs.streamResume(await check(stream), APPROVE));
    assert.deepEqual([model.requests.length, refunds.length], [6, 3]);
    await assert.rejects(
      collect(workflows.stream("flaky", { options: { checkpoint: true } })),
      ({ details }) => typeof details.checkpointId === "string",
    );
  },
);

contract(
  "createClient outlasts a broken socket, a replica that is down and one that is closing",
  async (start) => {
    const { reply, release } = held();
    const store = inMemoryStore();
    const a = await startReplica(start, store, { script: [reply] });
    const down = await startReplica(start, store);
    const closing = await startReplica(start, store);
    await down.die();
    await closing.cogitator.close();
    const next = balancer(a, down, closing, a);
    let tries = 0;
    const { agents } = clientOf(a, {
      fetch: (url, init) => (++tries === 4 && release(), next(url, init)),
    });
    const events = await collect(
      agents.stream("chat", HI),
      ({ delta }) => delta === "Half " && a.server.closeAllConnections(),
    );
    assert.deepEqual([textOf(events), tries], ["Half done", 4]);
    assert.equal(a.model.requests.length, 1);
  },
);

contract("createClient attaches through a replica's trouble", async (start) => {
  const store = inMemoryStore();
  const a = await startReplica(start, store);
  const b = await startReplica(start, store, {
    fault: ({ method, index }) =>
      method === "read" && index === 1 && { fail: "before" },
  });
  const events = await collect(clientOf(a).agents.stream("chat", HI));
  assert.deepEqual(
    await collect(clientOf(b).streams.attach(events[0].streamId)),
    events,
  );
});

contract("createClient reports a dead writer's gap", async (start) => {
  const store = inMemoryStore();
  const a = await startReplica(start, store, { script: [held().reply] });
  const b = await startReplica(start, store);
  await assert.rejects(
    collect(
      clientOf(a, { fetch: balancer(a, b) }).agents.stream("chat", HI),
      ({ delta }) => delta && a.die(),
    ),
    { code: "STREAM_RESUME_GAP" },
  );
  assert.equal(b.model.requests.length, 0);
});

contract("reconnect: false reports the cut", async (start) => {
  const api = await start({ resumableStreams: true });
  const { agents } = clientOf(api, { fetch: cutting(fetch), reconnect: false });
  await assert.rejects(collect(agents.stream("chat", HI)), {
    code: "LLM_STREAM_TRUNCATED",
  });
});

contract("a client's abort stops a resumable run", async (start) => {
  const { reply, asked } = held();
  const api = await start({ script: [reply], resumableStreams: true });
  const stop = new AbortController();
  await assert.rejects(
    collect(
      clientOf(api).agents.stream("chat", HI, stop),
      ({ delta }) => delta && stop.abort(),
    ),
    { code: "RUN_ABORTED" },
  );
  await aborted((await asked).signal);
});

contract(
  "a client's abort stops a run whose first event was still on its way",
  async (start) => {
    const { reply, asked } = held();
    const api = await start({ script: [reply], resumableStreams: true });
    const stop = new AbortController();
    const arrived = gate();
    const { agents } = clientOf(api, {
      async fetch(url, init) {
        const response = await fetch(url, init);
        await arrived.opened;
        return response;
      },
    });
    const events = collect(agents.stream("chat", HI, stop));
    const { signal } = await asked;
    stop.abort();
    arrived.open();
    await assert.rejects(events, { code: "RUN_ABORTED" });
    await aborted(signal);
  },
);

contract(
  "leaving the loop, or aborting an attach, only detaches",
  async (start) => {
    const { reply, release } = held();
    const api = await start({ script: [reply], resumableStreams: true });
    const { agents, threads, streams } = clientOf(api);
    for await (const { delta } of agents.stream("chat", HI)) if (delta) break;
    const { streamId } = await threads.get("t");
    const stop = new AbortController();
    await assert.rejects(
      collect(streams.attach(streamId, stop), () => stop.abort()),
      { code: "RUN_ABORTED" },
    );
    const events = await collect(
      streams.attach(streamId),
      ({ delta }) => delta && release(),
    );
    assert.equal(textOf(events), "Half done");
  },
);
