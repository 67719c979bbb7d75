// Replies that hold pictures or sound.
import assert from "node:assert/strict";
import { createActor } from "xstate";
import { chatMachine, runChat } from "../mod.ts";
import { DONE, events, stop } from "./support/wire_server.ts";

const messages = [{ role: "user", content: "Draw" }];
const ask = (body, more) =>
  runChat({ api: "/chat", messages, fetch: () => new Response(body), ...more })
    .done;

const picture = { type: "image", data: "AAAA", mediaType: "image/png" };
const url = "data:image/png;base64,AAAA";
const sound = (data) => ({ type: "file", data, mediaType: "audio/*" });
const spoken = (audio) => events({ choices: [{ delta: { audio } }] });
const inlineData = { mimeType: "image/png", data: "AAAA" };
const gemini = (...parts) =>
  events({ candidates: [{ content: { parts }, finishReason: "STOP" }] });
const item = { type: "image_generation_call", id: "i", result: "AAAA" };
const response = { object: "response", status: "completed", output: [item] };

for (
  const [kind, body, media, text = ""] of [
    ["Gemini's picture", gemini({ inlineData }), [picture]],
    [
      "Gemini's picture, and not its sketch",
      gemini({ inlineData, thought: true }, { inlineData }),
      [picture],
    ],
    [
      "a streamed Responses picture, once",
      events(
        { type: "response.output_item.done", output_index: 0, item },
        { type: "response.completed", response },
      ),
      [picture],
    ],
    ["a whole Responses picture", JSON.stringify(response), [picture]],
    [
      "OpenRouter's picture",
      events({ choices: [{ delta: { images: [{ image_url: { url } }] } }] }) +
      stop() + DONE,
      [{ type: "image", url }],
    ],
    [
      "streamed speech and its words",
      spoken({ transcript: "Hel" }) +
      spoken({ transcript: "lo", data: "AAAA" }) +
      spoken({ data: "BBBB" }) + DONE,
      [sound("AAAA"), sound("BBBB")],
      "Hello",
    ],
    [
      "whole speech and its words",
      JSON.stringify({
        choices: [{ message: { audio: { transcript: "Hi", data: "AAAA" } } }],
      }),
      [sound("AAAA")],
      "Hi",
    ],
    [
      "a backend's media chunk",
      events({ type: "media", media: picture }, { type: "finish" }),
      [picture],
    ],
    [
      "a backend's whole reply",
      JSON.stringify({ message: { content: "" }, media: [picture] }),
      [picture],
    ],
  ]
) {
  Deno.test(`a reply gives ${kind}`, async () => {
    const chat = createActor(chatMachine).start();
    chat.send({ type: "SEND", messages });
    const reply = await ask(body, {
      onChunk: (chunk) => chat.send({ type: "CHUNK", chunk }),
    });
    assert.deepEqual([reply.media, reply.message.content], [media, text]);
    assert.deepEqual(chat.getSnapshot().context.choices[0].media, media);
  });
}

Deno.test("a Gemini turn that is only a picture goes back, so that it can be edited", async () => {
  const { message } = await ask(gemini({ inlineData }));
  let sent;
  await ask("", {
    api: "/models/gemini-3:generateContent",
    messages: [...messages, message, { role: "user", content: "Bluer" }],
    fetch(_, { body }) {
      sent = JSON.parse(body);
      return new Response(gemini({ text: "Done" }));
    },
  });
  assert.deepEqual(sent.contents[1], {
    role: "model",
    parts: [{ inlineData }],
  });
});

Deno.test("chatMachine keeps a reply that is only a picture in its messages", async () => {
  const chat = createActor(chatMachine).start();
  chat.send({ type: "SEND", messages });
  const { message } = await ask(gemini({ inlineData }), {
    onChunk: (chunk) => chat.send({ type: "CHUNK", chunk }),
  });
  chat.send({ type: "DONE" });
  assert.deepEqual(chat.getSnapshot().context.messages, [...messages, message]);
});
