import {
  chatMachine,
  CogitatorError,
  runChat,
  streamChat,
} from "@cognikit/core";
import { createActor } from "xstate";
import { same } from "./support.mjs";

const PATHS = [
  "/api/chat",
  "/v1/chat/completions",
  "/v1/responses",
  "/v1/messages",
  "/v1beta/models/m:streamGenerateContent",
];

/** Talks over real sockets to a model that echoes, and goes wrong when told to. */
export default async function ({ origin }) {
  const saying = (content, path = PATHS[1]) => ({
    api: origin + path,
    model: "m",
    messages: [{ role: "user", content }],
  });

  for (const path of PATHS) {
    const chat = createActor(chatMachine).start();
    const options = saying("Grüße aus 東京", path);
    chat.send({ type: "SEND", messages: options.messages });
    for await (const chunk of streamChat(options)) {
      chat.send({ type: "CHUNK", chunk });
    }
    same(chat.getSnapshot().context.streamBuffer, "Grüße aus 東京");
  }

  const error = await runChat(saying("cut")).done.catch((error) => error);
  same(
    [
      error instanceof CogitatorError,
      error.code,
      error.partial.message.content,
    ],
    [true, "LLM_STREAM_TRUNCATED", "cut"],
  );

  const call = runChat({ ...saying("hang"), onChunk: () => call.abort() });
  const { finishReason, message } = await call.done;
  same([finishReason, message.content], ["abort", "hang"]);
}
