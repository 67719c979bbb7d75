import assert from "node:assert/strict";
import { Agent, Cogitator, inMemoryStore, Swarm } from "@cognikit/core";
import { bullQueue, startWorker } from "@cognikit/core/queue";
import { scriptedModel } from "@cognikit/core/testing";
import { open } from "../../server/queue/bull.ts";
import { serviceUrl, startPostgres, startRedis } from "../support/services.ts";
import {
  APPROVE,
  ended,
  linesOf,
  sql,
  until,
  withCluster,
} from "./replica_cluster.ts";

const BACKENDS = {
  PostgreSQL: ["POSTGRES", startPostgres],
  Redis: ["REDIS", startRedis],
};

/** The names of a stream's events. */
const outline = (events) =>
  Array.fromAsync(events, ({ type, event }) => event ?? type);

for (const [backend, [service, startService]] of Object.entries(BACKENDS)) {
  const test = (name, run) =>
    Deno.test(
      `workers on ${backend}: ${name}`,
      (t) =>
        withCluster(
          { queueUrl: serviceUrl(service) },
          (cluster) => run(cluster, t),
        ),
    );

  test(
    "a job goes in on one replica and is followed on another",
    async (cluster, t) => {
      const [a, b] = await cluster.startAll("a", "b");
      const early = await a.agents.submit("clerk", { input: "act early" });
      const dropped = await a.agents.submit("clerk", { input: "act dropped" });
      assert.equal((await b.jobs.get(early.id)).status, "queued");
      assert.equal((await b.jobs.cancel(dropped.id)).status, "cancelled");
      // Its follower is there before any worker is.
      const waiting = await b.send(`/jobs/${early.id}/stream`);
      assert.equal(waiting.status, 200);
      const worker = await cluster.start("worker");

      await t.step("its stream is the same live and afterwards", async () => {
        const frames = async (response) =>
          (await response.text()).match(/^(id|data): .*/gm);
        const live = await frames(waiting);
        assert.match(
          live.join(),
          /"start".*"tool-result".*"text-delta".*"finish".*DONE]$/,
        );
        const path = `/jobs/${early.id}/stream`;
        assert.deepEqual(await frames(await a.send(path)), live);
        const after = (id) => a.send(path, undefined, { "last-event-id": id });
        assert.deepEqual(
          await frames(await after(live[4].slice(4))),
          live.slice(6),
        );
        for (const id of ["nonsense", `${dropped.id}_x:1`]) {
          const response = await after(id);
          const { error } = await response.json();
          assert.deepEqual([response.status, error.code], [
            404,
            "STREAM_NOT_FOUND",
          ]);
        }
        await assert.rejects(b.as("bob").jobs.stream(early.id).next(), {
          status: 404,
        });
        await assert.rejects(outline(b.jobs.stream(dropped.id)), {
          code: "RUN_ABORTED",
        });
      });

      await t.step(
        "a workflow and a swarm stream as in the foreground",
        async () => {
          const input = "say same";
          for (
            const [kind, name, body] of [
              ["workflows", "chain", { input: { input } }],
              ["swarms", "desk", { input }],
            ]
          ) {
            const { id } = await a[kind].submit(name, body);
            assert.deepEqual(
              await outline(b.jobs.stream(id)),
              await outline(a[kind].stream(name, body)),
            );
          }
          assert.deepEqual(
            await outline(b.swarms.stream("far", { input })),
            await outline(b.swarms.stream("desk", { input })),
          );
        },
      );

      await t.step(
        "an agent runs with deps from its stored scope",
        async () => {
          const { status, result, threadId } = await ended(b, early);
          assert.equal(status, "completed");
          assert.equal(result.output, "Done early and that is all");
          assert.equal(threadId, early.threadId);
          assert.equal((await linesOf(b, threadId)).length, 2);
          const [{ deps, by }] = cluster.entries("effect", "early");
          assert.deepEqual([deps, by], ["ann of north", "worker"]);
        },
      );

      await t.step("text that jsonb refuses survives", async () => {
        const input = "say odd \0 \ud800";
        const job = await a.agents.submit("clerk", { input });
        await ended(b, job);
        assert.equal((await linesOf(b, job.threadId))[0], `user: ${input}`);
      });

      await t.step("a pause of any kind is resumed as any other", async () => {
        const [agent, workflow, swarm] = await Promise.all([
          a.agents.submit("clerk", { input: "pay p1" }),
          a.workflows.submit("chain", { input: { input: "pay p2" } }),
          a.swarms.submit("desk", { input: "pay p3" }),
        ].map(async (job) => await ended(b, await job)));
        const resumed = await Promise.all([
          b.agents.resume("clerk", agent.result, APPROVE),
          b.runs.resume(workflow.result, APPROVE),
          b.runs.resume(swarm.result, APPROVE),
        ]);
        for (const [i, job] of [agent, workflow, swarm].entries()) {
          assert.equal(job.status, "paused");
          assert.equal(resumed[i].status, "completed");
          assert.equal(cluster.entries("effect", `p${i + 1}`).length, 1);
        }
      });

      await t.step("one key on two replicas makes one job", async () => {
        const key = { idempotencyKey: "once" };
        const [first, second] = await Promise.all(
          [a, b].map((to) =>
            to.agents.submit("clerk", { input: "act k" }, key)
          ),
        );
        assert.deepEqual(second, first);
        await ended(b, first);
        assert.equal(cluster.entries("effect", "k").length, 1);
      });

      await t.step("a running job is cancelled", async () => {
        const job = await a.agents.submit("clerk", {
          input: "act c model:hold",
        });
        await cluster.noted("held", "c");
        assert.equal((await b.jobs.get(job.id)).status, "running");
        const { streamId } = await b.threads.get(job.threadId);
        const followers = [a.jobs.stream(job.id), b.streams.attach(streamId)];
        for (const events of followers) await events.next();
        const { status, error } = await b.jobs.cancel(job.id);
        for (const events of followers) {
          await assert.rejects(outline(events), { code: "RUN_ABORTED" });
        }
        assert.deepEqual([status, error.code], ["cancelled", "RUN_ABORTED"]);
        assert.equal((await b.threads.get(job.threadId)).running, undefined);
        cluster.open("c");
      });

      await t.step(
        "a distributed swarm is one job, and leaves none",
        async () => {
          const { output } = await a.swarms.run("far", { input: "act far" });
          assert.equal(output, "Done far and that is all");
          assert.equal(cluster.entries("effect", "far")[0].by, "worker");
          const left = await sql(
            serviceUrl("POSTGRES"),
            `SELECT id FROM ${cluster.schema}.records WHERE id LIKE '"job%' AND summary LIKE '%"far"%'`,
          );
          assert.deepEqual(left, []);
        },
      );

      // They end by themselves, which an open connection would prevent.
      assert.deepEqual(await Promise.all([a.stop(), worker.stop()]), [0, 0]);
      assert.deepEqual(cluster.entries("model", "dropped"), []);
      assert.deepEqual(cluster.entries("effect", "c"), []);
      assert.deepEqual(cluster.entries("log"), []);
    },
  );

  test("a dead worker's runs go on from their journals", async (cluster) => {
    const [a] = await cluster.startAll("a", "worker1");
    const jobs = await Promise.all([
      a.workflows.submit("chain", { input: { input: "act w model:hold" } }),
      a.swarms.submit("desk", { input: "act s tool:hold", threadId: "t" }),
    ]);
    await Promise.all([cluster.noted("held", "w"), cluster.noted("held", "s")]);
    const followed = a.jobs.stream(jobs[0].id);
    assert.equal((await followed.next()).value.type, "start");
    jobs.push(await a.agents.submit("clerk", { input: "act a tool:die" }));
    await cluster.noted("die", "a");
    await cluster.start("worker2");
    cluster.open("w");

    const [workflow, swarm, agent] = await Promise.all(
      jobs.map((job) => ended(a, job)),
    );
    assert.equal(workflow.status, "completed");
    assert.deepEqual(
      (await outline(followed)).filter((type) => /^(start|finish)$/.test(type)),
      ["start", "finish"],
    );
    assert.equal(cluster.entries("node", "w").length, 1);
    assert.match(swarm.result.output, /^Unsure s/);
    assert.deepEqual(await linesOf(a, agent.threadId), [
      "user: act a tool:die",
      "assistant: Unsure a and that is all",
    ]);
    assert.deepEqual(
      cluster.entries("effect").map(({ tag, by }) => `${tag} ${by}`),
      ["s worker1", "a worker1", "w worker2"],
    );
  });

  test("a worker that shuts down hands its runs on", async (cluster) => {
    const [a, first] = await Promise.all([
      cluster.start("a"),
      cluster.start("worker1", { drainMs: 1 }),
    ]);
    const jobs = await Promise.all([
      a.agents.submit("clerk", { input: "act a model:hold" }),
      a.workflows.submit("chain", { input: { input: "act w model:hold" } }),
      a.swarms.submit("desk", { input: "act s model:hold" }),
    ]);
    await until(() => cluster.entries("held").length === 3);
    assert.equal(await first.stop(), 0);
    for (const { id } of jobs) {
      assert.equal((await a.jobs.get(id)).status, "queued");
    }
    for (const tag of "aws") cluster.open(tag);
    await cluster.start("worker2");
    for (const job of jobs) {
      assert.equal((await ended(a, job)).status, "completed");
    }
    assert.deepEqual(
      cluster.entries("effect").map(({ by }) => by),
      ["worker2", "worker2", "worker2"],
    );
    assert.equal(cluster.entries("node").length, 1);
    assert.equal((await linesOf(a, jobs[0].threadId)).length, 2);
  });

  test("jobs that the queue has lost are offered to it again, and run once", async (cluster) => {
    const address = {
      url: serviceUrl(service),
      name: cluster.schema,
      timeout: 60_000,
    };
    const { endpoint: queue, close } = await open(
      address,
      ({ Queue }, { connection, factory }) =>
        new Queue(address.name, { connection }, factory),
    );
    try {
      const a = await cluster.start("a");
      const submit = (input) => a.agents.submit("clerk", { input });
      const early = await submit("act early");
      await queue.obliterate({ force: true });
      assert.equal(await queue.getWaitingCount(), 0);
      await cluster.start("worker", { concurrency: 1 });
      assert.equal((await ended(a, early)).status, "completed");

      const blocker = await submit("act blocker model:hold");
      await cluster.noted("held", "blocker");
      const [kept, lost] = [await submit("act kept"), await submit("act lost")];
      assert.equal(await queue.remove(lost.id), 1);
      await until(() => queue.getJob(lost.id));
      assert.equal(await queue.getWaitingCount(), 2);
      cluster.open("blocker");
      for (const job of [blocker, kept, lost]) await ended(a, job);
      assert.deepEqual(
        cluster.entries("effect").map(({ tag }) => tag),
        ["early", "blocker", "kept", "lost"],
      );
    } finally {
      await close();
    }
  });

  test("with the queue down nothing is half-done, and all recovers", async (cluster) => {
    const own = await startService();
    try {
      const settings = { queueUrl: own.url, queueTimeout: 2_000 };
      const [a] = await Promise.all([
        cluster.start("a", settings),
        cluster.start("worker", { queueUrl: own.url }),
      ]);
      const submit = (input) =>
        a.send("/agents/clerk/jobs", { input }).then(async (response) => ({
          response,
          body: await response.json(),
        }));
      const accepted = (input) =>
        until(async () => {
          const { response, body } = await submit(input);
          return response.status === 202 && body;
        });
      await ended(a, await accepted("act before"));
      await own.crash();
      const { response, body } = await submit("act during");
      assert.deepEqual(
        [response.status, response.headers.get("retry-after"), body.error],
        [503, "1", {
          code: "UNAVAILABLE",
          message: "The queue is unavailable.",
        }],
      );
      await own.restart();
      await ended(a, await accepted("act after"));
      assert.deepEqual(
        cluster.entries("effect").map(({ tag }) => tag),
        ["before", "after"],
      );
    } finally {
      await own.stop();
    }
  });

  Deno.test(`workers on ${backend}: a swarm in code runs on one, and gives its whole result`, async () => {
    const cogitator = new Cogitator({ memory: inMemoryStore() });
    const name = crypto.randomUUID();
    const queue = bullQueue({ url: serviceUrl(service), name });
    const voter = (name) =>
      new Agent({ name, model: scriptedModel(["VOTE: ship"]) });
    const release = {
      name: "release",
      strategy: "consensus",
      agents: [voter("qa"), voter("security")],
      distributed: { enabled: true, queue },
    };
    const worker = await startWorker({ cogitator, queue, swarms: { release } });
    try {
      const { votes, agentResults } = await new Swarm(cogitator, release)
        .run({ input: "Ship?" });
      assert.deepEqual([...votes], [["qa", "ship"], ["security", "ship"]]);
      assert.equal(agentResults.size, 2);
    } finally {
      await Promise.all([worker.close(), queue.close()]);
    }
  });
}
