import assert from "node:assert/strict";
import { JobRunner } from "../../core/api/job_runner.ts";
import { createClient, createHandler } from "../../core/http/mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore } from "../../mod.ts";
import { eventually } from "./harness.ts";
import { dump } from "./resumable_support.ts";

/** A server whose queue delivers nothing, and `run` to do a job by hand. */
function replica(memory, config, more) {
  const model = scriptedModel(() => "Noted");
  const options = {
    cogitator: new Cogitator({ memory, ...config }),
    agents: { chat: new Agent({ name: "chat", model }) },
    queue: { add: () => Promise.resolve() },
    auth: () => ({ userId: "ann" }),
    ...more,
  };
  const handler = createHandler(options);
  const client = createClient({
    baseUrl: "http://localhost",
    retry: false,
    fetch: (url, init) => handler(new Request(url, init)),
  });
  const run = ({ id }) => new JobRunner(options, "test").run(id);
  const submit = (input, threadId) =>
    client.agents.submit("chat", { input, threadId });
  return { ...client, cogitator: options.cogitator, model, run, submit };
}

/** Puts newer runs of Ann's in front of her jobs. */
async function bury(store) {
  const now = Date.now();
  await eventually(() => Date.now() > now);
  for (let n = 0; n < 1_100; n++) {
    const lease = { kind: "run", id: `wf_${n}`, token: "t", ttl: 60_000 };
    await store.acquire(lease, { owner: "ann", create: true });
    await store.commit(lease, { summary: "{}", end: "release" });
  }
}

const deletions = {
  "over the network": (a) => a.threads.delete("t"),
  "in code": (a) => a.cogitator.threads.delete("t", { userId: "ann" }),
};

for (const [how, remove] of Object.entries(deletions)) {
  Deno.test(`deleting a thread ${how} erases its jobs, however old`, async () => {
    const store = inMemoryStore();
    const a = replica(store);
    await a.run(await a.submit("SECRET one", "t"));
    const queued = await a.submit("SECRET two", "t");
    const other = await a.submit("Hi", "other");
    await bury(store);
    await remove(a);
    assert.equal(await a.run(queued), true);
    assert.equal(a.model.requests.length, 1);
    await assert.rejects(a.jobs.get(queued.id), { status: 404 });
    assert.equal((await a.jobs.get(other.id)).status, "queued");
    for (let n = 0; n < 1_100; n++) {
      const lease = { kind: "run", id: `wf_${n}`, token: "t", ttl: 60_000 };
      await store.acquire(lease, { owner: "ann", create: false });
      await store.commit(lease, { end: "remove" });
    }
    assert.doesNotMatch(await dump(store), /SECRET|Noted/);
  });
}

Deno.test("jobs sent to two replicas at once are held to the user's cap", async () => {
  const store = inMemoryStore();
  const config = { limits: { maxConcurrentRunsPerUser: 3 } };
  const both = [replica(store, config), replica(store, config)];
  const answers = await Promise.all(
    Array.from(
      { length: 60 },
      (_, n) => both[n % 2].submit("Hi").catch((e) => e),
    ),
  );
  const jobs = answers.filter(({ id }) => id);
  assert.equal(jobs.length, 3);
  assert.equal(answers.filter(({ status }) => status === 429).length, 57);

  const [a] = both;
  await bury(store);
  await assert.rejects(a.submit("Hi"), { code: "TOO_MANY_RUNS" });
  await a.run(jobs[0]);
  await a.jobs.cancel(jobs[1].id);
  await Promise.all([a.submit("Hi"), a.submit("Hi")]);
  await assert.rejects(a.submit("Hi"), { code: "TOO_MANY_RUNS" });
});

Deno.test("a job that the queue refused takes none of the user's room", async () => {
  const store = inMemoryStore();
  const config = {
    limits: { maxConcurrentRunsPerUser: 1 },
    logger: { warn() {}, error() {} },
  };
  const queue = { add: () => Promise.reject(new Error("down")) };
  await assert.rejects(replica(store, config, { queue }).submit("Hi"));
  assert.match((await replica(store, config).submit("Hi")).id, /^job_/);
});

Deno.test("what has expired gives 404 before any housekeeping", async () => {
  const store = inMemoryStore();
  const resumable = { resumableStreams: true };
  const a = replica(store, {}, resumable);
  const ask = (on) =>
    Array.fromAsync(
      on.agents.stream("chat", { input: "Hi" }, { idempotencyKey: "k" }),
    );
  const [{ streamId }] = await ask(a);
  const [done, queued] = [await a.submit("Hi"), await a.submit("Hi")];
  await a.run(done);
  const now = Date.now();
  await eventually(() => Date.now() > now + 1);

  const unswept = { ...store };
  for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(store))) {
    unswept[name] = store[name].bind(store);
  }
  unswept.purge = () => Promise.resolve(0);
  const b = replica(unswept, { retention: { streams: 1 } }, resumable);
  await assert.rejects(b.streams.attach(streamId).next(), {
    status: 404,
    code: "STREAM_NOT_FOUND",
  });
  assert.equal((await ask(b)).at(-1).type, "finish");
  assert.deepEqual(b.model.requests, []);
  const [{ streamId: log }] = await Array.fromAsync(b.jobs.stream(done.id));
  assert.equal(log, undefined);

  const c = replica(unswept, { retention: { runs: 1 } });
  await assert.rejects(c.jobs.get(done.id), { status: 404 });
  assert.equal((await c.jobs.get(queued.id)).status, "queued");
});

Deno.test("the OpenAPI document has jobs only where there is a queue", async () => {
  const jobPaths = async (more) => {
    const a = replica(inMemoryStore(), {}, { enableSwagger: true, ...more });
    return Object.keys((await a.openapi()).paths).filter((p) => /jobs/.test(p));
  };
  assert.equal((await jobPaths()).length, 4);
  assert.deepEqual(await jobPaths({ queue: undefined }), []);
  await assert.rejects(
    replica(inMemoryStore(), {}, { queue: undefined }).submit("Hi"),
    { status: 501 },
  );
});
