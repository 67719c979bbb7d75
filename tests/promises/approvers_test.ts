import assert from "node:assert/strict";
import {
  ann,
  assertStarts,
  boss,
  codeOf,
  FORMATS,
  gate,
  isSupervisor,
  onEachStore,
  shop,
  talk,
  untilAborted,
  yes,
} from "./support.ts";

const refund = { approver: isSupervisor };
const send = { requiresApproval: true };
const question = { reason: "card", message: "Which card?" };
const other = { userId: "deputy", roles: ["supervisor"] };

for (const format of FORMATS) {
  for (const input of ["refund 1", "ask refund 1"]) {
    onEachStore(
      `the conversation goes on while "${input}" waits, in ${format}`,
      async (world) => {
        const { agent, model, entered } = shop({ refund }, {
          format,
          nested: true,
        });
        const chat = talk(world.start(), agent);
        await chat.say(input, {
          scope: { tenant: "a" },
          deps: "the request's",
        });
        await chat.works();
        await chat.works();
        const later = talk(world.start({ deps: (owner) => owner }), agent);
        const [item] = await later.waiting();
        assert.deepEqual(await later.decide(item), { status: "completed" });
        await chat.works();

        assert.equal(entered.length, 1);
        const { userId, deps, decision } = entered[0].context;
        assert.deepEqual([userId, decision.decidedBy], ["ann", "boss"]);
        assert.deepEqual(deps, { userId: "ann", scope: { tenant: "a" } });
        assertStarts(await chat.results(), [
          "Pending",
          input === "refund 1" ? "refund 1 ok" : "done",
        ]);
        assert.deepEqual([await later.waiting(), model.refused], [[], []]);
      },
    );
  }

  onEachStore(
    `a nested agent goes on only when its last approver has decided, in ${format}`,
    async (world) => {
      const { agent, model, ran } = shop({ refund }, { format, nested: true });
      const chat = talk(world.start(), agent);
      await chat.say("ask refund 1, refund 2");
      await chat.works();
      const [first, second] = await chat.waiting();
      const asked = model.requests.length;
      assert.deepEqual(await chat.decide(first), { status: "paused" });
      assert.equal(model.requests.length, asked);
      assert.deepEqual(await chat.decide(second), { status: "completed" });
      assert.deepEqual([ran(), model.refused], [["refund 1", "refund 2"], []]);
    },
  );
}

onEachStore(
  "the owner can decline such a call, but neither approve nor remember it",
  async (world) => {
    const { agent, ran } = shop({ refund });
    const chat = talk(world.start(), agent);
    const { pauseId, pendingApprovals: [item] } = await chat.say("refund 1");
    assert.equal(
      await codeOf(chat.resume({ pauseId, defaultDecision: yes })),
      "APPROVAL_FORBIDDEN",
    );
    assert.equal(
      await codeOf(
        chat.resume({ decisions: { [item.toolCallId]: yes }, decider: boss }),
      ),
      "APPROVAL_FORBIDDEN",
    );
    assert.equal(
      await codeOf(chat.decide(item, { ...yes, remember: true })),
      "APPROVAL_FORBIDDEN",
    );
    await chat.works();
    assert.equal(
      await codeOf(chat.resume({ decisions: { [item.toolCallId]: yes } })),
      "APPROVAL_FORBIDDEN",
    );
    await chat.resume({
      decisions: {
        [item.toolCallId]: { approved: false, reason: "never mind" },
      },
    });
    assertStarts(await chat.results(), ["Pending", "Declined: never mind"]);
    assert.deepEqual([ran(), await chat.waiting()], [[], []]);
  },
);

onEachStore(
  "someone whom the approver refuses sees nothing and changes nothing",
  async (world) => {
    const approver = ({ auth, args }) =>
      isSupervisor({ auth }) && args.order < 10;
    const { agent, ran } = shop({ refund: { approver }, send });
    const chat = talk(world.start(), agent), eve = { userId: "eve" };
    const { pendingApprovals: [item, own] } = await chat.say(
      "refund 1, send 2",
    );
    assert.deepEqual(await chat.waiting(eve), []);
    assert.equal(
      await codeOf(chat.decide(item, { approved: false }, eve)),
      "THREAD_ACCESS_DENIED",
    );
    assert.equal(await codeOf(chat.decide(own)), "THREAD_ACCESS_DENIED");
    assert.equal(
      await codeOf(
        chat.decide(item, { ...yes, updatedArguments: { order: 99 } }),
      ),
      "APPROVAL_FORBIDDEN",
    );
    assert.deepEqual(Object.keys((await chat.waiting())[0]), [
      "agent",
      "threadId",
      "pauseId",
      "toolCallId",
      "toolName",
      "arguments",
    ]);
    assert.deepEqual(ran(), []);
  },
);

