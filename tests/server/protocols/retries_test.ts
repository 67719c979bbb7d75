import assert from "node:assert/strict";
import * as fc from "fast-check";
import { chatThreadId } from "../../../core/http/mod.ts";
import { faults } from "../../../core/testing/mod.ts";
import {
  aborted,
  callOf,
  contract,
  eventually,
  held,
  spyTool,
  textOf,
  typesOf,
  withServers,
} from "../harness.ts";
import { agUiAgent, protocols, uiChat } from "./clients.ts";

const ANN = { user: "ann" };
const PAID = ["tool-pay: output-available", "text: Paid"];
const asks = (text, id = "m1") => ({
  id: "chat",
  messages: [{ id, role: "user", parts: [{ type: "text", text }] }],
});

async function paying(start, script, config, options) {
  const { tool, calls } = spyTool("pay", config);
  const agent = { tools: [tool] };
  const server = await start({ protocols, agent, script, ...options });
  return {
    server,
    calls,
    send: (body, headers) =>
      server.post("/agents/chat/ui", body, { ...ANN, headers }),
    stored: (id = "chat") => server.lines(chatThreadId(id, "ann"), ANN),
  };
}

for (const headers of [{}, { "idempotency-key": "one" }]) {
  contract(
    `a message sent three times at once, then again, is answered once, with headers ${
      Object.keys(headers)
    }`,
    async (start) => {
      const { server, calls, send, stored } = await paying(start, [
        { reasoning: "Hmm.", ...callOf("pay") },
        "Paid",
      ]);
      const pay = () => send(asks("Pay"), headers);
      const answers = [
        ...await Promise.all([pay(), pay(), pay()]),
        await pay(),
      ];
      for (const { events, headers } of answers) {
        assert.equal(headers.get("x-vercel-ai-ui-message-stream"), "v1");
        assert.deepEqual(typesOf(events), typesOf(answers[0].events));
        assert.equal(textOf(events), "Paid");
      }
      assert.deepEqual([calls.length, server.model.requests.length], [1, 2]);
      assert.equal((await stored()).length, 4);
    },
  );
}

contract("a second click does not stop the first", async (start) => {
  const { reply, asked, release } = held();
  const { server, send } = await paying(start, [reply], {}, {
    runtime: { multitaskStrategy: "interrupt" },
  });
  const first = send(asks("Hi"));
  await asked;
  const second = await server.open("/agents/chat/ui", asks("Hi"), ANN);
  await second.until("start");
  release();
  assert.equal(textOf((await first).events), "Half done");
  assert.equal(textOf(await second.until()), "Half done");
});

contract("a late copy of an old message changes nothing", async (start) => {
  const { send, stored } = await paying(start, ["A", "B"]);
  await send(asks("One"));
  await send(asks("Two", "m2"));
  const late = await send(asks("One"));
  assert.deepEqual([late.status, late.body.code], [409, "THREAD_BUSY"]);
  assert.equal((await stored()).length, 4);
});

contract("an approval sent many times runs its tool once", async (start) => {
  const { server, calls, send } = await paying(start, [callOf("pay"), "Paid"], {
    requiresApproval: true,
  });
  const paused = await send(asks("Pay"));
  const again = await send(asks("Pay"));
  const [{ approvalId: id }, repeated] = [paused, again].map(({ events }) =>
    events.find(({ type }) => type === "tool-approval-request")
  );
  assert.equal(repeated.approvalId, id);
  const body = asks("Pay");
  body.messages.push({
    id: "a1",
    role: "assistant",
    parts: [{
      type: "tool-pay",
      toolCallId: "call_pay",
      state: "approval-responded",
      approval: { id, approved: true },
    }],
  });
  const both = await Promise.all([send(body), send(body)]);
  for (const { events } of [...both, await send(body)]) {
    assert.equal(events[1].type, "tool-output-available");
    assert.equal(textOf(events), "Paid");
  }
  assert.deepEqual([calls.length, server.model.requests.length], [1, 2]);
});

