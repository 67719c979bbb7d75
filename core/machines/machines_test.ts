import assert from "node:assert/strict";
import { createActor } from "xstate";
import { chatMachine } from "./chat_machine.ts";
import { streamMachine } from "./stream_machine.ts";

const question = { role: "user", content: "Ping" } as const;
const call = { id: "c1", name: "look", arguments: {} };

function asked() {
  const chat = createActor(chatMachine).start();
  chat.send({ type: "SEND", messages: [question] });
  return chat;
}
const text = (textDelta: string, index?: number) =>
  ({ type: "CHUNK", chunk: { type: "text-delta", textDelta, index } }) as const;

Deno.test("chatMachine goes from connecting through streaming to done", () => {
  const chat = asked();
  assert.equal(chat.getSnapshot().value, "connecting");
  chat.send(text("Pong"));
  assert.ok(chat.getSnapshot().matches("streaming"));
  assert.equal(chat.getSnapshot().context.streamBuffer, "Pong");
  chat.send({ type: "DONE" });
  assert.equal(chat.getSnapshot().value, "done");
  assert.deepEqual(chat.getSnapshot().context.messages, [
    question,
    { role: "assistant", content: "Pong" },
  ]);
});

Deno.test("chatMachine keeps each choice's text apart", () => {
  const chat = asked();
  [text("x", 1), text("a"), text("y", 1), text("b", 0)].forEach(chat.send);
  const { streamBuffer, choices } = chat.getSnapshot().context;
  assert.deepEqual([streamBuffer, choices[1].message.content], ["ab", "xy"]);
});

Deno.test("chatMachine leaves earlier snapshots and other actors alone", () => {
  const chat = asked();
  const step = () => {
    chat.send(text("a"));
    chat.send({ type: "CHUNK", chunk: { type: "tool-call", toolCall: call } });
    chat.send({
      type: "CHUNK",
      chunk: { type: "reasoning-delta", reasoningDelta: "hm" },
    });
  };
  step();
  const { context } = chat.getSnapshot();
  const before = structuredClone(context);
  step();
  assert.deepEqual(context, before);
  assert.equal(asked().getSnapshot().context.choices[0].message.content, "");
});

Deno.test("chatMachine never reaches done after an error chunk", () => {
  const chat = asked();
  chat.send(text("Po"));
  chat.send({ type: "CHUNK", chunk: { type: "error", error: "overloaded" } });
  chat.send({ type: "DONE" });
  const { value, context } = chat.getSnapshot();
  assert.deepEqual(
    [value, context.error, context.streamBuffer, context.messages],
    ["error", "overloaded", "Po", [question]],
  );
});

for (
  const event of [
    { type: "ABORT" },
    { type: "CHUNK", chunk: { type: "finish", finishReason: "abort" } },
  ] as const
) {
  Deno.test(`chatMachine keeps the text but no calls of a reply aborted by ${event.type}`, () => {
    const chat = asked();
    chat.send(text("Po"));
    chat.send({ type: "CHUNK", chunk: { type: "tool-call", toolCall: call } });
    chat.send(event);
    chat.send(text("late"));
    assert.equal(chat.getSnapshot().value, "aborted");
    assert.deepEqual(chat.getSnapshot().context.messages[1], {
      role: "assistant",
      content: "Po",
    });
  });
}

Deno.test("chatMachine starts clean on the next SEND, and on RESET", () => {
  const chat = asked();
  chat.send(text("Po"));
  chat.send({ type: "ERROR", error: new Error("cut") });
  assert.equal(chat.getSnapshot().context.error, "cut");
  chat.send({ type: "SEND", messages: [question] });
  assert.deepEqual(chat.getSnapshot().context, asked().getSnapshot().context);
  chat.send({ type: "RESET" });
  assert.equal(chat.getSnapshot().value, "idle");
  assert.deepEqual(chat.getSnapshot().context.messages, []);
});

Deno.test("streamMachine counts chunks and notes how the stream ended", () => {
  const stream = createActor(streamMachine).start();
  stream.send(text("too early"));
  stream.send({ type: "START" });
  stream.send(text("a"));
  stream.send({
    type: "CHUNK",
    chunk: { type: "finish", finishReason: "length" },
  });
  stream.send({ type: "DONE" });
  const { value, context } = stream.getSnapshot();
  assert.deepEqual(
    [value, context.chunkCount, context.finishReason],
    ["done", 2, "length"],
  );
});
