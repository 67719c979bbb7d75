import assert from "node:assert/strict";
import { mock } from "node:test";
import * as fc from "fast-check";
import { inMemoryStore, Swarm, tool } from "../../mod.ts";
import { faults, faultyStore } from "../../core/testing/mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import { call, member, moves, payTool, results, runtime } from "./cast.ts";
import { PAUSES, team } from "./team.ts";

const APPROVE = { defaultDecision: { approved: true } };

for (const [strategy, expected] of Object.entries(PAUSES)) {
  Deno.test(`under ${strategy}, a swarm pauses for approvals, and goes on after each restart with nothing repeated`, async () => {
    const unpaused = team(strategy, payTool({ requiresApproval: false }));
    const reference = [];
    await new Swarm(runtime(), unpaused.config).run({
      input: "go",
      onEvent: ({ type }) => reference.push(type),
    });

    const folder = await Deno.makeTempDir();
    const pay = payTool();
    const [pauses, events] = [[], []];
    const options = { userId: "ann", onEvent: ({ type }) => events.push(type) };
    let [result, calls, notes, messages] = [undefined, 0];
    do {
      const host = runtime({ memory: sqliteStore({ path: `${folder}/db` }) });
      const built = team(strategy, pay);
      const swarm = new Swarm(host, built.config);
      result = await (result
        ? swarm.resume(result.runId, {
          ...options,
          ...APPROVE,
          pauseId: result.pauseId,
        })
        : swarm.run({ ...options, input: "go" }));
      if (result.status === "paused") {
        assert.equal(result.output, "");
        assert.equal(
          pay.paid.length,
          pauses.reduce((sum, n) => sum + n, 0),
        );
        pauses.push(result.pendingApprovals.length);
      }
      calls += built.calls();
      notes = (await swarm.readBlackboard({ userId: "ann" })).sections.notes;
      messages = swarm.messageBus.getMessages().map(({ content }) => content);
      await host.close();
    } while (result.status === "paused");
    await Deno.remove(folder, { recursive: true });

    assert.deepEqual(pauses, expected);
    assert.equal(calls, unpaused.calls());
    assert.equal(new Set(pay.paid).size, pay.paid.length);
    assert.deepEqual(notes.toSorted(), pay.paid.toSorted());
    assert.deepEqual(messages.toSorted(), pay.paid.toSorted());
    const own = (types) =>
      types.filter((type) => !/^(agent:start|swarm:paused)$/.test(type)).sort();
    assert.deepEqual(own(events), own(reference));
  });
}

Deno.test("wherever the store fails, trying the request again repeats and loses nothing", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...Object.keys(PAUSES)),
      fc.integer({ min: 0, max: 60 }),
      fc.constantFrom("before", "after"),
      fc.constantFrom("t", undefined),
      async (strategy, at, fail, threadId) => {
        const store = inMemoryStore();
        const keys = [];
        const pay = payTool({
          requiresApproval: false,
          idempotent: true,
          execute: ({ to }, { idempotencyKey }) =>
            void keys.push(`${to} ${idempotencyKey}`),
        });
        const { config } = team(strategy, pay);
        const options = {
          input: "go",
          userId: "ann",
          threadId,
          request: { id: "r" },
        };
        // Like a dead process it writes nothing more, but its leases need not be waited out.
        const dying = faultyStore(store, ({ method, index, args }) => {
          const releases = method === "commit" &&
            Object.keys(args[1]).join() === "end";
          if (method !== "commit" || index < at || releases) return;
          return { fail: index === at ? fail : "before" };
        });
        await new Swarm(runtime({ memory: dying }), config).run(options)
          .catch((error) => assert.match(error.code, /^MEMORY_/));

        const host = runtime({ memory: store });
        const swarm = new Swarm(host, config);
        const result = await swarm.run(options);
        const payers = [...new Set(keys)].map((key) => key[0]).sort();
        assert.equal(result.status, "completed");
        assert.equal(
          payers.length,
          PAUSES[strategy].reduce((sum, n) => sum + n),
        );
        assert.deepEqual(
          (await swarm.readBlackboard(options)).sections.notes.sort(),
          payers,
        );
        assert.deepEqual(
          swarm.messageBus.getMessages().map(({ from }) => from).sort(),
          payers,
        );
        if (!threadId) return;
        const { messages } = await host.threads.get("t", options);
        assert.deepEqual(messages.map(({ content }) => content), [
          "go",
          result.output,
        ]);
      },
    ),
    { seed: 4, numRuns: 250 },
  );
});

