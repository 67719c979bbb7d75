// A reply that is a picture and a sound, with no words.
import assert from "node:assert/strict";
import { Agent } from "../../../mod.ts";
import { DONE, events, stop } from "../../support/wire_server.ts";
import { contract } from "../harness.ts";
import { agUiAgent, openAi, PIXEL, protocols, uiChat } from "./clients.ts";

const url = `data:image/png;base64,${PIXEL}`;
const SOUND = "data:audio/*;base64,UklGRg==";

function painting(start) {
  const delta = {
    images: [{ image_url: { url } }],
    audio: { data: "UklGRg==" },
  };
  const reply = events({ choices: [{ delta }] }) + stop() + DONE;
  const fetch = () => new Response(reply);
  const provider = { baseUrl: "http://127.0.0.1/v1", fetch };
  const chat = new Agent({ name: "art", model: { name: "brush", provider } });
  return start({ protocols, agents: { chat } });
}

contract("useChat gets a model's media, once", async (start) => {
  const server = await painting(start);
  const chat = uiChat(server);
  const filesOf = ({ lastMessage }) =>
    lastMessage.parts.flatMap((p) => p.url ? [[p.mediaType, p.url]] : []);
  const files = [["image/png", url], ["audio/*", SOUND]];
  await chat.say("Draw");
  await chat.sendMessage();
  assert.deepEqual(filesOf(chat), files);

  // A run by another route leaves no result, so this reply is read from the thread.
  const { threadId } = chat.lastMessage.metadata;
  await server.post("/agents/chat/run", {
    threadId,
    fromMessageId:
      (await server.cogitator.threads.get(threadId, { userId: "ann" }))
        .messages[0].id,
  }, { user: "ann" });
  const late = uiChat(server, { id: chat.id, messages: [chat.messages[0]] });
  await late.sendMessage();
  assert.deepEqual(filesOf(late), files);
});

contract("HttpAgent gets a model's media as activities", async (start) => {
  const agent = agUiAgent(await painting(start));
  await agent.say("Draw", { runId: "one" });
  await agent.go({ runId: "one" });
  assert.deepEqual(
    agent.messages.slice(1).map((m) => [m.activityType, m.content.url]),
    [["media", url], ["media", SOUND]],
  );
});

contract("openai gets a model's media, and can go on", async (start) => {
  const { completions } = openAi(await painting(start)).chat;
  const messages = [{ role: "user", content: "Draw" }];
  const body = { model: "chat", messages };
  for (
    const ask of [
      () => completions.create(body),
      () => completions.stream(body).finalChatCompletion(),
    ]
  ) {
    const [{ message }] = (await ask()).choices;
    assert.deepEqual(message.images, [{
      type: "image_url",
      image_url: { url },
    }]);
    assert.equal(message.media[0].data, "UklGRg==");
    messages.push(message, messages[0]);
  }
});
