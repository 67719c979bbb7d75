import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Agent, Cogitator, inMemoryStore } from "@cognikit/core";
import { createClient, createHandler } from "@cognikit/core/http";
import { bullQueue, startWorker } from "@cognikit/core/queue";
import { scriptedModel } from "@cognikit/core/testing";
import { serviceUrl } from "../support/services.ts";
import { ended, until } from "./replica_cluster.ts";

/** A way to a server. After `failOver`, the connections so far stay open and say nothing. */
async function routeTo(target) {
  const url = new URL(target);
  const { hostname, port } = url;
  const pairs = [];
  const proxy = createServer((near) => {
    const far = connect(+port, hostname).on("error", () => {});
    near.on("error", () => {}).pipe(far).pipe(near);
    pairs.push([near, far]);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  url.port = proxy.address().port;
  return {
    url: url.href,
    failOver() {
      for (const [near, far] of pairs) {
        far.unpipe(near).destroy();
        near.unpipe(far).resume();
      }
    },
    close() {
      for (const socket of pairs.flat()) socket.destroy();
      proxy.close();
    },
  };
}

for (const service of ["POSTGRES", "REDIS"]) {
  Deno.test(`a queue on ${service} gets over connections that have fallen silent`, async () => {
    const route = await routeTo(serviceUrl(service));
    const name = crypto.randomUUID();
    const queue = bullQueue({ url: route.url, name, timeout: 3_000 });
    const model = scriptedModel(() => "Done");
    const options = {
      cogitator: new Cogitator({
        memory: inMemoryStore(),
        limits: { leaseMs: 2_000 },
        logger: { warn() {}, error() {} },
      }),
      queue,
      agents: { chat: new Agent({ name: "chat", model }) },
    };
    const handler = createHandler(options);
    const client = createClient({
      baseUrl: "http://localhost",
      retry: false,
      fetch: (url, init) => handler(new Request(url, init)),
    });
    const accepted = () =>
      until(() =>
        client.agents.submit("chat", { input: "Hi" })
          .catch(({ status }) => assert.equal(status, 503))
      );
    try {
      await until(() => startWorker(options).catch(() => {}));
      await ended(client, await accepted());
      route.failOver();
      assert.equal((await ended(client, await accepted())).status, "completed");
      assert.equal(model.requests.length, 2);
    } finally {
      await options.cogitator.close();
      await queue.close();
      route.close();
    }
  });
}
