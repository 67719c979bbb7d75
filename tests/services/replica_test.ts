import assert from "node:assert/strict";
import { serviceUrl, startPostgres } from "../support/services.ts";
import {
  APPROVE,
  ended,
  linesOf,
  sql,
  until,
  withCluster,
} from "./replica_cluster.ts";

const codeOf = (call) => call.then(() => "no error", ({ code }) => code);
const heard = (tag) => `assistant: Heard ${tag} and that is all`;

async function refusalOf(response) {
  const { error } = await response.json();
  return [response.status, error?.code, response.headers.get("retry-after")];
}

for (const service of ["POSTGRES", "PGBOUNCER"]) {
  const settings = () => ({
    storeUrl: serviceUrl(service),
    queueUrl: serviceUrl("POSTGRES"),
    poolSize: 2,
  });

  Deno.test(`two replicas on ${service}`, (t) =>
    withCluster(settings(), async (cluster) => {
      const [a, b] = await cluster.startAll("a", "b");
      const run = (on, threadId, input, more, options) =>
        on.agents.run("clerk", { threadId, input, ...more }, options);

      await t.step(
        "a frozen one wakes, and can neither write nor start a tool",
        async () => {
          const frozen = codeOf(run(a, "frozen", "act f1 model:freeze"));
          await cluster.noted("freeze", "f1");
          await run(b, "frozen", "say f2");
          const before = await b.threads.get("frozen");
          a.signal("SIGCONT");
          assert.equal(await frozen, "RUN_INTERRUPTED");
          assert.deepEqual(cluster.entries("effect", "f1"), []);
          assert.deepEqual(await b.threads.get("frozen"), before);
        },
      );

      await t.step("one cancels the other's run", async () => {
        const going = codeOf(run(a, "cancel", "act c1 model:hold"));
        await cluster.noted("held", "c1");
        assert.deepEqual(await b.threads.cancel("cancel"), { cancelled: true });
        assert.equal(await going, "RUN_ABORTED");
      });

      await t.step("one interrupts the other's run", async () => {
        const going = codeOf(run(a, "cut", "say i1 model:hold"));
        await cluster.noted("held", "i1");
        await run(b, "cut", "say i2", { multitaskStrategy: "interrupt" });
        assert.equal(await going, "RUN_INTERRUPTED");
        assert.deepEqual(await linesOf(a, "cut"), [
          "user: say i1 model:hold",
          "user: say i2",
          heard("i2"),
        ]);
      });

      await t.step("one waits for the other's run, or is refused", async () => {
        const first = run(a, "line", "say e1 model:hold");
        await cluster.noted("held", "e1");
        const reject = { multitaskStrategy: "reject" };
        assert.equal(
          await codeOf(run(b, "line", "say e0", reject)),
          "THREAD_BUSY",
        );
        const second = b.agents.stream("clerk", {
          threadId: "line",
          input: "say e2",
        });
        assert.equal((await second.next()).value.type, "start");
        cluster.open("e1");
        await Promise.all([first, Array.fromAsync(second)]);
        assert.deepEqual(await linesOf(b, "line"), [
          "user: say e1 model:hold",
          heard("e1"),
          "user: say e2",
          heard("e2"),
        ]);
      });

      await t.step(
        "one key on both gives one run, and one approval one effect",
        async () => {
          const [paused, same] = await Promise.all(
            [a, b].map((on) =>
              run(on, undefined, "pay k", {}, { idempotencyKey: "k" })
            ),
          );
          assert.deepEqual(same, paused);
          const clicks = await Promise.all(
            [a, b].map((on) =>
              codeOf(on.agents.resume("clerk", paused, APPROVE))
            ),
          );
          assert.deepEqual(clicks.sort(), ["RUN_NOT_PAUSED", "no error"]);
          assert.equal(cluster.entries("effect", "k").length, 1);
        },
      );

      await t.step("50 streams are open at once on a pool of two", async () => {
        const streams = Array.from(
          { length: 50 },
          () =>
            Array.fromAsync(
              a.agents.stream("clerk", { input: "say m model:hold" }),
            ),
        );
        await until(() => cluster.entries("held", "m").length === 50);
        assert.equal((await run(a, undefined, "say more")).status, "completed");
        cluster.open("m");
        for (const events of await Promise.all(streams)) {
          assert.equal(events.at(-1).type, "finish");
        }
      });

      await t.step("a key outlives the replica that died with it", async () => {
        const again = (on) =>
          run(on, "died", "act d tool:die", {}, { idempotencyKey: "d" });
        await assert.rejects(again(a));
        assert.match((await again(b)).output, /^Unsure d/);
        assert.equal(cluster.entries("effect", "d").length, 1);
        assert.equal((await linesOf(b, "died")).length, 2);
      });
    }));
}

Deno.test("retention removes threads, journals, jobs and keys, but nothing that waits", () => {
  const retention = { threads: 1, runs: 1, requests: 1, streams: 1 };
  return withCluster({}, async (cluster) => {
    const [a, worker] = await cluster.startAll("a", "worker");
    await a.agents.run("clerk", { input: "say old", threadId: "old" });
    await a.workflows.run("chain", { input: { input: "say w" } });
    await ended(a, await a.agents.submit("clerk", { input: "say job" }));
    await worker.stop();
    const queued = await a.agents.submit("clerk", { input: "say later" });
    await a.agents.run("clerk", { input: "pay p", threadId: "paused" });

    const sweeper = await cluster.start("b", { retention });
    const kept = () =>
      sql(
        serviceUrl("POSTGRES"),
        `SELECT id FROM ${cluster.schema}.records ORDER BY id`,
      );
    await until(async () => {
      await sweeper.send("/housekeep");
      return (await kept()).length <= 2;
    });
    assert.deepEqual((await kept()).map(({ id }) => JSON.parse(id)), [
      queued.id,
      "paused",
    ]);
  });
});

