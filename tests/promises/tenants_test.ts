import assert from "node:assert/strict";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator } from "../../mod.ts";
import {
  boss,
  codeOf,
  isSupervisor,
  onEachStore,
  shop,
  talk,
  untilAborted,
  yes,
} from "./support.ts";

const approve = ({ pendingApprovals: [{ toolCallId }] }) => ({
  decisions: { [toolCallId]: yes },
});
/** What a router passes for a request to one tenant. */
const at = (tenant) => ({ scope: tenant, buildDeps: () => `db of ${tenant}` });

Deno.test("an agent's own key goes to no other provider that configure names", async () => {
  const ours = scriptedModel(() => "Ours");
  const theirs = scriptedModel(() => "Theirs");
  const models = {
    hosted: { name: "m", provider: { ...theirs.provider, apiKey: "theirs" } },
    named: "other/m",
    larger: "main/large",
  };
  const cog = new Cogitator({
    llm: {
      providers: {
        main: { ...ours.provider, apiKey: "runtime" },
        other: { ...theirs.provider, apiKey: "other" },
      },
    },
  });
  const agent = new Agent({
    name: "a",
    model: "main/small",
    apiKey: "agent",
    configure: ({ scope }) => ({ model: models[scope] }),
  });
  for (const scope of [...Object.keys(models), "none"]) {
    await cog.run(agent, { input: "Hi", scope });
  }
  const keys = ({ requests }) =>
    requests.map(({ headers }) => new Headers(headers).get("authorization"));
  assert.deepEqual(keys(theirs), ["Bearer theirs", "Bearer other"]);
  assert.deepEqual(keys(ours), ["Bearer agent", "Bearer agent"]);
});

onEachStore(
  "a pause of one tenant's never goes on with another tenant's deps",
  async ({ start }) => {
    const { agent, entered } = shop({ refund: { requiresApproval: true } });
    const chat = talk(start(), agent);
    const paused = await chat.say("refund 1", at("north"));
    const fromSouth = { ...approve(paused), ...at("south") };
    assert.equal(await codeOf(chat.resume(fromSouth)), "THREAD_FORBIDDEN");
    assert.equal((await chat.view()).pauseId, paused.pauseId);

    const rebuilding = start({ deps: ({ scope }) => `new db of ${scope}` });
    await talk(rebuilding, agent).resume(fromSouth);
    const again = await chat.say("refund 2", at({ a: 1, b: 2 }));
    await chat.resume({
      ...approve(again),
      scope: { b: 2, a: 1 },
      buildDeps: () => "the caller's",
    });
    assert.deepEqual(entered.map(({ context }) => context.deps), [
      "new db of north",
      "the caller's",
    ]);
  },
);

onEachStore(
  "an approval is not spent where the owner's deps cannot be built",
  async ({ start }) => {
    const { agent, entered } = shop({ refund: { approver: isSupervisor } });
    const chat = talk(start(), agent);
    await chat.say("refund 1", at("north"));
    const [call] = await chat.waiting();
    await assert.rejects(chat.decide(call), {
      code: "CONFIGURATION_ERROR",
      message: /new Cogitator\(\{ deps \}\)/,
    });
    const fixed = talk(start({ deps: ({ scope }) => scope }), agent);
    assert.deepEqual(await fixed.decide(call), { status: "completed" });
    assert.deepEqual(entered.map(({ context }) => context.deps), ["north"]);
  },
);

onEachStore(
  "a call runs in the scope that made it, and the model hears of it in any",
  async ({ start }) => {
    const { agent, entered } = shop({
      refund: { approver: isSupervisor },
      close: { requiresApproval: true },
    });
    const chat = talk(start({ deps: ({ scope }) => scope }), agent);
    await chat.say("refund 1", { scope: "trial" });
    const paused = await chat.say("close 2", { scope: "paid" });
    await chat.decide((await chat.waiting())[0]);
    await chat.resume(approve(paused));
    assert.deepEqual(entered.map(({ context }) => context.deps), [
      "trial",
      "paid",
    ]);
    assert.equal((await chat.results()).at(-1), "refund 1 ok");
  },
);

for (const ending of ["a crash", "a shutdown"]) {
  for (const moved of [false, true]) {
    onEachStore(
      `a decision sent again starts the approved call that ${ending} kept from it${
        moved ? ", after more messages" : ""
      }`,
      async ({ start }) => {
        const config = {
          deps: ({ scope }) => scope,
          limits: { leaseMs: 1_000 },
        };
        const first = start(config);
        const { agent, entered } = shop({
          refund: {
            approver: isSupervisor,
            execute({ order }, { signal }) {
              if (order === 2) return "paid";
              if (ending === "a crash") first.crash();
              else first.runner.drain(1);
              return untilAborted(signal);
            },
          },
        });
        const before = talk(first, agent);
        const { pendingApprovals } = await before.say("refund 1, refund 2", {
          scope: "north",
        });
        if (moved) await before.say("Any news?", { scope: "north" });
        const decisions = Object.fromEntries(
          pendingApprovals.map(({ toolCallId }) => [toolCallId, yes]),
        );
        const send = (cog, auth = boss) =>
          cog.decide(agent, "t", { auth, decisions });
        await codeOf(send(first));

        const next = start(config);
        assert.equal(
          await codeOf(send(next, { userId: "x" })),
          "THREAD_ACCESS_DENIED",
        );
        assert.deepEqual(await send(next), { status: "completed" });
        assert.equal(await codeOf(send(next)), "RUN_NOT_PAUSED");
        assert.deepEqual(
          entered.map(({ order, context }) => [order, context.deps]),
          [[1, "north"], [2, "north"]],
        );
      },
    );
  }
}

onEachStore(
  "an approved call that has not run is not started by another tenant's message",
  async ({ start }) => {
    const cog = start({ deps: ({ scope }) => scope });
    const { agent, entered } = shop({
      refund: { approver: isSupervisor },
      send: { requiresApproval: true },
    });
    const chat = talk(cog, agent);
    await chat.say("refund 1, send 2", { scope: "north" });
    await chat.decide((await chat.waiting())[0]);
    await chat.say("hello", { scope: "south" });
    assert.deepEqual(entered, []);
    await chat.say("hello", { scope: "north" });
    assert.deepEqual(entered.map(({ context }) => context.deps), ["north"]);
  },
);