for (const movedOn of [false, true]) {
  onEachStore(
    `of two approvers at once one wins, ${
      movedOn ? "after a new message" : "at the pause"
    }`,
    async (world) => {
      const { agent, entered } = shop({ refund });
      const [a, b] = [world.start(), world.start()].map((cog) =>
        talk(cog, agent)
      );
      const { pendingApprovals: [item] } = await a.say("refund 1");
      if (movedOn) await a.works();
      const codes = await Promise.all(
        [a.decide(item), b.decide(item, yes, other), a.decide(item)].map(
          codeOf,
        ),
      );
      assert.equal(codes.filter((code) => code === "ok").length, 1);
      assert.equal(entered.length, 1);
      const winner = codes[1] === "ok" ? other : boss;
      assert.equal(entered[0].context.decision.decidedBy, winner.userId);
      assert.equal(await codeOf(a.decide(item, yes, winner)), "RUN_NOT_PAUSED");
    },
  );
}

onEachStore("a decision waits for a busy thread", async (world) => {
  const inside = gate(), finish = gate(), asked = gate();
  const { agent, ran } = shop({
    refund,
    look: { execute: () => (inside.open(), finish) },
  });
  const chat = talk(world.start(), agent);
  const { pendingApprovals: [item] } = await chat.say("refund 1");
  const busy = chat.say("look 2");
  await inside;
  const elsewhere = world.start({
    faults: ({ method, index }) =>
      void (method === "acquire" && index && asked.open()),
  });
  const decided = talk(elsewhere, agent).decide(item);
  await asked;
  assert.deepEqual(ran(), ["look 2"]);
  finish.open("seen");
  await Promise.all([busy, decided]);
  assertStarts(await chat.results(), ["Pending", "seen", "refund 1 ok"]);
});

onEachStore(
  "a decision runs its call at once while the thread is paused on another",
  async (world) => {
    const { agent, model, ran } = shop({ refund, send }, {
      format: "anthropic",
    });
    const chat = talk(world.start(), agent);
    const { pendingApprovals: [item] } = await chat.say("refund 1");
    const { pauseId } = await chat.say("send 2");
    assert.deepEqual(await chat.decide(item), { status: "paused" });
    assert.deepEqual(ran(), ["refund 1"]);
    await chat.resume({ pauseId, defaultDecision: yes });
    assertStarts(await chat.results(), ["Pending", "send 2 ok", "refund 1 ok"]);
    assert.deepEqual([ran(), model.refused], [["refund 1", "send 2"], []]);
  },
);

onEachStore(
  "a question from a call decided during another pause is put when its turn comes",
  async (world) => {
    const execute = (_, { interrupt }) => interrupt(question);
    const chat = talk(
      world.start(),
      shop({ refund: { ...refund, execute }, send }).agent,
    );
    const { pendingApprovals: [item] } = await chat.say("refund 1");
    await chat.say("send 2");
    await chat.decide(item);
    await world.start().threads.add(
      "t",
      { role: "user", content: "Any news?" },
      ann,
    );
    assert.equal(await codeOf(chat.resume()), "RUN_NOT_PAUSED");
    const { interrupts: [{ id }] } = await chat.say("hello");
    await chat.resume({ responses: { [id]: "Visa" } });
    assertStarts(await chat.results(), ["Pending", "Declined", "Visa"]);
  },
);

onEachStore(
  "a second approval that a decided call needs is announced and can be decided",
  async (world) => {
    const inner = shop({ refund });
    const execute = async (_, { runAgent }) =>
      (await runAgent(inner.agent, "refund 9")).output;
    const { agent } = shop({
      job: { ...refund, execute, agents: [inner.agent] },
      send,
    });
    const notices = [];
    const chat = talk(
      world.start({ onPause: (notice) => notices.push(notice) }),
      agent,
    );
    const { pendingApprovals: [job] } = await chat.say("job 1");
    await chat.say("send 2");
    await chat.decide(job);
    const [item] = await chat.waiting();
    assert.ok(
      notices.at(-1).pendingApprovals.some(({ toolCallId }) =>
        toolCallId === item.toolCallId
      ),
    );
    await chat.works();
    assert.deepEqual(await chat.decide(item), { status: "completed" });
    assert.deepEqual(inner.ran(), ["refund 9"]);
  },
);

for (const input of ["refund 1, send 2", "ask refund 1, send 2"]) {
  for (const decidedFirst of [true, false]) {
    onEachStore(
      `a new message declines the owner's part of "${input}", and keeps the approver's, given ${
        decidedFirst ? "before" : "after"
      } it`,
      async (world) => {
        const { agent, ran } = shop({ refund, send }, { nested: true });
        const chat = talk(world.start(), agent);
        const { pendingApprovals: [item] } = await chat.say(input);
        if (decidedFirst) await chat.decide(item);
        await chat.works();
        if (!decidedFirst) {
          assert.deepEqual(await chat.decide(item), { status: "completed" });
        }
        assert.deepEqual(ran(), ["refund 1"]);
      },
    );
  }
}

onEachStore(
  "asking again for a pending call does not make a second one",
  async (world) => {
    const chat = talk(world.start(), shop({ refund }).agent);
    await chat.say("refund 1");
    assert.equal((await chat.say("refund 1")).status, "completed");
    assert.equal((await chat.waiting()).length, 1);
  },
);

