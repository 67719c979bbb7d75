import assert from "node:assert/strict";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator } from "../../mod.ts";
import {
  codeOf,
  isSupervisor,
  onEachStore,
  shop,
  talk,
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