function payer(
  pay,
  script = moves(() => call("pay", { to: "x" })),
  config = {},
) {
  const host = runtime();
  const agent = member("a", script, { tools: [pay] });
  const whole = {
    name: "team",
    strategy: "round-robin",
    agents: [agent],
    ...config,
  };
  return { host, agent, config: whole, swarm: new Swarm(host, whole) };
}

Deno.test("of two resumes at once, one runs the tool; a stranger finds no run", async () => {
  const pay = payTool();
  const { swarm } = payer(pay);
  const { runId, pauseId } = await swarm.run({ input: "go", threadId: "t" });
  await assert.rejects(swarm.resume(runId, { ...APPROVE, userId: "eve" }), {
    code: "CHECKPOINT_NOT_FOUND",
  });
  assert.equal((await swarm.resume(runId)).pauseId, pauseId);
  const both = await Promise.allSettled([
    swarm.resume(runId, APPROVE),
    swarm.resume(runId, APPROVE),
  ]);
  assert.deepEqual(
    both.map(({ value, reason }) => value?.status ?? reason.code),
    ["completed", "RUN_NOT_PAUSED"],
  );
  assert.deepEqual(pay.paid, ["x"]);
});

Deno.test("a delegated worker's question pauses the run, and gets its answer", async () => {
  const ask = tool({
    name: "ask",
    description: "Asks.",
    execute: (_, { interrupt }) =>
      interrupt({ reason: "colour", message: "Which?" }),
  });
  const worker = member("w", [call("ask"), "painted"], { tools: [ask] });
  const supervisor = member("lead", [
    call("delegate_task", { worker: "w", task: "paint" }),
    "ok",
  ]);
  const swarm = new Swarm(runtime(), {
    name: "team",
    strategy: "hierarchical",
    supervisor,
    workers: [worker],
  });
  const { runId, interrupts } = await swarm.run({ input: "go" });
  await swarm.resume(runId, { responses: { [interrupts[0].id]: "teal" } });
  assert.deepEqual(results(worker), ["teal"]);
  assert.match(results(supervisor)[0], /painted/);
});

Deno.test("a run that failed after its approval goes on when resumed with no answers", async () => {
  const pay = payTool();
  const { swarm } = payer(pay, [
    call("pay", { to: "x" }),
    faults.status(503),
    "done",
  ]);
  const { runId } = await swarm.run({ input: "go" });
  await assert.rejects(swarm.resume(runId, APPROVE), {
    code: "LLM_UNAVAILABLE",
  });
  await assert.rejects(swarm.resume(runId, APPROVE), {
    code: "RUN_NOT_PAUSED",
  });
  assert.equal((await swarm.resume(runId)).output, "done");
  assert.deepEqual(pay.paid, ["x"]);
});

Deno.test("the budget keeps counting across a pause", async () => {
  const script = [{ ...call("pay", { to: "x" }), usage: { inputTokens: 200 } }];
  const { swarm } = payer(payTool(), script, {
    resources: { tokenBudget: 100 },
  });
  const { runId } = await swarm.run({ input: "go" });
  await assert.rejects(swarm.resume(runId, APPROVE), {
    code: "BUDGET_EXCEEDED",
  });
});

for (const action of ["delete", "cancel"]) {
  Deno.test(`threads.${action}() erases the pause of a swarm on that thread`, async () => {
    const pay = payTool();
    const { host, swarm } = payer(pay);
    const { runId } = await swarm.run({ input: "go", threadId: "t" });
    await host.store.purge("thread", 0);
    assert.deepEqual((await host.threads.get("t")).pausedRunIds, [runId]);
    await host.threads[action]("t");
    assert.equal(await host.store.read({ kind: "run", id: runId }), undefined);
    assert.equal((await host.threads.get("t")).pausedRunIds, undefined);
    await assert.rejects(swarm.resume(runId, APPROVE), {
      code: "CHECKPOINT_NOT_FOUND",
    });
    assert.deepEqual(pay.paid, []);
  });
}

