// assistant-ui edits by shortening its history and sending a message with a new id.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { chatThreadId } from "../../../core/http/mod.ts";
import { callOf, contract, spyTool, withServers } from "../harness.ts";
import { promptOf, protocols, uiChat } from "./clients.ts";

const ANN = { user: "ann" };
/** The fields that `AssistantChatTransport` adds to a body. */
const transport = { body: { tools: {}, metadata: {} } };
const linesOf = (messages) =>
  messages.flatMap(({ role, parts }) =>
    parts.flatMap(({ text }) => text ? `${role}: ${text}` : [])
  );

for (const maxMessages of [100, 4]) {
  Deno.test(
    `after any edits and changes of branch, a window of ${maxMessages} is the end of what assistant-ui shows, and the thread has all`,
    withServers(async (start) => {
      const agent = { history: { maxMessages } };
      const server = await start({ protocols, agent });
      const turns = fc.array(fc.nat(), { minLength: 1, maxLength: 8 });
      await fc.assert(
        fc.asyncProperty(turns, async (parents) => {
          const chat = uiChat(server, { transport });
          const histories = [[]];
          for (const [i, parent] of parents.entries()) {
            chat.messages = histories.at(
              parent % 2 ? -1 : parent / 2 % histories.length,
            );
            await chat.say(`Words ${i}`);
            histories.push(chat.messages);
            const shown = linesOf(chat.messages.slice(0, -1));
            const prompt = promptOf(server);
            assert.deepEqual(prompt, shown.slice(-prompt.length));
            const least = Math.min(shown.length, maxMessages - 1);
            assert.ok(prompt.length >= least);
          }
          const stored = await server.lines(chatThreadId(chat.id, "ann"), ANN);
          assert.equal(stored.length, 2 * parents.length);
        }),
        { seed: 1, numRuns: 25 },
      );
    }),
  );
}

contract(
  "a branch holds across an approval, and hides no effect",
  async (start) => {
    const { tool, calls } = spyTool("pay", { requiresApproval: true });
    const server = await start({
      protocols,
      agent: { tools: [tool] },
      script: ["Really?", callOf("pay"), "Paid"],
    });
    const chat = uiChat(server, { transport });
    await chat.say("Pay 500");
    chat.messages = [];
    await chat.say("Pay 5");
    await chat.decide(true);
    assert.deepEqual(promptOf(server).slice(0, 2), [
      "user: Pay 5",
      "assistant: ",
    ]);
    chat.messages = [];
    await chat.say("Pay 6");
    assert.match(chat.error.message, /side effects/);
    assert.equal(calls.length, 1);
  },
);

contract("useChat's shorter history is a stale tab's", async (start) => {
  const server = await start({ protocols });
  const chat = uiChat(server);
  await chat.say("One");
  const stale = uiChat(server, { id: chat.id, messages: chat.messages });
  await chat.say("Two");
  await stale.say("Three");
  assert.equal(promptOf(server)[2], "user: Two");
});