Deno.test("eraseUser stops a user's runs in other processes, and leaves no row of theirs", () =>
  withCluster({}, async (cluster) => {
    const [a, b, worker] = await cluster.startAll("a", "b", "worker");
    await a.as("bob").agents.run("clerk", {
      input: "say bob",
      threadId: "bob",
    });
    await a.agents.run("clerk", { input: "pay secret1" });
    await a.agents.submit("clerk", { input: "act secret2 model:hold" });
    const going = codeOf(
      a.agents.run("clerk", { input: "act secret3 model:hold" }),
    );
    await until(() => cluster.entries("held").length === 2);
    await b.send("/erase/ann");
    for (const tag of ["secret2", "secret3"]) cluster.open(tag);
    assert.equal(await going, "RUN_INTERRUPTED");
    await Promise.all([a.stop(), worker.stop()]);

    const { schema } = cluster;
    const rows = await sql(
      serviceUrl("POSTGRES"),
      `SELECT r::text FROM ${schema}.records r UNION ALL SELECT l::text FROM ${schema}.log l
       UNION ALL SELECT j::text FROM ${schema}.journal j`,
    );
    assert.deepEqual(rows.filter(({ r }) => /secret|"ann"/.test(r)), []);
    assert.deepEqual(cluster.entries("effect"), []);
    assert.equal((await linesOf(b.as("bob"), "bob")).length, 2);
  }));

Deno.test("caps answer 429 or 503 with Retry-After, and a replica drains before it ends", () => {
  const limits = { maxConcurrentRuns: 2, maxConcurrentRunsPerUser: 1 };
  return withCluster({ limits }, async (cluster) => {
    const a = await cluster.start("a");
    const ask = (user, route = "run") =>
      a.send(`/agents/clerk/${route}`, { input: "say x" }, { "x-user": user })
        .then(refusalOf);
    const hold = (user) =>
      a.as(user).agents.run("clerk", { input: "say h model:hold" });
    const going = [hold("ann"), hold("bob")];
    await until(() => cluster.entries("held").length === 2);
    assert.deepEqual(await ask("ann"), [429, "TOO_MANY_RUNS", "1"]);
    assert.deepEqual(await ask("cy", "stream"), [503, "UNAVAILABLE", "1"]);
    assert.deepEqual(await ask("cy", "jobs"), [202, undefined, null]);
    assert.deepEqual(await ask("cy", "jobs"), [429, "TOO_MANY_RUNS", "1"]);

    assert.equal((await a.send("/ready")).status, 200);
    a.signal("SIGTERM");
    await until(async () => (await a.ready()).status === "error");
    assert.equal((await a.health()).status, "ok");
    for (const route of ["run", "jobs"]) {
      assert.deepEqual(await ask("dee", route), [503, "UNAVAILABLE", "1"]);
    }
    cluster.open("h");
    for (const { status } of await Promise.all(going)) {
      assert.equal(status, "completed");
    }
    assert.equal(await a.exited, 0);
  });
});

Deno.test("while the database is down runs get 503 and nothing is half-done; then all recovers", async () => {
  const postgres = await startPostgres();
  await withCluster({ storeUrl: postgres.url }, async (cluster) => {
    const [a] = await cluster.startAll("a", "worker");
    const threadId = "t";
    await a.agents.run("clerk", { input: "say before", threadId });
    const job = await a.agents.submit("clerk", { input: "act job model:hold" });
    await cluster.noted("held", "job");
    await postgres.crash();
    cluster.open("job");

    assert.equal((await a.send("/ready")).status, 503);
    assert.equal((await a.send("/health")).status, 200);
    const input = "act during";
    for (const headers of [{}, { "idempotency-key": "k" }]) {
      for (
        const [path, body] of [
          ["/agents/clerk/run", { input, threadId }],
          ["/agents/clerk/stream", { input, threadId }],
          ["/agents/clerk/jobs", { input }],
          ["/swarms/desk/run", { input, threadId }],
          ["/swarms/far/run", { input }],
          ["/workflows/chain/jobs", { input: { input } }],
        ]
      ) {
        assert.deepEqual(
          await refusalOf(await a.send(path, body, headers)),
          [503, "MEMORY_UNAVAILABLE", "1"],
          path,
        );
      }
    }

    await postgres.restart();
    await until(async () => (await a.ready()).status === "ok");
    await a.agents.run("clerk", { input: "say after", threadId });
    assert.deepEqual(await linesOf(a, threadId), [
      "user: say before",
      heard("before"),
      "user: say after",
      heard("after"),
    ]);
    assert.equal((await ended(a, job)).status, "completed");
    assert.deepEqual(cluster.entries("model", "during"), []);
    assert.deepEqual(cluster.entries("effect").map(({ tag }) => tag), ["job"]);
  }).finally(() => postgres.stop());
});