Deno.test("a resume is refused if the swarm no longer fits, and the pause stands", async () => {
  const pay = payTool();
  const { host, swarm, config } = payer(pay);
  const { runId } = await swarm.run({ input: "go" });
  for (
    const change of [{ strategy: "auction" }, { agents: [member("other", [])] }]
  ) {
    await assert.rejects(
      new Swarm(host, { ...config, ...change }).resume(runId, APPROVE),
      {
        code: "CHECKPOINT_MISMATCH",
      },
    );
  }
  assert.equal((await swarm.resume(runId, APPROVE)).status, "completed");
});

Deno.test("an approver decides a call in someone else's swarm, and learns only the status", async () => {
  const pay = payTool({ approver: ({ auth }) => auth.userId === "cfo" });
  const { swarm } = payer(pay);
  const { runId, pendingApprovals } = await swarm.run({
    input: "go",
    userId: "ann",
  });
  const decisions = { [pendingApprovals[0].toolCallId]: { approved: true } };
  await assert.rejects(swarm.resume(runId, { userId: "ann", decisions }), {
    code: "APPROVAL_FORBIDDEN",
  });
  await assert.rejects(
    swarm.decide(runId, { auth: { userId: "eve" }, decisions }),
    { code: "CHECKPOINT_NOT_FOUND" },
  );
  assert.deepEqual(
    await swarm.decide(runId, { auth: { userId: "cfo" }, decisions }),
    { status: "completed" },
  );
  assert.deepEqual(pay.paid, ["x"]);
});

Deno.test("a run that never pauses leaves nothing in the store", async () => {
  const calls = [];
  const memory = faultyStore(
    inMemoryStore(),
    ({ method }) => void calls.push(method),
  );
  const { config } = team("debate", payTool({ requiresApproval: false }));
  await new Swarm(runtime({ memory }), config).run({ input: "go" });
  assert.deepEqual(calls.filter((method) => /acquire|commit/.test(method)), []);
});

Deno.test("a swarm that has lost its thread's lease starts no tool", async () => {
  mock.timers.enable({ apis: ["Date"], now: Date.now() });
  try {
    const pay = payTool({ requiresApproval: false });
    const { host, swarm } = payer(pay, () => {
      // As if the process had been frozen while another took the thread.
      mock.timers.tick(host.limits.leaseMs + 1);
      host.store.acquire({
        kind: "thread",
        id: "t",
        token: "other",
        ttl: 1_000,
      }, { owner: null, create: false });
      return call("pay", { to: "x" });
    });
    await assert.rejects(swarm.run({ input: "go", threadId: "t" }), {
      code: "RUN_INTERRUPTED",
    });
    assert.deepEqual(pay.paid, []);
  } finally {
    mock.timers.reset();
  }
});

Deno.test("a resume that waits out a dead process also waits for its lease on the thread", async () => {
  const { host, swarm } = payer(payTool());
  const { runId } = await swarm.run({ input: "go", threadId: "t" });
  const take = async (kind, id) => {
    const lease = { kind, id, token: "dead", ttl: 60_000 };
    await host.store.acquire(lease, { owner: null, create: false });
    return lease;
  };
  const leases = { run: await take("run", runId) };
  leases.thread = await take("thread", "t");
  // Each lease ends just after it has kept the resume out.
  const acquire = host.store.acquire.bind(host.store);
  host.store.acquire = async (lease, options) => {
    const answer = await acquire(lease, options);
    await host.store.commit(leases[lease.kind], { end: "release" });
    return answer;
  };
  assert.equal((await swarm.resume(runId, APPROVE)).status, "completed");
});

Deno.test("a thread forgets the receipts of a failed run along with the run", async () => {
  const { host, swarm } = payer(payTool(), [faults.status(400), "done"]);
  const ask = { input: "go", threadId: "t" };
  await assert.rejects(swarm.run({ ...ask, request: { id: "r" } }));
  const keys = async () =>
    (await host.store.read({ kind: "thread", id: "t" }, { journal: true }))
      .journal.map(({ key }) => key).join();
  assert.match(await keys(), /receipt/);
  const later = Date.now() + 8 * 86_400_000;
  const clock = mock.method(Date, "now", () => later);
  await swarm.run(ask).finally(() => clock.mock.restore());
  assert.doesNotMatch(await keys(), /receipt/);
});
