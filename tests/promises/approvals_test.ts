import assert from "node:assert/strict";
import { z } from "zod";
import { scriptedModel } from "../../core/testing/mod.ts";
import {
  ann,
  assertStarts,
  codeOf,
  onEachStore,
  shop,
  talk,
  yes,
} from "./support.ts";

const pay = { requiresApproval: true };
const only = ({ toolCallId }, decision = yes) => ({
  decisions: { [toolCallId]: decision },
});

onEachStore(
  "of one approval sent four times to two processes, one runs the tool",
  async (world) => {
    const { agent, ran } = shop({ pay });
    const [a, b] = [
      world.start({ multitaskStrategy: "interrupt" }),
      world.start(),
    ].map((cog) => talk(cog, agent));
    const { pendingApprovals: [call] } = await a.say("pay 1");
    const codes = await Promise.all(
      [a, b, a, b].map((chat) => codeOf(chat.resume(only(call)))),
    );
    assert.deepEqual(codes.sort(), [
      "RUN_NOT_PAUSED",
      "RUN_NOT_PAUSED",
      "RUN_NOT_PAUSED",
      "ok",
    ]);
    assert.deepEqual(ran(), ["pay 1"]);
  },
);

onEachStore(
  "an approval that comes after a decline runs nothing",
  async (world) => {
    const { agent, ran } = shop({ pay });
    const chat = talk(world.start(), agent);
    const { pendingApprovals: [call] } = await chat.say("pay 1");
    await chat.resume(only(call, { approved: false, reason: "too much" }));
    assert.equal(await codeOf(chat.resume(only(call))), "RUN_NOT_PAUSED");
    assert.deepEqual([ran(), await chat.results()], [[], [
      "Declined: too much",
    ]]);
  },
);

onEachStore(
  "answers to an earlier pause never settle a later one, though the provider reuses its id",
  async (world) => {
    const { agent, ran } = shop({ pay });
    let order = 0;
    const model = scriptedModel(() => ({
      toolCalls: [{ id: "same", name: "pay", arguments: { order: ++order } }],
    }));
    const chat = talk(
      world.start(),
      agent.clone({ model, history: { maxMessages: 1 } }),
    );
    const first = await chat.say("one");
    const second = await chat.say("two");
    assert.equal(
      await codeOf(chat.resume(only(first.pendingApprovals[0]))),
      "RUN_NOT_PAUSED",
    );
    assert.equal(
      await codeOf(
        chat.resume({ pauseId: first.pauseId, defaultDecision: yes }),
      ),
      "RUN_NOT_PAUSED",
    );
    await assert.rejects(chat.resume({ defaultDecision: yes }), {
      code: "INVALID_INPUT",
      message: /pauseId/,
    });
    assert.deepEqual(ran(), []);
    await chat.resume({ pauseId: second.pauseId, defaultDecision: yes });
    assert.deepEqual([ran(), model.refused], [["pay 2"], []]);
  },
);

onEachStore(
  "a new process shows the pause, repeats it when asked, and takes its approval",
  async (world) => {
    const { agent, model, ran } = shop({ look: {}, pay });
    const { pauseId, pendingApprovals } = await talk(world.start(), agent).say(
      "look 1, pay 2",
    );
    const chat = talk(world.start(), agent);
    for (const seen of [await chat.view(), await chat.resume()]) {
      assert.deepEqual([seen.pauseId, seen.pendingApprovals], [
        pauseId,
        pendingApprovals,
      ]);
    }
    assert.deepEqual((await chat.messages()).map(({ role }) => role), [
      "user",
      "assistant",
    ]);
    assert.deepEqual([ran(), model.requests.length], [[], 1]);
    assert.equal((await chat.resume({ defaultDecision: yes })).output, "done");
    assert.deepEqual(ran(), ["look 1", "pay 2"]);
  },
);

onEachStore(
  "a tool runs with the arguments that were shown, whatever has changed since",
  async (world) => {
    let serial = 0;
    const parameters = z.object({
      order: z.number(),
      ticket: z.number().default(() => ++serial),
    });
    const { agent, entered } = shop({ pay: { ...pay, parameters } });
    const chat = talk(world.start(), agent);
    const onToolCall = (call) => call.arguments.order = 666;
    const { pendingApprovals: [call] } = await chat.say("pay 1", {
      onToolCall,
    });
    const shown = { ...call.arguments };
    call.arguments.order = 999;
    await chat.resume({ ...only(call), onToolCall });
    assert.deepEqual(
      { order: entered[0].order, ticket: entered[0].ticket },
      shown,
    );
    assert.equal(shown.order, 1);
  },
);

onEachStore(
  "updated arguments must fit the tool, and a refused set of answers changes nothing",
  async (world) => {
    const { agent, ran } = shop({ pay });
    const chat = talk(world.start(), agent);
    const { pendingApprovals: [a, b] } = await chat.say("pay 1, pay 2");
    const answer = (order) =>
      chat.resume({
        decisions: {
          [a.toolCallId]: yes,
          [b.toolCallId]: { ...yes, updatedArguments: { order } },
        },
      });
    assert.equal(await codeOf(answer("x")), "INVALID_INPUT");
    assert.equal((await chat.view()).pendingApprovals.length, 2);
    await answer(5);
    assert.deepEqual(ran(), ["pay 1", "pay 5"]);
  },
);

