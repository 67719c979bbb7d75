import assert from "node:assert/strict";
import { operations } from "../../core/api/operations.ts";
import { createClient } from "../../core/http/mod.ts";
import { aborted, contract, held } from "./harness.ts";
import { APPROVE, shop, tour, tourStreams } from "./shop.ts";

/** Rows that are for browsers, or that speak another client's protocol. */
const NOT_FOR_THE_CLIENT = [
  "getDocs",
  "getDocsFile",
  "uiChat",
  "uiResume",
  "agUiRun",
  "createChatCompletion",
  "listModels",
  "getModel",
];

const clientOf = ({ url }, user, options?) =>
  createClient({ baseUrl: url, headers: { "x-user": user }, ...options });

contract(
  "createClient has a working method for every operation",
  async (start) => {
    const products = shop();
    const server = await start({
      ...products.exposed,
      enableSwagger: true,
      resumableStreams: true,
    });
    const unused = new Set(operations.map(({ name }) => name));
    const client = clientOf(server, "ann", {
      retry: false,
      fetch(url, init) {
        const row = operations.find(({ method, path }) =>
          method === init.method &&
          new RegExp(`^${path.replace(/:\w+/g, "[^/]+")}$`)
            .test(new URL(url).pathname)
        );
        unused.delete(row.name);
        assert.equal(init.headers.has("idempotency-key"), !!row.startsWork);
        return fetch(url, init);
      },
    });
    const seen = await tour(client, products);
    const { attached, cancel } = await tourStreams(client);
    assert.deepEqual([attached.status, cancel], ["paused", {
      cancelled: false,
    }]);
    assert.deepEqual([...unused].sort(), NOT_FOR_THE_CLIENT.toSorted());

    for (const kind of ["agent", "workflow", "swarm", "mended"]) {
      assert.equal(seen[kind].status, "completed", kind);
      assert.equal(seen[`${kind}Stream`].status, "completed", kind);
    }
    assert.equal(products.refunds.length, 6);
    assert.equal(seen.chat.message.content, "Refunded");
    assert.deepEqual(seen.blackboard, { sections: { notes: [] } });
    assert.equal(seen.thread.id, "a/b c?d#é%");
    assert.equal(seen.thread.messages[0].content, "Note");
    assert.deepEqual(seen.threads.threads.map(({ id }) => id), [
      seen.thread.id,
    ]);
    assert.equal(seen.deleted, undefined);
  },
);

contract(
  "createClient sends pauseId back, so a stale answer approves nothing",
  async (start) => {
    const { exposed, refunds } = shop();
    const { agents, threads } = clientOf(await start(exposed), "ann");
    const stale = await agents.run("clerk", { input: "One", threadId: "t" });
    await agents.run("clerk", { input: "Two", threadId: "t" });
    await assert.rejects(agents.resume("clerk", stale, APPROVE), {
      code: "RUN_NOT_PAUSED",
      status: 409,
    });
    assert.equal(refunds.length, 0);
    await agents.resume("clerk", await threads.get("t"), APPROVE);
    assert.equal(refunds.length, 1);
  },
);

contract(
  "createClient lets an approver decide calls in threads, workflows and swarms",
  async (start) => {
    const { exposed, refunds } = shop({
      approver: ({ auth }) => auth.userId === "boss",
    });
    const server = await start(exposed);
    const [ann, boss] = [clientOf(server, "ann"), clientOf(server, "boss")];
    await ann.agents.run("clerk", { input: "Hi" });
    await ann.workflows.run("returns");
    await ann.swarms.run("desk", { input: "Hi", threadId: "t" });
    for (const approval of (await boss.approvals.list()).approvals) {
      assert.deepEqual(
        await boss.approvals.decide(approval, { approved: true }),
        {
          status: "completed",
        },
      );
    }
    assert.equal(refunds.length, 3);
  },
);

for (const resumableStreams of [false, true]) {
  contract(
    `createClient runs nothing twice when every first answer is lost, with resumableStreams: ${resumableStreams}`,
    async (start) => {
      const products = shop();
      const server = await start({
        ...products.exposed,
        enableSwagger: true,
        resumableStreams,
      });
      const answered = new Set();
      const client = clientOf(server, "ann", {
        retry: { initialDelay: 1 },
        async fetch(url, init) {
          const response = await fetch(url, init);
          const key = init.headers.get("idempotency-key");
          if (!key || answered.has(key)) return response;
          answered.add(key);
          await response.text();
          throw new TypeError("fetch failed");
        },
      });
      const seen = await tour(client, products);
      assert.equal(seen.swarm.output, "Refunded");
      assert.equal(products.refunds.length, 6);
      assert.equal(products.model.requests.length, 2 * 7 + 1);
      assert.equal(products.ran.join(), "charge,ship,charge,ship,ship,ship");
    },
  );
}

contract("leaving a client's stream stops the run", async (start) => {
  const { reply, asked } = held();
  const { agents } = clientOf(await start({ script: [reply] }), "ann");
  for await (const event of agents.stream("chat", { input: "Hi" })) {
    if (event.type === "text-delta") break;
  }
  await aborted((await asked).signal);
});

contract("createClient takes 'not ready' as an answer", async (start) => {
  const server = await start();
  await server.cogitator.close();
  assert.equal((await clientOf(server).ready()).status, "error");
});