for (const act of ["cancel", "delete"]) {
  onEachStore(
    `${act} withdraws the call that the thread stands at`,
    async (world) => {
      const { agent, ran } = shop({ refund });
      const cog = world.start(), chat = talk(cog, agent);
      const { pendingApprovals: [item] } = await chat.say("refund 1");
      await cog.threads[act]("t", ann);
      assert.equal(await codeOf(chat.decide(item)), "THREAD_ACCESS_DENIED");
      await chat.works();
      assert.deepEqual([ran(), await chat.waiting()], [[], []]);
    },
  );

  onEachStore(
    `${act} stops the run that a decision set going`,
    async (world) => {
      const inside = gate();
      const { agent, ran } = shop({
        refund: {
          ...refund,
          execute: (_, { signal }) => (inside.open(), untilAborted(signal)),
        },
      });
      const cog = world.start(), chat = talk(cog, agent);
      const { pendingApprovals: [item] } = await chat.say("refund 1");
      const decided = chat.decide(item).then(
        ({ status }) => status,
        ({ code }) => code,
      );
      await inside;
      await cog.threads[act]("t", ann);
      assert.match(await decided, /^(failed|RUN_ABORTED)$/);
      await chat.works();
      assert.deepEqual(ran(), ["refund 1"]);
    },
  );
}

onEachStore(
  "the app hears of each pause once, and of one that an abort overtook",
  async (world) => {
    const stop = new AbortController(), notices = [];
    const requiresApproval = () => (stop.abort(), true);
    const { agent } = shop({ refund, send: { requiresApproval } });
    const chat = talk(
      world.start({ onPause: (notice) => notices.push(notice) }),
      agent,
    );
    await chat.say("refund 1");
    await chat.resume();
    await chat.works();
    assert.equal(
      await codeOf(chat.say("refund 2, send 3", { signal: stop.signal })),
      "RUN_ABORTED",
    );
    assert.deepEqual(
      notices.map(({ pendingApprovals }) =>
        pendingApprovals.map((each) => each.arguments)
      ),
      (await chat.waiting()).map((item) => [item.arguments]),
    );
    assert.equal(notices.length, 2);
  },
);

for (
  const [when, between] of [["at the pause", []], ["after a new message", [
    "hello",
  ]], ["during another pause", ["send 2"]]]
) {
  for (const input of ["refund 1", "ask refund 1"]) {
    onEachStore(
      `a store fault at any write of a decision on "${input}" ${when} neither repeats nor hides it`,
      async (world) => {
        const healthy = world.start();
        for (let step = 0;; step++) {
          const { agent, model, ran } = shop({ refund, send }, {
            nested: true,
          });
          const chat = talk(healthy, agent, `t${step}`);
          const { pendingApprovals: [item] } = await chat.say(input);
          for (const message of between) await chat.say(message);
          let struck = false;
          const faulty = world.start({
            faults: ({ method, index }) =>
              method === "commit" && index === step >> 1 && (struck = true) &&
              { fail: step % 2 ? "after" : "before" },
          });
          const code = await codeOf(
            talk(faulty, agent, `t${step}`).decide(item),
          );
          if (code !== "ok") await chat.decide(item);
          await chat.works();
          const unknown =
            /^Outcome unknown/.test((await chat.results()).at(-1)) ||
            JSON.stringify(model.requests).includes("Outcome unknown");
          assert.ok(
            ran().length === 1 || (unknown && ran().length === 0),
            `step ${step}: ${ran()}`,
          );
          assert.deepEqual([await chat.waiting(), model.refused], [[], []]);
          if (!struck) return assert.ok(step >= 4);
        }
      },
    );
  }
}

onEachStore(
  "a rollback withdraws the call that the hidden message asked for",
  async (world) => {
    let next;
    const requiresApproval =
      () => (next = chat.say("hello", { multitaskStrategy: "rollback" }), true);
    const chat = talk(
      world.start(),
      shop({ refund, send: { requiresApproval } }).agent,
    );
    assert.equal(await codeOf(chat.say("refund 1, send 2")), "RUN_INTERRUPTED");
    await next;
    assert.deepEqual([await chat.said(), await chat.waiting()], [
      ["hello"],
      [],
    ]);
  },
);

onEachStore(
  "a rollback does not hide the result of a decided call",
  async (world) => {
    const chat = talk(world.start(), shop({ refund, send }).agent);
    const { pendingApprovals: [item] } = await chat.say("refund 1, send 2");
    await chat.decide(item);
    let next;
    const onToolResult = () =>
      next = chat.say("hello", { multitaskStrategy: "rollback" });
    assert.equal(
      await codeOf(chat.say("news?", { onToolResult })),
      "RUN_INTERRUPTED",
    );
    await next;
    assertStarts(await chat.results(), ["Pending", "Declined", "refund 1 ok"]);
  },
);
