// `useChat`'s `resume`, on `resumableStreams`.
import assert from "node:assert/strict";
import { chatThreadId } from "../../../core/http/mod.ts";
import { inMemoryStore } from "../../../mod.ts";
import {
  aborted,
  callOf,
  contract,
  eventually,
  held,
  spyTool,
} from "../harness.ts";
import { protocols, uiChat } from "./clients.ts";

const ANN = { user: "ann" };
const OPTIONS = { protocols, resumableStreams: { batchMs: 5 } };
const isHalfway = (chat) =>
  eventually(() => chat.lastMessage?.parts.at(-1)?.text === "Half ");

/** Leaves a chat in mid-reply, and follows the reply from a new page. */
async function reload(server, chat, release) {
  await isHalfway(chat);
  await chat.stop();
  const page = uiChat(server, { id: chat.id, messages: chat.messages });
  const resumed = page.resumeStream();
  await eventually(() => page.status === "streaming" || page.error);
  release();
  await resumed;
  assert.ifError(page.error);
  assert.equal(page.messages.length, 2);
  return page;
}

contract("a reloaded page gets the rest of the reply", async (start) => {
  const { reply, release } = held();
  const server = await start({ ...OPTIONS, script: [reply] });
  const chat = uiChat(server, { id: "a/b" });
  chat.say("Hi");
  const page = await reload(server, chat, release);
  assert.deepEqual(page.parts(), ["text: Half done"]);
  assert.equal(server.model.requests.length, 1);

  await page.resumeStream();
  assert.deepEqual([page.status, page.finishes], ["ready", ["stop"]]);
});

for (const approved of [true, false]) {
  contract(
    `a reload keeps what came before a decision of ${approved}`,
    async (start) => {
      const { reply, release } = held();
      const look = spyTool("look");
      const pay = spyTool("pay", { requiresApproval: true });
      const server = await start({
        ...OPTIONS,
        agent: { tools: [look.tool, pay.tool] },
        script: [
          { reasoning: "Hmm.", text: "Wait.", ...callOf("look") },
          callOf("pay"),
          reply,
        ],
      });
      const chat = uiChat(server);
      await chat.say("Pay");
      chat.decide(approved);
      await isHalfway(chat);
      const before = chat.parts().slice(0, -1);
      const page = await reload(server, chat, release);
      assert.equal(before.length, 4);
      assert.deepEqual(page.parts(), [...before, "text: Half done"]);
      const [now, was] = [page, chat].map((c) =>
        JSON.parse(JSON.stringify(c.part("tool-pay")))
      );
      assert.deepEqual(now, was);
      assert.equal(pay.calls.length, Number(approved));
    },
  );
}

contract(
  "only its owner follows a reply, and a cancel stops it",
  async (start) => {
    const { reply, asked } = held();
    const server = await start({ ...OPTIONS, script: [reply] });
    const chat = uiChat(server, { id: "chat" });
    const said = chat.say("Hi");
    await isHalfway(chat);
    const threadId = chatThreadId("chat", "ann");
    for (const [id, status] of [["chat", 204], [threadId, 403]]) {
      const path = `/agents/chat/ui/${id}/stream`;
      assert.equal((await server.get(path, { user: "bob" })).status, status);
    }
    await server.post(`/threads/${threadId}/cancel`, {}, ANN);
    await Promise.all([said, aborted((await asked).signal)]);
  },
);

contract("a run of another route is not followed", async (start) => {
  const { reply, asked, release } = held();
  const server = await start({ ...OPTIONS, script: [reply] });
  const threadId = chatThreadId("chat", "ann");
  const streamed = await server.open("/agents/chat/stream", {
    input: "Hi",
    threadId,
  }, ANN);
  await asked;
  const answer = await server.get("/agents/chat/ui/chat/stream", ANN);
  assert.equal(answer.status, 204);
  release();
  streamed.leave();
});

contract("a reply that was lost with its server is an error", async (start) => {
  const memory = inMemoryStore();
  let dead = false;
  const dying = new Proxy(memory, {
    get: (store, name) =>
      typeof store[name] !== "function"
        ? store[name]
        : (...args) =>
          dead ? Promise.reject(new Error("Dead")) : store[name](...args),
  });
  const limits = { leaseMs: 1_000 };
  const { reply } = held();
  const first = await start({
    ...OPTIONS,
    script: [reply],
    runtime: { memory: dying, limits },
  });
  const second = await start({ ...OPTIONS, runtime: { memory } });
  const chat = uiChat(first);
  chat.say("Hi");
  await isHalfway(chat);
  dead = true;
  await chat.stop();
  const page = uiChat(second, { id: chat.id, messages: chat.messages });
  // First from the log of a writer whose lease still runs, then from the thread.
  await page.resumeStream();
  assert.match(page.error.message, /lost with the server|stopped before/);
  const path = `/threads/${chatThreadId(chat.id, "ann")}`;
  await eventually(async () => !(await second.get(path, ANN)).body.running);
  await page.resumeStream();
  assert.match(page.error.message, /stopped before/);
  await page.regenerate();
  assert.deepEqual(page.parts(), ["text: Hello!"]);
  dead = false;
});