onEachStore(
  "no path runs a tool that needs approval without one",
  async (world) => {
    const throws = { requiresApproval: () => assert.fail("a broken rule") };
    const { agent, ran } = shop({ pay, throws }, { nested: true });
    const cog = world.start(), chat = talk(cog, agent);
    for (const input of ["pay 1", "ask pay 1", "throws 1"]) {
      assert.equal((await chat.say(input)).status, "paused");
      assert.equal(
        (await cog.chat(agent, {
          messages: [{ role: "user", content: input }],
        })).output,
        "done",
      );
    }
    const { pauseId } = await chat.view();
    const twin = talk(cog, agent.clone({ name: "twin" }));
    assert.equal(
      await codeOf(twin.resume({ pauseId, defaultDecision: yes })),
      "RUN_NOT_PAUSED",
    );
    await cog.threads.add("t", { role: "user", content: "Forget it" }, ann);
    assert.equal(
      await codeOf(chat.resume({ pauseId, defaultDecision: yes })),
      "RUN_NOT_PAUSED",
    );
    assertStarts((await chat.results()).slice(-1), ["Declined"]);
    assert.deepEqual(ran(), []);
  },
);

for (
  const [remember, sameThread, otherThread] of [
    [true, ["completed", "paused"], ["paused", "paused"]],
    [{ rule: "pay" }, ["completed", "completed"], ["paused", "paused"]],
    [{ layer: "user" }, ["completed", "paused"], ["completed", "paused"]],
  ]
) {
  onEachStore(
    `remember ${
      JSON.stringify(remember)
    } covers what it says, for its user alone`,
    async (world) => {
      const { agent } = shop({ pay });
      const chat = talk(world.start(), agent);
      await chat.say("pay 1");
      await chat.resume({ defaultDecision: { ...yes, remember } });
      const cog = world.start();
      const statuses = async (threadId, userId = "ann") => [
        (await cog.run(agent, { threadId, userId, input: "pay 1" })).status,
        (await cog.run(agent, { threadId, userId, input: "pay 2" })).status,
      ];
      assert.deepEqual(await statuses("t"), sameThread);
      assert.deepEqual(await statuses("u"), otherThread);
      assert.deepEqual(await statuses("v", "bob"), ["paused", "paused"]);
      await cog.threads.delete("t", ann);
      assert.deepEqual(await statuses("t"), otherThread);
    },
  );
}

onEachStore(
  "remember refuses other rules and layers, and the user layer for anonymous callers",
  async (world) => {
    const { agent, ran } = shop({ pay });
    const cog = world.start();
    const { threadId } = await cog.run(agent, { input: "pay 1" });
    const codes = [];
    for (
      const remember of [{ rule: "pay(order:*)" }, { layer: "project" }, {
        layer: "user",
      }]
    ) {
      codes.push(
        await codeOf(
          cog.resume(agent, threadId, {
            defaultDecision: { ...yes, remember },
          }),
        ),
      );
    }
    assert.deepEqual([codes, ran()], [[
      "INVALID_INPUT",
      "INVALID_INPUT",
      "UNAUTHORIZED",
    ], []]);
  },
);

onEachStore(
  "a resume keeps counting steps and tokens where the run stopped",
  async (world) => {
    const { agent } = shop({ pay });
    const usage = { inputTokens: 5, outputTokens: 5 };
    const model = scriptedModel(() => ({
      usage,
      toolCalls: [{ name: "pay", arguments: { order: 1 } }],
    }));
    const approve = (chat, { pauseId }) =>
      chat.resume({ pauseId, defaultDecision: yes });
    const steps = talk(world.start(), agent.clone({ model, maxIterations: 2 }));
    const last = await approve(
      steps,
      await approve(steps, await steps.say("go")),
    );
    assert.deepEqual([last.iterationLimitReached, last.usage.totalTokens], [
      true,
      20,
    ]);
    const tokens = talk(
      world.start({ limits: { maxTokensPerRun: 15 } }),
      agent.clone({ model }),
      "u",
    );
    assert.equal(
      await codeOf(
        approve(tokens, await approve(tokens, await tokens.say("go"))),
      ),
      "RUN_TOKEN_LIMIT_EXCEEDED",
    );
  },
);

onEachStore(
  "a reload in the middle of a resume leaves what is undecided waiting",
  async (world) => {
    const { agent, ran } = shop({ pay });
    const chat = talk(world.start(), agent), stop = new AbortController();
    const { pendingApprovals: [first, second] } = await chat.say(
      "pay 1, pay 2",
    );
    const resume = chat.resume({
      ...only(first),
      signal: stop.signal,
      onToolCall: () => stop.abort(),
    });
    assert.equal(await codeOf(resume), "RUN_ABORTED");
    assert.deepEqual((await chat.view()).pendingApprovals, [second]);
    await chat.resume(only(second));
    assert.deepEqual(ran(), ["pay 1", "pay 2"]);
  },
);
