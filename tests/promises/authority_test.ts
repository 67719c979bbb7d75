import assert from "node:assert/strict";
import {
  ann,
  boss,
  codeOf,
  isSupervisor,
  onEachStore,
  shop,
  talk,
  yes,
} from "./support.ts";

const asks = { requiresApproval: true };
const guarded = { approver: isSupervisor };
const decide = ({ pendingApprovals: [{ toolCallId }] }, decision = yes) => ({
  decisions: { [toolCallId]: decision },
});

onEachStore(
  "an approver that a tool gains binds its waiting and its remembered calls",
  async ({ start }) => {
    const [before, after] = [asks, guarded].map((refund) => shop({ refund }));
    const old = talk(start(), before.agent), chat = talk(start(), after.agent);
    const remember = { ...yes, remember: true };
    await old.resume(decide(await old.say("refund 1"), remember));
    const waiting = await old.say("refund 2");
    assert.equal(
      await codeOf(chat.resume(decide(waiting))),
      "APPROVAL_FORBIDDEN",
    );
    assert.equal((await chat.say("refund 1")).status, "paused");
    assert.deepEqual(after.ran(), []);
  },
);

onEachStore(
  "only true from an approver, for a signed-in caller, approves",
  async ({ start }) => {
    for (
      const [threadId, approver] of Object.entries({
        throws: () => Promise.reject(new Error("The directory is down.")),
        truthy: () => "no",
      })
    ) {
      const { agent, ran } = shop({ refund: { approver } });
      const chat = talk(start(), agent, threadId);
      const { pendingApprovals: [call] } = await chat.say("refund 1");
      assert.deepEqual(await chat.waiting(), []);
      assert.equal(await codeOf(chat.decide(call)), "THREAD_ACCESS_DENIED");
      assert.deepEqual(ran(), []);
    }
    const { agent } = shop({ refund: { approver: () => true } });
    const cog = start(), paused = await cog.run(agent, { input: "refund 1" });
    assert.equal(
      await codeOf(cog.resume(agent, paused.threadId, decide(paused))),
      "APPROVAL_FORBIDDEN",
    );
  },
);

onEachStore(
  "an approver answers nothing that is asked of the owner",
  async ({ start }) => {
    const question = { reason: "card", message: "Which card?" };
    const { agent } = shop({
      refund: guarded,
      live: { execute: (_, { interrupt }) => interrupt(question) },
      late: {
        execute: (_, { interrupt }) => interrupt({ ...question, expiresAt: 1 }),
      },
    }, { parallelToolCalls: true });
    const cog = start(), chat = talk(cog, agent);
    const refund = await chat.say("refund 1");
    const { interrupts } = await chat.say("live 2, late 3");
    await cog.decide(agent, "t", {
      auth: boss,
      ...decide(refund),
      responses: { [interrupts[0].id]: "the supervisor's" },
    });
    assert.deepEqual((await chat.view()).interrupts, interrupts);
  },
);

onEachStore(
  "a default decision leaves a call of an earlier message to its approver",
  async ({ start }) => {
    const { agent } = shop({ refund: guarded, send: asks });
    const chat = talk(start(), agent);
    await chat.say("refund 1");
    await chat.say("send 2");
    await chat.resume({ defaultDecision: { approved: false } });
    assert.equal((await chat.waiting()).length, 1);
  },
);

onEachStore(
  "a default decision covers no misspelt id, and changes no arguments",
  async ({ start }) => {
    const { agent, ran } = shop({ pay: asks });
    const chat = talk(start(), agent);
    const paused = await chat.say("pay 1, pay 2");
    const decisions = {
      ...decide(paused).decisions,
      typo: { approved: false },
    };
    await assert.rejects(chat.resume({ decisions, defaultDecision: yes }), {
      code: "INVALID_INPUT",
      message: /decisions\.typo/,
    });
    await chat.resume({
      defaultDecision: { ...yes, updatedArguments: { order: 9 } },
    });
    assert.deepEqual(ran(), ["pay 1", "pay 2"]);
  },
);

onEachStore(
  "an approval for one agent, given or remembered, is none for another",
  async ({ start }) => {
    const one = shop({ pay: asks });
    const other = shop({ pay: asks }, { name: "other" });
    const cog = start(), chat = talk(cog, one.agent);
    const paused = await chat.say("pay 1");
    let built = 0;
    const misplaced = { ...ann, ...decide(paused), buildDeps: () => ++built };
    assert.equal(
      await codeOf(cog.resume(other.agent, "t", misplaced)),
      "RUN_NOT_PAUSED",
    );
    await chat.resume(decide(paused, { ...yes, remember: true }));
    assert.equal((await talk(cog, other.agent).say("pay 1")).status, "paused");
    assert.deepEqual([one.ran(), other.ran(), built], [["pay 1"], [], 0]);
  },
);