for (const retry of ["regenerate", "sendMessage"]) {
  for (const requiresApproval of [false, true]) {
    contract(
      `${retry}() after a failure goes on past the tool, with requiresApproval: ${requiresApproval}`,
      async (start) => {
        const { server, calls, stored } = await paying(
          start,
          [callOf("pay"), faults.status(503), "Paid"],
          { requiresApproval },
        );
        const chat = uiChat(server, { id: "chat" });
        await chat.say("Pay");
        if (requiresApproval) await chat.decide(true);
        assert.equal(chat.status, "error");
        await chat[retry]();
        assert.deepEqual(chat.parts(), PAID);
        assert.deepEqual([calls.length, (await stored()).length], [1, 4]);
      },
    );
  }
}

contract("regenerate() sends a message that never arrived", async (start) => {
  const { server, stored } = await paying(start, ["A"]);
  const chat = uiChat(server, asks("Hi"));
  await chat.regenerate();
  assert.deepEqual(await stored(), ["user: Hi", "assistant: A"]);
});

contract("stop() keeps the text, until regenerate()", async (start) => {
  const { reply, asked } = held();
  const { server, stored } = await paying(start, [reply, "Whole"]);
  const chat = uiChat(server, { id: "chat" });
  const said = chat.say("Hi");
  await eventually(() => chat.lastMessage?.parts.at(-1)?.text === "Half ");
  await Promise.all([chat.stop(), said, aborted((await asked).signal)]);
  await eventually(async () => (await stored())[1] === "assistant: Half ");
  await chat.regenerate();
  assert.deepEqual(chat.parts(), ["text: Whole"]);
  assert.deepEqual(await stored(), ["user: Hi", "assistant: Whole"]);
});

contract("a client is sent only the text that it lacks", async (start) => {
  const { send } = await paying(start, ["Half done"]);
  await send(asks("Hi"));
  for (const [text, rest] of [["Half ", "done"], ["Half done", ""]]) {
    const body = asks("Hi");
    const parts = [{ type: "text", text }];
    body.messages.push({ id: "a1", role: "assistant", parts });
    assert.equal(textOf((await send(body)).events), rest);
  }
});

contract("HttpAgent repeats a resume that failed midway", async (start) => {
  const { server, calls } = await paying(
    start,
    [callOf("pay"), faults.status(503), "Paid"],
    { requiresApproval: true },
  );
  const agent = agUiAgent(server);
  await agent.say("Pay");
  const failed = await agent.answer({ approved: true });
  assert.equal(failed.at(-1).type, "RUN_ERROR");
  await agent.answer({ approved: true });
  assert.deepEqual(agent.lines(), [
    "user: Pay",
    "assistant: pay{}",
    'tool: {"ok":true}',
    "assistant: Paid",
  ]);
  assert.equal(calls.length, 1);
});

Deno.test(
  "after any sends, edits, regenerates, failures and repeats, the thread is what useChat shows",
  withServers(async (start) => {
    let count = 0;
    let failing = false;
    const reply = () => failing ? faults.status(503) : `Reply ${count++}`;
    const { server, send, stored } = await paying(
      start,
      Array(999).fill(reply),
    );
    const step = fc.record({
      does: fc.constantFrom("say", "edit", "regenerate"),
      at: fc.nat(),
      fails: fc.boolean(),
      repeated: fc.boolean(),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
        const chat = uiChat(server);
        failing = false;
        await chat.say("Hi");
        for (const { does, at, fails, repeated } of steps) {
          failing = fails;
          const asked = chat.messages.filter(({ role }) => role === "user");
          const messageId = asked[at % asked.length].id;
          const text = `Words ${count++}`;
          if (does === "say") await chat.say(text);
          else if (does === "edit") await chat.sendMessage({ text, messageId });
          else await chat.regenerate({ messageId });
          assert.equal(chat.status, fails ? "error" : "ready");
          if (repeated && does !== "regenerate") {
            await send(JSON.parse(chat.bodies.at(-1)));
          }
          const shown = chat.messages.flatMap(({ role, parts }) =>
            parts.flatMap(({ text }) => text ? `${role}: ${text}` : [])
          );
          assert.deepEqual(await stored(chat.id), shown);
        }
      }),
      { seed: 1, numRuns: 25 },
    );
  }),
);
