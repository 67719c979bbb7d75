/**
 * The page: `runChat` feeds `chatMachine`, and the view is a function of its state.
 * @module
 */

import { createActor, type SnapshotFrom } from "xstate";
import { chatMachine, type Message, runChat } from "../../mod.ts";

const log = document.querySelector("#log")!;
const draft = document.querySelector("#draft")!;
const problem = document.querySelector("#problem")!;
const form = document.querySelector("form")!;
const input = form.querySelector("input")!;
const [send, stop] = form.querySelectorAll("button");

const chat = createActor(chatMachine);
let shown: readonly Message[] | undefined;

function bubble({ role, content }: Message): HTMLElement {
  const item = document.createElement("p");
  item.className = role;
  item.textContent = String(content);
  return item;
}

function render({ value, context }: SnapshotFrom<typeof chatMachine>): void {
  const busy = value === "connecting" || value === "streaming";
  if (shown !== context.messages) {
    shown = context.messages;
    log.replaceChildren(...shown.map(bubble));
  }
  draft.textContent = busy || value === "error" ? context.streamBuffer : "";
  problem.textContent = context.error ?? "";
  send.disabled = busy;
  stop.disabled = !busy;
}

form.onsubmit = (event) => {
  event.preventDefault();
  const messages: Message[] = [
    ...chat.getSnapshot().context.messages,
    { role: "user", content: input.value },
  ];
  form.reset();
  chat.send({ type: "SEND", messages });
  stop.onclick = runChat({
    api: "/api/agents/guide/chat",
    messages,
    onChunk: (chunk) => chat.send({ type: "CHUNK", chunk }),
    onFinish: ({ finishReason }) =>
      chat.send({ type: finishReason === "abort" ? "ABORT" : "DONE" }),
    onError: (error) => chat.send({ type: "ERROR", error }),
  }).abort;
};

chat.subscribe(render);
chat.start();
